"""A user's table of premise, hypothesis and label, with three labels or two."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.base.tables import TableRow, read_table
from belcb.base.templates import load_template
from belcb.data.dataset import Dataset, Row
from belcb.data.items import (
    BELARUSIAN,
    LABELS,
    NOT_ENTAILMENT,
    ORDERS,
    Label,
    bare,
    parse_label,
    text_id,
)
from belcb.data.provenance import Provenance
from belcb.data.rows import make_row
from belcb.data.splits import one_split
from belcb.data.tags import KNOWN_TAGS

# The headings of SuperGLUE, XNLI and their kin.
COLUMNS = {
    "premise": ["premise", "sentence1", "text", "тэкст"],
    "hypothesis": ["hypothesis", "sentence2", "hypo", "гіпотэза"],
    "label": ["gold_label", "label", "метка"],
}
ID = ["id", "idx", "pairID"]
_OPTIONAL = {
    "id": ID,
    "article_id": ["article_id", "group_id", "promptID"],
    "source": ["source", "genre"],
    "language": [],
    "canary": [],
}
_UNLABELLED = ("-", "-1")  # SNLI and MNLI mark the pairs that raters split on.
_SPELLINGS = {"contradictory": Label.CONTRADICTION, "entails": Label.ENTAILMENT}
_SUFFIX = re.compile(r"(?P<path>.+?):(?P<pairs>[^:=,/\\]+=[^:=,]+(?:,[^:=,]+=[^:=,]+)*)")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableSpec:
    """A file, and what its name may go on to say: `FILE:premise=first,split=dev,0=entailment`."""

    path: Path
    columns: dict[str, list[str]] = field(default_factory=dict)  # The user's headings for ours.
    meanings: dict[str, str] = field(default_factory=dict)  # What its labels stand for.
    split: str = ""

    @classmethod
    def of(cls, spec: str) -> Self:
        parts = None if Path(spec).is_file() else _SUFFIX.fullmatch(spec)
        if not parts:
            return cls(Path(spec).expanduser())
        columns = {}
        meanings: dict[str, str] = {}
        split = ""
        for pair in parts["pairs"].split(","):
            key, _, value = pair.partition("=")
            key = bare(key)
            if key in (*COLUMNS, "id", "prediction"):
                columns[key] = [value]
            elif key == "split":
                split = value
            elif label := read_label(value):
                if meanings.setdefault(key, label) != label:
                    raise UserError(f"'{key}' has two meanings in {spec}. Give it one.")
            else:
                names = ", ".join((*LABELS, NOT_ENTAILMENT))
                raise UserError(f"'{value}' in {spec} is no label. Use {names}.")
        return cls(Path(parts["path"]).expanduser(), columns, meanings, split)


def read_label(word: str) -> str | None:
    word = bare(word)
    if re.fullmatch(r"no[tn][ _-]?entail(ment|ed)", word):
        return NOT_ENTAILMENT
    return _SPELLINGS.get(word) or parse_label(word)


def label_of(row: TableRow, meanings: Mapping[str, str], remedy: str) -> str:
    """The row's label. An unknown one is never guessed: it is an error, which ends in `remedy`."""
    text = row["label"].removesuffix(".0")  # pandas writes whole numbers so beside a blank.
    if label := meanings.get(bare(text)) or read_label(text):
        return label
    if not text:
        raise UserError(f"{row.where} has no label. Fill it in, or remove the row.")
    raise UserError(
        f"{row.where}: unknown label '{text[:40]}', whose meaning is never guessed. {remedy}"
    )


def label_remedy(spec: object, values: Iterable[str]) -> str:
    """A remedy that shows the file's own values. It suggests no meaning: a guess gets pasted."""
    unknown = {value.removesuffix(".0") for value in values if not read_label(value)}
    unknown -= {"", *_UNLABELLED}
    example = ",".join(f"{value[:20]}=LABEL" for value in sorted(unknown)[:3])
    return f"Say what each stands for ({', '.join(LABELS)}), as in '{spec}:{example}'."


def read_pairs(table: TableSpec, split: str) -> list[TableRow]:
    """The rows of one split, if the file holds several: the one that it names, or else `split`."""
    required = COLUMNS | table.columns
    optional = {name: headings for name, headings in _OPTIONAL.items() if name not in required}
    remedy = f"Name the columns, as in '{table.path}:premise=A,hypothesis=B,label=C'."
    rows = list(read_table(table.path, required, optional, remedy=remedy))
    return one_split(rows, table.path, table.split or split, is_chosen=bool(table.split))


def labelled(
    rows: Sequence[TableRow], meanings: Mapping[str, str], remedy: str, path: object
) -> list[TableRow]:
    """The rows that have a label, with each label by its name."""
    skipped = set(_UNLABELLED) - meanings.keys()
    kept = [row for row in rows if row["label"].removesuffix(".0") not in skipped]
    for row in kept:
        if not row["premise"] or not row["hypothesis"]:
            raise UserError(f"{row.where} lacks a premise or a hypothesis. Fill it or remove it.")
        row.cells["label"] = label_of(row, meanings, remedy)
    if not kept:
        raise UserError(f"{path} has no labelled row. Name a split whose labels are public.")
    if len(kept) < len(rows):
        logger.warning(
            "%s rows of %s are marked as unlabelled, and left out.", len(rows) - len(kept), path
        )
    return kept


def read_table_dataset(table: TableSpec) -> Dataset:
    """Read a table's test split as a dataset.

    Models always get three options. With two labels, either of the others means not entailed.
    """
    path = table.path
    pairs = read_pairs(table, "test")
    remedy = label_remedy(path, (pair["label"] for pair in pairs))
    pairs = labelled(pairs, table.meanings, remedy, path)
    labels = {pair["label"] for pair in pairs}
    is_two_way = NOT_ENTAILMENT in labels or (len(labels) == 2 and Label.ENTAILMENT in labels)
    if is_two_way and labels - {Label.ENTAILMENT, NOT_ENTAILMENT}:
        logger.warning("%s is scored with two labels: entailment and %s.", path, NOT_ENTAILMENT)
    provenance = Provenance(name=path.name, tags=[KNOWN_TAGS["language"]])
    return Dataset({"test": _to_rows(pairs, is_two_way=is_two_way)}, provenance)


def _to_rows(pairs: list[TableRow], *, is_two_way: bool) -> list[Row]:
    """Make the rows. The rows of each label take the six orders of the options in turn."""
    rows: list[Row] = []
    dealt: Counter[str] = Counter()
    for pair, id_ in zip(pairs, _ids(pairs), strict=True):
        is_collapsed = is_two_way and pair["label"] != Label.ENTAILMENT
        label = Label.NEUTRAL if is_collapsed else pair["label"]
        dealt[label] += 1
        # Rows on one premise are not independent, so without ids the premise is the cluster.
        cluster = pair["article_id"] or digest(pair["premise"])[:16]
        options = [BELARUSIAN[option] for option in ORDERS[dealt[label] % len(ORDERS)]]
        derived = {"id": id_, "label": str(label), "article_id": cluster, "options": options}
        row = make_row(len(rows), load_template("question"), pair.cells | derived)
        row["group_id"] = cluster
        row["canary"] = pair["canary"]
        if is_collapsed:
            row["label"] = NOT_ENTAILMENT
        rows.append(row)
    return rows


def _ids(pairs: list[TableRow]) -> list[str]:
    """The file's own ids, or else hashes of the texts, with a suffix where they repeat."""
    ids = [pair["id"] or text_id(pair["premise"], pair["hypothesis"]) for pair in pairs]
    # XNLI repeats its ids in each language.
    if len(set(ids)) < len(ids) and len({pair["language"] for pair in pairs}) > 1:
        ids = [f"{id_}-{pair['language']}" for id_, pair in zip(ids, pairs, strict=True)]
    seen: Counter[str] = Counter()
    repeats = []
    for index, id_ in enumerate(ids):
        seen[id_] += 1
        if seen[id_] > 1:
            ids[index] = f"{id_}-{seen[id_]}"
            repeats.append(pairs[index].where)
    if repeats:
        logger.warning("An id or a pair repeats at %s (%s in all).", repeats[0], len(repeats))
    return ids
