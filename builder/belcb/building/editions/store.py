"""The stored form of a pool of candidates: an edition's folder, or a workspace's last build."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel

from belcb import migrate
from belcb.base.errors import UserError
from belcb.base.files import json_lines, read_lines, read_toml, write_text
from belcb.base.hashing import digest
from belcb.base.journal import Journal
from belcb.base.paths import EditionFolder, Workspace
from belcb.building.assembly import assemble
from belcb.building.candidates import Candidate, CandidatePool, Status
from belcb.building.config import EditionPlan
from belcb.data.dataset import Dataset, with_canary
from belcb.data.edition import stored_readings, with_review, write_frozen
from belcb.data.items import Article, Group, Item, Label, Origin, Verdict
from belcb.data.pinned import Pointer, read_articles
from belcb.recipes import RECIPES


class StoredItem(BaseModel, extra="forbid"):
    """An item in a candidates file. What it leaves out, it shares with its group."""

    label: Label | None = None  # A rated item has none of its own.
    premise: str = ""
    hypothesis: str = ""
    features: dict[str, str] = {}


class StoredGroup(BaseModel, extra="forbid"):
    """A line of a candidates file. A later line with the same `key` is a rewrite, and replaces it.

    A line without items is a passage that the writer passed over.
    `status` tells a person what a build made of the group. Nothing reads it.
    """

    key: str
    status: str = ""
    source: str
    article_id: str
    url: str = ""
    licence: str = ""
    revision: str = ""
    pointer: Pointer | None = None
    premise: str = ""
    hypothesis: str = ""
    features: dict[str, str] = {}
    items: list[StoredItem]
    canary: str = ""


def edition_dataset(folder: EditionFolder) -> Dataset:
    """The dataset that an edition's candidates give now, whatever was frozen."""
    return with_review(assemble(read_edition(folder)), folder)


def freeze(folder: EditionFolder) -> Dataset:
    """Store the selection that the candidates give, which loading then reads."""
    pool = read_edition(folder)
    dataset = assemble(pool)
    articles = read_articles(pool.plan.sources)
    pointers = {
        record.pointer.text(articles, record.article_id, record.key): record.pointer
        for record in stored_groups(folder)
        if record.pointer and record.items
    }
    write_frozen(folder, dataset, pool.plan.sources, pointers)
    return dataset


def read_edition(folder: EditionFolder) -> CandidatePool:
    """Read an edition's candidates. They pass the same checks in code as a live build's."""
    plan = read_toml(folder.plan, EditionPlan)
    plan.name = plan.name or folder.root.resolve().name
    recipe = RECIPES[plan.recipe]
    articles = read_articles(plan.sources)
    stored = stored_groups(folder)
    verdicts = read_verdicts_by_item(folder.verdicts)
    guesses = read_verdicts_by_item(folder.guesses)
    ratings = read_verdicts_by_item(folder.ratings)

    latest = {record.key: record for record in stored}
    keys = sorted(latest, key=lambda key: digest(plan.seed, key)) if plan.shuffle else latest
    places = {key: place for place, key in enumerate(keys)}
    written = [record for record in stored if record.items or not recipe.find]

    candidates = []
    hypotheses: set[str] = set()
    for record in sorted(written, key=lambda record: places[record.key]):
        group = _group(record, plan, articles)
        qualities = (rating.premise for item in group.items for rating in ratings[item.id])
        group = group.tagged(premise_quality=next(qualities, ""))
        is_latest = latest[record.key] is record
        candidates.append(
            Candidate(
                group,
                recipe.drop_reason(group, hypotheses) if is_latest else Status.REWRITTEN,
                verdicts=[verdict for item in group.items for verdict in verdicts[item.id]],
                guesses=[guess for item in group.items for guess in guesses[item.id]],
                is_rated=bool(recipe.raters),
            )
        )
    passed_over = len(stored) - len(written)
    return CandidatePool(
        plan, candidates, readings=stored_readings(folder), passed_over=passed_over
    )


def write_edition(
    folder: EditionFolder, plan: EditionPlan, status: Mapping[Candidate, str]
) -> None:
    """Store the candidates in `status`, premises included, so that the same rows are chosen."""
    kept = [c for c in status if c.drop_reason != Status.REWRITTEN]
    groups = (_stored(c.group, status[c]).model_dump(exclude_defaults=True) for c in kept)
    write_text(folder.verdicts, json_lines(verdict_records(v for c in kept for v in c.verdicts)))
    write_text(folder.guesses, json_lines(verdict_records(v for c in kept for v in c.guesses)))
    write_text(folder.candidates / "build.jsonl", json_lines(with_canary(groups)))
    settings = plan.model_dump(exclude={"name", "sources"}) | {"shuffle": False, "licence": ""}
    write_text(folder.plan, tomli_w.dumps(settings))


def last_build(workspace: Workspace) -> CandidatePool:
    if not workspace.last_build.plan.exists() and workspace.journal.exists():
        with Journal(workspace.journal) as journal:
            migrate.last_build_of_format_1(workspace, journal)
    if not workspace.last_build.plan.exists():
        raise UserError(f"{workspace.root} holds no finished build. Run `belcb build` there first.")
    return read_edition(workspace.last_build)


def read_verdicts_by_item(path: Path) -> dict[str, list[Verdict]]:
    """A file's verdicts by item id. Any other id gives an empty list."""
    verdicts = defaultdict(list)
    for verdict in read_lines(path, Verdict):
        verdicts[verdict.item_id].append(verdict)
    return verdicts


def verdict_records(verdicts: Iterable[Verdict]) -> list[dict[str, Any]]:
    def record(verdict: Verdict) -> dict[str, Any]:
        fields = asdict(verdict).items()
        return {key: value for key, value in fields if value not in ("", None) or key == "label"}

    return with_canary(map(record, dict.fromkeys(verdicts)))


def stored_groups(folder: EditionFolder) -> list[StoredGroup]:
    files = sorted(folder.candidates.glob("*.jsonl"))
    return [record for path in files for record in read_lines(path, StoredGroup)]


def _group(record: StoredGroup, plan: EditionPlan, articles: Mapping[str, Article]) -> Group:
    premise = record.premise
    licence = record.licence or plan.licence
    origin = Origin(record.source, record.article_id, record.url, licence, record.revision)
    tags = {}
    if record.pointer:
        premise = record.pointer.text(articles, record.article_id, record.key)
        article = articles[record.article_id]
        origin = article.origin
        tags = {"lines": record.pointer.lines(article), **article.credit}
    recipe = RECIPES[plan.recipe]
    if not recipe.raters and not all(item.label for item in record.items):
        raise UserError(f"An item of the group {record.key} lacks its label. Fix its line.")
    items = (
        Item(
            item.premise or premise,
            item.hypothesis or record.hypothesis,
            item.label or Label.NEUTRAL,
            {**record.features, **item.features},
        )
        for item in record.items
    )
    group = Group(tuple(items), origin, plan.writer)
    _check_labels(group, recipe.size, record.key)
    if not all(item.premise.strip() for item in group.items):
        raise UserError(f"The group {record.key} lacks a premise. Give it one, or a pointer.")
    return group.tagged(**tags)


def _check_labels(group: Group, size: int, key: str) -> None:
    """A group must have the recipe's size and, unless it is a lone item, balanced labels."""
    per_label = size // len(Label)
    is_balanced = group.labels == tuple(sorted([*Label] * per_label))
    if len(group.items) == size and (is_balanced or per_label == 0):
        return
    if per_label == 0:
        wanted = "one item"
    elif per_label == 1:
        wanted = "one item of each label"
    else:
        wanted = f"{per_label} of each label"
    raise UserError(f"The group {key} must have {wanted}. Fix its line.")


def _stored(group: Group, status: str) -> StoredGroup:
    premises = {item.premise for item in group.items}
    shared = premises.pop() if len(premises) == 1 else ""
    items = [
        StoredItem(
            label=item.label,
            premise="" if shared else item.premise,
            hypothesis=item.hypothesis,
            features=dict(item.features),
        )
        for item in group.items
    ]
    return StoredGroup(
        key=group.id, status=status, premise=shared, items=items, **vars(group.origin)
    )
