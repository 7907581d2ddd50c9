"""Time `belcb build` against loopback services, from the start of the command to its exit.

python scripts/benchmarks/build.py direct    750 items, 200 ms a reply
python scripts/benchmarks/build.py batch     7,500 and 75,000 items through the Batch APIs
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support import writers
from support.services import AnthropicServer, OpenAIServer

CONCURRENCY = 8
DELAY = 0.2
# The validator doubts this share of the items, so about one triple in seven is dropped.
DOUBT = 0.05


def measure(items: int, stage: str, delay: float) -> tuple[float, float, int]:
    """Seconds, peak megabytes and requests of one build."""
    per_label = items // 3
    with (
        tempfile.TemporaryDirectory() as folder,
        OpenAIServer(writers.write, delay=delay) as gpt,
        AnthropicServer(partial(writers.read, doubt=DOUBT), delay=delay) as claude,
    ):
        articles, no_cap = (per_label * 8 // 5,) * 2, "max_cost_usd = inf"
        config = writers.write_config(Path(folder), per_label, articles, no_cap, stage, stage)
        command = [
            sys.executable,
            "-m",
            "belcb",
            "build",
            config,
            "--out",
            f"{folder}/out",
            "--json",
        ]
        env = {**os.environ, **gpt.env, **claude.env}
        with open(f"{folder}/summary", "w+") as summary:  # noqa: PTH123
            start = time.perf_counter()
            child = subprocess.Popen(command, env=env, stdout=summary, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            summary.seek(0)
            if status or json.load(summary)["rows"]["test"] != items:
                sys.exit("The build failed.")
        return seconds, usage.ru_maxrss / 1024, len(gpt.prompts) + len(claude.prompts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["direct", "batch"])
    mode = parser.parse_args().mode
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    if mode == "direct":
        for size in (1, 5):
            seconds, _, requests = measure(750, f"batch_size = {size}", DELAY)
            ideal = requests * DELAY / CONCURRENCY
            print(
                f"batch_size {size}: {requests} requests, {seconds:.1f} s, "
                f"{seconds / ideal:.2f} times the {ideal:.1f} s that the limit allows"
            )
    else:
        for items in (7_500, 75_000):
            seconds, megabytes, requests = measure(items, 'mode = "batch"', 0)
            print(f"{items:,} items: {requests:,} requests, {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
