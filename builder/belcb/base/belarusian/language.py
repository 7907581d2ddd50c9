"""Is a text Belarusian, in the official spelling (narkamaŭka)?"""

import re
from functools import cache
from typing import Any

NOT_BELARUSIAN = "not Belarusian"
CLASSICAL = "classical spelling"

_NEIGHBOURS = ["be", "ru", "uk", "bg", "kk", "sr", "mk"]
# How far another language must lead, in log-likelihood. Short sentences seldom get that far.
_MARGIN = 12.0
_FOREIGN_SHARE = 0.08

_WORD = re.compile(r"[^\W\d_]+(?:['’ʼ][^\W\d_]+)*")
_CYRILLIC = re.compile("[\u0400-\u052f]")
_FOREIGN_LETTER = re.compile("(?![абвгдеёжзійклмнопрстуўфхцчшыьэюяґ])[\u0400-\u052f]")
# Names and titles are quoted in their own language and spelling.
_ASIDE = re.compile(r'\([^()]{0,120}\)|«[^«»]{0,60}»|"[^"]{0,60}"|[“„][^“”]{0,60}[”“]')

_CLASSICAL = re.compile(
    r"""
      [сз]ь(?:[вмпбфлнсзц]|дз)[еёіюяь] | ць[вц][еёіюя]  # softness is written: сьнег, зьмена
    | ньн[еёіюя] | льл[еёіюя] | дзьдз | ґ           # пытаньне, вясельле
    | \b(?:з|бяз|безь?|праз|раз|аб|ад|пад)ь(?:\b|[еёіюя])
    | [аеоуыя]дзк(?:і|ая|ае|ага|ай|ую|ім|іх|ія)\b   # гарадзкі
    | \b(?:ня|бяз|ёсьць|празь)\b
    | \b(?:эўр[ао]п|эўра\b|расейск|амэрык|сыстэм|сымбал|кляс|плян|фізы[кч])
    | \b(?:мэт[аоы][длр]|мэды[цяй]|пэры[яё]д|сэзон|газэт|вэрсі|спэц|музэ)
    | лёгі[яіюйч] | лягічн | лязоф | унівэрс | ўнівэрс | прафэс | лямэнт | кілямэт
    """,
    re.VERBOSE,
)
# Words that have such a soft sign, or such an ending, in the official spelling too.
_OFFICIAL = re.compile(
    r"пісьм|в[ао][сз]ьм|дзьм|кузьм|(?:ка|ця|та)сьм|(?:разь|кась|прось|нось)б|[сз]ьце(?:ся)?\b|супраць"
    r"|\b(?:хто|што|[кч]а[гм]\w|кім|калі|дзе|куды|адкуль|як\w{0,3}|чы\w{1,3})сьці\b"
)


def check_language(text: str) -> str | None:
    """Why `text` is not Belarusian in the official spelling, or None. One sentence is enough."""
    whole = text.lower()
    main_text = _ASIDE.sub(" ", whole)
    words = _WORD.findall(main_text)
    if len(words) < 3:
        main_text = whole
        words = _WORD.findall(whole)
    cyrillic = [word for word in words if _CYRILLIC.search(word)]
    if len(cyrillic) < max(1, len(words) / 3):
        return NOT_BELARUSIAN
    foreign = sum(1 for word in cyrillic if _FOREIGN_LETTER.search(word))
    if foreign > _FOREIGN_SHARE * len(cyrillic):
        return NOT_BELARUSIAN
    joined = " ".join(cyrillic)
    # No neighbouring language has ў, and the model takes a second to load.
    if "ў" not in joined:
        scores = dict(_identifier().rank(joined))
        if max(scores.values()) - scores["be"] > _MARGIN:
            return NOT_BELARUSIAN
    return CLASSICAL if _CLASSICAL.search(_OFFICIAL.sub("_", main_text)) else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(_NEIGHBOURS)
    return identifier
