"""What an API model's remaining answers will cost."""

from collections.abc import Iterable, Mapping, Sequence

from belcb.base.errors import UserError
from belcb.evaluation.backends.api.turn import Turn
from belcb.evaluation.scorer import Needs
from belcb.providers.batch import read_batches
from belcb.providers.broker import Broker
from belcb.providers.budget import COST_MARGIN
from belcb.providers.profile import profile_of
from belcb.providers.requests import Reply, Request
from belcb.providers.settings import ModelSettings

FIRST_REPLIES = 8  # This many replies show how a model answers.
_BARE_ANSWER_TOKENS = 2
_CHAT_TEMPLATE_TOKENS = 8


def forecast(
    broker: Broker, settings: ModelSettings, turns: Sequence[Turn], paid: Mapping[Request, Reply]
) -> Needs:
    """Estimate the cost of the turns without a reply. `paid` has every reply to the others."""
    profile = profile_of(settings)
    in_batches = settings.mode == "batch"
    waiting = [turn.request for turn in turns if not turn.reply]
    if not waiting:
        return Needs()
    answered = [turn.question.prompt for turn in turns if turn.reply]
    if len(answered) >= FIRST_REPLIES and all(reply.input_tokens for reply in paid.values()):
        text_ratio = _total_bytes(request.prompt for request in waiting) / _total_bytes(answered)
        input_tokens = text_ratio * sum(reply.input_tokens for reply in paid.values())
        output_so_far = sum(reply.output_tokens for reply in paid.values())
        output_tokens = high_output_tokens = output_so_far * len(waiting) / len(answered)
    else:
        estimate = broker.estimate(settings, waiting, "eval")
        input_tokens = estimate.input_tokens + _CHAT_TEMPLATE_TOKENS * len(waiting)
        output_tokens = _BARE_ANSWER_TOKENS * len(waiting)
        high_output_tokens = estimate.output_tokens
    cost = profile.cost(input_tokens, round(output_tokens), in_batches)
    high_cost = profile.cost(input_tokens, round(high_output_tokens), in_batches)
    needs = Needs(
        access="key" if profile.needs_key and profile.key_variable else "open",
        cost_usd=cost,
        high_cost_usd=max(cost, high_cost),
    )
    # An open batch holds its share of the cap already. A new one cannot be tried out first.
    if all(batch.closed for batch in read_batches(broker.journal, settings.model)):
        dearest_request = max(request.worst_cost(profile) for request in waiting)
        needs.cap_needed_usd = COST_MARGIN * (high_cost if in_batches else cost) + dearest_request
    try:
        profile.key()
    except UserError as error:
        needs.access = "no key"
        needs.problems = [str(error)]
    return needs


def _total_bytes(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts)
