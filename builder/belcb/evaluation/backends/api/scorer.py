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
from belcb.providers.profile import Profile, profile_of, tags_of
from belcb.providers.requests import Reply, Request, lanes_of
from belcb.providers.settings import ModelSettings

# Some models reject a smaller limit, or return nothing under it.
_LETTER_TOKENS = 16
_WRITING_TOKENS = 512
# A reply that is cut off is asked for again with the next of these. The last is for thinking only.
_MORE_TOKENS = (_WRITING_TOKENS, 2048, 8192, 32768)
_LEAST_GROWTH = 1.5  # A retry needs an output limit of more than this times the last one.
_KEPT_CHARACTERS = 300
_READING_RULE = "ends in the choice"  # Stored replies are read again when this changes.


class ApiScorer(Scorer):
    """An API model, scored by what it writes, with the logprobs of a reply that is a letter."""

    method = WRITTEN_ANSWER
    inputs = _READING_RULE
    # A served model's signature and scope, found once for all of a command's runs.
    _served: tuple[str, str] | None = None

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
        self._uses_exchange_files = profile.provider == "exchange"
        first = Request("", max_tokens=_WRITING_TOKENS, logprobs=True)
        self._asks_logprobs = "logprobs" in request_body(profile, first)
        if self._asks_logprobs:
            first = replace(first, max_tokens=_LETTER_TOKENS)
        self._steps = _token_steps(first, profile)
        body = request_body(profile.model_copy(update={"extra_body": {}}), first)
        del body["messages"]
        body.pop("top_p", None)  # It follows from the temperature.
        self.run.update(request=body, own_server=profile.own_server, settings=tags_of(settings))
        if options.name:  # That name may be given to another model next.
            self.run["signature"] = digest(settings.model)[:16]

    def identify(self, questions: Sequence[Question], *, dry_run: bool = False) -> None:
        """Find the scope of this model's replies in the journal, and a served model's signature."""
        if self._uses_exchange_files:
            self._scope = "evaluation"
            return
        profile = self.profile
        body = self.run["request"]
        scope = digest(self.spec.name, self.spec.settings, body)
        older_scope = digest(urlsplit(profile.base_url).hostname, body)
        with self._asking(dry_run=dry_run) as journal:
            if not self.settings.extra_body and migrate.owns_older_replies(
                journal, self.name, older_scope, scope, dry_run
            ):
                scope = older_scope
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
        """Open `_broker` for the block, and start collecting `_used_replies` afresh."""
        cap = self.options.max_cost_usd
        with closing(Broker(self.workspace, cap, dry_run=dry_run)) as self._broker:
            self._used_replies: dict[Request, Reply] = {}
            yield self._broker.journal

    def needs(self, questions: Sequence[Question]) -> Needs:
        with self._asking(dry_run=True):
            turns = self._replies(questions, self._scope, send=False)
            return forecast(self._broker, self.settings, turns, self._used_replies)

    def refuse_unaffordable(self, questions: Sequence[Question]) -> None:
        """Check the cap before and after a few replies, which show how long the model thinks."""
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
        first_ve = meaning_of_ve(turn.text for turn in turns)
        follow_up_ve = meaning_of_ve(turn.text for turn in (*turns, *follow_ups.values()))
        answers = []
        for index, turn in enumerate(turns):
            follow_up = follow_ups.get(index)
            answers.append(self._answer(turn, follow_up, follow_up_ve if follow_up else first_ve))
        self._record_use(len(follow_ups))
        self._report(_last_turns(turns, follow_ups), answers)
        return answers

    def _converse(self, questions: Sequence[Question]) -> tuple[list[Turn], dict[int, Turn]]:
        """Ask each question, and follow up unreadable replies. Follow-ups are keyed by index."""
        turns = self._turns(questions, self._scope)
        # Two rounds of batches would take two days, and a reader would get two sets of files.
        in_one_round = self._uses_exchange_files or self.settings.mode == "batch"
        trial_size = 0 if in_one_round else FIRST_REPLIES
        trial = turns[:trial_size]
        self._ask(trial, self._steps)
        self._refuse_cut_prompts(trial)
        self._refuse_endless_thinking(trial)
        steps, start = self._steps_to_try(trial)
        self._ask(turns[trial_size:], steps, start)
        self._refuse_cut_prompts(turns)
        self._refuse_outage(turns, len(turns))
        ve_positions = meaning_of_ve((turn.text for turn in turns), can_ask=True)
        follow_ups = _follow_ups(turns, ve_positions)
        self._ask(list(follow_ups.values()), steps, start, stage="follow-up")
        self._refuse_outage([turn for turn in follow_ups.values() if turn.reply], len(turns))
        return turns, follow_ups

    def _turns(self, questions: Sequence[Question], scope: str) -> list[Turn]:
        lanes = lanes_of([(question.prompt, question.group) for question in questions])
        return [
            Turn(question, replace(self._steps[0], prompt=question.prompt, lane=lane, scope=scope))
            for question, lane in zip(questions, lanes, strict=True)
        ]

    def _replies(self, questions: Sequence[Question], scope: str, send: bool) -> list[Turn]:
        """The questions' last turns in a scope. Without `send`, only the journal answers."""
        turns = self._turns(questions, scope)
        start = 0 if send else len(self._steps)
        self._ask(turns, self._steps, start, stage="model check")
        follow_ups = _follow_ups(turns, EITHER)
        self._ask(list(follow_ups.values()), self._steps, start, stage="follow-up")
        answered = {index: turn for index, turn in follow_ups.items() if turn.reply}
        return _last_turns(turns, answered)

    def _refuse_cut_prompts(self, turns: Sequence[Turn]) -> None:
        if not self.profile.own_server:
            return
        if count := served.cut_length(turns):
            self._broker.forget(self.settings, self._used_replies)
            raise UserError(
                f"The server of {self.name} cuts long prompts to {count:,} tokens, so there is no "
                "score. Use fewer shots, or give it a longer context (OLLAMA_CONTEXT_LENGTH)."
            )

    def _refuse_outage(self, turns: Sequence[Turn], total: int) -> None:
        """Stop at many empty replies or all refusals, which point to the service, not the model."""
        statuses = Counter(turn.status for turn in turns)
        if statuses["refused"] == total:
            self._broker.forget(self.settings, self._used_replies)
            raise UserError(f"{self.name} refused every prompt. Check the service's filter.")
        if statuses["empty"] > UNREAD_LIMIT * total:
            raise UserError(
                f"{statuses['empty']} of the {total} replies of {self.name} are empty, so "
                "there is no score yet. The same command asks for those again."
            )

    def _ask(
        self, turns: Sequence[Turn], steps: Sequence[Request], start: int = 0, stage: str = "eval"
    ) -> None:
        """Ask each turn at one token limit after another, until its reply is whole.

        At the steps before `start`, only the journal answers and nothing is sent.
        """
        # Shuffled, because an item's neighbours in an exchange file must not hint at its label.
        waiting = sorted(turns, key=lambda turn: digest(turn.request.prompt))
        for step, limit in enumerate(steps):
            if limit.max_tokens == _MORE_TOKENS[-1]:
                waiting = [turn for turn in waiting if not turn.reply or turn.still_thinking]
            may_send = step >= start
            asked = []
            for turn in waiting:
                request = replace(turn.request, max_tokens=limit.max_tokens, attempt=limit.attempt)
                if may_send or self._broker.stored(self.settings, request):
                    asked.append((turn, request))
            # A rejected first request stops the run. A later one only finds no room for its reply.
            strict = stage != "follow-up" and step <= start
            requests = [request for _, request in asked]
            replies = self._broker.ask(self.settings, requests, stage=stage, strict=strict)
            for (turn, request), reply in zip(asked, replies, strict=True):
                if not reply.error:
                    turn.reply = reply
                    turn.step = step
                    self._used_replies[request] = reply
            waiting = [turn for turn in waiting if not turn.reply or turn.needs_more_tokens]
            if may_send:  # A turn that was rejected at this step is not asked again.
                waiting = [turn for turn in waiting if turn.reply and turn.step == step]

    def _refuse_endless_thinking(self, trial: Sequence[Turn]) -> None:
        thinking = sum(turn.still_thinking for turn in trial)
        if thinking > max(len(trial), 1) / 2:
            last_step = max(turn.step for turn in trial)
            max_tokens = self._steps[last_step].output_limit(self.profile)
            raise UserError(
                f"{self.name} was still thinking when its first replies were cut off, with room "
                f"for {max_tokens:,} tokens. Give the server a longer context, or use --set to "
                "raise max_tokens or turn thinking down."
            )

    def _steps_to_try(self, trial: Sequence[Turn]) -> tuple[list[Request], int]:
        """The steps worth trying after the trial's replies, and the index of the first to send."""
        writes_endlessly = sum(turn.needs_more_tokens for turn in trial) > len(trial) / 2
        if writes_endlessly:
            steps = [step for step in self._steps if step.max_tokens <= _WRITING_TOKENS]
            return steps, len(steps) - 1
        start = median_high(turn.step for turn in trial) if trial else 0
        return self._steps, start

    def _has_logprobs(self, turns: Sequence[Turn]) -> bool:
        replies = [turn.reply for turn in turns if turn.reply]
        if any(r.text and r.status != "refused" and not r.top_logprobs for r in replies):
            self.warn(
                f"{sum(not reply.top_logprobs for reply in replies)} of {len(replies)} replies "
                "came without the logprobs asked for, so all are scored by the written answer."
            )
            return False
        return True

    def _answer(self, turn: Turn, follow_up: Turn | None, ve_positions: frozenset[int]) -> Answer:
        endings = [asked.text[-_KEPT_CHARACTERS:] for asked in (turn, follow_up) if asked]
        logprobs = turn.logprobs if self._by_logprobs else None
        if logprobs:
            return replace(Answer.likeliest(logprobs), replies=endings)
        return Answer((follow_up or turn).choice(ve_positions), replies=endings)

    def _record_use(self, follow_ups: int) -> None:
        replies = self._used_replies.values()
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
            warning = (
                f"{causes.total()} of {len(answers)} replies gave no answer "
                f"({listed}) and count as wrong."
            )
            if causes["cut_off"]:
                warning += " --set max_tokens=N gives more room."
            if causes["empty"]:
                warning += " The same command asks for the empty ones again."
            self.warn(warning)
        if self._asks_logprobs:
            self.run["read_from_text"] = sum(
                answer.choice is not None and not answer.logprobs for answer in answers
            )
        if counted := [answer for answer in answers if answer.logprobs]:
            self.check_letters(counted, "--set top_logprobs=0 scores the written answer instead.")


def _token_steps(first: Request, profile: Profile) -> list[Request]:
    """Requests without a prompt, with rising token limits: `first`, then one for each retry."""
    steps = [first]
    for max_tokens in _MORE_TOKENS:
        larger = replace(first, max_tokens=max_tokens, attempt=1)
        if larger.output_limit(profile) > _LEAST_GROWTH * steps[-1].output_limit(profile):
            steps.append(larger)
    return steps


def _follow_ups(turns: Sequence[Turn], ve_positions: frozenset[int]) -> dict[int, Turn]:
    """A follow-up for each reply that has text but no readable choice, keyed by its index."""
    follow_ups = {}
    for index, turn in enumerate(turns):
        has_text = turn.status in ("ok", "cut_off") and turn.text.strip()
        if has_text and turn.choice(ve_positions) is None:
            follow_ups[index] = turn.follow_up()
    return follow_ups


def _last_turns(turns: Sequence[Turn], follow_ups: dict[int, Turn]) -> list[Turn]:
    return [follow_ups.get(index, turn) for index, turn in enumerate(turns)]
