"""`belcb submit --repo`, and the `.eval_results` entry."""

from pathlib import Path

import pytest
import yaml
from huggingface_hub import parse_eval_result_entries

from belcb import load_dataset
from belcb.evaluation.options import Setup
from belcb.evaluation.results.record import read_result
from support.hub import VISITOR
from support.publishing import belcb, made_up, named, refusal, table

REPO = ("--repo", "org/name")
RUNS = Path("ws/results")


@pytest.fixture(autouse=True)
def repo(hub, first, second):
    belcb("push", "first", "second", "org/name", "--public")
    return hub.repos["org/name"]


def test_a_visitor_opens_a_pull_request_with_the_file_and_the_table(hub, repo, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", VISITOR)
    before, result = repo.files(), made_up(load_dataset("org/name:second"), skill=1)
    done = belcb("submit", result.save(RUNS), *REPO, "--json").json
    assert done["url"] == f"{hub.url}/datasets/org/name/discussions/1"
    assert repo.files() == before
    proposed = repo.files("refs/pr/1")
    assert proposed.keys() - before.keys() == {done["results"][0]["file"]}
    assert "|org/model|_???_|1.0000|" in table(proposed["about/second.md"], "second")
    assert table(proposed["README.md"]) == table(before["README.md"])
    checked = belcb("submit", "--check", "--repo", "org/name@refs/pr/1", "--json").json
    assert (checked["results"], checked["tables"]) == (1, ["first", "second"])
    assert "403" in refusal("submit", "ws", *REPO, "--no-pr")


def test_a_new_result_changes_nothing_but_its_table(repo, first):
    before = repo.files()
    belcb("submit", made_up(first).save(RUNS), *REPO, "--no-pr")
    old, new = before["README.md"].decode(), repo.files()["README.md"].decode()
    assert "org/model" in table(new)
    assert (
        new.replace(table(new), table(old), 1).replace(
            table(new, ".editions"), table(old, ".editions")
        )
        == old
    )
    assert all(
        repo.files()[path] == before[path]
        for path in before.keys() - {"README.md", "about/first.md"}
    )
    assert belcb("submit", "ws", *REPO, "--json").json["status"] == "unchanged"
    assert list(repo.refs) == ["main"]


def test_the_next_push_keeps_submitted_results_and_draws_the_same_card(repo, first):
    belcb("submit", made_up(first).save(RUNS), *REPO, "--no-pr")
    assert belcb("push", "first", "second", "org/name", "--json").json["status"] == "unchanged"


def test_refresh_mends_a_table_after_a_merge_that_took_only_the_file(repo, first):
    belcb("submit", made_up(first).save(RUNS), *REPO)
    repo.commit(repo.files("refs/pr/1") | {"README.md": repo.files()["README.md"]}, "Merge")
    assert "out of date" in belcb("submit", "--check", *REPO, code=1).out
    belcb("submit", "--refresh", *REPO, "--no-pr")
    assert repo.files() == repo.files("refs/pr/1")


def test_a_pull_request_with_an_edited_score_fails_the_check(repo, first):
    done = belcb("submit", made_up(first, skill=1).save(RUNS), *REPO, "--json").json
    files, path = dict(repo.files("refs/pr/1")), done["results"][0]["file"]
    files[path] = files[path].replace(b'"f1": 1.0', b'"f1": 0.9')
    repo.commit(files, "Edit", "refs/pr/1")
    done = belcb("submit", "--check", "--repo", "org/name@refs/pr/1", "--json", code=1)
    assert done.json["faults"][0].startswith(f"{path}: it states f1 0.9")


def test_refusals_leave_the_repository_alone(hub, repo, first, monkeypatch):
    hub.add("org/other", {"README.md": b"Another project."})
    commits, path = len(repo.commits), made_up(first).save(RUNS)
    assert "other items" in refusal("submit", made_up(named("first", seed=7)).save(RUNS), *REPO)
    assert "no dataset org/typo" in refusal("submit", path, "--repo", "org/typo")
    assert "not published by" in refusal("submit", path, "--repo", "org/other")
    assert "without the @" in refusal("submit", path, "--repo", "org/name@v1")
    monkeypatch.delenv("HF_TOKEN")
    assert "HF_TOKEN" in refusal("submit", path, *REPO)
    assert belcb("submit", path, *REPO, "--dry-run", "--json").json["status"] == "dry-run"
    assert len(repo.commits) == commits


def test_a_checkout_checks_a_result_against_the_commit_it_was_measured_on(repo):
    dataset = load_dataset("org/name:second")
    result = made_up(dataset)
    result.dataset.revision = dataset.revision
    belcb("push", "first", "org/name", "--remove", "second")
    belcb("submit", result.save(RUNS), "--results", "results")
    [path] = Path("results/second").iterdir()
    assert read_result(path).dataset == result.dataset
    belcb("submit", "--check", "--results", "results")


def test_the_eval_results_entry_is_one_that_the_hubs_client_reads(hub, repo, first):
    result = made_up(first, run={"date": "2026-12-01T10:00:00+00:00"})
    belcb("submit", result.save(RUNS), *REPO, "--eval-results", "model")
    [path] = Path("model/.eval_results").glob("*.yaml")
    [entry] = parse_eval_result_entries(yaml.safe_load(path.read_bytes()))
    assert (entry.dataset_id, entry.task_id) == ("org/name", "first")
    assert (entry.dataset_revision, entry.date) == (repo.refs["main"], result.run["date"])
    assert entry.value == pytest.approx(result.metrics["accuracy"], abs=1e-6)


@pytest.mark.parametrize(
    ("fields", "place", "cause"),
    [
        ({"model": "anthropic:claude-sonnet-5-5"}, REPO, "has no repository"),
        ({"setup": Setup(without_premise=True)}, REPO, "premise-blind"),
        ({}, ("--dataset", "first", "--results", "results"), "Name it with --repo"),
    ],
)
def test_an_entry_that_cannot_be_written_stops_the_submission(repo, first, fields, place, cause):
    path = made_up(first, **fields).save(RUNS)
    assert cause in refusal("submit", path, *place, "--eval-results", "model")
    assert list(repo.refs) == ["main"]
    assert not any(Path(name).exists() for name in ("model", "results"))
