"""The parts of a recipe, which the build, the audit, review, the card and the report all read.

To add a recipe, write a module in this package that defines `RECIPE`. triples.py is a short one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from belcb.base.hashing import digest
from belcb.base.templates import load_template, placeholders
from belcb.data.dataset import Row
from belcb.data.items import LABELS, Finder, Group, Item, Label, Origin
from belcb.data.tags import STANDARD_TAGS, Tag
from belcb.recipes.answers import AnswerSchema, BlindVerdict, Guess, PassageVerdict, Rating
from belcb.recipes.checks import check_duplicates, without_last_sentence

A = TypeVar("A", bound=AnswerSchema)
Unit = Mapping[str, str]  # The texts that a model is shown for one answer, by field name.
Hide = Callable[[str, Mapping[str, Any]], str]  # From a premise and its tags to what is left.

OWN_LICENCE = "cc-by-sa-4.0"
PAIR = ("paragraph", "hypothesis")


@dataclass(frozen=True)
class Step(Generic[A]):
    """One question that is put to a model about each unit."""

    name: str  # The stage's name in progress bars, estimates and exchange folders.
    prompt: str  # The name of a file in prompts/. Paid answers are stored under this name.
    fields: tuple[str, ...]  # The fields of a unit that the prompt shows.
    answer: type[A]  # The schema of the answer on one unit.
    tokens: int  # The token limit of the answer on one unit.

    batch_prompt: str | None = None  # Another file, to use when a request holds several units.
    text: str = ""  # The prompt itself, to use in place of a file.
    hide: Hide | None = None  # Changes a premise before it is shown.
    seat: int | None = None  # Numbers one model's separate answers on the same unit.

    @property
    def seat_and_ablated(self) -> tuple[int | None, bool | None]:
        """A verdict's `seat` and `ablated`, which set apart one model's answers on one item."""
        return self.seat, True if self.hide else None

    def with_note(self, name: str, note: str) -> "Step[A]":
        """The same question, after a note on how the texts have been changed."""
        text = self.text or load_template(self.batch_prompt or self.prompt)
        return replace(self, prompt=f"{self.prompt}-{name}", text=f"{note}\n\n{text}")

    def in_seat(self, seat: int) -> "Step[A]":
        """The same question, asked afresh whatever the model answered in another seat."""
        name = f"{self.name}-{seat}"
        prompt = f"{self.prompt}-{seat}"
        text = self.text or load_template(self.prompt)
        return replace(self, name=name, prompt=prompt, text=text, seat=seat)


VALIDATE = Step(
    name="validate", prompt="triples-validate", fields=PAIR, answer=PassageVerdict, tokens=250
)
VALIDATE_COMMITMENT = Step(
    name="validate", prompt="commitment-validate", fields=PAIR, answer=BlindVerdict, tokens=250
)
RATE = Step(name="rate", prompt="rate-premise", fields=("paragraph",), answer=Rating, tokens=50)
GUESS = Step(name="guess", prompt="guess", fields=("hypothesis",), answer=Guess, tokens=200)


@dataclass(frozen=True)
class Job:
    """One group to be written: what the generator is shown, and whose text it is."""

    unit: Unit
    origin: Origin
    tags: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def invented(cls, unit: Unit, source: str) -> "Job":
        return cls(unit, Origin(source, f"{source}:{digest(unit)[:12]}", licence=OWN_LICENCE))


@dataclass(frozen=True)
class Targets:
    """The audit's thresholds. A fresh reader is a model that had no part in choosing the items."""

    without_premise: float = 0.45  # The highest accuracy of a fresh reader with no premise.
    overlap: float = 0.40  # The highest accuracy from word overlap and length.
    agreement: float = 0.97  # The lowest agreement of a fresh reader who sees the premises.
    unnatural: float = 0.03  # The highest share of items that this reader calls unnatural.


@dataclass(frozen=True)
class Probe:
    """A shortcut for the audit to try: a classifier on what it `sees` of a row, or a lookup."""

    key: str  # The id of the audit's check.
    title: str
    sees: Callable[[Row], str]
    target: float  # The highest accuracy that passes.
    lookup: bool = False  # Whether to look the whole text up instead of training a classifier.
    coarser: tuple[Callable[[Row], str], ...] = ()  # A lookup's next keys, where one is unseen.
    balanced_words: bool = False  # Whether no common word of that text may belong to one label.


@dataclass(frozen=True)
class Ablation:
    """The part of a premise that decides the label. `apply` takes it out, given the item's tags.

    `by_construction` says that `labels` then cannot be told apart, which the audit proves.
    """

    title: str
    note: str  # What a reader is told, in Belarusian.
    apply: Hide
    labels: tuple[Label, ...] = LABELS
    by_construction: bool = True
    target: float | None = None  # The most that a fresh reader may then score.


WITHOUT_LAST_SENTENCE = Ablation(
    title="the last sentence removed",
    note="у кожным тэксце выдалены апошні сказ, у якім згадвалася гіпотэза",
    apply=without_last_sentence,
)


@dataclass(frozen=True)
class Recipe:
    """How one kind of item is written, checked, asked about and described.

    The first four fields are required. A check returns its reason to drop a group, or None.
    `question` and the two review texts are template text, such as `load_template` gives.
    """

    # What the generator is asked for each job.
    generate: Step[Any]
    # What a validator is asked about each item.
    validate: Step[Any]
    # Turns a job's unit and the generator's answer into the items of one group.
    items: Callable[[Unit, Any], list[Item]]
    # A check of one item in code, made before any validator is paid.
    check_item: Callable[[Item], str | None]

    # The number of items in a group.
    size: int = len(LABELS)
    # How an item is put to a model under evaluation.
    question: str = load_template("question")
    # Makes the jobs from the seed. Without it, each passage of the sources is a job.
    plan: Callable[[int], list[Job]] | None = None
    # Picks the passages out of an article, in place of the usual splitting.
    find: Finder | None = None
    # If not 0, each item gets this many ratings of certainty, and their mean gives its label.
    raters: int = 0
    # The share of jobs expected to end in a balanced set, until the real share is known.
    usable: float = 1.0
    # What a model is asked when it sees the hypothesis alone.
    guess: Step[Any] = GUESS
    # What a fresh reader is asked, if not `validate`.
    read: Step[Any] | None = None
    # Describes the items' tags, which become columns of the dataset.
    tags: tuple[Tag, ...] = ()
    # What a reviewer is asked about each item. By default, the last line of `question`.
    review_question: str = ""
    # The reviewers' instructions, with the practice items.
    review_task: str = load_template("review-inference")
    # A paragraph about the recipe for the dataset card.
    card: str = ""
    # The audit's thresholds.
    targets: Targets = Targets()
    # Shortcuts for the audit to try, beyond those that it tries on every dataset.
    probes: tuple[Probe, ...] = ()
    # How to take out of a premise what decides the label, to test that it does.
    ablation: Ablation | None = None
    # A check of the whole group. `seen` is shared by all groups, and the check may add to it.
    check_group: Callable[[Group, set[str]], str | None] = lambda group, seen: None
    # A tag's name, and the proportions in which a split takes its values.
    mix: tuple[str, Mapping[str, float]] | None = None

    def __post_init__(self) -> None:
        if not placeholders(self.question) >= {"premise", "hypothesis"}:
            raise ValueError("A recipe's question is text with {{premise}} and {{hypothesis}}.")
        for tag in self.tags:
            if tag.name in Row.__annotations__ and tag.name not in STANDARD_TAGS:
                raise ValueError(f"Every dataset has a column '{tag.name}'. Rename the tag.")

    def reading_step(self, *, with_premise: bool) -> Step[Any]:
        """The question whose answer is a label."""
        return (self.read or self.validate) if with_premise else self.guess

    def drop_reason(self, group: Group, seen: set[str]) -> str | None:
        """The first check that `group` fails. `seen` gathers the hypotheses of sound groups."""
        for item in group.items:
            if reason := self.check_item(item):
                return reason
        return self.check_group(group, seen) or check_duplicates(group, seen)
