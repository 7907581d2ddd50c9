"""Causal and encoder-decoder language models, scored by the likelihood of each choice."""

from array import array
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from functools import cached_property
from itertools import chain, permutations
from typing import Any

import torch
from jinja2 import TemplateError
from transformers import AutoModelForSeq2SeqLM
from transformers.modeling_outputs import BaseModelOutput

from belcb.base.errors import UserError
from belcb.data.items import LETTERS
from belcb.evaluation.backends.local.errors import explained
from belcb.evaluation.backends.local.layers import float32_logits
from belcb.evaluation.backends.local.packing import common_length
from belcb.evaluation.backends.local.prefix_cache import Encoded, PrefixRunner
from belcb.evaluation.backends.local.scorer import Answered, LocalScorer, padded
from belcb.evaluation.methods import METHODS
from belcb.evaluation.scorer import Answer, Question

# Templates ignore what they do not know. Those that write the date get Llama 3.1's default.
TEMPLATE_SETTINGS = {"enable_thinking": False, "thinking": False, "date_string": "26 Jul 2024"}
# transformers hands a template no function, so a macro stands in for its clock.
_STOPPED_CLOCK = (
    "{% macro strftime_now(form) %}{{ form"
    + "".join(
        f" | replace('%{code}', '{datetime(2024, 7, 26):%{code[-1]}}')"
        for code in (*"aAbBcdDeFHIjmMpSTxXyY", "-d")
    )
    + " }}{% endmacro %}{{ '' }}"
)
_PROBE = "Ці так?"
# After texts that share an ending this long, a choice is split into the same tokens.
_ENDING_CHARACTERS = 64
_ENDING_TOKENS = 16


class ChoiceEncoder:
    """Turns a prompt and its choices into tokens, under the chat template if `chat`."""

    def __init__(self, tokenizer: Any, *, chat: bool) -> None:
        self.tokenizer = tokenizer
        self.chat = chat
        added_tokens = tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added_tokens if token.special]
        self._wants_parts = False
        self._space = " "  # What stands between a text and its choice.
        # For each ending: how many of its tokens merge with the choices, and the choices' tokens.
        self._endings: dict[object, tuple[int, tuple[tuple[int, ...], ...]]] = {}
        if chat:
            template = tokenizer.get_chat_template()
            self._template = _STOPPED_CLOCK + template if "strftime_now" in template else template
            # A multimodal model's template may want a list of parts, and drop a plain text.
            self._wants_parts = not self._template_keeps(_PROBE)
            asked = self._render(_PROBE)
            if _PROBE not in asked:
                raise ValueError("it leaves out the user's text")
            # Most templates start an answer at once. Mistral's and Llama 2's put a space first.
            self._space = " " if self._render(_PROBE, "A").startswith(f"{asked} A") else ""

    def prompt(self, prompt: str) -> list[int]:
        """The tokens for an encoder."""
        if self.chat:
            return self._tokens(self._render(prompt), prompt)
        return self.tokenizer.encode(prompt, split_special_tokens=True, verbose=False)

    def encode(self, prompt: str, choices: tuple[str, ...] = LETTERS) -> Encoded:
        """Encode each choice together with the text, whose last tokens may merge with it."""
        text = self._render(prompt) if self.chat else prompt
        space = "" if text[-1:].isspace() else self._space
        tokens = self._tokens(text, prompt)
        ending = text[-_ENDING_CHARACTERS:], tuple(tokens[-_ENDING_TOKENS:]), choices
        if ending not in self._endings:
            continued = [self._tokens(text + space + choice, prompt) for choice in choices]
            kept = min(common_length(tokens, whole) for whole in continued)
            choice_tokens = tuple(tuple(whole[kept:]) for whole in continued)
            self._endings[ending] = len(tokens) - kept, choice_tokens
        merged, choice_tokens = self._endings[ending]
        return Encoded(array("i", tokens[: len(tokens) - merged]), choice_tokens)

    def _template_keeps(self, prompt: str) -> bool:
        try:
            return prompt in self._render(prompt)
        except (TemplateError, TypeError):
            return False

    def _render(self, prompt: str, answer: str | None = None) -> str:
        """Apply the chat template to the user's prompt, and to the answer if there is one."""
        messages = [self._message("user", prompt)]
        if answer is not None:
            messages.append(self._message("assistant", answer))
        settings = {"add_generation_prompt": answer is None, **TEMPLATE_SETTINGS}
        return self.tokenizer.apply_chat_template(
            messages, chat_template=self._template, tokenize=False, **settings
        )

    def _message(self, role: str, text: str) -> dict[str, Any]:
        content = [{"type": "text", "text": text}] if self._wants_parts else text
        return {"role": role, "content": content}

    def _tokens(self, text: str, prompt: str) -> list[int]:
        """The tokens of `text`, which is `prompt` with any template around it and any choice."""
        encode = self.tokenizer.encode
        if not self.chat:
            tokens = self.prompt(text)
            return tokens[:-1] if tokens[-1] == self.tokenizer.eos_token_id else tokens
        # The template writes the special tokens, BOS included, so the tokenizer adds none.
        settings = {"add_special_tokens": False, "verbose": False}
        if not any(token in prompt for token in self._control_tokens):
            return encode(text, **settings)
        # An item that quotes a control token stays text.
        before, quoted, after = text.partition(prompt)
        return (
            encode(before, **settings)
            + encode(quoted, split_special_tokens=True, **settings)
            + encode(after, **settings)
        )


class LikelihoodScorer(LocalScorer):
    """A language model. `remedy` is for one that gives the choices almost no probability."""

    remedy: str

    def configure(self) -> None:
        self.method = METHODS[self.options.method].scoring
        self.encoded: dict[Question, Encoded] = {}
        chat = False
        if self.tokenizer.chat_template:
            chat = self.options.chat_template is not False
            self.run["chat_template"] = chat
        remedy = "Fix it, or score plain text with --no-chat-template."
        with explained(f"Cannot use the chat template of {self.name}", remedy):
            self.encoder = ChoiceEncoder(self.tokenizer, chat=chat)

    def keep(self, question: Question, encoded: Encoded) -> None:
        # A choice that begins with another's tokens is never the likelier of the two.
        if any(long[: len(short)] == short for short, long in permutations(encoded.choices, 2)):
            choices = ", ".join(question.choices)
            raise UserError(f"The tokenizer of {self.name} cannot tell {choices} apart.")
        self.encoded[question] = encoded

    def exact_choices(self, questions: Sequence[Question]) -> AbstractContextManager[None]:
        """A context in which the logits of the choices' tokens are computed in float32."""
        choices = {choice for question in questions for choice in self.encoded[question].choices}
        return float32_logits(self.model.get_output_embeddings(), set(chain(*choices)))

    def inspect(self, answers: Sequence[Answer]) -> None:
        self.check_letters(answers, self.remedy)


class CausalScorer(LikelihoodScorer):
    """A causal model, under its chat template if it has one."""

    remedy = "If the model reasons before it answers, serve it and score its written answer."

    def configure(self) -> None:
        if self.options.chat_template and not self.tokenizer.chat_template:
            raise UserError(
                f"{self.name} has no chat template. Leave that option out to score plain text."
            )
        self.auto_class = self.checkpoint.causal_class
        self.run["chat_template"] = False
        super().configure()

    def encode(self, question: Question) -> Sequence[int]:
        encoded = self.encoder.encode(question.prompt, question.choices)
        self.keep(question, encoded)
        longest_choice = max(encoded.choices, key=len)
        return encoded.context + array("i", longest_choice[:-1])

    def logprobs(self, questions: Sequence[Question], answered: Answered) -> None:
        with self.exact_choices(questions):
            runner = PrefixRunner(self.model, self.limits)
            runner.run({question: self.encoded[question] for question in questions}, answered)


class Seq2SeqScorer(LikelihoodScorer):
    """An encoder-decoder model that follows instructions."""

    auto_class = AutoModelForSeq2SeqLM
    remedy = "A model that follows no instructions needs `belcb finetune`."

    def configure(self) -> None:
        super().configure()
        self.method = f"decoder-{self.method}"

    @cached_property
    def start(self) -> int:
        """The decoder's first token: the one for generating, or else the one for training."""
        start = self.model.generation_config.decoder_start_token_id
        if start is not None:
            return start
        remedy = "Set decoder_start_token_id in its config.json."
        with explained(f"{self.name} has no token to start its answer", remedy):
            return int(self.model.prepare_decoder_input_ids_from_labels(torch.ones(1, 1).long()))

    def encode(self, question: Question) -> Sequence[int]:
        targets = self.tokenizer(text_target=list(question.choices))["input_ids"]
        choices = tuple(self._strip_special_tokens(target) for target in targets)
        tokens = self.encoder.prompt(question.prompt)
        self.keep(question, Encoded(tokens, choices))
        return tokens

    def _strip_special_tokens(self, target: list[int]) -> tuple[int, ...]:
        """Drop the decoder's start token and the end token, where the tokenizer added them."""
        first = 1 if target[0] == self.start else 0
        stop = len(target) - 1 if target[-1] == self.tokenizer.eos_token_id else len(target)
        return tuple(target[first:stop])

    def logprobs(self, questions: Sequence[Question], answered: Answered) -> None:
        batches = self.limits.batches(questions, lambda question: len(self.tokens[question]))
        with self.exact_choices(questions):
            for batch in batches:
                scores = self._score([self.encoded[question] for question in batch])
                answered(dict(zip(batch, scores, strict=True)))

    def _score(self, items: list[Encoded]) -> list[list[float]]:
        """Run the encoder once, and the decoder on each stem: a choice less its last token."""
        tokens = padded([item.context for item in items], 0, self.model.device)
        mask = padded([[1] * len(item.context) for item in items], 0, self.model.device)
        inputs = {"input_ids": tokens, "attention_mask": mask, "use_cache": False}
        logprobs_of_stem = {}
        for stem in {choice[:-1] for item in items for choice in item.choices}:
            decoder_tokens = tokens.new_tensor([[self.start, *stem]] * len(items))
            output = self.model(**inputs, decoder_input_ids=decoder_tokens)
            inputs["encoder_outputs"] = BaseModelOutput(output.encoder_last_hidden_state)
            logprobs_of_stem[stem] = output.logits.float().log_softmax(-1)

        def logprob(row: int, choice: tuple[int, ...]) -> float:
            return logprobs_of_stem[choice[:-1]][row, range(len(choice)), list(choice)].sum().item()

        return [[logprob(row, choice) for choice in item.choices] for row, item in enumerate(items)]
