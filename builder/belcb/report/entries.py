"""A run or a baseline joined to its dataset's rows: what it is called, and what it scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from belcb import migrate
from belcb.base.errors import UserError
from belcb.base.formatting import Phrase
from belcb.base.statistics import Estimate, Scores, scores
from belcb.data.dataset import Dataset
from belcb.data.items import UNREAD_LIMIT
from belcb.evaluation.results.check import find_damage
from belcb.evaluation.results.record import PREDICTIONS, Result, reads_prompt
from belcb.report import diagnostics, model_info
from belcb.report.diagnostics import Diagnosis, ScoredItem
from belcb.report.privacy import without_paths

Score = TypeVar("Score", Estimate, Estimate | None)
ALL_ORDERS = Phrase("also in six orders")


@dataclass(frozen=True, eq=False)
class Entry(Diagnosis):
    """A row of the leaderboard: a run or a baseline, scored afresh from its predictions.

    `setup` sets the run apart from a plain one, and from the other rows of its table.
    """

    name: str
    method: str
    baseline: bool = False
    setup: tuple[str, ...] = ()
    result: Result | None = None
    reader: str = ""  # The model behind a baseline.

    @cached_property
    def title(self) -> str:
        return (
            Phrase("{name} [{tags}]", name=self.name, tags=self.setup) if self.setup else self.name
        )

    @property
    def partial(self) -> bool:
        return len(self.answers) < len(self.dataset.test)

    @cached_property
    def identity(self) -> str:
        """Matches one model and setup across datasets."""
        return self.result.spec.key_without_dataset if self.result else self.title

    @cached_property
    def checkpoint(self) -> tuple[str, int] | None:
        """The training run and the step at which the model was scored."""
        model = self.result and self.result.spec.model
        if model and model.training_run and isinstance(model.training_step, int):
            return str(model.training_run), model.training_step
        return None

    @cached_property
    def marks(self) -> tuple[str, ...]:
        """The part that the model, or its family, had in making the data."""
        names = model_info.aliases(self.result) if self.result else [self.reader or self.name]
        return tuple(model_info.involvement(names, self.dataset.provenance))

    @cached_property
    def flags(self) -> tuple[str, ...]:
        """What a reader must know before trusting the score."""
        if self.result is None:
            return ()
        found = {
            Phrase("constant answer"): self.constant,
            Phrase("over {limit:.0%} unread", limit=UNREAD_LIMIT): self.result.many_unread,
            Phrase("not run by us"): self.method == PREDICTIONS,
        }
        return tuple(flag for flag, applies in found.items() if applies)

    @property
    def warnings(self) -> list[str]:
        warnings = self.result.run.get("warnings", []) if self.result else []
        return [without_paths(warning) for warning in warnings]

    @cached_property
    def tier(self) -> int | None:
        return model_info.tier_of(self.result) if self.result else None

    @property
    def labels(self) -> list[str | None]:
        return [answer.prediction.label for answer in self.answers]

    @cached_property
    def clusters(self) -> list[str]:
        return [answer.row["article_id"] for answer in self.answers]

    @cached_property
    def right(self) -> list[bool]:
        return [answer.right for answer in self.answers]

    @cached_property
    def scores(self) -> Scores:
        gold = [answer.row["label"] for answer in self.answers]
        return scores(gold, self.labels, self.clusters, self.dataset.labels)

    def shown(self, score: Score) -> Score:
        """A constant answer's score follows from the mix of labels, so it shows no interval."""
        return replace(score, ci95_low=None, ci95_high=None) if score and self.constant else score

    @property
    def accuracy(self) -> Estimate:
        return self.shown(self.scores.accuracy)

    @property
    def above_chance(self) -> bool:
        return (self.accuracy.ci95_low or 0) > self.dataset.chance

    @cached_property
    def no_answer(self) -> Estimate:
        return diagnostics.share_of([label is None for label in self.labels], self.answers)


def from_result(result: Result, dataset: Dataset) -> Entry:
    """For a result that was just measured, or that has passed the check."""
    said = {prediction.index: prediction for prediction in result.predictions}
    answers = [ScoredItem(r, said[r["index"]], dataset) for r in dataset.test if r["index"] in said]
    setup = (*tags_of(result), *extent(answers, dataset))
    blind = result.setup.without_premise
    name, prompted = without_paths(result.model), reads_prompt(result.method)
    return Entry(answers, dataset, name, result.method, blind, setup, result, reads_prompt=prompted)


def tags_of(result: Result) -> list[str]:
    """What sets a run apart from a plain one, but for its number of items."""
    trained_on, base = result.spec.model.trained_on, result.base_model
    words = {"all-orders": ALL_ORDERS}
    shots = Phrase("{count}-shot", count=result.setup.shots)
    prompt = Phrase("prompt {name}", name=result.setup.prompt)
    words |= {shots: shots, prompt: prompt}
    tags: list[str] = [words.get(tag, Phrase(tag)) for tag in result.spec.tags]
    if migrate.has_earlier_prompt(result):
        tags.append(Phrase("earlier prompt text"))
    if base and model_info.bare_name(base) not in result.model.casefold():
        tags.append(Phrase("based on {model}", model=without_paths(base)))
    if stand_ins := model_info.stand_ins(result):
        tags.append(Phrase("answered by {models}", models=tuple(without_paths(stand_ins))))
    if trained_on:
        tags.append(Phrase("fine-tuned on {data}", data=trained_on))
    return tags


def checked(result: Result, dataset: Dataset) -> Entry:
    if fault := find_damage(result, dataset):
        raise UserError(f"The result of {result.model} is damaged: {fault}. Run it again.")
    return from_result(result, dataset)


def extent(answers: Sequence[ScoredItem], dataset: Dataset) -> list[str]:
    count, total = len(answers), len(dataset.test)
    return [Phrase("{count} of {total} items", count=count, total=total)] if count < total else []


_DIFFERENCES: tuple[Callable[[Entry, Result], object], ...] = (
    lambda entry, _: entry.checkpoint and Phrase("step {step}", step=entry.checkpoint[1]),
    lambda entry, _: entry.method,
    lambda _, result: Phrase("version {version}", version=result.prompt_version),
    lambda _, result: str(result.spec.model.revision or "")[:8],
    lambda _, result: result.spec.model.training_run,
    lambda _, result: str(result.spec.model.signature or "")[:8],
    lambda _, result: "/".join(map(str, result.spec.model.classes or ())),
)


def told_apart(entries: Sequence[Entry]) -> list[Entry]:
    """The rows of one table, each with a title of its own. Among several prompts, all are named."""
    prompts = {e: e.result.setup.prompt for e in entries if e.result and e.reads_prompt}
    named = {e: Phrase("prompt {name}", name=name) for e, name in prompts.items()}
    mixed = len(set(prompts.values())) > 1
    found = [_tagged(entry, mixed and named.get(entry)) for entry in entries]
    for difference in _DIFFERENCES:
        tags = [entry.result and difference(entry, entry.result) for entry in found]
        distinct = {(entry.title, str(tag)) for entry, tag in zip(found, tags, strict=True)}
        kinds = Counter(title for title, _ in distinct)
        found = [_tagged(e, kinds[e.title] > 1 and tag) for e, tag in zip(found, tags, strict=True)]
    titles = [entry.title for entry in found]
    earlier = (titles[:at].count(title) for at, title in enumerate(titles))
    return [_tagged(e, n and f"#{n + 1}") for e, n in zip(found, earlier, strict=True)]


def _tagged(entry: Entry, tag: object) -> Entry:
    if isinstance(tag, str) and tag and tag not in entry.setup:
        return replace(entry, setup=(*entry.setup, tag))
    return entry


def flags_on(entries: Sequence[Entry]) -> tuple[str, ...]:
    """The flags of one model's runs, each with its datasets unless it holds on all of them."""
    places = defaultdict(list)
    for entry in entries:
        for flag in (*entry.flags, *entry.marks):
            places[flag].append(entry.dataset.name)
    return tuple(
        Phrase("{flag} ({names})", flag=flag, names=tuple(names))
        if len(names) < len(entries)
        else flag
        for flag, names in places.items()
    )
