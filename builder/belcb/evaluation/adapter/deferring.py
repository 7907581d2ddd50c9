"""Importing a package without the libraries that it imports and seldom uses."""

import builtins
import gc
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class _Deferred:
    """Stands for a module or a name in one, and imports it when it is first called."""

    def __init__(self, name: str, module: str) -> None:
        self._name, self._module = name, module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if self._module in sys.modules:
            return getattr(pkgutil.resolve_name(self._name), name)
        return _Deferred(f"{self._name}.{name}", self._module)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return pkgutil.resolve_name(self._name)(*args, **kwargs)

    def __instancecheck__(self, value: object) -> bool:
        """A class that was never imported has no instances."""
        return self._module in sys.modules and isinstance(value, pkgutil.resolve_name(self._name))

    def __ror__(self, other: Any) -> Any:
        """For an annotation."""
        return other


@contextmanager
def deferring(importer: str, modules: Sequence[str]) -> Iterator[None]:
    """Only the importer's own imports are put off. Whoever else asks gets the real module."""
    usual, was_collecting = builtins.__import__, gc.isenabled()

    def importing(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        is_its_own = str((globals or {}).get("__name__")).startswith(f"{importer}.")
        is_listed = any(f"{name}.".startswith(f"{module}.") for module in modules)
        if is_its_own and is_listed and not level and name not in sys.modules:
            return _Deferred(name if fromlist else name.partition(".")[0], name)
        return usual(name, globals, locals, fromlist, level)

    builtins.__import__ = importing
    gc.disable()  # Imports make many lasting objects, and no garbage to speak of.
    try:
        yield
    finally:
        builtins.__import__ = usual
        if was_collecting:
            gc.enable()
