"""Models that we do not run ourselves: a table of another tool's answers, or a Python function."""

import inspect
import re
from collections import Counter
from collections.abc import Collection, Sequence
from types import CodeType
from typing import Any

from belcb.errors import UserError
from belcb.evaluation.processes import Processes
from belcb.evaluation.scorer import Answer, Question, Scorer
from belcb.items import LETTERS, bare, digest
from belcb.loading.table import ID, TableSpec, how_to_name, label_of, read_label
from belcb.options import Options
from belcb.paths import short_path
from belcb.results import FUNCTION, PREDICTIONS
from belcb.tables import TableRow, read_table

_SHOWN = 5
# A file with one of these has the gold label under `label`.
_ANSWER = ["prediction", "predictions", "predicted", "pred", "preds", "predicted_label"]
_ANSWER += ["pred_label", "y_pred"]


class PredictionsScorer(Scorer):
    """A label is given by name or by its letter in the row. A blank one is no answer."""

    method = PREDICTIONS

    def __init__(self, model: str, options: Options, processes: Processes) -> None:
        if options.all_orders:
            raise UserError("A file has one answer for each item. Leave --all-orders out.")
        self.table = table = TableSpec.of(model.partition(":")[2])
        super().__init__(f"{PREDICTIONS}:{short_path(str(table.path))}", options, processes)
        named = table.columns.get("prediction") or table.columns.get("label")
        answer = named or _ANSWER
        columns = {"id": table.columns.get("id", ID), "answer": named or [*answer, "label"]}
        remedy = f"Name the columns, as in '{self.name}:id=A,prediction=B'."
        self.rows = list(read_table(table.path, columns, {"prediction": answer}, remedy=remedy))
        self.has_predictions = any(row["prediction"] for row in self.rows)
        for row in self.rows:  # A JSON record that omits its own must not get the gold label.
            row.cells["label"] = row["prediction" if self.has_predictions else "answer"]
        answers = sorted((row["id"], row["label"]) for row in self.rows)
        self.inputs = digest(answers, sorted(table.meanings.items()))[:16]
        if not options.name:  # Only a name can say that two files hold one model's answers.
            self.run["signature"] = self.inputs
        self.run["note"] = "We did not run this model: its answers come from a file."

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        self._check_ids(questions)
        by_id, meanings = {row["id"]: row for row in self.rows}, self.table.meanings
        words = {bare(row["label"]) for row in self.rows if row["label"]}
        unnamed = {word.upper() for word in words if not read_label(word)}
        # Beside E and N, or once any value is given a meaning, a C is not the third option.
        has_letters = unnamed <= set(LETTERS) and not meanings
        how = (
            "If it is a place among the row's options, whose order varies, write Latin A, B or C. "
        )
        how += how_to_name(self.name, (row["label"] for row in self.rows))
        answers = []
        for question in questions:
            row = by_id[question.id]
            letter = bare(row["label"]).upper()
            if not row["label"]:
                answers.append(Answer(None))
            elif has_letters and letter in LETTERS:
                answers.append(Answer(LETTERS.index(letter)))
            else:
                answers.append(self.by_label(question, label_of(row, meanings, how), row.where))
        return answers

    def identify(self, questions: Sequence[Question]) -> None:
        """Refuse to score `label` where it may be the gold label, and the answers elsewhere."""
        others = list(dict.fromkeys(heading for row in self.rows for heading in row.others))
        if self.has_predictions or not others:
            return
        gold = {row["id"]: row["label"] for row in self.dataset.test}
        filled = ((row["id"], read_label(row["label"])) for row in self.rows if row["label"])
        is_gold = all(self.dataset.collapse(label) == gold.get(id_) for id_, label in filled)
        rivals = [heading for heading in others if _holds_labels(self.rows, heading)]
        if is_gold or rivals:
            raise UserError(
                f"`label` in {self.table.path} may be the gold label, and the answers in "
                f"{_some(rivals or others)}. Name their column: '{self.name}:prediction=COLUMN'."
            )

    def _check_ids(self, questions: Sequence[Question]) -> None:
        counts = Counter(row["id"] for row in self.rows)
        known = {row["id"] for row in self.dataset.test}
        faults = {
            "missing": [question.id for question in questions if question.id not in counts],
            "unknown": [id_ or "(blank)" for id_ in counts if id_ not in known],
            "repeated": [id_ for id_, count in counts.items() if count > 1],
        }
        if found := [f"{len(ids)} {kind} ({_some(ids)})" for kind, ids in faults.items() if ids]:
            remedy = "Give each item one row, with a blank label for no answer."
            if counts and known.isdisjoint(counts):
                remedy = "Check --dataset, and use the ids in that dataset's `id` column."
            raise UserError(
                f"The ids in {self.table.path} do not match {self.dataset.name}: "
                f"{'; '.join(found)}. {remedy}"
            )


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


def _holds_labels(rows: Sequence[TableRow], heading: str) -> bool:
    """Whether a column could hold answers, under a heading that does not say they are the gold."""
    cells = [str(row.others.get(heading, "")) for row in rows]
    labels = sum(bool(read_label(cell)) or cell.upper() in LETTERS for cell in cells)
    return 2 * labels > len(cells) and not re.search("(?i)gold|true|target|reference", heading)


def _some(ids: Collection[str]) -> str:
    return ", ".join([*(id_[:40] for id_ in list(ids)[:_SHOWN]), *(["…"] * (len(ids) > _SHOWN))])
