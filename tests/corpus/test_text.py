"""Normalising, sentence boundaries and the language filter."""

import random
import re
import unicodedata

import pytest

from belcb.base.belarusian.language import CLASSICAL, NOT_BELARUSIAN, check_language
from belcb.base.belarusian.sentences import split_sentences
from belcb.base.belarusian.spelling import normalise, stable_spelling


def test_a_latin_letter_in_a_cyrillic_word():
    assert normalise("Мiнск, Wi-Fi і XIX") == "М\u0456нск, W\u0069-F\u0069 і X\u0049X"


LATIN = str.maketrans("аіоуўАІУхс", "aioyŭAIYxc")


@pytest.mark.parametrize(
    "text",
    [
        "Ён жыў [у] Мінску, [а] яна [ў] вёсцы.",
        "[У] 1990 [і] 1991 гадах [іх] не было.",
        "[А] потым прыйшла зіма. [І] тады ён з’ехаў [са] сталіцы.",
        "— [А] ты? — [І] я.",
        "Ён сказаў: «[У] нас [у] «Звяздзе» ціха».",
        "Вітамін C ёсць [у] лімонах з 1990-[х] гадоў.",
    ],
)
def test_a_lone_latin_look_alike_is_mended(text):
    typed = re.sub(r"\[(.*?)\]", lambda word: word[1].translate(LATIN), text)
    assert normalise(typed) == re.sub(r"[][]", "", text) != stable_spelling(typed)


@pytest.mark.parametrize(
    "text",
    [
        "Вітамін C і вітамін A карысныя. Група B прайграла.",
        "Пётр I быў царом, а Карл X не. X стагоддзе скончылася.",
        "I сусветная вайна. I Усебеларускі з’езд. I месца заняў ён.",
        "Лікі x і y роўныя, зменная a расце, а вось y стаіць.",
        "Калі x = y атрымаем нуль. Пункты a і b супадаюць.",
        "A і B сядзелі на трубе. A — першая літара.",
        "Фільм «Once Upon a Time» і раман «Ogniem i mieczem», Ortega y Gasset.",
        "I have a cat, a dog and a 5 o clock tea.",
        "Ён сказаў: «I am a student», і пайшоў.",
    ],
)
def test_real_latin_stays(text):
    assert normalise(text) == text


def test_one_apostrophe():
    assert {normalise(word) for word in ("сям'я", "сям’я", "сямʼя")} == {"сям’я"}


def test_invisible_marks():
    text = unicodedata.normalize("NFD", "Дра\u0301ўля\u00adны\u00a0край")
    assert normalise(text) == "Драўляны край"


@pytest.mark.parametrize(
    "first",
    [
        "У 1517 г. Ф. Скарына выдаў кнігу.",
        "У 1517 г. Скарына выдаў кнігу.",
        "У пачатку XVI ст. Полацк атрымаў грамату.",
        "Кнігу знайшлі ў в. Заполле на р. Шчара.",
        "Кнігу знайшлі на вул. Савецкай у г. Пінску.",
        "Кнігу прывезлі на ст. Асіповічы.",
        "Кніга каштавала 5 тыс. рублёў.",
        "Кніга каштавала 5 тыс.",
        "Кніга выйшла ў сталіцы, г. зн. Вільні.",
        "Кніга выйшла ў 1517 г.",
        "Кніга выйшла ў XVI ст.",
        "Карту склалі ў 300 г. да н. э.",
        "Кнігу чыталі купцы, святары і г. д.",
        "Кнігу чыталі купцы, святары і інш.",
        "Кнігу выдаў Жыгімонт I.",
        "Кніга мае даўжыню 30 см.",
        "Кнігу перадалі ў школу № 19 г. Мінска.",
        "Кнігу апісаў праф. Дж. Сміт (нар. 1901, в. Лугі, Слонімскі павет, цяпер Беларусь).",
        "Кнігу ўбачылі ўсе; Скарына быў рады.",
        "Ён спытаў: «Дзе кніга?»",
    ],
)
def test_abbreviations(first):
    assert split_sentences(f"{first} Яна захавалася.") == [first, "Яна захавалася."]


def test_a_year_ends_a_sentence_that_is_complete():
    assert len(split_sentences("Замак збудавалі ў 1520 г. Сцены стаяць дагэтуль.")) == 2


def test_splitting_loses_nothing():
    rng = random.Random(0)
    parts = ["г.", "1517", "Ф.", "Ён", "быў", ".", "(", ")", "«", "»", "?", "…", "тыс.", "—", ";"]
    for _ in range(500):
        text = " ".join(rng.choices(parts, k=rng.randrange(15)))
        assert "".join(split_sentences(text)).replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize(
    "text",
    [
        "Мост стары.",
        "Музей стаяў на плошчы.",
        "Яна там не была.",
        "У 1965 годзе музей працаваў у будынку ратушы.",
        "Пісьменнік калісьці прасіў: вазьмі восьмы том.",
        "У барацьбе і просьбе прайшло шэсцьдзясят гадоў.",
        "Нехта штосьці кінуў на супрацьлеглы бераг.",
        "Гульня Minecraft выйшла раней за Terraria.",
        "Ён пісаў для газеты «Советская Белоруссия» два гады.",
        "Лугі (руск.: Луги) — вёска каля ракі.",
    ],
)
def test_short_belarusian_sentences_pass(text):
    assert check_language(text) is None


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Музей работал в здании ратуши.", NOT_BELARUSIAN),
        ("Этот город был основан очень давно, когда здесь ещё не было дорог.", NOT_BELARUSIAN),
        ("Музей працював у будівлі колишньої аптеки.", NOT_BELARUSIAN),
        ("The museum moved to the town hall.", NOT_BELARUSIAN),
        ("Muziej pracavaŭ u ratušy.", NOT_BELARUSIAN),
        ("1965.", NOT_BELARUSIAN),
        ("", NOT_BELARUSIAN),
        ("Учора выпаў першы сьнег.", CLASSICAL),
        ("Гэта цяжкае пытаньне.", CLASSICAL),
        ("Ён ня ведаў адказу.", CLASSICAL),
    ],
)
def test_other_languages_and_spellings(text, fault):
    assert check_language(text) == fault


@pytest.mark.parametrize(
    ("typed", "fixed"),
    [
        ("Паводле А. I. Кавалёва", "Паводле А. І. Кавалёва"),
        ("Паводле I. А. Кавалёва", "Паводле І. А. Кавалёва"),
        ("Паводле I. Кавалёва", "Паводле І. Кавалёва"),
        ("Кавалёў А. I. пісаў", "Кавалёў А. І. пісаў"),
    ],
)
def test_a_latin_initial_is_mended(typed, fixed):
    assert normalise(typed) == fixed != typed


@pytest.mark.parametrize(
    "text",
    [
        "Правіў Пётр I. Кавалёў пра гэта пісаў.",
        "Гэта быў том I. Іваноў выдаў яго сам.",
        "Раздзел I. Іваноў і яго час.",
        "Кнігу выдаў A. I. Smith.",
    ],
)
def test_a_roman_numeral_and_a_foreign_name_stay(text):
    assert normalise(text) == text
