"""Articles from a Hugging Face dataset, streamed at one commit."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

import datasets
import httpx2
from huggingface_hub import HfApi, constants

from belcb.base.errors import UserError
from belcb.base.tables import Columns, TableRow
from belcb.base.tables.formats import from_records
from belcb.base.tables.header import Header
from belcb.building.corpus.settings import HubSource
from belcb.building.corpus.sources import Record
from belcb.building.corpus.sources.draw import shuffled
from belcb.building.corpus.sources.files import table_articles
from belcb.data.items import Article


def fetch(source: HubSource, seed: int, saved: Mapping[str, Record]) -> Iterator[Record]:
    """A seeded draw from the first `scan` rows. More are drawn from the same commit as before."""
    commit = next((record["commit"] for record in saved.values()), "")
    try:
        if not saved and not Path(source.dataset).is_dir():
            commit = HfApi().dataset_info(source.dataset, revision=source.revision).sha or ""
        for article in shuffled(lambda: _stream(source, commit), seed, source.articles):
            record = _record(source, article, commit)
            if record["id"] not in saved:
                yield record
    except (OSError, ValueError, httpx2.HTTPError, datasets.exceptions.DatasetsError) as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise UserError(
            f"Dataset {source.dataset} cannot be read ({cause}). Check `dataset`, `config` and"
            " `split` and the connection, and set HF_TOKEN for a private or gated one."
        ) from error


def _record(source: HubSource, article: Article, commit: str) -> Record:
    origin = article.origin
    _, _, row_id = origin.article_id.partition(":")
    home = f"{constants.ENDPOINT}/datasets/{source.dataset}#{quote(row_id)}" if commit else ""
    return {
        "id": row_id,
        "text": article.text,
        "title": article.title,
        "url": origin.url or home,
        "licence": "" if origin.licence == source.licence else origin.licence,
        "revision": origin.revision or commit,
        "commit": commit,
    }


def _stream(source: HubSource, commit: str) -> Iterator[Article]:
    # Keep `datasets` from importing torch, and from calling its counter and viewer hosts.
    with patch.multiple(
        datasets.config,
        TORCH_AVAILABLE="torch" in sys.modules and datasets.config.TORCH_AVAILABLE,
        HF_UPDATE_DOWNLOAD_COUNTS=False,
        USE_PARQUET_EXPORT=False,
    ):
        options = {"split": source.split, "revision": commit or None, "streaming": True}
        rows = islice(datasets.load_dataset(source.dataset, source.config, **options), source.scan)

        def read(required: Columns, optional: Columns) -> Iterable[TableRow]:
            header = Header(required, optional)
            return from_records(f"Dataset {source.dataset}", "row", rows, header)

        yield from table_articles(source, read)
