"""A Python function from premise and hypothesis to a label."""

import inspect
from collections.abc import Sequence
from types import CodeType
from typing import Any

from belcb.errors import UserError
from belcb.evaluation.options import Options
from belcb.evaluation.processes import Processes
from belcb.evaluation.scorer import Answer, Question, Scorer
from belcb.items import digest
from belcb.loading.table import read_label
from belcb.results import FUNCTION


class FunctionScorer(Scorer):
    """Calls the function once for each pair of texts."""

    method = FUNCTION

    def __init__(self, function: Any, options: Options, processes: Processes) -> None:
        super().__init__(getattr(function, "__name__", type(function).__name__), options, processes)
        self.function = function
        if not options.name:
            self.run["signature"] = _signature(function)

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        labels: dict[tuple[str, str], str] = {}
        for question in questions:
            if (pair := (question.premise, question.hypothesis)) not in labels:
                said = self.function(*pair)
                if not (isinstance(said, str) and (label := read_label(said))):
                    raise UserError(
                        f"{self.name} returned {said!r:.60} for item {question.id}. "
                        f"Return one of: {', '.join(self.dataset.labels)}."
                    )
                labels[pair] = label
        return [
            self.by_label(q, labels[q.premise, q.hypothesis], f"Item {q.id}") for q in questions
        ]


def _signature(function: Any) -> str:
    """Follows its code and the texts and numbers bound to it, so that two lambdas stay apart."""
    if not isinstance(code := getattr(function, "__code__", None), CodeType):
        return digest(repr(function))[:16]
    bound = inspect.getclosurevars(function)
    values = [*code.co_consts, *(function.__defaults__ or ())]
    values += [*bound.nonlocals.values(), *bound.globals.values()]
    plain = [value for value in values if isinstance(value, str | int | float)]
    return digest(code.co_code.hex(), code.co_names, plain)[:16]
