"""Three matched hypotheses for a passage, one for each label."""

from typing import Annotated

from belcb.base.templates import load_template
from belcb.data.items import LABELS, Item
from belcb.data.tags import STANDARD_TAGS
from belcb.recipes.answers import AnswerSchema, Text, Word, one_of
from belcb.recipes.checks import check_inference
from belcb.recipes.recipe import VALIDATE, Recipe, Step, Unit

KINDS = ("roles", "time", "quantity", "comparison", "reference", "negation", "meaning", "speech")


class Triple(AnswerSchema):
    kind: Annotated[Word, one_of(*KINDS)] = ""
    entailment: Text
    contradiction: Text
    neutral: Text


def _items(unit: Unit, answer: Triple) -> list[Item]:
    features = {"kind": answer.kind if answer.kind in KINDS else ""}
    return [Item(unit["paragraph"], getattr(answer, label), label, features) for label in LABELS]


RECIPE = Recipe(
    generate=Step(
        name="generate", prompt="triples-generate", fields=("paragraph",), answer=Triple, tokens=400
    ),
    validate=VALIDATE,
    items=_items,
    check_item=check_inference,
    tags=(STANDARD_TAGS["kind"],),
    review_question=load_template("review-question"),
)
