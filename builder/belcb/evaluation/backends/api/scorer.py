"""Scoring a model behind an API, or whoever answers exchange files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from statistics import median_high
from urllib.parse import urlsplit

from belcb import migrate
from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.base.journal import Journal
from belcb.base.paths import Workspace
from belcb.data.items import UNREAD_LIMIT
from belcb.evaluation.backends.api import served
from belcb.evaluation.backends.api.forecast import FIRST_REPLIES, forecast
from belcb.evaluation.backends.api.parse_answer import EITHER, meaning_of_ve
from belcb.evaluation.backends.api.turn import Turn
from belcb.evaluation.options import DEFAULT_METHOD, Options
from belcb.evaluation.processes import Processes
from belcb.evaluation.results.record import WRITTEN_ANSWER
from belcb.evaluation.scorer import Answer, Needs, Question, Scorer
from belcb.providers.bodies import request_body
from belcb.providers.broker import Broker
from belcb.providers.budget import dollars
from belcb.providers.profile import profile_of, tags_of
from belcb.providers.requests import Reply, Request, lanes_of
from belcb.providers.settings import ModelSettings

# Some models reject a smaller limit, or return nothing under it.
_LETTER_TOKENS = 16
_WRITING_TOKENS = 512
# A reply that is cut off is asked for again with the next of these. The last is for thinking only.
_MORE_TOKENS = (_WRITING_TOKENS, 2048, 8192, 32768)
_KEPT_CHARACTERS = 300
_READING_RULE = "ends in the choice"  # Stored replies are read again when this changes.


class ApiScorer(Scorer):
    """An API model, scored by what it writes, with the logprobs of a reply that is a letter."""

    method, inputs = WRITTEN_ANSWER, _READING_RULE
    _served: tuple[str, str] | None = None  # It is recognised once for all of a command's runs.

    def __init__(
        self, model: str, options: Options, processes: Processes, workspace: Workspace
    ) -> None:
        self.settings = settings = ModelSettings.from_options(
            model, options.base_url, options.api_settings
        )
        super().__init__(self.settings.model, options, processes)
        self.workspace = workspace
        if options.method != DEFAULT_METHOD:
            raise UserError(
                f"An API model answers with a letter. Leave --method {options.method} out."
            )
        self.profile = profile = profile_of(settings)
        self._by_files = profile.provider == "exchange"
        first = Request("", max_tokens=_WRITING_TOKENS, logprobs=True)
        self._asks_logprobs = "logprobs" in request_body(profile, first)
        if self._asks_logprobs:
            first = replace(first, max_tokens=_LETTER_TOKENS)
        self._sizes = [first]
        for tokens in _MORE_TOKENS:
            larger = replace(first, max_tokens=tokens, attempt=1)
            if larger.output_limit(profile) > 1.5 * self._sizes[-1].output_limit(profile):
                self._sizes.append(larger)
        sent = request_body(profile.model_copy(update={"extra_body": {}}), first)
        del sent["messages"]
        sent.pop("top_p", None)  # It follows from the temperature.
        self.run.update(request=sent, own_server=profile.own_server, settings=tags_of(settings))
        if options.name:  # That name may be given to another model next.
            self.run["signature"] = digest(settings.model)[:16]

    def identify(self, questions: Sequence[Question], *, dry_run: bool = False) -> None:
        """Find the scope of this model's replies in the journal, and a served model's signature."""
        if self._by_files:
            self._scope = "evaluation"
            return
        profile, sent = self.profile, self.run["request"]
        scope = digest(self.spec.name, self.spec.settings, sent)
        older = digest(urlsplit(profile.base_url).hostname, sent)
        with self._asking(dry_run=dry_run) as journal:
            is_plain = not self.settings.extra_body
            if is_plain and migrate.owns_older_replies(journal, self.name, older, scope, dry_run):
                scope = older
            if profile.may_be_swapped and self.settings.mode != "batch":
                if dry_run:
                    self._served = served.last_seen(journal, scope)
                self._served = self._served or served.recognise(
                    journal, scope, questions, self._replies, is_paid=bool(profile.output_price)
                )
                self.run["signature"], scope = self._served
        self._scope = scope

    @contextmanager
    def _asking(self, *, dry_run: bool = False) -> Iterator[Journal]:
        cap = self.options.max_cost_usd
        with closing(Broker(self.workspace, cap, dry_run=dry_run)) as self._broker:
            self._used: dict[Request, Reply] = {}
            yield self._broker.journal

    def needs(self, questions: Sequence[Question]) -> Needs:
        with self._asking(dry_run=True):
            turns = self._replies(questions, self._scope, send=False)
            return forecast(self._broker, self.settings, turns, self._used)

    def refuse_unaffordable(self, questions: Sequence[Question]) -> None:
        """Only its replies show how long a model thinks, so the first few are asked for."""
        if not (self.profile.input_price or self.profile.output_price):
            return
        self._refuse_over_cap(questions)
        if self.settings.mode != "batch":
            with self._asking():
                self._replies(questions[:FIRST_REPLIES], self._scope, send=True)
            self._refuse_over_cap(questions)

    def _refuse_over_cap(self, questions: Sequence[Question]) -> None:
        needs = self.needs(questions)
        with self._asking(dry_run=True):
            budget = self._broker.budget
            if needs.cap_needed_usd > max(budget.remaining_usd, 0) and not needs.problems:
                raise UserError(
                    f"{self.name} needs about {dollars(needs.cost_usd)} more, and could not finish "
                    f"under max_cost_usd = {budget.cap:g}. "
                    f"Pass --max-cost-usd {budget.cap_that_leaves(needs.cap_needed_usd)}."
                )

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        with self._asking():
            turns, follow_ups = self._converse(questions)
        self._by_logprobs = self._asks_logprobs and self._has_logprobs(turns)
        ve = meaning_of_ve(turn.text for turn in turns)
        later_ve = meaning_of_ve(turn.text for turn in (*turns, *follow_ups.values()))
        answers = [
            self._answer(turn, follow_ups.get(n), later_ve if n in follow_ups else ve)
            for n, turn in enumerate(turns)
        ]
        self._record_use(len(follow_ups))
        self._report([follow_ups.get(n, turn) for n, turn in enumerate(turns)], answers)
        return answers

    def _converse(self, questions: Sequence[Question]) -> tuple[list[Turn], dict[int, Turn]]:
        """Each question's turn, and by place the follow-ups to those that could not be read."""
        turns = self._turns(questions, self._scope)
        # Two rounds of batches would take two days, and a reader would get two sets of files.
        tried = 0 if self._by_files or self.settings.mode == "batch" else FIRST_REPLIES
        self._ask(turns[:tried], self._sizes)
        self._refuse_cut_prompts(turns[:tried])
        sizes, start = self._room_needed(turns[:tried])
        self._ask(turns[tried:], sizes, start)
        self._refuse_cut_prompts(turns)
        self._refuse_outage(turns, len(turns))
        ve = meaning_of_ve((turn.text for turn in turns), can_ask=True)
        follow_ups = _follow_ups(turns, ve)
        self._ask(list(follow_ups.values()), sizes, start, stage="follow-up")
        self._refuse_outage([turn for turn in follow_ups.values() if turn.reply], len(turns))
        return turns, follow_ups

    def _turns(self, questions: Sequence[Question], scope: str) -> list[Turn]:
        lanes = lanes_of([(question.prompt, question.group) for question in questions])
        return [
            Turn(question, replace(self._sizes[0], prompt=question.prompt, lane=lane, scope=scope))
            for question, lane in zip(questions, lanes, strict=True)
        ]

    def _replies(self, questions: Sequence[Question], scope: str, send: bool) -> list[Turn]:
        """The questions' last turns in a scope. Without `send`, only the journal answers."""
        turns, start = self._turns(questions, scope), 0 if send else len(self._sizes)
        self._ask(turns, self._sizes, start, stage="model check")
        follow_ups = _follow_ups(turns, EITHER)
        self._ask(list(follow_ups.values()), self._sizes, start, stage="follow-up")
        answered = {n: turn for n, turn in follow_ups.items() if turn.reply}
        return [answered.get(n, turn) for n, turn in enumerate(turns)]

    def _refuse_cut_prompts(self, turns: Sequence[Turn]) -> None:
        if self.profile.own_server and (count := served.cut_length(turns)):
            self._broker.forget(self.settings, self._used)
            raise UserError(
                f"The server of {self.name} cuts long prompts to {count:,} tokens, so there is no "
                "score. Use fewer shots, or give it a longer context (OLLAMA_CONTEXT_LENGTH)."
            )

    def _refuse_outage(self, turns: Sequence[Turn], total: int) -> None:
        """Many empty replies, or nothing but refusals, say more of the service than the model."""
        statuses = Counter(turn.status for turn in turns)
        if statuses["refused"] == total:
            self._broker.forget(self.settings, self._used)
            raise UserError(f"{self.name} refused every prompt. Check the service's filter.")
        if statuses["empty"] > UNREAD_LIMIT * total:
            raise UserError(
                f"{statuses['empty']} of the {total} replies of {self.name} are empty, so "
                "there is no score yet. The same command asks for those again."
            )

    def _ask(
        self, turns: Sequence[Turn], sizes: Sequence[Request], start: int = 0, stage: str = "eval"
    ) -> None:
        """Give each turn more room until its reply is whole. Below `start`, nothing is sent."""
        # Shuffled, because an item's neighbours in an exchange file must not hint at its label.
        waiting = sorted(turns, key=lambda turn: digest(turn.request.prompt))
        for size, room in enumerate(sizes):
            if room.max_tokens == _MORE_TOKENS[-1]:
                waiting = [turn for turn in waiting if not turn.reply or turn.still_thinking]
            asked = [
                (turn, replace(turn.request, max_tokens=room.max_tokens, attempt=room.attempt))
                for turn in waiting
            ]
            if size < start:
                asked = [pair for pair in asked if self._broker.stored(self.settings, pair[1])]
            # A first request that the server rejects stops the run. A later one only finds no room.
            strict = stage != "follow-up" and size <= start
            requests = [request for _, request in asked]
            replies = self._broker.ask(self.settings, requests, stage=stage, strict=strict)
            for (turn, request), reply in zip(asked, replies, strict=True):
                if not reply.error:
                    turn.reply, turn.size, self._used[request] = reply, size, reply
            waiting = [t for t in waiting if not t.reply or t.needs_more_tokens]
            waiting = [t for t in waiting if size < start or (t.reply and t.size == size)]

    def _room_needed(self, first: Sequence[Turn]) -> tuple[list[Request], int]:
        """From the first replies: the sizes worth trying, and the one to start with."""
        if 2 * sum(turn.still_thinking for turn in first) > max(len(first), 1):
            most = self._sizes[max(turn.size for turn in first)].output_limit(self.profile)
            raise UserError(
                f"{self.name} was still thinking when its first replies were cut off, with room "
                f"for {most:,} tokens. Give the server a longer context, or use --set to raise "
                "max_tokens or turn thinking down."
            )
        if 2 * sum(turn.needs_more_tokens for turn in first) > len(
            first
        ):  # It writes on without end.
            sizes = [size for size in self._sizes if size.max_tokens <= _WRITING_TOKENS]
            return sizes, len(sizes) - 1
        return self._sizes, median_high([turn.size for turn in first] or [0])

    def _has_logprobs(self, turns: Sequence[Turn]) -> bool:
        replies = [turn.reply for turn in turns if turn.reply]
        if any(r.text and r.status != "refused" and not r.top_logprobs for r in replies):
            self.warn(
                f"{sum(not reply.top_logprobs for reply in replies)} of {len(replies)} replies "
                "came without the logprobs asked for, so all are scored by the written answer."
            )
            return False
        return True

    def _answer(self, turn: Turn, follow_up: Turn | None, ve: frozenset[int]) -> Answer:
        said = [t.text[-_KEPT_CHARACTERS:] for t in (turn, follow_up) if t]
        if self._by_logprobs and (logprobs := turn.logprobs):
            return replace(Answer.likeliest(logprobs), replies=said)
        return Answer((follow_up or turn).choice(ve), replies=said)

    def _record_use(self, follow_ups: int) -> None:
        replies = self._used.values()
        costs = [reply.cost_usd for reply in replies]
        is_priced = None not in costs and not self.profile.price_is_assumed
        self.run.update(
            served_by=sorted({reply.model for reply in replies if reply.model}),
            input_tokens=sum(reply.input_tokens for reply in replies),
            output_tokens=sum(reply.output_tokens for reply in replies),
            cost_usd=round(sum(filter(None, costs)), 6) if is_priced else None,
            replies=len(replies),
            from_journal=max(0, len(replies) - self._broker.sent),
            follow_ups=follow_ups,
        )

    def _report(self, last_turns: Sequence[Turn], answers: Sequence[Answer]) -> None:
        unread = [turn for turn, a in zip(last_turns, answers, strict=True) if a.choice is None]
        causes = Counter("unreadable" if turn.status == "ok" else turn.status for turn in unread)
        self.run["no_answer"] = dict(causes)
        if causes:
            listed = ", ".join(f"{n} {cause.replace('_', ' ')}" for cause, n in causes.items())
            self.warn(
                f"{causes.total()} of {len(answers)} replies gave no answer "
                f"({listed}) and count as wrong."
                + " --set max_tokens=N gives more room." * bool(causes["cut_off"])
                + " The same command asks for the empty ones again." * bool(causes["empty"])
            )
        if self._asks_logprobs:
            self.run["read_from_text"] = sum(
                a.choice is not None and not a.logprobs for a in answers
            )
        if counted := [answer for answer in answers if answer.logprobs]:
            self.check_letters(counted, "--set top_logprobs=0 scores the written answer instead.")


def _follow_ups(turns: Sequence[Turn], ve: frozenset[int]) -> dict[int, Turn]:
    """By place, for the replies that say something but cannot be read."""
    return {
        n: turn.follow_up()
        for n, turn in enumerate(turns)
        if turn.status in ("ok", "cut_off") and turn.text.strip() and turn.choice(ve) is None
    }
