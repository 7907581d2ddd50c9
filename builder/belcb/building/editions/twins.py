"""Making a twin: translate each group, have it judged blind, and freeze the groups that survive."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from belcb.base.belarusian.language import check_language
from belcb.base.errors import UserError
from belcb.base.files import append_lines, read_json, read_toml, write_text
from belcb.base.paths import EditionFolder
from belcb.base.templates import fill, load_template
from belcb.building.candidates import Candidate, Status
from belcb.building.editions.assignments import appending, as_group, rows_by_group
from belcb.building.editions.store import read_verdicts_by_item
from belcb.building.judging import Assignment
from belcb.building.stage import Stage
from belcb.data.dataset import Dataset, Row, tag_of, with_canary
from belcb.data.edition import fingerprints, read_frozen
from belcb.data.pinned import Pointer, read_articles
from belcb.data.twin import LACINKA, FrozenTwin, Translation, TwinPlan, overlay
from belcb.recipes import recipe_of
from belcb.recipes.answers import AnswerSchema, Text
from belcb.recipes.checks import spaced
from belcb.recipes.recipe import Step


class Translated(AnswerSchema):
    """A group's distinct texts, in the order in which they were given."""

    premises: list[Text]
    hypotheses: list[Text]


TRANSLATE = Step(
    "translate", "translate", ("language", "premises", "hypotheses", "original"), Translated, 900
)


def translating(edition: EditionFolder, language: str) -> Assignment:
    """Ask for the groups that have no translation yet.

    A group is translated as a whole, so that its items still differ only minimally.
    """
    plan = _plan(edition, language)
    folder = edition.twin(language)
    articles = read_articles(plan.sources)
    draft, _ = overlay(edition, language, FrozenTwin())
    done = {row["group_id"] for row in draft.all_rows}
    groups, pointers, units = [], [], []
    for rows in rows_by_group(read_frozen(edition).all_rows):
        article_id = rows[0]["article_id"]
        article = articles.get(article_id)
        lacks_original = articles and not article
        if rows[0]["group_id"] in done or lacks_original:
            continue
        pointer = Pointer.to_lines(article, tag_of(rows[0], "lines")) if article else None
        groups.append(rows)
        pointers.append(pointer)
        units.append(
            {
                "language": plan.language,
                "premises": "\n".join(_distinct(rows, "premise")),
                "hypotheses": "\n".join(_distinct(rows, "hypothesis")),
                "original": pointer.text(articles, article_id, article_id) if pointer else "",
            }
        )

    def store(stage: Stage[Any]) -> int:
        lines: list[dict[str, Any]] = []
        translated = []
        for rows, pointer, answer in zip(groups, pointers, stage.known(units), strict=True):
            if answer and _is_translation(answer, rows, has_original=bool(pointer)):
                lines += _lines(rows, answer, pointer, stage.settings.model)
                translated.append(rows[0]["group_id"])
        if groups and not translated:
            raise UserError(f"{stage.settings.model} translated no group. Try another model.")
        if folder.selection.exists():  # They join a frozen twin when it is frozen again.
            frozen = read_json(folder.selection, FrozenTwin, "Restore it.")
            frozen.left_out |= dict.fromkeys(translated, Status.NO_VERDICT.value)
            write_text(folder.selection, frozen.model_dump_json(indent=1) + "\n")
        return append_lines(folder.candidates / "translations.jsonl", with_canary(lines), ("id",))

    return Assignment(TRANSLATE, [units], store)


def _is_translation(answer: Translated, rows: list[Row], *, has_original: bool) -> bool:
    """Whether it has a text for each of the group's, and none of them is still Belarusian."""
    texts = _distinct(rows, "hypothesis")
    translations = answer.hypotheses
    if len(texts) != len(translations):
        return False
    if not has_original:
        texts = texts + _distinct(rows, "premise")
        translations = translations + answer.premises
    echoed = set(map(spaced, texts)) & set(map(spaced, translations))
    is_belarusian = any("ў" in text and not check_language(text) for text in translations)
    return len(texts) == len(translations) and not echoed and not is_belarusian


def _lines(
    rows: list[Row], answer: Translated, pointer: Pointer | None, translator: str
) -> Iterator[dict[str, Any]]:
    premises = _distinct(rows, "premise")
    hypotheses = _distinct(rows, "hypothesis")
    for row in rows:
        yield Translation(
            id=row["id"],
            premise="" if pointer else answer.premises[premises.index(row["premise"])],
            pointer=pointer,
            hypothesis=answer.hypotheses[hypotheses.index(row["hypothesis"])],
            translator=translator,
        ).model_dump(exclude_defaults=True)


def judging_twin(
    edition: EditionFolder, language: str, reader: str, *, with_premise: bool
) -> Assignment:
    note = fill(load_template("note-twin"), {"language": _plan(edition, language).language})
    draft, _ = overlay(edition, language, FrozenTwin())
    folder = edition.twin(language)
    if "test" not in draft.splits:
        raise UserError("Nothing is translated yet. Run `belcb edition translate` first.")
    step = recipe_of(draft).reading_step(with_premise=with_premise)
    groups = map(as_group, rows_by_group(draft.all_rows))
    path = folder.verdicts if with_premise else folder.guesses
    return appending(path, step.with_note(language, note), groups, reader)


def freeze_twin(edition: EditionFolder, language: str) -> Dataset:
    twin, frozen = select_twin(edition, language)
    write_text(edition.twin(language).selection, frozen.model_dump_json(indent=1) + "\n")
    return twin


def select_twin(edition: EditionFolder, language: str) -> tuple[Dataset, FrozenTwin]:
    """A group that a reader objects to leaves the twin. A transliteration needs no reader."""
    frozen = FrozenTwin()
    if language != LACINKA:
        _plan(edition, language)  # Fails if the plan is missing or invalid.
        verdicts = read_verdicts_by_item(edition.twin(language).verdicts)
        frozen.validators = sorted({v.reader for v in chain(*verdicts.values())})
        draft, _ = overlay(edition, language, frozen)
        for rows in rows_by_group(draft.all_rows):
            group = as_group(rows)
            judged = Candidate(group, verdicts=[v for i in group.items for v in verdicts[i.id]])
            if objection := judged.objection(readers=1):
                frozen.left_out[rows[0]["group_id"]] = str(objection)
    twin, _ = overlay(edition, language, frozen)
    if "test" not in twin.splits:
        raise UserError("No group has passed. Run `belcb edition translate`, then `judge`.")
    frozen.fingerprints = fingerprints(twin)
    return twin, frozen


def _plan(edition: EditionFolder, language: str) -> TwinPlan:
    path = edition.twin(language).plan
    if not path.exists():
        raise UserError(f"A translated twin needs {path}, with its `language`.")
    return read_toml(path, TwinPlan)


def _distinct(rows: list[Row], column: str) -> list[str]:
    return list(dict.fromkeys(tag_of(row, column) for row in rows))
