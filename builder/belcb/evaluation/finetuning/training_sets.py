"""Reading the pairs to train on: from a table, a validation split or a Hub dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

from belcb.base.errors import UserError
from belcb.base.tables import SUFFIXES, TableRow
from belcb.data.dataset import CANARY
from belcb.data.items import NOT_ENTAILMENT, Item, Label, parse_label
from belcb.data.load import load_dataset
from belcb.data.names import shipped_names
from belcb.data.table import COLUMNS, TableSpec, labelled, read_pairs

# XNLI's Russian part: the nearest language to Belarusian among its fifteen.
DEFAULT_TRAIN = "facebook/xnli:ru"
_HINT = "Name each label, or give their order, as in --labels entailment,neutral,contradiction."


@dataclass(frozen=True)
class TrainingSet:
    name: str
    items: list[Item]


def read_training_set(spec: str, labels: Sequence[Label] | None = None) -> TrainingSet:
    """Read the training set that `spec` names.

    `labels` says what the numbers 0, 1 and 2 stand for, where the data does not.
    """
    table = TableSpec.of(spec)
    path = table.path
    if path.suffix.lower() in SUFFIXES or path.is_file():
        rows = read_pairs(table, "train")
        meanings = table.meanings | _numbered(labels)
        training_set = TrainingSet(path.name, _items(rows, meanings, path))
    elif spec in shipped_names() or path.is_dir():
        training_set = _validation_split(spec)
    else:
        training_set = _read_hub(spec, labels)
    if missing := set(Label) - {item.label for item in training_set.items}:
        raise UserError(f"{spec} has no {min(missing)} examples. Train on all three labels.")
    return training_set


def _validation_split(spec: str) -> TrainingSet:
    dataset = load_dataset(spec)
    rows = dataset.splits.get("validation")
    if not rows:
        raise UserError(
            f"{dataset.name} has no validation split, and test rows are never trained on. "
            "Use open, a file, or XNLI."
        )
    items = [Item(row["premise"], row["hypothesis"], Label(row["label"])) for row in rows]
    return TrainingSet(f"{dataset.name} (validation split)", items)


def _numbered(order: Sequence[Label] | None) -> dict[str, str]:
    return {str(number): label for number, label in enumerate(order or ())}


def _items(rows: Sequence[TableRow], meanings: dict[str, str], name: object) -> list[Item]:
    pairs = labelled(rows, meanings, _HINT, name)
    if any(pair["canary"] == CANARY for pair in pairs):
        raise UserError(
            f"{name} holds rows of the benchmark, perhaps test rows. Name the dataset's "
            "folder instead, and its validation split is used."
        )
    if any(pair["label"] == NOT_ENTAILMENT for pair in pairs):
        raise UserError(f"{name} has two labels. Train on all three.")
    return [Item(pair["premise"], pair["hypothesis"], Label(pair["label"])) for pair in pairs]


def _read_hub(spec: str, labels: Sequence[Label] | None) -> TrainingSet:
    """Read the train split of a Hub dataset, given as `org/name:config@revision`."""
    import datasets

    name, _, revision = spec.partition("@")
    repo, _, config = name.partition(":")
    try:
        splits = datasets.load_dataset(repo, config or None, revision=revision or None)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise UserError(
            f"Cannot load the training set {spec}: {cause}. Give --train a file, an edition, or a "
            "Hub id as org/name:config."
        ) from error
    if any("canary" in split.column_names for split in splits.values()):
        return _validation_split(spec)
    train = splits.get("train")
    if train is None or not set(COLUMNS) <= set(train.column_names):
        raise UserError(f"{spec} needs a train split with premise, hypothesis and label columns.")
    class_names = getattr(train.features["label"], "names", None) or ()
    order = labels or [label for label in map(parse_label, class_names) if label]
    rows = []
    for number, row in enumerate(train.select_columns(list(COLUMNS)).to_list(), 1):
        if not isinstance(row["premise"], str) or not isinstance(row["hypothesis"], str):
            raise UserError(
                f"{spec}, row {number} is not plain text. Choose one language's config."
            )
        cells = row | {"label": str(row["label"]), "canary": ""}
        rows.append(TableRow(number, f"{spec}, row {number}", cells))
    return TrainingSet(spec, _items(rows, _numbered(order), spec))
