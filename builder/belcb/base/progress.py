"""Progress on standard error: a bar on a terminal, and elsewhere a line every half minute."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(title: str, total: int | None, *, quiet: bool = False, done: int = 0) -> Any:
    seconds = 0.25 if sys.stderr.isatty() else 30
    layout = "{desc}: {bar} {n:,.0f}/{total_fmt} [{elapsed}<{remaining}{postfix}]"
    return tqdm(
        desc=title, total=total, initial=done, disable=quiet, mininterval=seconds, bar_format=layout
    )
