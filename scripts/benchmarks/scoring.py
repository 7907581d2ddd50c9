"""Scoring speed beside stock lighteval, lm-evaluation-harness and a plain loop.

    pip install lm_eval==0.4.13
    python scripts/benchmarks/scoring.py

Each contender gets a fresh process, the same prompts and the same model in float32 on the CPU,
under the same thread settings. Each harness first tries several batch sizes on a few items, and
then runs at its quickest. Times cover tokenising and scoring, without imports and loading.
"""

import argparse
import multiprocessing
import os
import platform
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib.util import find_spec
from pathlib import Path

from belcb.evaluation.prompt import render
from belcb.evaluation.task import rows_to_ask
from belcb.items import LETTERS
from belcb.loading import load_dataset
from belcb.options import Options

# lighteval counts a sequence for each letter, and rounds: up to 14 is one item, and 24 is eight.
BATCH_SIZES = {"loop": [1], "lm_eval": [1, 2, 4, 8, 16], "lighteval": [1, 24]}


def docs_of(rows):
    from belarusian_evals import prompt

    docs = [prompt(row, "belarusian_evals:cb_task|0") for row in rows]
    for number, doc in enumerate(docs):
        doc.id = str(number)
    return docs


def chat_texts(tokenizer, rows):
    turns = [[{"role": "user", "content": render(row)}] for row in rows]
    return tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)


def ours(arguments, rows, batch_size, work):
    import torch

    from belcb.evaluation.processes import Processes
    from belcb.evaluation.runner import load_scorer
    from belcb.evaluation.scorer import Question

    scorer = load_scorer(arguments.model, Options(dtype="float32"), None, Processes())
    scorer.prepare([Question.of(rows[0])])  # Loading is not timed.

    def count(layer, inputs, output):
        work.append(2 * output.numel() * layer.in_features)

    for layer in scorer.model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(count)
    return lambda: [answer.logprobs for answer in scorer.answer(list(map(Question.of, rows)))]


def plain_loop(arguments, rows, batch_size, work):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    letters = tokenizer.convert_tokens_to_ids(list(LETTERS))

    @torch.inference_mode()
    def score(text):
        inputs = tokenizer(text, add_special_tokens=False, return_tensors="pt")
        return model(**inputs).logits[0, -1].log_softmax(-1)[letters].tolist()

    return lambda: [score(text) for text in chat_texts(tokenizer, rows)]


def stock_lighteval(arguments, rows, batch_size, work):
    docs = docs_of(rows)
    import torch
    from lighteval.models.transformers import transformers_model as stock

    torch.set_grad_enabled(False)  # Its import does this, and our workarounds undo it.
    config = stock.TransformersModelConfig(
        model_name=arguments.model,
        dtype="float32",
        device="cpu",
        batch_size=batch_size,
        cache_dir=arguments.scratch,
    )
    model = stock.TransformersModel(config)
    model._cache = None  # Writing its cache is not scoring.
    return lambda: [response.logprobs for response in model.loglikelihood(docs)]


def harness(arguments, rows, batch_size, work):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    model = HFLM(arguments.model, dtype="float32", device="cpu", batch_size=batch_size)

    def score():
        pairs = [(text, letter) for text in chat_texts(model.tokenizer, rows) for letter in LETTERS]
        requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        values = [value for value, _ in model.loglikelihood(requests)]
        return [values[start : start + 3] for start in range(0, len(values), 3)]

    return score


CONTENDERS = {
    "belcb": ours,
    "loop": plain_loop,
    "lm_eval": harness,
    "lighteval": stock_lighteval,
}


def peak_gigabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measure(name, arguments, prompt, items, batch_size=None):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    rows, work = (
        rows_to_ask(load_dataset(arguments.dataset), Options(prompt=prompt, limit=items)),
        [],
    )
    score = CONTENDERS[name](arguments, rows, batch_size, work)
    wall, cpu = time.perf_counter(), time.process_time()
    logprobs = score()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return {"wall": wall, "cpu": cpu, "gb": peak_gigabytes(), "scores": logprobs, "work": sum(work)}


def matmul_peak(size=2048, repeats=20):
    """The best rate of a large float32 product, in operations a second."""
    import torch

    matrix, times = torch.randn(size, size), []
    for _ in range(repeats):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def hardware():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cpu = names[0] if names else platform.processor()
    return f"{cpu}, {os.cpu_count()} cores, Python {platform.python_version()}"


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def best_batch_size(name, arguments):
    sizes, seconds = BATCH_SIZES[name], {}
    for size in sizes if sizes[1:] else ():
        trial = name, arguments, arguments.prompt, arguments.trial_items, size
        try:
            seconds[size] = in_fresh_process(measure, *trial)["wall"]
        except BrokenProcessPool:
            print(f"{name} at batch size {size}: killed, most likely for memory", flush=True)
        else:
            print(f"{name} at batch size {size}: {seconds[size]:.1f} s", flush=True)
    return min(seconds, key=seconds.get, default=sizes[0])


def largest_gap(one, other):
    rows = zip(one["scores"], other["scores"], strict=True)
    return max(abs(a - b) for left, right in rows for a, b in zip(left, right, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dataset", default="open")
    parser.add_argument("--items", type=int, default=120)
    parser.add_argument("--prompt", default="plain")
    parser.add_argument("--trial-items", type=int, default=24, help="for choosing a batch size")
    parser.add_argument("--peers", nargs="*", choices=BATCH_SIZES, default=list(BATCH_SIZES))
    arguments = parser.parse_args()
    if "lm_eval" in arguments.peers and not find_spec("lm_eval"):
        parser.error("run `pip install lm_eval==0.4.13`, or leave it out of --peers")

    def run(name, prompt=arguments.prompt, batch_size=None):
        return in_fresh_process(measure, name, arguments, prompt, arguments.items, batch_size)

    with tempfile.TemporaryDirectory() as arguments.scratch:
        runs = {"belcb": (mine := run("belcb"))}
        if arguments.prompt != "oz":
            runs["belcb under oz"] = run("belcb", "oz") | {"scores": None}
        for name in arguments.peers:
            size = best_batch_size(name, arguments)
            runs[f"{name}, batch size {size}"] = run(name, batch_size=size)
    peak = in_fresh_process(matmul_peak)

    asked = f"{len(mine['scores'])} items of {arguments.dataset} under {arguments.prompt}"
    print(f"\n{arguments.model}, {asked}; {hardware()}\n")
    print("| Scorer | Seconds | CPU seconds | Time over ours | Peak GB | Largest gap to ours |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, one in runs.items():
        gap = f"{largest_gap(one, mine):.5f}" if one["scores"] else ""
        print(
            f"| {name} | {one['wall']:.1f} | {one['cpu']:.1f} | {one['wall'] / mine['wall']:.2f} "
            f"| {one['gb']:.2f} | {gap} |"
        )
    rate = mine["work"] / mine["wall"]
    print(
        f"\nLinear layers alone, over the whole scoring time: {rate / 1e9:.0f} GFLOP/s, "
        f"{rate / peak:.0%} of this host's matmul peak ({peak / 1e9:.0f} GFLOP/s)."
    )


if __name__ == "__main__":
    main()
