"""Tags: the columns that describe an item, such as its predicate or its kind of reasoning."""

from pydantic import BaseModel


class Tag(BaseModel, frozen=True):
    """A column that describes an item, and is empty where it does not apply.

    The audit counts its values. If `sliced`, the report has a table and a filter for it.
    """

    name: str
    title: str
    description: str = ""
    sliced: bool = True
    trap: bool = False  # Its value is the label that a shortcut leads to.
    review_if_empty: bool = False  # A row without it needs a native speaker.
    review_first: tuple[str, ...] = ()  # A row with one of these values needs one most.


# Every dataset has these columns.
STANDARD_TAGS = {
    tag.name: tag
    for tag in (
        Tag(name="kind", title="Kind of reasoning", description="As the writer tagged it."),
        Tag(name="predicate", title="Predicate", description="The embedding verb.", sliced=False),
        Tag(name="predicate_class", title="Predicate class", description="Factive or the like."),
        Tag(name="operator", title="Operator", description="What the predicate stands under."),
        Tag(name="person", title="Person", description="That of the predicate's subject."),
    )
}
KNOWN_TAGS = STANDARD_TAGS | {
    tag.name: tag
    for tag in (
        Tag(
            name="premise_quality",
            title="Premise quality",
            description="Clean, slightly faulty or garbled, as a model rated the Belarusian.",
        ),
        Tag(name="lines", title="Lines", description="Of the file at `url`.", sliced=False),
        Tag(
            name="ratings",
            title="Ratings",
            description="How certain the speaker is of the hypothesis, from -3 to +3, by rater.",
            sliced=False,
        ),
        Tag(name="rating", title="Mean rating", description="It gives the label.", sliced=False),
        Tag(
            name="writer_version",
            title="Writer's version",
            description="As the service or the writer itself gave it.",
            sliced=False,
        ),
        Tag(name="edition", title="Edition", description="The part that the row comes from."),
        Tag(name="language", title="Language", description="That of the two texts."),
        Tag(name="original_id", title="Original", description="The item's id there.", sliced=False),
    )
}
