"""One stage of a build: ask a model in batches, retry unusable replies, store the answers."""

import json
import logging
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from belcb import migrate
from belcb.base.belarusian.spelling import fix_initials, fix_lone_letters
from belcb.base.errors import UserError, explain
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
_ANSWERS = "answer"
_GROUPINGS = "grouping"
_VERSION = "model version"  # Kept beside an answer's own keys.
# The settings with which a user can fix unusable replies.
_TUNING = {"thinking_tokens", "max_tokens", "structured_output", "token_field", "extra_body"}
_TUNING |= {"temperature", "reasoning_effort"}


class _Batch(NamedTuple):
    request: Request
    units: Sequence[Unit]


class _Grouping(NamedTuple):
    """The units that one first request held. The journal stores it under the reply's key."""

    batch_size: int
    unit_keys: list[str]


class FirstRound(NamedTuple):
    answers: dict[str, Any]  # Already paid for, by unit key.
    batches: list[_Batch]  # For the units that have had no reply.
    is_regrouped: bool  # Whether some of those units were sent before, in other prompts.


class Stage(Generic[A]):
    """A step, with the model that answers it.

    Besides the replies, the journal keeps each unit's answer under the unit's own content. So a
    build that grows or changes its batch size, and with it its prompts, pays for no unit twice.
    It also keeps which units each first request held, for a stage that is cut short and then
    resumed under another config.
    """

    def __init__(self, step: Step[A], settings: StageSettings, broker: Broker) -> None:
        self.step = step
        self.settings = settings
        self.broker = broker
        self.journal = broker.journal
        if settings.prompt and not settings.prompt.is_file():
            raise UserError(f"The prompt {settings.prompt} is not a file. Check the path.")
        self._custom_text = read_text(settings.prompt).strip() if settings.prompt else None
        self.prompt = self._prompt()
        self._schema = step.answer.reply_schema(single=self.prompt.single)
        tuning = {name: value for name, value in settings.chosen.items() if name in _TUNING}
        self._tuning = digest(tuning)[:16] if tuning else ""
        self._server = self._server_in_keys()
        self.refusals: dict[str, str] = {}
        self._last_mismatch = ""  # Why the latest unusable answer did not fit the step's shape.

    def _server_in_keys(self) -> str:
        """The server, unless it is a vendor's. Elsewhere one name may mean a model per server."""
        profile = profile_of(self.settings)
        if profile.needs_key:
            return ""
        model, server = profile.model, profile.server
        is_older = migrate.owns_older_replies(self.journal, model, digest(model), server)
        return "" if is_older else server

    def ask(self, lanes: Sequence[Sequence[Unit]]) -> list[list[A | None]]:
        """Answers in the shape of `lanes`; None where the replies stayed unusable.

        Units of different lanes never share a prompt or an exchange file.
        """
        first = self.first_round(lanes)
        if first.is_regrouped:  # An open batch may be answering these units in other prompts.
            self.broker.await_batches(self.settings, self.step.name)
            first = self.first_round(lanes)
        self._store_groupings(first.batches)
        answers = first.answers | self._send(first.batches)
        for attempt in range(1, ATTEMPTS):  # One unit at a time, with more tokens each time.
            settled = answers.keys() | self.refusals.keys()
            retries = [
                self._batch([unit], lane, attempt)
                for lane, units in enumerate(lanes)
                for unit in units
                if self._key(unit) not in settled
            ]
            if retries and attempt == 1:
                self._warn_of_retries(len(retries))
            answers |= self._send(retries)
        keys = (self._key(unit) for units in lanes for unit in units)
        self.journal.put(_ANSWERS, {key: json.dumps(answers.get(key)) for key in keys})
        return [self.known(units) for units in lanes]

    def _warn_of_retries(self, count: int) -> None:
        cause = f" ({self._last_mismatch})" if self._last_mismatch else ""
        logging.getLogger(__name__).warning(
            "%s gave no usable answer to %s of the inputs%s. Each is asked again by itself.",
            self.settings.model,
            count,
            cause,
        )

    def known(self, units: Sequence[Unit]) -> list[A | None]:
        """The answers that the journal holds, without asking for any."""
        return [answer for answer, _ in self.versioned(units)]

    def versioned(self, units: Sequence[Unit]) -> list[tuple[A | None, str]]:
        """The known answers, each with its model's version, or "" if that is only its name."""
        keys = self._keys(units)
        stored = self.journal.get(_ANSWERS, keys)
        answers = []
        for key in keys:
            answer = json.loads(stored.get(key, "null"))
            version = answer.get(_VERSION, "") if answer else ""
            answers.append((self._read(answer), "" if version == self.settings.name else version))
        return answers

    def forget(self, units: Sequence[Unit]) -> None:
        """Have the next run retry these units, whatever their single-unit requests gave."""
        requests = [
            self._batch([unit], lane=0, attempt=attempt).request
            for unit in units
            for attempt in range(ATTEMPTS)
        ]
        self.broker.forget(self.settings, requests)

    def refusal(self, unit: Unit) -> str | None:
        """The service's reason, if it refused this unit."""
        return self.refusals.get(self._key(unit))

    def first_round(self, lanes: Sequence[Sequence[Unit]]) -> FirstRound:
        """Collect the answers that are paid for, and batch the other units. Nothing is sent."""
        unit_of = {self._key(unit): unit for units in lanes for unit in units}
        lane_of = {self._key(unit): lane for lane, units in enumerate(lanes) for unit in units}

        # 1. Take the answers of finished runs.
        stored = {key: json.loads(raw) for key, raw in self.journal.get(_ANSWERS, unit_of).items()}
        answers = {key: answer for key, answer in stored.items() if self._read(answer)}
        tried = set(stored)

        # 2. Read the replies that an interrupted run received, but did not store as answers.
        groupings = self._groupings_with(unit_of.keys() - answers.keys())
        for request_key, entry in self.journal.get(REPLIES, groupings).items():
            keys = groupings[request_key].unit_keys
            units = [unit_of.get(key, {}) for key in keys]
            answers = self._usable(Reply(**entry), units, keys) | answers
            tried.update(keys)
        untried = {key: unit for key, unit in unit_of.items() if key not in tried}

        # 3. Repeat each unanswered grouping that fits: a batch or a reader may be at work on it.
        batches = []
        for batch_size, keys in groupings.values():
            if batch_size == self.prompt.size and all(key in untried for key in keys):
                units = [untried.pop(key) for key in keys]
                batches.append(self._batch(units, lane_of[keys[0]]))
        is_regrouped = any(key in untried for g in groupings.values() for key in g.unit_keys)

        # 4. Batch the rest afresh.
        for lane in range(len(lanes)):
            units = [unit for key, unit in untried.items() if lane_of[key] == lane]
            for start in range(0, len(units), self.prompt.size):
                batches.append(self._batch(units[start : start + self.prompt.size], lane))
        return FirstRound(answers, batches, is_regrouped)

    def _store_groupings(self, batches: Sequence[_Batch]) -> None:
        groupings = {
            reply_key(self.settings, request): _Grouping(self.prompt.size, self._keys(units))
            for request, units in batches
        }
        self.journal.put(_GROUPINGS, groupings)

    def _groupings_with(self, unit_keys: set[str]) -> dict[str, _Grouping]:
        """The stored groupings that hold any of these units, by reply key."""
        stored = {key: _Grouping(*entry) for key, entry in self.journal.all(_GROUPINGS).items()}
        return {key: g for key, g in stored.items() if not unit_keys.isdisjoint(g.unit_keys)}

    def _batch(self, units: Sequence[Unit], lane: int, attempt: int = 0) -> _Batch:
        tuning = self._tuning if attempt else ""  # Changed settings make a retry a new request.
        request = Request(
            self.prompt.render(units),
            self._schema,
            max_tokens=self.step.tokens * len(units) * 2**attempt,
            attempt=attempt,
            lane=lane,
            scope=tuning + str(self.step.seat or ""),
            server=self._server,
        )
        return _Batch(request, units)

    def _send(self, batches: Sequence[_Batch]) -> dict[str, Any]:
        """Ask the broker, and return the usable answers by unit key."""
        requests = [batch.request for batch in batches]
        replies = self.broker.ask(self.settings, requests, stage=self.step.name)
        answers: dict[str, Any] = {}
        for batch, reply in zip(batches, replies, strict=True):
            answers |= self._usable(reply, batch.units, self._keys(batch.units))
        return answers

    def _usable(self, reply: Reply, units: Sequence[Unit], keys: Sequence[str]) -> dict[str, Any]:
        """The answers in a reply, by key. A refusal is final once it is about one unit alone."""
        if reply.status == "refused" and len(keys) == 1:
            self.refusals[keys[0]] = reply.refusal
        answers = answers_by_unit(reply.text, units) if reply.status == "ok" else {}
        # Spelling is fixed before storing, not on reading: older answers must keep their ids.
        for answer in answers.values():
            texts = {key: text for key, text in answer.items() if isinstance(text, str)}
            answer |= {key: fix_initials(fix_lone_letters(text)) for key, text in texts.items()}
            answer[_VERSION] = reply.model
        return {keys[place]: answer for place, answer in answers.items() if self._read(answer)}

    def _read(self, answer: object) -> A | None:
        try:
            return self.step.answer.model_validate(answer)
        except ValidationError as error:
            if answer is not None:
                self._last_mismatch = explain(error)
            return None

    def _key(self, unit: Unit) -> str:
        """The key of a unit's answer in the journal.

        A shipped prompt counts by its name, so that new wording in a release wastes no paid answer.
        """
        model = self.settings.model + self._server
        custom_lines = self._custom_text and self._custom_text.splitlines()
        return digest(model, self.step.prompt, custom_lines, dict(unit))

    def _keys(self, units: Sequence[Unit]) -> list[str]:
        return [self._key(unit) for unit in units]

    def _prompt(self) -> Prompt:
        step = self.step
        size = self.settings.batch_size
        if self._custom_text is None:
            name = step.batch_prompt if step.batch_prompt and size != 1 else step.prompt
            text = step.text.strip() or load_template(name)
            return make_prompt(text, f"The prompt {name}", step.fields, size)
        prompt = make_prompt(self._custom_text, str(self.settings.prompt), step.fields, size)
        for key, field in step.answer.model_fields.items():
            if field.is_required() and key not in prompt.text.lower():
                raise UserError(
                    f'{self.settings.prompt} does not ask for the JSON key "{key}", which this '
                    "recipe reads. Name the key in the prompt, or set another recipe."
                )
        return prompt
