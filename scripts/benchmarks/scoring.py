"""Scoring speed beside lm-evaluation-harness and transformers' pipeline, on every edition.

    python scripts/benchmarks/scoring.py

Both sides take turns in one process, on one loaded model in float32, with the last items of each
edition under the default prompt. Times cover tokenising and scoring. The harness runs at the
quickest of several batch sizes. For start-up and memory, see scoring_commands.py.
"""

import argparse
import time
from functools import partial
from unittest.mock import patch

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from machine import MODELS, hardware
from transformers import pipeline

from belcb.data.names import BENCHMARKS
from belcb.evaluation.backends import load_scorer
from belcb.evaluation.backends.local import kernels
from belcb.evaluation.options import Options
from belcb.evaluation.processes import Processes
from belcb.evaluation.task import Task

HARNESS_BATCH_SIZES, TRIAL_ITEMS, PIPELINE_BATCH_SIZE = (1, 3, 6), 6, 32


def by_belcb(scorer, questions):
    return [answer.logprobs for answer in scorer.answer(questions)]


def by_default_kernel(scorer, questions):
    with patch.object(kernels, "quicker_kernels", dict):
        return by_belcb(scorer, questions)


def by_harness(scorer, questions, batch_size):
    tokenizer, requests = scorer.tokenizer, []
    for question in questions:
        text = question.prompt
        if tokenizer.chat_template:
            turns = [{"role": "user", "content": text}]
            text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        requests += [Instance("loglikelihood", {}, (text, c), 0) for c in question.choices]
    # By default it cuts a T5 model's prompts to 512 tokens.
    harness = HFLM(scorer.model, tokenizer=tokenizer, batch_size=batch_size, max_length=4096)
    values = [value for value, _ in harness.loglikelihood(requests, disable_tqdm=True)]
    return [values[start : start + 3] for start in range(0, len(values), 3)]


def by_pipeline(scorer, questions):
    classify = pipeline("text-classification", scorer.model, tokenizer=scorer.tokenizer, top_k=None)
    pairs = [{"text": q.premise, "text_pair": q.hypothesis} for q in questions]
    outputs = classify(pairs, batch_size=PIPELINE_BATCH_SIZE, function_to_apply="none")
    logits = [{one["label"].lower(): one["score"] for one in output} for output in outputs]
    return [[own[label] for label in q.labels] for own, q in zip(logits, questions, strict=True)]


def timed(score, scorer, questions):
    """Seconds, and log-probabilities among the options.

    The harness counts a chat template's last line break as part of each option, and this drops it.
    """
    started = time.perf_counter()
    scores = score(scorer, questions)
    return time.perf_counter() - started, torch.tensor(scores).log_softmax(-1)


def peer_of(family, scorer, questions):
    if family == "encoder":
        return f"pipeline, batch size {PIPELINE_BATCH_SIZE}", by_pipeline
    peers = {size: partial(by_harness, batch_size=size) for size in HARNESS_BATCH_SIZES}
    best = min(peers, key=lambda size: timed(peers[size], scorer, questions[:TRIAL_ITEMS])[0])
    return f"harness, batch size {best}", peers[best]


def rows_of(family, datasets, items):
    scorer = load_scorer(MODELS[family], Options(dtype="float32"), None, Processes())
    asked = {dataset: Task(dataset, Options()).questions[-items:] for dataset in datasets}
    by_belcb(scorer, asked[datasets[0]][:1])  # Loading is not timed.
    name, peer = peer_of(family, scorer, asked[datasets[0]])
    for dataset, questions in asked.items():
        sides = {dataset: by_belcb}
        if (
            dataset == datasets[0]
            and scorer.model.device.type == "cpu"
            and kernels.quicker_kernels()
        ):
            sides[f"{dataset}, without oneDNN"] = by_default_kernel
        peer_seconds, expected = timed(peer, scorer, questions)
        for title, ours in sides.items():
            seconds, found = timed(ours, scorer, questions)
            same = (found.argmax(-1) == expected.argmax(-1)).sum()
            yield (
                f"| {family} | {title} | {name} | {seconds:.1f} | {peer_seconds:.1f} "
                f"| {peer_seconds / seconds:.1f} | {same} of {len(questions)} "
                f"| {(found - expected).abs().max():.5f} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--families", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--datasets", nargs="+", default=BENCHMARKS)
    parser.add_argument("--items", type=int, default=60)
    arguments = parser.parse_args()
    print(f"{hardware()}\n")
    print("| Family | Edition | Peer | Our s | Its s | Ratio | Same answers | Largest gap |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for family in arguments.families:
        for row in rows_of(family, arguments.datasets, arguments.items):
            print(row, flush=True)


if __name__ == "__main__":
    main()
