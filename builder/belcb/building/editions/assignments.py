"""What readers are asked about an edition: verdicts, guesses, ratings and fresh readings.

None of them changes a frozen row. Only `freeze` does.
"""

import random
import re
from collections.abc import Iterable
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
    """An answer without the premise, or without what its label hangs on, is a guess."""
    pool = read_edition(folder)
    recipe = RECIPES[pool.plan.recipe]
    groups = [c.group for c in pool.candidates if not c.drop_reason]
    if with_premise and not ablated:
        return appending(folder.verdicts, _next_seat(pool, reader), groups, reader)
    return appending(folder.guesses, _reading_step(recipe, with_premise, ablated), groups, reader)


def _next_seat(pool: CandidatePool, reader: str) -> Step[Any]:
    """A model that has given several ratings of each item gives the first that some item lacks."""
    step = RECIPES[pool.plan.recipe].validate
    usable = (c for c in pool.candidates if not c.drop_reason)
    taken = [{v.seat for v in c.verdicts if v.reader == reader and v.seat} for c in usable]
    seats = sorted(set().union(*taken))
    lacking = [seat for seat in seats if not all(seat in own for own in taken)]
    return step.in_seat((lacking or seats)[0]) if seats else step


def rating(folder: EditionFolder, reader: str) -> Assignment:
    """Of every usable premise. That fills a column, and plays no part in selection."""
    usable = (c.group for c in read_edition(folder).candidates if not c.drop_reason)
    groups = [replace(group, items=group.items[:1]) for group in usable]
    return appending(folder.ratings, RATE, groups, reader)


def appending(path: Path, step: Step[Any], groups: Iterable[Group], reader: str) -> Assignment:
    """The items on which the file has no answer of this reader's. No stored one is replaced."""
    own = (verdict for verdict in read_lines(path, Verdict) if verdict.reader == reader)
    seen = {v.item_id for v in own if (v.seat, v.ablated) == step.asked_as}
    unseen = [replace(g, items=tuple(i for i in g.items if i.id not in seen)) for g in groups]

    def store(stage: Stage[Any]) -> int:
        records = verdict_records(verdicts_on(unseen, stage).values())
        return append_lines(path, records, ("item_id", "reader", "seat", "ablated"))

    return Assignment(step, deal_lanes(step, unseen), store)


def reading(
    folder: EditionFolder, reader: str, *, with_premise: bool, sample: int | None, ablated: bool
) -> Assignment:
    """Of the frozen test split, or a seeded sample of it, by a model that has not seen it."""
    pool = read_edition(folder)
    earlier = {v.reader for c in pool.candidates for v in (*c.verdicts, *c.guesses)}
    earlier |= {c.group.writer for c in pool.candidates}
    if reader in earlier | {stored.reader for stored in pool.readings}:
        raise UserError(f"{reader} has seen these items before. Name a fresh reader.")
    name = re.sub(r"[^\w.]+", "-", reader.partition(":")[2])
    if (path := folder.readings / f"{name}.json").exists():
        raise UserError(f"{path} holds another reader's answers. Rename it, and run again.")
    rows, recipe = read_frozen(folder).test, RECIPES[pool.plan.recipe]
    ids = sorted(row["id"] for row in rows)
    chosen = set(random.Random(pool.plan.seed).sample(ids, min(sample or len(ids), len(ids))))
    rows = [row for row in rows if row["id"] in chosen]
    step = _reading_step(recipe, with_premise, ablated)
    groups = list(map(as_group, rows_by_group(rows)))

    def store(stage: Stage[Any]) -> int:
        verdicts = verdicts_on(groups, stage)
        said = sorted((row["id"], verdicts.get(_as_item(row).id)) for row in rows)
        stored = Reading(
            reader=reader,
            with_premise=with_premise,
            labels={key: verdict.label if verdict else None for key, verdict in said},
            unnatural=[key for key, verdict in said if verdict and not verdict.natural],
            ablated=ablated,
            model_versions=sorted({v.model_version for v in verdicts.values()} - {""}),
        )
        write_text(path, json_with_canary(stored.model_dump(mode="json")) + "\n")
        return len(said)

    return Assignment(step, deal_lanes(step, groups), store, needs_all=True)


def _reading_step(recipe: Recipe, with_premise: bool, ablated: bool) -> Step[Any]:
    step = recipe.reading_step(with_premise=with_premise)
    if not ablated:
        return step
    if not (ablation := recipe.ablation) or not with_premise:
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
