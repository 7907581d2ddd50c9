"""Files that lie beside the package in a checkout and inside it in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = (_PACKAGE / "prompts").is_dir()

PROMPTS = _PACKAGE / "prompts" if _IN_WHEEL else _PACKAGE.parents[1] / "prompts"
SUBMITTED_RESULTS = _PACKAGE / "submitted" if _IN_WHEEL else _PACKAGE.parents[1] / "results"
EDITIONS = _PACKAGE / "editions"


def edition_names() -> list[str]:
    return sorted(path.parent.name for path in EDITIONS.glob("*/edition.toml"))
