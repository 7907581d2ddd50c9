"""The leaderboard: which runs may share a table, and how they compare."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from belcb.base.formatting import Phrase
from belcb.base.statistics import ALPHA, Difference, Estimate, holm, paired
from belcb.data.core import is_core
from belcb.data.dataset import Dataset, Row
from belcb.data.tags import Tag
from belcb.data.twin import LACINKA
from belcb.evaluation.options import DEFAULT_METHOD, DEFAULT_PROMPT
from belcb.evaluation.prompt import prompt_version
from belcb.report import baselines, diagnostics, model_info
from belcb.report.entries import ALL_ORDERS, Entry, told_apart

TRIAL = Phrase("This is a trial set. For the score: belcb eval MODEL --dataset core")
LANGUAGES = {"en": Phrase("English"), "ru": Phrase("Russian"), LACINKA: Phrase("Łacinka")}
DAGGER = "†"
INVOLVEMENT = Phrase(
    "This model or its family wrote or validated the items, which favours it. Given the premise, "
    "a model like the validator scores near 100% by construction."
)


@dataclass(frozen=True)
class Gap:
    """One run's lead over another in accuracy. `p_holm` allows for all the board's pairs."""

    ahead: Entry
    behind: Entry
    difference: Difference
    p_holm: float | None

    @property
    def significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < ALPHA


@dataclass(frozen=True, eq=False)
class Board:
    """Runs on the same rows of one dataset, best first. `key` names its exported files.

    `prompt_version` is that of the default prompt. A run under another is tagged with it.
    """

    dataset: Dataset
    prompt_version: str
    rows: list[Row]
    runs: list[Entry]
    key: str = ""

    @property
    def partial(self) -> bool:
        return len(self.rows) < len(self.dataset.test)

    @property
    def title(self) -> str:
        name, count, about = self.dataset.name, len(self.rows), self.dataset.provenance
        if about.original and about.language in LANGUAGES:
            original = name.removesuffix(f":{about.language}")
            name = Phrase("{name} in {language}", name=original, language=LANGUAGES[about.language])
        name = Phrase("{name} (trial set)", name=name) if about.trial else name
        partial = Phrase("{name}, partial runs on {count} items", name=name, count=count)
        return partial if self.partial else name

    @cached_property
    def caption(self) -> str:
        count, total = len(self.rows), len(self.dataset.test)
        part = Phrase("partial runs on {count} of {total}", count=count, total=total)
        asked = (entry.result for entry in self.runs if entry.result and entry.reads_prompt)
        ways = {r.prompt_version: f"{r.setup.prompt}, {r.setup.method}" for r in asked}
        named = (
            [f"{version} ({way})" for version, way in ways.items()] if len(ways) > 1 else [*ways]
        )
        return Phrase(
            "Dataset {name}, {extent} items, fingerprint {fingerprint}, prompt version {versions}.",
            name=self.dataset.name,
            extent=part if self.partial else total,
            fingerprint=self.dataset.fingerprint,
            versions=tuple(sorted(named or [self.prompt_version])),
        )

    @property
    def models(self) -> list[Entry]:
        return [entry for entry in self.runs if not entry.baseline]

    @cached_property
    def shortcuts(self) -> list[baselines.Baseline]:
        return baselines.shortcuts(self.dataset)

    @cached_property
    def baselines(self) -> list[Entry]:
        blind = [entry for entry in self.runs if entry.baseline]
        ways = [*self.shortcuts, baselines.majority(self.rows, self.dataset)]
        others = told_apart([*filter(None, (way.on(self.rows, self.dataset) for way in ways))])
        return _best_first([*blind, *others])

    @cached_property
    def reader(self) -> Estimate | None:
        """How often a fresh model gave the label, on the sample that it read."""
        entry = baselines.fresh_reader(self.dataset).on(self.rows, self.dataset)
        return entry.accuracy if entry and not self.partial else None

    @property
    def is_core(self) -> bool:
        return is_core(self.dataset) and not self.partial

    @property
    def human(self) -> Estimate | None:
        """How often native speakers gave the label, on the random sample that they reviewed."""
        found = self.dataset.provenance.review.get("agreement")
        fields = Estimate.__annotations__
        return Estimate(*map(found.get, fields)) if found and not self.partial else None

    @cached_property
    def slices(self) -> dict[Tag, dict[str, list[int]]]:
        return diagnostics.slices(self.rows, self.dataset)

    @cached_property
    def majorities(self) -> dict[str, dict[str, tuple[str, float]]]:
        return diagnostics.majorities(self.rows, self.dataset)

    @cached_property
    def not_run(self) -> list[model_info.NotRun]:
        results = [entry.result for entry in self.models if entry.result]
        return [] if self.partial else model_info.not_run(results)

    @cached_property
    def gaps(self) -> list[Gap]:
        pairs = list(combinations(self.runs, 2))
        found = [paired(ahead.right, behind.right, ahead.clusters) for ahead, behind in pairs]
        adjusted = holm([gap.p_value for gap in found])
        return [Gap(*pair, gap, p) for pair, gap, p in zip(pairs, found, adjusted, strict=True)]

    def rank(self, entry: Entry) -> int | None:
        """One more than the number of ranked models that are really ahead.

        A baseline, a constant answer and a run without answers have no rank.
        """
        ahead = (gap.ahead for gap in self.gaps if gap.behind is entry and gap.significant)
        return 1 + sum(map(_ranked, ahead)) if _ranked(entry) else None

    @cached_property
    def most_missed(self) -> list[tuple[Row, int]]:
        """The rows that more than half of the models get wrong, with how many do."""
        models = self.models
        misses = [(row, sum(not e.right[at] for e in models)) for at, row in enumerate(self.rows)]
        return sorted((pair for pair in misses if 2 * pair[1] > len(models)), key=lambda p: -p[1])

    @cached_property
    def curves(self) -> dict[str, dict[int, Estimate]]:
        """Accuracy by step, for each training run that was scored in one way at several steps."""
        runs: dict[Hashable, dict[int, Entry]] = defaultdict(dict)
        for entry in self.runs:
            if entry.result and entry.checkpoint:
                (name, step), spec = entry.checkpoint, entry.result.spec
                loaded = spec.model.dtype, spec.model.quantized, spec.model.chat_template
                runs[name, loaded, spec.prompt_version, spec.setup, entry.method][step] = entry
        curves, lines = [steps for steps in runs.values() if len(steps) > 1], []
        for first, *rest in (steps.values() for steps in curves):
            shared = tuple(tag for tag in first.setup if all(tag in e.setup for e in rest))
            lines.append(replace(first, name=(first.checkpoint or (first.name,))[0], setup=shared))
        return {
            line.title: {step: steps[step].accuracy for step in sorted(steps)}
            for line, steps in zip(told_apart(lines), curves, strict=True)
        }


def arrange(entries: Sequence[Entry]) -> list[Board]:
    """The boards for one dataset's runs, full runs first. Of two that are one run, the first stays.

    An old or edited text of the default prompt has no name to be tagged with, so it gets a board.
    """
    default = {
        entry: result.prompt_version
        for entry in entries
        if (result := entry.result)
        and (result.setup.prompt, result.setup.method) == (DEFAULT_PROMPT, DEFAULT_METHOD)
    }
    counts, current = Counter(default.values()), prompt_version()
    main = max(counts, key=lambda version: (version == current, counts[version]), default=current)
    tables: dict[tuple[str, tuple[int, ...]], dict[Hashable, Entry]] = defaultdict(dict)
    for entry in entries:
        rows = tuple(answer.row["index"] for answer in entry.answers)
        tables[default.get(entry, main), rows].setdefault(
            entry.result and entry.result.spec.key, entry
        )
    found = []
    for (version, _), table in tables.items():
        runs = _best_first(told_apart(_without_repeats(list(table.values()))))
        rows_asked = [answer.row for answer in runs[0].answers]
        found.append(Board(runs[0].dataset, version, rows_asked, runs))
    return sorted(found, key=lambda b: (-len(b.rows), b.prompt_version != main, b.prompt_version))


def _without_repeats(entries: list[Entry]) -> list[Entry]:
    """A run under all orders holds the plain run, so a plain one with its answers adds nothing."""
    held = [(entry.identity, entry.labels) for entry in entries if ALL_ORDERS in entry.setup]
    return [e for e in entries if ALL_ORDERS in e.setup or (e.identity, e.labels) not in held]


def _ranked(entry: Entry) -> bool:
    return not entry.baseline and not entry.constant and entry.no_answer.value < 1


def _best_first(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda e: (-e.scores.accuracy.value, -e.scores.f1.value, e.title))
