"""Which results may stand in one table, and how they compare."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

from belcb.analysis.entries import ALL_ORDERS, Entry, baselines, from_result, mismatch
from belcb.analysis.intervals import ALPHA, Difference, holm, paired
from belcb.dataset import Dataset, Row
from belcb.errors import UserError
from belcb.results import Result, is_lightevals, read_result


@dataclass(frozen=True)
class Gap:
    """`ahead` minus `behind` in accuracy. `p_holm` allows for all the pairs of the board."""

    ahead: Entry
    behind: Entry
    difference: Difference
    p_holm: float | None

    @property
    def real(self) -> bool:
        return self.p_holm is not None and self.p_holm < ALPHA


@dataclass(frozen=True, eq=False)
class Board:
    """Runs on the same rows of one dataset under one prompt version, best first."""

    dataset: Dataset
    prompt_version: str
    rows: list[Row]
    runs: list[Entry]

    @property
    def partial(self) -> bool:
        return len(self.rows) < len(self.dataset.test)

    @property
    def title(self) -> str:
        extent = f", partial runs on {len(self.rows)} items" if self.partial else ""
        return f"{self.dataset.name}{extent}"

    @property
    def models(self) -> list[Entry]:
        return [entry for entry in self.runs if not entry.baseline]

    @cached_property
    def baselines(self) -> list[Entry]:
        blind = [entry for entry in self.runs if entry.baseline]
        return _best_first([*blind, *baselines(self.rows, self.dataset)])

    @cached_property
    def gaps(self) -> list[Gap]:
        pairs = list(combinations(self.runs, 2))
        found = [paired(ahead.right, behind.right, ahead.clusters) for ahead, behind in pairs]
        adjusted = holm([1.0 if gap.p_value is None else gap.p_value for gap in found])
        return [
            Gap(*pair, gap, None if gap.p_value is None else p_holm)
            for pair, gap, p_holm in zip(pairs, found, adjusted, strict=True)
        ]

    def rank(self, entry: Entry) -> int | None:
        """One more than the number of models that are really ahead. A baseline has no rank."""
        if entry.baseline:
            return None
        return 1 + sum(g.real and g.behind is entry and not g.ahead.baseline for g in self.gaps)

    @cached_property
    def most_missed(self) -> list[tuple[Row, int]]:
        """The rows that more than half of the models get wrong, with how many do."""
        misses = [sum(not e.right[at] for e in self.models) for at in range(len(self.rows))]
        found = [
            pair for pair in zip(self.rows, misses, strict=True) if 2 * pair[1] > len(self.models)
        ]
        return sorted(found, key=lambda pair: -pair[1])


def read_results(folder: Path) -> list[Result]:
    """Every result file in a folder and its subfolders. A missing folder has none."""
    paths = sorted(folder.rglob("*.[jJ][sS][oO][nN]"))
    return [
        read_result(path)
        for path in paths
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not is_lightevals(path)
    ]


def boards(dataset: Dataset, results: Sequence[Result]) -> list[Board]:
    """The boards for the results that were measured on this dataset, full runs first.

    Of two results of the same run, the earlier in `results` stays.
    """
    fingerprint = dataset.fingerprint
    tables: dict[tuple[str, tuple[int, ...]], dict[str, Entry]] = defaultdict(dict)
    for result in (result for result in results if result.dataset.fingerprint == fingerprint):
        if fault := mismatch(result, dataset):
            raise UserError(f"The result of {result.model} is damaged: {fault}. Run it again.")
        entry = from_result(result, dataset)
        indices = tuple(answer.row["index"] for answer in entry.answers)
        tables[result.prompt_version, indices].setdefault(entry.title, entry)
    found = []
    for (version, _), entries in tables.items():
        runs = _best_first(_without_repeats(list(entries.values())))
        found.append(Board(dataset, version, [answer.row for answer in runs[0].answers], runs))
    return sorted(found, key=lambda b: (-len(b.rows), -len(b.runs), b.prompt_version))


def _without_repeats(entries: list[Entry]) -> list[Entry]:
    """A run under all orders holds the plain run, so a plain one with its answers adds nothing."""
    held = [
        (entry.name, tuple(tag for tag in entry.setup if tag != ALL_ORDERS), entry.labels)
        for entry in entries
        if ALL_ORDERS in entry.setup
    ]
    return [entry for entry in entries if (entry.name, entry.setup, entry.labels) not in held]


def _best_first(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda e: (-e.scores.accuracy.value, -e.scores.f1.value, e.title))
