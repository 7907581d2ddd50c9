import random
from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

from belcb.base.errors import UserError
from belcb.building.review import sheets
from belcb.building.review.records import sheet_items
from support.data import synthetic_groups
from support.reviewing import Desk, hand_in, ids, write_csv


def pool(groups):
    return list(sheet_items(synthetic_groups(groups)).values())


def test_a_full_sheet_is_the_test_split_shuffled_and_blind(desk):
    rows = desk.sheet()
    assert sorted(ids(rows)) == sorted(ids(desk.dataset.test))
    assert ids(rows) != ids(desk.dataset.test)
    for row in rows:
        item = desk.items[row["id"]]
        assert list(row.values()) == [item.id, item.premise, item.hypothesis, "", "", ""]


def test_the_seed_decides_the_sample_and_its_order(desk):
    assert desk.sheet(sample=9) == desk.sheet(sample=9)
    assert set(ids(desk.sheet(sample=9))) != set(ids(desk.sheet(sample=9, seed=2)))


@pytest.mark.parametrize("seed", range(10))
def test_siblings_are_far_apart_and_a_place_says_nothing_of_the_label(seed):
    order = sheets.spread(pool(100), random.Random(seed))
    places = {}
    for place, entry in enumerate(order):
        places.setdefault(entry.group_id, []).append(place)
    gaps = [b - a for found in places.values() for a, b in combinations(found, 2)]
    assert min(gaps) > 40
    assert len(set(gaps)) > 30
    assert max(Counter(entry.label for entry in order[:100]).values()) < 50


@pytest.mark.parametrize("size", [1, 6, 7, 20, 30, 119])
def test_a_sample_is_even_by_label_and_source(size):
    drawn = sheets.sample(pool(40), size, random.Random(size))
    assert len(set(drawn)) == size
    for key, kinds in ((lambda e: (e.label, e.source), 6), (lambda e: e.label, 3)):
        assert set(Counter(map(key, drawn)).values()) <= {size // kinds, -(-size // kinds)}
    assert len({entry.group_id for entry in drawn}) == min(size, 40)


def test_unequal_sources_are_sampled_in_proportion():
    entries = [replace(e, source="big" if n < 90 else "small") for n, e in enumerate(pool(40))]
    drawn = sheets.sample(entries, 24, random.Random(0))
    assert Counter(entry.source for entry in drawn) == {"big": 18, "small": 6}


def test_every_item_is_as_likely_to_be_drawn():
    entries = pool(10)
    times = Counter(
        e for seed in range(600) for e in sheets.sample(entries, 12, random.Random(seed))
    )
    assert all(190 < times[entry] < 290 for entry in entries)  # 240, give or take 12


def test_sheets_are_split_with_an_overlap(desk):
    sheets = [set(ids(rows)) for rows in desk.sheets(reviewers=3, overlap=6)]
    assert [len(sheet) for sheet in sheets] == [16, 16, 16]
    assert Counter(Counter(i for sheet in sheets for i in sheet).values()) == {3: 6, 1: 30}


def test_without_an_overlap_three_reviewers_see_no_siblings(desk):
    for rows in desk.sheets(reviewers=3, overlap=0):
        assert len({desk.group_of[item].id for item in ids(rows)}) == len(rows) == 12


def test_the_disputed_sheet_holds_what_the_validator_objected_to(desk):
    assert set(ids(desk.sheet(disputed=True))) == {g.items[0].id for g in desk.groups[:2]}


def test_the_unreviewed_sheet_leaves_out_what_has_an_answer(desk):
    answered = desk.sheet(sample=12)
    desk.answer(answered)
    rest = desk.sheet(unreviewed=True)
    assert sorted(ids(answered + rest)) == sorted(ids(desk.dataset.test))


def test_contested_items_come_in_the_order_of_need(tmp_path):
    desk = Desk(tmp_path, "words")
    dataset = desk.build()
    rows = [row for split in dataset.splits.values() for row in split]
    unconfirmed = {row["id"] for row in rows if row["dictionary_check"] not in ("", "confirmed")}
    unattested = {row["id"] for row in rows if not row["attested"]} | unconfirmed
    disputed = set(ids(desk.sheet(disputed=True)))
    doubtful = {desk.group_of[item] for item in unattested}
    sound = {g: row for row in desk.sheet() if (g := desk.group_of[row["id"]]) not in doubtful}
    even, uneven, agreed = list(sound.values())[:3]
    desk.answer([even, uneven, agreed], "a")
    desk.answer([even, uneven, agreed], "b", wrong=ids([even, uneven]))
    desk.answer([uneven], "c")

    order = [entry.id for entry in desk.page(contested=True).entries]
    assert sorted(order) == sorted({*unattested, *disputed, even["id"], uneven["id"]})
    assert order[0] == even["id"]
    assert set(order[1:13]) <= unconfirmed
    assert len({desk.items[item].features["key"] for item in order[1:13]}) == 12
    last_disputed = max(map(order.index, disputed))
    first = [desk.items[item].premise for item in order[: order.index(uneven["id"])]]
    assert {desk.items[item].premise for item in unattested} <= set(first)
    assert last_disputed < order.index(uneven["id"])
    assert len({desk.group_of[item] for item in order[:27]}) == 27, "each group before any twice"

    short = desk.page(contested=True, sample=14)
    assert [entry.id for entry in short.entries] == order[:14]
    assert len({entry.group_id for entry in short.entries}) == 14
    assert short.drawn_from == []
    desk.paste(hand_in(short))
    following = desk.page(contested=True, sample=14).entries
    assert {e.premise for e in following[1:]}.isdisjoint(e.premise for e in short.entries)


def test_contested_items_are_dealt_so_that_everyone_starts_with_the_most_needed(desk):
    order = ids(desk.sheet(contested=True))
    assert set(order) == {group.items[0].id for group in desk.groups[:2]}
    first, second = desk.sheets(contested=True, reviewers=2, overlap=1)
    assert (ids(first), ids(second)) == (order, order[:1])


def test_a_filled_sheet_is_overwritten_only_by_force(desk):
    path = write_csv(desk.folder / "sheet.csv", desk.fill(desk.sheet()))
    filled = path.read_bytes()
    with pytest.raises(UserError, match="--force"):
        desk.export()
    assert path.read_bytes() == filled
    assert not any(row["Метка"] for row in desk.sheet(force=True))


def test_a_request_that_cannot_be_met_names_its_remedy(desk):
    for name, request, remedy in [
        ("sheet.docx", {}, ".html, .xlsx, .csv, .json"),
        ("out/dataset/sheet.csv", {}, "elsewhere"),
        ("sheet.csv", {"overlap": 3}, "--reviewers 2"),
        ("sheet.csv", {"sample": 2, "reviewers": 3}, "Lower --reviewers"),
        ("sheet.csv", {"validation": True}, "no validation items"),
        ("sheet.csv", {"validation": True, "disputed": True}, "--disputed or --validation"),
        ("sheet.csv", {"contested": True, "disputed": True}, "--disputed or --contested"),
    ]:
        with pytest.raises(UserError, match=remedy):
            desk.export(name, **request)
        assert not (desk.folder / name).exists()


def test_a_folder_without_a_build_is_left_alone(tmp_path):
    with pytest.raises(UserError, match="belcb build"):
        Desk(tmp_path).export()
    assert list(tmp_path.iterdir()) == []
