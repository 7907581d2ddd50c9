"""What the leaderboard says about a model besides its scores: family, size, tier, roster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from belcb.base.formatting import Phrase
from belcb.base.paths import HUB_REPO
from belcb.data.provenance import Provenance
from belcb.evaluation import roster
from belcb.evaluation.methods import METHODS
from belcb.evaluation.results.record import (
    CAUSAL,
    FUNCTION,
    HEAD,
    PREDICTIONS,
    TOP_LOGPROBS,
    WRITTEN_ANSWER,
    Result,
)
from belcb.providers.settings import PROVIDERS

_PROVIDER = re.compile(rf"^({'|'.join(PROVIDERS)}):")
_FAMILIES = {
    "claude": r"claude",
    "gpt": r"^(chat)?gpt(?!-?(2|j|neo|neox)\b)|^o\d\b",
    "gemini": r"gemini|gemma",
    "mistral": r"mistral|mixtral|ministral|magistral",
    "llama": r"(?<![a-z])llama",
    "qwen": r"qwen",
}
FRONTIER, FLAGSHIP, CLASSIC, LIGHT = 1, 2, 3, 4
LIGHT_BELOW = 5e9  # parameters
_STATUS = {"gated": Phrase("Gated."), "needs-tuning": Phrase("Needs fine-tuning.")}
# A result's method in plain words.
_METHODS = {
    HEAD: Phrase("a classifier, with no prompt"),
    CAUSAL: Phrase("its likeliest letter"),
    METHODS["label-words"].scoring: Phrase("its likeliest label word"),
    TOP_LOGPROBS: Phrase("its likeliest letter"),
    WRITTEN_ANSWER: Phrase("its written answer"),
    PREDICTIONS: Phrase("answers from a file"),
    FUNCTION: Phrase("answers from a function"),
}
_roster = cache(roster.load_roster)
_tier_names = cache(roster.tier_names)


@dataclass(frozen=True)
class NotRun:
    """A model of the roster that has no result on a board, by the name that `belcb eval` takes."""

    name: str
    tier: str
    note: str


def bare_name(model: str) -> str:
    """The name without provider, organisation or revision, however the model was reached."""
    name = _PROVIDER.sub("", model.casefold()).partition("@")[0]
    return name.rstrip("/").rpartition("/")[2]


def family(model: str) -> str:
    """A known maker's line of models, or else the first word of the name."""
    name = bare_name(model)
    for known_family, pattern in _FAMILIES.items():
        if re.search(pattern, name):
            return known_family
    first_word = re.split(r"[\W\d_]", name)[0]
    return "~" + (first_word or name)


def aliases(result: Result) -> list[str]:
    """The result's name, which the user may have chosen, and the names that an API answered to."""
    return [result.model, *result.run.get("served_by", [])]


def stand_ins(result: Result) -> list[str]:
    """The models that a service says answered in place of the one that it was asked for."""
    request = result.run.get("request")
    on_own_server = result.run.get("own_server") and result.spec.model.signature
    if request is None or on_own_server:
        return []
    requested = str(request.get("model"))
    return [name for name in result.run.get("served_by", []) if not name.startswith(requested)]


def involvement(known_as: Sequence[str], provenance: Provenance) -> list[str]:
    """How a model, or its family, took part in making the data."""
    marks: list[str] = []
    for itself, its_family, names in (
        (Phrase("wrote the data"), Phrase("writer's family"), provenance.writers),
        (Phrase("validated the data"), Phrase("validator's family"), provenance.validators),
    ):
        if set(map(bare_name, known_as)) & set(map(bare_name, names)):
            marks.append(itself)
        elif set(map(family, known_as)) & set(map(family, names)):
            marks.append(its_family)
    return marks


def parameters(result: Result) -> int | None:
    count = result.run.get("parameters") or 0
    return count if count > 0 else None


def hub_url(result: Result) -> str | None:
    """The model's page on the Hub, if it came from there.

    A folder may look like a Hub id, but only a model from the Hub has a revision.
    """
    repository = result.model.partition("@")[0]
    if result.run.get("revision") and HUB_REPO.fullmatch(repository):
        return f"https://huggingface.co/{repository}"
    return None


def is_hosted(model: str) -> bool:
    """Whether its maker serves it. `openai:` also reaches local servers, so the name must fit."""
    if model.startswith("openai:"):
        return family(model) == "gpt" and "gpt-oss" not in model
    return model.startswith(("anthropic:", "gemini:", "mistral:"))


def tier_of(result: Result) -> int | None:
    """The roster's tier, or for another model the one that its kind and size suggest."""
    for listed in _roster():
        if _is_result_of(result, listed.id) or _is_result_of(result, listed.successor):
            return listed.tier
    if result.method == HEAD or result.method.startswith("decoder-"):
        return CLASSIC
    if count := parameters(result):
        return LIGHT if count < LIGHT_BELOW else FLAGSHIP
    return FRONTIER if is_hosted(result.model) else None


def tier_title(tier: int | None) -> str:
    if not tier:
        return Phrase("Other models")
    return Phrase("Tier {tier}: {name}", tier=tier, name=Phrase(_tier_names()[tier]))


def plain_method(method: str) -> str:
    return _METHODS.get(method.removeprefix("decoder-"), method)


def not_run(results: Sequence[Result]) -> list[NotRun]:
    """The roster's models that have no result.

    Where a listed model cannot be run, its successor stands for it, if it has one.
    """
    waiting = {}
    for listed in _roster():
        model = listed.runs_as or (listed.id if listed.status in _STATUS else None)
        has_result = any(_is_result_of(r, listed.id) or _is_result_of(r, model) for r in results)
        if model and not has_result:
            note = _STATUS.get(listed.status, "") if model == listed.id else ""
            waiting[model] = NotRun(model, tier_title(listed.tier), note)
    return list(waiting.values())


def _is_result_of(result: Result, model: str | None) -> bool:
    """Whether the result is of that model, however it was served, or of one tuned from it."""
    names = [bare_name(name) for name in (result.model, result.base_model) if name]
    return model is not None and bare_name(model) in names
