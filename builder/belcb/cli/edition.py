"""`belcb edition`: saving, extending, judging and freezing an edition."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from belcb.base.errors import UserError, validated
from belcb.base.paths import EditionFolder, Workspace
from belcb.base.wording import counted
from belcb.building.options import Asking
from belcb.cli.build import dry_run_summary
from belcb.cli.common import command, emit
from belcb.data.names import find_edition, find_twin

if TYPE_CHECKING:
    from belcb.building.config import StageSettings
    from belcb.building.judging import Assignment

app = typer.Typer(
    help="Maintain an edition's stored candidates and verdicts.", no_args_is_help=True
)

Edition = Annotated[str, typer.Argument(metavar="EDITION", help="An edition's name or folder.")]
Reader = Annotated[str, typer.Argument(metavar="MODEL", help="Who reads, such as exchange:NAME.")]
Blind = Annotated[bool, typer.Option("--without-premise", help="Show the hypotheses alone.")]
Ablated = Annotated[
    bool, typer.Option("--ablated", help="Take out what the recipe says the labels hang on.")
]


@command(app)
def save(
    workspace: Annotated[Path, typer.Argument(metavar="DIR", help="A finished build.")],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The new edition's folder.")],
) -> None:
    """Store a build as an edition, which then builds with no key and no journal."""
    from belcb.building.review.saving import save_edition

    count = save_edition(Workspace(workspace), EditionFolder(folder))
    text = f"Stored {counted(count, 'candidate')}. Next: belcb build {folder.resolve()}"
    emit({"edition": folder, "candidates": count}, text)


@command(app)
def freeze(edition: Edition) -> None:
    """Choose the rows from the stored candidates, and store them with their fingerprint."""
    from belcb.building.editions import store, twins

    twin = find_twin(edition)
    dataset = twins.freeze_twin(*twin) if twin else store.freeze(require_edition(edition))
    text = f"Froze {len(dataset.test)} test rows, fingerprint {dataset.fingerprint}."
    emit(dataset.ref.model_dump(), text)


@command(app)
def write(edition: Edition, model: Reader, asking: Asking) -> None:
    """Find discourses in an edition's pinned text, and have an item written on each new one."""
    from belcb.building.editions.writing import writing

    assignment = writing(require_edition(edition), _reader(model, asking).model)
    _ask(model, asking, assignment, f"belcb edition judge {edition} MODEL")


@command(app)
def judge(
    edition: Edition,
    model: Reader,
    asking: Asking,
    without_premise: Blind = False,
    ablated: Ablated = False,
) -> None:
    """Add verdicts, or guesses, on every item that this model has not answered yet."""
    from belcb.building.editions import assignments, twins

    reader = _reader(model, asking)
    with_premise = not without_premise
    if twin := find_twin(edition):
        if ablated:
            raise UserError("--ablated works on the Belarusian wording. Name the edition itself.")
        assignment = twins.judging_twin(*twin, reader.model, with_premise=with_premise)
    else:
        assignment = assignments.judging(
            require_edition(edition), reader.model, with_premise=with_premise, ablated=ablated
        )
    _ask(model, asking, assignment, f"belcb edition freeze {edition}")


@command(app)
def rate(edition: Edition, model: Reader, asking: Asking) -> None:
    """Tag each premise as clean, slightly faulty or garbled. The rows chosen stay the same."""
    from belcb.building.editions.assignments import rating

    assignment = rating(require_edition(edition), _reader(model, asking).model)
    _ask(model, asking, assignment, f"belcb edition freeze {edition}")


@command(app)
def translate(
    twin: Annotated[str, typer.Argument(metavar="EDITION:LANGUAGE", help="Such as words:en.")],
    model: Reader,
    asking: Asking,
) -> None:
    """Translate an edition's groups for a twin."""
    from belcb.building.editions.twins import translating

    name, _, language = twin.rpartition(":")
    assignment = translating(require_edition(name), language)
    _ask(model, asking, assignment, f"belcb edition judge {twin} MODEL")


@command(app)
def read(
    edition: Edition,
    model: Reader,
    asking: Asking,
    without_premise: Blind = False,
    ablated: Ablated = False,
    sample: Annotated[int | None, typer.Option(min=1, help="Read N random items only.")] = None,
) -> None:
    """Store a fresh reading of the final test split. It plays no part in selection."""
    from belcb.building.editions.assignments import reading

    folder = require_edition(edition)
    reader = _reader(model, asking).model
    assignment = reading(
        folder, reader, with_premise=not without_premise, sample=sample, ablated=ablated
    )
    _ask(model, asking, assignment, f"belcb audit {edition}")


def _ask(model: str, asking: Asking, assignment: "Assignment", next_command: str) -> None:
    from belcb.building.judging import ask_reader
    from belcb.providers.broker import Broker, WouldSendError

    broker = Broker(Workspace(asking.out), asking.max_cost_usd, dry_run=asking.dry_run)
    with closing(broker):
        added = 0
        estimates = []
        try:
            added = ask_reader(assignment, _reader(model, asking), broker)
        except WouldSendError as stop:
            estimates.append(stop.needed)
        if asking.dry_run:
            emit(*dry_run_summary(estimates, broker.budget))
        else:
            emit({"added": added}, f"Added {added} answers. Next: {next_command}")


def require_edition(edition: str) -> EditionFolder:
    if folder := find_edition(edition):
        return folder
    if Workspace(Path(edition)).journal.exists():
        raise UserError(
            f"{edition} is a workspace, not an edition. "
            f"Store its build as one first: belcb edition save {edition} FOLDER"
        )
    raise UserError(f"No edition '{edition}'. Give a name, or a folder with an edition.toml.")


def _reader(model: str, asking: Asking) -> "StageSettings":
    from belcb.building.config import StageSettings

    return validated(StageSettings, {"model": model, "batch_size": asking.batch_size})
