"""The shipped editions. A new fingerprint voids every result on the old one."""

from collections import Counter
from itertools import pairwise

import pytest

from belcb.base.belarusian.sentences import split_sentences
from belcb.base.files import read_lines
from belcb.base.paths import SUBMITTED_RESULTS
from belcb.building.assembly import assemble
from belcb.building.audit import audit
from belcb.building.candidates import Status
from belcb.building.editions.store import read_edition
from belcb.building.editions.twins import select_twin
from belcb.building.selection import Rulings, select
from belcb.data.edition import with_review
from belcb.data.items import PREMISE_QUALITIES
from belcb.data.load import load_dataset
from belcb.data.names import find_edition, find_twin
from belcb.data.scale import label_of
from belcb.recipes.checks import without_last_sentence
from belcb.recipes.commitment import OPERATORS
from belcb.report.baselines import shortcuts

FINGERPRINTS = {
    "starter": "d051bbd0f551fe2f",
    "open": "a95858ac81501842",
    "natural": "deb1fdb8b53a7f86",
    "commitment": "4f1d179995cb7905",
    "frames": "1469db61c9595c14",
    "words": "8248c5481cccd1a9",
}
TWINS = {
    "words:en": "d28872b5bc08b63d",
    "words:ru": "4231a62e8f8a1811",
    "frames:en": "ab8f4f04a61cdc5c",
    "commitment:en": "092d39d0790faacd",
    "open:en": "152de69a2477058d",
    "starter:be-latn": "09318277e6ae0d62",
    "words:be-latn": "8900c338576b68df",
    "frames:be-latn": "bb70c3bfce4628f4",
    "commitment:be-latn": "600ebd6b6a136465",
    "natural:be-latn": "202577a84665618b",
    "open:be-latn": "27423fac521ffad2",
}
PINNED = ("open", "natural")
OPEN, NATURAL = (pytest.param(name, marks=pytest.mark.reference) for name in PINNED)


@pytest.fixture
def edition(request, monkeypatch):
    if request.param in PINNED:
        monkeypatch.setenv(
            "BELCB_CORPUS", str(request.getfixturevalue("reference") / "data/corpus")
        )
    pool = read_edition(find_edition(request.param))
    return with_review(assemble(pool), find_edition(request.param)), select(pool).status


def figures(dataset):
    return {check.key: check.value for check in audit(dataset).checks}


@pytest.mark.parametrize(
    "edition", ["starter", OPEN, NATURAL, "commitment", "frames", "words"], indirect=True
)
def test_an_edition_keeps_its_fingerprint_and_passes_the_audit(edition):
    dataset, _ = edition
    assert dataset.fingerprint == FINGERPRINTS[dataset.name]
    assert load_dataset(dataset.name) == dataset, "Run `belcb edition freeze`."
    assert audit(dataset).passed
    reviewed = {row["review"] for rows in dataset.splits.values() for row in rows} != {"none"}
    assert reviewed == find_edition(dataset.name).review.exists()


@pytest.mark.parametrize("edition", [OPEN], indirect=True)
def test_the_open_edition_meets_its_design(edition):
    dataset, candidates = edition
    assert Counter(row["source"] for row in dataset.test) == {"wikipedia": 375, "news": 375}
    assert len(dataset.splits["validation"]) == 150
    assert list(candidates.values()).count(Status.RESERVE) >= 30
    current = [candidate for candidate in candidates if candidates[candidate] != Status.REWRITTEN]
    assert max(Counter(c.group.origin.article_id for c in current).values()) <= 3
    assert all(len(c.verdicts) == len(c.guesses) == 3 for c in current)
    assert max(Counter(row["kind"] for row in dataset.test).values()) <= 750 / 4
    assert all(row["url"] and row["licence"] for row in dataset.test)
    assert {row["premise_quality"] for row in dataset.test} == set(PREMISE_QUALITIES)
    assert all(bool(row["lines"]) == (row["source"] == "news") for row in dataset.test)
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
    premises |= {row["premise"] for row in load_dataset("open:en").test}
    pieces = {text[at : at + 80] for text in premises for at in range(0, len(text) - 80, 80)}
    assert len(pieces) > 1000
    assert [piece for piece in pieces if piece in stored] == []


@pytest.mark.parametrize("edition", [NATURAL], indirect=True)
def test_the_natural_edition_meets_its_design(edition):
    dataset, candidates = edition
    rows = dataset.test
    assert (len(rows), len(dataset.splits["validation"])) == (270, 30)
    assert len({row["predicate"] for row in rows}) >= 25
    assert {row["operator"] for row in rows} == set(OPERATORS)
    for row in dataset.all_rows:
        assert (len(row["ratings"]), row["label"]) == (3, label_of(row["ratings"]))
        assert all(row[name] for name in ("author", "work", "writer_version"))
    assert all(v.model_version for c in candidates for v in (*c.verdicts, *c.guesses))
    assert all(reading.model_versions for reading in dataset.provenance.readings)
    plan = read_edition(find_edition("natural")).plan
    assert {file.url for file in plan.sources[0].files} == {row["url"] for row in rows}
    places = sorted(
        (line["article_id"], line["pointer"]["start"], line["pointer"]["end"])
        for line in read_lines(find_edition("natural").rows, dict)
    )
    assert not any(a[0] == b[0] and b[1] < a[2] for a, b in pairwise(places)), "premises overlap"
    found = figures(dataset)
    assert found["agreement"] >= 0.88
    assert found["premise_blind"] <= 0.45
    assert found["ablated_reading"] <= 0.55
    assert found["predicate_lookup_one_out"] <= 0.70


@pytest.mark.reference
def test_a_reading_does_not_vouch_for_items_that_joined_after_it(reference, monkeypatch):
    monkeypatch.setenv("BELCB_CORPUS", str(reference / "data/corpus"))
    pool = read_edition(find_edition("natural"))
    groups = [row["group_id"] for row in assemble(pool).test]
    for rejected, is_vouched in ((2, True), (40, False)):
        found = audit(assemble(pool, Rulings(frozenset(groups[:rejected]))))
        [check] = [check for check in found.checks if check.key == "ablated_reading"]
        assert f"{rejected} newer items unread" in check.result
        assert (bool(check.passed), "edition read" not in found.verdict) == (is_vouched,) * 2


def test_naturals_lookups_are_baselines_without_its_text_too(monkeypatch, tmp_path):
    monkeypatch.setenv("BELCB_CORPUS", str(tmp_path))
    dataset = load_dataset("natural", download=False)
    hits = {way.name: way.hits(dataset) for way in shortcuts(dataset)}
    assert (dataset.has_text, hits["Predicate-and-operator lookup"]) == (False, 168)


@pytest.mark.parametrize("edition", [NATURAL], indirect=True)
def test_of_a_natural_premise_no_more_than_its_clause_is_stored(edition):
    _, candidates = edition
    files = [*find_edition("natural").root.rglob("*.*"), *SUBMITTED_RESULTS.glob("natural*/*")]
    stored = "\n".join(path.read_text(encoding="utf-8") for path in files)
    premises = [candidate.group.items[0].premise for candidate in candidates]
    pieces = {without_last_sentence(premise)[:60] for premise in premises}
    assert [piece for piece in pieces if len(piece) == 60 and piece in stored] == []
    assert [premise for premise in premises if split_sentences(premise)[-1] in stored] == []


@pytest.mark.parametrize("edition", ["commitment"], indirect=True)
def test_the_commitment_edition_meets_its_design(edition):
    dataset, candidates = edition
    rows = dataset.test
    assert len(rows) == 360
    assert len({(row["group_id"], row["hypothesis"]) for row in rows}) == 120
    assert len({row["predicate"] for row in rows}) >= 25
    assert {row["predicate_class"] for row in rows} == {"factive", "non-factive", "neg-raising"}
    assert {row["operator"] for row in rows} == set(OPERATORS)
    assert all(len(c.verdicts) == 6 for c in candidates if candidates[c] == Status.TEST)
    found = figures(dataset)
    assert max(found["predicate_lookup"], found["premise_only"]) <= 0.60
    assert found["agreement"] >= 0.92
    assert found["unnatural"] <= 0.03
    assert found["ablated_reading"] > 0.9, "its card says that the last sentence is hardly needed"


def reserve_share(candidates):
    count = Counter(candidates.values())
    return count[Status.RESERVE] / (count[Status.TEST] + count[Status.VALIDATION])


@pytest.mark.parametrize("edition", ["words"], indirect=True)
def test_the_words_edition_meets_its_design(edition):
    dataset, candidates = edition
    rows, keys = dataset.test, {row["key"]: row for row in dataset.test}
    kinds = Counter(row["kind"] for row in rows[::6])
    assert kinds == {"word": 50, "false friend": 20, "idiom": 20, "form": 10}
    assert len(dataset.splits["validation"]) == 60
    assert len(keys) >= 180
    assert sum(row["key_shared"] == "yes" for row in keys.values()) <= len(keys) / 5
    assert Counter(row["dictionary_check"] for row in keys.values())["confirmed"] == 188
    assert all(row["dictionary_check"] for row in rows)
    misled = {row["group_id"] for row in rows if row["russian_label"] not in ("", row["label"])}
    assert misled >= {row["group_id"] for row in rows if row["kind"] == "false friend"}
    assert all(len(c.verdicts) == 12 for c in candidates if candidates[c] == Status.TEST)
    assert reserve_share(candidates) >= 0.15
    found = figures(dataset)
    assert (found["ablation"], found["agreement"] >= 0.95) == (0.5, True)
    assert found["unnatural"] <= 0.02
    assert found["premise_blind"] <= 0.42
    assert (
        max(found[k] for k in ("hypothesis_words", "hypothesis_characters", "overlap_only")) <= 0.4
    )


@pytest.mark.parametrize("edition", ["frames"], indirect=True)
def test_the_frames_edition_meets_its_design(edition):
    dataset, candidates = edition
    rows = dataset.test
    assert (len(rows), len(dataset.splits["validation"])) == (360, 45)
    assert len({row["predicate"] for row in rows}) >= 40
    assert Counter(row["outright"] for row in rows) == {"yes": 114, "no": 246}
    assert {row["operator"] for row in rows} >= set(OPERATORS)
    assert {row["complementiser"] for row in rows} >= {"што", "ці", "каб", "нібыта", "быццам"}
    assert all(len(c.verdicts) == 6 for c in candidates if candidates[c] == Status.TEST)
    assert reserve_share(candidates) >= 0.15
    found = figures(dataset)
    assert found["ablation"] == found["premise_blind"] == 1 / 3
    assert (found["last_sentence"] <= 0.55, found["last_sentence_words"]) == (True, 0)
    assert found["agreement"] >= 0.92
    assert found["unnatural"] <= 0.02


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=OPEN.marks) if n.startswith(PINNED) else n for n in TWINS]
)
def test_a_twin_keeps_its_fingerprint_and_nine_groups_in_ten(name, request, monkeypatch):
    if name.startswith(PINNED):
        corpus = request.getfixturevalue("reference") / "data/corpus"
        monkeypatch.setenv("BELCB_CORPUS", str(corpus))
    twin = load_dataset(name)
    assert (twin, twin.fingerprint) == (select_twin(*find_twin(name))[0], TWINS[name])
    sources = {row["source"] for row in twin.test}
    original = [r for r in load_dataset(name.partition(":")[0]).test if r["source"] in sources]
    assert len(twin.test) >= 0.9 * len(original)
