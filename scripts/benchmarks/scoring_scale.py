"""Time and memory of a whole evaluation at 750 and 7,500 items, with a tiny random model.

    python scripts/benchmarks/scoring_scale.py

The model costs next to nothing, so this shows what everything around it costs.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from machine import hardware

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def make_model(folder):
    from support.tiny_models import causal

    causal(folder)


def measure(model, items, out):
    import belcb.evaluation.backends.local.likelihood  # Imports are not timed
    from support.data import synthetic_dataset

    dataset, started = synthetic_dataset(groups=items // 3), time.perf_counter()
    result = belcb.evaluate(model, dataset, out=out)
    return time.perf_counter() - started, result.run["seconds"], peak_gigabytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, nargs="+", default=[750, 7500])
    sizes = parser.parse_args().items
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        in_fresh_process(make_model, model)
        runs = [in_fresh_process(measure, model, size, Path(scratch)) for size in sizes]
    print(f"\n{hardware()}\n\n| Items | Seconds | Of which scoring | Peak GB |\n|--:|--:|--:|--:|")
    for size, (seconds, scoring, peak) in zip(sizes, runs, strict=True):
        print(f"| {size:,} | {seconds:.1f} | {scoring:.1f} | {peak:.2f} |")


if __name__ == "__main__":
    main()
