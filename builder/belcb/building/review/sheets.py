"""`belcb review export`: choose the items, record the sheets, write the files."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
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


def export(workspace: Workspace, to: Path, request: ExportOptions) -> dict[str, Any]:
    """Returns the JSON value: `sheets` with their numbers of items, and the files `beside` them."""
    with open_reviews(workspace) as reviews:
        dataset, paths = read_folder(workspace.dataset), _paths(workspace, to, request)
        rng, suffix = random.Random(request.seed), to.suffix.lower()
        recipe, pool = recipe_of(dataset), _pool(dataset, reviews, request, rng)
        test = sorted(row["id"] for row in dataset.test)
        is_chosen = request.disputed or request.contested
        is_random = not is_chosen and sorted(entry.id for entry in pool) == test
        if size := request.sample:
            pool = pool[:size] if request.contested else sample(pool, size, rng)
        overlap = _overlap(len(pool), request)
        if request.contested:
            rest, count = pool[overlap:], request.reviewers
            hands = [pool[:overlap] + rest[n::count] for n in range(count)]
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
    """Proportional by label and source, and from as many different groups as possible."""
    strata = defaultdict(list)
    for found in sorted(_shuffled(pool, rng), key=lambda found: found.label):
        strata[found.label, found.source].append(found)
    # Even steps through the strata give each its share, to within one item.
    keys = [key for key, members in strata.items() for _ in members]
    size, start = min(size, len(pool)), rng.randrange(len(pool))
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
    """`overlap` items go on every sheet. The rest are dealt so that siblings part ways."""
    common = sample(pool, overlap, rng)
    rest = set(pool).difference(common)
    dealt = [found for group in _groups(rest, rng) for found in group]
    return [spread([*common, *dealt[n::sheets]], rng) for n in range(sheets)]


def spread(pool: Sequence[SheetItem], rng: random.Random) -> list[SheetItem]:
    """Shuffle, with a group's items in different parts of the sheet and never at a fixed step."""
    groups = _groups(pool, rng)
    places = {}
    for rank, group in enumerate(groups):
        for part, found in enumerate(group):
            within = 0.75 * rank / len(groups) + 0.25 * rng.random()
            places[found] = (part + within) / len(group)
    return sorted(places, key=places.__getitem__)


def _groups(pool: Iterable[SheetItem], rng: random.Random) -> list[list[SheetItem]]:
    by_group = defaultdict(list)
    for found in _shuffled(pool, rng):
        by_group[found.group_id].append(found)
    return rng.sample(list(by_group.values()), len(by_group))


def _shuffled(pool: Iterable[SheetItem], rng: random.Random) -> list[SheetItem]:
    ordered = sorted(pool, key=lambda found: found.id)
    return rng.sample(ordered, len(ordered))


def _pool(
    dataset: Dataset, reviews: Reviews, request: ExportOptions, rng: random.Random
) -> list[SheetItem]:
    chosen = [name for name in ("disputed", "contested", "validation") if getattr(request, name)]
    name, *more = chosen or ["test"]
    if more:
        raise UserError(f"These choose different items. Give --{name} or --{more[0]}.")
    disputed = [item.id for c in reviews.pool.candidates for item in disputed_items(c)]
    ids = disputed if request.disputed else [row["id"] for row in dataset.splits.get(name, ())]
    pool = [reviews.items[item] for item in ids if item in reviews.items]
    if request.contested:
        pool = _contested(dataset, reviews, set(disputed), rng)
    if not pool:
        raise UserError(f"This build has no {name} items. Leave out --{name}.")
    if request.unreviewed and not (pool := [e for e in pool if e.id not in reviews.votes]):
        raise UserError(f"Every {name} item has an answer. Leave out --unreviewed to ask again.")
    return pool


def _contested(
    dataset: Dataset, reviews: Reviews, disputed: set[str], rng: random.Random
) -> list[SheetItem]:
    """What needs a person, the most needed first, and each group once before any twice.

    First come even splits. Then comes one item of each unread premise that a tag casts doubt on,
    then of each that lacks a tag such as `attested`, then disputed items. Such premises' other
    items follow, and uneven splits.
    """
    tags = [tag.name for tag in dataset.tags if tag.review_if_empty]
    untagged = {row["id"] for row in dataset.all_rows if not all(tag_of(row, tag) for tag in tags)}
    read = {reviews.items[item].premise for item in reviews.votes}
    flagged = {
        row["id"]
        for row in dataset.all_rows
        if any(tag_of(row, tag.name) in tag.review_first for tag in dataset.tags)
    }
    split, doubted, unread, objected, later = range(5)
    places = {}
    for rank, group in enumerate(_groups(reviews.items.values(), rng)):
        needs = {}
        for entry in group:
            marks = reviews.votes.get(entry.id, {}).values()
            if len({(mark.label, mark.natural is False) for mark in marks}) > 1:
                needs[entry] = split if item_status(entry.label, marks) == CONTESTED else later
            elif not marks and (entry.id in flagged or entry.id in untagged):
                need = doubted if entry.id in flagged else unread
                needs[entry] = later if entry.premise in read else need
                read.add(entry.premise)
            elif not marks and entry.id in disputed:
                needs[entry] = objected
        for turn, entry in enumerate(sorted(needs, key=needs.__getitem__)):
            places[entry] = needs[entry] == later, turn, needs[entry], rank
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
