"""Making a twin: translate each group, have it judged blind, and freeze the groups that survive."""

from collections.abc import Iterator
from typing import Any

from belcb.base.belarusian.language import check_language
from belcb.base.errors import UserError
from belcb.base.files import append_lines, read_json, read_toml, write_text
from belcb.base.paths import EditionFolder
from belcb.base.templates import fill, load_template
from belcb.building.candidates import Candidate, Status
from belcb.building.editions.assignments import appending, as_group, rows_by_group
from belcb.building.editions.store import by_item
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
    """Of the groups that have no translation yet. A group goes whole, to stay minimal."""
    plan, folder = _plan(edition, language), edition.twin(language)
    articles = read_articles(plan.sources)
    done = {row["group_id"] for row in overlay(edition, language, FrozenTwin())[0].all_rows}
    groups = [
        rows
        for rows in rows_by_group(read_frozen(edition).all_rows)
        if rows[0]["group_id"] not in done and (not articles or rows[0]["article_id"] in articles)
    ]
    units, pointers = [], []
    for rows in groups:
        article = articles.get(key := rows[0]["article_id"])
        pointer = Pointer.to_lines(article, tag_of(rows[0], "lines")) if article else None
        pointers.append(pointer)
        units.append(
            {
                "language": plan.language,
                "premises": "\n".join(_distinct(rows, "premise")),
                "hypotheses": "\n".join(_distinct(rows, "hypothesis")),
                "original": pointer.text(articles, key, key) if pointer else "",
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
    ours, theirs = _distinct(rows, "hypothesis"), answer.hypotheses
    if len(ours) != len(theirs):
        return False
    if not has_original:
        ours, theirs = ours + _distinct(rows, "premise"), theirs + answer.premises
    echoed = set(map(spaced, ours)) & set(map(spaced, theirs))
    is_belarusian = any("ў" in text and not check_language(text) for text in theirs)
    return len(ours) == len(theirs) and not echoed and not is_belarusian


def _lines(
    rows: list[Row], answer: Translated, pointer: Pointer | None, translator: str
) -> Iterator[dict[str, Any]]:
    premises, hypotheses = _distinct(rows, "premise"), _distinct(rows, "hypothesis")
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
    draft, folder = overlay(edition, language, FrozenTwin())[0], edition.twin(language)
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
        _plan(edition, language)
        verdicts = by_item(edition.twin(language).verdicts)
        frozen.validators = sorted({v.reader for found in verdicts.values() for v in found})
        for rows in rows_by_group(overlay(edition, language, frozen)[0].all_rows):
            group = as_group(rows)
            judged = Candidate(group, None, [v for item in group.items for v in verdicts[item.id]])
            if objection := judged.objection(readers=1):
                frozen.left_out[rows[0]["group_id"]] = str(objection)
    twin, _ = overlay(edition, language, frozen)
    if "test" not in twin.splits:
        raise UserError("No group has passed. Run `belcb edition translate`, then `judge`.")
    frozen.fingerprints = fingerprints(twin)
    return twin, frozen


def _plan(edition: EditionFolder, language: str) -> TwinPlan:
    if not (path := edition.twin(language).plan).exists():
        raise UserError(f"A translated twin needs {path}, with its `language`.")
    return read_toml(path, TwinPlan)


def _distinct(rows: list[Row], column: str) -> list[str]:
    return list(dict.fromkeys(tag_of(row, column) for row in rows))
