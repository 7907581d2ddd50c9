"""pyproject.toml declares exactly the packages that the source imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
IMPORTED_BY_NAME = {"anthropic", "openai"}  # providers/service.py loads the one that it needs.


def imported_modules():
    for path in (*ROOT.glob("builder/**/*.py"), *ROOT.glob("community_tasks/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_the_declared_packages_are_the_imported_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    packages = {module.partition(".")[0] for module in imported_modules()} | IMPORTED_BY_NAME
    third_party = packages - sys.stdlib_module_names - {"belcb"}
    providers = packages_distributions()
    assert declared == {canonicalize_name(providers[package][0]) for package in third_party}
