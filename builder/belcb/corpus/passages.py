"""Cutting an article into passages of 2-5 whole, adjacent sentences."""

from collections import Counter
from collections.abc import Iterator

from belcb.corpus import cleaning
from belcb.corpus.language import language_fault
from belcb.corpus.sentences import has_predicate, split_sentences
from belcb.corpus.settings import SourceSettings
from belcb.items import Article, Passage

_LIST_ITEM_CHARACTERS = 120  # after a colon, shorter lines of one sentence are a list
_SIZES = (3, 4, 2, 5)  # for a run too long to be one passage, best first


def cut_passages(article: Article, source: SourceSettings, drops: Counter[str]) -> list[Passage]:
    """Every usable passage, in order and without overlap. `drops` counts the rest by reason."""
    if cleaning.is_disambiguation(article.text, article.title):
        drops["disambiguation page"] += 1
        return []
    passages = []
    for run in _runs(article.text, drops):
        for text in _pack(run, source.max_characters, drops):
            fault = "too short" if len(text) < source.min_characters else language_fault(text)
            if fault:
                drops[fault] += 1
            else:
                passages.append(Passage(text, article.origin))
    return passages


def _runs(text: str, drops: Counter[str]) -> Iterator[list[str]]:
    """Stretches of whole sentences. One-sentence paragraphs, usual in news, run on together."""
    lone: list[str] = []
    for sentences in _prose(text, drops):
        if len(sentences) == 1 and cleaning.is_whole(sentences[0]) and has_predicate(sentences[0]):
            lone += sentences
            continue
        yield lone
        lone, run = [], []
        for sentence in sentences:
            if cleaning.is_whole(sentence):
                run.append(sentence)
            else:
                drops["broken sentence"] += 1
                yield run
                run = []
        yield run
    yield lone


def _prose(text: str, drops: Counter[str]) -> Iterator[list[str]]:
    """The sentences of each paragraph: none where it is not prose."""
    in_apparatus = in_list = False
    for paragraph in cleaning.paragraphs(text):
        sentences: list[str] = []
        if cleaning.is_heading(paragraph):
            fault: str | None = "heading"
            is_section = paragraph.startswith(("=", "#"))
            in_apparatus = cleaning.opens_apparatus(paragraph) or (in_apparatus and not is_section)
            in_list = in_list and not is_section
        elif not (fault := "bibliography" if in_apparatus else cleaning.paragraph_fault(paragraph)):
            sentences = split_sentences(paragraph)
            if in_list and len(sentences) == 1 and len(paragraph) < _LIST_ITEM_CHARACTERS:
                fault, sentences = "list", []
            else:
                in_list = False
        in_list = in_list or paragraph.endswith(":")
        if fault:
            drops[fault] += 1
        yield sentences


def _pack(run: list[str], limit: int, drops: Counter[str]) -> Iterator[str]:
    start = 0
    while start < len(run):
        left = len(run) - start
        sizes = sorted(_SIZES, key=lambda size: (size != left, size == left - 1))
        texts = {size: " ".join(run[start : start + size]) for size in sizes if size <= left}
        short = {size: text for size, text in texts.items() if len(text) <= limit}
        size = next((size for size, text in short.items() if cleaning.is_balanced(text)), 1)
        if size > 1:
            yield texts[size]
        else:
            drops["open quotation" if short else "too long" if texts else "lone sentence"] += 1
        start += size
