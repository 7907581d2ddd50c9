"""Which licences let a premise be published, and what licence the whole then has."""

import re
from collections import Counter
from collections.abc import Iterable

from belcb.base.errors import first_three

SHARE_ALIKE = "cc-by-sa-4.0"
PERMISSION = "permission"
PRIVATE = "private"  # For a source that is built from, but never published.

# Text under these may be adapted under CC BY-SA 4.0.
_FITTING = {
    *(f"cc-{kind}-{v}" for kind in ("by", "by-sa") for v in ("2.0", "2.5", "3.0", "4.0")),
    "cc0-1.0",
    "public-domain",
}
_REDISTRIBUTABLE = {*_FITTING, "mit", "apache-2.0", PERMISSION}
_NO_HUB_ID = {"cc-by-sa-2.0", "cc-by-sa-2.5", "public-domain", PERMISSION}
_ALIASES = {"cc0": "cc0-1.0", "cc-0": "cc0-1.0", "cc-zero-1.0": "cc0-1.0"}
_CC_URL = re.compile(r"https?://(?:www\.)?creativecommons\.org/\w+/([\w-]+)/([\d.]+)(?:/\S*)?")


def licence_id(text: str) -> str:
    """`CC BY-SA 4.0` and its URL are `cc-by-sa-4.0`, and `permission: …` is `permission`."""
    text = text.strip().lower()
    if url := _CC_URL.fullmatch(text):
        text = f"cc-{url[1]}-{url[2]}"
    if text.startswith(f"{PERMISSION}:"):
        return PERMISSION
    text = re.sub(r"[\s_‐‑–—-]+", "-", text)
    text = text.removesuffix("-international").removesuffix("-unported")
    return _ALIASES.get(text, text)


def overall_licence(licences: Iterable[str]) -> str:
    """The licence for the card's metadata, where the Hub accepts only the ids on its own list."""
    ids = set(map(licence_id, licences))
    if len(ids) == 1 and ids <= _REDISTRIBUTABLE - _NO_HUB_ID:
        return ids.pop()
    if ids <= _FITTING:
        return SHARE_ALIKE
    return "unknown" if ids == {""} else "other"


def licence_problem(licences: Iterable[tuple[str, str]], unit: str) -> str | None:
    """Why texts, each given by its source and licence, may not be published, and the remedy."""
    problems = []
    for (source, licence), count in Counter(licences).most_common():
        if licence_id(licence) not in _REDISTRIBUTABLE:
            of_source = f" of source {source}" if source else ""
            terms = f"the licence '{licence}'" if licence.strip() else "no licence"
            problems.append(f"{count} {unit}{of_source} have {terms}")
    if not problems:
        return None
    return (
        f"{first_three(problems)}. Set the source's `licence` to a CC0, CC BY or CC BY-SA "
        "licence with its version, or to `permission: …` if you hold one, or drop the source; "
        "then build again."
    )
