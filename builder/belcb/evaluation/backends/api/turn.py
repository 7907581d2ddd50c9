"""One question put to an API model, and what its reply says."""

import re
from dataclasses import dataclass, replace

import numpy

from belcb.base.templates import load_template
from belcb.data.items import LETTERS
from belcb.evaluation.backends.api.parse_answer import VE_IS_SECOND, written_choice
from belcb.evaluation.scorer import Question
from belcb.providers.bodies import without_thinking
from belcb.providers.requests import Reply, Request

_QUOTED_CHARACTERS = 4000
# OpenAI's stand-in for a probability too small to state.
_UNLISTED = -9999.0
# Servers list a token as text, or as the vocabulary spells it.
_LETTER_TOKEN = re.compile(r"[\sĠĊ▁]*([ABC])(?:</w>)?[\s.)]*")


@dataclass
class Turn:
    """A request and its latest reply. `step` is the index of the token limit that reply had."""

    question: Question
    request: Request
    reply: Reply | None = None
    step: int = 0

    @property
    def text(self) -> str:
        return self.reply.text if self.reply else ""

    @property
    def status(self) -> str:
        return "empty" if not self.reply or self.reply.empty else self.reply.status

    @property
    def candidates(self) -> list[tuple[str | None, float]]:
        """The candidates for the first token, each with its letter if it is one."""
        top_logprobs = self.reply.top_logprobs if self.reply else None
        candidates = []
        for token, logprob in top_logprobs or ():
            if _UNLISTED < logprob < 1:
                match = _LETTER_TOKEN.fullmatch(token)
                candidates.append((match[1] if match else None, logprob))
        return candidates

    @property
    def first_letter(self) -> str | None:
        """The model's own first token, if that is a letter and the reply opens with it."""
        letter, _ = max(self.candidates, key=lambda pair: pair[1], default=(None, 0))
        return letter if letter and self.text.lstrip().startswith(letter) else None

    @property
    def logprobs(self) -> list[float | None] | None:
        """Each letter's logprob over all its spellings, if the first token is the answer."""
        if not self.first_letter or self.choice() != LETTERS.index(self.first_letter):
            return None
        return [self._logprob_of(letter) for letter in LETTERS]

    def _logprob_of(self, letter: str) -> float | None:
        spellings = [logprob for candidate, logprob in self.candidates if candidate == letter]
        return min(float(numpy.logaddexp.reduce(spellings)), 0) if spellings else None

    def choice(self, ve_positions: frozenset[int] = VE_IS_SECOND) -> int | None:
        # With max_tokens=1, the letter is all that was asked for.
        unfinished = self.status == "cut_off" and self.text.strip() != self.first_letter
        if self.status == "refused" or unfinished:
            return None
        return written_choice(self.text, self.question.labels, ve_positions)

    @property
    def needs_more_tokens(self) -> bool:
        return self.status == "cut_off" and self.choice() is None

    @property
    def still_thinking(self) -> bool:
        return self.status == "cut_off" and not without_thinking(self.text)

    def follow_up(self) -> "Turn":
        """The same conversation, asked for the letter alone."""
        reply_text = without_thinking(self.text) or self.text.strip()
        earlier = self.request.prompt, reply_text[-_QUOTED_CHARACTERS:]
        request = replace(self.request, prompt=load_template("follow-up"), earlier=earlier)
        return Turn(self.question, request)
