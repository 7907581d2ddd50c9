"""Time and memory of a whole evaluation, start-up included, through each interface.

    python scripts/benchmarks/scoring_commands.py

Each run is a fresh process with the default settings. Download the models first, by running it
once with `--items 1`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from machine import MODELS, hardware

from belcb.data.names import BENCHMARKS
from belcb.evaluation.results.record import read_results


def commands(model, dataset, items, out):
    call = f"belcb.evaluate({model!r}, {dataset!r}, limit={items}, out={out!r})"
    return {
        "belcb eval": [
            *("-m", "belcb", "eval", model, "--dataset", dataset),
            *("--limit", str(items), "--out", out),
        ],
        "accelerate launch": [
            *("-m", "accelerate.commands.launch", "--num_processes", "1", "-m", "belcb.launch"),
            *(f"model_name={model}", f"belarusian_evals:cb_{dataset}"),
            *("--max-samples", str(items), "--output-dir", out),
        ],
        "Python": ["-c", f"import belcb; {call}"],
    }


def measure(interface, model, dataset, items):
    """The items scored, seconds in all and in scoring, and the largest process's peak gigabytes."""
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, *commands(model, dataset, items, out)[interface]]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(log.read())
        [result] = read_results(Path(out, "results"))
    unit = 1 if sys.platform == "darwin" else 1024
    return len(result.predictions), seconds, result.run["seconds"], usage.ru_maxrss * unit / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--families", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--datasets", nargs="+", default=BENCHMARKS)
    parser.add_argument("--items", type=int, nargs="+", default=[12, 1000], help="at most")
    arguments = parser.parse_args()
    print(f"{hardware()}\n")
    print("| Family | Edition | Items | Interface | Seconds | Of which scoring | Peak GB |")
    print("|---|---|--:|---|--:|--:|--:|")
    runs = product(arguments.families, arguments.datasets, arguments.items, commands("", "", 0, ""))
    for family, dataset, items, interface in runs:
        count, seconds, scoring, peak = measure(interface, MODELS[family], dataset, items)
        figures = f"{seconds:.1f} | {scoring:.1f} | {peak:.2f}"
        print(f"| {family} | {dataset} | {count} | {interface} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
