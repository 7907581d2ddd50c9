"""Every score belongs to the model that earned it: what is "done", and what is paired."""

import json
import os
import random
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import peft
import pytest
import transformers
from safetensors.torch import load_file, save_file

import belcb
from belcb.base.errors import UserError
from belcb.base.paths import Workspace
from belcb.data.items import LABELS
from belcb.evaluation.backends.local import signature
from belcb.evaluation.options import Options
from belcb.evaluation.results.record import read_results
from belcb.evaluation.runner import run_all
from belcb.evaluation.task import Task
from belcb.report.gather import gather
from belcb.report.overview import group_boards
from support import tiny_models
from support.data import synthetic_dataset
from support.publishing import belcb as command
from support.reviewing import write_csv
from support.scored import twin_of
from support.services import OpenAIServer, Said

DATASET = synthetic_dataset(2)
TWIN = twin_of(DATASET)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@dataclass
class Run:
    model: str
    options: dict = field(default_factory=dict)
    dataset: object = DATASET

    def outcome(self, out="out"):
        task = Task(self.dataset, Options.checked(**self.options))
        [outcome] = run_all([self.model], [task], Workspace(Path(out)))
        outcome.unwrap()
        return outcome


def retrain(path, rng):
    """Change one tensor, and leave the file's name, size and times as they were."""
    before, weights = path.stat(), load_file(path)
    name = rng.choice(sorted(weights))
    weights[name] = weights[name] + rng.uniform(0.1, 1)
    save_file(weights, path, metadata={"format": "pt"})
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def adapter_of(base):
    lora = peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False)
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    peft.get_peft_model(model, lora).save_pretrained("adapter")
    return "adapter"


def write_answers(labels):
    rows = [{"id": r["id"], "prediction": p} for r, p in zip(DATASET.test, labels, strict=True)]
    os.utime(write_csv(Path("answers.csv"), rows), (0, 0))


def scripted(seed):
    def answer(prompt):
        rng = random.Random(f"{seed} {prompt}")
        logprobs = {letter: -1.2 - 3 * rng.random() for letter in "ABC"}
        return Said(max(logprobs, key=logprobs.get), logprobs=logprobs)

    return answer


# Each of these yields a run, then changes one thing about it and yields it again.


def weights(llama, rng):
    yield (run := Run(str(shutil.copytree(llama, "model"))))
    retrain(Path("model/model.safetensors"), rng)
    yield run


def adapter(llama, rng):
    yield (run := Run(adapter_of(shutil.copytree(llama, "base"))))
    files = Path("adapter/adapter_model.safetensors"), Path("base/model.safetensors")
    retrain(rng.choice(files), rng)
    yield run


def tokenizer(llama, rng):
    tiny_models.byte_tokenizer(chat=tiny_models.CHAT).save_pretrained("words")
    yield (run := Run(llama, {"tokenizer": "words"}))
    tiny_models.byte_tokenizer(chat=f"{rng.random()}{tiny_models.CHAT}").save_pretrained("words")
    yield run


def file(llama, rng):
    labels = rng.choices(LABELS, k=len(DATASET.test))
    write_answers(labels)
    yield (run := Run("predictions:answers.csv"))
    at = rng.randrange(len(labels))
    labels[at] = LABELS[LABELS.index(labels[at]) - 1]
    write_answers(labels)
    yield run


def server(llama, rng):
    with OpenAIServer(scripted(rng.random())) as served, pytest.MonkeyPatch.context() as patch:
        served.use(patch)
        yield (run := Run("openai:mine"))
        served.answer = scripted(rng.random())
        yield run


def hosted_model(llama, rng):
    with OpenAIServer() as served, pytest.MonkeyPatch.context() as patch:
        served.use(patch).answer = lambda prompt: scripted(prompt.body["model"])(prompt)
        for model in rng.sample(["gpt-4o", "gpt-6-luna"], 2):
            yield Run(f"openai:{model}", {"name": "mine"})


def dtype(llama, rng):
    for options in rng.sample([{}, {"dtype": "bfloat16"}], 2):
        yield Run(llama, options)


def prompt(llama, rng):
    text = "{{premise}} {{hypothesis}} A. {{option_a}} B. {{option_b}} C. {{option_c}}"
    for lead in rng.sample(range(100), 2):
        Path("mine.txt").write_text(f"{lead} {text}")
        yield Run(llama, {"prompt": "mine.txt"})


def labels(llama, rng):
    head = tiny_models.classifier(Path("head"), classes=("LABEL_0", "LABEL_1", "LABEL_2"))
    order = rng.sample(LABELS, 3)
    yield Run(head, {"labels": order})
    yield Run(head, {"labels": [*order[1:], order[0]]})


def data(llama, rng):
    yield Run(llama)
    yield Run(llama, dataset=synthetic_dataset(2, seed=rng.randrange(1, 100)))


def examples(llama, rng):
    yield Run(llama, {"shots": 1})
    other = synthetic_dataset(2)
    other.splits["validation"] = synthetic_dataset(2, rng.randrange(1, 100)).splits["validation"]
    yield Run(llama, {"shots": 1}, other)


CHANGES = [weights, adapter, tokenizer, file, server, hosted_model, dtype, prompt, labels, data]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("change", [*CHANGES, examples])
def test_one_change_gets_a_fresh_score_and_no_change_is_skipped(change, seed, llama):
    rng = random.Random(f"{change.__name__} {seed}")
    naming = {"name": "mine"} if seed % 2 else {}
    for number, run in enumerate(change(llama, rng)):
        run.options |= naming
        first, again, alone = run.outcome(), run.outcome(), run.outcome(f"empty-{number}")
        assert (first.state, again.state) == ("scored", "done")
        assert first.result.predictions == again.result.predictions == alone.result.predictions
    assert number == 1


def test_a_models_file_times_and_batch_size_are_no_change(llama):
    Run(str(shutil.copytree(llama, "model"))).outcome()
    for path in Path("model").iterdir():
        os.utime(path, (0, 0))
    Path("model/README.md").write_text("Notes")
    assert Run("./model/", {"batch_size": 1}).outcome().state == "done"


def test_a_second_model_under_the_same_name_is_scored_on_every_dataset(llama):
    retrain(Path(shutil.copytree(llama, "v2"), "model.safetensors"), random.Random(0))
    tasks = [Task(dataset, Options(name="mine")) for dataset in (DATASET, TWIN)]
    for model in (llama, "v2"):
        outcomes = run_all([model], tasks, Workspace(Path("out")))
        assert [outcome.state for outcome in outcomes] == ["scored", "scored"]
    assert len(read_results(Path("out/results"))) == 4


@pytest.mark.parametrize("retrained", [False, True])
def test_a_gap_to_english_needs_the_same_weights(llama, retrained):
    Run(str(shutil.copytree(llama, "model"))).outcome()
    if retrained:
        retrain(Path("model/model.safetensors"), random.Random(0))
    Run("model", dataset=TWIN).outcome()
    boards, _ = gather(read_results(Path("out/results")), [DATASET, TWIN])
    assert bool(group_boards(boards)[0].twin_gaps) != retrained
    identities = {entry.identity for board in boards for entry in board.runs}
    assert len(identities) == 1 + retrained


def test_float32_is_scored_after_bfloat16(llama):
    Run(llama, {"dtype": "bfloat16"}).outcome()
    outcome = Run(llama).outcome()
    assert (outcome.state, outcome.result.run["dtype"]) == ("scored", "float32")


def test_two_lambdas_get_two_rows_and_no_prompt_is_named(llama):
    for function in (lambda *_: "neutral", lambda *_: "entailment"):
        belcb.evaluate(function, DATASET, out="out")
    Run(llama, {"prompt": "plain"}).outcome()
    Run(llama).outcome()
    [board], _ = gather(read_results(Path("out/results")), [DATASET])
    titles = [entry.title for entry in board.runs if entry.name == "<lambda>"]
    assert len(set(titles)) == 2
    assert not any("prompt" in title for title in titles)


def test_unrelated_tables_that_share_ids_are_not_compared():
    results = []
    for seed in (0, 1, 0):
        rows = [
            {"idx": row["index"]} | {key: row[key] for key in ("premise", "hypothesis", "label")}
            for row in synthetic_dataset(10, seed).test
        ]
        table = write_csv(Path(f"table-{len(results)}.csv"), rows[len(results) :])
        results.append(belcb.evaluate(lambda *_: "neutral", table))
    with pytest.raises(UserError, match="do not share items"):
        belcb.compare(results[0], results[1])
    assert belcb.compare(results[0], results[2]).n == 28


def test_no_local_path_reaches_the_report(tmp_path):
    (private := tmp_path / "home/alena").mkdir(parents=True)
    columns = "id", "premise", "hypothesis", "label"
    table = write_csv(private / "mine.csv", [{c: row[c] for c in columns} for row in DATASET.test])
    answers = write_csv(private / "p.csv", [{"id": r["id"], "label": "A"} for r in DATASET.test])
    (tmp_path / "work").mkdir()
    os.chdir(tmp_path / "work")
    command("eval", f"predictions:{answers}", "--dataset", table)
    command("report")
    files = [path for path in Path("out/report").rglob("*") if path.is_file()]
    assert "p.csv" in Path("out/report/report.md").read_text(encoding="utf-8")
    assert [path for path in files if b"alena" in path.read_bytes() + bytes(path)] == []


def test_a_large_folder_is_sampled_in_every_tensor(tmp_path):
    """140 GB of sparse files: reading them whole would take minutes."""
    sizes = {f"layer{n}": 2**13 if n % 2 else 700_000_000 for n in range(14)}
    header, end = {}, 0
    for name, size in sizes.items():
        header[name] = {"dtype": "U8", "shape": [size], "data_offsets": [end, end := end + size]}
    text = json.dumps(header).encode()
    for shard in range(29):
        with (tmp_path / f"model-{shard}.safetensors").open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            file.truncate(8 + len(text) + end)
    seen = {signature.folder_signature(tmp_path)}
    for name in ("layer1", "layer13"):
        with (tmp_path / "model-7.safetensors").open("r+b") as file:
            file.seek(8 + len(text) + header[name]["data_offsets"][0])
            file.write(b"\1" * sizes[name])
        seen.add(signature.folder_signature(tmp_path))
    assert len(seen) == 3


@pytest.mark.parametrize("name", [None, "mine"])
def test_functions_pair_across_datasets_only_under_a_name(name):
    class Constant(str):
        def predict(self, premise, hypothesis):
            return str(self)

    other = synthetic_dataset(2, seed=1)
    for label, dataset in (("neutral", DATASET), ("entailment", DATASET), ("neutral", other)):
        belcb.evaluate(Constant(label).predict, dataset, out="out", name=name)
    results = read_results(Path("out/results"))
    assert len({result.spec.key_without_dataset for result in results}) == (1 if name else 3)


def test_a_loaded_model_with_its_adapter_off_or_another_template_is_another(llama):
    base = transformers.AutoModelForCausalLM.from_pretrained(llama)
    model = peft.PeftModel.from_pretrained(base, adapter_of(llama))
    pair = model, transformers.AutoTokenizer.from_pretrained(llama)
    belcb.evaluate(pair, DATASET, out="out", limit=1)
    with model.disable_adapter():
        belcb.evaluate(pair, DATASET, out="out", limit=1)
    pair[1].chat_template = f"Hello. {pair[1].chat_template}"
    belcb.evaluate(pair, DATASET, out="out", limit=1)
    assert len(read_results(Path("out/results"))) == 3
