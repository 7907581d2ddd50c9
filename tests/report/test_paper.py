"""The commands of docs/paper.md, from the built wheel and outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import tiny_models

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/paper.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, errors="replace", **options)
    assert done.returncode == 0, done.stdout[-1500:] + done.stderr[-1500:]
    return done.stdout


@pytest.mark.programs  # It needs TeX Live, and building the wheel downloads its build backend.
def test_the_page_leads_from_the_wheel_to_a_table_a_plot_and_a_comparison(tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel)
    path = f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}"
    outside = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(site), "PATH": path}}
    outside["env"]["HF_HUB_OFFLINE"] = "1"

    # A folder wins over the Hub id of the same name, so the commands run as they are written.
    first, second = re.findall(r"^[AB]=(.*)", block("sh"), re.MULTILINE)
    room = {"max_position_embeddings": 4096}
    tiny_models.classifier(work / first, **room)
    tiny_models.causal(work / second, **room)
    assert str(site) in run(sys.executable, "-c", "import belcb; print(belcb.__file__)", **outside)
    assert "A less B on 960 shared items" in run("sh", "-ec", block("sh"), **outside)

    tiers, pairs, plot = (work / name for name in re.findall(r"\{(out/.*?)\}", block("latex")))
    for name in (first.partition("/")[2], second.partition("/")[2], "Acc. & F1 & P & R"):
        assert name in tiers.read_text(encoding="utf-8")
    assert "& p & p (Holm)" in pairs.read_text(encoding="utf-8")
    assert plot.read_bytes().startswith(b"%PDF")
    (work / "paper.tex").write_text(block("latex"), encoding="utf-8")
    run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex", cwd=work)
