import json
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from belcb.building.audit import audit
from belcb.data.dataset import Dataset
from belcb.data.items import LABELS, Group, Item, Label, Origin
from belcb.data.provenance import Provenance, Reading
from belcb.data.rows import to_rows
from belcb.publishing.folder import write_dataset
from support.data import synthetic_dataset, synthetic_groups, synthetic_hypothesis


def dataset_of(groups, **provenance):
    return Dataset({"test": to_rows(groups)}, Provenance(name="probe", **provenance))


def rewritten(groups, label, rewrite):
    def changed(item):
        return replace(item, hypothesis=rewrite(item)) if item.label == label else item

    return [replace(group, items=tuple(map(changed, group.items))) for group in groups]


def negated(groups):
    def rewrite(item):
        return item.hypothesis.replace(" прачытала", " не прачытала")

    return rewritten(groups, Label.CONTRADICTION, rewrite)


def check(found, key):
    return next(check for check in found.checks if check.key == key)


def failed(found):
    return {check.key for check in found.checks if check.passed is False}


@pytest.mark.parametrize(("groups", "seed"), [(10, 0), (10, 1), (50, 2), (50, 3), (250, 4)])
def test_a_set_without_a_cue_passes(groups, seed):
    found = audit(synthetic_dataset(groups, seed))
    assert found.passed, found.verdict
    assert "No premise-blind reading" in found.verdict


@pytest.mark.parametrize("groups", [20, 250])
def test_a_planted_cue_fails_and_is_named(groups):
    found = audit(dataset_of(negated(synthetic_groups(groups))))
    assert "giveaway_words" in failed(found)
    assert check(found, "giveaway_words").result.startswith(f"«не» contradiction {groups} of")
    assert check(found, "negation").details == {"entailment": 0, "contradiction": 1, "neutral": 0}
    assert all(" не " in item.hypothesis for item in found.worst)
    assert len(found.worst) == 10
    if groups == 250:
        assert {"hypothesis_words", "hypothesis_characters"} <= failed(found)


def test_a_cue_in_a_tenth_of_the_groups_fails():
    groups = synthetic_groups(250)
    assert "giveaway_words" in failed(audit(dataset_of(negated(groups[:25]) + groups[25:])))


def test_entailments_copied_from_the_premise_fail_the_overlap_gate():
    groups = rewritten(synthetic_groups(60), Label.ENTAILMENT, lambda item: item.premise[:45])
    assert "overlap_only" in failed(audit(dataset_of(groups)))


def test_folds_keep_an_article_whole():
    """Each article has a word for each label, which only a row of that article could teach."""
    rng = random.Random(0)
    groups = []
    for article in range(20):
        marks = {label: "".join(rng.choices("бвгджзклмн", k=9)) for label in LABELS}
        for group in synthetic_groups(3, start=3 * article):
            items = [replace(i, hypothesis=f"{marks[i.label]} {i.hypothesis}") for i in group.items]
            groups.append(Group(tuple(items), Origin("news", f"news:{article}"), "test"))
    assert audit(dataset_of(groups)).passed
    apart = [replace(g, origin=Origin("news", f"news:{at}")) for at, g in enumerate(groups)]
    assert "hypothesis_words" in failed(audit(dataset_of(apart)))


def test_the_gate_is_the_target_at_full_size_and_wider_below():
    limits = [check(audit(synthetic_dataset(n)), "hypothesis_words").limit for n in (250, 50, 10)]
    assert limits == [0.40, 69 / 150, 19 / 30]


def test_unbalanced_labels_and_a_source_that_tells_the_label():
    lone = [
        replace(g, items=g.items[at % 2 : at % 2 + 1]) for at, g in enumerate(synthetic_groups(90))
    ]
    assert "labels" in failed(audit(dataset_of(lone)))
    by_source = [
        Group((g.items[at % 3],), Origin(f"source{at % 3}", str(at)), "test")
        for at, g in enumerate(synthetic_groups(90))
    ]
    assert failed(audit(dataset_of(by_source))) == {"source_only"}


def test_a_favourite_letter_fails():
    dataset = synthetic_dataset(20)
    for row in dataset.test:
        row["answer"] = "A"
    assert failed(audit(dataset)) == {"letters"}


def test_siblings_may_be_alike_but_groups_may_not():
    groups = synthetic_groups(20)
    frame = "Пазней яна перадала ў гарадскі архіў усе {} старых лістоў свайго бацькі."
    first = groups[0].items[0].premise + " Пра гэта доўга пісалі ўсе мясцовыя газеты і часопісы."
    items = tuple(Item(first, frame.format(at), label) for at, label in enumerate(LABELS))
    groups[0] = replace(groups[0], items=items)
    assert audit(dataset_of(groups)).passed
    twin = [Item(first.replace("часопісы", "сайты"), "І " + i.hypothesis, i.label) for i in items]
    groups[1] = replace(groups[1], items=tuple(twin))
    found = audit(dataset_of(groups), worst=6)
    assert failed(found) == {"near_duplicates"}
    assert {item.id for item in found.worst} == {item.id for item in (*items, *twin)}


def test_a_duplicate_in_another_spelling_fails():
    dataset = synthetic_dataset(10)
    dataset.test[1]["hypothesis"] = dataset.test[0]["hypothesis"].upper().rstrip(".")
    assert check(audit(dataset), "duplicates").value == 2


@pytest.mark.parametrize("column", ["article_id", "premise"])
def test_an_article_or_premise_in_two_splits_fails(column):
    dataset = synthetic_dataset(10)
    dataset.splits["validation"][0][column] = dataset.test[0][column]
    found = audit(dataset)
    assert failed(found) == {"leakage"}
    assert check(found, "leakage").value == 4


def reading(rows, right, **fields):
    wrong = {row["id"]: next(lab for lab in LABELS if lab != row["label"]) for row in rows[right:]}
    labels = {row["id"]: Label(row["label"]) for row in rows[:right]} | wrong
    return Reading(reader="reader", labels=labels | {"iremoved": Label.NEUTRAL}, **fields)


@pytest.mark.parametrize(("right", "passed"), [(135, True), (136, False)])
def test_the_premise_blind_gate_counts_only_rows_still_in_the_split(right, passed):
    dataset = synthetic_dataset(110)
    dataset.provenance.readings = [reading(dataset.test[:300], right, with_premise=False)]
    found = audit(dataset)
    assert check(found, "premise_blind").value == right / 300
    assert found.passed is passed


def test_a_reading_with_premises_informs():
    dataset = synthetic_dataset(10)
    odd = [dataset.test[0]["id"], "iremoved"]
    dataset.provenance.readings = [reading(dataset.test[:20], 18, with_premise=True, unnatural=odd)]
    found = audit(dataset)
    assert (check(found, "agreement").value, check(found, "unnatural").value) == (0.9, 0.05)
    assert check(found, "premise_blind").passed is None
    assert found.passed


def commitment(predicate_of, opening_of):
    rng = random.Random(0)
    groups = []
    for number in range(60):
        clause, items = synthetic_hypothesis(rng), []
        for label in LABELS:
            features = {"predicate": predicate_of(label, rng), "operator": "negation"}
            premise = f"{opening_of(label)} {synthetic_hypothesis(rng)} Я не чуў, што {clause}"
            items.append(Item(premise, clause, label, features))
        groups.append(Group(tuple(items), Origin("commitment", f"commitment:{number}"), "test"))
    return audit(dataset_of(groups, recipe="commitment"))


def test_commitment_gates():
    def any_predicate(label, rng):
        return rng.choice(["ведаць", "думаць", "казаць"])

    fair = commitment(any_predicate, lambda label: "")
    assert fair.passed, fair.verdict
    assert check(fair, "hypothesis_words").value == pytest.approx(1 / 3)
    assert check(fair, "premise_only").limit == check(fair, "predicate_lookup").limit == 0.6
    assert failed(commitment(lambda label, rng: label.value, lambda _: "")) == {"predicate_lookup"}
    assert "premise_only" in failed(commitment(any_predicate, lambda label: label.value))


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 6, 9])
@pytest.mark.parametrize("hypothesis", [None, "?"])
def test_tiny_datasets(rows, hypothesis):
    test = synthetic_dataset(3).test[:rows]
    for row in test:
        row["hypothesis"] = hypothesis or row["hypothesis"]
    found = audit(Dataset({"test": test}, Provenance(name="tiny")))
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["items"] == rows
    assert (check(found, "hypothesis_words").passed is None) == (rows < 6)


def test_row_order_plays_no_part_and_large_sets_are_sampled(monkeypatch):
    monkeypatch.setattr("belcb.recipes.lookup.MAX_ROWS", 60)
    dataset = synthetic_dataset(40)
    first = audit(dataset)
    random.Random(0).shuffle(dataset.test)
    assert audit(dataset).text() == first.text()
    assert check(first, "overlap_only").details["items"] == 60


def test_the_table_keeps_text_as_text():
    groups = [replace(g, origin=replace(g.origin, source="a|<b>")) for g in synthetic_groups(5)]
    table = audit(dataset_of(groups)).markdown()
    assert "a|<b>" not in table
    assert "Hypothesis-only classifier, words" in table


def test_the_command_exits_1_on_a_failed_gate(tmp_path):
    def run(groups, *flags):
        write_dataset(dataset_of(groups), tmp_path / "dataset")
        command = [sys.executable, "-m", "belcb", "audit", str(tmp_path), *flags]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)

    groups = synthetic_groups(20)
    clean, planted = run(groups), run(negated(groups), "--json", "--worst", "3")
    assert (clean.returncode, planted.returncode) == (0, 1)
    assert "Audit passed" in clean.stdout.splitlines()[-1]
    assert len(json.loads(planted.stdout)["worst"]) == 3


@pytest.mark.parametrize(("answered", "value", "passed"), [(60, 1.0, False), (0, None, None)])
def test_unanswered_items_do_not_pass_the_premise_blind_gate(answered, value, passed):
    dataset = synthetic_dataset(60)
    labels = {r["id"]: r["label"] if n < answered else None for n, r in enumerate(dataset.test)}
    dataset.provenance.readings = [Reading(reader="shy", with_premise=False, labels=labels)]
    found = check(audit(dataset), "premise_blind")
    assert (found.value, found.passed) == (value, passed)
