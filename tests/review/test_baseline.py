"""From reviews of an edition to its board. Every edition here is a temporary one."""

import pytest

from belcb import load_dataset
from belcb.base.paths import EditionFolder
from belcb.building.editions.store import edition_dataset, freeze
from support.publishing import belcb, refusal
from support.reviewing import Desk, hand_in, ids


@pytest.fixture
def edition(desk):
    freeze(folder := EditionFolder(desk.spec))
    return folder


def test_an_edition_gains_the_agreement_and_keeps_its_rows(desk, edition):
    before, sheet = load_dataset(str(edition.root)), desk.page(sample=10)
    desk.paste(hand_in(sheet, wrong=[0], comments={"0": "Secret"}), "Secretary")
    desk.build()
    later = desk.sheet(sample=9, seed=2)  # of a split that reviews have changed
    desk.answer(later, "b")
    belcb("review", "publish", desk.workspace.root, edition.root)

    after = load_dataset(str(edition.root))
    agreement = after.provenance.review["agreement"]
    assert (after.fingerprint, agreement["value"], agreement["n"]) == (before.fingerprint, 0.9, 10)
    assert agreement["ci95_low"] < 0.9 < agreement["ci95_high"]
    assert {row["id"]: row["review"] for row in after.test}[sheet.entries[0].id] == "rejected"
    assert not any(word in edition.review.read_text().lower() for word in ("secret", "0000000a"))
    assert edition_dataset(edition) == after
    assert load_dataset(f"{edition.root}:be-latn").provenance.review == {}

    fresh = Desk(desk.folder / "fresh", edition.root)
    assert (fresh.build(), fresh.status()["applied"]) == (after, True)
    assert "No row was changed. Test items that reviewers rejected: 1." in fresh.card
    assert "A group was removed" not in fresh.card


def test_the_figures_leave_with_the_rows_that_they_describe(desk, edition):
    desk.paste(hand_in(desk.page(sample=10)))
    belcb("review", "publish", desk.workspace.root, edition.root)
    desk.rewrite(ids(desk.dataset.test)[0])
    freeze(edition)
    assert load_dataset(str(edition.root)).provenance.review == {}


def test_only_a_random_sample_of_the_edition_itself_can_be_published(desk, edition):
    desk.paste(hand_in(desk.page(contested=True)))
    assert "random sample" in refusal("review", "publish", desk.workspace.root, edition.root)
    desk.paste(hand_in(desk.page(sample=10)))
    assert "random sample" in refusal("review", "publish", desk.workspace.root, "starter")
    assert not edition.review.exists()
