"""The dataset card and a page for each config. Every figure is computed from the data."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from belcb.base.errors import UserError
from belcb.base.formatting import escape
from belcb.base.paths import HUB_REPO, SUBMITTED_RESULTS
from belcb.base.templates import fill, placeholders, text_templates
from belcb.building.audit import Audit
from belcb.data.core import is_core
from belcb.data.dataset import CANARY, DEFAULT_CONFIG, Dataset, Row, tag_of
from belcb.data.items import LABELS, Label
from belcb.data.licences import overall_licence
from belcb.data.names import is_shipped
from belcb.data.twin import LACINKA
from belcb.evaluation.prompt import load_prompt
from belcb.evaluation.results.record import Result, results_by_key
from belcb.publishing.credit import citation, is_ours, title_of
from belcb.publishing.metadata import leaf_datasets, rows_once, terms_of
from belcb.publishing.store import ABOUT, README
from belcb.publishing.tables import EDITIONS, TIERS, Tables
from belcb.publishing.verify import verified
from belcb.recipes import recipe_of
from belcb.report.boards import LANGUAGES

# The audit's checks that show what the labels depend on, from the whole text to none of it.
_EVIDENCE = ("agreement", "ablated_reading", "ablation", "premise_blind")

TEMPLATES = text_templates(Path(__file__).parent)
TEMPLATES.filters["text"] = escape
# At the start of a line or of a list item, these would open a heading, a list or a rule.
TEMPLATES.filters["line"] = lambda text: re.sub(
    r"^(\d*)([#+-]|[.)](?= |$))", r"\1\\\2", escape(text)
)


def workspace_pages(dataset: Dataset, audit: Audit, spec: str = "") -> dict[str, str]:
    """Render a built dataset's pages, with the submitted results. `spec` names what was built."""
    # Reviews change an edition's rows, and its name then stands for other items.
    shipped = is_shipped(spec) and not dataset.provenance.applied_review
    results = []
    for result in results_by_key(SUBMITTED_RESULTS / dataset.config_name).values():
        with suppress(UserError):  # `belcb submit --check` reports invalid files.
            results.append(verified(result, dataset))
    address = spec if shipped else "PATH_OR_HUB_ID"
    return _pages({DEFAULT_CONFIG: (dataset, audit)}, results, address, loads_as="")


def repository_pages(
    editions: Sequence[tuple[Dataset, Audit]], results: Sequence[Result], address: str
) -> dict[str, str]:
    """Render the card and each config's page, by path. `address` is a Hub id or a folder name."""
    configs = {dataset.config_name: (dataset, audit) for dataset, audit in editions}
    return _pages(configs, results, address, loads_as=address)


def _pages(
    configs: Mapping[str, tuple[Dataset, Audit]],
    results: Sequence[Result],
    address: str,
    loads_as: str,
) -> dict[str, str]:
    datasets = {config: dataset for config, (dataset, _) in configs.items()}
    tables = Tables(results, list(datasets.values()))
    config_by_fingerprint = {dataset.fingerprint: config for config, dataset in datasets.items()}
    failed_audits = {
        config: audit.verdict for config, (_, audit) in configs.items() if not audit.passed
    }
    pages = {README: _card(datasets, failed_audits, tables, address, loads_as)}
    for config, (dataset, audit) in configs.items():
        pages[f"{ABOUT}/{config}.md"] = _about(dataset, audit, tables, config_by_fingerprint)
    return pages


def _card(
    configs: Mapping[str, Dataset],
    failed_audits: Mapping[str, str],
    tables: Tables,
    address: str,
    loads_as: str,
) -> str:
    datasets = list(configs.values())
    default = datasets[0]
    rows = rows_once(datasets)
    originals = [dataset for dataset in datasets if not dataset.provenance.original]
    described = leaf_datasets(originals or datasets)
    provenances = [dataset.provenance for dataset in described]
    questions = [_question(part) for part in leaf_datasets([default])]
    repo = loads_as if HUB_REPO.fullmatch(loads_as) else ""
    example = min(default.test, key=_example_rank)
    limits = [(about.name, (*about.limits, *about.warnings)) for about in provenances]
    credits = [
        (part.provenance.name.partition(":")[0], part.provenance.attribution)
        for part in leaf_datasets(datasets)
    ]
    return TEMPLATES.get_template("card.md.j2").render(
        title=title_of(datasets),
        is_ours=is_ours(default),
        is_core=is_core(default),
        configs=configs,
        failed_audits=failed_audits,
        twins=_twins(configs),
        default=default,
        address=address,
        loads_as=loads_as,
        repo=repo,
        model_made=any(row["writer"] for row in rows),
        writers=_models(name for about in provenances for name in about.writers),
        validators=_models(name for about in provenances for name in about.validators),
        reviewed=any(map(_is_reviewed, described)),
        restored=any(about.review.get("groups_restored") for about in provenances),
        example=example,
        translation=_english_translation(example, rows),
        prompt=_with_braces(load_prompt().text),
        question=questions[0],
        questions_differ=len({*questions, *map(_question, described)}) > 1,
        tiers=tables.draw(TIERS),
        editions=tables.draw(EDITIONS) if len(originals) > 1 else "",
        limits=_merge_lines(limits),
        licence=overall_licence({row["licence"] for row in rows}),
        attribution=_merge_lines(credits),
        abouts=provenances,
        canary=CANARY if all(row["canary"] == CANARY for row in rows) else "",
        citation=citation(datasets, repo),
    )


def _about(
    dataset: Dataset, audit: Audit, tables: Tables, config_by_fingerprint: Mapping[str, str]
) -> str:
    rows = dataset.all_rows
    labels = Counter(row["label"] for row in dataset.test)
    articles = sum(len({row["article_id"] for row in split}) for split in dataset.splits.values())
    evidence = [check for check in audit.checks if check.key in _EVIDENCE]
    return TEMPLATES.get_template("about.md.j2").render(
        dataset=dataset,
        about=dataset.provenance,
        recipe=recipe_of(dataset),
        original=config_by_fingerprint.get(dataset.provenance.original),
        groups=len({row["group_id"] for row in rows}),
        labels={label.value: labels[label] for label in LABELS},
        splits_apart=articles == len({row["article_id"] for row in rows}),
        evidence=sorted(evidence, key=lambda check: _EVIDENCE.index(check.key)),
        question=_question(dataset),
        results=tables.draw(dataset.config_name),
        audit=audit,
        sources=terms_of(rows),
    )


def _english_translation(original: Row, rows: Iterable[Row]) -> Row | None:
    for row in rows:
        if tag_of(row, "language") == "en" and tag_of(row, "original_id") == original["id"]:
            return row
    return None


def _example_rank(row: Row) -> tuple[bool, int]:
    """Rank short items whose text settles the hypothesis first: they make the best examples."""
    return row["label"] == Label.NEUTRAL, len(row["premise"] + row["hypothesis"])


def _twins(configs: Mapping[str, Dataset]) -> dict[str, list[str]]:
    """Group the twins' configs under a heading that says how they were made."""
    twins = defaultdict(list)
    for config, dataset in configs.items():
        if dataset.provenance.original:
            language = dataset.provenance.language
            method = "Transliterated" if language == LACINKA else "Model-translated"
            twins[f"{method} into {LANGUAGES.get(language, language)}"].append(config)
    return twins


def _merge_lines(lines_by_dataset: Iterable[tuple[str, Iterable[str]]]) -> list[str]:
    """List each line once. A line that only some datasets have is prefixed with their names."""
    owners: dict[str, dict[str, None]] = defaultdict(dict)  # The inner dict is an ordered set.
    all_names = set()
    for name, lines in lines_by_dataset:
        all_names.add(name)
        for line in lines:
            owners[line][name] = None
    return [
        line if names.keys() == all_names else f"{', '.join(names)}: {line}"
        for line, names in owners.items()
    ]


def _is_reviewed(dataset: Dataset) -> bool:
    review = dataset.provenance.review
    has_imports = bool(review) and review.get("imports") != 0
    return has_imports or any(row["review"] != "none" for row in dataset.all_rows)


def _question(dataset: Dataset) -> str:
    return _with_braces(dataset.provenance.question or recipe_of(dataset).question)


def _with_braces(text: str) -> str:
    """Show each placeholder of a template as `{name}`."""
    return fill(text, {key: f"{{{key}}}" for key in placeholders(text)})


def _models(names: Iterable[str]) -> list[str]:
    """List the distinct models, without the `exchange:` prefix that means nothing to a visitor."""
    return list(dict.fromkeys(name.removeprefix("exchange:") for name in names))
