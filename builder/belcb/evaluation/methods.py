"""How a model is asked: the texts among which it chooses. Any backend can score any of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from belcb.data.items import LETTERS
from belcb.evaluation.options import DEFAULT_METHOD
from belcb.evaluation.results.record import CAUSAL


@dataclass(frozen=True)
class Method:
    """A way of asking. `choices` turns the options' words into the answers to score, in order.

    `scoring` is its name in a causal model's result, and `noun` is what messages call the choices.
    """

    name: str
    scoring: str
    noun: str
    choices: Callable[[Sequence[str]], tuple[str, ...]]


METHODS = {
    method.name: method
    for method in (
        Method(DEFAULT_METHOD, CAUSAL, "letters", lambda _: LETTERS),
        Method("label-words", "label-word-likelihood", "label words", tuple),
    )
}
