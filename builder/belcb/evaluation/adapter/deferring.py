"""Importing a package while putting off the imports of libraries that it seldom uses."""

import builtins
import gc
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class _Deferred:
    """A placeholder for a module or a name in one, which imports it when it is first called."""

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
        """Let the placeholder appear in a union annotation, as in `str | Placeholder`."""
        return other


@contextmanager
def deferring(importer: str, modules: Sequence[str]) -> Iterator[None]:
    """Put off the package `importer`'s imports of `modules`. Other code gets the real modules."""
    real_import = builtins.__import__
    was_collecting = gc.isenabled()

    def deferring_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        from_importer = str((globals or {}).get("__name__")).startswith(f"{importer}.")
        is_listed = any(f"{name}.".startswith(f"{module}.") for module in modules)
        if from_importer and is_listed and not level and name not in sys.modules:
            # `from a.b import c` expects the module `a.b`, and `import a.b` the package `a`.
            return _Deferred(name if fromlist else name.partition(".")[0], name)
        return real_import(name, globals, locals, fromlist, level)

    builtins.__import__ = deferring_import
    gc.disable()  # Imports make many lasting objects, and no garbage to speak of.
    try:
        yield
    finally:
        builtins.__import__ = real_import
        if was_collecting:
            gc.enable()
