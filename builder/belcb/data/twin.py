"""A twin: an edition's rows with premise and hypothesis in another language or script.

Nothing else changes, so a gap between the two scores comes from the text alone.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache

from pydantic import BaseModel

from belcb.base.errors import UserError
from belcb.base.files import read_json, read_lines, read_toml
from belcb.base.paths import EditionFolder
from belcb.data.dataset import Dataset, Row
from belcb.data.edition import FORMAT_VERSION, checked, read_frozen
from belcb.data.items import Article
from belcb.data.pinned import PinnedSource, Pointer, at_hand, read_articles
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
    """The twin that its files give now, and whether its premises are at hand."""
    original = read_frozen(edition, download=download and language == LACINKA)
    about = original.provenance.model_copy(deep=True)
    rows = original.all_rows
    if language == LACINKA:
        has_text, latin = original.has_text, _transliterator()
        texts = {
            r["id"]: {"premise": latin(r["premise"]), "hypothesis": latin(r["hypothesis"])}
            for r in rows
        }
        made = "transliterated into Łacinka by the belorthography library"
    else:
        plan = read_toml(edition.twin(language).plan, TwinPlan)
        has_text = download or not plan.sources or at_hand(plan.sources)
        articles = read_articles(plan.sources) if has_text else {}
        paths = sorted(edition.twin(language).candidates.glob("*.jsonl"))
        lines = {line.id: line for path in paths for line in read_lines(path, Translation)}
        texts = _translated(lines, rows, articles, frozen.validators)
        translators = {line.translator or plan.translator for line in lines.values()}
        made = f"model-translated into {plan.language}, and judged blind again"
        about.translator, about.validators = ", ".join(sorted(translators)), frozen.validators
        about.attribution += plan.attribution
    splits = {
        name: kept
        for name, split in original.splits.items()
        if (kept := _rows(split, texts, frozen.left_out, about.question, language))
    }
    about.description = f"The items of {about.name}, {made}. {about.description}"
    about.name, about.language = f"{about.name}:{language}", language
    about.original, about.readings, about.review = original.fingerprint, [], {}
    about.tags += [KNOWN_TAGS["language"], KNOWN_TAGS["original_id"]]
    lost = [frozen.left_out[r["group_id"]] for r in rows if r["group_id"] in frozen.left_out]
    selected = {name: len(split) for name, split in splits.items()}
    dropped = {cause: lost.count(cause) for cause in sorted(set(lost))}
    about.funnel = Funnel(
        written=len(lost) + sum(selected.values()), dropped=dropped, selected=selected
    )
    return Dataset(splits, about), has_text


def _rows(
    rows: Sequence[Row],
    texts: Mapping[str, Mapping[str, str]],
    left_out: Collection[str],
    question: str,
    language: str,
) -> list[Row]:
    partial = {row["group_id"] for row in rows if row["id"] not in texts}
    kept = (r for r in rows if r["group_id"] not in partial and r["group_id"] not in left_out)
    return [
        make_row(index, question, {**row, **texts[row["id"]], **marks, "review": "none"})
        for index, row in enumerate(kept)
        for marks in [
            {"id": f"{row['id']}-{language}", "original_id": row["id"], "language": language}
        ]
    ]


def _translated(
    latest: Mapping[str, Translation],
    rows: Sequence[Row],
    articles: Mapping[str, Article],
    readers: list[str],
) -> dict[str, dict[str, str]]:
    texts = {}
    for row in rows:
        if line := latest.get(row["id"]):
            own = {"premise": line.premise, "hypothesis": line.hypothesis}
            if line.pointer and articles:
                own["premise"] = line.pointer.text(articles, row["article_id"], line.id)
                own["url"] = articles[row["article_id"]].origin.url
            texts[line.id] = own | {"validator": ", ".join(readers)}
    return texts


def _transliterator() -> Callable[[str], str]:
    from belorthography import Orthography, convert

    return cache(lambda text: convert(text, Orthography.OFFICIAL, Orthography.LATIN))
