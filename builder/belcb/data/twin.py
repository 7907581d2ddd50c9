"""A twin: an edition's rows with premise and hypothesis in another language or script.

Nothing else changes, so a gap between the two scores comes from the text alone.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from pydantic import BaseModel

from belcb.base.errors import UserError
from belcb.base.files import read_json, read_lines, read_toml
from belcb.base.paths import EditionFolder
from belcb.data.dataset import Dataset, Row
from belcb.data.edition import FORMAT_VERSION, checked, read_frozen
from belcb.data.items import Article
from belcb.data.pinned import PinnedSource, Pointer, is_downloaded, read_articles
from belcb.data.provenance import Funnel
from belcb.data.rows import make_row
from belcb.data.tags import KNOWN_TAGS

LACINKA = "be-latn"


class TwinPlan(BaseModel, extra="forbid"):
    """A translated twin's edition.toml. With `sources`, it takes its premises from their lines."""

    language: str
    translator: str = ""  # Of the lines that name none.
    attribution: list[str] = []
    sources: Sequence[PinnedSource] = ()


class Translation(BaseModel, extra="forbid"):
    """The texts for the original's row `id`. A later line for the same row replaces it."""

    id: str
    premise: str = ""
    pointer: Pointer | None = None
    hypothesis: str
    translator: str = ""
    canary: str = ""


class FrozenTwin(BaseModel):
    """A twin's selection.json. `left_out` gives each group that did not survive, with the cause."""

    format_version: int = FORMAT_VERSION
    fingerprints: dict[str, str] = {}
    validators: list[str] = []
    left_out: dict[str, str] = {}


def twin_names(edition: EditionFolder) -> set[str]:
    return {LACINKA, *(path.parent.name for path in edition.root.glob("twins/*/selection.json"))}


def read_twin(edition: EditionFolder, language: str, *, download: bool = True) -> Dataset:
    folder = edition.twin(language)
    if not folder.selection.exists():
        if language == LACINKA:
            return overlay(edition, language, FrozenTwin(), download=download)[0]
        names = ", ".join(sorted(twin_names(edition)))
        raise UserError(f"{edition.root.name} has no twin '{language}'. Choose from: {names}.")
    frozen = read_json(folder.selection, FrozenTwin, "Restore it.")
    dataset, has_text = overlay(edition, language, frozen, download=download)
    return checked(dataset, frozen.fingerprints, folder, has_text=has_text)


def overlay(
    edition: EditionFolder, language: str, frozen: FrozenTwin, *, download: bool = True
) -> tuple[Dataset, bool]:
    """Build the twin from its current files, and say whether it has its premises' text."""
    original = read_frozen(edition, download=download and language == LACINKA)
    provenance = original.provenance.model_copy(deep=True)
    rows = original.all_rows
    if language == LACINKA:
        has_text = original.has_text
        texts = _transliterated(rows)
        method = "transliterated into Łacinka by the belorthography library"
    else:
        folder = edition.twin(language)
        plan = read_toml(folder.plan, TwinPlan)
        has_text = download or not plan.sources or is_downloaded(plan.sources)
        articles = read_articles(plan.sources) if has_text else {}
        paths = sorted(folder.candidates.glob("*.jsonl"))
        lines = {line.id: line for path in paths for line in read_lines(path, Translation)}
        texts = _translated(lines, rows, articles, frozen.validators)
        translators = {line.translator or plan.translator for line in lines.values()}
        method = f"model-translated into {plan.language}, and judged blind again"
        provenance.translator = ", ".join(sorted(translators))
        provenance.validators = frozen.validators
        provenance.attribution += plan.attribution
    splits = {}
    for name, split in original.splits.items():
        if twin_rows := _rows(split, texts, frozen.left_out, provenance.question, language):
            splits[name] = twin_rows
    provenance.description = f"The items of {provenance.name}, {method}. {provenance.description}"
    provenance.name = f"{provenance.name}:{language}"
    provenance.language = language
    provenance.original = original.fingerprint
    provenance.readings = []
    provenance.review = {}
    provenance.tags += [KNOWN_TAGS["language"], KNOWN_TAGS["original_id"]]
    provenance.funnel = _funnel(rows, splits, frozen.left_out)
    return Dataset(splits, provenance), has_text


def _funnel(
    original_rows: Sequence[Row], splits: Mapping[str, list[Row]], left_out: Mapping[str, str]
) -> Funnel:
    group_ids = (row["group_id"] for row in original_rows)
    dropped = Counter(left_out[group_id] for group_id in group_ids if group_id in left_out)
    selected = {name: len(rows) for name, rows in splits.items()}
    written = dropped.total() + sum(selected.values())
    return Funnel(written=written, dropped=dict(sorted(dropped.items())), selected=selected)


def _rows(
    rows: Sequence[Row],
    texts: Mapping[str, Mapping[str, str]],
    left_out: Collection[str],
    question: str,
    language: str,
) -> list[Row]:
    """The twin's rows, for the groups that have a text for every row and are not left out."""
    incomplete = {row["group_id"] for row in rows if row["id"] not in texts}
    twin_rows: list[Row] = []
    for row in rows:
        if row["group_id"] in incomplete or row["group_id"] in left_out:
            continue
        marks = {"id": f"{row['id']}-{language}", "original_id": row["id"], "language": language}
        columns = {**row, **texts[row["id"]], **marks, "review": "none"}
        twin_rows.append(make_row(len(twin_rows), question, columns))
    return twin_rows


def _translated(
    latest: Mapping[str, Translation],
    rows: Sequence[Row],
    articles: Mapping[str, Article],
    validators: list[str],
) -> dict[str, dict[str, str]]:
    """The columns that a translation replaces, by the id of the original row."""
    texts = {}
    for row in rows:
        if line := latest.get(row["id"]):
            columns = {"premise": line.premise, "hypothesis": line.hypothesis}
            if line.pointer and articles:
                columns["premise"] = line.pointer.text(articles, row["article_id"], line.id)
                columns["url"] = articles[row["article_id"]].origin.url
            texts[line.id] = columns | {"validator": ", ".join(validators)}
    return texts


def _transliterated(rows: Sequence[Row]) -> dict[str, dict[str, str]]:
    from belorthography import Orthography, convert

    latin = cache(lambda text: convert(text, Orthography.OFFICIAL, Orthography.LATIN))
    return {
        row["id"]: {"premise": latin(row["premise"]), "hypothesis": latin(row["hypothesis"])}
        for row in rows
    }
