"""A dataset card's title, and the citation that credits the dataset's authors."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache

from belcb.base.formatting import one_line
from belcb.data.dataset import Dataset
from belcb.data.load import load_dataset
from belcb.data.names import is_shipped

TITLE = "Belarusian CB"
_AUTHORS = "The Belarusian CB contributors"
_YEAR = 2026
_SUBTITLE = "Measuring What Language Models Understand of Belarusian Text"


def is_ours(dataset: Dataset) -> bool:
    """Whether it is a shipped dataset, perhaps after a review. A name alone does not show that."""
    edition = dataset.provenance.name.partition(":")[0]
    groups = {row["group_id"] for row in dataset.test}
    return is_shipped(edition) and not groups.isdisjoint(_shipped_groups(edition))


@cache
def _shipped_groups(edition: str) -> frozenset[str]:
    return frozenset(row["group_id"] for row in load_dataset(edition, download=False).test)


def title_of(datasets: Sequence[Dataset]) -> str:
    """Return the card's title. The first of the datasets is the default config."""
    name = datasets[0].provenance.name
    if not is_ours(datasets[0]):
        return name
    return TITLE if len(datasets) > 1 else f"{TITLE}: {name}"


def citation(datasets: Sequence[Dataset], repo: str) -> str:
    """Return a BibTeX entry. A dataset that names no authors is credited to the repo's owner."""
    owner = repo.rpartition("/")[0]
    authors = []
    for dataset in datasets:
        authors += dataset.provenance.authors or [_AUTHORS if is_ours(dataset) else owner]
    names = [_bibtex_safe(name) for name in dict.fromkeys(authors) if name]
    default = datasets[0]
    if is_ours(default):
        key = "belarusian-cb"
        title = f"{TITLE}: {_SUBTITLE}"
        year = _YEAR
    else:
        key = default.config_name
        title = _bibtex_safe(default.provenance.name)
        year = date.today().year
    fields = {
        "author": " and ".join(f"{{{name}}}" for name in names),
        "title": title,
        "year": year,
        "note": f"Fingerprint of {default.config_name}: {default.fingerprint}",
    }
    lines = (f"  {name} = {{{value}}}," for name, value in fields.items() if value)
    return "\n".join([f"@misc{{{key},", *lines, "}"])


def _bibtex_safe(text: str) -> str:
    """Drop what could end a BibTeX field or its Markdown code block, and escape LaTeX symbols."""
    stripped = re.sub(r"[{}\\`<>~^]", "", one_line(text))
    return re.sub(r"[&%$#_]", r"\\\g<0>", stripped)
