"""The options of pushing a dataset and of submitting results."""

from pathlib import Path

from belcb.base.options import Record, option


class PushOptions(Record, frozen=True):
    tag: str | None = option(None, "Tag the commit, such as v1.0.")
    private: bool | None = option(None, "A new repository is private.", "--private/--public")
    pull_request: bool = option(False, "Open a pull request instead.", "--pr")
    remove: list[str] = option([], "A config that may leave the repository.")
    ignore_audit: bool = option(False, "Publish although the audit fails.")
    results: Path | None = option(None, "A folder of results for the card. Default: results/.")
    message: str | None = option(None, "The commit message.")
    dry_run: bool = option(False, "Check everything, with no token, and send nothing.")


class SubmitOptions(Record, frozen=True):
    dataset: list[str] = option([], "The dataset, if it is neither an edition nor on the Hub.")
    name: str | None = option(None, "The model's name in the table.")
    replace: bool = option(False, "Replace a submitted result of the same run.")
    folder: Path | None = option(None, "Use this folder and the README.md beside it.", "--results")
    repo: str | None = option(None, "Open a pull request on this Hub dataset.")
    pull_request: bool = option(True, "With --repo: a pull request, or a commit.", "--pr/--no-pr")
    eval_results: Path | None = option(
        None, "Also write .eval_results/ here, for the model's page."
    )
    check: bool = option(False, "Verify every submitted result and table. Exits 1 if any fails.")
    refresh: bool = option(False, "Verify every submitted result, and redraw the tables.")
    dry_run: bool = option(False, "Verify, and change nothing.")
