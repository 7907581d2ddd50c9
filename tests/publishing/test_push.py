"""`belcb push` against the loopback Hub, read back with the real `datasets`."""

import json
from pathlib import Path

import datasets
import pytest
import yaml

from belcb import load_dataset
from belcb.data.dataset import Dataset
from belcb.evaluation.prompt import render
from belcb.publishing.folder import write_dataset
from belcb.publishing.tables import NO_RESULTS
from support.hub import OWNER, VISITOR, Refusal, metadata
from support.publishing import belcb, made_up, named, refusal, table

REPO = "org/name"


def rows(*config, split="test", **options):
    """As they were before the push, which adds each row's whole prompt."""
    found = datasets.load_dataset(REPO, *config, split=split, **options).to_list()
    assert [row.pop("prompt") for row in found] == list(map(render, found))
    return found


def write(dataset):
    write_dataset(dataset, Path(dataset.name))
    return dataset


def test_data_and_card_arrive_in_one_commit(hub, first):
    done = belcb("push", "first", REPO, "--json")
    repo = hub.repos[REPO]
    assert repo.log == ["initial commit", "Publish first"]
    assert (done.json["status"], done.json["commit"]) == ("published", repo.refs["main"])
    assert repo.files().keys() == {".gitattributes", *done.json["files"]}
    assert {split: rows(split=split) for split in first.splits} == first.splits
    assert OWNER not in done.out + done.err
    assert belcb("push", "first", REPO, "--json").json["status"] == "unchanged"
    assert len(repo.log) == 2


def test_editions_are_configs_and_the_first_is_the_default(first, second):
    belcb("push", "second", "first", REPO)
    assert datasets.get_dataset_config_names(REPO) == ["second", "first"]
    assert (rows(), rows("first")) == (second.test, first.test)


def test_twins_are_configs_that_say_what_they_are(hub):
    belcb("push", "words", "words:en", "words:be-latn", REPO)
    twin, files = load_dataset("words:en"), hub.repos[REPO].files()
    assert datasets.get_dataset_config_names(REPO) == ["words", "words-en", "words-be-latn"]
    assert rows("words-en") == load_dataset(f"{REPO}:words-en").test == twin.test
    about = metadata(files["README.md"])
    assert (about["language"], about["language_bcp47"]) == (["be", "en"], ["be-Latn"])
    tasks = yaml.safe_load(files["eval.yaml"])["tasks"]
    assert [task["config"] for task in tasks] == ["words", "words-en", "words-be-latn"]
    english, latin = (files[f"about/words-{twin}.md"].decode() for twin in ("en", "be-latn"))
    kept, made = (
        len({row["group_id"] for split in dataset.splits.values() for row in split})
        for dataset in (twin, load_dataset("words"))
    )
    assert "**model-translated**" in english
    assert f"keeps {kept} of the {made} groups" in english
    assert "translated" not in latin
    done = belcb("submit", made_up(twin).save(Path("runs")), "--repo", REPO, "--no-pr", "--json")
    assert done.json["results"][0]["file"].startswith("results/words-en/")
    assert "org/model" in table(hub.repos[REPO].files()["about/words-en.md"], "words-en")


@pytest.mark.parametrize("name", ["Мой набор 1.0", "default", "test"])
def test_any_name_makes_a_config_that_loads(name):
    dataset = write(named(name))
    belcb("push", name, REPO)
    assert rows() == load_dataset(REPO).test == dataset.test
    belcb("submit", made_up(dataset).save(Path("runs")), "--repo", REPO, "--no-pr")
    belcb("submit", "--check", "--repo", REPO)


def test_fewer_rows_and_a_new_column_replace_the_metadata_with_the_data(hub, first):
    write(Dataset({"test": first.test[:5], "validation": first.test[6:9]}, first.provenance))
    belcb("push", "first", REPO, "--ignore-audit")
    assert len(rows()) == 5
    later = [{**row, "difficulty": row["index"] / 2, "tags": ["ў"]} for row in first.test[:4]]
    write(Dataset({"test": later}, first.provenance))
    done = belcb("push", "first", REPO, "--ignore-audit", "--json").json
    assert rows() == later
    assert done["removed"] == ["data/first/validation-00000-of-00001.parquet"]
    info = metadata(hub.repos[REPO].files()["README.md"])["dataset_info"]
    assert [(split["name"], split["num_examples"]) for split in info["splits"]] == [("test", 4)]
    assert len(hub.repos[REPO].log) == 3


def test_a_config_leaves_with_its_files_and_only_when_named(hub, first, second):
    made_up(second).save(Path("results"))
    belcb("push", "first", "second", REPO, "--results", "results")
    repo = hub.repos[REPO]
    assert "--remove second" in refusal("push", "first", REPO)
    assert belcb("push", "first", f"{REPO}:second", REPO, "--json").json["status"] == "unchanged"
    done = belcb("push", "first", REPO, "--remove", "second", "--json").json
    assert {path.partition("/")[0] for path in done["removed"]} == {
        "about",
        "data",
        "provenance",
        "results",
    }
    assert not any("second" in path for path in repo.files())
    assert datasets.get_dataset_config_names(REPO) == ["first"]
    assert len(repo.log) == 3


def test_a_leftover_shard_goes_and_other_files_stay(hub, first):
    belcb("push", "first", REPO)
    repo, shard = hub.repos[REPO], "data/first/test-00000-of-00001.parquet"
    extra = {shard.replace("00000-of", "00001-of"): repo.files()[shard], "LICENSE": b"Terms"}
    extra["about/team.md"] = b"Who we are"
    repo.commit(repo.files() | extra, "By hand")
    belcb("push", "first", REPO)
    assert repo.files().keys() & extra.keys() == {"LICENSE", "about/team.md"}
    assert load_dataset(REPO).test == first.test


def test_the_card_shows_only_sound_results_on_these_items(hub, first, second):
    edited = made_up(first, "edited")
    edited.metrics["accuracy"] = 1.0
    for result in (made_up(first, "sound"), edited, made_up(second, "elsewhere")):
        result.save(Path("results"))
    done = belcb("push", "first", REPO, "--results", "results")
    assert "Left out the result of edited" in done.err
    files = hub.repos[REPO].files()
    [kept] = [path for path in files if path.startswith("results/")]
    assert json.loads(files[kept])["model"] == "sound"
    assert [m for m in ("sound", "edited", "elsewhere") if m in table(files["README.md"])] == [
        "sound"
    ]


def test_new_items_take_the_old_scores_off_the_card(hub, first):
    made_up(first).save(Path("results"))
    belcb("push", "first", REPO, "--results", "results", "--tag", "v1")
    write(named("first", seed=5))
    [removed] = belcb("push", "first", REPO, "--json").json["removed"]
    assert table(hub.repos[REPO].files()["README.md"]).strip() == NO_RESULTS
    assert removed in hub.repos[REPO].files("v1")
    assert rows(revision="v1") == first.test


def test_a_tag_is_never_moved_and_a_failed_one_can_be_set_again(hub, first):
    def refuse():
        raise Refusal(403, "No tags")

    hub.before["tag"] = refuse
    assert "published, but not tagged" in refusal("push", "first", REPO, "--tag", "v1")
    belcb("push", "first", REPO, "--tag", "v1")
    repo = hub.repos[REPO]
    write(named("first", seed=5))
    assert "already has v1" in refusal("push", "first", REPO, "--tag", "v1")
    assert (repo.tags, len(repo.log)) == ({"v1": repo.refs["main"]}, 2)


def test_private_data_never_reaches_a_public_repository(hub, first):
    belcb("push", "first", REPO, "--private")
    belcb("push", "first", REPO)
    assert hub.repos[REPO].private
    public = hub.add("org/public")
    assert "is public" in refusal("push", "first", "org/public", "--private")
    assert public.log == ["initial commit"]


def test_a_pull_request_leaves_the_main_branch_alone(hub, first, monkeypatch):
    assert "needs an existing one" in refusal("push", "first", REPO, "--pr")
    repo = hub.add(REPO)
    monkeypatch.setenv("HF_TOKEN", VISITOR)
    assert "HF_TOKEN" in refusal("push", "first", REPO)
    assert belcb("push", "first", REPO, "--pr", "--json").json["url"].endswith("/discussions/1")
    assert repo.log == ["initial commit"]
    assert load_dataset(f"{REPO}@refs/pr/1").test == first.test


def test_a_commit_that_came_in_between_is_not_overwritten(hub, first):
    repo = hub.add(REPO)
    hub.before["commit"] = lambda: repo.commit(repo.files() | {"new.txt": b"1"}, "Theirs")
    assert "changed in the meantime" in refusal("push", "first", REPO)
    assert repo.log == ["initial commit", "Theirs"]


def test_another_projects_data_is_not_replaced_unasked(hub, first):
    repo = hub.add(REPO, {"data/train.csv": b"text\n"})
    assert "--remove default" in refusal("push", "first", REPO)
    assert repo.log == ["initial commit"]


@pytest.mark.parametrize(
    ("route", "reply", "cause"),
    [
        ("validate", Refusal(400, body={"errors": [{"message": "Bad tag"}]}), "Bad tag"),
        ("commit", Refusal(400, "Storage is full"), "Storage is full"),
        ("info", Refusal(401, "Invalid credentials in Authorization header"), "HF_TOKEN"),
    ],
)
def test_the_hubs_refusal_is_passed_on_in_one_line(hub, first, route, reply, cause):
    def refuse():
        raise reply

    repo, hub.before[route] = hub.add(REPO), refuse
    assert cause in refusal("push", "first", REPO)
    assert repo.log == ["initial commit"]


def test_a_dry_run_needs_no_token_and_makes_no_request(hub, first, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    assert "no Hub token" in refusal("push", "first", REPO)
    done = belcb("push", "first", REPO, "--dry-run", "--json").json
    assert hub.requests == []
    monkeypatch.setenv("HF_TOKEN", OWNER)
    belcb("push", "first", REPO)
    assert hub.repos[REPO].files()["README.md"].decode() == done["card"]


@pytest.mark.parametrize("licence", ["", "cc-by-nc-4.0", "CC BY-ND 4.0", "cc-by", "© Рэдакцыя"])
def test_one_row_without_a_fitting_licence_stops_the_push(hub, first, licence):
    first.splits["validation"][0]["licence"] = licence
    write(first)
    line = refusal("push", "first", REPO, "--ignore-audit")
    assert (licence or "no licence") in line
    assert hub.requests == []


def test_a_failed_audit_is_published_only_on_demand_and_shows_on_the_card(hub, first):
    for row in first.test:
        hypothesis = row["hypothesis"] + " Ніколі не." * (row["label"] == "contradiction")
        row["questions"] = row["questions"].replace(row["hypothesis"], hypothesis)
        row["hypothesis"] = hypothesis
    write(first)
    assert "--ignore-audit" in refusal("push", "first", REPO)
    assert hub.requests == []
    belcb("push", "first", REPO, "--ignore-audit")
    assert b"`first` fails its audit.** Audit failed" in hub.repos[REPO].files()["README.md"]
    assert b"|FAIL|" in hub.repos[REPO].files()["about/first.md"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("first name", "org/name"),
        ("nowhere org/name", "No dataset 'nowhere'"),
        ("first first org/name", "Two of the datasets are named first"),
        ("first twin org/name", "same test rows"),
        ("first default org/name", "cannot load"),
        ("first org/name --tag main", "cannot be a tag"),
        ("first org/name --tag v1 --pr", "cannot be tagged"),
        ("first org/name --remove first", "Choose one"),
        ("first org/name --results nowhere", "not a folder"),
    ],
)
def test_a_mistake_gets_one_line_and_creates_nothing(hub, first, line, cause):
    write(named("twin"))
    write(named("default", seed=3))
    assert cause in refusal("push", *line.split())
    assert hub.repos == {}


def test_a_lone_argument_asks_for_both():
    assert "a dataset and a repository" in belcb("push", "out", "--dry-run", code=2).err
