"""The command as a user meets it: a process, its two streams and its exit code."""

import json
import subprocess
import sys

import pytest

from belcb import load_dataset
from support import scored, writers


def belcb(*arguments, cwd, flags=()):
    command = [sys.executable, *flags, "-m", "belcb", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


def test_the_light_commands_import_neither_torch_nor_lighteval(tmp_path):
    writers.write_config(tmp_path)
    starter = load_dataset("starter")
    scored.result_of(starter, "made-up", scored.truth(starter)).save(tmp_path / "out/results")
    for line in (
        "--help",
        "sample build.toml",
        "build starter",
        "review export out --to sheet.xlsx",
        "report out",
    ):
        done = belcb(*line.split(), cwd=tmp_path, flags=("-X", "importtime"))
        imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
        assert done.returncode == 0, line
        assert "typer" in imported
        assert imported.isdisjoint({"torch", "lighteval"}), line


def test_json_is_all_that_reaches_standard_output(tmp_path):
    built = json.loads(belcb("build", "starter", "--json", cwd=tmp_path).stdout)
    assert (built["rows"], built["requests"]) == ({"test": 150}, 0)
    assert built["audit"]["passed"]


def test_waiting_for_replies_exits_with_three(tmp_path):
    exchange = 'model = "exchange:me"'
    writers.write_config(tmp_path, generator=exchange, validator=exchange)
    done = belcb("build", "build.toml", "--json", cwd=tmp_path)
    [file] = json.loads(done.stdout)["files"]
    assert done.returncode == 3
    assert (tmp_path / file).exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("build opne", "neither an edition (commitment, frames, natural, open, starter, words)"),
        ("build build.toml", "OPENAI_API_KEY"),
        ("audit nowhere", "nowhere"),
        ("edition judge starter gpt-4o", "PROVIDER:NAME"),
        ("edition save out new", "no finished build"),
    ],
)
def test_a_mistake_gets_one_line_and_no_traceback(tmp_path, line, cause):
    writers.write_config(tmp_path)
    done = belcb(*line.split(), cwd=tmp_path)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
