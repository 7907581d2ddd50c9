"""`belcb review export`: choose the items, record the sheets, write the files."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from belcb.construction.candidates import Candidate, Fate, read_candidates
from belcb.errors import UserError
from belcb.loading import read_folder
from belcb.providers.journal import Journal
from belcb.review import drawing, form, label_studio, spreadsheet
from belcb.review.importing import read_returned
from belcb.review.records import Entry, Reviews, Sheet, votes_by_item
from belcb.workspace import Workspace

FORMATS = (".xlsx", ".csv", ".json")
DEFAULT_OVERLAP = 0.2


@dataclass(frozen=True)
class Request:
    """`overlap` counts the items that all `reviewers` get; the default is a fifth of them."""

    sample: int | None = None
    disputed: bool = False
    unreviewed: bool = False
    validation: bool = False
    reviewers: int = 1
    overlap: int | None = None
    seed: int = 1
    force: bool = False


@dataclass(frozen=True)
class Exported:
    """`sheets` gives each file's number of items, and `beside` what else was written."""

    items: int
    overlap: int
    random_sample: bool
    sheets: dict[str, int]
    beside: list[str]


def export(workspace: Workspace, to: Path, request: Request) -> Exported:
    candidates = read_candidates(workspace.candidates)
    recipe = read_folder(workspace.dataset).provenance.recipe
    paths = _paths(workspace, to, request)
    with Journal(workspace.journal) as journal:
        reviews = Reviews(journal)
        pool = _pool(candidates, reviews, request)
        test = sorted(drawing.entries(candidates, Fate.TEST))
        is_random = not request.disputed and sorted(e.id for e in pool) == test
        rng = random.Random(request.seed)
        if request.sample:
            pool = drawing.sample(pool, request.sample, rng)
        overlap = _overlap(len(pool), request)
        hands = drawing.deal(pool, request.reviewers, overlap, rng)
        files = {path: _render(path, hand, recipe) for path, hand in zip(paths, hands, strict=True)}
        reviews.add_sheets([Sheet(entries=h, drawn_from=test if is_random else []) for h in hands])

    beside = {}
    if to.suffix.lower() != ".xlsx":
        beside[to.with_suffix(".instructions.txt")] = form.instructions(recipe).encode("utf-8-sig")
    if to.suffix.lower() == ".json":
        beside[to.with_suffix(".config.xml")] = label_studio.labelling_config(recipe)
    to.parent.mkdir(parents=True, exist_ok=True)
    for path, data in (files | beside).items():
        path.write_bytes(data)
    sizes = {str(path): len(hand) for path, hand in zip(paths, hands, strict=True)}
    return Exported(len(pool), overlap, is_random, sizes, [str(path) for path in beside])


def _pool(candidates: Sequence[Candidate], reviews: Reviews, request: Request) -> list[Entry]:
    if request.disputed and request.validation:
        raise UserError("Disputed items belong to no split. Give --disputed or --validation.")
    if request.disputed:
        name = "disputed"
        pool = [drawing.entry(c.group, i) for c in candidates for i in drawing.disputed_items(c)]
    else:
        name = Fate.VALIDATION if request.validation else Fate.TEST
        pool = list(drawing.entries(candidates, name).values())
    if not pool:
        raise UserError(f"This build has no {name} items. Leave out --{name}.")
    if request.unreviewed:
        votes = votes_by_item(reviews.answers())
        pool = [entry for entry in pool if entry.id not in votes]
    if not pool:
        raise UserError(f"Every {name} item has an answer. Leave out --unreviewed to ask again.")
    return pool


def _overlap(items: int, request: Request) -> int:
    if request.reviewers == 1:
        if request.overlap:
            raise UserError("An overlap needs several sheets. Add --reviewers 2 or more.")
        return 0
    overlap = round(items * DEFAULT_OVERLAP) if request.overlap is None else request.overlap
    if not overlap and items < request.reviewers:
        raise UserError(f"{items} items cannot fill {request.reviewers} sheets. Lower --reviewers.")
    return min(overlap, items)


def _paths(workspace: Workspace, to: Path, request: Request) -> list[Path]:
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
    try:
        rows, _ = read_returned(path)
    except UserError:
        return False
    return all(row.id and row.hypothesis and not (row.filled or row.annotator) for row in rows)


def _render(path: Path, entries: Sequence[Entry], recipe: str) -> bytes:
    match path.suffix.lower():
        case ".xlsx":
            return spreadsheet.to_xlsx(entries, recipe)
        case ".csv":
            return spreadsheet.to_csv(entries)
        case _:
            return label_studio.to_tasks(entries)
