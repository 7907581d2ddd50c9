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

FIRST_REPLIES = 8  # So many show how a model answers.
_BARE_ANSWER_TOKENS = 2
_CHAT_TEMPLATE_TOKENS = 8


def forecast(
    broker: Broker, settings: ModelSettings, turns: Sequence[Turn], paid: Mapping[Request, Reply]
) -> Needs:
    """For the turns that lack a reply. `paid` has every reply that the others took."""
    profile, in_batches = profile_of(settings), settings.mode == "batch"
    if not (waiting := [turn.request for turn in turns if not turn.reply]):
        return Needs()
    answered = [turn.question.prompt for turn in turns if turn.reply]
    if len(answered) >= FIRST_REPLIES and all(reply.input_tokens for reply in paid.values()):
        text_ratio = _size(request.prompt for request in waiting) / _size(answered)
        read = text_ratio * sum(reply.input_tokens for reply in paid.values())
        written = sum(reply.output_tokens for reply in paid.values()) * len(waiting) / len(answered)
        most_written = written
    else:
        usual = broker.estimate(settings, waiting, "eval")
        read = usual.input_tokens + _CHAT_TEMPLATE_TOKENS * len(waiting)
        written, most_written = _BARE_ANSWER_TOKENS * len(waiting), usual.output_tokens
    cost, high_cost = (profile.cost(read, round(n), in_batches) for n in (written, most_written))
    needs = Needs("key" if profile.needs_key and profile.key_variable else "open")
    needs.cost_usd, needs.high_cost_usd = cost, max(cost, high_cost)
    # An open batch holds its share of the cap already. A new one cannot be tried out first.
    if all(batch.closed for batch in read_batches(broker.journal, settings.model)):
        last_request = max(request.worst_cost(profile) for request in waiting)
        needs.cap_needed_usd = COST_MARGIN * (high_cost if in_batches else cost) + last_request
    try:
        profile.key()
    except UserError as error:
        needs.access, needs.problems = "no key", [str(error)]
    return needs


def _size(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts)
