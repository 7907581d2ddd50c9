"""Two processes take each step of a run together, whatever befalls one of them."""

import json
import shutil

from belcb.evaluation.results.record import read_results
from support import tiny_models
from support.data import write_synthetic
from support.launching import launch
from support.plain_passes import gap

# The command, with the second process's fault put in first.
SCRIPT = """
import os, sys
from pathlib import Path
from belcb import cli
from belcb.evaluation.backends.local import likelihood, placement

if os.environ["RANK"] == "1":
{fault}
try:
    cli.main()
except SystemExit as stop:
    Path(f"exit-{{os.environ['RANK']}}").write_text(str(stop.code))
"""
FAILS_ONCE = """
    score = likelihood.CausalScorer.logprobs
    def fail(*_):
        likelihood.CausalScorer.logprobs = score
        raise RuntimeError("an uncorrectable memory error")
    likelihood.CausalScorer.logprobs = fail
"""
LESS_MEMORY = """
    placement._dtypes = lambda *_: ["bfloat16"]
"""


def evaluate_on_two(folder, fault, *models):
    """The results that it printed, and each process's exit code."""
    (folder / "run.py").write_text(SCRIPT.format(fault=fault))
    arguments = "eval", *models, "--dataset", "data", "--json"
    printed = json.loads(launch("run.py", *arguments, processes=2, cwd=folder))
    return printed, [(folder / f"exit-{rank}").read_text() for rank in (0, 1)]


def test_a_fault_on_one_process_fails_that_run_on_all_and_no_other(llama, tmp_path, scored):
    write_synthetic(tmp_path / "data", 4)
    shutil.copytree(llama, tmp_path / "first")
    second = tiny_models.causal(tmp_path / "second", num_hidden_layers=3)
    printed, codes = evaluate_on_two(tmp_path, FAILS_ONCE, "first", "second")
    [stored] = read_results(tmp_path / "out/results")
    assert ([result["model"] for result in printed], stored.model) == (["second"], "second")
    assert codes == ["1", "0"]
    alone = scored(second, name="alone")
    assert gap(stored, [prediction.logprobs for prediction in alone.predictions]) < 1e-4


def test_the_processes_agree_on_the_precision_and_on_what_is_done(llama, tmp_path, scored):
    write_synthetic(tmp_path / "data", 4)
    other = tiny_models.causal(tmp_path / "other", num_hidden_layers=1)
    earlier = scored(llama, dtype="bfloat16")
    (done, fresh), codes = evaluate_on_two(tmp_path, LESS_MEMORY, llama, other)
    assert (done["run"]["processes"], done["run"]["date"]) == (1, earlier.run["date"])
    assert (fresh["run"]["processes"], fresh["run"]["dtype"]) == (2, "bfloat16")
    assert codes == ["0", "0"]
