"""Encoder-decoder models, scored by the decoder's likelihood of each letter."""

from collections.abc import Callable, Sequence
from typing import Any

from transformers import AutoModelForSeq2SeqLM
from transformers.modeling_outputs import BaseModelOutput

from belcb.errors import UserError
from belcb.evaluation.local import LocalScorer, padded
from belcb.evaluation.scorer import Answer, Question
from belcb.items import LETTERS


class Seq2SeqScorer(LocalScorer):
    method = "decoder-letter-likelihood"
    auto_class = AutoModelForSeq2SeqLM

    def configure(self) -> None:
        targets = self.tokenizer(text_target=list(LETTERS))["input_ids"]
        end = self.tokenizer.eos_token_id
        self.letters = [tuple(t[:-1] if t[-1] == end else t) for t in targets]
        if len(set(self.letters)) < len(LETTERS):
            raise UserError(f"The tokenizer of {self.name} cannot tell A, B and C apart.")

    def encode(self, question: Question) -> Sequence[int]:
        return self.tokenizer.encode(question.prompt, split_special_tokens=True, verbose=False)

    def logprobs(
        self, questions: Sequence[Question], progress: Callable[[float], Any]
    ) -> list[list[float]]:
        scores: dict[Question, list[float]] = {}
        for batch in self.batches(questions, lambda question: len(self.tokens[question])):
            scores.update(zip(batch, self._score([self.tokens[q] for q in batch]), strict=True))
            progress(len(batch))
        return [scores[question] for question in questions]

    def inspect(self, answers: Sequence[Answer]) -> None:
        self.check_letters(answers, "A model that follows no instructions needs `belcb finetune`.")

    def _score(self, sequences: list[Sequence[int]]) -> list[list[float]]:
        """One encoder pass, and one decoder pass unless letters differ before their last token."""
        device = self.model.device
        tokens = padded(sequences, self.tokenizer.pad_token_id, device)
        mask = padded([[1] * len(sequence) for sequence in sequences], 0, device)
        states = self.model.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state
        start = self.model.generation_config.decoder_start_token_id
        after = {}
        for before in {letter[:-1] for letter in self.letters}:
            output = self.model(
                encoder_outputs=BaseModelOutput(last_hidden_state=states),
                attention_mask=mask,
                decoder_input_ids=tokens.new_tensor([[start, *before]] * len(sequences)),
                use_cache=False,
            )
            after[before] = output.logits.float().log_softmax(-1).cpu()
        columns = [
            after[letter[:-1]][:, range(len(letter)), list(letter)].sum(-1).tolist()
            for letter in self.letters
        ]
        return [list(row) for row in zip(*columns, strict=True)]
