"""An edition: stored candidates and verdicts, which pass the same checks as a live build."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from belcb.config import Plan, read_toml
from belcb.construction.assembly import Material, assemble
from belcb.construction.candidates import Candidate, Fate
from belcb.construction.pinned import PinnedSource, read_articles
from belcb.construction.recipes import OWN_LICENCE, RECIPES
from belcb.construction.selection import Rules
from belcb.corpus.normalise import normalise
from belcb.dataset import Dataset, Reading
from belcb.errors import UserError, explain
from belcb.items import Article, Group, Item, Label, Origin, Verdict, digest
from belcb.resources import EditionFolder

T = TypeVar("T")


class EditionPlan(Plan):
    """`readers` must all agree on an item. Guessed groups are chosen last, unless dropped.

    Equally good groups are chosen in seeded order, or without `shuffle` in the order stored.
    """

    writer: str
    readers: int = Field(default=1, ge=1)
    drop_guessed: bool = False
    shuffle: bool = True
    licence: str = OWN_LICENCE
    sources: tuple[PinnedSource, ...] = ()


class Pointer(BaseModel):
    """Offsets into an article, and the hash of the normalised text between them."""

    start: int
    end: int
    sha256: str


class StoredItem(BaseModel):
    """What an item leaves out, it shares with its group."""

    model_config = ConfigDict(extra="forbid")

    label: Label
    premise: str = ""
    hypothesis: str = ""
    features: dict[str, str] = {}


class StoredGroup(BaseModel):
    """A later line with the same `key` is a rewrite, and replaces this one."""

    model_config = ConfigDict(extra="forbid")

    key: str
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


def edition_dataset(folder: EditionFolder) -> Dataset:
    return assemble(read_edition(folder))


def read_edition(folder: EditionFolder) -> Material:
    plan = read_toml(folder.plan, EditionPlan)
    plan.name = plan.name or folder.root.resolve().name
    articles = read_articles(plan.sources)
    files = sorted(folder.candidates.glob("*.jsonl"))
    stored = [record for path in files for record in _lines(path, StoredGroup)]
    latest = {record.key: record for record in stored}
    verdicts, guesses = _by_item(folder.verdicts), _by_item(folder.guesses)

    candidates = []
    hypotheses: set[str] = set()
    keys = sorted(latest, key=lambda key: digest(plan.seed, key)) if plan.shuffle else latest
    places = {key: place for place, key in enumerate(keys)}
    for record in sorted(stored, key=lambda record: places[record.key]):
        group = _group(record, plan, articles)
        current = latest[record.key] is record
        candidates.append(
            Candidate(
                group,
                RECIPES[plan.recipe].fault(group, hypotheses) if current else Fate.REWRITTEN,
                [verdict for item in group.items for verdict in verdicts[item.id]],
                [guess for item in group.items for guess in guesses[item.id]],
            )
        )
    files = sorted(folder.readings.glob("*.json"))
    rules = Rules(plan, plan.readers, plan.drop_guessed)
    return Material(rules, candidates, readings=list(map(_reading, files)))


def _reading(path: Path) -> Reading:
    try:
        return Reading.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error)}. Restore or remove it.") from error


def _group(record: StoredGroup, plan: EditionPlan, articles: Mapping[str, Article]) -> Group:
    premise = record.premise
    licence = record.licence or plan.licence
    origin = Origin(record.source, record.article_id, record.url, licence, record.revision)
    if pointer := record.pointer:
        article = articles.get(record.article_id)
        premise = normalise(article.text[pointer.start : pointer.end]) if article else ""
        if not article or hashlib.sha256(premise.encode()).hexdigest() != pointer.sha256:
            raise UserError(
                f"The premise of {record.key} is not at its place in {record.article_id}. "
                "Restore the edition's files."
            )
        origin = article.origin
    items = (
        Item(
            item.premise or premise,
            item.hypothesis or record.hypothesis,
            item.label,
            {**record.features, **item.features},
        )
        for item in record.items
    )
    group = Group(tuple(items), origin, plan.writer)
    size = RECIPES[plan.recipe].size
    if not len(group.items) == len(set(group.labels)) == size:
        wanted = "one item" if size == 1 else "one item of each label"
        raise UserError(f"The group {record.key} must have {wanted}. Mend its line.")
    if not all(item.premise.strip() for item in group.items):
        raise UserError(f"The group {record.key} lacks a premise. Give it one, or a pointer.")
    return group


def _by_item(path: Path) -> dict[str, list[Verdict]]:
    found = defaultdict(list)
    for verdict in _lines(path, Verdict) if path.exists() else ():
        found[verdict.item_id].append(verdict)
    return found


def _lines(path: Path, kind: type[T]) -> Iterator[T]:
    adapter = TypeAdapter(kind)
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                yield adapter.validate_json(line)
        except ValidationError as error:
            raise UserError(f"{path}, line {number}: {explain(error)}. Mend it.") from error
