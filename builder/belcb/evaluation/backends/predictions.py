"""Models that we do not run ourselves: a table of another tool's answers, or a Python function."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.base.paths import short_path
from belcb.base.tables import read_table
from belcb.data.items import LETTERS, bare
from belcb.data.table import ID, TableSpec, label_of, label_remedy, read_label
from belcb.evaluation.options import Options
from belcb.evaluation.processes import Processes
from belcb.evaluation.results.record import FUNCTION, PREDICTIONS
from belcb.evaluation.scorer import Answer, Question, Scorer

_MOST_SHOWN = 5
_GOLD_LIKE_AGREEMENT = 0.9
# A file with one of these columns has the gold label under `label`.
_PREDICTION_HEADINGS = [
    "prediction",
    "predictions",
    "predicted",
    "pred",
    "preds",
    "predicted_label",
    "pred_label",
    "y_pred",
]


class PredictionsScorer(Scorer):
    """Reads answers from a table. Each is a label, an option's letter, or blank for no answer."""

    method = PREDICTIONS

    def __init__(self, model: str, options: Options, processes: Processes) -> None:
        if options.all_orders:
            raise UserError("A file has one answer for each item. Leave --all-orders out.")
        self.table = table = TableSpec.of(model.partition(":")[2])
        super().__init__(f"{PREDICTIONS}:{short_path(str(table.path))}", options, processes)
        named_column = table.columns.get("prediction") or table.columns.get("label")
        required = {
            "id": table.columns.get("id", ID),
            "answer": named_column or [*_PREDICTION_HEADINGS, "label", "answer"],
        }
        optional = {"prediction": named_column or _PREDICTION_HEADINGS}
        remedy = f"Name the columns, as in '{self.name}:id=A,prediction=B'."
        self.rows = list(read_table(table.path, required, optional, remedy=remedy))
        self.has_predictions = bool(named_column) or any(row["prediction"] for row in self.rows)
        for row in self.rows:  # A JSON record without a prediction must not get the gold label.
            row.cells["label"] = row["prediction" if self.has_predictions else "answer"]
        answers = sorted((row["id"], row["label"]) for row in self.rows)
        self.inputs = digest(answers, sorted(table.meanings.items()))[:16]
        if not options.name:  # Only a name can say that two files hold one model's answers.
            self.run["signature"] = self.inputs
        self.run["note"] = "We did not run this model: its answers come from a file."

    def identify(self, questions: Sequence[Question], *, dry_run: bool = False) -> None:
        self._check_ids(questions)

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        by_id = {row["id"]: row for row in self.rows}
        has_letters = self._has_letters()
        naming = label_remedy(self.name, (row["label"] for row in self.rows))
        remedy = f"If it is a place among the row's options, write Latin A, B or C. {naming}"
        answers = []
        for question in questions:
            row = by_id[question.id]
            letter = bare(row["label"]).upper()
            if not row["label"]:
                answers.append(Answer(None))
            elif has_letters and letter in LETTERS:
                answers.append(Answer(LETTERS.index(letter)))
            else:
                label = label_of(row, self.table.meanings, remedy)
                answers.append(self.by_label(question, label, row.where))
        self._refuse_gold(questions, answers)
        return answers

    def _has_letters(self) -> bool:
        """Whether A, B and C in this table are the letters of options."""
        words = {bare(row["label"]) for row in self.rows if row["label"]}
        non_labels = {word.upper() for word in words if not read_label(word)}
        # Beside E and N, beside names alone, or beside meanings, a C may be a contradiction.
        is_lone_c = non_labels == {"C"} and len(words) > 1
        return non_labels <= set(LETTERS) and not self.table.meanings and not is_lone_c

    def _refuse_gold(self, questions: Sequence[Question], answers: Sequence[Answer]) -> None:
        """Refuse a `label` column that looks like the gold labels, if the table has others too."""
        other_headings = dict.fromkeys(heading for row in self.rows for heading in row.others)
        gold = {row["id"]: row["label"] for row in self.dataset.test}
        matches = [
            self.dataset.collapse(question.labels[answer.choice]) == gold[question.id]
            for question, answer in zip(questions, answers, strict=True)
            if answer.choice is not None
        ]
        looks_like_gold = sum(matches) >= _GOLD_LIKE_AGREEMENT * len(matches)
        if other_headings and not self.has_predictions and looks_like_gold:
            raise UserError(
                f"`label` in {self.table.path} may be the gold label, and the answers in "
                f"{_first_few(other_headings)}. Name their column: '{self.name}:prediction=COLUMN'."
            )

    def _check_ids(self, questions: Sequence[Question]) -> None:
        counts = Counter(row["id"] for row in self.rows)
        known = {row["id"] for row in self.dataset.test}
        bad_ids = {
            "missing": [question.id for question in questions if question.id not in counts],
            "unknown": [id_ or "(blank)" for id_ in counts if id_ not in known],
            "repeated": [id_ for id_, count in counts.items() if count > 1],
        }
        problems = [
            f"{len(ids)} {kind} ({_first_few(ids)})" for kind, ids in bad_ids.items() if ids
        ]
        if problems:
            remedy = "Give each item one row, with a blank label for no answer."
            if counts and known.isdisjoint(counts):
                remedy = "Check --dataset, and use the ids in that dataset's `id` column."
            raise UserError(
                f"The ids in {self.table.path} do not match {self.dataset.name}: "
                f"{'; '.join(problems)}. {remedy}"
            )


class FunctionScorer(Scorer):
    """Calls the function once for each pair of texts. Its answers make its signature."""

    method = FUNCTION

    def __init__(self, function: Any, options: Options, processes: Processes) -> None:
        super().__init__(getattr(function, "__name__", type(function).__name__), options, processes)
        self.function = function
        self._seconds: dict[tuple[str, str], float] = {}

    def identify(self, questions: Sequence[Question], *, dry_run: bool = False) -> None:
        labels: dict[tuple[str, str], str] = {}
        for question in questions:
            pair = (question.premise, question.hypothesis)
            if pair in labels:
                continue
            started = time.perf_counter()
            returned = self.function(*pair)
            self._seconds[pair] = time.perf_counter() - started
            label = read_label(returned) if isinstance(returned, str) else None
            if not label:
                raise UserError(
                    f"{self.name} returned {returned!r:.60} for item {question.id}. "
                    f"Return one of: {', '.join(self.dataset.labels)}."
                )
            labels[pair] = label
        if not self.options.name:  # Its code does not show which model it calls.
            self.run["signature"] = digest(list(labels.items()))[:16]
        self.labels = labels

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        return [
            self.by_label(q, self.labels[q.premise, q.hypothesis], f"Item {q.id}")
            for q in questions
        ]

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        answers = super().answer(questions)
        pairs = {(question.premise, question.hypothesis) for question in questions}
        self.run["seconds"] = round(sum(self._seconds[pair] for pair in pairs), 2)
        return answers


def _first_few(names: Collection[str]) -> str:
    shown = [name[:40] for name in list(names)[:_MOST_SHOWN]]
    if len(names) > _MOST_SHOWN:
        shown.append("…")
    return ", ".join(shown)
