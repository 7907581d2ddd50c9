from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from belcb.cli.build import estimated
from belcb.cli.common import AsJson, DryRun, MaxCost, Out, emit
from belcb.paths import DEFAULT_OUT, EditionFolder, Workspace, find_edition, find_twin

if TYPE_CHECKING:
    from belcb.config import StageSettings
    from belcb.construction.judging import Assignment

app = typer.Typer(
    help="Maintain an edition's stored candidates and verdicts.", no_args_is_help=True
)

Edition = Annotated[str, typer.Argument(metavar="EDITION", help="An edition's name or folder.")]
Reader = Annotated[str, typer.Argument(metavar="MODEL", help="Who reads, such as exchange:NAME.")]
Blind = Annotated[bool, typer.Option("--without-premise", help="Show the hypotheses alone.")]
BatchSize = Annotated[int, typer.Option(min=1, max=50, help="Items in one prompt.")]


@app.command()
def save(
    workspace: Annotated[Path, typer.Argument(metavar="DIR", help="A finished build.")],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The new edition's folder.")],
    as_json: AsJson = False,
) -> None:
    """Store a build as an edition, which then builds with no key and no journal."""
    from belcb.review.status import save_edition

    count = save_edition(Workspace(workspace), EditionFolder(folder))
    text = f"Stored {count} candidates. Next: belcb build {folder}"
    emit({"edition": folder, "candidates": count}, text, as_json=as_json)


@app.command()
def freeze(edition: Edition, as_json: AsJson = False) -> None:
    """Choose the rows from the stored candidates, and store them with their fingerprint."""
    from belcb.construction import editions, twins

    twin = find_twin(edition)
    dataset = twins.freeze_twin(*twin) if twin else editions.freeze(find(edition))
    text = f"Froze {len(dataset.test)} test rows, fingerprint {dataset.fingerprint}."
    emit(dataset.ref.model_dump(), text, as_json=as_json)


@app.command()
def judge(
    context: typer.Context,
    edition: Edition,
    model: Reader,
    without_premise: Blind = False,
    batch_size: BatchSize = 5,
    out: Out = DEFAULT_OUT,
    max_cost_usd: MaxCost = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Add verdicts, or guesses, on every item that this model has not answered yet."""
    from belcb.construction import assignments, twins

    reader = _reader(context)
    if twin := find_twin(edition):
        assignment = twins.judging_twin(*twin, reader.model, with_premise=not without_premise)
    else:
        assignment = assignments.judging(
            find(edition), reader.model, with_premise=not without_premise
        )
    _ask(context, assignment, f"belcb edition freeze {edition}")


@app.command()
def rate(
    context: typer.Context,
    edition: Edition,
    model: Reader,
    batch_size: BatchSize = 5,
    out: Out = DEFAULT_OUT,
    max_cost_usd: MaxCost = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Tag each premise as clean, slightly faulty or garbled. The rows chosen stay the same."""
    from belcb.construction.assignments import rating

    _ask(context, rating(find(edition), _reader(context).model), f"belcb edition freeze {edition}")


@app.command()
def translate(
    context: typer.Context,
    twin: Annotated[str, typer.Argument(metavar="EDITION:LANGUAGE", help="Such as words:en.")],
    model: Reader,
    batch_size: BatchSize = 5,
    out: Out = DEFAULT_OUT,
    max_cost_usd: MaxCost = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Translate an edition's groups for a twin."""
    from belcb.construction.twins import translating

    name, _, language = twin.rpartition(":")
    _ask(context, translating(find(name), language), f"belcb edition judge {twin} MODEL")


@app.command()
def read(
    context: typer.Context,
    edition: Edition,
    model: Reader,
    without_premise: Blind = False,
    ablated: Annotated[
        bool, typer.Option("--ablated", help="Take out what the recipe says the labels hang on.")
    ] = False,
    sample: Annotated[int | None, typer.Option(min=1, help="Read N random items only.")] = None,
    batch_size: BatchSize = 5,
    out: Out = DEFAULT_OUT,
    max_cost_usd: MaxCost = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Store a fresh reading of the final test split. It plays no part in selection."""
    from belcb.construction.assignments import reading

    folder, reader = find(edition), _reader(context).model
    assignment = reading(
        folder, reader, with_premise=not without_premise, sample=sample, ablated=ablated
    )
    _ask(context, assignment, f"belcb audit {edition}")


def _ask(context: typer.Context, assignment: "Assignment", next_command: str) -> None:
    """Ask the reader, under the options that all these commands share."""
    from belcb.construction.judging import ask_reader
    from belcb.providers.broker import WouldSendError, open_broker

    given = context.params
    workspace, dry_run = Workspace(Path(given["out"])), given["dry_run"]
    with open_broker(workspace, given["max_cost_usd"], dry_run=dry_run) as broker:
        added, needed = 0, []
        try:
            added = ask_reader(assignment, _reader(context), broker)
        except WouldSendError as stop:
            needed = [stop.needed]
        if dry_run:
            emit(*estimated(needed, broker.budget), as_json=given["as_json"])
        else:
            text = f"Added {added} answers. Next: {next_command}"
            emit({"added": added}, text, as_json=given["as_json"])


def find(edition: str) -> EditionFolder:
    from belcb.errors import UserError

    if not (folder := find_edition(edition)):
        if Workspace(Path(edition)).journal.exists():
            raise UserError(
                f"{edition} is a workspace, not an edition. "
                f"Store its build as one first: belcb edition save {edition} FOLDER"
            )
        raise UserError(f"No edition '{edition}'. Give a name, or a folder with an edition.toml.")
    return folder


def _reader(context: typer.Context) -> "StageSettings":
    from belcb.config import StageSettings
    from belcb.errors import validated

    return validated(StageSettings, {key: context.params[key] for key in ("model", "batch_size")})
