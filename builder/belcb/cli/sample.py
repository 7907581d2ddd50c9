import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from belcb.cli.common import AsJson, Out, emit, note
from belcb.workspace import DEFAULT_OUT, Workspace

app = typer.Typer()


@app.command()
def sample(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="CONFIG|FILE", help="A .toml config, a file of articles, or a folder of .txt."
        ),
    ],
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
) -> None:
    """Print the passages that a build would use, as JSON lines. For a file: every usable one.

    What live sources fetch is saved in the workspace, so a build there gets the same passages.
    """
    from belcb.corpus.preview import preview

    passages, counts = preview(source, Workspace(out))
    lines = ({"text": passage.text, **asdict(passage.origin)} for passage in passages)
    if as_json:
        emit({"passages": list(lines), "counts": counts()}, "", as_json=True)
        return
    for line in lines:
        print(json.dumps(line, ensure_ascii=False))
    note(", ".join(f"{what}: {count}" for what, count in counts().items()))
