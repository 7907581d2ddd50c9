"""Having an edition's items written, on the passages that its recipe finds in the pinned text."""

from collections.abc import Iterator, Mapping
from typing import Any

from belcb.base.errors import UserError
from belcb.base.files import append_lines, read_toml
from belcb.base.paths import EditionFolder
from belcb.building.config import EditionPlan
from belcb.building.editions.store import StoredGroup, StoredItem, stored_groups
from belcb.building.judging import Assignment
from belcb.building.stage import Stage
from belcb.data.dataset import with_canary
from belcb.data.items import Article, Finder
from belcb.data.pinned import Pointer, read_articles
from belcb.recipes import RECIPES


def writing(folder: EditionFolder, writer: str) -> Assignment:
    """Ask for items on each passage that has no line yet. One passed over is stored empty."""
    plan = read_toml(folder.plan, EditionPlan)
    recipe = RECIPES[plan.recipe]
    articles = read_articles(plan.sources)
    if not recipe.find or not articles:
        raise UserError(
            "This needs pinned [[sources]], and a recipe that finds its passages, such as natural. "
            "Write other editions with `belcb build`, and store them with `belcb edition save`."
        )
    if writer != plan.writer:
        raise UserError(f"{folder.plan} credits the items to {plan.writer}. Name that model.")
    done = {record.key for record in stored_groups(folder)}
    records, units = [], []
    for record, text in _passages(articles, recipe.find):
        if record.key not in done:
            records.append(record)
            units.append({"paragraph": text})

    def store(stage: Stage[Any]) -> int:
        lines = []
        answers = stage.versioned(units)
        for record, unit, (answer, version) in zip(records, units, answers, strict=True):
            if answer:
                record.items = [
                    StoredItem(hypothesis=item.hypothesis, features=dict(item.features))
                    for item in recipe.items(unit, answer)
                ]
                record.features = {"writer_version": version} if version else {}
                lines.append(record.model_dump(exclude_defaults=True))
        return append_lines(folder.candidates / "found.jsonl", with_canary(lines), ("key",))

    return Assignment(recipe.generate, [units], store)


def _passages(articles: Mapping[str, Article], find: Finder) -> Iterator[tuple[StoredGroup, str]]:
    """Each passage that `find` picks: its record, without items as yet, and its text."""
    for article_id, article in articles.items():
        for start, end in find(article.text):
            pointer = Pointer.to(article, start, end)
            key = f"{article_id}@{end}"
            record = StoredGroup(
                key=key,
                source=article.origin.source,
                article_id=article_id,
                pointer=pointer,
                items=[],
            )
            yield record, pointer.text(articles, article_id, key)
