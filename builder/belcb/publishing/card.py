"""The dataset card, below its metadata. Every figure on it is drawn from the data."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from belcb.analysis.leaderboard import read_results
from belcb.analysis.tables import results_table
from belcb.analysis.wording import escape
from belcb.audit import Audit
from belcb.dataset import CANARY, Dataset
from belcb.items import LABELS
from belcb.publishing.licences import overall_licence
from belcb.publishing.metadata import config_name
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
# At the start of a line or of a list item, these would open a heading, a list or a rule.
_TEMPLATES.filters["line"] = lambda text: re.sub(
    r"^(\d*)([#+-]|[.)](?= |$))", r"\1\\\2", escape(text)
)


def card(dataset: Dataset, audit: Audit, spec: str = "") -> str:
    """The card of a workspace's dataset, with the submitted results. `spec` is what was built."""
    # Reviews change an edition's rows, and its name then stands for other items.
    shipped = spec in edition_names() and not dataset.provenance.review
    results = read_results(SUBMITTED_RESULTS)
    return _part(dataset, audit, results, spec if shipped else "PATH_OR_HUB_ID", [dataset])


def repository_card(
    editions: Sequence[tuple[Dataset, Audit]], results: Sequence[Result], repo: str
) -> str:
    """One part for each edition, the default one first. What they share is said once."""
    datasets = [dataset for dataset, _ in editions]
    addresses = [repo, *(f"{repo}:{config_name(dataset)}" for dataset in datasets[1:])]
    return "".join(
        _part(dataset, audit, results, address, datasets, repo)
        for (dataset, audit), address in zip(editions, addresses, strict=True)
    )


def _part(
    dataset: Dataset,
    audit: Audit,
    results: Sequence[Result],
    address: str,
    editions: Sequence[Dataset],
    repo: str = "",
) -> str:
    provenance = dataset.provenance
    rows = [row for split in dataset.splits.values() for row in split]
    question = "question-commitment" if provenance.recipe == "commitment" else "question"
    labels = Counter(row["label"] for row in dataset.test)
    articles = sum(len({row["article_id"] for row in split}) for split in dataset.splits.values())
    return _TEMPLATES.get_template("card.md.j2").render(
        dataset=dataset,
        about=provenance,
        editions={config_name(edition): edition for edition in editions},
        config=config_name(dataset),
        first=dataset is editions[0],
        last=dataset is editions[-1],
        repo=repo,
        labels={label.value: labels[label] for label in LABELS},
        splits_apart=articles == len({row["article_id"] for row in rows}),
        model_made=any(row["writer"] for row in rows),
        sources=sorted(Counter((row["source"], row["licence"]) for row in rows).items()),
        licence=overall_licence({row["licence"] for row in rows}),
        reviewed=sum(row["review"] != "none" for row in rows),
        prompt=_with_braces("evaluation"),
        question=_with_braces(question),
        address=address,
        results=results_table(dataset, results),
        audit=audit,
        canary=CANARY,
    )


def _with_braces(name: str) -> str:
    text = template(name)
    return fill(text, {key: f"{{{key}}}" for key in placeholders(text)})
