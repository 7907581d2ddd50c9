"""One spelling for text that looks the same.

The open edition's hashes are taken over this function's output, so a change that alters any of its
premises is caught when that edition is built.
"""

import re
import unicodedata

APOSTROPHE = "’"

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
_CYRILLIC = "\u0400-\u04ff"
_LATIN_TWINS, _CYRILLIC_TWINS = "aceiopxyABCEHIKMOPTXáéíóýÁÉÍÓ", "асеіорхуАВСЕНІКМОРТХаеіоуАЕІО"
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


def normalise(text: str) -> str:
    """Return `text` on one line, with one apostrophe and no stress marks or look-alike letters."""
    text = unicodedata.normalize("NFC", _STRESS.sub("", text.translate(_INVISIBLE)))
    text = _APOSTROPHES.sub(APOSTROPHE, " ".join(text.split()))
    return _LONE_LATIN_I.sub("і", _WORD.sub(_one_alphabet, text))


def _one_alphabet(match: re.Match[str]) -> str:
    word = match[0]
    if not _HAS_CYRILLIC.search(word):
        return word
    if _MIXED_NUMERAL.fullmatch(word):
        return word.translate(_TO_LATIN)
    mended = word.translate(_TO_CYRILLIC)
    return word if _LATIN_LETTER.search(mended) else mended
