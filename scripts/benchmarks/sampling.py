"""Time and peak memory of `belcb sample`: 400 articles from a corpus, and from a tenth of it.

    python scripts/benchmarks/sampling.py
    python scripts/benchmarks/sampling.py --articles 50000 --formats csv jsonl json parquet

The corpus is synthetic, with the size of Belarusian Wikipedia: 250,000 articles and about 700 MB,
half of them stubs with no usable passage. Times are those of the whole command.
"""

import argparse
import csv
import json
import multiprocessing
import os
import platform
import random
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

SUBJECTS = ["Гарадская рада", "Мясцовая школа", "Старая фабрыка", "Наша бібліятэка"]
OBJECTS = ["новы будынак", "вялікі сад", "драўляны мост", "уласную друкарню"]


def articles(count):
    rng = random.Random(0)
    sentences = [
        f"У {rng.randrange(1500, 2020)} годзе {rng.choice(SUBJECTS).lower()} атрымала ў падарунак"
        f" {rng.choice(OBJECTS)} і яшчэ {rng.randrange(5, 999)} кніг."
        for _ in range(5000)
    ]
    for number in range(count):
        sizes = [1] if number % 2 else rng.choices(range(1, 8), k=rng.randrange(2, 16))
        text = "\n== Гісторыя ==\n".join(" ".join(rng.sample(sentences, size)) for size in sizes)
        yield {"id": str(number), "url": f"https://example.org/{number}", "text": text}


def write_corpus(path, count):
    rows = articles(count)
    if path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        schema = pa.schema([(name, pa.string()) for name in ("id", "url", "text")])
        with pq.ParquetWriter(path, schema) as writer:
            while batch := list(islice(rows, 100_000)):
                writer.write_table(pa.Table.from_pylist(batch, schema))
        return
    with path.open("w", encoding="utf-8", newline="") as stream:
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        if path.suffix == ".csv":
            writer = csv.DictWriter(stream, ["id", "url", "text"])
            writer.writeheader()
            writer.writerows(rows)
        elif path.suffix == ".json":
            stream.writelines(("," if at else "[") + line for at, line in enumerate(lines))
            stream.write("]")
        else:
            stream.writelines(lines)


def measure(folder, suffix, count, wanted):
    corpus, config = folder / f"corpus.{suffix}", folder / "build.toml"
    # In its own process: a child's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write_corpus, args=(corpus, count))
    writer.start()
    writer.join()
    config.write_text(f'[[sources]]\nname = "wiki"\npath = "{corpus.name}"\narticles = {wanted}\n')
    command = [sys.executable, "-m", "belcb", "sample", str(config), "--json"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    used = json.loads(printed)["counts"]["articles used"]
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    size = corpus.stat().st_size / 1e6
    print(
        f"| {suffix} | {count:,} | {size:.0f} | {used} | {seconds:.1f} | {peak:.0f} |", flush=True
    )
    corpus.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--articles", type=int, default=250_000)
    parser.add_argument("--sample", type=int, default=400)
    formats = ["csv", "jsonl", "json", "parquet"]
    parser.add_argument("--formats", nargs="+", choices=formats, default=["csv", "parquet"])
    arguments = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} CPUs, Python {platform.python_version()}\n")
    print("| Format | Articles | File, MB | Sampled | Seconds | Peak memory, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in arguments.formats:
            for count in (arguments.articles // 10, arguments.articles):
                measure(Path(folder), suffix, count, arguments.sample)


if __name__ == "__main__":
    main()
