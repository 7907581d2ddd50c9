"""`belcb run`, with a function in place of the model."""

import re
import shutil

import pytest
from typer.testing import CliRunner

import belcb
from belcb.base.paths import SUBMITTED_RESULTS
from belcb.cli import app
from belcb.evaluation.results.record import read_result
from belcb.report import write


def test_a_first_report_has_the_submitted_results_and_downloads_no_corpus(tmp_path, monkeypatch):
    submitted, out, evaluate = tmp_path / "submitted", tmp_path / "out", belcb.evaluate
    submitted.mkdir()
    theirs = read_result(file := min((SUBMITTED_RESULTS / "open").glob("open_*.json")))
    for path in (file, *SUBMITTED_RESULTS.glob("[wf]*s/*2mil7*")):
        shutil.copy(path, submitted)
    monkeypatch.setattr(write, "SUBMITTED_RESULTS", submitted)
    monkeypatch.setenv("BELCB_CORPUS", str(submitted))
    monkeypatch.setattr("pooch.retrieve", lambda *_: pytest.fail("downloaded"))
    monkeypatch.setattr(
        belcb,
        "evaluate",
        lambda _, *more, **named: evaluate(lambda p, h: "neutral", *more, **named),
    )
    done = CliRunner().invoke(app, ["run", "--model", "any", "--out", str(out)])
    assert done.exit_code == 0, done.output
    assert re.search(r"33.3 .*<lambda>.*your run", done.stdout)
    assert re.search(r"55.7 .*2mil7\n", done.stdout)
    text = (out / "report" / "report.md").read_text(encoding="utf-8")
    assert "Results on core" in text
    assert f"|{theirs.metrics['accuracy']:.4f}|" in text.partition("Results on open")[2]
    assert "left out" not in text
