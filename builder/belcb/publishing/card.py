"""The dataset card, below its metadata. Every figure on it is drawn from the data."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import jinja2

from belcb.analysis.markdown import results_table
from belcb.audit import Audit
from belcb.corpus.licences import overall_licence
from belcb.dataset import CANARY, Dataset
from belcb.errors import UserError
from belcb.evaluation.prompt import load_prompt
from belcb.formatting import escape
from belcb.items import LABELS
from belcb.paths import SUBMITTED_RESULTS, edition_names
from belcb.recipes import recipe_of
from belcb.results import Result, results_by_key
from belcb.submit.store import verified
from belcb.templates import fill, placeholders, template

# The audit's checks that show what the labels hang on, from the whole text to none of it.
_EVIDENCE = ("agreement", "ablated_reading", "ablation", "premise_blind")

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters["text"] = escape
# At the start of a line or of a list item, these would open a heading, a list or a rule.
TEMPLATES.filters["line"] = lambda text: re.sub(
    r"^(\d*)([#+-]|[.)](?= |$))", r"\1\\\2", escape(text)
)


def card(dataset: Dataset, audit: Audit, spec: str = "") -> str:
    """The card of a workspace's dataset, with the submitted results. `spec` is what was built."""
    # Reviews change an edition's rows, and its name then stands for other items.
    shipped = spec.partition(":")[0] in edition_names() and not dataset.provenance.applied_review
    results = []
    for result in results_by_key(SUBMITTED_RESULTS / dataset.config_name).values():
        with suppress(UserError):  # It is `belcb submit --check` that names an unsound file.
            results.append(verified(result, dataset))
    return _part(dataset, audit, results, spec if shipped else "PATH_OR_HUB_ID", [dataset])


def repository_card(
    editions: Sequence[tuple[Dataset, Audit]], results: Sequence[Result], repo: str
) -> str:
    """One part for each edition, the default one first. What they share is said once."""
    datasets = [dataset for dataset, _ in editions]
    addresses = [repo, *(f"{repo}:{dataset.config_name}" for dataset in datasets[1:])]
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
    rows = dataset.all_rows
    recipe = recipe_of(dataset)
    labels = Counter(row["label"] for row in dataset.test)
    articles = sum(len({row["article_id"] for row in split}) for split in dataset.splits.values())
    evidence = [check for check in audit.checks if check.key in _EVIDENCE]
    return TEMPLATES.get_template("card.md.j2").render(
        dataset=dataset,
        # What a twin shares with its original is said there.
        original=next((d for d in editions if d.fingerprint == provenance.original), None),
        groups=len({row["group_id"] for row in rows}),
        evidence=sorted(evidence, key=lambda check: _EVIDENCE.index(check.key)),
        about=provenance,
        editions={edition.config_name: edition for edition in editions},
        config=dataset.config_name,
        first=dataset is editions[0],
        last=dataset is editions[-1],
        repo=repo,
        labels={label.value: labels[label] for label in LABELS},
        splits_apart=articles == len({row["article_id"] for row in rows}),
        model_made=any(row["writer"] for row in rows),
        sources=sorted(Counter((row["source"], row["licence"]) for row in rows).items()),
        licence=overall_licence({row["licence"] for row in rows}),
        reviewed=sum(row["review"] != "none" for row in rows),
        prompt=_with_braces(load_prompt().text),
        question=_with_braces(provenance.question or recipe.question),
        recipe=recipe,
        address=address,
        results=results_table(dataset, results),
        audit=audit,
        canary=CANARY,
    )


def _with_braces(name: str) -> str:
    text = template(name)
    return fill(text, {key: f"{{{key}}}" for key in placeholders(text)})
