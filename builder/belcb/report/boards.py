"""The leaderboard: which runs may share a table, and how they compare."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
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
from belcb.report.entries import ALL_ORDERS, Entry, with_unique_titles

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
        name = self.dataset.name
        provenance = self.dataset.provenance
        if provenance.original and provenance.language in LANGUAGES:
            original = name.removesuffix(f":{provenance.language}")
            language = LANGUAGES[provenance.language]
            name = Phrase("{name} in {language}", name=original, language=language)
        if provenance.trial:
            name = Phrase("{name} (trial set)", name=name)
        if self.partial:
            name = Phrase("{name}, partial runs on {count} items", name=name, count=len(self.rows))
        return name

    @cached_property
    def caption(self) -> str:
        total = len(self.dataset.test)
        part = Phrase("partial runs on {count} of {total}", count=len(self.rows), total=total)
        return Phrase(
            "Dataset {name}, {extent} items, fingerprint {fingerprint}, prompt version {versions}.",
            name=self.dataset.name,
            extent=part if self.partial else total,
            fingerprint=self.dataset.fingerprint,
            versions=tuple(sorted(self._prompt_versions())),
        )

    def _prompt_versions(self) -> list[str]:
        """The runs' prompt versions. If there are several, each names its prompt and method."""
        prompted = (entry.result for entry in self.runs if entry.result and entry.reads_prompt)
        setups = {result.prompt_version: result.setup for result in prompted}
        if len(setups) > 1:
            return [f"{version} ({s.prompt}, {s.method})" for version, s in setups.items()]
        return list(setups) or [self.prompt_version]

    @property
    def models(self) -> list[Entry]:
        return [entry for entry in self.runs if not entry.baseline]

    @cached_property
    def shortcuts(self) -> list[baselines.Baseline]:
        return baselines.shortcuts(self.dataset)

    @cached_property
    def baselines(self) -> list[Entry]:
        blind_runs = [entry for entry in self.runs if entry.baseline]
        candidates = [*self.shortcuts, baselines.majority(self.rows, self.dataset)]
        entries = [baseline.on(self.rows, self.dataset) for baseline in candidates]
        others = with_unique_titles([entry for entry in entries if entry])
        return _best_first([*blind_runs, *others])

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
        agreement = self.dataset.provenance.review.get("agreement")
        if not agreement or self.partial:
            return None
        return Estimate(**{field.name: agreement.get(field.name) for field in fields(Estimate)})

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
        differences = [paired(ahead.right, behind.right, ahead.clusters) for ahead, behind in pairs]
        adjusted = holm([difference.p_value for difference in differences])
        tested = zip(pairs, differences, adjusted, strict=True)
        return [Gap(ahead, behind, difference, p) for (ahead, behind), difference, p in tested]

    def rank(self, entry: Entry) -> int | None:
        """One more than the number of ranked models that are significantly ahead.

        A baseline, a constant answer and a run without answers have no rank.
        """
        if not _ranked(entry):
            return None
        ahead = (gap.ahead for gap in self.gaps if gap.behind is entry and gap.significant)
        return 1 + sum(map(_ranked, ahead))

    @cached_property
    def most_missed(self) -> list[tuple[Row, int]]:
        """The rows that more than half of the models get wrong, with how many do."""
        models = self.models
        missed = []
        for index, row in enumerate(self.rows):
            missed_by = sum(not entry.right[index] for entry in models)
            if missed_by > len(models) / 2:
                missed.append((row, missed_by))
        return sorted(missed, key=lambda row_and_count: -row_and_count[1])

    @cached_property
    def curves(self) -> dict[str, dict[int, Estimate]]:
        """Accuracy by step, for each training run that was scored in one way at several steps."""
        runs: dict[tuple[str, Hashable], dict[int, Entry]] = defaultdict(dict)
        for entry in self.runs:
            if entry.result and entry.checkpoint:
                training_run, step = entry.checkpoint
                spec = entry.result.spec
                loading = spec.model.dtype, spec.model.quantized, spec.model.chat_template
                conditions = loading, spec.prompt_version, spec.setup, entry.method
                runs[training_run, conditions][step] = entry
        curves = []
        named = []  # For each curve, an entry that gives it its title.
        for (training_run, _), by_step in runs.items():
            if len(by_step) > 1:
                first, *rest = by_step.values()
                shared_tags = tuple(tag for tag in first.setup if all(tag in e.setup for e in rest))
                named.append(replace(first, name=training_run, setup=shared_tags))
                curves.append({step: by_step[step].accuracy for step in sorted(by_step)})
        return {
            entry.title: curve
            for entry, curve in zip(with_unique_titles(named), curves, strict=True)
        }


def arrange(entries: Sequence[Entry]) -> list[Board]:
    """The boards for one dataset's runs, full runs first. Of duplicate runs, the first is kept.

    An old or edited text of the default prompt has no name to be tagged with, so it gets a board.
    """
    default_versions = {
        entry: entry.result.prompt_version
        for entry in entries
        if entry.result
        and entry.result.setup.prompt == DEFAULT_PROMPT
        and entry.result.setup.method == DEFAULT_METHOD
    }
    main = _main_version(Counter(default_versions.values()))
    tables: dict[tuple[str, tuple[int, ...]], dict[Hashable, Entry]] = defaultdict(dict)
    for entry in entries:
        version = default_versions.get(entry, main)
        row_indices = tuple(answer.row["index"] for answer in entry.answers)
        run_key = entry.result.spec.key if entry.result else None
        tables[version, row_indices].setdefault(run_key, entry)
    boards = []
    for (version, _), table in tables.items():
        runs = _best_first(with_unique_titles(_without_repeats(list(table.values()))))
        rows = [answer.row for answer in runs[0].answers]
        boards.append(Board(runs[0].dataset, version, rows, runs))
    return sorted(boards, key=lambda b: (-len(b.rows), b.prompt_version != main, b.prompt_version))


def _main_version(run_counts: Counter[str]) -> str:
    """The current version of the default prompt, or the commonest if all runs used others."""
    current = prompt_version()
    if not run_counts or current in run_counts:
        return current
    return max(run_counts, key=lambda version: run_counts[version])


def _without_repeats(entries: list[Entry]) -> list[Entry]:
    """Drop each plain run whose answers a run under all option orders already contains."""
    covered = [(entry.identity, entry.labels) for entry in entries if ALL_ORDERS in entry.setup]
    return [e for e in entries if ALL_ORDERS in e.setup or (e.identity, e.labels) not in covered]


def _ranked(entry: Entry) -> bool:
    return not entry.baseline and not entry.constant and entry.no_answer.value < 1


def _best_first(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda e: (-e.scores.accuracy.value, -e.scores.f1.value, e.title))
