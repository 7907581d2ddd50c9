"""The shipped editions. A new fingerprint voids every result on the old one."""

from collections import Counter

import pytest

from belcb.audit import audit
from belcb.construction.assembly import assemble
from belcb.construction.candidates import Fate
from belcb.construction.commitment import OPERATORS
from belcb.construction.editions import read_edition
from belcb.resources import SUBMITTED_RESULTS, find_edition

FINGERPRINTS = {
    "starter": "d051bbd0f551fe2f",
    "open": "a95858ac81501842",
    "commitment": "4f1d179995cb7905",
}
OPEN = pytest.param("open", marks=pytest.mark.reference)


@pytest.fixture
def edition(request, monkeypatch):
    if request.param == "open":
        monkeypatch.setenv(
            "BELCB_CORPUS", str(request.getfixturevalue("reference") / "data/corpus")
        )
    material = read_edition(find_edition(request.param))
    return assemble(material), material.candidates


def figures(dataset):
    return {check.key: check.value for check in audit(dataset).checks}


@pytest.mark.parametrize("edition", ["starter", OPEN, "commitment"], indirect=True)
def test_an_edition_keeps_its_fingerprint_and_passes_the_audit(edition):
    dataset, _ = edition
    assert dataset.fingerprint == FINGERPRINTS[dataset.name]
    assert audit(dataset).passed
    assert {row["review"] for rows in dataset.splits.values() for row in rows} == {"none"}


@pytest.mark.parametrize("edition", [OPEN], indirect=True)
def test_the_open_edition_meets_its_design(edition):
    dataset, candidates = edition
    assert Counter(row["source"] for row in dataset.test) == {"wikipedia": 375, "news": 375}
    assert len(dataset.splits["validation"]) == 150
    assert sum(candidate.fate == Fate.RESERVE for candidate in candidates) >= 30
    current = [candidate for candidate in candidates if candidate.fate != Fate.REWRITTEN]
    assert max(Counter(c.group.origin.article_id for c in current).values()) <= 3
    assert all(len(c.verdicts) == len(c.guesses) == 3 for c in current)
    assert max(Counter(row["kind"] for row in dataset.test).values()) <= 750 / 4
    assert all(row["url"] and row["licence"] for row in dataset.test)
    found = figures(dataset)
    assert found["premise_blind"] <= 0.45
    assert found["agreement"] >= 0.97
    assert found["unnatural"] <= 0.03


@pytest.mark.parametrize("edition", [OPEN], indirect=True)
def test_no_sentence_of_an_open_premise_is_stored(edition):
    _, candidates = edition
    files = [*find_edition("open").root.rglob("*.*"), *SUBMITTED_RESULTS.rglob("*.json")]
    stored = "\n".join(path.read_text(encoding="utf-8") for path in files)
    premises = {candidate.group.items[0].premise for candidate in candidates}
    pieces = {text[at : at + 80] for text in premises for at in range(0, len(text) - 80, 80)}
    assert len(pieces) > 1000
    assert [piece for piece in pieces if piece in stored] == []


@pytest.mark.parametrize("edition", ["commitment"], indirect=True)
def test_the_commitment_edition_meets_its_design(edition):
    dataset, candidates = edition
    rows = dataset.test
    assert len(rows) == 360
    assert len({(row["group_id"], row["hypothesis"]) for row in rows}) == 120
    assert len({row["predicate"] for row in rows}) >= 25
    assert {row["predicate_class"] for row in rows} == {"factive", "non-factive", "neg-raising"}
    assert {row["operator"] for row in rows} == set(OPERATORS)
    assert all(len(c.verdicts) == 6 for c in candidates if c.fate == Fate.TEST)
    found = figures(dataset)
    assert max(found["predicate_lookup"], found["premise_only"]) <= 0.60
    assert found["agreement"] >= 0.92
    assert found["unnatural"] <= 0.03
