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
        if not self.setup:
            return self.name
        return Phrase("{name} [{tags}]", name=self.name, tags=self.setup)

    @property
    def partial(self) -> bool:
        return len(self.answers) < len(self.dataset.test)

    @cached_property
    def identity(self) -> str:
        """The key that matches one model and setup across datasets."""
        return self.result.spec.key_without_dataset if self.result else self.title

    @cached_property
    def checkpoint(self) -> tuple[str, int] | None:
        """The training run and the step at which the model was scored."""
        model = self.result.spec.model if self.result else None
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
        flags = []
        if self.constant:
            flags.append(Phrase("constant answer"))
        if self.result.many_unanswered:
            flags.append(Phrase("over {limit:.0%} unread", limit=UNREAD_LIMIT))
        if self.method == PREDICTIONS:
            flags.append(Phrase("not run by us"))
        return tuple(flags)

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
        """The score as it is displayed.

        A constant answer's score follows from the mix of labels, so it shows no interval.
        """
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
    """The entry of a result that was just measured, or that has passed the check for damage."""
    predictions = {prediction.index: prediction for prediction in result.predictions}
    answers = [
        ScoredItem(row, predictions[row["index"]], dataset)
        for row in dataset.test
        if row["index"] in predictions
    ]
    return Entry(
        answers,
        dataset,
        name=without_paths(result.model),
        method=result.method,
        baseline=result.setup.without_premise,
        setup=(*tags_of(result), *extent(answers, dataset)),
        result=result,
        reads_prompt=reads_prompt(result.method),
    )


def tags_of(result: Result) -> list[str]:
    """The tags that set a run apart from a plain one, except for its number of items."""
    shots = Phrase("{count}-shot", count=result.setup.shots)
    prompt = Phrase("prompt {name}", name=result.setup.prompt)
    # The spec's tags are plain text. An equal phrase keeps the template that is translated.
    phrase_of = {"all-orders": ALL_ORDERS, shots: shots, prompt: prompt}
    tags: list[str] = [phrase_of.get(tag, Phrase(tag)) for tag in result.spec.tags]
    if migrate.has_earlier_prompt(result):
        tags.append(Phrase("earlier prompt text"))
    base = result.base_model
    if base and model_info.bare_name(base) not in result.model.casefold():
        tags.append(Phrase("based on {model}", model=without_paths(base)))
    if stand_ins := model_info.stand_ins(result):
        tags.append(Phrase("answered by {models}", models=tuple(without_paths(stand_ins))))
    if trained_on := result.spec.model.trained_on:
        tags.append(Phrase("fine-tuned on {data}", data=trained_on))
    return tags


def checked(result: Result, dataset: Dataset) -> Entry:
    if problem := find_damage(result, dataset):
        raise UserError(f"The result of {result.model} is damaged: {problem}. Run it again.")
    return from_result(result, dataset)


def extent(answers: Sequence[ScoredItem], dataset: Dataset) -> list[str]:
    """The tag that says how many items a partial run answered. A full run has none."""
    count, total = len(answers), len(dataset.test)
    return [Phrase("{count} of {total} items", count=count, total=total)] if count < total else []


def _step_tag(entry: Entry) -> str | None:
    if not entry.checkpoint:
        return None
    _, step = entry.checkpoint
    return Phrase("step {step}", step=step)


# The tags that can tell runs of one title apart, in the order in which they are tried.
_DIFFERENCES: tuple[Callable[[Entry, Result], object], ...] = (
    lambda entry, _: _step_tag(entry),
    lambda entry, _: entry.method,
    lambda _, result: Phrase("version {version}", version=result.prompt_version),
    lambda _, result: str(result.spec.model.revision or "")[:8],
    lambda _, result: result.spec.model.training_run,
    lambda _, result: str(result.spec.model.signature or "")[:8],
    lambda _, result: "/".join(map(str, result.spec.model.classes or ())),
)


def with_unique_titles(entries: Sequence[Entry]) -> list[Entry]:
    """The entries of one table, tagged so that each has a title of its own."""
    tagged = _tag_prompts(entries)
    for difference in _DIFFERENCES:
        tagged = _tag_where_different(tagged, difference)
    return _number_duplicates(tagged)


def _tag_prompts(entries: Sequence[Entry]) -> list[Entry]:
    """If the runs used several prompts, name each run's prompt, even the default."""
    prompts = {e: e.result.setup.prompt for e in entries if e.result and e.reads_prompt}
    if len(set(prompts.values())) <= 1:
        return list(entries)
    tags = {entry: Phrase("prompt {name}", name=name) for entry, name in prompts.items()}
    return [_tagged(entry, tags.get(entry)) for entry in entries]


def _tag_where_different(
    entries: Sequence[Entry], difference: Callable[[Entry, Result], object]
) -> list[Entry]:
    """Add the tag to the entries that share a title and differ in that tag."""
    tags = {entry: difference(entry, entry.result) for entry in entries if entry.result}
    tags_by_title = defaultdict(set)
    for entry in entries:
        tags_by_title[entry.title].add(str(tags.get(entry)))
    return [
        _tagged(entry, tags.get(entry)) if len(tags_by_title[entry.title]) > 1 else entry
        for entry in entries
    ]


def _number_duplicates(entries: Sequence[Entry]) -> list[Entry]:
    """Tag the second entry of a title with #2, the third with #3, and so on."""
    seen: Counter[str] = Counter()
    numbered = []
    for entry in entries:
        seen[entry.title] += 1
        number = seen[entry.title]
        numbered.append(_tagged(entry, f"#{number}") if number > 1 else entry)
    return numbered


def _tagged(entry: Entry, tag: object) -> Entry:
    if isinstance(tag, str) and tag and tag not in entry.setup:
        return replace(entry, setup=(*entry.setup, tag))
    return entry


def flags_on(entries: Sequence[Entry]) -> tuple[str, ...]:
    """The flags of one model's runs, each with its datasets unless it holds on all of them."""
    dataset_names = defaultdict(list)
    for entry in entries:
        for flag in (*entry.flags, *entry.marks):
            dataset_names[flag].append(entry.dataset.name)
    return tuple(
        Phrase("{flag} ({names})", flag=flag, names=tuple(names))
        if len(names) < len(entries)
        else flag
        for flag, names in dataset_names.items()
    )
