"""What `belcb sample` shows for a config or a file."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from belcb.corpus.sampling import Sieve, sample_passages
from belcb.corpus.settings import SourceSettings
from belcb.corpus.sources.files import read_articles
from belcb.errors import UserError
from belcb.items import Passage
from belcb.providers.journal import Journal
from belcb.workspace import Workspace


def preview(
    path: Path, workspace: Workspace
) -> tuple[Iterable[Passage], Callable[[], dict[str, int]]]:
    """The passages, and a function that gives the counts once they have been read."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Name a .toml config, a file or a folder.")
    if path.suffix.lower() != ".toml":
        sieve = Sieve()
        return _every_passage(path, sieve), lambda: sieve.counts
    from belcb.config import load_config

    config = load_config(path)
    if not config.sources:
        raise UserError(f"{path} has no [[sources]]: its recipe writes its own premises.")
    live = any(source.kind != "files" for source in config.sources)
    with Journal(workspace.journal if live else None) as journal:
        sample = sample_passages(config.sources, config.seed, journal)
    return chain.from_iterable(sample.passages.values()), lambda: sample.counts


def _every_passage(path: Path, sieve: Sieve) -> Iterator[Passage]:
    source = SourceSettings(name=path.resolve().stem.replace(":", "-") or "files", path=path)
    for article in read_articles(source):
        yield from sieve.take(article, source, seed=None)
