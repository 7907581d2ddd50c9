import random

import pytest

from belcb.data.items import BELARUSIAN, LABELS, LETTERS, Label
from belcb.evaluation.backends.api.parse_answer import EITHER, meaning_of_ve, written_choice
from support.styles import THINKING, styled

OPTIONS = (Label.NEUTRAL, Label.CONTRADICTION, Label.ENTAILMENT)
READ = {
    "A": [
        "В тексте об этом ничего не сказано. Ответ: A",
        "Тэкст не кажа пра гэта, таму адказ — A.",
        "A. Нейтральна\nB. Супярэчнасць\nC. Энтэймент\n\nПравільны варыянт: A",
        "Тэкст: Музей пераехаў.\nГіпотэза: Музей стары.\n\n### Выснова\n**Нейтральна**",
        '{\n  "reasoning": "Not B.",\n  "answer": "A"\n}',
        "A",
        "А",
        " a.\n",
        "(A)",
        "'A'",
        "нейтральна",
        "<think>Адказ: B? Не.</think>\nA",
    ],
    "B": [
        "✅ **Адказ: B**",
        "Здаецца, што гэта A, але насамрэч музей пераехаў.\n\nАдказ: B",
        "Option A is wrong, and so is C.\n\n**Final Answer:** B) Contradiction",
        "So the best choice is \\boxed{B}.",
        "👉 B 👍",
        "<draft>Адказ: A</draft>\nB",
        "В",
        "Б)",
        "**B**",
        "Варыянт B",
        '{"answer": "B"}',
        '{"reason": "Музей пераехаў", "answer": "B"}',
        "Супярэчнасць (B)",
        "B — супярэчнасць",
        "The answer is B.",
        "I choose B",
        "Адказ A не падыходзіць. Правільны адказ: **B. Супярэчнасць**",
        "$\\boxed{\\text{B}}$",
        "The final answer is \\(\\boxed{\\mathbf{B}}\\).",
        "<|begin_of_box|>B<|end_of_box|>",
    ],
    "C": [
        "Answer: A. Wait, it moved. Final answer: C",
        "С",
        "```\nC\n```",
        "Entailment.",
        "<answer>C</answer>",
        "Адказ:\n\nC",
        "If the text is true, so is the hypothesis. The answer is C.",
    ],
    None: [
        "На першы погляд, гэта супярэчнасць. Але калі ўчытацца, гіпотэза вынікае з тэксту.",
        "At first glance, the answer is B. However, the text says so outright.",
        "Entailment. Just kidding",
        "Адказ: B?",
        "❌ Адказ: B ❌",
        "I don't think the answer is B.",
        "Гэтыя варыянты не падыходзяць:\n- A",
        "Адказ: C\n\nЧаму не адказ A: у тэксце пра гэта нічога няма.",
        "Адказ: C, бо так сказана ў тэксце.",
        "B\n\nText: It moved.\nHypothesis: It is old.\nAnswer: A",
        "B\n\nТэкст: Музей пераехаў.\nГіпотэза: Музей стары.\nA. Энтэймент\nАдказ: A",
        "Гэта супярэчнасць.",
        "B. False",
        "B - бо музей пераехаў.",
        "Neutral. The text neither entails nor contradicts it.",
        "A. Нейтральна, бо тэкст не кажа пра гэта.",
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
        "А. Кавалёў пра гэта не пісаў.",
        "В тексте этого нет.",
        "Гэта не супярэчнасць.",
        "It isn't a contradiction.",
        "Энтэймент, супярэчнасць, нейтральна",
        "A. Нейтральна\nB. Супярэчнасць\nC. Энтэймент",
        "Энтэймент: гіпотэза праўдзівая.\nСупярэчнасць: гіпотэза непраўдзівая.",
        "<think>The answer is B.",
        "A — няправільна, B — правільна",
        "Энтэймент: не. Супярэчнасць: не. Нейтральна: так.",
        "А, зразумеў. Гэта супярэчнасць.",
        "Супярэчнасць адсутнічае.",
        "Няправільны адказ:\nA",
        "A\nНе, гэта B.",
        "~~A~~ B",
        "Калі б так, адказ: A. Але тут наадварот.",
        "If it were stated, the answer is A. But it says the opposite.",
        "Нейтральна\nГэты варыянт адпадае. Застаецца другі.",
        "A. Гэта можна выключыць, таму выбіраю другі варыянт.",
        "Answer: A. That can be ruled out.",
        "Адказ: A — памылковы.",
    ],
}


@pytest.mark.parametrize(("letter", "text"), [(k, text) for k in READ for text in READ[k]])
def test_a_written_answer_is_read_and_never_guessed(letter, text):
    assert written_choice(text, OPTIONS) == (letter and LETTERS.index(letter))


@pytest.mark.parametrize("frame", THINKING)
def test_thinking_is_removed_however_it_is_marked(frame):
    assert written_choice(frame.format("Адказ: A") + "B", OPTIONS) == 1


@pytest.mark.parametrize(
    ("run", "meaning"), [("АБВ", {2}), ("АВС", {1}), ("AВC", {1}), ("АВ", EITHER), ("БВС", EITHER)]
)
def test_the_run_settles_what_cyrillic_ve_stands_for(run, meaning):
    assert meaning_of_ve(run) == meaning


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
        text = before + dressed + rng.choice(["", ".", "\r\n"])
        assert written_choice(text, labels) == choice, text


def test_a_right_answer_in_any_style_is_never_read_as_another():
    rng = random.Random(0)
    for _ in range(3000):
        labels, choice = rng.sample(LABELS, 3), rng.randrange(3)
        text = styled(rng, labels, choice, rng.choice([LETTERS, "АВС"]))
        assert written_choice(text, labels) in (choice, None), text
