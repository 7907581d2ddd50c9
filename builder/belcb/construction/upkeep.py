"""Keeping an edition: storing a build as one, and adding verdicts, guesses and fresh readings."""

import json
import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from belcb.config import StageSettings
from belcb.construction.assembly import Material
from belcb.construction.build import RULES
from belcb.construction.candidates import Fate, read_candidates
from belcb.construction.editions import StoredGroup, StoredItem, read_edition
from belcb.construction.judging import GUESS, judge
from belcb.construction.recipes import RECIPES
from belcb.construction.selection import select
from belcb.construction.stage import Stage, Step
from belcb.dataset import Reading
from belcb.errors import UserError
from belcb.files import json_lines, write_text
from belcb.items import Group, Verdict
from belcb.loading import read_folder
from belcb.providers.broker import Broker
from belcb.providers.journal import Journal
from belcb.resources import EditionFolder
from belcb.workspace import Workspace


def save_edition(workspace: Workspace, folder: EditionFolder) -> int:
    """Store a finished build, premises included, and return its number of candidates."""
    if folder.plan.exists():
        raise UserError(f"{folder.root} is an edition already. Name a new folder.")
    candidates = [c for c in read_candidates(workspace.candidates) if c.fault != Fate.REWRITTEN]
    provenance = read_folder(workspace.dataset).provenance
    plan = {
        "recipe": provenance.recipe,
        **_rules(workspace),
        "shuffle": False,
        "writer": provenance.writers[0],
        "licence": "",
        "description": provenance.description,
        "attribution": provenance.attribution,
        "limits": provenance.limits,
    }
    records = (_stored(c.group).model_dump(mode="json", exclude_defaults=True) for c in candidates)
    write_text(folder.candidates / "build.jsonl", json_lines(records))
    _append(folder.verdicts, (verdict for c in candidates for verdict in c.verdicts))
    _append(folder.guesses, (guess for c in candidates for guess in c.guesses))
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in plan.items())
    write_text(folder.plan, "".join(lines))
    return len(candidates)


def add_verdicts(
    folder: EditionFolder, settings: StageSettings, workspace: Workspace, *, with_premise: bool
) -> int:
    """Have the items judged that this reader has not seen yet. No stored verdict is replaced."""
    material = read_edition(folder)
    unseen = []
    for c in material.candidates:
        answers = c.verdicts if with_premise else c.guesses
        seen = {answer.item_id for answer in answers if answer.reader == settings.model}
        if not c.fault:
            unseen.append(_only(c.group, {item.id for item in c.group.items} - seen))
    verdicts = _read(_step(material, with_premise), settings, workspace, unseen)
    _append(folder.verdicts if with_premise else folder.guesses, verdicts.values())
    return len(verdicts)


def add_reading(
    folder: EditionFolder,
    settings: StageSettings,
    workspace: Workspace,
    *,
    with_premise: bool,
    sample: int | None = None,
) -> Reading:
    """Have the final test split read afresh, or a seeded sample of it, and store the answers."""
    material = read_edition(folder)
    earlier = {v.reader for c in material.candidates for v in (*c.verdicts, *c.guesses)}
    earlier |= {c.group.writer for c in material.candidates}
    if settings.model in earlier | {reading.reader for reading in material.readings}:
        raise UserError(f"{settings.model} has seen these items before. Name a fresh reader.")
    name = re.sub(r"[^\w.]+", "-", settings.name)
    if (path := folder.readings / f"{name}.json").exists():
        raise UserError(f"{path} holds another reader's answers. Rename it, and run again.")
    groups = select(material.candidates, material.rules)["test"]
    ids = sorted(item.id for group in groups for item in group.items)
    rng = random.Random(material.rules.plan.seed)
    chosen = set(rng.sample(ids, min(sample or len(ids), len(ids))))
    step = _step(material, with_premise)
    verdicts = _read(step, settings, workspace, [_only(group, chosen) for group in groups])
    reading = Reading(
        reader=settings.model,
        with_premise=with_premise,
        labels={key: verdicts[key].label if key in verdicts else None for key in sorted(chosen)},
        unnatural=sorted(key for key, verdict in verdicts.items() if not verdict.natural),
    )
    write_text(path, reading.model_dump_json(indent=1) + "\n")
    return reading


def _rules(workspace: Workspace) -> dict[str, Any]:
    with Journal(workspace.journal) as journal:
        if rules := journal.get(RULES, [RULES]):
            return dict(rules[RULES])
    raise UserError(f"{workspace.journal} lacks the build's plan. Run `belcb build` there again.")


def _step(material: Material, with_premise: bool) -> Step[Any]:
    return RECIPES[material.rules.plan.recipe].validate if with_premise else GUESS


def _read(
    step: Step[Any], settings: StageSettings, workspace: Workspace, groups: Sequence[Group]
) -> dict[str, Verdict]:
    with Journal(workspace.journal) as journal:
        return judge(Stage(step, settings, Broker(workspace, journal), journal), groups)


def _only(group: Group, ids: set[str]) -> Group:
    return Group(tuple(item for item in group.items if item.id in ids), group.origin, group.writer)


def _stored(group: Group) -> StoredGroup:
    first, origin = group.items[0], group.origin
    premise = first.premise if all(i.premise == first.premise for i in group.items) else ""
    items = [
        StoredItem(
            label=item.label,
            premise="" if premise else item.premise,
            hypothesis=item.hypothesis,
            features={} if premise else dict(item.features),
        )
        for item in group.items
    ]
    return StoredGroup(
        key=group.id,
        source=origin.source,
        article_id=origin.article_id,
        url=origin.url,
        licence=origin.licence,
        revision=origin.revision,
        premise=premise,
        features=dict(first.features) if premise else {},
        items=items,
    )


def _append(path: Path, verdicts: Iterable[Verdict]) -> None:
    before = path.read_text(encoding="utf-8") if path.exists() else ""
    if added := json_lines(map(asdict, verdicts)):
        write_text(path, before + added)
