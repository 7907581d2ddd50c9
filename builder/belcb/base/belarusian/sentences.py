"""Sentence boundaries: razdel's rules, after our own for Belarusian abbreviations.

Where a full stop is ambiguous the sentences stay joined, since a passage must never end mid-way.
"""

import re

from razdel.rule import JOIN, SPLIT, FunctionRule
from razdel.segmenters.sentenize import RULES, SentSegmenter, SentSplit, SentSplitter

# These stand before a name or a number.
_LEADING = """
    аг акад англ арх арыг б бел букв в вёс воз вул вып г гар ген гл гр грэч д дац дз дж др зав завул
    зв зн ім ісп італ каб кв кн лац літ м мал нам нар ням напр пам параўн пас пач пл польск пр
    прасп праф р руск рэд рэж с св сп ст стар сяр т табл тэл укр ул фр франц ч чэшск
""".split()  # noqa: SIM905
# These stand after a number or close a list, so they can also end a sentence.
_TRAILING = "ас вобл гг дол інш кап млн млрд пад руб стст трлн тыс чал экз".split()  # noqa: SIM905
_DATE = re.compile(r"(?:[\dIVXІХ](?:-\w{1,3})?\s?(?:гг?|стст|ст|в|вв)|\bн\.\s?э)$")
_NUMBERED = re.compile(r"№ ?\d+ г$")  # школа № 19 г. Мінска
_IN_BRACKETS = re.compile(r"\([^()]*$")
_SHORT_END = re.compile(r"\b\w{1,4}\.$")
_MEASURE = re.compile(r"\d\s?(?:[мтс]|[смк]м)$|\b[гт]\.\s?[дп]$")
_LAST_WORD = re.compile(r"(?<![\w’'-])[^\W\d_]+$")
_INITIAL = re.compile(r"\s*(?:[А-ЯЁІЎA-Z]|Д[жз]|Ул)\.")
_OPENER = re.compile(
    r"\s+(?:Ён|Ян[аоы]|Яго|Яе|Іх|Гэт\w+|Але|Аднак|Пасля|Потым|Затым|Там|Тут|Тады|Цяпер|Таму|Калі"
    r"|Паводле|Праз|Пры|Для|На|Па|Да|За|[УЗА]) "
)
# A word that can be a finite verb or a short participle, or a dash that stands for one.
_PREDICATE = re.compile(
    r"(?:[аяеэыіу](?:ў|л[аоі])(?:ся)?|цца|[аяе]е|[ую]ць|[ыі]ць|[аяе]н[аыі]я?|[ыіу]т[аы]я?"
    r"|мёр|шоў|шл[аоі])(?<!калі)(?<!палавіны)(?<!сярэдзіны)\b| [—–] (?![\dIVX])"
)


def _belarusian(split: SentSplit) -> str | None:
    if split.delimiter == ";" or _IN_BRACKETS.search(split.buffer[-200:] + split.delimiter):
        return JOIN
    if split.delimiter == ")" and not _OPENER.match(split.right) and _SHORT_END.search(split.left):
        return JOIN
    if split.delimiter != "." or not split.right_space_prefix or not split.right_token:
        return None
    return _at_full_stop(split)


def _at_full_stop(split: SentSplit) -> str | None:
    """Decide a full stop that follows an abbreviation or an initial. None leaves it to razdel."""
    capital = split.right.lstrip(' «"“„')[:1].isupper()
    opener = bool(_OPENER.match(split.right))
    if _DATE.search(split.left) and not _NUMBERED.search(split.left):
        complete = has_predicate(split.buffer) and not _INITIAL.match(split.right)
        return SPLIT if opener or (capital and complete) else JOIN
    last_word = _LAST_WORD.search(split.left)
    word = last_word[0] if last_word else ""
    if _MEASURE.search(split.left) or word in _TRAILING:
        return SPLIT if capital else JOIN
    if word.lower() in _LEADING or (len(word) == 1 and word.isupper()):
        return SPLIT if opener and word not in ("зн", "напр", "гл") else JOIN
    return None


_SEGMENTER = SentSegmenter(SentSplitter(window=40), [FunctionRule(_belarusian), *RULES])


def split_sentences(text: str) -> list[str]:
    """The sentences of one paragraph. Only the space between them is lost."""
    return [sentence.text for sentence in _SEGMENTER(text) if sentence.text]


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends."""
    return [(sentence.start, sentence.stop) for sentence in _SEGMENTER(text) if sentence.text]


def has_predicate(text: str) -> bool:
    """A rough sign that `text` states something, where a title or a date only names it."""
    return bool(_PREDICATE.search(text))
