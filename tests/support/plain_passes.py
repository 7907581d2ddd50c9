"""Reference scores: transformers alone, in float32, with one whole pass for each choice."""

import numpy as np
import torch
import transformers

from belcb.data.dataset import option_labels
from belcb.data.items import LETTERS
from belcb.evaluation.prompt import render
from belcb.evaluation.task import Task


def _load(auto_class, name):
    """`name` may also be a loaded model and its tokenizer."""
    if isinstance(name, tuple):
        return name[1], name[0].eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return tokenizer, auto_class.from_pretrained(name, dtype=torch.float32).eval()


def _asked(rows):
    """Each prompt with its choices. `rows` may also be a task, which need not ask by default."""
    if isinstance(rows, Task):
        return [(question.prompt, question.choices) for question in rows.questions]
    return [(render(row), LETTERS) for row in rows]


def _chat(tokenizer, texts):
    turns = [[{"role": "user", "content": text}] for text in texts]
    return tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)


def continuation(model, context, choice):
    logprobs = model(input_ids=torch.tensor([[*context, *choice[:-1]]])).logits[0].log_softmax(-1)
    return sum(logprobs[at, token].item() for at, token in enumerate(choice, -len(choice)))


@torch.inference_mode()
def causal(name, rows, *, chat=True, space=""):
    tokenizer, model = _load(transformers.AutoModelForCausalLM, name)

    def score(text, choice):
        start = len(tokenizer.encode(text, add_special_tokens=not chat))
        tokens = tokenizer.encode(text + space + choice, add_special_tokens=not chat)
        return continuation(model, tokens[:start], tokens[start:])

    return [
        [score(_chat(tokenizer, [prompt])[0] if chat else prompt, choice) for choice in choices]
        for prompt, choices in _asked(rows)
    ]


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
def seq2seq(name, rows, *, chat=False):
    tokenizer, model = _load(transformers.AutoModelForSeq2SeqLM, name)

    def score(prompt, choice):
        labels = tokenizer(choice, add_special_tokens=False, return_tensors="pt").input_ids
        text = _chat(tokenizer, [prompt])[0] if chat else prompt
        inputs = tokenizer(text, add_special_tokens=not chat, return_tensors="pt")
        loss = model(**inputs, labels=labels).loss
        return -loss.item() * labels.shape[1]

    return [[score(prompt, choice) for choice in choices] for prompt, choices in _asked(rows)]


def gap(result, logprobs):
    """The largest difference between a result's log-probabilities and the given ones."""
    found = np.array([prediction.logprobs for prediction in result.predictions])
    assert found.shape == np.shape(logprobs)
    return np.abs(found - logprobs).max()
