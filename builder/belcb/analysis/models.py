"""What the leaderboard says about a model besides its scores."""

import re
from collections.abc import Sequence

from belcb.dataset import Provenance
from belcb.results import Result

ENCODER, SEQ2SEQ = "inference-head", "decoder-letter-likelihood"
_PROVIDER = re.compile(r"^(openai|anthropic|gemini|mistral|exchange):")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FAMILIES = {
    "claude": r"claude",
    "gpt": r"^(chat)?gpt(?!-?(2|j|neo|neox)\b)|^o\d\b",
    "gemini": r"gemini|gemma",
    "mistral": r"mistral|mixtral|ministral|magistral",
    "llama": r"(?<![a-z])llama",
    "qwen": r"qwen",
}


def bare_name(model: str) -> str:
    """Without provider, organisation or revision: one model can be reached in several ways."""
    name = _PROVIDER.sub("", model.casefold()).partition("@")[0]
    return name.rstrip("/").rpartition("/")[2]


def family(model: str) -> str:
    """A known maker's line of models, or else the first word of the name."""
    name = bare_name(model)
    known = (line for line, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, "~" + (re.split(r"[\W\d_]", name)[0] or name))


def aliases(result: Result) -> list[str]:
    """The result's name, which the user may have chosen, and the names that an API answered to."""
    served = result.run.get("served_by")
    return [result.model, *(map(str, served) if isinstance(served, list | dict) else ())]


def involvement(known_as: Sequence[str], provenance: Provenance) -> list[str]:
    """How a model, or its family, took part in making the data."""
    marks = []
    for verb, noun, names in (
        ("wrote", "writer", provenance.writers),
        ("validated", "validator", provenance.validators),
    ):
        if set(map(bare_name, known_as)) & set(map(bare_name, names)):
            marks.append(f"{verb} the data")
        elif set(map(family, known_as)) & set(map(family, names)):
            marks.append(f"{noun}'s family")
    return marks


def parameters(result: Result) -> int | None:
    count = result.run.get("parameters")
    return count if isinstance(count, int) and count > 0 else None


def hub_url(result: Result) -> str | None:
    """Only a model that came from the Hub has a revision; a folder may look like a Hub id."""
    repository = result.model.partition("@")[0]
    if result.run.get("revision") and _HUB_ID.fullmatch(repository):
        return f"https://huggingface.co/{repository}"
    return None


def training(result: Result) -> str | None:
    return str(result.run.get("trained_on") or "") or None


def base_model(result: Result) -> str | None:
    """What `belcb finetune` started from."""
    record = result.run.get("training")
    return (
        str(record["base_model"]) if isinstance(record, dict) and "base_model" in record else None
    )


def is_classic(result: Result) -> bool:
    """An encoder or a seq2seq model."""
    return result.method in (ENCODER, SEQ2SEQ)


def is_hosted(model: str) -> bool:
    """Served by its maker. `openai:` also reaches local servers, so there the name must fit."""
    if model.startswith("openai:"):
        return family(model) == "gpt" and "gpt-oss" not in model
    return model.startswith(("anthropic:", "gemini:", "mistral:"))
