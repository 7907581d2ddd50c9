"""The tables of results in a README or a card, which stand between two markers.

`<!-- results:NAME:start -->` opens the leaderboard of the config NAME. Three names are special.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from belcb.base.errors import UserError
from belcb.data.dataset import Dataset
from belcb.data.names import CORE, CORE_PARTS
from belcb.evaluation.results.record import Result
from belcb.report.formats.markdown import markdown_of
from belcb.report.gather import gather
from belcb.report.headline import core_scores
from belcb.report.overview import LOSSES, group_boards, overview
from belcb.report.sections import Table, by_tier, leaderboard

NO_RESULTS = "No model has been scored on these items yet."
SCORES = "overview"  # In a checkout: a row a model, with its score on core.
TIERS = ""  # On a card, `<!-- results:start -->`: the default config's scores by tier.
EDITIONS = ".editions"  # On a card: a column an edition. No config's name starts with a dot.
_MARKER = re.compile(
    r"^\ufeff?<!-- results:(?:(?P<name>[\w.-]+):)?(?P<edge>start|end) -->", re.MULTILINE
)


class Span(NamedTuple):
    """A table's name, and where its text starts and ends on a page."""

    name: str
    start: int
    end: int


class Tables:
    """Draws tables from verified results. `configs` are a card's datasets, the default first."""

    def __init__(self, results: Sequence[Result], configs: Sequence[Dataset] = ()) -> None:
        in_order = sorted(results, key=lambda result: result.file_name)
        boards, _ = gather(in_order, configs)
        self.editions = group_boards(boards)
        self.configs = configs

    def draw(self, name: str) -> str:
        drawn = [markdown_of(table) for table in self._tables(name) if table]
        return "\n\n".join(drawn) or NO_RESULTS

    def _tables(self, name: str) -> Iterator[Table | None]:
        if name == SCORES and not self.configs:
            yield core_scores(self.editions)
        elif name == EDITIONS:
            originals = [e for e in self.editions if not e.boards[0].dataset.provenance.original]
            yield overview(originals, brief=True)
        else:
            config = self.configs[0].config_name if name == TIERS and self.configs else name
            boards = [board for edition in self.editions for board in edition.boards]
            for board in boards:
                if board.dataset.config_name == config and not board.partial:
                    yield by_tier(board) if name == TIERS else leaderboard(board)


def shows(name: str, config: str, configs: Sequence[Dataset] = ()) -> bool:
    """Whether results on a config can change the table of that name."""
    edition, dash, twin = config.partition("-")
    counts_for = {config}
    if edition in CORE_PARTS:
        counts_for.add(f"{CORE}{dash}{twin}")
    if name == SCORES and not configs:
        return not counts_for.isdisjoint({CORE, *(f"{CORE}-{code}" for code in LOSSES)})
    if name == TIERS and configs:
        return configs[0].config_name in counts_for
    return name == EDITIONS or name in counts_for


def spans(text: str, where: str) -> list[Span]:
    """Find the tables on a page. `where` names the page in an error."""
    tables = []
    markers = _MARKER.finditer(text)
    for opening in markers:
        closing = next(markers, None)
        name = opening["name"]
        if opening["edge"] != "start" or not closing or closing.groups() != (name, "end"):
            line = text.count("\n", 0, opening.start()) + 1
            raise UserError(
                f"{where}, line {line}: `{opening[0]}` has no partner. Put a start marker above "
                "each results table and an end marker below it."
            )
        tables.append(Span(name or TIERS, opening.end(), closing.start()))
    return tables
