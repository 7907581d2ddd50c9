"""What users stored with the release 34e0acc. These tests stay for good.

The folder beside this file is that release's own output, on synthetic text: never regenerate it.
"""

import re
import shutil
from pathlib import Path

import openai
import pytest

from belcb import load_dataset
from belcb.data.items import BELARUSIAN, LABELS
from support import writers
from support.publishing import belcb
from support.services import OpenAIServer, Said

PINNED = Path(__file__).with_name("34e0acc")
FINGERPRINT = "3977b19d6e1e101a"
OWN_SERVER = ("openai:my-model", "--base-url", "http://localhost:8080/v1")
RIGHT = {
    "openai:gpt-4o": 12,
    "anthropic:claude-sonnet-5-5": 12,
    "openai:my-model": 12,
    "predictions:answers.csv": 14,
    "tuned": 6,
}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """No key is set, so a request to a vendor would fail."""
    monkeypatch.chdir(shutil.copytree(PINNED, tmp_path / "stored"))


def right_answers():
    """Each row of the report's board."""
    report = belcb("report", "out", "--dataset", "two-of-three.csv", "--json").json
    assert report["left_out"] == []
    [board] = [b for b in report["boards"] if b["dataset"]["fingerprint"] == FINGERPRINT]
    return sorted((m["model"], round(18 * m["accuracy"]["value"])) for m in board["models"])


def as_it_answered(prompt):
    """The script that gave the stored replies."""
    label = writers.label_of(prompt.question)
    if writers.chance(prompt.question) < 0.2:
        label = LABELS[(LABELS.index(label) + 1) % 3]
    letter = re.search(rf"([ABC])\. {BELARUSIAN[label]}", prompt.question)[1]
    return Said(letter, logprobs={other: -0.1 if other == letter else -3.0 for other in "ABC"})


def test_a_workspace_opens_whole():
    splits = load_dataset("out").splits
    assert (len(splits["test"]), len(splits["validation"])) == (18, 6)
    status = belcb("review", "status", "out", "--json").json
    assert (status["answers"], status["groups_rejected"], status["applied"]) == (8, 1, True)
    assert right_answers() == sorted(RIGHT.items())


def test_a_returned_page_is_read_as_before():
    again = belcb("review", "import", "out", "returned.txt", "--json").json
    assert (again["new"], again["changed"], again["unreadable"]) == (0, 0, [])
    assert again["unchanged"] == 8  # The ninth is to an item that was corrected since.


def test_a_build_gives_the_same_rows_with_no_request():
    before = load_dataset("out").splits
    built = belcb("build", "build.toml", "--json").json
    assert (built["fingerprint"], built["requests"]) == (FINGERPRINT, 0)
    assert load_dataset("out").splits == before


@pytest.mark.parametrize("model", sorted(RIGHT.keys() - {"openai:my-model"}))
@pytest.mark.parametrize("flags", [(), ("--rerun",)])
def test_a_model_is_rescored_with_no_request_and_keeps_one_row(model, flags):
    result = belcb("eval", model, "--dataset", "out", *flags, "--json").json
    assert result["metrics"]["accuracy"] == RIGHT[model] / 18
    assert right_answers() == sorted(RIGHT.items())


def test_a_served_model_keeps_its_replies_once_it_is_recognised(monkeypatch):
    with OpenAIServer(as_it_answered) as server:
        client, moved = openai.OpenAI, {"base_url": server.url}
        monkeypatch.setattr(openai, "OpenAI", lambda **given: client(**given | moved))
        monkeypatch.setenv("MY_KEY", server.key)
        key = "--set", "key_variable=MY_KEY"
        result = belcb("eval", *OWN_SERVER, *key, "--dataset", "out", "--json").json
    assert (result["metrics"]["accuracy"], result["run"]["from_journal"]) == (12 / 18, 18)
    assert server.calls == 8
    assert right_answers() == sorted(RIGHT.items())


def test_an_older_macro_average_is_reported_over_the_labels_that_the_items_have():
    report = belcb("report", "out", "--dataset", "two-of-three.csv", "--json").json
    [board] = [b for b in report["boards"] if b["dataset"]["name"] == "two-of-three.csv"]
    assert board["models"][0]["f1"]["value"] == 1


def test_an_edition_loads_with_its_reading_and_builds():
    edition = load_dataset("edition")
    assert (edition.fingerprint, len(edition.provenance.readings)) == ("6afa322f8f38185e", 1)
    built = belcb("build", "edition", "--out", "fresh", "--json").json
    assert (built["fingerprint"], built["requests"]) == (edition.fingerprint, 0)


def test_submitted_results_are_still_sound():
    arguments = "--check", "--results", "submitted/results", "--dataset", "out", "--json"
    assert belcb("submit", *arguments).json["results"] == 5
