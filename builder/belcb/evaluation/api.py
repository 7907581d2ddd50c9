"""Scoring a model behind an API, or whoever answers exchange files."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from urllib.parse import urlsplit

from pydantic import ValidationError

from belcb.errors import UserError, explain
from belcb.evaluation.options import Options
from belcb.evaluation.scorer import Answer, Question, Scorer
from belcb.evaluation.written import written_choice
from belcb.items import LETTERS, digest
from belcb.providers.broker import Broker
from belcb.providers.formats import request_body
from belcb.providers.journal import Journal
from belcb.providers.profiles import profile_of
from belcb.providers.requests import Reply, Request
from belcb.providers.settings import ModelSettings
from belcb.workspace import Workspace

TOP_LOGPROBS = "top-logprobs"
WRITTEN_ANSWER = "written-answer"

# Some models reject a smaller limit, or return nothing under it.
_LETTER_TOKENS = 16
_WRITING_TOKENS = 512
# OpenAI's stand-in for a probability too small to state.
_UNLISTED = -9999.0
_LITTLE_PROBABILITY = 0.01


class ApiScorer(Scorer):
    """By the first token's likeliest letter if every reply has logprobs, else by the text."""

    def __init__(self, model: str, options: Options, workspace: Workspace) -> None:
        self.settings = _settings(model, options)
        super().__init__(self.settings.model, options, workspace)
        self._template = Request("", max_tokens=_WRITING_TOKENS, logprobs=True, scope="evaluation")
        self.method = WRITTEN_ANSWER
        if self.settings.provider != "exchange":
            self._fit_to_model()

    def _fit_to_model(self) -> None:
        """Replies are reused only from the same host, and under the same parameters."""
        profile = profile_of(self.settings)
        if "logprobs" in request_body(profile, self._template):
            self.method = TOP_LOGPROBS
            self._template = replace(self._template, max_tokens=_LETTER_TOKENS)
        sent = request_body(profile, self._template)
        del sent["messages"]
        host = urlsplit(profile.base_url).hostname
        self._template = replace(self._template, scope=digest(host, sent))
        self.run.update(request=sent, own_server=profile.own_server)

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        requests = [
            replace(self._template, prompt=question.prompt, lane=lane)
            for question, lane in zip(questions, _lanes(questions), strict=True)
        ]
        with Journal(self.workspace.journal) as journal:
            broker = Broker(self.workspace, journal, max_cost_usd=self.options.max_cost_usd)
            replies = self._ask(broker, requests)
            self._settle_method(replies)
            answers = [self._by_logprobs(reply) for reply in replies]
            unread = [n for n, answer in enumerate(answers) if answer.choice is None]
            cut = [n for n in unread if replies[n].status == "cut_off"]
            again = [replace(requests[n], max_tokens=_WRITING_TOKENS, attempt=1) for n in cut]
            longer = dict(zip(cut, self._ask(broker, again), strict=True))
        final = [longer.get(n, reply) for n, reply in enumerate(replies)]
        for n in unread:
            answers[n] = _by_text(final[n], questions[n])
        self._record_use([*replies, *longer.values()])
        self._report(final, answers)
        return answers

    def _ask(self, broker: Broker, requests: Sequence[Request]) -> list[Reply]:
        """Shuffled, because an item's neighbours in an exchange file must not hint at its label."""
        order = sorted(range(len(requests)), key=lambda n: digest(requests[n].prompt))
        replies = broker.ask(self.settings, [requests[n] for n in order], stage="eval", strict=True)
        by_place = dict(zip(order, replies, strict=True))
        return [by_place[n] for n in range(len(requests))]

    def _settle_method(self, replies: Sequence[Reply]) -> None:
        bare = sum(not r.top_logprobs for r in replies if r.text and r.status != "refused")
        if self.method == TOP_LOGPROBS and (bare or not any(r.top_logprobs for r in replies)):
            self.method = WRITTEN_ANSWER
            lacking = sum(not reply.top_logprobs for reply in replies)
            self.warn(
                f"{lacking} of {len(replies)} replies came without the logprobs asked for, so all "
                "are scored by the written answer."
            )

    def _by_logprobs(self, reply: Reply) -> Answer:
        """`A` and ` A` add up. A Cyrillic token is no letter here: it may begin a word."""
        if self.method != TOP_LOGPROBS or reply.status == "refused":
            return Answer(None)
        listed = [(t.strip(), p) for t, p in reply.top_logprobs or () if not p <= _UNLISTED]
        return Answer.likeliest([_total([p for t, p in listed if t == x]) for x in LETTERS])

    def _record_use(self, replies: Sequence[Reply]) -> None:
        costs = [reply.cost_usd for reply in replies]
        self.run.update(
            served_by=sorted({reply.model for reply in replies if reply.model}),
            input_tokens=sum(reply.input_tokens for reply in replies),
            output_tokens=sum(reply.output_tokens for reply in replies),
            cost_usd=None if None in costs else round(sum(filter(None, costs)), 6),
        )
        if others := [m for m in self.run["served_by"] if not m.startswith(self.settings.name)]:
            self.warn(f"The service says that {', '.join(others)} answered for {self.name}.")

    def _report(self, replies: Sequence[Reply], answers: Sequence[Answer]) -> None:
        causes = Counter(
            "unreadable" if reply.status == "ok" else reply.status
            for reply, answer in zip(replies, answers, strict=True)
            if answer.choice is None
        )
        self.run["no_answer"] = dict(causes)
        if causes:
            listed = ", ".join(f"{n} {cause.replace('_', ' ')}" for cause, n in causes.items())
            remedy = " If the model thinks first, raise thinking_tokens with --set."
            self.warn(
                f"{causes.total()} of {len(answers)} replies gave no answer ({listed}) and count "
                f"as wrong.{remedy if causes['cut_off'] else ''}"
            )
        if self.method == TOP_LOGPROBS:
            self._check_letters(answers)

    def _check_letters(self, answers: Sequence[Answer]) -> None:
        self.run["read_from_text"] = sum(a.choice is not None and not a.logprobs for a in answers)
        mass = fmean(sum(math.exp(p) for p in a.logprobs or () if p is not None) for a in answers)
        self.run["letter_probability"] = round(mass, 6)
        if mass < _LITTLE_PROBABILITY:
            self.warn(
                f"The three letters hold only {mass:.2%} of the first token's probability, so the "
                "score says little. --set top_logprobs=0 scores the written answer instead."
            )


def _settings(model: str, options: Options) -> ModelSettings:
    pairs = (setting.partition("=") for setting in options.api_settings)
    values = {"base_url": options.base_url} | {k.strip(): v.strip() for k, _, v in pairs}
    try:
        return ModelSettings.model_validate({**values, "model": model})
    except ValidationError as error:
        raise UserError(f"{explain(error)}. Check MODEL, --base-url and --set.") from None


def _lanes(questions: Sequence[Question]) -> list[int]:
    """No two questions of a group share a lane, and a lane says nothing about the label."""
    lanes, taken = [0] * len(questions), Counter[str]()
    for n in sorted(range(len(questions)), key=lambda n: digest("lane", questions[n].prompt)):
        lanes[n] = taken[questions[n].group]
        taken[questions[n].group] += 1
    return lanes


def _by_text(reply: Reply, question: Question) -> Answer:
    if reply.status == "refused":
        return Answer(None)
    return Answer(written_choice(reply.text, question.labels, cut_off=reply.status == "cut_off"))


def _total(logprobs: Sequence[float]) -> float | None:
    if not logprobs:
        return None
    top = max(logprobs)
    return top + math.log(sum(math.exp(value - top) for value in logprobs))
