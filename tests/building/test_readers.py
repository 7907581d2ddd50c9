"""Asking a reader about an edition: capped, resumed, stored once, and changing no frozen row."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from belcb import load_dataset
from belcb.base.paths import EditionFolder, Workspace
from belcb.building.config import StageSettings
from belcb.building.editions.assignments import judging
from belcb.building.judging import ask_reader
from belcb.data.items import BELARUSIAN
from belcb.providers.broker import Broker
from support import writers
from support.publishing import belcb, refusal
from support.services import Said

READER = "anthropic:claude-opus-5-5"


@pytest.fixture(autouse=True)
def edition(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run()
    belcb("edition", "save", "out", "mine")
    folder = EditionFolder(Path("mine"))
    folder.twin("en").root.mkdir(parents=True)
    folder.twin("en").plan.write_text('language = "English"\ntranslator = "exchange:another"\n')
    return folder


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def files(folder):
    return {path: path.read_bytes() for path in folder.root.rglob("*.json*")}


def translator(change):
    def answer(prompt):
        asked = [json.loads(line) for line in prompt.splitlines() if '"language": ' in line]
        texts = [{k: change(u[k]).split("\n") for k in ("premises", "hypotheses")} for u in asked]
        return writers.reply([{"index": n, **text} for n, text in enumerate(texts, 1)])

    return answer


def in_english(text):
    return "\n".join(f"It is {line.encode().hex()}." for line in text.split("\n"))


@pytest.mark.parametrize("command", ["judge mine", "read mine", "rate mine", "translate mine:en"])
def test_every_reader_has_the_cap_and_the_dry_run(command, edition, claude):
    before, claude.calls, words = files(edition), 0, ("edition", *command.split(), READER)
    priced = belcb(*words, "--dry-run", "--json").json
    assert priced["requests"] > 0 < priced["cost_usd"]
    assert "--max-cost-usd" in refusal(*words, "--max-cost-usd", 0.001)
    assert (claude.calls, files(edition)) == (0, before)


def test_an_objection_changes_no_row_until_the_edition_is_frozen(edition, claude):
    before = load_dataset("mine")
    doubted = before.test[0]["hypothesis"]

    def read(prompt):
        answers = json.loads(writers.read(prompt))["items"]
        for unit, answer in zip(writers.units(prompt), answers, strict=True):
            answer["natural"] = unit["hypothesis"] != doubted
        return writers.reply(answers)

    claude.answer = read
    belcb("edition", "judge", "mine", READER)
    assert load_dataset("mine").splits == before.splits
    assert load_dataset("mine:be-latn").provenance.original == before.fingerprint
    belcb("edition", "freeze", "mine")
    assert doubted not in {row["hypothesis"] for row in load_dataset("mine").test}


@pytest.mark.parametrize("outage", ["", "Service unavailable."])
def test_a_reading_during_an_outage_stores_nothing_and_resumes(edition, claude, outage):
    down = load_dataset("mine").test[0]["hypothesis"]
    claude.answer = lambda prompt: outage if down in prompt else writers.read(prompt)
    assert "Nothing was stored" in refusal("edition", "read", "mine", READER)
    assert not edition.readings.exists()
    claude.answer, claude.calls = writers.read, 0
    belcb("edition", "read", "mine", READER)
    dataset = load_dataset("mine")
    [reading] = dataset.provenance.readings
    assert reading.labels == {row["id"]: row["label"] for row in dataset.test}
    assert claude.calls == 1


def test_a_reader_with_no_usable_reply_is_an_error(edition, claude):
    claude.answer, before = (lambda prompt: Said("I would rather not.")), files(edition)
    assert "no usable answer" in refusal("edition", "judge", "mine", READER)
    assert files(edition) == before


def test_two_commands_at_once_store_each_verdict_once(edition):
    stored = len(lines(edition.verdicts))
    assignments = [judging(edition, READER, with_premise=True, ablated=False) for _ in range(2)]

    def judge(assignment, out):
        broker = Broker(Workspace(Path(out)), None)
        added = ask_reader(assignment, StageSettings(model=READER), broker)
        broker.close()
        return added

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(judge, assignments, "ab")) == [0, stored]
    assert len(lines(edition.verdicts)) == 2 * stored


def test_a_file_without_a_last_newline_gets_its_new_lines_apart(edition):
    stored = len(lines(edition.verdicts))
    edition.verdicts.write_bytes(edition.verdicts.read_bytes().rstrip())
    belcb("edition", "judge", "mine", READER)
    assert len(lines(edition.verdicts)) == 2 * stored


def test_a_twins_guesser_sees_no_premise(gpt, claude):
    gpt.answer = translator(in_english)
    belcb("edition", "translate", "mine:en", "openai:gpt-6-luna")
    guess = {"index": 1, "label": BELARUSIAN["neutral"]}
    claude.answer = lambda _: writers.reply([guess])
    claude.prompts.clear()
    belcb("edition", "judge", "mine:en", READER, "--without-premise", "--batch-size", 1)
    row, shown = load_dataset("mine").test[0], "\n".join(claude.prompts)
    assert in_english(row["hypothesis"]) in shown
    assert in_english(row["premise"]) not in shown


def test_an_echo_is_no_translation_and_the_model_that_translated_is_named(edition, gpt, claude):
    echoed = load_dataset("mine").test[0]
    gpt.answer = translator(lambda text: text if echoed["premise"] in text else in_english(text))
    belcb("edition", "translate", "mine:en", "openai:gpt-6-luna")
    labels = {in_english(r["hypothesis"]): r["label"] for r in load_dataset("mine").all_rows}

    def read(prompt):
        said = [BELARUSIAN[labels[unit["hypothesis"]]] for unit in writers.units(prompt)]
        return writers.reply(
            [{"index": n, "label": w, "natural": True} for n, w in enumerate(said, 1)]
        )

    claude.answer = read
    belcb("edition", "judge", "mine:en", READER)
    belcb("edition", "freeze", "mine:en")
    twin = load_dataset("mine:en")
    assert len(twin.test) == 15
    assert echoed["group_id"] not in {row["group_id"] for row in twin.test}
    assert twin.provenance.translator == "openai:gpt-6-luna"


def test_a_first_build_after_a_reader_gets_todays_cleaning_rules(tmp_path, gpt):
    belcb("edition", "judge", "mine", READER, "--out", "fresh")
    source = tmp_path / "news.csv"
    source.write_text(source.read_text("utf-8").replace("лістоў.", "лістоў.<ref>1</ref>"), "utf-8")
    belcb("build", "build.toml", "--out", "fresh")
    rows = load_dataset("fresh").test
    assert any(row["source"] == "news" for row in rows)
    assert not any("<ref>" in row["premise"] for row in rows)


def test_a_reading_that_is_mostly_refused_is_not_stored(edition, claude):
    spared = load_dataset("mine").test[0]["hypothesis"]
    claude.answer = lambda p: writers.read(p) if spared in p else Said("No.", "refusal")
    command = "edition", "read", "mine", READER, "--batch-size", 1
    assert "Nothing was stored" in refusal(*command)
    claude.answer = writers.read
    assert belcb(*command, "--json").json == {"added": 18}


def test_a_twin_without_translations_names_the_missing_step():
    assert "edition translate" in refusal("edition", "judge", "mine:en", READER)


def test_saving_an_edition_overwrites_no_file():
    Path("notes").mkdir()
    Path("notes/verdicts.jsonl").write_text("mine")
    assert "Name a new folder" in refusal("edition", "save", "out", "notes")
