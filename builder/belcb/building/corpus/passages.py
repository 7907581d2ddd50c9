"""Cutting an article's prose into passages of 2-5 whole, adjacent sentences."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from belcb.base.belarusian.language import check_language
from belcb.base.belarusian.sentences import has_predicate, split_sentences
from belcb.base.belarusian.spelling import fix_initials, fix_lone_letters, stable_spelling
from belcb.building.corpus.settings import Source
from belcb.data.items import Article, Finder, Passage

_LIST_ITEM_CHARACTERS = 120  # after a colon, shorter lines of one sentence are a list
_HEADING_CHARACTERS = 100  # a shorter line without punctuation is a heading
_SIZES = (3, 4, 2, 5)  # sentences a passage, best first, for a run too long to be one passage
MAX_PARAGRAPH_CHARACTERS = 20_000
# The version of these rules. Version 1 knew neither lone Latin letters, nor wiki markup, nor that
# prose may open with a word and initials. Version 2 left Latin initials as they were.
RULES = 3

_BLOCK_TAG = re.compile(r"</?(?:p|div|br|h[1-6]|ul|ol)(?: [^<>]*)?/?>", re.IGNORECASE)
_INLINE_TAG = re.compile(r"</?(?:a|b|i|em|strong|span)(?: [^<>]*)?>", re.IGNORECASE)
_WIKI_MARKUP = re.compile(
    r"<ref\b[^<>]*(?:/>|>[^<]{0,500}</ref>)|__[A-Z]+__"
    r"|</?(?:onlyinclude|includeonly|noinclude|nowiki|templatestyles|section)\b[^<>]*>"
)
_WIKI_GAP = re.compile(r"\b(?:formula|codice)_\d+")  # where WikiExtractor took out maths or code
_ENTITY = re.compile(r"&#?\w+;")
_FOOTNOTE = re.compile(r" ?\[(?:\d{1,3}|[^\[\]]{1,30}\?|крыніца не [^\[\]]{1,40})\]")
_WIKI_HEADING = re.compile(r"(?<!\S)(={2,6}) [^=\n]{1,150} \1(?!\S)")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_WRAP_WIDTHS = range(30, 133)
_WRAP_SLACK = 25  # a wrapped line is less than so many characters short of the widest

_END = re.compile(r"[.!?…][»”“\")]*$")
_HEADING = re.compile(r"(={2,}).*\1|#{1,6} .*")
# Headings over references or a list of works.
_BIBLIOGRAPHY_HEADING = re.compile(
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
)
_AUTHOR = re.compile(r"[А-ЯЁІ][\w’-]+,? [А-ЯЁІ]\.(?: ?[А-ЯЁІ]\.)?,? [А-ЯЁІ]")
_IMPRINT = re.compile(r"(?:[,.] \d{4}|\d с|\bС\. ?[\d–—-]+)\.?$")
# What is left where a template, a formula or a number fell out, or a character was mangled.
_GAP = re.compile(
    r"\(\s*[,;:—–]|[,;:—–(]\s*\)|«\s*»|\s[,;]|\s\.(?![.\w])|[,;:—–]\s*[,;]|[,;:—–]\.(?!\.)"
    r"|\\displaystyle|\[\[|\]\]|[\x00-\x1f\x7f-\x9f\ufffd\ud800-\udfff]"
    r"|\b(?:складае|складала|складаў|каля|да|за|на|вышын[іяё]й?|даўжын[яё]й?|плошч(?:а|ай))"
    r"(?: —)? (?:к?м[²³]?|га|чалавек|жыхароў)\b(?!-)"
    r"|(?:^У|(?<![Рр]аз)(?<!разы)(?<!разоў) [уў]) годзе\b|— (?:к?м[²³]?|га)\b(?!-)"
    r"| (?:[уўзі]|на|да|ад|па|для|пры|каля|складае|складала|складаў|што|або)\.$"
)


def cut_passages(
    article: Article, source: Source, drops: Counter[str], rules: int = RULES
) -> list[Passage]:
    """Every usable passage, in order and without overlap. `drops` counts the rest by reason."""
    if _DISAMBIGUATION.search(f"{article.title}\n{article.text[:300]}"):
        drops["disambiguation page"] += 1
        return []
    passages = []
    for run in _runs(_prose(article.text, drops, rules), drops):
        for text in _pack(run, source.max_characters, drops):
            if drop_reason := _drop_reason(text, source):
                drops[drop_reason] += 1
            else:
                passages.append(Passage(text, article.origin))
    return passages


def found_passages(
    article: Article, source: Source, find: Finder, drops: Counter[str], rules: int
) -> list[Passage]:
    """The passages that `find` picks in the article's cleaned text. They may overlap."""
    text = "\n".join(_paragraphs(article.text, rules))
    passages = []
    for start, end in find(text):
        excerpt = " ".join(text[start:end].split())
        if len(excerpt) > source.max_characters:
            drops["too long"] += 1
        elif drop_reason := _drop_reason(excerpt, source):
            drops[drop_reason] += 1
        else:
            passages.append(Passage(excerpt, article.origin, article.credit))
    return passages


def _drop_reason(text: str, source: Source) -> str | None:
    return "too short" if len(text) < source.min_characters else check_language(text)


def _runs(paragraphs: Iterable[list[str]], drops: Counter[str]) -> Iterator[list[str]]:
    """Stretches of whole sentences. One-sentence paragraphs, usual in news, run on together."""
    lone: list[str] = []
    for sentences in paragraphs:
        if len(sentences) == 1 and _is_whole(sentences[0]) and has_predicate(sentences[0]):
            lone += sentences
            continue
        yield lone
        lone = []
        run: list[str] = []
        for sentence in sentences:
            if _is_whole(sentence):
                run.append(sentence)
            else:
                drops["broken sentence"] += 1
                yield run
                run = []
        yield run
    yield lone


def _prose(text: str, drops: Counter[str], rules: int) -> Iterator[list[str]]:
    """The sentences of each paragraph: none where it is not prose."""
    in_bibliography = in_list = False
    for paragraph in _paragraphs(text, rules):
        drop_reason = ""
        sentences = []
        if _is_heading(paragraph):
            drop_reason = "heading"
            if paragraph.startswith(("=", "#")):  # Only a marked heading ends a section.
                in_bibliography = in_list = False
            if _BIBLIOGRAPHY_HEADING.fullmatch(paragraph.strip("=#: ")):
                in_bibliography = True
        elif not in_bibliography and len(paragraph) > MAX_PARAGRAPH_CHARACTERS:
            drop_reason = "too long"
        elif in_bibliography or _is_reference(paragraph, rules):
            drop_reason = "bibliography"
        elif _LIST_ITEM.match(paragraph) or paragraph.endswith(";"):
            drop_reason = "list"
        else:
            sentences = split_sentences(paragraph)
            if in_list and len(sentences) == 1 and len(paragraph) < _LIST_ITEM_CHARACTERS:
                drop_reason = "list"
            else:
                in_list = False
        if paragraph.endswith(":"):
            in_list = True
        if drop_reason:
            drops[drop_reason] += 1
        yield [] if drop_reason else sentences


def _is_heading(paragraph: str) -> bool:
    is_bare = len(paragraph) < _HEADING_CHARACTERS and not re.search(r"[.!?…:;]", paragraph)
    return is_bare or bool(_HEADING.fullmatch(paragraph))


def _paragraphs(text: str, rules: int) -> Iterator[str]:
    """An article's lines, normalised, without footnote marks, layout tags or hard wrapping."""
    for block in _BLANK_LINE.split(_without_markup(text, rules)):
        lines = [line for line in map(stable_spelling, block.split("\n")) if line]
        if rules > 1:
            lines = [fix_lone_letters(line) for line in lines]
        if rules > 2:
            lines = [fix_initials(line) for line in lines]
        if _is_wrapped(lines):
            yield " ".join(lines)
        else:
            yield from lines


def _without_markup(text: str, rules: int) -> str:
    """Plain text, with blank lines for block tags and around wiki headings."""
    text = "\n".join(text.strip("\0").splitlines())
    text = _BLOCK_TAG.sub("\n\n", text)
    text = _INLINE_TAG.sub("", text)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = _FOOTNOTE.sub("", text)
    if rules > 1:
        text = _BLOCK_TAG.sub("\n\n", text)  # Those that were escaped as entities.
        text = _WIKI_MARKUP.sub("", text)
        text = _WIKI_GAP.sub("\ufffd", text)
    return _WIKI_HEADING.sub(r"\n\n\g<0>\n\n", text)


def _is_wrapped(lines: list[str]) -> bool:
    """Whether the lines are of much the same width, and some break inside a sentence."""
    if len(lines) < 2:
        return False
    widths = [len(line) for line in lines[:-1]]
    return (
        all(width in _WRAP_WIDTHS for width in widths)
        and max(widths) - min(widths) < _WRAP_SLACK
        and not lines[0].endswith((":", ";"))
        and any(line[0].islower() for line in lines[1:])
        and len(lines[-1]) < _WRAP_WIDTHS.stop
    )


def _is_reference(paragraph: str, rules: int) -> bool:
    """Whether a paragraph is an entry of a bibliography."""
    if _REFERENCE.search(paragraph):
        return True
    author = _AUTHOR.match(paragraph)
    if not author:
        return False
    if rules == 1 or _IMPRINT.search(paragraph):
        return True
    # Prose, too, may open with a word and initials, but then it goes on to state something.
    sentences = split_sentences(paragraph[author.end() - 1 :])
    return sum(map(has_predicate, sentences)) < len(sentences) / 2


def _is_whole(sentence: str) -> bool:
    """Whether a sentence has its beginning and its end, and nothing lost in between."""
    begins = not sentence[0].islower() and sentence[0] not in ",;:.)"
    return begins and bool(_END.search(sentence)) and not _GAP.search(sentence)


def _is_balanced(text: str) -> bool:
    """Whether every bracket and quotation that opens in `text` also closes in it."""
    return (
        text.count("(") == text.count(")")
        and text.count("«") == text.count("»")
        and sum(map(text.count, '"“”„')) % 2 == 0
    )


def _pack(run: list[str], max_characters: int, drops: Counter[str]) -> Iterator[str]:
    """Cut a run of sentences into passages. A sentence that can start none is dropped."""
    start = 0
    while start < len(run):
        left = len(run) - start
        # The best size takes all that is left, and the worst leaves a lone sentence.
        sizes = sorted(_SIZES, key=lambda size: (size != left, size == left - 1))
        texts = {size: " ".join(run[start : start + size]) for size in sizes if size <= left}
        fitting = [size for size, text in texts.items() if len(text) <= max_characters]
        best = next((size for size in fitting if _is_balanced(texts[size])), None)
        if best:
            yield texts[best]
        elif fitting:
            drops["open quotation"] += 1
        elif texts:
            drops["too long"] += 1
        else:
            drops["lone sentence"] += 1
        start += best or 1
