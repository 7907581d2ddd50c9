"""Belarusian CB: build, review, publish and score a Belarusian inference benchmark."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from belcb.api import build, compare, evaluate, load_dataset, read_results, write_report

__version__ = "0.3.0"
__all__ = ["build", "compare", "evaluate", "load_dataset", "read_results", "write_report"]


def __getattr__(name: str) -> Any:
    """The API loads on first use, which keeps `belcb --help` quick."""
    if name not in __all__:
        raise AttributeError(f"module 'belcb' has no attribute '{name}'")
    from belcb import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
