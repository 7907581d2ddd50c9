"""The edition format: pointers into pinned files, rewrites, and the upkeep commands."""

import hashlib
import json
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from belcb import build
from belcb.base.errors import UserError
from belcb.base.files import json_lines
from belcb.base.paths import EditionFolder
from belcb.building.editions.store import edition_dataset
from belcb.building.review.saving import save_edition
from belcb.data.items import LABELS
from support import writers
from support.data import synthetic_passage
from support.publishing import belcb, refusal

READER = "anthropic:claude-sonnet-5-5"
LEAD = "Уступ. "


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def record(number, salt=""):
    premise = synthetic_passage(number)
    return {
        "key": f"k{number}",
        "source": "wiki",
        "article_id": f"wiki:{number}",
        "pointer": {"start": len(LEAD), "end": len(LEAD + premise), "sha256": sha256(premise)},
        "items": [
            {"label": x, "hypothesis": writers.hypothesis(premise + salt, x)} for x in LABELS
        ],
    }


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A server with the corpus file, and an empty download cache."""
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    folder = tmp_path / "site"
    folder.mkdir()
    rows = (f'"{LEAD}{synthetic_passage(n)}",https://example.org/?curid={n}\n' for n in range(4))
    (folder / "articles.csv").write_bytes(("text,url\n" + "".join(rows)).encode())
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.file = folder / "articles.csv"
        yield server
        server.shutdown()


@pytest.fixture
def edition(tmp_path, site, claude, workspace, monkeypatch):
    """Four judged triples that point into the site's file, which is not yet downloaded."""
    folder = EditionFolder(tmp_path / "pointed")
    folder.candidates.mkdir(parents=True)
    folder.plan.write_text(
        'per_label = 3\nwriter = "exchange:test"\n'
        '[[sources]]\nname = "wiki"\nformat = "wikipedia-csv"\nlicence = "cc-by-sa-4.0"\n'
        '[[sources.files]]\nname = "articles.csv"\n'
        f'url = "http://127.0.0.1:{site.server_port}/articles.csv"\n'
        f'sha256 = "{hashlib.sha256(site.file.read_bytes()).hexdigest()}"\n'
    )
    store(folder, [record(n) for n in range(4)])
    with monkeypatch.context() as local:
        local.setenv("BELCB_CORPUS", str(site.file.parent))
        assert ask("judge", folder, READER, workspace).json["added"] == 12
    return folder


def ask(verb, edition, reader, workspace, *options, run=belcb):
    return run("edition", verb, edition.root, reader, "--out", workspace.root, "--json", *options)


def store(folder, records):
    (folder.candidates / "all.jsonl").write_text(json_lines(records), encoding="utf-8")


def test_premises_are_downloaded_once(edition, site):
    rows = edition_dataset(edition).test
    assert {row["premise"] for row in rows} < {synthetic_passage(n) for n in range(4)}
    assert {row["licence"] for row in rows} == {"cc-by-sa-4.0"}
    assert all(row["url"].startswith("https://example.org/") for row in rows)
    site.file.unlink()
    assert edition_dataset(edition).test == rows


@pytest.mark.parametrize("served", [None, b"text,url\n"])
def test_a_failed_download_names_the_variable_and_the_files(edition, site, served):
    site.file.write_bytes(served) if served else site.file.unlink()
    with pytest.raises(UserError, match=r"BELCB_CORPUS.*articles\.csv"):
        edition_dataset(edition)


def test_a_local_corpus_is_checked_too(edition, site, monkeypatch, tmp_path):
    monkeypatch.setenv("BELCB_CORPUS", str(tmp_path))
    with pytest.raises(UserError, match=r"must hold articles\.csv"):
        edition_dataset(edition)
    (tmp_path / "articles.csv").write_bytes(site.file.read_bytes() + b"\n")
    with pytest.raises(UserError, match="not the pinned file"):
        edition_dataset(edition)


def test_a_moved_pointer_is_refused(edition):
    moved = record(0)
    moved["pointer"]["start"] += 1
    store(edition, [moved])
    with pytest.raises(UserError, match="k0 is not at its place"):
        edition_dataset(edition)


def test_a_rewrite_inherits_no_verdict(edition, workspace):
    store(edition, [*map(record, range(4)), record(0, salt="again")])
    dropped = edition_dataset(edition).provenance.funnel.dropped
    assert dropped == {"rewritten": 3, "no usable verdict": 3}
    before = edition.verdicts.read_bytes()
    assert ask("judge", edition, READER, workspace).json["added"] == 3
    assert edition.verdicts.read_bytes().startswith(before)
    assert edition_dataset(edition).provenance.funnel.reserve == 3


def test_a_reading_needs_a_fresh_reader_and_changes_no_row(edition, workspace, claude):
    before = edition_dataset(edition)
    assert "fresh reader" in ask("read", edition, READER, workspace, run=refusal)
    claude.answer = partial(writers.read, doubt=1)
    ask("read", edition, "anthropic:claude-opus-5-5", workspace, "--sample", 5)
    after = edition_dataset(edition)
    [reading] = after.provenance.readings
    assert list(reading.labels.values()) == [None] * 5
    assert set(reading.labels) < {row["id"] for row in before.test}
    assert after.test == before.test


def test_a_saved_build_gives_its_items_again_without_a_request(run, workspace, tmp_path, gpt):
    built = run(top="oversample = 1").dataset
    folder = EditionFolder(tmp_path / "saved")
    save_edition(workspace, folder)
    again = build(folder.root, tmp_path / "elsewhere")
    assert again.requests == 0
    assert {row["id"] for row in again.dataset.test} == {row["id"] for row in built.test}
    with pytest.raises(UserError, match="an edition already"):
        save_edition(workspace, folder)


def test_a_broken_line_is_named(edition):
    (edition.candidates / "all.jsonl").write_text(json.dumps({"key": "k0"}))
    with pytest.raises(UserError, match=r"all\.jsonl, line 1"):
        edition_dataset(edition)


@pytest.mark.parametrize("end", ["", '[guesser]\nmodel = "anthropic:claude-opus-5-5"'])
def test_a_saved_build_keeps_every_row_in_its_split(run, workspace, tmp_path, claude, end):
    def answer(prompt):
        if "paragraph" in writers.units(prompt)[0]:
            return writers.read(prompt, doubt=0.1)
        return writers.read(prompt, doubt=0.7).replace("Незразумела", "Нейтральна")

    claude.answer = answer
    built = run(
        per_label=10, top="seed = 7\nvalidation_per_label = 3", end=end, articles=(90, 90)
    ).dataset
    assert built.provenance.funnel.reserve
    folder = EditionFolder(tmp_path / "saved")
    save_edition(workspace, folder)
    again = edition_dataset(folder)
    assert again.splits == built.splits
    assert again.provenance.funnel.dropped == built.provenance.funnel.dropped


def test_an_edition_saved_again_keeps_its_rows(workspace, tmp_path):
    built = build("commitment", workspace.root).dataset
    folder = EditionFolder(tmp_path / "saved")
    save_edition(workspace, folder)
    assert edition_dataset(folder).fingerprint == built.fingerprint


@pytest.mark.parametrize("kept", [[], [0, 1], [0, 1, 1]])
def test_a_group_without_one_item_of_each_label_is_named(edition, kept):
    short = record(0)
    store(edition, [{**short, "items": [short["items"][n] for n in kept]}])
    with pytest.raises(UserError, match="k0 must have one item of each label"):
        edition_dataset(edition)


def test_a_reading_replaces_no_other(edition, workspace):
    ask("read", edition, "anthropic:fresh", workspace)
    assert "another reader's" in ask("read", edition, "exchange:fresh", workspace, run=refusal)


def test_a_broken_reading_is_named(edition):
    edition.readings.mkdir()
    (edition.readings / "cut.json").write_text("{")
    with pytest.raises(UserError, match=r"cut\.json"):
        edition_dataset(edition)


def test_an_edition_that_awaits_verdicts_names_the_command(edition):
    store(edition, [record(n, salt="again") for n in range(4)])
    with pytest.raises(UserError, match="belcb edition judge"):
        edition_dataset(edition)


def test_a_workspace_in_place_of_an_edition_names_the_missing_step(run, workspace):
    run()
    done = belcb("edition", "read", workspace.root, "exchange:fresh", code=1)
    assert f"belcb edition save {workspace.root} FOLDER" in done.err
