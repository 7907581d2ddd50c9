"""What readers are asked about an edition: verdicts, guesses, ratings and fresh readings.

None of them changes a frozen row. Only `freeze` does.
"""

import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from belcb.base.errors import UserError
from belcb.base.files import append_lines, read_lines, write_text
from belcb.base.paths import EditionFolder
from belcb.base.templates import fill, load_template
from belcb.building.candidates import CandidatePool
from belcb.building.editions.store import read_edition, verdict_records
from belcb.building.judging import Assignment, deal_lanes, verdicts_on
from belcb.building.stage import Stage
from belcb.data.dataset import Row, json_with_canary
from belcb.data.edition import read_frozen
from belcb.data.items import Group, Item, Label, Origin, Verdict
from belcb.data.provenance import Reading
from belcb.recipes import RECIPES
from belcb.recipes.recipe import RATE, Recipe, Step


def judging(folder: EditionFolder, reader: str, *, with_premise: bool, ablated: bool) -> Assignment:
    """Ask for verdicts. Without the premise, or with it ablated, they are stored as guesses."""
    pool = read_edition(folder)
    recipe = RECIPES[pool.plan.recipe]
    groups = [c.group for c in pool.candidates if not c.drop_reason]
    if with_premise and not ablated:
        return appending(folder.verdicts, _next_seat(pool, reader), groups, reader)
    return appending(folder.guesses, _reading_step(recipe, with_premise, ablated), groups, reader)


def _next_seat(pool: CandidatePool, reader: str) -> Step[Any]:
    """The validation step. A model that rates in seats takes the first that some item lacks."""
    step = RECIPES[pool.plan.recipe].validate
    usable = (c for c in pool.candidates if not c.drop_reason)
    seats_by_item = [{v.seat for v in c.verdicts if v.reader == reader and v.seat} for c in usable]
    seats = sorted(set().union(*seats_by_item))
    if not seats:
        return step
    incomplete = (seat for seat in seats if not all(seat in taken for taken in seats_by_item))
    return step.in_seat(next(incomplete, seats[0]))


def rating(folder: EditionFolder, reader: str) -> Assignment:
    """Ask how clean each usable premise is. That fills a column, and plays no part in selection."""
    usable = (c.group for c in read_edition(folder).candidates if not c.drop_reason)
    groups = [replace(group, items=group.items[:1]) for group in usable]
    return appending(folder.ratings, RATE, groups, reader)


def appending(path: Path, step: Step[Any], groups: Iterable[Group], reader: str) -> Assignment:
    """Ask about the items on which the file lacks this reader's answer, and append the answers."""
    earlier = (verdict for verdict in read_lines(path, Verdict) if verdict.reader == reader)
    seen = {v.item_id for v in earlier if (v.seat, v.ablated) == step.seat_and_ablated}
    unseen = [
        replace(group, items=tuple(item for item in group.items if item.id not in seen))
        for group in groups
    ]

    def store(stage: Stage[Any]) -> int:
        records = verdict_records(verdicts_on(unseen, stage).values())
        return append_lines(path, records, ("item_id", "reader", "seat", "ablated"))

    return Assignment(step, deal_lanes(step, unseen), store)


def reading(
    folder: EditionFolder, reader: str, *, with_premise: bool, sample: int | None, ablated: bool
) -> Assignment:
    """Ask a model that has not seen it about the frozen test split, or a seeded sample of it."""
    pool = read_edition(folder)
    if reader in _involved_models(pool):
        raise UserError(f"{reader} has seen these items before. Name a fresh reader.")
    _, _, model = reader.partition(":")
    name = re.sub(r"[^\w.]+", "-", model)
    path = folder.readings / f"{name}.json"
    if path.exists():
        raise UserError(f"{path} holds another reader's answers. Rename it, and run again.")
    rows = _sampled(read_frozen(folder).test, sample, pool.plan.seed)
    step = _reading_step(RECIPES[pool.plan.recipe], with_premise, ablated)
    groups = list(map(as_group, rows_by_group(rows)))

    def store(stage: Stage[Any]) -> int:
        verdicts = verdicts_on(groups, stage)
        answers = sorted((row["id"], verdicts.get(_as_item(row).id)) for row in rows)
        stored = Reading(
            reader=reader,
            with_premise=with_premise,
            labels={row_id: verdict.label if verdict else None for row_id, verdict in answers},
            unnatural=[row_id for row_id, verdict in answers if verdict and not verdict.natural],
            ablated=ablated,
            model_versions=sorted({v.model_version for v in verdicts.values()} - {""}),
        )
        write_text(path, json_with_canary(stored.model_dump(mode="json")) + "\n")
        return len(answers)

    return Assignment(step, deal_lanes(step, groups), store, needs_all=True)


def _involved_models(pool: CandidatePool) -> set[str]:
    """Every model that has written, judged, guessed or read the edition's items."""
    judges = {v.reader for c in pool.candidates for v in (*c.verdicts, *c.guesses)}
    writers = {c.group.writer for c in pool.candidates}
    return judges | writers | {stored.reader for stored in pool.readings}


def _sampled(rows: Sequence[Row], size: int | None, seed: int) -> list[Row]:
    """A seeded sample of the rows, in their order. With no size, all of them."""
    ids = sorted(row["id"] for row in rows)
    chosen = set(random.Random(seed).sample(ids, min(size or len(ids), len(ids))))
    return [row for row in rows if row["id"] in chosen]


def _reading_step(recipe: Recipe, with_premise: bool, ablated: bool) -> Step[Any]:
    step = recipe.reading_step(with_premise=with_premise)
    if not ablated:
        return step
    ablation = recipe.ablation
    if not ablation or not with_premise:
        raise UserError("--ablated needs premises, and a recipe that defines an ablation.")
    note = fill(load_template("note-ablated"), {"note": ablation.note})
    return replace(step.with_note("ablated", note), hide=ablation.apply)


def rows_by_group(rows: Iterable[Row]) -> list[list[Row]]:
    return [list(members) for _, members in groupby(rows, key=lambda row: row["group_id"])]


def as_group(rows: list[Row]) -> Group:
    origin = Origin(rows[0]["source"], rows[0]["article_id"])
    return Group(tuple(map(_as_item, rows)), origin, rows[0]["writer"])


def _as_item(row: Row) -> Item:
    return Item(row["premise"], row["hypothesis"], Label(row["label"]), row)
