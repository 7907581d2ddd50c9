"""The dataset card, below its metadata. Every figure on it is drawn from the data."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from belcb.analysis.leaderboard import read_results
from belcb.analysis.tables import results_table
from belcb.analysis.wording import escape
from belcb.audit import Audit
from belcb.dataset import CANARY, Dataset
from belcb.resources import SUBMITTED_RESULTS, edition_names
from belcb.results import Result
from belcb.templates import fill, placeholders, template

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["text"] = escape


def card(
    dataset: Dataset, audit: Audit, results: Sequence[Result] | None = None, address: str = ""
) -> str:
    """`results` default to the submitted ones. `address` is the dataset's Hub id, if it has one."""
    if results is None:
        results = read_results(SUBMITTED_RESULTS) if SUBMITTED_RESULTS.is_dir() else []
    provenance = dataset.provenance
    rows = [row for split in dataset.splits.values() for row in split]
    question = "question-commitment" if provenance.recipe == "commitment" else "question"
    shipped = dataset.name if dataset.name in edition_names() else "PATH_OR_HUB_ID"
    return _TEMPLATES.get_template("card.md.j2").render(
        dataset=dataset,
        about=provenance,
        sources=sorted(Counter((row["source"], row["licence"]) for row in rows).items()),
        reviewed=sum(row["review"] != "none" for row in rows),
        prompt=_with_braces("evaluation"),
        question=_with_braces(question),
        address=address or shipped,
        results=results_table(dataset, results),
        audit=audit,
        canary=CANARY,
    )


def _with_braces(name: str) -> str:
    text = template(name)
    return fill(text, {key: f"{{{key}}}" for key in placeholders(text)})
