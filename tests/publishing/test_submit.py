"""`belcb submit` into a checkout: results/ and the tables of the README beside it."""

import json
import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from belcb import load_dataset
from belcb.data.items import LABELS
from belcb.evaluation.methods import METHODS
from belcb.evaluation.options import Setup
from belcb.evaluation.prompt import load_prompt, prompt_names
from belcb.evaluation.results.record import read_result
from belcb.publishing.folder import write_dataset
from belcb.publishing.tables import NO_RESULTS
from support.publishing import belcb, made_up, named, refusal, table
from support.scored import result_of, truth

README = (
    "# Title\n\n<!-- results:frames:start -->\nold\n<!-- results:frames:end -->\n\nBetween.\n\n"
    f"<!-- results:commitment:start -->\n{NO_RESULTS}\n<!-- results:commitment:end -->\n\nEnd.\n"
)
HERE = ("--results", "checkout/results")
RUNS = Path("ws/results")


@pytest.fixture(scope="module")
def frames():
    return load_dataset("frames")


@pytest.fixture(autouse=True)
def readme(tmp_path):
    (tmp_path / "checkout/results").mkdir(parents=True)
    (path := tmp_path / "checkout/README.md").write_bytes(README.encode())
    return path


def stored():
    return sorted(Path("checkout/results").glob("*/*.json"))


def test_a_result_is_stored_and_only_its_table_is_redrawn(frames, readme):
    answers = [None] * 72 + truth(frames)[72:]
    result = made_up(frames)
    result = result_of(frames, "org/model", answers, prompt_version=result.prompt_version)
    result.dataset = frames.ref
    done = belcb("submit", result.save(RUNS), *HERE, "--json").json
    [path] = stored()
    assert (done["status"], done["results"][0]["file"]) == ("submitted", str(path))
    assert path.parent.name == "frames"
    assert read_result(path).metrics.items() > result.metrics.items()  # It gains pair_accuracy.
    assert read_result(path).model_copy(update={"metrics": result.metrics}) == result
    assert not any(row["premise"] in path.read_text(encoding="utf-8") for row in frames.test)
    text = readme.read_text(encoding="utf-8")
    assert "|org/model (over 5% unread)|_???_|0.8000|±|" in table(text, "frames")
    assert text.replace(table(text, "frames"), "\nold\n") == README
    assert belcb("submit", "--check", *HERE, "--json").json["results"] == 1


def test_the_table_does_not_depend_on_the_order_of_submissions(frames, readme):
    paths = [made_up(frames, name, skill).save(RUNS) for name, skill in (("a", 0.2), ("b", 0.9))]
    texts = []
    for order in (paths, paths[::-1]):
        shutil.rmtree("checkout/results")
        for path in order:
            belcb("submit", path, *HERE)
        texts.append(readme.read_text(encoding="utf-8"))
    assert texts[0] == texts[1]
    assert texts[0].index("|b|") < texts[0].index("|a|")


def test_the_overview_follows_core_and_its_english_twin(readme):
    markers = "<!-- results:overview:start -->\n<!-- results:overview:end -->\n"
    readme.write_text(markers, encoding="utf-8-sig")

    def after(spec, skill):
        done = belcb("submit", made_up(load_dataset(spec), skill=skill).save(RUNS), *HERE)
        assert "no table" not in done.out
        return table(readme.read_bytes(), "overview")

    assert "org/model" not in after("words", 1)
    assert "|org/model|100.0 (" in after("frames", 1)
    assert "Loss against English" in after("core:en", 0)
    assert [path.parent.name for path in stored()] == ["frames", "frames-en", "words", "words-en"]
    belcb("submit", "--check", *HERE)
    stored()[0].unlink()
    assert "overview is out of date" in belcb("submit", "--check", *HERE, code=1).out
    belcb("submit", "--refresh", *HERE)
    assert table(readme.read_bytes(), "overview").strip() == NO_RESULTS


def test_a_result_under_the_earlier_text_of_a_prompt_is_taken_and_marked(frames, readme):
    earlier = made_up(frames, setup=Setup(prompt="en"), prompt_version="10fc54b0")
    assert load_prompt("en").version != earlier.prompt_version
    belcb("submit", earlier.save(RUNS), *HERE)
    assert "prompt en, earlier prompt text" in table(readme.read_bytes(), "frames")


def test_twins_prompts_and_methods_are_stored_side_by_side(frames):
    for dataset, prompt, method in product(
        (frames, load_dataset("frames:be-latn")), prompt_names(), METHODS
    ):
        version, setup = load_prompt(prompt, method).version, Setup(prompt=prompt, method=method)
        made_up(dataset, prompt_version=version, setup=setup).save(RUNS)
    belcb("submit", "ws", *HERE)
    each = len(prompt_names()) * len(METHODS)
    assert Counter(p.parent.name for p in stored()) == {"frames": each, "frames-be-latn": each}
    belcb("submit", "--check", *HERE)
    own = made_up(frames, setup=Setup(prompt="mine.txt")).save(RUNS)
    assert "a prompt of your own" in refusal("submit", own, *HERE)


def test_another_tools_answers_are_accepted_only_marked(frames, readme, tmp_path):
    lines = ["id,label", *(f"{row['id']},{row['label']}" for row in frames.test)]
    (answers := tmp_path / "answers.csv").write_text("\n".join(lines))
    belcb("eval", f"predictions:{answers}", "--dataset", "frames", "--out", "ws")
    [path] = RUNS.iterdir()
    belcb("submit", path, *HERE, "--name", "theirs")
    belcb("submit", made_up(frames, "theirs").save(Path("run")), *HERE)
    assert table(readme.read_bytes(), "frames").count("not run by us") == 1
    assert len(stored()) == 2
    path.write_bytes(path.read_bytes().replace(b'"method": "predictions"', b'"method": "other"'))
    assert "come from a file" in refusal("submit", path, *HERE, "--name", "again")


def test_a_folder_gives_its_full_runs_and_skips_trials_and_lightevals_files(frames):
    made_up(frames).save(RUNS)
    made_up(frames, setup=Setup(without_premise=True)).save(RUNS)
    result_of(frames, "trial", truth(frames)[:6]).save(RUNS)
    summary = RUNS / "org/model/results_2026.json"
    summary.parent.mkdir(parents=True)
    summary.write_text(json.dumps({"config_general": {}, "results": {}}, indent=2))
    assert "partial run" in belcb("submit", "ws", *HERE).err
    assert [read_result(path).model for path in stored()] == ["org/model"] * 2
    assert "--output_dir" in refusal("submit", summary, *HERE)


def _other_label(result):
    prediction = result.predictions[0]
    prediction.label = next(label for label in LABELS if label != prediction.label)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda r: r.metrics.update(accuracy=0.99), "states accuracy 0.990000"),
        (lambda r: r.metrics.update(f1_stderr=0.0), "states f1_stderr"),
        (lambda r: r.metrics.update(recall=float("nan")), "states recall nan"),
        (lambda r: r.metrics.update(bleu=0.5), "'bleu' cannot be recomputed"),
        (lambda r: r.predictions.pop(), "partial run, on 359 of 360"),
        (lambda r: (r.predictions.pop(), setattr(r.dataset, "rows", 359)), "on 359 of 360"),
        (lambda r: r.predictions.clear(), "no predictions"),
        (lambda r: r.predictions.append(r.predictions[0]), "repeated"),
        (lambda r: setattr(r.predictions[3], "id", "i0"), "another item"),
        (_other_label, "not the one that its logprobs"),
        (lambda r: setattr(r.predictions[0], "orders", [None] * 6), "logprobs or orders"),
        (lambda r: setattr(r.dataset, "fingerprint", "0" * 16), "other items"),
        (lambda r: setattr(r.dataset, "name", "mine"), "--dataset"),
        (lambda r: setattr(r, "prompt_version", "custom-1"), "prompt version custom-1"),
        (lambda r: setattr(r, "format_version", 99), "Upgrade"),
    ],
)
def test_one_unsound_result_is_refused_and_nothing_is_written(frames, readme, edit, cause):
    sound, result = made_up(frames, "sound"), made_up(frames, confidence=[0.8] * 360)
    edit(result)
    path = result.save(RUNS)
    line = refusal("submit", sound.save(RUNS), path, *HERE)
    assert cause in line
    assert path.name in line
    assert (stored(), readme.read_text(encoding="utf-8")) == ([], README)


def test_a_result_that_quotes_a_premise_is_refused(frames):
    result = made_up(frames, run={"warnings": [f"No answer to: {frames.test[7]['premise']}"]})
    assert "quotes a premise" in refusal("submit", result.save(RUNS), *HERE)


def test_local_paths_are_cut_and_unknown_fields_dropped(frames):
    run = {"training": {"base_model": r"C:\Users\Алена\xlmr"}, "warnings": ["See /home/alena/log."]}
    path = made_up(frames, "/home/alena/my models/tuned", run=run).save(RUNS)
    whole = json.loads(path.read_bytes())
    whole["predictions"][0]["premise"] = frames.test[0]["premise"]
    path.write_text(json.dumps(whole | {"machine": "alena-pc"}))
    belcb("submit", path, *HERE)
    [kept] = stored()
    text = kept.name + kept.read_text(encoding="utf-8")
    assert not any(word in text for word in ("alena", "Алена", frames.test[0]["premise"]))
    assert read_result(kept).model == "tuned"
    assert read_result(kept).run == {"training": {"base_model": "xlmr"}, "warnings": ["See log."]}


@pytest.mark.parametrize("name", ["model (7B /q4)", r"model \q4", "org/model / tuned"])
def test_a_name_with_a_slash_stays_as_it_is(frames, name):
    belcb("submit", made_up(frames, name).save(RUNS), *HERE)
    assert read_result(stored()[0]).model == name
    belcb("submit", "--check", *HERE)


def test_a_relative_model_folder_does_not_pass_for_a_hub_id(frames):
    Path("models/tuned").mkdir(parents=True)
    Path("models/tuned/config.json").write_text("{}")
    belcb("submit", made_up(frames, "models/tuned").save(RUNS), *HERE)
    assert read_result(stored()[0]).model == "tuned"


def test_the_same_run_counts_once_and_other_answers_need_replace_or_a_name(frames):
    path = made_up(frames, skill=0.2).save(RUNS)
    belcb("submit", path, *HERE)
    assert belcb("submit", path, *HERE, "--json").json["status"] == "unchanged"
    better = made_up(frames, skill=1).save(Path("later"))
    assert "--replace" in refusal("submit", better, *HERE)
    assert "same run" in refusal("submit", path, better, *HERE, "--replace")
    belcb("submit", better, *HERE, "--replace")
    assert [read_result(kept).metrics["accuracy"] for kept in stored()] == [1]
    belcb("submit", path, *HERE, "--name", "earlier")
    assert [read_result(kept).model for kept in stored()] == ["earlier", "org/model"]


def test_a_dry_run_writes_nothing(frames, readme):
    done = belcb("submit", made_up(frames).save(RUNS), *HERE, "--dry-run")
    assert "Would write checkout/README.md" in Path(done.out).as_posix()
    assert (stored(), readme.read_text(encoding="utf-8")) == ([], README)


def test_only_a_folder_with_a_leaderboard_asks_for_a_pull_request(frames):
    path = made_up(frames).save(RUNS)
    assert belcb("submit", path).out.endswith("submit in a clone.\n")
    assert belcb("submit", path, *HERE).out.endswith("open a pull request.\n")


def test_a_dataset_of_your_own_is_named_with_the_option(first, second):
    path = made_up(first).save(RUNS)
    assert "other items" in refusal("submit", path, *HERE, "--dataset", "second")
    assert "no table for first" in belcb("submit", path, *HERE, "--dataset", "first").out
    assert belcb("submit", "--refresh", *HERE, "--dataset", "first", "--json").json["results"] == 1


def test_a_stored_result_does_not_say_where_its_dataset_lay(first, tmp_path):
    result = made_up(first)
    result.dataset = load_dataset("first").ref
    assert "--dataset" in refusal("submit", result.save(RUNS), *HERE)
    belcb("submit", "ws", *HERE, "--dataset", "first")
    assert tmp_path.name not in stored()[0].read_text(encoding="utf-8")
    belcb("submit", "--refresh", *HERE, "--dataset", "first")


@pytest.mark.parametrize("name", ["frames", "words-en", "Words:EN"])
def test_other_items_under_an_editions_name_stay_out_of_its_table(name):
    write_dataset(dataset := named(name), Path("namesake"))
    path = made_up(dataset).save(RUNS)
    assert "other items" in refusal("submit", path, *HERE, "--dataset", "namesake")


def test_check_finds_an_edited_table_and_refresh_mends_it(frames, readme):
    belcb("submit", made_up(frames, skill=1).save(RUNS), *HERE)
    right = readme.read_bytes()
    readme.write_bytes(right.replace(b"|1.0000|", b"|0.9999|", 1))
    assert "table of frames is out of date" in belcb("submit", "--check", *HERE, code=1).out
    assert belcb("submit", "--refresh", *HERE, "--json").json["refreshed"] == ["frames"]
    assert readme.read_bytes() == right
    stored()[0].unlink()
    belcb("submit", "--refresh", *HERE)
    assert table(readme.read_bytes(), "frames").strip() == NO_RESULTS


def _replace(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (_replace(b'"accuracy": 1.0', b'"accuracy": 0.5'), "edited"),
        (_replace(b'"fingerprint": "', b'"fingerprint": "0'), "delete its file"),
        (_replace(b'"run": {}', b'"run": {"cache": "/home/alena/x"}'), "local path"),
        (_replace(b'{"index":7,', b'{"index":7,"log":"/home/alena/x",'), "local path"),
        (_replace(b'"run": {}', '"run": {"by": "Алена"}'.encode("cp1251")), "UTF-8"),
        (lambda path: shutil.copy(path, path.with_name("mine.json")), "the same run as"),
        (lambda path: path.with_name("notes.txt").write_text("notes"), "not a result file"),
    ],
)
def test_check_holds_stored_files_to_the_same_rules(frames, readme, edit, cause):
    belcb("submit", made_up(frames, skill=1).save(RUNS), *HERE)
    before = readme.read_bytes()
    edit(stored()[0])
    for flag in ("--check", "--refresh"):
        [fault] = belcb("submit", flag, *HERE, "--json", code=1).json["faults"]
        assert cause in fault
    assert readme.read_bytes() == before


def test_a_readme_keeps_its_line_ends(frames, readme):
    readme.write_bytes(README.replace("\n", "\r\n").encode())
    belcb("submit", made_up(frames).save(RUNS), *HERE)
    assert b"org/model" in readme.read_bytes()
    assert b"\n" not in readme.read_bytes().replace(b"\r\n", b"")
    belcb("submit", "--check", *HERE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (README.replace("<!-- results:frames:end -->", "").encode(), "line 3"),
        (README.replace("Title", "Назва").encode("cp1251"), "Save it as UTF-8"),
    ],
)
def test_a_damaged_readme_stops_the_submission(frames, readme, content, cause):
    readme.write_bytes(content)
    assert cause in refusal("submit", made_up(frames).save(RUNS), *HERE)
    assert (stored(), readme.read_bytes()) == ([], content)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Either name results"),
        ("ws --check", "Either name results"),
        ("nowhere", "No file or folder nowhere"),
        ("checkout", "holds no result"),
        ("checkout/README.md", "not a result file"),
        ("ws --name one", "--name fits one model"),
        ("ws --repo org/name", "Drop --results"),
    ],
)
def test_a_mistake_gets_one_line(frames, line, cause):
    for model in ("a", "b"):
        made_up(frames, model).save(RUNS)
    assert cause in refusal("submit", *line.split(), *HERE)
