"""Scoring speed beside stock lighteval, lm-evaluation-harness and a plain loop.

    pip install lm_eval==0.4.13
    python scripts/benchmarks/scoring.py

Each contender gets a fresh process, the same prompts and the same model in float32 on the CPU,
under the same thread settings.
Times cover scoring alone, with tokenising but without imports and loading.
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
from importlib.util import find_spec
from pathlib import Path

from belcb.evaluation.options import Options
from belcb.evaluation.prompt import render
from belcb.items import LETTERS
from belcb.loading import load_dataset
from belcb.workspace import Workspace


def docs_of(rows):
    from belarusian_evals import prompt

    docs = [prompt(row, "belarusian_evals:cb_task|0") for row in rows]
    for number, doc in enumerate(docs):
        doc.id = str(number)
    return docs


def chat_texts(tokenizer, rows):
    turns = [[{"role": "user", "content": render(row)}] for row in rows]
    return tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)


def ours(arguments, rows, work):
    import torch

    from belcb.evaluation.runner import load_scorer

    scorer = load_scorer(arguments.model, Options(dtype="float32"), Workspace(Path()))

    def count(layer, inputs, output):
        work.append(2 * output.numel() * layer.in_features)

    for layer in scorer.model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(count)
    docs = docs_of(rows)
    return lambda: [response.logprobs for response in scorer.loglikelihood(docs)]


def ours_without_onednn(arguments, rows, work):
    """Shows what sharing gains alone. The peers multiply with torch's default library too."""
    import torch

    torch.backends.mkldnn.enabled = False
    return ours(arguments, rows, work)


def plain_loop(arguments, rows, work):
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


def stock_lighteval(arguments, rows, work):
    docs = docs_of(rows)
    import torch
    from lighteval.models.transformers import transformers_model as stock

    torch.set_grad_enabled(False)  # Its import does this, and our workarounds undo it.
    config = stock.TransformersModelConfig(
        model_name=arguments.model,
        dtype="float32",
        device="cpu",
        batch_size=arguments.peer_batch_size,
        cache_dir=arguments.scratch,
    )
    model = stock.TransformersModel(config)
    model._cache = None  # Writing its cache is not scoring.
    return lambda: [response.logprobs for response in model.loglikelihood(docs)]


def harness(arguments, rows, work):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    model = HFLM(
        arguments.model, dtype="float32", device="cpu", batch_size=arguments.peer_batch_size
    )

    def score():
        pairs = [(text, letter) for text in chat_texts(model.tokenizer, rows) for letter in LETTERS]
        requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        values = [value for value, _ in model.loglikelihood(requests)]
        return [values[start : start + 3] for start in range(0, len(values), 3)]

    return score


CONTENDERS = {
    "belcb": ours,
    "belcb-no-onednn": ours_without_onednn,
    "plain": plain_loop,
    "lm_eval": harness,
    "lighteval": stock_lighteval,
}


def peak_gigabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measure(name, arguments, rows):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    work = []
    score = CONTENDERS[name](arguments, rows, work)
    wall, cpu = time.perf_counter(), time.process_time()
    logprobs = score()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return {"wall": wall, "cpu": cpu, "gb": peak_gigabytes(), "scores": logprobs, "work": sum(work)}


def matmul_peak(size=2048, repeats=20):
    """The best rate of a large float32 product by either library, in operations a second."""
    import torch

    from belcb.evaluation.onednn import use_onednn

    layers = [torch.nn.Linear(size, size, bias=False).requires_grad_(False) for _ in range(2)]
    use_onednn(layers[1])
    matrix, times = torch.randn(size, size), []
    for layer in layers * repeats:
        started = time.perf_counter()
        layer(matrix)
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


def largest_gap(one, other):
    rows = zip(one["scores"], other["scores"], strict=True)
    return max(abs(a - b) for left, right in rows for a, b in zip(left, right, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dataset", default="open")
    parser.add_argument("--items", type=int, default=120)
    peers = list(CONTENDERS)[1:]
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--peer-batch-size", type=int, default=1)
    arguments = parser.parse_args()
    if "lm_eval" in arguments.peers and not find_spec("lm_eval"):
        parser.error("run `pip install lm_eval==0.4.13`, or leave it out of --peers")

    rows = load_dataset(arguments.dataset).test[: arguments.items]
    with tempfile.TemporaryDirectory() as arguments.scratch:
        names = ["belcb", *arguments.peers]
        runs = {name: in_fresh_process(measure, name, arguments, rows) for name in names}
    mine, peak = runs["belcb"], in_fresh_process(matmul_peak)

    print(f"\n{arguments.model}, {len(rows)} items of {arguments.dataset}; {hardware()}\n")
    print("| Scorer | Seconds | CPU seconds | Time over ours | Peak GB | Largest gap to ours |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, run in runs.items():
        print(
            f"| {name} | {run['wall']:.1f} | {run['cpu']:.1f} | {run['wall'] / mine['wall']:.2f} "
            f"| {run['gb']:.2f} | {largest_gap(run, mine):.5f} |"
        )
    rate = mine["work"] / mine["wall"]
    print(
        f"\nLinear layers alone, over the whole scoring time: {rate / 1e9:.0f} GFLOP/s, "
        f"{rate / peak:.0%} of this host's matmul peak ({peak / 1e9:.0f} GFLOP/s)."
    )


if __name__ == "__main__":
    main()
