"""A whole release on loopback, by the commands of docs/publishing.md.

The sites, the services and the Hub are stand-ins, the reviewer is a script, and the model has
random weights. The clients and the rest of the way are the real ones.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import datasets
import pytest

from belcb.data.items import BELARUSIAN
from belcb.evaluation.results.record import read_result
from support import tiny_models, writers
from support.hub import VISITOR
from support.publishing import belcb, table
from support.reviewing import read_csv, write_csv
from support.services import AnthropicServer, OpenAIServer
from support.sites import CONTACT, NewsSite, Wikipedia

ROOT = Path(__file__).parents[1]
REVIEWER = "alena.k@example.org"
CONFIG = """
name = "v1"
per_label = 12
oversample = 2
max_cost_usd = 5

[[sources]]
name = "wikipedia"
kind = "wikipedia"
url = "{wiki.api}"
articles = 12
delay = 0

[[sources]]
name = "news"
kind = "feed"
urls = ["{news.url}/sitemap.xml"]
licence = "cc-by-4.0"
articles = 12
delay = 0

[generator]
mode = "batch"

[validator]
mode = "batch"
"""


@pytest.fixture
def world(monkeypatch, hub):
    monkeypatch.setenv("BELCB_CONTACT", CONTACT)
    with (
        Wikipedia() as wiki,
        NewsSite(12) as news,
        OpenAIServer(writers.write) as gpt,
        AnthropicServer(writers.read) as claude,
    ):
        Path("release.toml").write_text(CONFIG.format(wiki=wiki, news=news))
        yield SimpleNamespace(gpt=gpt.use(monkeypatch), claude=claude.use(monkeypatch), hub=hub)


def test_a_release_goes_from_live_sources_to_a_result_on_the_card(world, monkeypatch):
    before = build_in_batches(world)
    objected = review()
    belcb("build", "release.toml")
    rows = datasets.load_dataset("out/dataset", split="test").to_list()
    assert objected in {row["id"] for row in before} - {row["id"] for row in rows}
    assert set(Counter(row["label"] for row in rows).values()) == {12}
    assert Counter(row["source"] for row in rows) == {"wikipedia": 18, "news": 18}
    assert all(row["url"] and row["revision"] and row["licence"] for row in rows)
    assert any(row["review"] == "confirmed" for row in rows)

    commit = belcb("push", "out", "org/name", "--tag", "v1.0", "--public", "--json").json["commit"]
    repo = world.hub.repos["org/name"]
    assert (repo.log, repo.tags) == (["initial commit", "Publish v1"], {"v1.0": commit})
    pushed = datasets.load_dataset("org/name", split="test")
    assert pushed.remove_columns("prompt").to_list() == rows
    card = repo.files()["README.md"].decode()
    assert "## Native review" in card

    monkeypatch.setenv("HF_TOKEN", VISITOR)
    model = tiny_models.causal(Path("tiny").resolve())
    scored = belcb("eval", model, "--dataset", "org/name", "--out", "mine", "--json").json
    assert (scored["dataset"]["name"], scored["dataset"]["revision"]) == ("org/name", commit)
    run_the_cards_command(card, model)
    [submitted] = belcb("submit", "evals", "--repo", "org/name", "--json").json["results"]
    assert submitted["metrics"] == scored["metrics"]
    assert "|tiny|" not in table(repo.files()["README.md"])

    repo.merge(1)
    Path("stored.json").write_bytes(repo.files()[submitted["file"]])
    answers = zip(read_result(Path("stored.json")).predictions, rows, strict=True)
    accuracy = sum(answer.label == row["label"] for answer, row in answers) / len(rows)
    assert re.search(rf"\n\|tiny\|[^|]+\|{accuracy:.4f}\|", table(repo.files()["README.md"]))
    assert belcb("submit", "--check", "--repo", "org/name", "--json").json["results"] == 1
    assert datasets.load_dataset("org/name", split="test").to_list() == pushed.to_list()

    published = json.dumps(rows).encode() + b"".join(repo.files().values())
    for private in (REVIEWER, CONTACT, world.gpt.key, world.claude.key, VISITOR, str(Path.cwd())):
        assert private.encode() not in published


def build_in_batches(world):
    """The command leaves while the first batch runs, and collects it on the next run."""
    world.gpt.hold_batches = True
    belcb("build", "release.toml", "--no-wait", code=3)
    world.gpt.hold_batches = False
    belcb("build", "release.toml")
    assert len(world.gpt.batches) == len(world.claude.batches) == 1
    for service in (world.gpt, world.claude):
        assert len(set(service.prompts)) == len(service.prompts) > service.calls
    return datasets.load_dataset("out/dataset", split="test").to_list()


def review():
    """Agree with every label of a sample, and call one item unnatural. Returns its id."""
    belcb("review", "export", "out", "--to", "sheet.csv", "--sample", 18)
    sheet = read_csv(Path("sheet.csv"))
    for row in sheet:
        row["Метка"] = BELARUSIAN[writers.label_of(row["Гіпотэза"])]
    sheet[0]["Натуральна"] = "Не"
    write_csv(Path("returned.csv"), sheet, delimiter=";")
    belcb("review", "import", "out", "returned.csv", "--reviewer", REVIEWER)
    return sheet[0]["id"]


def run_the_cards_command(card, model):
    """As it is printed, from the checkout, with only the model and the output folder filled in."""
    command = re.search(r"^BELCB_DATASET=.*?(?=\n```)", card, re.MULTILINE | re.DOTALL)[0]
    variable, program, *words = shlex.split(command.replace("\\\n", ""))
    assert (variable, program) == ("BELCB_DATASET=org/name", "accelerate")
    output = str(Path("evals").resolve())
    words = [word.replace("{MODEL_NAME}", model).replace("./evals", output) for word in words]
    done = subprocess.run(
        [sys.executable, "-m", "accelerate.commands.accelerate_cli", *words],
        cwd=ROOT,
        env=os.environ | {"BELCB_DATASET": "org/name"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
