"""Three-way inference examples for fine-tuning: from a file, the Hub, or a validation split."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from belcb.dataset import CANARY
from belcb.errors import UserError
from belcb.items import Item, Label, bare, parse_label
from belcb.loading import load_dataset
from belcb.resources import edition_names
from belcb.tables import SUFFIXES, read_table

# XNLI's Russian part: the nearest language to Belarusian among its fifteen.
DEFAULT_TRAIN = "facebook/xnli:ru"

_COLUMNS = {"premise": ["sentence1"], "hypothesis": ["sentence2", "hypo"], "label": ["gold_label"]}
_UNLABELLED = ("-", "-1")  # SNLI and MNLI mark the pairs that raters split on.


@dataclass(frozen=True)
class TrainingSet:
    name: str
    items: list[Item]


def read_training_set(spec: str, labels: Sequence[Label] | None = None) -> TrainingSet:
    """`labels` says what the numbers 0, 1 and 2 stand for, where the data does not."""
    path = Path(spec).expanduser()
    if path.suffix.lower() in SUFFIXES or path.is_file():
        found = TrainingSet(path.name, _read_file(path, labels))
    elif spec in edition_names() or path.is_dir():
        found = _validation_split(spec)
    else:
        found = _read_hub(spec, labels)
    if missing := set(Label) - {item.label for item in found.items}:
        raise UserError(f"{spec} has no {min(missing)} examples. Train on all three labels.")
    return found


def _validation_split(spec: str) -> TrainingSet:
    dataset = load_dataset(spec)
    if not (rows := dataset.splits.get("validation")):
        raise UserError(
            f"{dataset.name} has no validation split, and test rows are never trained on. "
            "Use open, a file, or XNLI."
        )
    items = [Item(row["premise"], row["hypothesis"], Label(row["label"])) for row in rows]
    return TrainingSet(f"{dataset.name} (validation split)", items)


def _read_file(path: Path, labels: Sequence[Label] | None) -> list[Item]:
    items = []
    for row in read_table(path, _COLUMNS, ["canary"]):
        if row["canary"] == CANARY:
            raise UserError(
                f"{path} holds rows of the benchmark, perhaps test rows. Name the dataset's "
                "folder instead, and its validation split is used."
            )
        if not row["premise"] or not row["hypothesis"]:
            raise UserError(f"{row.where} lacks a premise or a hypothesis. Fill it or remove it.")
        if label := _label(row["label"], labels, row.where):
            items.append(Item(row["premise"], row["hypothesis"], label))
    return items


def _read_hub(spec: str, labels: Sequence[Label] | None) -> TrainingSet:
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
    if train is None or not set(_COLUMNS) <= set(train.column_names):
        raise UserError(f"{spec} needs a train split with premise, hypothesis and label columns.")
    names = getattr(train.features["label"], "names", None) or ()
    order = labels or [label for name in names if (label := parse_label(name))]
    items = []
    for number, row in enumerate(train.select_columns(list(_COLUMNS)).to_list(), 1):
        if not isinstance(row["premise"], str) or not isinstance(row["hypothesis"], str):
            raise UserError(
                f"{spec}, row {number} is not plain text. Choose one language's config."
            )
        if label := _label(str(row["label"]), order, f"{spec}, row {number}"):
            items.append(Item(row["premise"], row["hypothesis"], label))
    return TrainingSet(spec, items)


def _label(text: str, order: Sequence[Label] | None, where: str) -> Label | None:
    text = text.removesuffix(".0")  # pandas writes whole numbers so beside a missing value.
    if text in _UNLABELLED:
        return None
    if text in ("0", "1", "2"):
        if len(order or ()) != len(Label) or order is None:
            raise UserError(
                f"{where}: the label is the number {text}, and sets differ in their order. "
                "Give it, as in --labels entailment,neutral,contradiction."
            )
        return order[int(text)]
    label = Label.CONTRADICTION if bare(text) == "contradictory" else parse_label(text)
    if label is None:
        raise UserError(f"{where}: unknown label '{text}'. Use {', '.join(Label)}.")
    return label
