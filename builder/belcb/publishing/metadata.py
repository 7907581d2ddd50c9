"""A dataset's Hub metadata: the card's YAML, and a LICENSE file where no standard one fits."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from belcb.base.files import write_text
from belcb.base.formatting import one_line
from belcb.data.dataset import DEFAULT_CONFIG, Dataset, Row
from belcb.data.licences import overall_licence
from belcb.publishing.credit import title_of

LICENCE_FILE = "LICENSE"
_OUR_LICENCE = (
    "No single licence covers this dataset. Each row's terms are in its column `licence`."
)
_SIZES = {1_000: "n<1K", 10_000: "1K<n<10K", 100_000: "10K<n<100K"}


def front_matter(
    configs: Mapping[str, Dataset],
    paths: Mapping[str, Mapping[str, Sequence[str]]],
    default_info: Mapping[str, Any],
) -> str:
    """Return the card's YAML, with one line a key or config. `paths` are by config and split."""
    rows = rows_once(configs.values())
    default = next(iter(configs))
    # The Hub takes bare ISO codes as `language`, and those with a script under another key.
    codes = [dataset.provenance.language.partition("-") for dataset in configs.values()]
    scripts = {f"{language}-{script.title()}" for language, _, script in codes if script}
    licence = overall_licence({row["licence"] for row in rows})
    model_made = any(row["writer"] for row in rows)
    size = next((name for limit, name in _SIZES.items() if len(rows) < limit), "100K<n<1M")
    metadata = {
        "pretty_name": one_line(title_of(list(configs.values()))),
        "language": sorted({language for language, _, _ in codes}),
        "language_bcp47": sorted(scripts),
        "license": licence,
        "license_name": "per-row" if licence == "other" else None,
        "license_link": LICENCE_FILE if licence == "other" else None,
        "task_categories": ["text-classification"],
        "task_ids": ["natural-language-inference"],
        "annotations_creators": ["machine-generated" if model_made else "other"],
        "size_categories": [size],
        "dataset_info": dict(default_info),
    }
    # Top-level keys go without the braces of a flow mapping.
    lines = [_flow_yaml({key: value})[1:-1] for key, value in metadata.items() if value]
    lines.append("configs:")
    for config in configs:
        entry: dict[str, Any] = {"config_name": config}
        if config == default and config != DEFAULT_CONFIG:
            entry["default"] = True
        entry["data_files"] = [
            {"split": split, "path": list(files) if len(files) > 1 else files[0]}
            for split, files in paths[config].items()
        ]
        lines.append("- " + _flow_yaml(entry))
    return "\n".join(["---", *lines, "---", ""])


def write_licence(datasets: Iterable[Dataset], folder: Path) -> None:
    """Write each source's terms if the licence is `other`. A user's own file stays as it is."""
    rows = rows_once(datasets)
    path = folder / LICENCE_FILE
    if path.exists() and not is_our_licence(path):
        return
    path.unlink(missing_ok=True)
    if overall_licence({row["licence"] for row in rows}) == "other":
        lines = [
            one_line(f"{source or 'Unnamed source'}, {count} rows: {licence or 'not stated'}")
            for (source, licence), count in terms_of(rows)
        ]
        write_text(path, "\n".join([_OUR_LICENCE, "", *lines, ""]))


def is_our_licence(path: Path) -> bool:
    return path.read_bytes().startswith(_OUR_LICENCE.encode())


def terms_of(rows: Iterable[Row]) -> list[tuple[tuple[str, str], int]]:
    """Count the rows that each source has under each licence."""
    return sorted(Counter((row["source"], row["licence"]) for row in rows).items())


def leaf_datasets(datasets: Iterable[Dataset]) -> list[Dataset]:
    """Replace each dataset that has parts with those parts."""
    return [leaf for dataset in datasets for leaf in dataset.parts or [dataset]]


def rows_once(datasets: Iterable[Dataset]) -> list[Row]:
    """Return all rows, counting a part once even if it is listed beside its whole."""
    leaves = {leaf.fingerprint: leaf for leaf in leaf_datasets(datasets)}
    return [row for dataset in leaves.values() for row in dataset.all_rows]


def _flow_yaml(value: Mapping[str, Any]) -> str:
    settings: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": math.inf}
    return str(yaml.safe_dump(dict(value), default_flow_style=True, **settings)).strip()
