"""What a server does not say: which model answers at its address, and whether it cuts prompts.

No API gives a signature of the weights, so a model is known by its replies. Before any journalled
reply is reused, some are asked for again and compared.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import takewhile
from statistics import fmean, median
from uuid import uuid4

from pydantic import TypeAdapter

from belcb.base.errors import UserError
from belcb.base.journal import Journal
from belcb.evaluation.backends.api.turn import Turn
from belcb.evaluation.scorer import Question

_KIND = "served-model"
# How many replies are compared. Logprobs tell models apart much sooner than letters do.
_WITH_LOGPROBS, _WITHOUT_LOGPROBS = 8, 32
# The mean difference that rounding makes, and the most that a server's own noise may excuse.
_ROUNDING, _MOST_NOISE = 0.01, 0.25
_SMALLEST_CONTEXT, _MOST_BYTES_A_TOKEN = 256, 10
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
            seen.append({"signature": uuid4().hex[:16], "scope": address, "questions": []})
        fresh_scope = uuid4().hex
        for model in reversed(seen):
            remembered = _QUESTIONS.validate_python(model["questions"])
            stored = ask([*questions, *remembered], model["scope"], False)
            if _answers_alike(stored, fresh_scope, ask, is_paid):
                break
        else:
            model = {"signature": uuid4().hex[:16], "scope": fresh_scope, "questions": []}
            seen.append(model)
        first_questions = list(map(asdict, questions[:_WITHOUT_LOGPROBS]))
        model["questions"] = [*model["questions"], *first_questions][: 2 * _WITHOUT_LOGPROBS]
        journal.put(_KIND, {address: seen})
    return model["signature"], model["scope"]


def last_seen(journal: Journal, address: str) -> tuple[str, str]:
    """The same without asking, for a dry run: that of the newest model at the address."""
    seen = journal.get(_KIND, [address]).get(address)
    return (seen[-1]["signature"], seen[-1]["scope"]) if seen else ("unseen", address)


def _answers_alike(stored: Sequence[Turn], fresh_scope: str, ask: Ask, is_paid: bool) -> bool:
    """Whether the server gives these replies again, as nearly as it ever repeats itself.

    Noise in bare letters can hide a swap, so it is excused only where asking afresh costs money.
    """
    answered = [turn for turn in stored if turn.status != "empty"]
    if not answered:
        return True
    has_logprobs = all(turn.logprobs for turn in answered[:_WITH_LOGPROBS])
    before = answered[: _WITH_LOGPROBS if has_logprobs else _WITHOUT_LOGPROBS]
    questions = [turn.question for turn in before]
    now = ask(questions, fresh_scope, True)
    if (drift := _distance(before, now)) <= _ROUNDING:
        return True
    if drift > _MOST_NOISE or not (has_logprobs or is_paid):
        return False
    return drift <= 2 * _distance(now, ask(questions, f"{fresh_scope} again", True))


def _distance(first: Sequence[Turn], second: Sequence[Turn]) -> float:
    """The mean difference between two sets of replies, each pair counting from 0 to 1."""
    differences = []
    for one, other in zip(first, second, strict=True):
        if "empty" in (one.status, other.status):
            continue
        if one.logprobs and other.logprobs:
            letters = zip(one.logprobs, other.logprobs, strict=True)
            gaps = [abs(a - b) for a, b in letters if a is not None and b is not None]
            differences.append(min(fmean(gaps or [1]), 1))
        elif one.choice() is None and other.choice() is None:
            differences.append(one.text != other.text)
        else:
            differences.append(one.choice() != other.choice())
    if not differences:
        raise UserError("The server gives only empty replies. Run the same command later.")
    return fmean(differences)


def cut_length(turns: Sequence[Turn]) -> int | None:
    """The number of tokens to which a server cuts long prompts, as Ollama does, if it does.

    It then counts too few for the longest prompt, or the same for prompts of many lengths.
    """
    counts = {
        len(turn.request.prompt.encode()): turn.reply.input_tokens
        for turn in turns
        if turn.reply and turn.reply.input_tokens
    }
    lengths = sorted(counts, reverse=True)
    if not lengths or (count := counts[lengths[0]]) < _SMALLEST_CONTEXT:
        return None
    usual = median(length / tokens for length, tokens in counts.items())
    too_few = lengths[0] / count > min(2 * usual, _MOST_BYTES_A_TOKEN)
    level = list(takewhile(lambda length: counts[length] == count, lengths))
    is_level = len(level) >= 5 and level[0] - level[-1] > 2 * _MOST_BYTES_A_TOKEN
    return count if too_few or is_level else None
