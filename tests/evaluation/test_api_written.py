import random

import pytest

from belcb.evaluation.written import written_choice
from belcb.items import BELARUSIAN, LABELS, LETTERS, Label

OPTIONS = (Label.NEUTRAL, Label.CONTRADICTION, Label.ENTAILMENT)
READ = {
    "A": [
        "A",
        "А",
        " a.\n",
        "(A)",
        "'A'",
        "нейтральна",
        "Гіпотэза нейтральная.",
        "A. Нейтральна, бо тэкст не кажа пра гэта.",
        "<think>Адказ: B? Не.</think>\nA",
    ],
    "B": [
        "В",
        "Б)",
        "**B**",
        "Варыянт B",
        '{"answer": "B"}',
        "Супярэчнасць (B)",
        "B — супярэчнасць",
        "B - бо музей пераехаў.",
        "The answer is B.",
        "I choose B",
        "Гэта супярэчнасць.",
        "A close reading shows that the museum moved.\n\nB",
        "B\n\nA. Нейтральна не падыходзіць.\nC. Энтэймент таксама.",
        "Адказ A не падыходзіць. Правільны адказ: **B. Супярэчнасць**",
        "B\nНяправільны адказ: A.",
    ],
    "C": [
        "С",
        "```\nC\n```",
        "Entailment.",
        "$\\boxed{C}$",
        "Адказ:\n\nC",
        "Answer: A. Wait, it moved. Final answer: C",
        "Адказ: C, бо так сказана ў тэксце.",
    ],
    None: [
        "",
        "D",
        "Адказ",
        "A or B",
        "A/B",
        "A and C",
        "Адказ: А і B",
        "Адказ: A, B або C.",
        "A. Супярэчнасць",
        "Адказ: B (Энтэймент)",
        "A model cannot tell.",
        "А вось гэтага я і баяўся",
        "В тексте этого нет.",
        "Гэта не супярэчнасць.",
        "It isn't a contradiction.",
        "Энтэймент, супярэчнасць, нейтральна",
        "A. Нейтральна\nB. Супярэчнасць\nC. Энтэймент",
        "Энтэймент: гіпотэза праўдзівая.\nСупярэчнасць: гіпотэза непраўдзівая.",
        "<think>The answer is B.",
    ],
}


@pytest.mark.parametrize(("letter", "text"), [(k, text) for k in READ for text in READ[k]])
def test_a_written_answer_is_read_and_never_guessed(letter, text):
    assert written_choice(text, OPTIONS) == (letter and LETTERS.index(letter))


@pytest.mark.parametrize(("text", "choice"), [("B. Бо музей пера", 1), ("Адказ: С", None)])
def test_the_last_word_of_a_cut_off_reply_is_not_trusted(text, choice):
    assert written_choice(text, OPTIONS, cut_off=True) == choice


def test_any_dressing_of_an_option_reads_as_that_option():
    rng = random.Random(0)
    for _ in range(500):
        labels, choice = rng.sample(LABELS, 3), rng.randrange(3)
        letter = rng.choice([LETTERS, "АВС"])[choice]
        word = rng.choice([BELARUSIAN[labels[choice]], labels[choice].value])
        core = rng.choice([letter, word, f"{letter}. {word}", f"{letter}) {word}"])
        core = rng.choice([str, str.lower, str.upper])(core)
        dressed = rng.choice(["{}", "**{}**", "«{}»", "`{}`", "({})"]).format(core)
        before = rng.choice(["", "\n", "Адказ: ", "Музей пераехаў.\n\n", "Answer:\u00a0"])
        text = before + dressed + rng.choice(["", ".", "\r\n", "\n\nТак кажа тэкст."])
        assert written_choice(text, labels) == choice, text
