"""The design's recipe: one hypothesis for a passage, checked with its label in view."""

from belcb.base.templates import load_template
from belcb.data.items import Item
from belcb.recipes.answers import AnswerSchema, Approval, LabelWord, Note, Text
from belcb.recipes.checks import check_inference
from belcb.recipes.recipe import PAIR, Recipe, Step, Unit


class Hypothesis(AnswerSchema):
    """A hypothesis with its label. `text` is an echo, which only shows the passage meant."""

    text: Note = ""
    hypothesis: Text
    label: LabelWord


def _items(unit: Unit, answer: Hypothesis) -> list[Item]:
    return [Item(unit["paragraph"], answer.hypothesis, answer.label)]


RECIPE = Recipe(
    generate=Step(
        name="generate",
        prompt="original-generate",
        fields=("paragraph",),
        answer=Hypothesis,
        tokens=700,
        batch_prompt="original-generate-batch",
    ),
    validate=Step(
        name="validate",
        prompt="original-validate",
        fields=(*PAIR, "label"),
        answer=Approval,
        tokens=700,
        batch_prompt="original-validate-batch",
    ),
    items=_items,
    check_item=check_inference,
    size=1,
    review_question=load_template("review-question"),
)
