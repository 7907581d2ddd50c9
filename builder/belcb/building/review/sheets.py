"""`belcb review export`: choose the items, record the sheets, write the files."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from pathlib import Path
from typing import Any

from belcb.base.errors import UserError
from belcb.base.paths import Workspace
from belcb.building.options import ExportOptions
from belcb.building.review import form, label_studio, page, spreadsheet
from belcb.building.review.decide import CONTESTED, disputed_items, item_status
from belcb.building.review.importing import read_returned
from belcb.building.review.records import Reviews, Sheet, SheetItem, open_reviews
from belcb.data.dataset import Dataset, tag_of
from belcb.data.folder import read_folder
from belcb.recipes import Recipe, recipe_of

FORMATS = (".html", ".xlsx", ".csv", ".json")


class _Need(IntEnum):
    """Why an item needs a reviewer, the most urgent reason first."""

    EVEN_SPLIT = auto()  # As many votes are for it as against it.
    DOUBTED = auto()  # A tag casts doubt on it.
    UNTAGGED = auto()  # It lacks a tag such as `attested`.
    DISPUTED = auto()  # A validator objected to it.
    LATER = auto()  # Its votes split unevenly, or another item covers its premise.


def export(workspace: Workspace, to: Path, request: ExportOptions) -> dict[str, Any]:
    """Write the sheets. The JSON result has their numbers of items, and the files `beside` them."""
    suffix = to.suffix.lower()
    rng = random.Random(request.seed)
    with open_reviews(workspace) as reviews:
        dataset = read_folder(workspace.dataset)
        paths = _paths(workspace, to, request)
        recipe = recipe_of(dataset)
        pool = _pool(dataset, reviews, request, rng)
        test = sorted(row["id"] for row in dataset.test)
        is_chosen = request.disputed or request.contested
        is_random = not is_chosen and sorted(entry.id for entry in pool) == test
        if size := request.sample:
            pool = pool[:size] if request.contested else sample(pool, size, rng)
        overlap = _overlap(len(pool), request)
        if request.contested:
            common, rest = pool[:overlap], pool[overlap:]
            hands = [common + rest[n :: request.reviewers] for n in range(request.reviewers)]
        else:
            hands = deal(pool, request.reviewers, overlap, rng)
        sheets = [
            Sheet(
                entries=hand,
                drawn_from=test if is_random else [],
                page=page.page_id(hand, is_random=is_random) if suffix == ".html" else "",
            )
            for hand in hands
        ]
        files = {path: _render(suffix, s, recipe) for path, s in zip(paths, sheets, strict=True)}
        reviews.add_sheets(sheets)

    beside = {}
    if suffix in (".csv", ".json"):
        beside[to.with_suffix(".instructions.txt")] = form.instructions(recipe).encode("utf-8-sig")
    if suffix == ".json":
        beside[to.with_suffix(".config.xml")] = label_studio.labelling_config(recipe)
    to.parent.mkdir(parents=True, exist_ok=True)
    for path, data in (files | beside).items():
        path.write_bytes(data)
    return {
        "items": len(pool),
        "overlap": overlap,
        "random_sample": is_random,
        "sheets": {str(path): len(hand) for path, hand in zip(paths, hands, strict=True)},
        "beside": [str(path) for path in beside],
    }


def sample(pool: Sequence[SheetItem], size: int, rng: random.Random) -> list[SheetItem]:
    """Draw a sample stratified by label and source, from as many different groups as possible."""
    strata = defaultdict(list)
    for entry in sorted(_shuffled(pool, rng), key=lambda entry: entry.label):
        strata[entry.label, entry.source].append(entry)
    # Even steps through the strata give each its share, to within one item.
    keys = [key for key, members in strata.items() for _ in members]
    size = min(size, len(pool))
    start = rng.randrange(len(pool))
    quotas = Counter(keys[(start + n * len(pool)) // size] for n in range(size))
    used: Counter[str] = Counter()
    drawn = []
    for key, members in rng.sample(list(strata.items()), len(strata)):
        taken = sorted(members, key=lambda e: used[e.group_id])[: quotas[key]]
        used.update(e.group_id for e in taken)
        drawn += taken
    return drawn


def deal(
    pool: Sequence[SheetItem], sheets: int, overlap: int, rng: random.Random
) -> list[list[SheetItem]]:
    """Put `overlap` items on every sheet, and deal out the rest so that each group is split up."""
    common = sample(pool, overlap, rng)
    rest = set(pool).difference(common)
    dealt = [entry for group in _groups(rest, rng) for entry in group]
    return [spread([*common, *dealt[n::sheets]], rng) for n in range(sheets)]


def spread(pool: Sequence[SheetItem], rng: random.Random) -> list[SheetItem]:
    """Shuffle, with a group's items in different parts of the sheet and never at a fixed step."""
    groups = _groups(pool, rng)
    places = {}
    for rank, group in enumerate(groups):
        for part, entry in enumerate(group):
            within = 0.75 * rank / len(groups) + 0.25 * rng.random()
            places[entry] = (part + within) / len(group)
    return sorted(places, key=places.__getitem__)


def _groups(pool: Iterable[SheetItem], rng: random.Random) -> list[list[SheetItem]]:
    by_group = defaultdict(list)
    for entry in _shuffled(pool, rng):
        by_group[entry.group_id].append(entry)
    return rng.sample(list(by_group.values()), len(by_group))


def _shuffled(pool: Iterable[SheetItem], rng: random.Random) -> list[SheetItem]:
    ordered = sorted(pool, key=lambda entry: entry.id)
    return rng.sample(ordered, len(ordered))


def _pool(
    dataset: Dataset, reviews: Reviews, request: ExportOptions, rng: random.Random
) -> list[SheetItem]:
    chosen = [name for name in ("disputed", "contested", "validation") if getattr(request, name)]
    if len(chosen) > 1:
        raise UserError(f"These choose different items. Give --{chosen[0]} or --{chosen[1]}.")
    name = chosen[0] if chosen else "test"
    disputed = [item.id for c in reviews.pool.candidates for item in disputed_items(c)]
    if request.contested:
        pool = _contested(dataset, reviews, set(disputed), rng)
    else:
        ids = disputed if request.disputed else [row["id"] for row in dataset.splits.get(name, ())]
        pool = [reviews.items[item] for item in ids if item in reviews.items]
    if not pool:
        raise UserError(f"This build has no {name} items. Leave out --{name}.")
    if request.unreviewed:
        pool = [entry for entry in pool if entry.id not in reviews.votes]
        if not pool:
            raise UserError(
                f"Every {name} item has an answer. Leave out --unreviewed to ask again."
            )
    return pool


def _contested(
    dataset: Dataset, reviews: Reviews, disputed: set[str], rng: random.Random
) -> list[SheetItem]:
    """The items that need a reviewer, the most urgent first, and each group once before any twice.

    A doubted or untagged premise needs one reading, so only one of its items is urgent, and none
    if it has a vote already.
    """
    tags = [tag.name for tag in dataset.tags if tag.review_if_empty]
    untagged = {row["id"] for row in dataset.all_rows if not all(tag_of(row, tag) for tag in tags)}
    doubted = {
        row["id"]
        for row in dataset.all_rows
        if any(tag_of(row, tag.name) in tag.review_first for tag in dataset.tags)
    }
    covered_premises = {reviews.items[item].premise for item in reviews.votes}
    places = {}
    for rank, group in enumerate(_groups(reviews.items.values(), rng)):
        needs = {}
        for entry in group:
            marks = reviews.votes.get(entry.id, {}).values()
            if len({(mark.label, mark.natural is False) for mark in marks}) > 1:
                is_even = item_status(entry.label, marks) == CONTESTED
                needs[entry] = _Need.EVEN_SPLIT if is_even else _Need.LATER
            elif not marks and (entry.id in doubted or entry.id in untagged):
                need = _Need.DOUBTED if entry.id in doubted else _Need.UNTAGGED
                needs[entry] = _Need.LATER if entry.premise in covered_premises else need
                covered_premises.add(entry.premise)
            elif not marks and entry.id in disputed:
                needs[entry] = _Need.DISPUTED
        for turn, entry in enumerate(sorted(needs, key=needs.__getitem__)):
            places[entry] = needs[entry] == _Need.LATER, turn, needs[entry], rank
    return sorted(places, key=places.__getitem__)


def _overlap(items: int, request: ExportOptions) -> int:
    if request.reviewers == 1:
        if request.overlap:
            raise UserError("An overlap needs several sheets. Add --reviewers 2 or more.")
        return 0
    overlap = round(items / 5) if request.overlap is None else request.overlap
    if not overlap and items < request.reviewers:
        raise UserError(f"{items} items cannot fill {request.reviewers} sheets. Lower --reviewers.")
    return min(overlap, items)


def _paths(workspace: Workspace, to: Path, request: ExportOptions) -> list[Path]:
    if to.suffix.lower() not in FORMATS:
        raise UserError(f"{to} names no sheet format. End it with one of {', '.join(FORMATS)}.")
    for folder in (workspace.dataset, workspace.report):
        if to.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{folder} is rewritten and published. Put the sheet elsewhere.")
    numbered = [to.with_stem(f"{to.stem}-{n + 1}") for n in range(request.reviewers)]
    paths = numbered if request.reviewers > 1 else [to]
    for path in paths:
        if path.exists() and not request.force and not _is_blank_sheet(path):
            raise UserError(
                f"{path} exists and is not a blank review sheet. "
                "Choose another name, or add --force to overwrite it."
            )
    return paths


def _is_blank_sheet(path: Path) -> bool:
    if path.suffix.lower() == ".html":
        return page.is_page(path)
    try:
        rows, _ = read_returned(path)
    except UserError:
        return False
    return all(row.id and row.hypothesis and not (row.filled or row.annotator) for row in rows)


def _render(suffix: str, sheet: Sheet, recipe: Recipe) -> bytes:
    match suffix:
        case ".html":
            return page.to_html(sheet, recipe)
        case ".xlsx":
            return spreadsheet.to_xlsx(sheet.entries, recipe)
        case ".csv":
            return spreadsheet.to_csv(sheet.entries)
        case _:
            return label_studio.to_tasks(sheet.entries)
