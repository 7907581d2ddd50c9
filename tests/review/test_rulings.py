"""What the next build makes of the answers."""

from collections import Counter
from functools import partial

import pytest

from belcb import build
from belcb.base.errors import UserError
from belcb.building.candidates import Status
from belcb.building.review.decide import item_status
from belcb.building.review.importing import withdraw
from belcb.building.review.records import Mark
from belcb.data.items import Label
from belcb.data.names import find_edition
from support import writers
from support.reviewing import Desk, group_ids, ids
from support.services import AnthropicServer, OpenAIServer

RIGHT, OTHER, UNCLEAR_VOTE = Mark("neutral"), Mark("entailment"), Mark("unclear")
CLUMSY = Mark("neutral", natural=False)


def label_counts(dataset):
    return list(Counter(row["label"] for row in dataset.test).values())


@pytest.mark.parametrize(
    ("marks", "status"),
    [
        ([RIGHT], "confirmed"),
        ([RIGHT, RIGHT, OTHER], "confirmed"),
        ([RIGHT, RIGHT, CLUMSY], "confirmed"),
        ([RIGHT, OTHER], "contested"),
        ([OTHER], "rejected"),
        ([UNCLEAR_VOTE], "rejected"),
        ([CLUMSY], "rejected"),
        ([Mark(natural=False)], "rejected"),
        ([RIGHT, OTHER, CLUMSY], "rejected"),
    ],
)
def test_most_reviewers_decide(marks, status):
    assert item_status(Label.NEUTRAL, marks) == status


def test_a_review_without_objections_changes_only_the_review_column(desk):
    before, rows = desk.dataset, desk.sheet(sample=9)
    desk.answer(rows)
    assert not desk.status()["applied"]
    after = desk.build()
    assert desk.status()["applied"]
    assert after.fingerprint == before.fingerprint
    assert {row["id"] for row in after.test if row["review"] != "none"} == set(ids(rows))
    assert "Coverage: 9 of 36 test items (25.0%)" in desk.card
    assert "No native speaker" not in desk.card


@pytest.mark.parametrize("objection", ["wrong", "unnatural"])
def test_a_rejected_group_is_replaced_from_the_reserve(desk, objection):
    before, rows = desk.dataset, desk.sheet()
    reserve = {group for group, status in desk.statuses.items() if status == Status.RESERVE}
    desk.answer(rows, **{objection: ids(rows[:1])})
    after = desk.build()
    assert group_ids(before) - group_ids(after) == {desk.group_of[rows[0]["id"]].id}
    assert group_ids(after) - group_ids(before) < reserve
    assert Counter(row["source"] for row in after.test) == {"wikipedia": 18, "news": 18}
    assert Counter(row["review"] for row in after.test) == {"confirmed": 33, "none": 3}
    assert after.provenance.funnel.dropped["rejected by reviewers"] == 3
    assert after.provenance.warnings == []
    assert desk.build() == after


def test_an_even_split_keeps_the_group_and_a_third_reviewer_settles_it(desk):
    rows = desk.sheet(sample=1)
    desk.answer(rows, "a")
    desk.answer(rows, "b", wrong=ids(rows))
    assert [r["review"] for r in desk.build().test if r["id"] in ids(rows)] == ["contested"]
    desk.answer(rows, "c", wrong=ids(rows))
    assert rows[0]["id"] not in ids(desk.build().test)


def test_without_a_reserve_the_split_shrinks_by_whole_groups_and_says_so(desk):
    desk.answer(desk.sheet(), wrong=ids(desk.dataset.test[:18:3]))
    after = desk.build()
    assert label_counts(after) == [10, 10, 10]
    assert set(Counter(row["group_id"] for row in after.test).values()) == {3}
    [warning] = after.provenance.warnings
    assert "the test split lacks 2 of each label" in warning
    assert warning in desk.card


def test_rejecting_everything_keeps_the_old_dataset_and_can_be_undone(tmp_path):
    desk = Desk(tmp_path).with_edition(reserve=0)
    before, card, rows = desk.dataset, desk.card, desk.sheet()
    desk.answer(rows, wrong=ids(rows))
    with pytest.raises(UserError, match="rejected every test group"):
        desk.build()
    assert desk.card == card
    assert desk.status()["agreement"]["value"] == 0
    withdraw(desk.workspace, "a")
    assert desk.build() == before


def test_a_disputed_group_comes_back_only_when_confirmed(desk):
    before, rows = desk.dataset, desk.sheet(disputed=True)
    desk.answer(rows, wrong=ids(rows[1:]))
    after = desk.build()
    assert group_ids(after) - group_ids(before) == {desk.group_of[rows[0]["id"]].id}
    assert label_counts(after) == [12, 12, 12]
    assert "Disputed groups confirmed: 1." in desk.card
    desk.answer(rows, "b", wrong=ids(rows))
    assert group_ids(desk.build()) == group_ids(before)


def test_a_group_that_came_back_leaves_again_if_a_sibling_is_rejected(desk):
    [disputed, *siblings] = desk.groups[0].items
    desk.answer([row for row in desk.sheet(disputed=True) if row["id"] == disputed.id])
    assert desk.groups[0].id in group_ids(desk.build())
    desk.answer(desk.sheet(), wrong=[siblings[0].id])
    assert desk.groups[0].id not in group_ids(desk.build())


def test_a_confirmed_disputed_group_refills_a_shrunken_split(tmp_path):
    desk = Desk(tmp_path).with_edition(reserve=0)
    desk.answer(desk.sheet(), wrong=ids(desk.dataset.test[:6]))
    assert len(desk.build().test) == 30
    desk.answer(desk.sheet(disputed=True))
    assert (len(desk.build().test), desk.dataset.provenance.warnings) == (36, [])


def test_a_group_that_comes_back_takes_the_place_of_an_unreviewed_one(desk):
    rows = desk.sheet()
    by_source = {row["source"]: row["group_id"] for row in desk.dataset.test[::-1]}
    unseen = [row["id"] for row in desk.dataset.test if row["group_id"] in by_source.values()]
    desk.answer(rows, blank=unseen)
    desk.answer(desk.sheet(disputed=True))
    before = desk.dataset
    assert group_ids(before) - group_ids(desk.build()) == set(by_source.values())


def test_reviews_move_no_group_between_the_splits(tmp_path):
    desk = Desk(tmp_path).with_edition(validation=3)
    before, rows = desk.dataset, desk.sheet(validation=True)
    desk.answer(rows, wrong=ids(rows[:1]))
    assert desk.status()["agreement"] is None
    desk.answer(desk.sheet(), wrong=ids(before.test[:18:3]))
    after = desk.build()
    assert len(group_ids(after, "validation")) == 2
    assert group_ids(after, "validation") < group_ids(before, "validation")
    assert group_ids(after).isdisjoint(group_ids(before, "validation"))


@pytest.mark.parametrize("recipe", ["triples", "original"])
def test_a_live_build_applies_reviews_without_a_request(tmp_path, monkeypatch, recipe):
    write, read = (writers.write, writers.read)
    if recipe == "original":
        write, read = writers.write_original, writers.approve
    config = writers.write_config(tmp_path, top=f'recipe = "{recipe}"', articles=(90, 90))
    desk = Desk(tmp_path, config)
    with OpenAIServer(write) as gpt, AnthropicServer(partial(read, doubt=0.2)) as claude:
        gpt.use(monkeypatch)
        claude.use(monkeypatch)
        desk.build()
    gone = desk.dataset.test[0]["id"]
    desk.answer(desk.sheet(sample=18), wrong=[gone])
    disputed = desk.sheet(disputed=True)
    place = {i: (desk.items[i].label, group.origin.source) for i, group in desk.group_of.items()}
    back = next(i for i in ids(disputed) if place[i] == place[gone])
    others = [i for i in ids(disputed) if desk.group_of[i] != desk.group_of[back]]
    desk.answer(disputed, blank=others)
    built = build(config, desk.workspace.root)
    assert built.requests == 0
    assert label_counts(built.dataset) == [6, 6, 6]
    assert gone not in ids(built.dataset.test)
    assert back in ids(built.dataset.test)
    assert built.dataset.provenance.review["agreement"]["value"] == pytest.approx(17 / 18)


@pytest.mark.parametrize(
    "edition", ["starter", "commitment", pytest.param("open", marks=pytest.mark.reference)]
)
def test_a_shipped_edition_can_be_reviewed(tmp_path, monkeypatch, request, edition):
    if edition == "open":
        monkeypatch.setenv(
            "BELCB_CORPUS", str(request.getfixturevalue("reference") / "data/corpus")
        )
    desk = Desk(tmp_path, edition)
    before = desk.build()
    rows = desk.sheet()
    assert desk.answer(rows, wrong=ids(rows[:1])).answers == len(before.test)
    after = desk.build()
    assert group_ids(before) - group_ids(after) == {desk.group_of[rows[0]["id"]].id}
    assert len(after.test) == len(before.test)
    assert f"--dataset {edition}" not in desk.card

    # The answers stay in their workspace: the edition itself is as unreviewed as before.
    fresh = Desk(tmp_path / "fresh", edition)
    assert fresh.build() == before
    assert before.provenance.applied_review == {}
    if not find_edition(edition).review.exists():
        assert {row["review"] for split in before.splits.values() for row in split} == {"none"}
        assert "No native speaker has reviewed" in fresh.card
