"""Turning a prompt and its three letters into a causal model's tokens."""

from array import array
from dataclasses import dataclass
from typing import Any

from belcb.evaluation.prefixes import common_length
from belcb.items import LETTERS

# Templates ignore what they do not know. The fixed date keeps Llama's from writing today's.
TEMPLATE_SETTINGS = {"enable_thinking": False, "thinking": False, "date_string": "26 Jul 2024"}
_ENDING = 16


@dataclass(frozen=True)
class Encoded:
    """The tokens before the answer, and each letter's own: one as a rule, but not always."""

    context: "array[int]"
    letters: tuple[tuple[int, ...], ...]


class LetterEncoder:
    def __init__(self, tokenizer: Any, *, chat: bool) -> None:
        self.tokenizer, self.chat = tokenizer, chat
        self._control = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        self._space = self._space_in_template() if chat else " "
        self._endings: dict[tuple[int, ...], tuple[int, tuple[tuple[int, ...], ...]]] = {}

    def encode(self, prompt: str) -> Encoded:
        text = self._render(prompt) if self.chat else prompt
        tokens = self._tokens(text, prompt)
        # How a letter joins the text depends only on its last tokens, which all items share.
        ending = tuple(tokens[-_ENDING:])
        if ending not in self._endings:
            self._endings[ending] = self._join_letters(text, prompt, tokens)
        merged, letters = self._endings[ending]
        return Encoded(array("i", tokens[: len(tokens) - merged]), letters)

    def _join_letters(
        self, text: str, prompt: str, tokens: list[int]
    ) -> tuple[int, tuple[tuple[int, ...], ...]]:
        """How many of the text's last tokens merge with a letter, and the letters' tokens."""
        space = "" if text[-1:].isspace() else self._space
        wholes = [self._tokens(text + space + letter, prompt) for letter in LETTERS]
        kept = min(common_length(tokens, whole) for whole in wholes)
        return len(tokens) - kept, tuple(tuple(whole[kept:]) for whole in wholes)

    def _render(self, prompt: str, answer: str | None = None) -> str:
        turns = [{"role": "user", "content": prompt}]
        if answer:
            turns.append({"role": "assistant", "content": answer})
        return str(
            self.tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=not answer, **TEMPLATE_SETTINGS
            )
        )

    def _space_in_template(self) -> str:
        """Most templates start an answer at once. Mistral's and Llama 2's put a space first."""
        return " " if self._render("?", "A").startswith(f"{self._render('?')} A") else ""

    def _tokens(self, text: str, prompt: str) -> list[int]:
        encode = self.tokenizer.encode
        if not self.chat:
            tokens = encode(text, split_special_tokens=True, verbose=False)
            return tokens[:-1] if tokens[-1] == self.tokenizer.eos_token_id else tokens
        # The template writes the special tokens, BOS included, so the tokenizer adds none.
        settings = {"add_special_tokens": False, "verbose": False}
        if not any(token in prompt for token in self._control):
            return encode(text, **settings)
        # An item that quotes a control token stays text.
        before, quoted, after = text.partition(prompt)
        return (
            encode(before, **settings)
            + encode(quoted, split_special_tokens=True, **settings)
            + encode(after, **settings)
        )
