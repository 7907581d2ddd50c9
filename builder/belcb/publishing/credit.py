"""Whose dataset a card describes: its title, and the citation that credits its authors."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache

from belcb.base.formatting import one_line
from belcb.data.dataset import Dataset
from belcb.data.load import load_dataset
from belcb.data.names import is_shipped

TITLE = "Belarusian CB"
_AUTHORS, _YEAR = "The Belarusian CB contributors", 2026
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
    """The first of the datasets is the default."""
    name = datasets[0].provenance.name
    if not is_ours(datasets[0]):
        return name
    return TITLE if len(datasets) > 1 else f"{TITLE}: {name}"


def citation(datasets: Sequence[Dataset], repo: str) -> str:
    """In BibTeX. A dataset that names no authors is credited to its repository's owner."""
    authors, owner = [], repo.rpartition("/")[0]
    for dataset in datasets:
        authors += dataset.provenance.authors or [_AUTHORS if is_ours(dataset) else owner]
    names = [_plain(name) for name in dict.fromkeys(authors) if name]
    if is_ours(default := datasets[0]):
        key, title, year = "belarusian-cb", f"{TITLE}: {_SUBTITLE}", _YEAR
    else:
        key, title, year = default.config_name, _plain(default.provenance.name), date.today().year
    fields = {
        "author": " and ".join(f"{{{name}}}" for name in names),
        "title": title,
        "year": year,
        "note": f"Fingerprint of {default.config_name}: {default.fingerprint}",
    }
    lines = (f"  {name} = {{{value}}}," for name, value in fields.items() if value)
    return "\n".join([f"@misc{{{key},", *lines, "}"])


def _plain(text: str) -> str:
    """Text that cannot end its field, or the block of code that it stands in."""
    return re.sub(r"[&%$#_]", r"\\\g<0>", re.sub(r"[{}\\`<>~^]", "", one_line(text)))
