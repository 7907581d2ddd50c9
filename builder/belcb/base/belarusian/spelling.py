"""One spelling for text that looks the same."""

import re
import unicodedata

APOSTROPHE = "’"

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
_CYRILLIC = "\u0400-\u04ff"
_LATIN_TWINS = "aceiopxyABCEHIKMOPTXáéíóýÁÉÍÓ"
_CYRILLIC_TWINS = "асеіорхуАВСЕНІКМОРТХаеіоуАЕІО"
_TO_CYRILLIC = str.maketrans(_LATIN_TWINS + "ŭŬë", _CYRILLIC_TWINS + "ўЎё")
_TO_LATIN = str.maketrans("ІХС", "IXC")

# Stress marks go before composition: afterwards г and к would have absorbed them.
_STRESS = re.compile(f"(?<=[{_CYRILLIC}\u0306\u0308])[\u0300\u0301]+")
_APOSTROPHES = re.compile(r"(?<=[^\W\d_])['ʼ‘`´′](?=[^\W\d_])")
_WORD = re.compile(rf"[^\W\d_]+(?:{APOSTROPHE}[{_CYRILLIC}i][^\W\d_]*)*")
_HAS_CYRILLIC = re.compile(f"[{_CYRILLIC}]")
_MIXED_NUMERAL = re.compile(r"(?=.*[IVXL])[IVXLІХС]+")
_LONE_LATIN_I = re.compile(f"(?<=[{_CYRILLIC},] )i(?= «?[{_CYRILLIC}])")
_LATIN_LETTER = re.compile("[A-Za-z]")

# Belarusian words that can be typed wholly in Latin letters, each with what must stand before and
# after it. Otherwise it may be a variable, a Roman numeral, an initial or a vitamin.
_LONE_WORD = re.compile(r"(?<![^\s«“„\"(])(?:[aioyŭAIYŬ]|[iI]x|ca|xop|pyx)(?= )|(?<=\d-)[xe](?= )")
_LONE_TO_CYRILLIC = _TO_CYRILLIC | str.maketrans("Y", "У")
_BEFORE = rf"(?:^|[{_CYRILLIC}\d])\W*$"
_SENTENCE_START = rf"(?:^|[{_CYRILLIC}\d][»”)]?[.!?…][»”]? |: (?=\W))(?:[—–] )?[«“„\"]?$"
_AFTER = rf" [«“„\"]?[{_CYRILLIC}\d]"
_AFTER_AND = (
    r" (?:ён|ян[аоы]|я|[тмв]ы|гэт\w+|то|тады|тут|там|вось|усё|усе|калі|хоць|таму|так|толькі|не|[уз]"
    r"|на|да|па|за|ад|для|пры|як|што|нават|цяпер|сёння|яшчэ|зноў|потым|ў\w*|\w+цца"
    r"|\w\w+[аяеыіу](?:ў|л[аоі])(?:ся)?)\b"
)
_PLACES = {
    "a": (rf"[{_CYRILLIC}\d][»”)]?(?:[,;]| [—–]) $|[{_CYRILLIC}] \($", _AFTER),
    "A": (_SENTENCE_START, _AFTER),
    "Y": (_SENTENCE_START, _AFTER),
    "I": (_SENTENCE_START, _AFTER_AND),
}
_NAMED_BEFORE = re.compile(
    r"(?:\b[A-Za-z],? (?:і|ці|або|ад|да|на|па)|[=+<>×/]|\bвос(?:ь|і|сю)"
    r"|\b(?:зменн|пераменн|каардынат|функцы|літар|сімвал|значэнн|велічын|вектар|індэкс|адзінк)"
    r"(?:ая?|ай|ую?|[ыяеію]|ём|ам)?) $",
    re.IGNORECASE,
)
_NAMED_AFTER = re.compile(r" (?:(?:і|ці|або) [A-Za-z]\b|роўн(?:ы|а|ае|ая|ыя)\b|абазнача|пазнача)")

# Initials, of which some may be Latin look-alikes. `I.` may as well be a numeral, as in Пётр I.
_INITIALS = re.compile(r"(?<![\w.])(?:[A-ZА-ЯЁІЎ]\. ?){1,3}")
_SURNAME = (
    r"[А-ЯЁІЎ][\w’-]*(?:[аеёо](?:ў|в(?:а|у|ай|ым))|[іы][нч](?:а|у|ам|ай|ым)?"
    r"|[сц]к(?:і|ая|ага|аму|ай|ім)|нк[ао]|[ую]к)\b"
)
_NAME = r"(?<!^)(?<![.!?] )[А-ЯЁІЎ]\w+"  # A sentence's first word has a capital anyway.
_NUMBERED = rf"(?:{_NAME}|\b(?i:том|раздзел|частк|глав|клас|груп|тып|пункт|вітамін)\w*)"


def normalise(text: str) -> str:
    """Return `text` on one line, with one apostrophe and no stress marks or look-alike letters."""
    return fix_initials(fix_lone_letters(stable_spelling(text)))


def fix_initials(text: str) -> str:
    """Put the Latin `I.` of `А. I. Кавалёва` into Cyrillic."""
    return _INITIALS.sub(_initials, text)


def fix_lone_letters(text: str) -> str:
    """Put a Latin `y` or `a` that stands for a Belarusian word into Cyrillic."""
    return _LONE_WORD.sub(_lone_word, text) if _HAS_CYRILLIC.search(text) else text


def stable_spelling(text: str) -> str:
    """All of `normalise` but the fixing of lone letters and initials.

    Editions' hashes and the ids of stored answers are taken over this, so it must never change.
    """
    text = unicodedata.normalize("NFC", _STRESS.sub("", text.translate(_INVISIBLE)))
    text = _APOSTROPHES.sub(APOSTROPHE, " ".join(text.split()))
    return _LONE_LATIN_I.sub("і", _WORD.sub(_one_alphabet, text))


def _lone_word(match: re.Match[str]) -> str:
    word = match[0]
    start, end = match.span()
    before = match.string[max(start - 30, 0) : start]
    after = match.string[end : end + 30]
    preceding, following = _PLACES.get(word, (_BEFORE, _AFTER))
    fits = re.search(preceding, before) and re.match(following, after)
    is_symbol = _NAMED_BEFORE.search(before) or _NAMED_AFTER.match(after)
    return word.translate(_LONE_TO_CYRILLIC) if fits and not is_symbol else word


def _initials(match: re.Match[str]) -> str:
    initials = match[0]
    fixed = initials.translate(_TO_CYRILLIC)
    if initials == fixed or _LATIN_LETTER.search(fixed):
        return initials
    before = match.string[max(match.start() - 40, 0) : match.start()]
    after = match.string[match.end() :]
    has_cyrillic = _HAS_CYRILLIC.search(initials)
    if _HAS_CYRILLIC.match(initials) or (has_cyrillic and re.search(f"{_SURNAME},? $", before)):
        return fixed
    is_name = has_cyrillic or re.match(_SURNAME, after)
    return fixed if is_name and not re.search(f"{_NUMBERED} $", before) else initials


def _one_alphabet(match: re.Match[str]) -> str:
    word = match[0]
    if not _HAS_CYRILLIC.search(word):
        return word
    if _MIXED_NUMERAL.fullmatch(word):
        return word.translate(_TO_LATIN)
    fixed = word.translate(_TO_CYRILLIC)
    return word if _LATIN_LETTER.search(fixed) else fixed
