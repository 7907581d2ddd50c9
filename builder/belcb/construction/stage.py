"""One stage of a build: put units to a model in batches, retry the unusable, keep the answers."""

import json
from collections.abc import Sequence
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
from belcb.providers.requests import Request
from belcb.tables import decode
from belcb.templates import template

A = TypeVar("A", bound=Answer)

ATTEMPTS = 3
_JOURNAL_KIND = "answer"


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
    """

    def __init__(
        self, step: Step[A], settings: StageSettings, broker: Broker, journal: Journal
    ) -> None:
        self.step, self.settings, self.broker, self.journal = step, settings, broker, journal
        self._own_text = (
            settings.prompt and decode(settings.prompt.read_bytes(), str(settings.prompt)).strip()
        )
        self.prompt = self._prompt()

    def ask(self, lanes: Sequence[Sequence[Unit]]) -> list[list[A | None]]:
        """Answers in the shape of `lanes`; None where the replies stayed unusable.

        Units of different lanes never share a prompt or an exchange file.
        """
        waiting = self._unanswered(lanes)
        found: dict[str, Any] = {self._key(unit): None for lane in waiting for unit in lane}
        for attempt in range(ATTEMPTS):
            batches = self._batches(waiting, attempt)
            if not batches:
                break
            requests = [request for request, _ in batches]
            replies = self.broker.ask(self.settings, requests, stage=self.step.name)
            for (_, units), reply in zip(batches, replies, strict=True):
                answers = answers_by_unit(reply.text, units) if reply.status == "ok" else {}
                for place, answer in answers.items():
                    if self._read(answer):
                        found[self._key(units[place])] = answer
            waiting = [[u for u in lane if found[self._key(u)] is None] for lane in waiting]
        # All at once: a stage that is cut short must form the same batches when it resumes.
        self.journal.put(_JOURNAL_KIND, {key: json.dumps(value) for key, value in found.items()})
        return [self.known(lane) for lane in lanes]

    def known(self, units: Sequence[Unit]) -> list[A | None]:
        """The answers that the journal holds, without asking for any."""
        keys = [self._key(unit) for unit in units]
        stored = self.journal.get(_JOURNAL_KIND, keys)
        return [self._read(json.loads(stored.get(key, "null"))) for key in keys]

    def is_known(self, unit: Unit) -> bool:
        return bool(self.journal.get(_JOURNAL_KIND, [self._key(unit)]))

    def first_requests(self, lanes: Sequence[Sequence[Unit]]) -> list[Request]:
        """What `ask` would send if no reply needed a retry."""
        return [request for request, _ in self._batches(self._unanswered(lanes), attempt=0)]

    def _unanswered(self, lanes: Sequence[Sequence[Unit]]) -> list[list[Unit]]:
        return [[unit for unit in lane if not self.is_known(unit)] for lane in lanes]

    def _batches(
        self, lanes: Sequence[Sequence[Unit]], attempt: int
    ) -> list[tuple[Request, Sequence[Unit]]]:
        """A retry takes one unit at a time, with more room each time."""
        size = 1 if attempt else self.prompt.size
        batches = []
        for lane, units in enumerate(lanes):
            for start in range(0, len(units), size):
                batch = units[start : start + size]
                request = Request(
                    prompt=self.prompt.render(batch),
                    schema=self._schema,
                    max_tokens=self.step.tokens * len(batch) * 2**attempt,
                    attempt=attempt,
                    lane=lane,
                )
                batches.append((request, batch))
        return batches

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
