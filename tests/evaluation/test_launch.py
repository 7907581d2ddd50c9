import json
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from belcb import load_dataset
from belcb.base.errors import UserError
from belcb.base.files import json_lines
from belcb.data.names import BENCHMARKS
from belcb.evaluation.adapter import launching
from belcb.evaluation.prompt import prompt_version
from belcb.evaluation.results.record import Result, read_result
from belcb.launch import app, read_model_args, read_tasks
from belcb.report.write import report_on
from support.data import write_synthetic, write_two_labels
from support.launching import CHECKOUT, LONG, SHORT, launch
from support.plain_passes import gap
from support.services import OpenAIServer

TASK = "belarusian_evals:cb_task"


def same_scores(result, other):
    labels = [[prediction.label for prediction in one.predictions] for one in (result, other)]
    close = gap(result, [prediction.logprobs for prediction in other.predictions]) < 1e-4
    return close and labels[0] == labels[1] and result.metrics == other.metrics


@pytest.fixture
def data(tmp_path):
    return write_synthetic(tmp_path / "data", 4)


@pytest.fixture
def invoke(data, tmp_path, monkeypatch):
    """The launcher in this process. The task file is given by path, so it is read anew."""
    monkeypatch.setenv("BELCB_DATASET", str(data))

    def invoke(*words, task_file=CHECKOUT / "community_tasks" / "belarusian_evals.py"):
        paths = ["--custom-tasks", str(task_file), "--output-dir", str(tmp_path / "evals")]
        return CliRunner().invoke(app, [*words, *paths, "--json"], catch_exceptions=False)

    return invoke


@pytest.mark.parametrize(("command", "processes"), [(SHORT, 1), (LONG, 2)], ids=["short", "long"])
def test_both_commands_score_as_eval_does(command, processes, llama, data, tmp_path, scored):
    evals = tmp_path / "evals"
    more = ["--output_dir", evals]
    printed = launch(command.format(llama), *more, processes=processes, BELCB_DATASET=data)
    ours, lightevals = sorted(evals.rglob("*.json"), key=lambda path: len(path.parts))
    result = read_result(ours)
    assert same_scores(result, scored(llama))
    assert (result.run["processes"], printed.count("Accuracy")) == (processes, 1)
    assert json.loads(lightevals.read_bytes())["results"][f"{TASK}|0"] == result.metrics
    assert report_on(evals, datasets=[str(data)]).boards[0].runs[0].name == Path(llama).name


def test_two_processes_share_7_items_and_1_outside_the_checkout(llama, dataset, tmp_path, scored):
    for size in (7, 1):
        (tmp_path / f"rows{size}").mkdir()
        rows = json_lines(dataset.test[:size])
        (tmp_path / f"rows{size}" / "test.jsonl").write_text(rows, encoding="utf-8")
    (tmp_path / "mine.py").write_text(
        "from belarusian_evals import task\nTASKS_TABLE = [task(n, n) for n in ('rows7', 'rows1')]"
    )
    tasks = "belarusian_evals:rows7,belarusian_evals:rows1|0"
    command = f"-m belcb.launch accelerate model_name={llama} {tasks} --custom-tasks mine.py --json"
    printed = json.loads(launch(command, "--output-dir", "evals", processes=2, cwd=tmp_path))
    assert len(list((tmp_path / "evals" / "results").glob("*.json"))) == 2
    for value, size in zip(printed, (7, 1), strict=True):
        alone = scored(llama, load_dataset(str(tmp_path / f"rows{size}")))
        assert same_scores(Result(**value), alone)


def test_the_current_spelling_sets_shots_dtype_and_template(llama, invoke, scored, tmp_path):
    arguments = f"model_name={llama},dtype=bfloat16,batch_size=2,override_chat_template=False"
    printed = invoke("accelerate", arguments, f"{TASK}|2", "--max-samples", "5").stdout
    options = {"dtype": "bfloat16", "batch_size": 2, "chat_template": False}
    assert same_scores(Result(**json.loads(printed)), scored(llama, shots=2, limit=5, **options))
    summary = json.loads(next(tmp_path.rglob("results_*.json")).read_bytes())
    assert summary["config_general"]["max_samples"] == 5


def lightevals_scores(folder):
    found = [json.loads(path.read_bytes())["results"] for path in folder.rglob("results_*.json")]
    return {task: scores for one in found for task, scores in one.items() if task != "all"}


def test_tasks_given_twice_are_both_scored(llama, invoke):
    tasks = ["--tasks", "belarusian_evals:cb_words", "--tasks", "belarusian_evals:cb_frames"]
    printed = json.loads(invoke(f"pretrained={llama}", *tasks, "--max-samples", "3").stdout)
    assert [value["dataset"]["name"] for value in printed] == ["words", "frames"]


def test_cb_all_scores_each_benchmark_once(llama, invoke, dataset, monkeypatch, tmp_path):
    asked = []
    monkeypatch.setattr(launching, "load_dataset", lambda name: asked.append(name) or dataset)
    invoke(f"pretrained={llama}", "belarusian_evals:cb_all,belarusian_evals:cb_words|0")
    assert asked == list(BENCHMARKS)
    assert lightevals_scores(tmp_path).keys() == {f"belarusian_evals:cb_{b}|0" for b in BENCHMARKS}


@pytest.mark.parametrize("spec", ["words:be-latn", "two-labels.csv"])
def test_prompt_method_and_dataset_reach_both_results_files(
    spec, llama, invoke, scored, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BELCB_DATASET", spec)
    write_two_labels(tmp_path / "two-labels.csv")
    arguments = f"pretrained={llama},prompt=en,method=label-words"
    result = Result(**json.loads(invoke(arguments, TASK, "--max-samples", "12").stdout))
    direct = scored(llama, load_dataset(spec), prompt="en", method="label-words", limit=12)
    assert same_scores(result, direct)
    assert result.spec == direct.spec
    assert lightevals_scores(tmp_path) == {f"{TASK}|0": direct.metrics}


def test_an_api_model_runs_through_the_launcher(invoke):
    with OpenAIServer(key="none") as server:
        done = invoke(f"model_name=openai:org/name,base_url={server.url}", TASK, "--save-details")
    assert json.loads(done.stdout)["metrics"]["accuracy"] == pytest.approx(1 / 3)
    assert "details are not" not in done.stderr


def test_details_have_portable_names(llama, invoke, tmp_path):
    invoke(f"pretrained={llama},name=../a:b|c", TASK, "--save_details")
    files = [path for path in (tmp_path / "evals").rglob("*") if path.is_file()]
    assert len(files) == 3
    assert all(re.fullmatch(r"[\w./-]+", p.relative_to(tmp_path).as_posix()) for p in files)
    details = pq.read_table(next(path for path in files if path.suffix == ".parquet"))
    assert [len(row["logprobs"]) for row in details["model_response"].to_pylist()] == [3] * 12


def test_a_failed_details_write_keeps_the_results(llama, invoke, tmp_path):
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals" / "details").touch()
    done = invoke(f"pretrained={llama}", TASK, "--save_details")
    assert "the details are not" in done.stderr
    assert len(list((tmp_path / "evals").rglob("*.json"))) == 2


def test_a_task_file_with_other_choices_is_refused(llama, invoke, tmp_path):
    source = (CHECKOUT / "community_tasks" / "belarusian_evals.py").read_text(encoding="utf-8")
    (changed := tmp_path / "changed.py").write_text(source.replace("(LETTERS)", "('123')"), "utf-8")
    with pytest.raises(UserError, match="with the choices A, B, C"):
        invoke(f"pretrained={llama}", TASK, task_file=changed)


def test_a_tokenizer_is_a_model_argument(llama, invoke, scored, tmp_path):
    bare = shutil.copytree(llama, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    printed = invoke(f"pretrained={bare},tokenizer={llama}", TASK).stdout
    assert same_scores(Result(**json.loads(printed)), scored(llama))


def test_a_changed_prompt_function_gets_its_own_version(llama, invoke, tmp_path):
    source = (CHECKOUT / "community_tasks" / "belarusian_evals.py").read_text(encoding="utf-8")
    changed = tmp_path / "changed.py"
    changed.write_text(source.replace('row["prompt"]', 'row["prompt"] + "!"'), encoding="utf-8")
    version = json.loads(invoke(f"pretrained={llama}", TASK, task_file=changed).stdout)
    assert version["prompt_version"].startswith("custom-")
    assert prompt_version() not in version["prompt_version"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "one model and one task"),
        (["--model_args", "pretrained=a", "--model_args", "pretrained=b", TASK], "one model"),
        (["vllm", "model_name=m", TASK], "through its server"),
        (["dtype=float32", TASK], "name no model"),
        (["pretrained=m,batchsize=2", TASK], "batchsize: unknown key"),
        (["pretrained=m,shots=2", TASK], "not a model argument"),
        (["pretrained=m", "belarusian_evals:cb"], f"Choose from: {TASK}"),
        (["pretrained=m", f"{TASK}|0|x"], "Cannot read the task"),
    ],
)
def test_a_mistake_is_named(words, message, invoke):
    with pytest.raises(UserError, match=message):
        invoke(*words)


def test_a_missing_or_foreign_task_file_is_named(invoke, tmp_path):
    with pytest.raises(UserError, match="No task file"):
        invoke("pretrained=m", TASK, task_file="missing.py")
    (tmp_path / "other.py").write_text(
        "from lighteval.tasks.lighteval_task import LightevalTaskConfig\n"
        "TASKS_TABLE = [LightevalTaskConfig('other', print, 'repo', 'default', [])]"
    )
    with pytest.raises(UserError, match="not a task of this benchmark"):
        invoke("pretrained=m", "other", task_file=tmp_path / "other.py")


@pytest.mark.parametrize(
    ("text", "shots"),
    [("{}", 0), ("{}|3", 3), ("community|{}", 0), ("community|{}|5", 5), ("community|{}|5|1", 5)],
)
def test_every_spelling_of_a_task_is_read(text, shots):
    assert read_tasks(text.format(TASK)) == [(TASK, shots)]


def test_model_arguments_are_read_from_text_or_yaml(tmp_path):
    path = tmp_path / "model.yaml"
    path.write_text(
        "model_parameters: {model_name: m, revision: v2, dtype: 4bit, model_parallel: on}"
    )
    expected = ("m@v2", {"dtype": "auto", "load_in_4bit": True, "device_map": "auto"})
    assert read_model_args(str(path)) == expected
    assert read_model_args("pretrained=m, revision=v2,dtype=4bit,model_parallel=True") == expected


def test_a_servers_key_is_named_among_the_model_arguments():
    _, settings = read_model_args("model_name=openai:mine,key_variable=MY_KEY")
    assert settings == {"api_settings": ["key_variable=MY_KEY"]}


@pytest.mark.parametrize(("asked", "threads"), [({}, "None"), ({"OMP_NUM_THREADS": 1}, "1")])
def test_a_lone_process_gets_every_core_unless_its_user_says_otherwise(
    asked, threads, tmp_path, monkeypatch
):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    (tmp_path / "show.py").write_text(
        "import os\nfrom belcb import cli\n"
        "cli.main(lambda **_: print(os.getenv('OMP_NUM_THREADS')))"
    )
    assert launch("show.py", cwd=tmp_path, **asked).split() == [threads]
