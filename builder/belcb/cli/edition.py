from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from belcb.cli.common import AsJson, Out, emit, note
from belcb.resources import EditionFolder, find_edition
from belcb.workspace import DEFAULT_OUT, Workspace

if TYPE_CHECKING:
    from belcb.config import StageSettings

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
    from belcb.construction.upkeep import save_edition
    from belcb.loading import read_folder

    source = Workspace(workspace)
    count = save_edition(source, EditionFolder(folder))
    if read_folder(source.dataset).provenance.review:
        note(
            f"The reviews stay in {source.journal}. To apply them, build the edition with "
            f"--out {workspace}: anywhere else, the groups that reviewers rejected come back."
        )
    text = f"Stored {count} candidates. Next: belcb build {folder}"
    emit({"edition": folder, "candidates": count}, text, as_json=as_json)


@app.command()
def judge(
    edition: Edition,
    model: Reader,
    without_premise: Blind = False,
    batch_size: BatchSize = 5,
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
) -> None:
    """Add verdicts, or guesses, on new and rewritten items."""
    from belcb.construction.upkeep import add_verdicts

    folder, settings = _open(edition, model, batch_size)
    count = add_verdicts(folder, settings, Workspace(out), with_premise=not without_premise)
    emit({"added": count}, f"Added {count} answers to {folder.root}.", as_json=as_json)


@app.command()
def read(
    edition: Edition,
    model: Reader,
    without_premise: Blind = False,
    sample: Annotated[int | None, typer.Option(min=1, help="Read N random items only.")] = None,
    batch_size: BatchSize = 5,
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
) -> None:
    """Store a fresh reading of the final test split. It plays no part in selection."""
    from belcb.construction.upkeep import add_reading

    folder, settings = _open(edition, model, batch_size)
    reading = add_reading(
        folder, settings, Workspace(out), with_premise=not without_premise, sample=sample
    )
    text = f"Stored {len(reading.labels)} answers. For the figures: belcb audit {edition}"
    emit({"added": len(reading.labels)}, text, as_json=as_json)


def _open(edition: str, model: str, batch_size: int) -> tuple[EditionFolder, "StageSettings"]:
    from pydantic import ValidationError

    from belcb.config import StageSettings
    from belcb.errors import UserError, explain

    if not (folder := find_edition(edition)):
        raise UserError(f"No edition '{edition}'. Give a name, or a folder with an edition.toml.")
    try:
        return folder, StageSettings(model=model, batch_size=batch_size)
    except ValidationError as error:
        raise UserError(explain(error)) from error
