"""The options of building, of asking readers, and of exporting a review."""

from pathlib import Path

from belcb.base.options import CAP_HELP, Record, option
from belcb.base.paths import DEFAULT_OUT


class Spending(Record, frozen=True):
    out: Path = option(DEFAULT_OUT, "The workspace folder.")
    max_cost_usd: float | None = option(None, CAP_HELP, ge=0)
    dry_run: bool = option(False, "Print requests, tokens and cost; spend nothing.")


class Asking(Spending, frozen=True):
    batch_size: int = option(5, "Items in one prompt.", ge=1, le=50)


class ExportOptions(Record, frozen=True):
    sample: int | None = option(None, "So many random items, by label and source.", ge=1)
    contested: bool = option(False, "What most needs a person. --sample takes the first.")
    disputed: bool = option(False, "The items that the validator objected to.")
    unreviewed: bool = option(False, "Only items that nobody has answered.")
    validation: bool = option(False, "The validation split instead of the test split.")
    reviewers: int = option(1, "Split the items over so many files.", ge=1, le=100)
    overlap: int | None = option(None, "So many items go in every file. Default: a fifth.", ge=0)
    seed: int = option(1, "Another seed gives another sample and order.")
    force: bool = option(False, "Overwrite a filled sheet.")
