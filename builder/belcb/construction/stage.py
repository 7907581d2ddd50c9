"""One stage of a build: put units to a model in batches, retry the unusable, keep the answers."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from belcb.config import StageSettings
from belcb.construction.answers import Answer
from belcb.construction.prompting import Prompt, Unit, make_prompt
from belcb.construction.replies import answers_by_unit
from belcb.errors import UserError
from belcb.items import digest
from belcb.providers.broker import Broker
from belcb.providers.journal import Journal
from belcb.providers.requests import REPLIES, Reply, Request, reply_key
from belcb.tables import decode
from belcb.templates import template

A = TypeVar("A", bound=Answer)

ATTEMPTS = 3
_JOURNAL_KIND = "answer"
_GROUPINGS = "grouping"
_TUNING_KEYS = {
    "thinking_tokens",
    "structured_output",
    "token_field",
    "temperature",
    "reasoning_effort",
}


@dataclass(frozen=True)
class Step(Generic[A]):
    """What is asked: the prompt's name, the fields it shows, and the answer with its room.

    `batch_prompt` is for a step whose prompt for several units is another file.
    """

    name: str
    prompt: str
    fields: tuple[str, ...]
    answer: type[A]
    tokens: int
    batch_prompt: str | None = None


class Stage(Generic[A]):
    """A step, with the model that answers it.

    Besides the replies, the journal keeps each unit's answer under the unit's own content. So a
    build that grows or changes its batch size, and with it its prompts, pays for no unit twice.
    It also keeps which units each first request held, for a stage that is cut short and then
    resumed under another config.
    """

    def __init__(
        self, step: Step[A], settings: StageSettings, broker: Broker, journal: Journal
    ) -> None:
        self.step, self.settings, self.broker, self.journal = step, settings, broker, journal
        if settings.prompt and not settings.prompt.is_file():
            raise UserError(f"The prompt {settings.prompt} is not a file. Check the path.")
        own = settings.prompt
        self._own_text = decode(own.read_bytes(), str(own)).strip() if own else None
        self.prompt = self._prompt()

    def ask(self, lanes: Sequence[Sequence[Unit]]) -> list[list[A | None]]:
        """Answers in the shape of `lanes`; None where the replies stayed unusable.

        Units of different lanes never share a prompt or an exchange file.
        """
        waiting = self._unanswered(lanes)
        found: dict[str, Any] = {self._key(unit): None for lane in waiting for unit in lane}
        paid, batches = self._first_round(waiting)
        found |= paid
        groupings = {
            reply_key(self.settings, request): [self.prompt.size, list(map(self._key, units))]
            for request, units in batches
        }
        self.journal.put(_GROUPINGS, groupings)
        for attempt in range(ATTEMPTS):
            if attempt:
                batches = self._batches(waiting, attempt)
            requests = [request for request, _ in batches]
            replies = self.broker.ask(self.settings, requests, stage=self.step.name)
            for (_, units), reply in zip(batches, replies, strict=True):
                for place, answer in self._usable(reply, units):
                    found[self._key(units[place])] = answer
            waiting = [[u for u in lane if found[self._key(u)] is None] for lane in waiting]
        # All at once: a stage that is cut short must form the same batches when it resumes.
        entries = {key: json.dumps(value or self._tuning) for key, value in found.items()}
        self.journal.put(_JOURNAL_KIND, entries)
        return [self.known(lane) for lane in lanes]

    def known(self, units: Sequence[Unit]) -> list[A | None]:
        """The answers that the journal holds, without asking for any."""
        keys = [self._key(unit) for unit in units]
        stored = self.journal.get(_JOURNAL_KIND, keys)
        return [self._read(json.loads(stored.get(key, "null"))) for key in keys]

    def is_known(self, unit: Unit) -> bool:
        """A unit that was given up holds only the tuning it failed under."""
        entries = map(json.loads, self.journal.get(_JOURNAL_KIND, [self._key(unit)]).values())
        return any(isinstance(entry, dict) or entry == self._tuning for entry in entries)

    def first_requests(self, lanes: Sequence[Sequence[Unit]]) -> list[Request]:
        """What `ask` would send if no reply needed a retry."""
        return [request for request, _ in self._first_round(self._unanswered(lanes))[1]]

    def _unanswered(self, lanes: Sequence[Sequence[Unit]]) -> list[list[Unit]]:
        return [[unit for unit in lane if not self.is_known(unit)] for lane in lanes]

    def _first_round(
        self, lanes: Sequence[Sequence[Unit]]
    ) -> tuple[dict[str, Any], list[tuple[Request, Sequence[Unit]]]]:
        """The answers in replies to earlier groupings, and the first requests for the other units.

        An unanswered grouping that still fits is kept: a batch or a reader may be at work on it.
        """
        left = {self._key(unit): (n, unit) for n, lane in enumerate(lanes) for unit in lane}
        earlier = self.journal.all(_GROUPINGS) if left else {}
        paid: dict[str, Any] = {}
        served: set[str] = set()
        for request_key, (_, keys) in earlier.items():
            if left.keys().isdisjoint(keys):
                continue
            for entry in self.journal.get(REPLIES, [request_key]).values():
                units = [left[key][1] if key in left else {} for key in keys]
                usable = self._usable(Reply.from_entry(entry), units)
                if answers := {keys[place]: answer for place, answer in usable}:
                    paid = {key: answers[key] for key in answers if key in left} | paid
                    served.update(keys)
        left = {key: value for key, value in left.items() if key not in served}
        batches = []
        for size, keys in earlier.values():
            if size == self.prompt.size and all(key in left for key in keys):
                lane = left[keys[0]][0]
                batches.append(self._batch([left.pop(key)[1] for key in keys], lane, attempt=0))
        rest = [[unit for lane, unit in left.values() if lane == n] for n in range(len(lanes))]
        return paid, batches + self._batches(rest, attempt=0)

    def _batches(
        self, lanes: Sequence[Sequence[Unit]], attempt: int
    ) -> list[tuple[Request, Sequence[Unit]]]:
        """A retry takes one unit at a time, with more room each time."""
        size = 1 if attempt else self.prompt.size
        return [
            self._batch(units[start : start + size], lane, attempt)
            for lane, units in enumerate(lanes)
            for start in range(0, len(units), size)
        ]

    def _batch(
        self, units: Sequence[Unit], lane: int, attempt: int
    ) -> tuple[Request, Sequence[Unit]]:
        request = Request(
            prompt=self.prompt.render(units),
            schema=self._schema,
            max_tokens=self.step.tokens * len(units) * 2**attempt,
            attempt=attempt,
            lane=lane,
            scope=(attempt and self._tuning) or "",
        )
        return request, units

    def _usable(self, reply: Reply, units: Sequence[Unit]) -> Iterator[tuple[int, dict[str, Any]]]:
        answers = answers_by_unit(reply.text, units) if reply.status == "ok" else {}
        return ((place, answer) for place, answer in answers.items() if self._read(answer))

    @cached_property
    def _tuning(self) -> str | None:
        """Stands for the settings with which a user can mend unusable replies, if any is set."""
        values = self.settings.model_dump(include=_TUNING_KEYS, exclude_none=True)
        return digest(values)[:16] if values else None

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return self.step.answer.reply_schema(single=self.prompt.single)

    def _read(self, answer: object) -> A | None:
        try:
            return self.step.answer.model_validate(answer)
        except ValidationError:
            return None

    def _key(self, unit: Unit) -> str:
        """Our prompts count by name, so that new wording in a release wastes no paid answer."""
        own_lines = self._own_text and self._own_text.splitlines()
        return digest(self.settings.model, self.step.prompt, own_lines, dict(unit))

    def _prompt(self) -> Prompt:
        step, size = self.step, self.settings.batch_size
        if self._own_text is None:
            name = step.batch_prompt if step.batch_prompt and size != 1 else step.prompt
            return make_prompt(template(name), f"The prompt {name}", step.fields, size)
        prompt = make_prompt(self._own_text, str(self.settings.prompt), step.fields, size)
        for key, field in step.answer.model_fields.items():
            if field.is_required() and key not in prompt.text.lower():
                raise UserError(
                    f'{self.settings.prompt} does not ask for the JSON key "{key}", which this '
                    "recipe reads. Name the key in the prompt, or set another recipe."
                )
        return prompt
