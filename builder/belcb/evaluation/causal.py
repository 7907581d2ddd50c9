"""Causal language models, scored by the likelihood of each letter."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

from transformers import AutoModelForCausalLM

from belcb.errors import UserError
from belcb.evaluation.letters import Encoded, LetterEncoder
from belcb.evaluation.local import LocalScorer
from belcb.evaluation.prefixes import PrefixRunner, Query
from belcb.evaluation.scorer import Answer, Question


class CausalScorer(LocalScorer):
    method = "letter-likelihood"
    auto_class = AutoModelForCausalLM

    def configure(self) -> None:
        has_template = bool(self.tokenizer.chat_template)
        if self.options.chat_template and not has_template:
            raise UserError(
                f"{self.name} has no chat template. Leave that option out to score plain text."
            )
        chat = has_template and self.options.chat_template is not False
        self.run["chat_template"] = chat
        self.encoder = LetterEncoder(self.tokenizer, chat=chat)
        self.encoded: dict[str, Encoded] = {}

    def encode(self, question: Question) -> Sequence[int]:
        self.encoded[question.prompt] = encoded = self.encoder.encode(question.prompt)
        if len(set(encoded.letters)) < len(encoded.letters):
            raise UserError(f"The tokenizer of {self.name} cannot tell A, B and C apart.")
        return encoded.context + array("i", max(encoded.letters, key=len)[:-1])

    def logprobs(
        self, questions: Sequence[Question], progress: Callable[[float], Any]
    ) -> list[list[float]]:
        queries: dict[bytes, Query] = {}

        def ask(context: "array[int]", letter: tuple[int, ...]) -> list[tuple[Query, int]]:
            """One query for each of the letter's tokens. Letters of one token share theirs."""
            steps = []
            for position, token in enumerate(letter):
                tokens = context + array("i", letter[:position])
                query = queries.setdefault(tokens.tobytes(), Query(tokens))
                query.wanted.append(token)
                steps.append((query, token))
            return steps

        encoded = [self.encoded[question.prompt] for question in questions]
        asked = [[ask(item.context, letter) for letter in item.letters] for item in encoded]
        share = len(questions) / len(queries)
        runner = PrefixRunner(self.model, self.batches, lambda done: progress(done * share))
        runner.run(list(queries.values()))
        return [
            [sum(query.logprobs[token] for query, token in steps) for steps in letters]
            for letters in asked
        ]

    def inspect(self, answers: Sequence[Answer]) -> None:
        self.check_letters(
            answers,
            "If the model reasons before it answers, serve it and score its written answer.",
        )
