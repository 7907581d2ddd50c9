"""Reference scores: transformers alone, in float32, with one whole pass for each letter."""

import numpy as np
import torch
import transformers

from belcb.dataset import option_labels
from belcb.evaluation.prompt import render
from belcb.items import LETTERS


def _load(auto_class, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return tokenizer, auto_class.from_pretrained(name, dtype=torch.float32).eval()


@torch.inference_mode()
def causal(name, rows, *, chat=True, space=""):
    tokenizer, model = _load(transformers.AutoModelForCausalLM, name)

    def score(text, letter):
        start = len(tokenizer.encode(text, add_special_tokens=not chat))
        tokens = tokenizer.encode(text + space + letter, add_special_tokens=not chat)
        logprobs = model(torch.tensor([tokens[:-1]])).logits[0].log_softmax(-1)
        return sum(logprobs[at - 1, tokens[at]].item() for at in range(start, len(tokens)))

    texts = [render(row) for row in rows]
    if chat:
        turns = [[{"role": "user", "content": text}] for text in texts]
        texts = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    return [[score(text, letter) for letter in LETTERS] for text in texts]


@torch.inference_mode()
def encoder(name, rows):
    tokenizer, model = _load(transformers.AutoModelForSequenceClassification, name)
    outputs = {word.lower(): number for number, word in model.config.id2label.items()}

    def score(row):
        inputs = tokenizer(row["premise"], row["hypothesis"], return_tensors="pt")
        logprobs = model(**inputs).logits[0].log_softmax(-1)
        return [logprobs[outputs[label]].item() for label in option_labels(row["options"])]

    return [score(row) for row in rows]


@torch.inference_mode()
def seq2seq(name, rows):
    tokenizer, model = _load(transformers.AutoModelForSeq2SeqLM, name)

    def score(row, letter):
        labels = tokenizer(letter, add_special_tokens=False, return_tensors="pt").input_ids
        loss = model(**tokenizer(render(row), return_tensors="pt"), labels=labels).loss
        return -loss.item() * labels.shape[1]

    return [[score(row, letter) for letter in LETTERS] for row in rows]


def gap(result, logprobs):
    """The largest difference between a result's log-probabilities and the given ones."""
    found = np.array([prediction.logprobs for prediction in result.predictions])
    assert found.shape == np.shape(logprobs)
    return np.abs(found - logprobs).max()
