"""Templates: prompts with `{{name}}` placeholders, and HTML pages."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from belcb.base.paths import PROMPTS

if TYPE_CHECKING:
    from jinja2 import Environment

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


@cache
def load_template(name: str) -> str:
    """Return the text of `prompts/NAME.txt`."""
    return (PROMPTS / f"{name}.txt").read_text(encoding="utf-8").strip()


def placeholders(text: str) -> set[str]:
    return set(PLACEHOLDER.findall(text))


def braced(*names: str) -> str:
    """Write the names as a template's placeholders, with commas between them."""
    return ", ".join("{{" + name + "}}" for name in names)


def fill(text: str, values: Mapping[str, str]) -> str:
    """Substitute in one pass, so that a value which holds `{{label}}` stays text."""
    return PLACEHOLDER.sub(lambda match: values[match[1]], text)


def text_templates(folder: Path) -> "Environment":
    """Templates for Markdown and code. Nothing is escaped unless a template says so."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    return Environment(
        loader=FileSystemLoader(folder),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def html_templates(folder: Path) -> "Environment":
    """Values are escaped. The filter `csp_hash` names inline code in a Content-Security-Policy."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["csp_hash"] = _csp_hash
    return environment


def _csp_hash(code: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
