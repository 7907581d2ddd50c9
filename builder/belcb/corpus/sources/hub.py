"""Articles from a Hugging Face dataset, streamed at one commit."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import datasets
import httpx2
from huggingface_hub import HfApi, constants

from belcb.corpus.settings import SourceSettings
from belcb.corpus.sources.draw import shuffled
from belcb.corpus.sources.files import article_in_row, columns
from belcb.corpus.sources.live import Record
from belcb.errors import UserError
from belcb.items import Article
from belcb.tables.header import Header, cell_text


def fetch(source: SourceSettings, seed: int, saved: Mapping[str, Record]) -> Iterator[Record]:
    """A seeded draw from the first `scan` rows. More are drawn from the same commit as before."""
    pinned = next((record["commit"] for record in saved.values()), None)
    try:
        commit = _commit(source) if pinned is None else pinned
        for article in shuffled(lambda: _stream(source, commit), seed, source.articles):
            own_id = article.origin.article_id.partition(":")[2]
            if own_id not in saved:
                yield _record(source, article, own_id, commit)
    except (OSError, ValueError, httpx2.HTTPError, datasets.exceptions.DatasetsError) as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise UserError(
            f"Dataset {source.dataset} cannot be read ({cause}). Check `dataset`, `config` and"
            " `split` and the connection, and set HF_TOKEN for a private or gated one."
        ) from error


def _commit(source: SourceSettings) -> str:
    if Path(source.dataset).is_dir():
        return ""
    return HfApi().dataset_info(source.dataset, revision=source.revision).sha or ""


def _record(source: SourceSettings, article: Article, own_id: str, commit: str) -> Record:
    origin = article.origin
    home = f"{constants.ENDPOINT}/datasets/{source.dataset}#{quote(own_id)}" if commit else ""
    return {
        "id": own_id,
        "text": article.text,
        "title": article.title,
        "url": origin.url or home,
        "licence": "" if origin.licence == source.licence else origin.licence,
        "revision": origin.revision or commit,
        "commit": commit,
    }


def _stream(source: SourceSettings, commit: str) -> Iterator[Article]:
    header = Header(*columns(source))
    with _plain_streaming():
        rows = datasets.load_dataset(
            source.dataset,
            source.config,
            split=source.split,
            revision=commit or None,
            streaming=True,
        )
        places = None
        for number, row in enumerate(islice(rows, source.scan), 1):
            if places is None and not header.fits(row):
                raise header.missing(f"Dataset {source.dataset}", [list(row)])
            places = places or header.locate(row)
            where = f"Dataset {source.dataset}, row {number}"
            values = header.pick(places, list(row.values()))
            yield article_in_row(source, {k: cell_text(v, where, k) for k, v in values.items()})


@contextmanager
def _plain_streaming() -> Iterator[None]:
    """Keep `datasets` from importing torch, and from calling its counter and viewer hosts."""
    plain = {
        "TORCH_AVAILABLE": "torch" in sys.modules and datasets.config.TORCH_AVAILABLE,
        "HF_UPDATE_DOWNLOAD_COUNTS": False,
        "USE_PARQUET_EXPORT": False,
    }
    settings = vars(datasets.config)
    before = {name: settings[name] for name in plain}
    settings.update(plain)
    try:
        yield
    finally:
        settings.update(before)
