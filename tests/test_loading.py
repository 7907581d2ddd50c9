"""Opening a dataset by an edition's name, a workspace, a folder or a Hub id."""

import json
from pathlib import Path
from unicodedata import normalize

import pytest
from huggingface_hub import constants

from belcb import load_dataset
from belcb.base.errors import UserError
from belcb.base.files import json_lines
from belcb.publishing.folder import write_dataset
from support.hub import VISITOR
from support.publishing import belcb, named

pytestmark = pytest.mark.usefixtures("hub")

SCORED = ("index", "questions", "options", "answer_index", "premise", "hypothesis")


@pytest.fixture
def dataset():
    write_dataset(made := named("mine"), Path("runs/out/dataset"))
    return made


def by_hand(records, start=""):
    Path("hand").mkdir(exist_ok=True)
    Path("hand/test.jsonl").write_text(start + json_lines(records), encoding="utf-8")
    return "hand"


@pytest.mark.parametrize("spec", ["runs/out", "runs/out/", "./runs/out/dataset"])
def test_a_workspace_or_its_folder_opens_with_no_request(hub, dataset, spec):
    assert load_dataset(spec) == dataset
    assert hub.requests == []


def test_an_editions_name_wins_over_a_folder_unless_it_is_written_as_a_path():
    write_dataset(namesake := named("starter"), Path("starter"))
    assert len(load_dataset("starter").test) == 150
    assert load_dataset("./starter") == namesake


@pytest.mark.parametrize("number", [int, float, str])
def test_a_file_made_by_hand_needs_only_the_scored_columns(dataset, number):
    records = [{name: row[name] for name in SCORED} for row in dataset.test]
    for record in records:
        record.update(index=number(record["index"]), answer_index=number(record["answer_index"]))
    loaded = load_dataset(by_hand(records, start="\ufeff\n"))
    for name in (*SCORED, "id", "label", "answer"):
        assert [row[name] for row in loaded.test] == [row[name] for row in dataset.test]
    assert loaded.name == "hand"
    assert len({row["article_id"] for row in loaded.test}) == 10


def test_options_in_decomposed_letters_are_read(dataset):
    records = [r | {"options": [normalize("NFD", o) for o in r["options"]]} for r in dataset.test]
    loaded = load_dataset(by_hand(records))
    assert [row["label"] for row in loaded.test] == [row["label"] for row in dataset.test]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"premise": ""}, "no premise"),
        ({"answer_index": 3}, "answer_index is 3"),
        ({"answer_index": -1}, "answer_index is -1"),
        ({"answer_index": 0.5}, "answer_index is 0.5"),
        ({"answer": "D"}, "disagree"),
        ({"label": "unclear"}, "disagree"),
        ({"options": ["Так", "Не", "Магчыма"]}, "the options must be"),
        ({"index": 0}, "index 0 is used twice"),
    ],
)
def test_a_faulty_row_is_named(dataset, change, cause):
    dataset.test[4].update(change)
    with pytest.raises(UserError, match=f"test.jsonl, row 5: .*{cause}"):
        load_dataset(by_hand(dataset.test))


@pytest.mark.parametrize("revision", ["2024-05-01", "2024-05-01T10:00:00Z", 7])
def test_a_revision_stays_as_it_was_written(dataset, revision):
    loaded = load_dataset(by_hand([row | {"revision": revision} for row in dataset.test]))
    assert {row["revision"] for row in loaded.test} == {str(revision)}


def test_a_row_pasted_twice_is_named(dataset, caplog):
    records = [{name: row[name] for name in SCORED} for row in dataset.test]
    with pytest.raises(UserError, match=r"row 31: .* used twice: it repeats .*, row 3\."):
        load_dataset(by_hand([*records, records[2] | {"index": 99}]))
    load_dataset(by_hand([*records, records[2] | {"index": 99, "id": "own"}]))
    assert "row 31 has the same texts as hand/test.jsonl, row 3," in caplog.text


EDITS = {
    "overwritten": lambda row: {"premise": "Іншы тэкст.", "hypothesis": "Іншы сказ."},
    "end cut": lambda row: {"premise": row["premise"].partition(". ")[0] + "."},
    "start cut": lambda row: {"premise": row["premise"].partition(". ")[2]},
    "stop cut": lambda row: {"hypothesis": row["hypothesis"][:-1]},
    "swapped": lambda row: {"premise": row["hypothesis"], "hypothesis": row["premise"]},
}
OTHER_WORDINGS = [
    "Ці вынікае {hypothesis} з тэксту {premise}",
    "Premise: {premise}\nHypothesis: {hypothesis}",
    "Тэкст: «{premise}»\r\nГіпотэза: «{hypothesis}»\r\nПытанне: Што скажаш?",
]


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_texts_that_differ_from_the_question_are_refused(dataset, edit):
    with pytest.raises(UserError, match="row 1: premise and hypothesis are not the ones"):
        load_dataset(by_hand([row | edit(row) for row in dataset.test]))
    for wording in OTHER_WORDINGS:
        records = [row | {"questions": wording.format(**row)} for row in dataset.test]
        assert len(load_dataset(by_hand(records)).test) == 30
        records[4] |= edit(records[4])
        with pytest.raises(UserError, match="row 5: premise and hypothesis are not the ones"):
            load_dataset(by_hand(records))


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("data/test-00000-of-00001.parquet", "cut short", "cannot be read"),
        ("provenance.json", "{", "is damaged"),
        ("provenance.json", json.dumps({"name": "x", "format_version": 99}), "Upgrade belcb"),
    ],
)
def test_a_damaged_file_is_named(dataset, path, content, cause):
    Path("runs/out/dataset", path).write_text(content)
    with pytest.raises(UserError, match=f"{Path(path).name}.*{cause}"):
        load_dataset("runs/out")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("opne", r"Give an edition \(core, commitment, .*starter"),
        ("runs", "holds no test rows"),
        ("runs/out/dataset/README.md", "is not a table"),
        ("runs/uot", "no folder here. The Hub has no dataset"),
    ],
)
def test_a_wrong_name_says_what_is_taken(dataset, spec, cause):
    with pytest.raises(UserError, match=cause):
        load_dataset(spec)


def test_a_hub_id_takes_a_config_and_a_revision_and_records_the_commit(hub, dataset):
    write_dataset(other := named("other", seed=1), Path("other"))
    belcb("push", "runs/out", "other", "org/name", "--tag", "v1")
    old = load_dataset("org/name")
    write_dataset(later := named("mine", seed=2), Path("later"))
    belcb("push", "later", "other", "org/name")
    repo = hub.repos["org/name"]
    assert (old.splits, old.provenance) == (dataset.splits, dataset.provenance)
    for spec, expected, name, commit in (
        ("org/name", later, "org/name", repo.refs["main"]),
        ("org/name@v1", dataset, "org/name", repo.tags["v1"]),
        (f"org/name:other@{old.revision}", other, "org/name:other", repo.tags["v1"]),
    ):
        loaded = load_dataset(spec)
        assert (loaded.splits, loaded.name, loaded.revision) == (expected.splits, name, commit)
    for spec, cause in (("org/name:third", "mine, other"), ("org/name@v2", "no such branch")):
        with pytest.raises(UserError, match=cause):
            load_dataset(spec)


def test_a_downloaded_repository_opens_as_its_default_config(hub, dataset):
    write_dataset(named("other", seed=1), Path("other"))
    belcb("push", "runs/out", "other", "org/name")
    for name, content in hub.repos["org/name"].files().items():
        Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
        Path("clone", name).write_bytes(content)
    assert load_dataset("clone") == dataset


def test_a_private_dataset_asks_for_a_token(dataset, monkeypatch):
    belcb("push", "runs/out", "org/name", "--private")
    monkeypatch.setenv("HF_TOKEN", VISITOR)
    with pytest.raises(UserError, match="HF_TOKEN if it is private"):
        load_dataset("org/name")


def test_offline_a_cached_dataset_opens_and_another_gets_a_message(hub, dataset, monkeypatch):
    belcb("push", "runs/out", "org/name")
    online = load_dataset("org/name")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.requests.clear()
    assert load_dataset("org/name") == online
    with pytest.raises(UserError, match="HF_HUB_OFFLINE"):
        load_dataset("org/other")
    assert hub.requests == []


def test_another_projects_dataset_is_refused_without_fetching_its_data(hub):
    hub.add("org/huge", {"data/train-00000-of-00001.parquet": b"large"})
    with pytest.raises(UserError, match="no test rows of this benchmark"):
        load_dataset("org/huge")
    assert not any("train" in request for request in hub.requests)
