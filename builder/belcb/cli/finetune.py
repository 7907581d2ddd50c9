"""`belcb finetune`: give a raw encoder or seq2seq model an inference head."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from belcb.cli.common import AsJson, emit
from belcb.cli.evaluate import TrustRemoteCode
from belcb.paths import DEFAULT_OUT

app = typer.Typer()


@app.command()
def finetune(
    model: Annotated[str, typer.Argument(help="A Hub id or a folder.", metavar="MODEL")],
    train: Annotated[
        list[str] | None,
        Option(
            help="A file, a Hub id, or an edition or dataset folder for its validation split. "
            "May be repeated. Default: facebook/xnli:ru.",
            metavar="D",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(help="The new model's folder. Default: out/NAME-nli.", metavar="DIR")
    ] = None,
    limit: Annotated[
        int | None, Option(help="Draw N examples from each set.", min=1, metavar="N")
    ] = None,
    epochs: Annotated[float, Option(help="Passes over the examples.", min=0.001)] = 2,
    max_steps: Annotated[
        int | None, Option(help="Take N steps instead of --epochs.", min=1, metavar="N")
    ] = None,
    batch_size: Annotated[
        int, Option(help="Examples in a step, per device.", min=1, metavar="N")
    ] = 16,
    learning_rate: Annotated[float, Option(help="The peak rate.", min=0)] = 2e-5,
    seed: Annotated[int, Option(help="Seeds the draw, the head and the order.", min=0)] = 1,
    labels: Annotated[
        str | None,
        Option(help="What labels 0, 1 and 2 stand for, e.g. entailment,neutral,contradiction."),
    ] = None,
    trust_remote_code: TrustRemoteCode = False,
    as_json: AsJson = False,
) -> None:
    """Train an inference head on a raw encoder or seq2seq model."""
    from belcb.evaluation import finetune as tuning
    from belcb.evaluation.options import label_order

    order = label_order(labels) if labels else None
    sets = [tuning.read_training_set(spec, order) for spec in train or [tuning.DEFAULT_TRAIN]]
    folder = out or DEFAULT_OUT / f"{Path(model.partition('@')[0]).name}-nli"
    training = tuning.Training(
        epochs, max_steps, batch_size, learning_rate, limit, seed, trust_remote_code
    )
    trained = tuning.finetune(model, sets, folder, training)
    record = trained.record
    facts = {"training": record.model_dump(), "loss": trained.loss, "seconds": trained.seconds}
    emit(
        {"model": str(folder), **facts},
        f"Trained on {record.data}: {record.steps} steps in {trained.seconds:.0f} s, mean loss "
        f"{trained.loss:.3f} (guessing gives 1.099).\nWrote {folder}. Next: belcb eval {folder}",
        as_json=as_json,
    )
