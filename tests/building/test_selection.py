import random
from collections import Counter
from dataclasses import replace

import pytest

from belcb.building.assembly import assemble
from belcb.building.candidates import Candidate, CandidatePool, Status
from belcb.building.config import EditionPlan
from belcb.building.selection import Rulings, select
from belcb.data.items import Verdict
from belcb.data.rows import to_rows
from support.data import synthetic_groups


def judged(group, *, agreed=True):
    return Candidate(
        group, None, [Verdict(i.id, "r", i.label if agreed else None) for i in group.items]
    )


def material(count, per_label, disputed=0):
    groups = synthetic_groups(count + disputed)
    candidates = [judged(group, agreed=n < count) for n, group in enumerate(groups)]
    return CandidatePool(EditionPlan(name="x", per_label=per_label, writer="w"), candidates)


def group_ids(dataset):
    return {row["group_id"] for row in dataset.test}


@pytest.mark.parametrize("seed", range(20))
def test_any_selection_is_balanced_and_keeps_articles_in_one_split(seed):
    rng, size = random.Random(seed), 1 + 2 * (seed % 2)
    candidates = []
    for group in synthetic_groups(rng.randint(10, 120), seed):
        origin = replace(group.origin, article_id=f"{group.origin.source}:{rng.randrange(25)}")
        group = replace(group, origin=origin, items=tuple(rng.sample(group.items, size)))
        candidates.append(judged(group, agreed=rng.random() < 0.8))
    plan = EditionPlan(
        writer="w", per_label=rng.randint(1, 20), validation_per_label=rng.randint(0, 4), seed=seed
    )
    chosen = select(CandidatePool(plan, candidates))
    splits = chosen.splits
    test, validation = ({g.origin.article_id for g in groups} for groups in splits.values())
    assert test.isdisjoint(validation)
    rows = to_rows(splits["test"])
    labels, letters = (Counter(row[column] for row in rows) for column in ("label", "answer"))
    assert set(labels.values()) == set(letters.values()) <= set(range(1, plan.per_label + 1))
    assert len(set(labels.values())) <= 1
    assert all(not c.objection(1) for c in candidates if chosen.status[c] == Status.TEST)


def test_a_rejected_group_is_replaced_from_the_reserve_of_its_source():
    found = material(8, per_label=6)
    before = assemble(found)
    gone = before.test[0]["group_id"]
    after = assemble(found, Rulings(rejected=frozenset({gone})))
    assert group_ids(before) - group_ids(after) == {gone}
    assert Counter(row["source"] for row in after.test) == {"wikipedia": 9, "news": 9}
    assert after.provenance.funnel.dropped == {"rejected by reviewers": 3}
    assert after.provenance.warnings == []


def test_without_a_reserve_the_split_shrinks_by_whole_groups_and_says_so():
    found = material(6, per_label=6)
    after = assemble(found, Rulings(rejected=frozenset({found.candidates[0].group.id})))
    assert len(after.test) == 15
    assert "test split lacks 1 of each label" in after.provenance.warnings[0]


def test_a_confirmed_disputed_group_comes_back():
    found = material(6, per_label=6, disputed=2)
    back = found.candidates[-1].group.id
    assert back not in group_ids(assemble(found))
    after = assemble(found, Rulings(confirmed=frozenset({back})))
    assert back in group_ids(after)
    assert len(after.test) == 18
