"""What a server does not say: which model answers at its address, and whether it cuts prompts.

No API gives a signature of the weights, so a model is known by its replies. Before any journalled
reply is reused, some are asked for again and compared.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import takewhile
from statistics import fmean, median
from typing import Any
from uuid import uuid4

from pydantic import TypeAdapter

from belcb.base.errors import UserError
from belcb.base.journal import Journal
from belcb.evaluation.backends.api.turn import Turn
from belcb.evaluation.scorer import Question

_KIND = "served-model"
# How many replies are compared. Logprobs tell models apart much sooner than letters do.
_COMPARED_WITH_LOGPROBS = 8
_COMPARED_WITHOUT_LOGPROBS = 32
_MOST_REMEMBERED_QUESTIONS = 2 * _COMPARED_WITHOUT_LOGPROBS
_ROUNDING = 0.01  # The mean difference between replies that rounding can make.
_MOST_NOISE = 0.25  # The largest mean difference that a server's own noise may excuse.
_SMALLEST_CONTEXT = 256
_MOST_BYTES_A_TOKEN = 10
_MANY_LENGTHS = 5
_QUESTIONS = TypeAdapter(list[Question])

# Takes questions, a scope in the journal, and whether to send what the journal lacks.
Ask = Callable[[Sequence[Question], str, bool], list[Turn]]


def recognise(
    journal: Journal, address: str, questions: Sequence[Question], ask: Ask, *, is_paid: bool
) -> tuple[str, str]:
    """The signature of the model that answers now, and the scope of its replies.

    `address` is the scope of the first model that was seen there. The journal keeps a few of
    each model's questions, by which it is known again on another dataset.
    """
    with journal.lock(f"checking the model {address[:8]}"):
        seen = journal.get(_KIND, [address]).get(address, [])
        if not seen:
            seen.append(_new_model(address))
        fresh_scope = uuid4().hex
        for model in reversed(seen):
            remembered = _QUESTIONS.validate_python(model["questions"])
            stored = ask([*questions, *remembered], model["scope"], False)
            if _answers_alike(stored, fresh_scope, ask, is_paid):
                break
        else:
            model = _new_model(fresh_scope)
            seen.append(model)
        first_questions = list(map(asdict, questions[:_COMPARED_WITHOUT_LOGPROBS]))
        model["questions"] = [*model["questions"], *first_questions][:_MOST_REMEMBERED_QUESTIONS]
        journal.put(_KIND, {address: seen})
    return model["signature"], model["scope"]


def _new_model(scope: str) -> dict[str, Any]:
    return {"signature": uuid4().hex[:16], "scope": scope, "questions": []}


def last_seen(journal: Journal, address: str) -> tuple[str, str]:
    """The signature and scope of the newest model at the address. A dry run cannot ask."""
    seen = journal.get(_KIND, [address]).get(address)
    return (seen[-1]["signature"], seen[-1]["scope"]) if seen else ("unseen", address)


def _answers_alike(stored: Sequence[Turn], fresh_scope: str, ask: Ask, is_paid: bool) -> bool:
    """Whether the server gives these replies again, as nearly as it ever repeats itself.

    Noise in bare letters can hide a swap, so it is excused only where asking afresh costs money.
    """
    answered = [turn for turn in stored if turn.status != "empty"]
    if not answered:
        return True
    has_logprobs = all(turn.logprobs for turn in answered[:_COMPARED_WITH_LOGPROBS])
    before = answered[: _COMPARED_WITH_LOGPROBS if has_logprobs else _COMPARED_WITHOUT_LOGPROBS]
    questions = [turn.question for turn in before]
    now = ask(questions, fresh_scope, True)
    drift = _distance(before, now)
    if drift <= _ROUNDING:
        return True
    if drift > _MOST_NOISE or not (has_logprobs or is_paid):
        return False
    noise = _distance(now, ask(questions, f"{fresh_scope} again", True))
    return drift <= 2 * noise


def _distance(first: Sequence[Turn], second: Sequence[Turn]) -> float:
    """The mean difference between two sets of replies, each pair counting from 0 to 1."""
    differences = []
    for one, other in zip(first, second, strict=True):
        if "empty" in (one.status, other.status):
            continue
        if one.logprobs and other.logprobs:
            letters = zip(one.logprobs, other.logprobs, strict=True)
            gaps = [abs(a - b) for a, b in letters if a is not None and b is not None]
            differences.append(min(fmean(gaps), 1) if gaps else 1)
        elif one.choice() is None and other.choice() is None:
            differences.append(0 if one.text == other.text else 1)
        else:
            differences.append(0 if one.choice() == other.choice() else 1)
    if not differences:
        raise UserError("The server gives only empty replies. Run the same command later.")
    return fmean(differences)


def cut_length(turns: Sequence[Turn]) -> int | None:
    """The number of tokens to which a server cuts long prompts, as Ollama does, if it does.

    Such a server reports too few tokens for the longest prompt, or the same number for prompts
    of many lengths.
    """
    tokens_by_length = {
        len(turn.request.prompt.encode()): turn.reply.input_tokens
        for turn in turns
        if turn.reply and turn.reply.input_tokens
    }
    if not tokens_by_length:
        return None
    lengths = sorted(tokens_by_length, reverse=True)
    longest = lengths[0]
    count = tokens_by_length[longest]
    if count < _SMALLEST_CONTEXT:
        return None
    usual_bytes_a_token = median(length / tokens for length, tokens in tokens_by_length.items())
    has_too_few = longest / count > min(2 * usual_bytes_a_token, _MOST_BYTES_A_TOKEN)
    plateau = list(takewhile(lambda length: tokens_by_length[length] == count, lengths))
    has_plateau = len(plateau) >= _MANY_LENGTHS and longest - plateau[-1] > 2 * _MOST_BYTES_A_TOKEN
    return count if has_too_few or has_plateau else None
