"""The real lm-evaluation-harness, inspect-ai and stock lighteval give `belcb eval`'s answers."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants
from tokenizers import Tokenizer, models, pre_tokenizers

from belcb import load_dataset
from belcb.data.items import LETTERS
from belcb.data.names import BENCHMARKS
from belcb.evaluation.harnesses.export import answer_pattern
from belcb.publishing.folder import write_dataset
from support import tiny_models
from support.data import synthetic_dataset, write_synthetic, write_two_labels
from support.launching import CHECKOUT, WITHOUT_SOCKETS
from support.publishing import belcb, refusal
from support.responses_server import ResponsesServer

SMOL = pytest.param("HuggingFaceTB/SmolLM2-135M-Instruct", marks=pytest.mark.models)
TEMPLATES = {
    "a space before the answer, as in Mistral's": "{{ bos_token }}{% for m in messages %}"
    "{{ '[INST] ' + m.content + ' [/INST]' if m.role == 'user' else ' ' + m.content + eos_token }}"
    "{% endfor %}",
    "no start token, as in TinyLlama's": tiny_models.CHAT.replace("{{ bos_token }}", ""),
}
INSPECT = """
import datasets, json, sys
from inspect_ai import eval
from inspect_ai.model import ModelOutput, ModelUsage
datasets.config.USE_PARQUET_EXPORT = False  # That would ask the viewer, on another host.
for run in json.loads(sys.argv[1]):
    if replies := run.pop("replies", None):
        def reply(messages, *_):
            output = ModelOutput.from_content("mock", replies[messages[0].text])
            return output.model_copy(update={"usage": ModelUsage()})
        run |= {"model": "mockllm/model", "model_args": {"custom_outputs": reply}}
    [log] = eval(**run, display="none", max_connections=6, ctl_server=False)
    answers = {str(s.id): s.score.answer for s in log.samples or () if s.scores}
    metrics = {k: m.value for k, m in log.results.scores[0].metrics.items()} if log.results else {}
    print(json.dumps({"answers": answers, "error": log.error and log.error.message, **metrics}))
"""
WITHOUT_OUR_PACKAGE = 'import sys; sys.modules["belcb"] = None'
# Its built-in tasks download files as they are imported.
LIGHTEVAL = f"""{WITHOUT_SOCKETS}
from lighteval.tasks.registry import Registry
Registry._load_from_files = Registry._load_from_subdirs = staticmethod(lambda *_: {{}})
from lighteval.__main__ import app
app(sys.argv[1:], standalone_mode=False)
"""
AGAIN = """
import shutil
shutil.copytree("changed", "data", dirs_exist_ok=True)
app(sys.argv[1:], standalone_mode=False)
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_synthetic(Path("data"), 4)
    write_two_labels(Path("two.csv"))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Its letters have one spelling each, as an API's top tokens do not tell spellings apart."""
    words = sorted(set(re.findall(r"\w+|[^\w\s]+", " ".join(tiny_models.texts()))))
    words = [*tiny_models.SPECIAL.values(), "user", "assistant", "Я", *words]
    core = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = tiny_models.wrap(core, chat=tiny_models.CHAT)
    return tiny_models.causal(tmp_path_factory.mktemp("tiny"), tokenizer=tokenizer)


@pytest.fixture(params=["tiny", SMOL])
def model(request, tiny):
    return tiny if request.param == "tiny" else request.param


def python(program, *arguments, **variables):
    places = dict.fromkeys(("XDG_DATA_HOME", "XDG_CACHE_HOME"), str(Path("home").absolute()))
    env = (
        os.environ | {"HF_HOME": os.environ.get("HF_HOME", constants.HF_HOME)} | places | variables
    )
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done


def inspect(*runs):
    printed = python(INSPECT, json.dumps(runs)).stdout.splitlines()
    return [json.loads(line) for line in printed if line.startswith("{")]


def export(*arguments):
    """The task's name and its rows. The folder is moved, as a user may move it."""
    done = belcb("export", *arguments, "--to", "first place", "--json").json
    shutil.copytree("first place", "tasks", dirs_exist_ok=True)
    shutil.rmtree("first place")
    lines = Path("tasks", f"{done['task']}.jsonl").read_bytes().splitlines()
    return done["task"], list(map(json.loads, lines))


@pytest.mark.parametrize(
    ("spec", "prompt", "method"),
    [("data", "oz", "letters"), ("two.csv", "plain", "label-words")],
)
def test_lm_evaluation_harness_gives_our_answers(model, spec, prompt, method, scored):
    assert_lm_eval_agrees(model, spec, prompt, method, scored)


@pytest.mark.parametrize("template", TEMPLATES)
def test_lm_evaluation_harness_agrees_under_any_chat_template(template, tmp_path, scored):
    tokenizer = tiny_models.byte_tokenizer(chat=TEMPLATES[template])
    model = tiny_models.causal(tmp_path / "model", tokenizer=tokenizer)
    assert_lm_eval_agrees(model, "data", "oz", "letters", scored)


def assert_lm_eval_agrees(model, spec, prompt, method, scored):
    """Under the model arguments of the command that `belcb export` prints."""
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    printed = belcb("export", spec, "--to", "printed").out
    arguments = re.search(r"--model_args (\S+) --apply_chat_template", printed)[1]
    ours = scored(model, load_dataset(spec), prompt=prompt, method=method, limit=6)
    task, rows = export(spec, "--prompt", prompt, "--method", method)
    theirs = simple_evaluate(
        "hf",
        arguments.replace("MODEL", model),
        [task],
        device="cpu",
        limit=6,
        apply_chat_template=True,
        task_manager=TaskManager(include_path="tasks", include_defaults=False),
    )
    for sample, row, prediction in zip(
        theirs["samples"][task], rows, ours.predictions, strict=False
    ):
        logprobs = [logprob for logprob, _ in sample["filtered_resps"]]
        assert row["choice_labels"][logprobs.index(max(logprobs))] == prediction.label
        # It also scores the line end before the answer, which is the same for every choice.
        gaps = [a - b for a, b in zip(logprobs, prediction.logprobs, strict=True)]
        assert max(gaps) - min(gaps) < 0.002
    found = [theirs["results"][task][f"{name},none"] for name in ("acc", "macro_f1")]
    assert found == pytest.approx([ours.metrics["accuracy"], ours.metrics["f1"]])


def test_inspect_gives_our_answers(model, tiny, scored):
    hf = {"model": "hf/local", "model_args": {"model_path": model, "dtype": "float32"}, "limit": 9}
    hf["task_args"] = {"top_logprobs": 150} if model == tiny else {}
    specs = "data", "two.csv"
    wanted = [scored(model, load_dataset(spec), limit=9) for spec in specs]
    runs = inspect(*({"tasks": f"tasks/{export(spec)[0]}.py", **hf} for spec in specs))
    for ours, theirs in zip(wanted, runs, strict=True):
        assert theirs["answers"] == {p.id: p.label for p in ours.predictions}
        found = [theirs[name] for name in ("accuracy", "macro_f1", "stderr")]
        names = "accuracy", "f1", "accuracy_stderr"
        assert found == pytest.approx([ours.metrics[name] for name in names])


def test_inspect_reads_written_answers_from_an_export_and_from_the_hub(hub):
    letters, rows = export("data")
    words, word_rows = export("data", "--prompt", "en", "--method", "label-words")
    belcb("push", "data", "org/name")

    def replies(rows):
        right = {row["prompt"]: f"**{row['choices'][row['answer_index']]}**" for row in rows}
        return {"replies": right | {row["prompt"]: "Не ведаю." for row in rows[:3]}}

    written = inspect(
        {"tasks": f"tasks/{letters}.py", "task_args": {"written": True}, **replies(rows)},
        {"tasks": f"tasks/{words}.py", **replies(word_rows)},
        {"tasks": "hf/org/name", **replies(rows)},
        {"tasks": f"tasks/{letters}.py", **replies(rows)},
    )
    assert [run["accuracy"] for run in written] == [0.75] * 4
    assert written[0]["no_answer"] == 0.25


def test_inspect_runs_on_a_model_that_reasons_first(monkeypatch):
    task, rows = export("data")
    with ResponsesServer({row["prompt"]: row["answer"] for row in rows}) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        [run] = inspect({"tasks": f"tasks/{task}.py", "model": "openai/gpt-6-luna"})
    assert (run["error"], run["accuracy"]) == (None, 1)


def test_the_exported_lighteval_task_stands_alone_and_gives_our_scores(tiny, scored):
    shutil.copytree(CHECKOUT / "dataset", "dataset")
    shutil.copytree(tiny, "model")
    printed = belcb("export", "core", "frames:en", "--to", "tasks").out
    source = Path("tasks/belarusian_cb.py").read_text(encoding="utf-8")
    assert set(re.findall(r"^\s*(?:from|import) (\w+)", source, re.MULTILINE)) == {"lighteval"}
    [command] = re.findall(r"^lighteval (.*)", printed.replace("MODEL", "model,cache_dir=c"), re.M)
    arguments = [
        *shlex.split(command.replace(",belarusian_cb:frames-en", "")),
        "--output-dir",
        "evals",
    ]
    done = python(WITHOUT_OUR_PACKAGE + LIGHTEVAL, *arguments, HF_HUB_OFFLINE="1")
    assert "NETWORK" not in done.stderr
    [path] = Path("evals").rglob("results_*.json")
    theirs = json.loads(path.read_bytes())["results"]["belarusian_cb:core|0"]
    ours = scored(tiny, load_dataset("core")).metrics
    assert theirs.keys() == {"accuracy", "accuracy_stderr", "precision", "recall", "f1"}
    assert theirs == pytest.approx({name: ours[name] for name in theirs})


def test_stock_lighteval_gives_our_scores_offline_and_none_from_a_stale_cache(tiny, scored):
    write_dataset(synthetic_dataset(4, seed=1), Path("changed"))
    wanted = [scored(tiny, load_dataset(spec)).metrics for spec in ("data", "changed")]
    shutil.copytree(tiny, "model")
    settings = "model_name=model,dtype=float32,batch_size=1,add_special_tokens=False"
    arguments = [f"{settings},cache_dir=cache", "belarusian_evals:cb_task"]
    arguments += ["--custom-tasks", "belarusian_evals", "--output-dir", "evals"]
    done = python(
        LIGHTEVAL + AGAIN, "accelerate", *arguments, BELCB_DATASET="data", HF_HUB_OFFLINE="1"
    )
    assert "NETWORK" not in done.stderr
    files = sorted(Path("evals").rglob("results_*.json"))
    for path, ours in zip(files, wanted, strict=True):
        theirs = json.loads(path.read_bytes())["results"]["belarusian_evals:cb_task|0"]
        assert theirs == pytest.approx(ours)
    assert wanted[0] != wanted[1]  # Or a stale cache would pass.


def test_stock_lighteval_takes_cb_all_as_the_four_benchmarks(monkeypatch):
    from belcb.evaluation.adapter.workarounds import Registry

    for name in ("_load_from_files", "_load_from_subdirs"):
        monkeypatch.setattr(Registry, name, lambda *_: {})
    registry = Registry("belarusian_evals:cb_all", custom_tasks="belarusian_evals")
    assert [task.config.hf_repo for task in registry.load_tasks().values()] == list(BENCHMARKS)


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"),
        (" **C.**", "C"),
        ("A. Нейтральна", "A"),
        ("Адказ: C\n\nЧаму не адказ A: у тэксце пра гэта нічога няма.", "C"),
        ("A — няправільна, B — правільна", None),
        ("A guess: B", None),
        ("A?\nНе, B.", None),
        ("Answer", None),
    ],
)
def test_only_a_plain_written_answer_is_read(reply, letter):
    found = re.search(answer_pattern(LETTERS), reply)
    assert (found and found[1]) == letter


def test_exports_share_a_folder_and_never_a_file():
    Path("mine.txt").write_text("{{question}} {{option_a}} {{option_b}} {{option_c}}")
    asking = [(), ("--prompt", "en"), ("--prompt", "mine.txt"), ("--method", "label-words")]
    tasks = {export(spec, *how)[0] for spec in ("starter", "starter:be-latn") for how in asking}
    assert len(tasks) == 8
    shutil.copytree("data", "again")
    assert "own folder" in refusal("export", "data", "again", "--to", "tasks")
    assert "No prompt" in refusal("export", "data", "--to", "new", "--prompt", "typo")
    assert not Path("new").exists()
