"""One stage of a build: put units to a model in batches, retry the unusable, keep the answers."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from belcb import migrate
from belcb.base.belarusian.spelling import fix_initials, fix_lone_letters
from belcb.base.errors import UserError
from belcb.base.files import read_text
from belcb.base.hashing import digest
from belcb.base.templates import load_template
from belcb.building.config import StageSettings
from belcb.building.prompting import Prompt, answers_by_unit, make_prompt
from belcb.providers.broker import Broker
from belcb.providers.profile import profile_of
from belcb.providers.requests import REPLIES, Reply, Request, reply_key
from belcb.recipes.answers import AnswerSchema
from belcb.recipes.recipe import Step, Unit

A = TypeVar("A", bound=AnswerSchema)

ATTEMPTS = 3
_JOURNAL_KIND = "answer"
_GROUPINGS = "grouping"
_VERSION = "model version"  # Kept beside an answer's own keys.
# The settings with which a user can fix unusable replies.
_TUNING = {"thinking_tokens", "max_tokens", "structured_output", "token_field", "extra_body"}
_TUNING |= {"temperature", "reasoning_effort"}

_Batch = tuple[Request, Sequence[Unit]]


class Stage(Generic[A]):
    """A step, with the model that answers it.

    Besides the replies, the journal keeps each unit's answer under the unit's own content. So a
    build that grows or changes its batch size, and with it its prompts, pays for no unit twice.
    It also keeps which units each first request held, for a stage that is cut short and then
    resumed under another config.
    """

    def __init__(self, step: Step[A], settings: StageSettings, broker: Broker) -> None:
        self.step, self.settings, self.broker, self.journal = step, settings, broker, broker.journal
        if settings.prompt and not settings.prompt.is_file():
            raise UserError(f"The prompt {settings.prompt} is not a file. Check the path.")
        own = settings.prompt
        self._own_text = read_text(own).strip() if own else None
        self.prompt = self._prompt()
        self._schema = step.answer.reply_schema(single=self.prompt.single)
        tuning = {name: value for name, value in settings.chosen.items() if name in _TUNING}
        self._tuning = digest(tuning)[:16] if tuning else ""
        self._server = self._other_server()
        self.refusals: dict[str, str] = {}
        self._has_regrouped = False

    def _other_server(self) -> str:
        """A name that is no vendor's may mean another model on each server."""
        if (profile := profile_of(self.settings)).needs_key:
            return ""
        model, server = profile.model, profile.server
        is_older = migrate.owns_older_replies(self.journal, model, digest(model), server)
        return "" if is_older else server

    def ask(self, lanes: Sequence[Sequence[Unit]]) -> list[list[A | None]]:
        """Answers in the shape of `lanes`; None where the replies stayed unusable.

        Units of different lanes never share a prompt or an exchange file.
        """
        found, batches = self.first_round(lanes)
        if self._has_regrouped:  # An open batch may be answering these units in other prompts.
            self.broker.await_batches(self.settings, self.step.name)
            found, batches = self.first_round(lanes)
        groupings = {
            reply_key(self.settings, request): [self.prompt.size, list(map(self._key, units))]
            for request, units in batches
        }
        self.journal.put(_GROUPINGS, groupings)
        for attempt in range(ATTEMPTS):
            if attempt:  # One unit at a time, with more room each time.
                settled = found.keys() | self.refusals.keys()
                batches = [
                    self._batch([unit], n, attempt)
                    for n, lane in enumerate(lanes)
                    for unit in lane
                    if self._key(unit) not in settled
                ]
            requests = [request for request, _ in batches]
            replies = self.broker.ask(self.settings, requests, stage=self.step.name)
            for (_, units), reply in zip(batches, replies, strict=True):
                found |= self._usable(reply, units, list(map(self._key, units)))
        keys = (self._key(unit) for lane in lanes for unit in lane)
        self.journal.put(_JOURNAL_KIND, {key: json.dumps(found.get(key)) for key in keys})
        return list(map(self.known, lanes))

    def known(self, units: Sequence[Unit]) -> list[A | None]:
        """The answers that the journal holds, without asking for any."""
        return [answer for answer, _ in self.versioned(units)]

    def versioned(self, units: Sequence[Unit]) -> list[tuple[A | None, str]]:
        """The same, each with its model's version where the reply said more than its name."""
        keys = [self._key(unit) for unit in units]
        stored, found = self.journal.get(_JOURNAL_KIND, keys), []
        for answer in (json.loads(stored.get(key, "null")) for key in keys):
            version = (answer or {}).get(_VERSION, "")
            found.append((self._read(answer), "" if version == self.settings.name else version))
        return found

    def forget(self, units: Sequence[Unit]) -> None:
        """Have the next run retry these units, whatever their own requests gave."""
        retries = (self._batch([unit], 0, n) for unit in units for n in range(ATTEMPTS))
        self.broker.forget(self.settings, [request for request, _ in retries])

    def refusal(self, unit: Unit) -> str | None:
        """The service's reason, if it refused this unit."""
        return self.refusals.get(self._key(unit))

    def first_round(self, lanes: Sequence[Sequence[Unit]]) -> tuple[dict[str, Any], list[_Batch]]:
        """The answers that are paid for, and the first requests for the units never asked about.

        An unanswered grouping that still fits is kept: a batch or a reader may be at work on it.
        """
        left = {self._key(unit): (n, unit) for n, lane in enumerate(lanes) for unit in lane}
        stored = {key: json.loads(e) for key, e in self.journal.get(_JOURNAL_KIND, left).items()}
        found = {key: answer for key, answer in stored.items() if self._read(answer)}
        wanted, tried = left.keys() - found.keys(), set(stored)
        earlier = {k: g for k, g in self.journal.all(_GROUPINGS).items() if wanted & set(g[1])}
        for request_key, entry in self.journal.get(REPLIES, earlier).items():
            _, keys = earlier[request_key]
            units = [left[key][1] if key in left else {} for key in keys]
            found = self._usable(Reply(**entry), units, keys) | found
            tried.update(keys)
        left = {key: value for key, value in left.items() if key not in tried}
        batches, size = [], self.prompt.size
        for its_size, keys in earlier.values():
            if its_size == size and all(key in left for key in keys):
                lane = left[keys[0]][0]
                batches.append(self._batch([left.pop(key)[1] for key in keys], lane))
        self._has_regrouped = any(key in left for _, keys in earlier.values() for key in keys)
        for lane in range(len(lanes)):
            units = [unit for n, unit in left.values() if n == lane]
            batches += [self._batch(units[n : n + size], lane) for n in range(0, len(units), size)]
        return found, batches

    def _batch(self, units: Sequence[Unit], lane: int, attempt: int = 0) -> _Batch:
        room, scope = self.step.tokens * len(units) * 2**attempt, self._tuning if attempt else ""
        scope += str(self.step.seat or "")
        prompt = self.prompt.render(units)
        request = Request(prompt, self._schema, room, attempt, lane)
        return replace(request, scope=scope, server=self._server), units

    def _usable(self, reply: Reply, units: Sequence[Unit], keys: Sequence[str]) -> dict[str, Any]:
        """The answers in a reply, by key. A refusal is final once it is about one unit alone."""
        if reply.status == "refused" and len(keys) == 1:
            self.refusals[keys[0]] = reply.refusal
        answers = answers_by_unit(reply.text, units) if reply.status == "ok" else {}
        # Before they are stored, and not when they are read: older answers must keep their ids.
        for answer in answers.values():
            texts = {key: text for key, text in answer.items() if isinstance(text, str)}
            answer |= {key: fix_initials(fix_lone_letters(text)) for key, text in texts.items()}
            answer[_VERSION] = reply.model
        return {keys[place]: answer for place, answer in answers.items() if self._read(answer)}

    def _read(self, answer: object) -> A | None:
        try:
            return self.step.answer.model_validate(answer)
        except ValidationError:
            return None

    def _key(self, unit: Unit) -> str:
        """Our prompts count by name, so that new wording in a release wastes no paid answer."""
        own_lines = self._own_text and self._own_text.splitlines()
        return digest(self.settings.model + self._server, self.step.prompt, own_lines, dict(unit))

    def _prompt(self) -> Prompt:
        step, size = self.step, self.settings.batch_size
        if self._own_text is None:
            name = step.batch_prompt if step.batch_prompt and size != 1 else step.prompt
            text = step.text.strip() or load_template(name)
            return make_prompt(text, f"The prompt {name}", step.fields, size)
        prompt = make_prompt(self._own_text, str(self.settings.prompt), step.fields, size)
        for key, field in step.answer.model_fields.items():
            if field.is_required() and key not in prompt.text.lower():
                raise UserError(
                    f'{self.settings.prompt} does not ask for the JSON key "{key}", which this '
                    "recipe reads. Name the key in the prompt, or set another recipe."
                )
        return prompt
