"""Each numbered test shows a fault in stock lighteval. When one fails, drop its workaround."""

import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import git
import pytest
import torch

import belarusian_evals
from belcb.base.errors import UserError
from belcb.base.files import json_lines
from belcb.evaluation.adapter import workarounds
from belcb.evaluation.adapter.workarounds import (
    LightevalTask,
    ModelResponse,
    Registry,
    info_loggers,
)
from belcb.evaluation.options import Options
from belcb.evaluation.prompt import render
from support import tiny_models
from support.data import write_synthetic
from support.launching import WITHOUT_SOCKETS
from support.running import through_lighteval

TASK = belarusian_evals.TASKS_TABLE[0]


def asked(row):
    return row | {"prompt": render(row)}


LIGHTEVAL = Path(info_loggers.__file__).parents[1]


def stock(module, name):
    """A class as lighteval ships it."""
    return runpy.run_path(str(LIGHTEVAL / module))[name]


def task_on(rows):
    task = LightevalTask(TASK)
    rows = [asked(row) for row in rows]
    task.dataset = {"test": rows, "validation": rows}
    return task


def test_1_the_loggers_need_a_git_program():
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = [sys.executable, "-c", "import lighteval.logging.info_loggers"]
    done = subprocess.run(command, env=env | {"PATH": ""}, capture_output=True, text=True)
    assert "Bad git executable" in done.stderr


def test_2_a_current_litellm_breaks_the_import(monkeypatch):
    caching = SimpleNamespace(Cache=Mock(), LiteLLMCacheType=SimpleNamespace())
    monkeypatch.setitem(sys.modules, "litellm.caching.caching", caching)
    for name in ("litellm", "litellm.utils"):
        monkeypatch.setitem(sys.modules, name, Mock())
    monkeypatch.setattr(workarounds.imports, "is_package_available", lambda package: True)
    with pytest.raises(AttributeError, match="DISK"):
        stock("models/endpoints/litellm_model.py", "LiteLLMClient")


def test_3_importing_the_model_turns_gradients_off():
    assert torch.is_grad_enabled()
    with torch.enable_grad():
        stock("models/transformers/transformers_model.py", "TransformersModel")
        assert not torch.is_grad_enabled()


@pytest.mark.skipif(workarounds.xxhash.VERSION < "4", reason="xxhash 3 takes text")
def test_4_the_details_logger_hashes_text(dataset):
    logger = stock("logging/info_loggers.py", "DetailsLogger")()
    with pytest.raises(TypeError, match="must be encoded"):
        logger.log("task", belarusian_evals.prompt(asked(dataset.test[0])), ModelResponse(), {})


def test_5_the_general_logger_cuts_its_path_at_src(tmp_path):
    copy = tmp_path / "mysrc" / "info_loggers.py"
    copy.parent.mkdir()
    copy.write_bytes(Path(info_loggers.__file__).read_bytes())
    with pytest.raises(git.NoSuchPathError):
        stock(copy, "GeneralConfigLogger")()


def test_6_stock_loading_takes_a_stray_file_and_a_bad_row(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    folder, rows = tmp_path / "data", dataset.test
    folder.mkdir()
    (folder / "test.jsonl").write_text(json_lines(rows[:3]), encoding="utf-8")
    bad = json_lines([rows[3] | {"answer_index": 7}])
    (folder / "test_rejected.jsonl").write_text(bad, encoding="utf-8")
    config = replace(TASK, hf_repo=str(folder))
    assert workarounds._download(LightevalTask(config))["test"]["answer_index"][3] == 7
    assert len(LightevalTask(config).eval_docs()) == 3
    (folder / "test.jsonl").write_text(bad, encoding="utf-8")
    with pytest.raises(UserError, match="answer_index is 7"):
        LightevalTask(config).eval_docs()


def test_7_the_registry_imports_tasks_that_download(monkeypatch):
    imported = []
    monkeypatch.setattr(Registry, "_load_from_subdirs", lambda folders: {})
    monkeypatch.setattr(Registry, "_load_from_files", lambda files, _: imported.extend(files) or {})
    assert TASK.name in workarounds.task_table("belarusian_evals")
    assert not imported
    Registry.load_all_task_configs("belarusian_evals")
    assert "tiny_benchmarks.py" in [path.name for path in imported]


def test_8_the_sample_cache_answers_a_new_prompt_with_old_scores(dataset, tmp_path, monkeypatch):
    from lighteval.models.transformers import transformers_model

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(transformers_model, "_get_model_sha", lambda **_: "")
    folder = tiny_models.causal(tmp_path / "model")
    config = transformers_model.TransformersModelConfig(
        model_name=folder, batch_size=1, device="cpu", cache_dir=str(tmp_path / "cache")
    )
    model = transformers_model.TransformersModel(config)
    model._cache._init_registry(SimpleNamespace(task_to_configs={TASK.name: [TASK]}))

    @torch.no_grad()
    def score(row):
        doc = replace(belarusian_evals.prompt(asked(row), TASK.full_name), id="0")
        return model.loglikelihood([doc])[0].logprobs

    assert score(dataset.test[0]) == score(dataset.test[5])


def test_9_get_docs_shuffles(dataset):
    order = [doc.specific["index"] for doc in task_on(dataset.test).get_docs()]
    assert order != sorted(order)


def test_10_save_loses_the_scores_with_the_details(llama, dataset, workspace, monkeypatch):
    _, run = through_lighteval(llama, dataset, workspace, Options(name="org/name", limit=2))
    tracker = run.evaluation_tracker
    with monkeypatch.context() as patch:
        patch.setattr("datasets.Dataset.from_list", Mock(side_effect=TypeError("no schema")))
        with pytest.raises(TypeError, match="no schema"):
            tracker.save()
    assert not (workspace.results / "org").exists()
    tracker.save()
    assert "|" in next(workspace.root.rglob("*.parquet")).name


def test_the_bootstrap_error_is_too_small():
    from lighteval.metrics.utils.stderr import bootstrap_stderr
    from numpy import mean

    assert bootstrap_stderr(mean, [1] * 20 + [0] * 40, 1000) < 0.061 / 10


def test_the_built_in_f1_is_not_macro_f1():
    from lighteval.metrics.metrics_corpus import CorpusLevelF1Score

    always_a = [SimpleNamespace(golds=gold, preds=0) for gold in (0, 1, 2) * 2]
    assert CorpusLevelF1Score("macro", 3).compute_corpus(always_a) == pytest.approx(0.35)


def test_a_run_needs_no_network_or_git_and_survives_litellm(llama, tmp_path):
    packages = tmp_path / "packages"
    (packages / "litellm-1.114.2.dist-info").mkdir(parents=True)
    (packages / "litellm-1.114.2.dist-info" / "METADATA").write_text(
        "Name: litellm\nVersion: 1.114.2"
    )
    (packages / "litellm.py").write_text("raise AttributeError('DISK')")
    env = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "HF_"))}
    env |= {"PATH": "", "PYTHONPATH": str(packages), "HF_HOME": str(tmp_path / "home")}
    program = f"{WITHOUT_SOCKETS}from belcb.cli import main\nmain()"
    data, before = write_synthetic(tmp_path / "data", 1), sorted(Path(llama).rglob("*"))
    command = [sys.executable, "-c", program, "eval", llama, "--dataset", data, "--json"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "NETWORK" not in done.stderr
    assert len(json.loads(done.stdout)["predictions"]) == 3
    assert len(list((tmp_path / "out" / "results").iterdir())) == 1
    assert sorted(Path(llama).rglob("*")) == before


def test_11_the_task_file_leaves_other_metrics_libraries_until_they_are_used():
    assert "\nimport sklearn" in (LIGHTEVAL / "metrics/metrics_corpus.py").read_text("utf-8")
    program = """
import sys
import belarusian_evals
assert not {"inspect_ai", "nltk", "sacrebleu", "sklearn"} & set(sys.modules)
from lighteval.metrics.metrics import Metrics
from lighteval.metrics.metrics_corpus import MatthewsCorrCoef
from lighteval.tasks import lighteval_task
from types import SimpleNamespace as Item
assert isinstance(Metrics.exact_match, lighteval_task.Metrics)
assert MatthewsCorrCoef().compute_corpus([Item(golds=n, preds=n) for n in (0, 1)]) == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)
