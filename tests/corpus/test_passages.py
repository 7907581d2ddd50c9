import random
import textwrap
from collections import Counter

import pytest

from belcb.base.belarusian.sentences import split_sentences
from belcb.building.corpus.passages import cut_passages
from belcb.building.corpus.settings import FileSource
from belcb.data.items import Article, Origin

SENTENCES = [f"У {1900 + 7 * n} годзе ў горадзе адкрылі яшчэ адну новую школу." for n in range(12)]
PARAGRAPH = " ".join(SENTENCES[:3])


def cut(text, drops=None, **settings):
    source = FileSource(name="test", path="unused", **settings)
    article = Article(text, Origin("test", "test:1"))
    return [p.text for p in cut_passages(article, source, Counter() if drops is None else drops)]


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_a_paragraph_that_fits_is_one_passage(count):
    first, second = " ".join(SENTENCES[:count]), " ".join(SENTENCES[-count:])
    assert cut(f"{first}\n{second}") == [first, second]


@pytest.mark.parametrize("count", range(6, 13))
def test_a_long_paragraph_is_used_whole(count):
    assert " ".join(cut(" ".join(SENTENCES[:count]))) == " ".join(SENTENCES[:count])


def test_passages_are_adjacent_whole_sentences_within_the_limits():
    rng = random.Random(0)
    for _ in range(100):
        text, limit = " ".join(rng.sample(SENTENCES, rng.randrange(12))), rng.randrange(50, 400)
        for passage in cut(text, max_characters=limit):
            assert passage in text
            assert len(passage) <= limit
            assert 2 <= len(split_sentences(passage)) <= 5
            assert set(split_sentences(passage)) <= set(SENTENCES)


@pytest.mark.parametrize(
    "text",
    [
        "\r\n".join(SENTENCES[:3]),
        "\n\n".join(SENTENCES[:3]),
        textwrap.fill(PARAGRAPH, 72),
        f"Гісторыя\n{PARAGRAPH}\n\n== Літаратура ==\n{' '.join(SENTENCES[3:6])}",
        f"== Гісторыя == {PARAGRAPH} == Спасылкі ==",
        f"<p>{PARAGRAPH.replace('новую', '<b>новую</b>').replace(' адну', '&nbsp;адну')}</p>",
        PARAGRAPH.replace(".", "[1].", 1).replace("новую", "новую[крыніца?]"),
        f"{PARAGRAPH} Плошча складае км². Тут жыве многа людзей.",
        f'<templatestyles src="a.css" />__NOTOC__<onlyinclude>{PARAGRAPH}</onlyinclude>',
        f"&lt;onlyinclude&gt;{PARAGRAPH}&lt;ref name=a&gt;Каваль.&lt;/ref&gt;&lt;/onlyinclude&gt;",
        f"{PARAGRAPH} Плошча роўная formula_1 і расце. Каманда codice_2 яе лічыць.",
    ],
    ids=lambda text: ascii(text[:3]),
)
def test_layout_makes_no_difference(text):
    assert cut(text) == [PARAGRAPH]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            "Каваль А. Б. Млыны Палесся. Гісторыя і побыт. — Мн.: Навука, 1999. — 210 с.",
            "bibliography",
        ),
        ("Каваль А. Млыны Палесся. Мінск: Навука, 1999. 210 с.", "bibliography"),
        ("Каваль А. Як будавалі млыны. Мінск, 1999.", "bibliography"),
        ("Каваль, А. Б. Млыны Палесся. Гісторыя і побыт.", "bibliography"),
        ("Старыя млыны нашага краю. Нарыс // Наш край. 2001. № 4.", "bibliography"),
        ("* У горадзе адкрылі новую школу.\n* У вёсцы збудавалі новы мост.", "list"),
        ("1. У горадзе адкрылі новую школу.\n2. У вёсцы збудавалі новы мост.", "list"),
        ("1901 — у горадзе адкрылі школу.\n1905 — у вёсцы збудавалі мост.", "list"),
        ("За год зрабілі:\nАдкрылі новую школу ў горадзе.\nЗбудавалі новы мост у вёсцы.", "list"),
        ("Ордэн Пашаны (1970).\nМедаль за доблесную працу (1975).", "lone sentence"),
        ("== Гісторыя горада. Раннія гады. Першыя згадкі ў летапісах ==", "heading"),
        (f"Заполле можа азначаць:\n\n{PARAGRAPH}", "disambiguation page"),
        ("Вёска стаіць на беразе ракі. Насельніцтва складае .", "broken sentence"),
        ("Заполле () — вёска на беразе ракі. Яна вядома з даўніх часоў.", "broken sentence"),
        ("Вёска стаіць на беразе ракі. У годзе тут адкрылі школу.", "broken sentence"),
        ("Вёска стаіць на беразе ракі. Яна размешчана на вышыні м над морам.", "broken sentence"),
        ("Вёска стаіць на беразе ракі. Яе заснавалі каля", "broken sentence"),
        ("Ён сказаў: «Мы збудуем новы мост. Працы пачнуцца ўвесну.", "open quotation"),
        ("Деревня стоит на берегу реки. Её основали очень давно.", "not Belarusian"),
    ],
)
def test_what_is_not_prose_gives_no_passage(text, reason):
    drops = Counter()
    assert cut(text, drops) == []
    assert drops[reason]


@pytest.mark.parametrize(
    "text",
    [
        "У шаблоне стаяла пазнака {{label}} без тлумачэння. Яе ніхто не заўважыў.",
        "Старонка канчалася тэгам </script> і пустым радком. Яе ніхто не адкрываў.",
        "=1+1 было напісана ў першай клетцы табліцы. Настаўнік гэта заўважыў.",
        "Ён нарадзіўся ў сялянскай сям’і. Раз у годзе ён ездзіў на кірмаш.",
        "У 1517 г. Ф. Скарына выдаў кнігу. Яна захавалася.",
        "Паводле А. І. Кавалёва, млын збудавалі ўвесну. Ён стаіць дагэтуль.",
        "Прафесар А. Кавалёў апісаў гэты млын. Кніга выйшла ў 1999 г.",
        "Вуліца Я. Коласа вядзе да ракі. Яе забрукавалі яшчэ да вайны.",
    ],
)
def test_odd_text_stays_as_it_is(text):
    assert cut(text) == [text]


def test_a_quotation_is_not_cut_open():
    quoted = "Ён сказаў: «Мы збудуем мост. Працы пачнуцца ўвесну. Грошы ўжо ёсць»."
    passages = cut(f"{SENTENCES[0]} {quoted} {SENTENCES[1]} {SENTENCES[2]}")
    assert passages == [f"{SENTENCES[0]} {quoted}", f"{SENTENCES[1]} {SENTENCES[2]}"]
