"""From an article's raw text to its paragraphs, and the signs that a text is not prose."""

import html
import re
from collections.abc import Iterator

from belcb.corpus.normalise import normalise

MAX_PARAGRAPH_CHARACTERS = 20_000

_BLOCK_TAG = re.compile(r"</?(?:p|div|br|h[1-6]|ul|ol)(?: [^<>]*)?/?>", re.IGNORECASE)
_INLINE_TAG = re.compile(r"</?(?:a|b|i|em|strong|span)(?: [^<>]*)?>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")
_FOOTNOTE = re.compile(r" ?\[(?:\d{1,3}|[^\[\]]{1,30}\?|крыніца не [^\[\]]{1,40})\]")
_WIKI_HEADING = re.compile(r"(?<!\S)(={2,6}) [^=\n]{1,150} \1(?!\S)")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_WRAP_WIDTHS = range(30, 133)

_END = re.compile(r"[.!?…][»”“\")]*$")
_HEADING = re.compile(r"(={2,}).*\1|#{1,6} .*")
_APPARATUS = re.compile(
    r"(?:літаратура|спасылкі|крыніцы|зноскі|заўвагі|бібліяграфія|публікацыі|працы|творы"
    r"|фільмаграфія|дыскаграфія|гл\. таксама|глядзіце таксама)",
    re.IGNORECASE,
)
_DISAMBIGUATION = re.compile(
    r"(?:можа|могуць) (?:азначаць|абазначаць|адносіцца да|мець (?:наступныя )?значэнні)\s*:"
    r"|(?:мае|маюць) (?:некалькі|наступныя) значэнн\w+\s*[:.]|вядомыя носьбіты"
    r"|\(значэнні\)\s*$|старонка (?:значэнняў|неадназначнасц)|(?:мнага|шмат)значны тэрмін\s*[:.]"
    r"|назва (?:некалькіх|шэрагу) населеных пунктаў",
    re.IGNORECASE | re.MULTILINE,
)
_LIST_ITEM = re.compile(
    r"(?:[*•·▪●◦]|[-–] (?=[^.!?]*.$)|\d{1,3}(?:\.\d+)*[.)] |[а-яa-z]\) "
    r"|(?:№ ?)?\d{1,4}(?:[-–—]\d{1,4})?(?: \w+\.?)?(?::| [-–—]) (?!\d))"
)
_REFERENCE = re.compile(
    r"\bISBN|\bISSN| // |(?<!\d) / [А-ЯЁІA-Z\[]|\. [-–—] (?:\d{4}|[СТ]\. ?\d|№|\d+ с\.)"
    r"|\b(?:Мн|М|СПб|Л)\.(?::|, ?\d{4})|: [^.:]{2,40}, \d{4}\.(?: [-–—]| \d+ с\.|$)"
    r"|Архівавана|недаступная спасылка|\((?:руск|англ|польск|ням|укр|бел)\.\)"
    r"|^[А-ЯЁІ][\w’-]+,? [А-ЯЁІ]\.(?: ?[А-ЯЁІ]\.)?,? [А-ЯЁІ]"
)
# What is left where a template, a formula or a number fell out, or a character was mangled.
_GAP = re.compile(
    r"\(\s*[,;:—–]|[,;:—–(]\s*\)|«\s*»|\s[,;]|\s\.(?![.\w])|[,;:—–]\s*[,;]|[,;:—–]\.(?!\.)"
    r"|\\displaystyle|\[\[|\]\]|[\x00-\x1f\x7f-\x9f\ufffd\ud800-\udfff]"
    r"|\b(?:складае|складала|складаў|каля|да|за|на|вышын[іяё]й?|даўжын[яё]й?|плошч(?:а|ай))"
    r"(?: —)? (?:к?м[²³]?|га|чалавек|жыхароў)\b(?!-)"
    r"|(?:^У|(?<![Рр]аз)(?<!разы)(?<!разоў) [уў]) годзе\b|— (?:к?м[²³]?|га)\b(?!-)"
    r"| (?:[уўзі]|на|да|ад|па|для|пры|каля|складае|складала|складаў|што|або)\.$"
)


def paragraphs(text: str) -> Iterator[str]:
    """An article's lines, normalised, without footnote marks, layout tags or hard wrapping."""
    text = _INLINE_TAG.sub("", _BLOCK_TAG.sub("\n\n", "\n".join(text.strip("\0").splitlines())))
    text = _FOOTNOTE.sub("", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    for block in _BLANK_LINE.split(_WIKI_HEADING.sub(r"\n\n\g<0>\n\n", text)):
        lines = [line for line in map(normalise, block.split("\n")) if line]
        yield from [" ".join(lines)] if _is_wrapped(lines) else lines


def _is_wrapped(lines: list[str]) -> bool:
    """Lines of much the same width, some of which break inside a sentence."""
    widths = [len(line) for line in lines[:-1]]
    return (
        all(width in _WRAP_WIDTHS and width > max(widths) - 25 for width in widths)
        and not any(line.endswith((":", ";")) for line in lines[:1])
        and any(line[0].islower() for line in lines[1:])
        and len(lines[-1]) < _WRAP_WIDTHS.stop
    )


def is_disambiguation(text: str, title: str) -> bool:
    return bool(_DISAMBIGUATION.search(f"{title}\n{text[:300]}"))


def is_heading(paragraph: str) -> bool:
    unpunctuated = len(paragraph) < 100 and not re.search(r"[.!?…:;]", paragraph)
    return unpunctuated or bool(_HEADING.fullmatch(paragraph))


def opens_apparatus(heading: str) -> bool:
    """Whether a heading stands over references or a list of works."""
    return bool(_APPARATUS.fullmatch(heading.strip("=#: ")))


def paragraph_fault(paragraph: str) -> str | None:
    if len(paragraph) > MAX_PARAGRAPH_CHARACTERS:
        return "too long"
    if _REFERENCE.search(paragraph):
        return "bibliography"
    if _LIST_ITEM.match(paragraph) or paragraph.endswith(";"):
        return "list"
    return None


def is_whole(sentence: str) -> bool:
    """Whether a sentence has its beginning and its end, and nothing lost in between."""
    begins = not sentence[0].islower() and sentence[0] not in ",;:.)"
    return begins and bool(_END.search(sentence)) and not _GAP.search(sentence)


def is_balanced(text: str) -> bool:
    """Whether every bracket and quotation that opens in `text` also closes in it."""
    return (
        text.count("(") == text.count(")")
        and text.count("«") == text.count("»")
        and sum(map(text.count, '"“”„')) % 2 == 0
    )
