"""What the scoring benchmarks share: the models, and the machine's name."""

import os
import platform
from pathlib import Path

MODELS = {
    "causal": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "seq2seq": "google/flan-t5-small",
    "encoder": "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
}


def hardware():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cpu = names[0] if names else platform.processor()
    return f"{cpu}, {os.cpu_count()} cores, Python {platform.python_version()}"
