"""What a recipe says. The build, the audit, review, the card and the report all read it here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from belcb.base.hashing import digest
from belcb.base.templates import load_template, placeholders
from belcb.data.dataset import Row
from belcb.data.items import LABELS, Finder, Group, Item, Label, Origin
from belcb.data.tags import Tag
from belcb.recipes.answers import AnswerSchema, BlindVerdict, Guess, PassageVerdict, Rating
from belcb.recipes.checks import check_duplicates, without_last_sentence

A = TypeVar("A", bound=AnswerSchema)
Unit = Mapping[str, str]
Hide = Callable[[str, Mapping[str, Any]], str]  # From a premise and its tags to what is left.

OWN_LICENCE = "cc-by-sa-4.0"
PAIR = ("paragraph", "hypothesis")


@dataclass(frozen=True)
class Step(Generic[A]):
    """What is asked: the prompt's name, the fields it shows, and the answer with its room.

    The prompt is `text`, or else the file of that name in prompts/. Paid answers are kept under
    the name. `batch_prompt` is for a step whose prompt for several units is another file.
    `hide` changes a premise before it is shown. `seat` numbers one model's separate answers.
    """

    name: str
    prompt: str
    fields: tuple[str, ...]
    answer: type[A]
    tokens: int
    batch_prompt: str | None = None
    text: str = ""
    hide: Hide | None = None
    seat: int | None = None

    @property
    def asked_as(self) -> tuple[int | None, bool | None]:
        """A verdict's `seat` and `ablated`, which set apart one model's answers on one item."""
        return self.seat, True if self.hide else None

    def with_note(self, name: str, note: str) -> "Step[A]":
        """The same question, after a note on how the texts have been changed."""
        text = self.text or load_template(self.batch_prompt or self.prompt)
        return replace(self, prompt=f"{self.prompt}-{name}", text=f"{note}\n\n{text}")

    def in_seat(self, seat: int) -> "Step[A]":
        """The same question, asked afresh whatever the model answered in another seat."""
        name, prompt = f"{self.name}-{seat}", f"{self.prompt}-{seat}"
        text = self.text or load_template(self.prompt)
        return replace(self, name=name, prompt=prompt, text=text, seat=seat)


VALIDATE = Step("validate", "triples-validate", PAIR, PassageVerdict, 250)
VALIDATE_COMMITMENT = Step("validate", "commitment-validate", PAIR, BlindVerdict, 250)
RATE = Step("rate", "rate-premise", ("paragraph",), Rating, 50)
GUESS = Step("guess", "guess", ("hypothesis",), Guess, 200)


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
    """The most that a shortcut may score, and what a fresh reading with premises should reach."""

    without_premise: float = 0.45
    overlap: float = 0.40
    agreement: float = 0.97
    unnatural: float = 0.03


@dataclass(frozen=True)
class Probe:
    """A shortcut for the audit to try: a classifier on what it `sees` of a row, or a lookup."""

    key: str
    title: str
    sees: Callable[[Row], str]
    target: float
    lookup: bool = False
    coarser: tuple[Callable[[Row], str], ...] = ()  # A lookup's next keys, where one is unseen.
    balanced_words: bool = False  # Whether no common word of that text may belong to one label.


@dataclass(frozen=True)
class Ablation:
    """What the labels hang on. `apply` takes it out of a premise, given the item's tags.

    `by_construction` says that `labels` then cannot be told apart, which the audit proves.
    """

    title: str
    note: str  # What a reader is told, in Belarusian.
    apply: Hide
    labels: tuple[Label, ...] = LABELS
    by_construction: bool = True
    target: float | None = None  # The most that a fresh reader may then score.


WITHOUT_LAST_SENTENCE = Ablation(
    "the last sentence removed",
    "у кожным тэксце выдалены апошні сказ, у якім згадвалася гіпотэза",
    without_last_sentence,
)


@dataclass(frozen=True)
class Recipe:
    """How one kind of item is written, checked, asked about and described.

    `items` turns a job's unit and the generator's answer into `size` items. A recipe with a `plan`
    makes its own jobs from the seed; the others get the sources' passages, which `find` may pick.
    With `raters`, so many rate each item on the scale of certainty, and their mean is its label.
    `question` and the two review texts are template text, such as `load_template` gives.
    """

    generate: Step[Any]
    validate: Step[Any]
    items: Callable[[Unit, Any], list[Item]]
    check_item: Callable[[Item], str | None]
    size: int = len(LABELS)
    question: str = load_template("question")
    plan: Callable[[int], list[Job]] | None = None
    find: Finder | None = None
    raters: int = 0
    usable: float = 1.0  # The share of jobs that end in a balanced set, before any is known.
    guess: Step[Any] = GUESS
    read: Step[Any] | None = None  # What a fresh reader is asked, if not `validate`.
    tags: tuple[Tag, ...] = ()
    review_question: str = ""  # By default, the last line of `question`.
    review_task: str = load_template("review-inference")  # It holds the practice items too.
    card: str = ""
    targets: Targets = Targets()
    probes: tuple[Probe, ...] = ()
    ablation: Ablation | None = None
    # A check of the whole group. Its second argument is `seen`, to which it may add.
    check_group: Callable[[Group, set[str]], str | None] = lambda group, seen: None
    # A tag, and the proportions in which a split takes its values.
    mix: tuple[str, Mapping[str, float]] | None = None

    def __post_init__(self) -> None:
        if not placeholders(self.question) >= {"premise", "hypothesis"}:
            raise ValueError("A recipe's question is text with {{premise}} and {{hypothesis}}.")

    def reading_step(self, *, with_premise: bool) -> Step[Any]:
        """The question whose answer is a label."""
        return (self.read or self.validate) if with_premise else self.guess

    def drop_reason(self, group: Group, seen: set[str]) -> str | None:
        """The first check that `group` fails. `seen` gathers the hypotheses of sound groups."""
        faults = filter(None, map(self.check_item, group.items))
        return next(faults, None) or self.check_group(group, seen) or check_duplicates(group, seen)
