"""dataset/: `core` for whoever has only `datasets`, and the checkout's own route to its table."""

import io
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest

import belcb as package
from belcb import load_dataset
from belcb.base.paths import EDITIONS, SUBMITTED_RESULTS, Workspace
from belcb.data.dataset import CANARY
from belcb.evaluation.results.record import read_results
from belcb.publishing.push import hub_files, read_editions
from belcb.report.formats.terminal import summary
from support import tiny_models
from support.launching import CHECKOUT, LONG, WITHOUT_SOCKETS, launch
from support.publishing import belcb, made_up, refusal, table

FOLDER = CHECKOUT / "dataset"
DATASETS = runpy.run_path(str(CHECKOUT / "scripts/write_dataset.py"))["DATASETS"]
WITHOUT_OUR_PACKAGE = f"""{WITHOUT_SOCKETS}
sys.modules["belcb"] = None
import datasets, json
loaded = [datasets.load_dataset("dataset", *name)["test"] for name in ([], ["words"])]
print(json.dumps([rows.to_list() for rows in loaded]))
"""


def comparable(files):
    """Another release of pyarrow writes other bytes for the same rows."""
    return {
        name: pq.read_table(io.BytesIO(content)).to_pylist()
        if name.endswith(".parquet")
        else re.sub(rb"download_size: \d+", b"", content)
        for name, content in files.items()
    }


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """What a submission touches. No source text is at hand, and none may be fetched."""
    for name in ("dataset", "results", "community_tasks", "lighteval"):
        shutil.copytree(CHECKOUT / name, name)
    shutil.copy(CHECKOUT / "README.md", tmp_path)
    monkeypatch.setenv("BELCB_CORPUS", str(tmp_path))
    monkeypatch.setattr("pooch.retrieve", lambda *_, **__: pytest.fail("downloaded"))


def test_it_is_what_a_push_sends(hub):
    ours, remedy = comparable(files_in(FOLDER)), "Run python scripts/write_dataset.py"
    written = hub_files(read_editions(DATASETS), read_results(SUBMITTED_RESULTS), "dataset")
    assert [
        name
        for name in ours.keys() | written.keys()
        if name not in written or ours.get(name) != comparable({name: written[name]})[name]
    ] == [], remedy
    belcb("push", *DATASETS, "org/name")
    sent = dict(hub.repos["org/name"].files())
    del sent[".gitattributes"]
    card = sent["README.md"].replace(b" --repo org/name", b"")
    assert sent | {"README.md": card.replace(b"org/name", b"dataset")} == written


def test_datasets_alone_loads_core_and_its_parts(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = [sys.executable, "-c", WITHOUT_OUR_PACKAGE]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, check=True)
    core, words = json.loads(done.stdout)
    assert [{k: v for k, v in row.items() if k != "prompt"} for row in core] == load_dataset(
        "core"
    ).test
    assert words == core[:600]


def test_every_config_is_its_dataset_and_each_row_is_stored_once():
    stored = [i for p in FOLDER.rglob("*.parquet") for i in pq.read_table(p)["id"].to_pylist()]
    assert len(stored) == len(set(stored))
    for config in datasets.get_dataset_config_names(str(FOLDER)):
        read, shipped = (
            load_dataset(f"{FOLDER}:{config}"),
            load_dataset(config.replace("-", ":", 1)),
        )
        assert (read.splits, read.provenance) == (shipped.splits, shipped.provenance)
        rows = datasets.load_dataset(str(FOLDER), config, split="test")
        assert list(rows["id"]) == [row["id"] for row in shipped.test]


def test_every_file_of_labelled_rows_carries_the_canary():
    texts = [*EDITIONS.rglob("*.jsonl"), *EDITIONS.glob("*/readings/*.json")]
    texts += [*SUBMITTED_RESULTS.rglob("*.json"), *FOLDER.rglob("*.json")]
    assert len(texts) > 100
    assert [path for path in texts if CANARY not in path.read_text("utf-8")] == []
    for path in FOLDER.rglob("*.parquet"):
        assert set(pq.read_table(path)["canary"].to_pylist()) == {CANARY}


def test_a_checkout_is_no_workspace():
    assert Workspace.find(SUBMITTED_RESULTS) is None


def test_the_designs_command_leads_to_a_row_in_the_readme(clone, tmp_path):
    model = tiny_models.causal(tmp_path / "tiny-model", max_position_embeddings=4096)
    printed = launch(LONG.format(model), "--output_dir", "./evals", cwd=tmp_path)
    assert "on core (960 items" in printed
    assert "tiny-model on core: accuracy" in belcb("submit", "evals").out
    assert "|tiny-model|" in table(Path("README.md").read_bytes(), "overview")
    assert "|tiny-model" in table(Path("dataset/README.md").read_bytes())
    assert sorted(p.parent.name for p in Path("results").glob("*/*tiny*")) == ["frames", "words"]


def test_a_submission_and_a_withdrawal_keep_it_current(clone):
    for edition in ("open", "open-en", "natural", "natural-be-latn"):
        shutil.rmtree(f"results/{edition}")
    belcb("submit", made_up(load_dataset("core"), "newcomer").save(Path("runs")))
    written = hub_files(read_editions(DATASETS), read_results(Path("results")), "dataset")
    assert comparable(files_in(Path("dataset"))) == comparable(written)
    for path in Path("results").glob("*/*newcomer*"):
        path.unlink()
    assert "dataset/: its copy of the results is out" in belcb("submit", "--check", code=1).out
    belcb("submit", "--refresh")
    assert files_in(Path("dataset")) == files_in(FOLDER)


def test_core_on_the_hub_is_scored_submitted_to_and_pushed_again(hub):
    Path("none").mkdir()
    belcb("push", "core", "words", "org/name", "--results", "none")
    rows = load_dataset("org/name").test
    Path("p.csv").write_text(
        "\n".join(["id,prediction", *(f"{r['id']},{r['label']}" for r in rows)])
    )
    assert (
        "Belarusian CB score: 100.0"
        in belcb("eval", "predictions:p.csv", "--dataset", "org/name").out
    )
    belcb("submit", "out", "--repo", "org/name", "--no-pr")
    belcb("submit", "--check", "--repo", "org/name")
    files = hub.repos["org/name"].files()
    assert "|1.0000|" in table(files["README.md"])
    assert "|1.0000|" in table(files["about/frames.md"], "frames").partition("_Fresh")[0]
    again = belcb("push", "org/name", "org/name", "--results", "none", "--json").json
    assert again["status"] == "unchanged"


def test_another_folder_of_results_leaves_it_alone(clone):
    belcb("submit", made_up(load_dataset("core")).save(Path("runs")), "--results", "mine")
    assert files_in(Path("dataset")) == files_in(FOLDER)


def test_altered_rows_are_not_called_the_score_or_exported_as_ours(clone):
    shutil.copytree("dataset", "altered")
    [path] = Path("altered/data/words").glob("test-*")
    pq.write_table(pq.read_table(path)[:60], path)
    assert "Belarusian CB score" not in summary(package.evaluate(lambda *_: "neutral", "altered"))
    card = belcb("push", "altered", "org/name", "--ignore-audit", "--json").json["card"]
    assert "BELCB_DATASET=org/name " in card
    assert "other items" in refusal("export", "altered:words", "--to", "t", "--repo", "dataset")
    assert "For a lighteval task, push" in belcb("export", "commitment", "--to", "t").out
    assert not Path("t/belarusian_cb.py").exists()
    belcb("export", "org/name:words", "--to", "t")
    assert f"REVISION = {load_dataset('org/name').revision!r}" in Path(
        "t/belarusian_cb.py"
    ).read_text("utf-8")


def test_a_run_on_core_reaches_a_repository_that_has_only_its_parts(hub):
    Path("none").mkdir()
    belcb("build", "words")
    package.evaluate(lambda *_: "neutral", "core", out="out", name="mine")
    assert "|mine" in belcb("push", "out", "org/one", "--results", "none", "--json").json["card"]
    belcb("push", "words", "frames", "org/two", "--results", "none")
    belcb("submit", "out", "--repo", "org/two", "--no-pr")
    assert sum(path.startswith("results/") for path in hub.repos["org/two"].files()) == 2
