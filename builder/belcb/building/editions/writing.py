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
    """Of the passages that have no line yet. One that the writer passes over gets no items."""
    plan = read_toml(folder.plan, EditionPlan)
    recipe, articles = RECIPES[plan.recipe], read_articles(plan.sources)
    if not recipe.find or not articles:
        raise UserError(
            "This needs pinned [[sources]], and a recipe that finds its passages, such as natural. "
            "Write other editions with `belcb build`, and store them with `belcb edition save`."
        )
    if writer != plan.writer:
        raise UserError(f"{folder.plan} credits the items to {plan.writer}. Name that model.")
    done = {record.key for record in stored_groups(folder)}
    found = [(r, text) for r, text in _found(articles, recipe.find) if r.key not in done]
    units = [{"paragraph": text} for _, text in found]

    def store(stage: Stage[Any]) -> int:
        lines = []
        answers = zip(found, units, stage.versioned(units), strict=True)
        for (record, _), unit, (answer, version) in answers:
            if answer:
                record.items = [
                    StoredItem(hypothesis=item.hypothesis, features=dict(item.features))
                    for item in recipe.items(unit, answer)
                ]
                record.features = {"writer_version": version} if version else {}
                lines.append(record.model_dump(exclude_defaults=True))
        return append_lines(folder.candidates / "found.jsonl", with_canary(lines), ("key",))

    return Assignment(recipe.generate, [units], store)


def _found(articles: Mapping[str, Article], find: Finder) -> Iterator[tuple[StoredGroup, str]]:
    for article_id, article in articles.items():
        for start, end in find(article.text):
            pointer, key = Pointer.to(article, start, end), f"{article_id}@{end}"
            record = StoredGroup(
                key=key,
                source=article.origin.source,
                article_id=article_id,
                pointer=pointer,
                items=[],
            )
            yield record, pointer.text(articles, article_id, key)
