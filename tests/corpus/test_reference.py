"""Rates on real text. `pytest -m reference -s` prints them."""

import json
from collections import defaultdict
from itertools import accumulate, groupby
from operator import itemgetter

import pytest

from belcb.base.belarusian.language import CLASSICAL, NOT_BELARUSIAN, check_language
from belcb.base.belarusian.sentences import split_sentences
from belcb.base.belarusian.spelling import normalise
from belcb.base.files import json_lines
from belcb.base.journal import Journal
from belcb.building.corpus.sampling import sample_passages
from belcb.building.corpus.settings import FileSource

pytestmark = pytest.mark.reference


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def test_other_languages_are_rejected(reference):
    rejected = defaultdict(list)
    for record in map(json.loads, lines(reference / "data/other-languages.jsonl")):
        rejected[record["language"]].append(bool(check_language(normalise(record["text"]))))
    for language, found in rejected.items():
        print(f"{language}: {sum(found)} of {len(found)} rejected")
        assert sum(found) / len(found) >= (0.90 if language == "be-tarask" else 0.95)


def test_the_corpus_is_kept(reference, tmp_path):
    corpus = reference / "data/corpus"
    news = zip(
        lines(corpus / "DOCUMENT_IDS.tsv"), lines(corpus / "newstest2019-ref.bel.txt"), strict=True
    )
    rows = [
        {"id": name, "text": "\n".join(line for _, line in article)}
        for name, article in groupby(news, itemgetter(0))
    ]
    (tmp_path / "news.jsonl").write_text(json_lines(rows), encoding="utf-8")
    for path in (corpus / "be_articles.csv", tmp_path / "news.jsonl"):
        source = FileSource(name=path.stem, path=path, passages_per_article=1000)
        counts = sample_passages([source], 1, Journal(None)).counts
        rejected = counts.get(CLASSICAL, 0) + counts.get(NOT_BELARUSIAN, 0)
        total = rejected + counts["passages kept"]
        print(f"{path.stem}: {rejected} of {total} passages rejected for language")
        assert total > 400
        assert rejected / total <= 0.05


def gold_sentences(reference):
    """Without the articles' titles, which end with no mark."""
    found = map(normalise, lines(reference / "data/gold-sentences.txt"))
    return [sentence for sentence in found if sentence.endswith((".", "!", "?"))]


def test_single_sentences_are_kept(reference):
    gold = gold_sentences(reference)
    rejected = sum(bool(check_language(sentence)) for sentence in gold)
    print(f"{rejected} of {len(gold)} single sentences rejected")
    assert rejected / len(gold) <= 0.01


def test_sentence_boundaries(reference):
    def ends(sentences):
        return set(list(accumulate(len(sentence) + 1 for sentence in sentences))[:-1])

    gold = gold_sentences(reference)
    true, found = ends(gold), ends(split_sentences(" ".join(gold)))
    f1 = 2 * len(true & found) / (len(true) + len(found))
    print(f"F1 {f1:.3f} on {len(true)} boundaries")
    assert f1 >= 0.98
