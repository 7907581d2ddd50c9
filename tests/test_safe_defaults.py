"""The shortest command spends within a bound, publishes nothing unmeant, and loses no work."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from belcb import load_dataset
from belcb.base.paths import EDITIONS
from belcb.providers.profile import profile_of
from belcb.providers.settings import ModelSettings
from support import tiny_models, writers
from support.publishing import belcb, made_up, refusal
from support.reviewing import Desk, ids, read_csv, write_csv
from support.services import Said

OPUS = "anthropic:claude-opus-5-5"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bill(server, model):
    return profile_of(ModelSettings(model=model)).cost(*server.tokens)


@pytest.mark.parametrize("model", [OPUS, "anthropic:claude-of-next-year"])
def test_a_model_that_thinks_at_length_stops_at_twenty_dollars(claude, model):
    claude.answer = lambda prompt: Said("A", thinking=30_000)
    assert "--max-cost-usd" in refusal("eval", model, "--dataset", "words")
    assert 15 < bill(claude, model) <= 20


def test_the_roster_has_the_same_cap(claude):
    claude.answer = lambda prompt: Said("A", thinking=30_000)
    done = belcb("roster", "--run", "--tier", 1, "--dataset", "words", code=1)
    assert f"{OPUS} needs about" in done.out
    assert "could not finish under max_cost_usd = 20" in done.out
    assert len({prompt.question for prompt in claude.prompts}) == 8


def test_a_build_has_the_same_cap_and_the_option_lifts_it(gpt, claude):
    config = writers.write_config(Path(), generator="input_price = 0\noutput_price = 5000")
    assert "max_cost_usd = 20 is reached" in refusal("build", config)
    assert belcb("build", config, "--max-cost-usd", "inf", "--json").json["status"] == "done"


def test_an_unlisted_model_counts_at_its_vendors_highest_price_and_an_own_server_is_free():
    def price(model, **settings):
        return profile_of(ModelSettings(model=model, **settings)).output_price

    assert price("anthropic:claude-of-next-year") >= price(OPUS) > 0
    assert price("openai:gpt-of-next-year") >= price("openai:gpt-6-sol") > 0
    assert price("openai:mine", base_url="http://localhost:8080/v1") == 0


def test_cache_writes_are_billed_at_their_own_rate(gpt, monkeypatch):
    gpt.answer, reply = (lambda prompt: "A"), gpt.reply

    def with_cache_writes(body, said, read, written):
        answer = reply(body, said, read, written)
        answer["usage"]["prompt_tokens_details"] = {"cache_write_tokens": read}
        return answer

    monkeypatch.setattr(gpt, "reply", with_cache_writes)
    prices = "--set", "input_price=1000", "--set", "output_price=0"
    result = belcb("eval", "openai:gpt-6-luna", *prices, "--limit", 3, "--json").json
    assert result["run"]["cost_usd"] == pytest.approx(1.25 * gpt.tokens[0] / 1000)


@pytest.mark.parametrize("licence", ["", "cc-by-nc-4.0"])
def test_a_source_that_cannot_be_published_is_named_before_any_request(gpt, claude, licence):
    config = writers.write_config(Path())
    original = config.read_text()
    config.write_text(original.replace("cc-by-sa-4.0", licence, 1))
    assert "wikipedia" in belcb("build", config, "--dry-run").err.partition("Warning")[2]
    assert "wikipedia" in refusal("build", config)
    assert (gpt.calls, claude.calls) == (0, 0)
    config.write_text(original.replace("cc-by-sa-4.0", "private", 1))
    belcb("build", config)


def test_the_first_push_is_private_until_it_is_made_public(hub):
    belcb("push", "starter", "org/name")
    assert hub.repos["org/name"].private
    belcb("push", "starter", "org/name", "--public")
    belcb("push", "starter", "org/name")
    assert not hub.repos["org/name"].private


@pytest.mark.parametrize("spec", ["out", "out/dataset", "out/dataset/data"])
def test_rows_that_reviewers_rejected_are_never_pushed(hub, tmp_path, spec):
    desk = Desk(tmp_path).with_edition()
    rows = desk.sheet(sample=6)
    desk.answer(rows, wrong=ids(rows[:2]))
    assert f"belcb build {desk.spec}" in refusal("push", spec, "org/name", "--ignore-audit")
    assert hub.repos == {}
    desk.build()
    belcb("push", spec, "org/name", "--ignore-audit")
    assert set(ids(rows[:2])).isdisjoint(ids(load_dataset("org/name").test))


def test_neither_the_trial_nor_a_shipped_edition_replaces_a_paid_build(gpt, claude):
    def build_files():
        paths = (*Path("out/dataset").rglob("*.*"), *Path("out/last-build").rglob("*.*"))
        return {path: path.read_bytes() for path in paths}

    belcb("build", writers.write_config(Path()))
    before = build_files()
    belcb("run", "--model", tiny_models.classifier(Path("head")), "--limit", 3)
    assert "another --out" in refusal("build", "starter")
    assert build_files() == before


def test_a_rebuild_keeps_the_columns_that_were_added():
    belcb("build", "starter")
    [path] = Path("out/dataset/data").glob("test-*.parquet")
    rows = pq.read_table(path)
    pq.write_table(rows.append_column("note", pa.array(f"on {id_}" for id_ in rows["id"])), path)
    belcb("build", "starter")
    assert [row["note"] for row in pq.read_table(path).to_pylist()] == [
        f"on {id_}" for id_ in rows["id"]
    ]


def test_submit_writes_to_the_checkout_that_the_user_stands_in(monkeypatch, tmp_path):
    for folder in ("results", "community_tasks", "docs"):
        Path("clone", folder).mkdir(parents=True)
    result = made_up(load_dataset("frames")).save(tmp_path / "runs")
    monkeypatch.chdir("clone/docs")
    belcb("submit", result)
    assert len(list((tmp_path / "clone/results/frames").glob("*.json"))) == 1


@pytest.mark.parametrize("spec", ["starter", "starter:be-latn", "copy"])
def test_a_score_on_the_trial_set_cannot_be_submitted(spec):
    shutil.copytree(EDITIONS / "starter", "copy")
    result = made_up(load_dataset(spec))
    result.dataset.trial = False  # The dataset decides, and not the file.
    arguments = result.save(Path("runs")), "--results", "results", "--dataset", spec
    assert "trial set" in refusal("submit", *arguments)
    assert not Path("results").exists()


def test_a_copy_with_added_columns_is_never_overwritten():
    belcb("build", "starter")
    [path] = Path("out/dataset/data").glob("test-*.parquet")
    rows = pq.read_table(path)
    pq.write_table(rows.append_column("note", rows["id"]), path)
    for edition in ("frames", "starter", "frames"):
        belcb("build", edition)
    assert any("note" in pq.read_schema(kept).names for kept in Path("out").rglob("*.parquet"))


def test_a_private_source_is_not_published_whatever_its_rows_say(gpt, claude, hub):
    config = writers.write_config(Path())
    config.write_text(config.read_text().replace("cc-by-sa-4.0", "private"))
    for path in Path().glob("*.csv"):
        write_csv(path, [row | {"licence": "cc-by-4.0"} for row in read_csv(path)])
    belcb("build", config)
    assert "may not be published" in refusal("push", "out", "org/name", "--ignore-audit")
