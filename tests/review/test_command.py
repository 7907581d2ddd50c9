"""`belcb review` as a maintainer types it, and what of it becomes public."""

import pyarrow.parquet as pq
import pytest

from belcb import load_dataset
from belcb.report.write import report_on
from support import publishing
from support.reviewing import annotated, annotation, hand_in, ids, read_csv, write_csv
from support.scored import answers_of, result_of


@pytest.fixture
def belcb(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    return lambda line, code=0: publishing.belcb(*line.split(), code=code)


def test_a_round_trip(desk, belcb):
    done = belcb("review export out --to s.csv --sample 12 --reviewers 2 --overlap 6 --json")
    assert done.json["sheets"] == {"s-1.csv": 9, "s-2.csv": 9}
    for n in (1, 2):
        path = desk.folder / f"s-{n}.csv"
        write_csv(path, desk.fill(read_csv(path)))
        done = belcb(f"review import out {path.name} --reviewer r{n} --json")
        assert (done.code, done.json["new"]) == (0, 9)
    assert "does not reflect these answers yet" in belcb("review status out").out
    assert belcb("build edition-0").code == 0
    lines = belcb("review status out").out.splitlines()
    assert lines[0] == "Coverage: 12 of 36 test items (33.3%), 6 of them by two or more people."
    assert lines[2].startswith("Agreement with the labels: 100.0% (95% interval 71.2 to 100.0)")
    assert lines[3] == "Krippendorff's alpha between reviewers: 1.000, on 6 items."
    assert all(f"- {line}\n" in desk.card for line in lines[:5])
    assert belcb("review withdraw out --reviewer r2 --json").json == {"withdrawn": 9}
    assert belcb("review status out --json").json["reviewed"] == 9


def test_an_unreadable_row_ends_with_one_line_and_exit_1(desk, belcb):
    rows = desk.fill(desk.sheet())
    rows[3]["Метка"] = "так"
    write_csv(desk.folder / "back.csv", rows)
    done = belcb("review import out back.csv --reviewer a --json", code=1)
    assert (done.code, done.json["answers"]) == (1, 35)
    [line] = done.err.splitlines()
    assert line.startswith("Error: back.csv, row 5: 'так' is not one of")


def test_names_addresses_and_comments_reach_nothing_public(desk, belcb):
    rows = desk.fill(desk.sheet(), wrong=ids(desk.dataset.test[:1]))
    signed = [row | {"Каментар": "Пішыце Secretary", "Аўтар": "Secretary"} for row in rows]
    desk.take(signed, "Сакрэт <secret@example.org>")
    account = {"id": 7, "email": "secrecy@example.org", "first_name": "Secrecy", "last_name": "S"}
    people = [account, {"email": "secrecy2@example.org"}, "secrecy3@example.org"]
    task = desk.tasks()[0]
    word = desk.word(task["data"]["id"])
    desk.take_json([annotated(task, *(annotation(word, by=who) for who in people))], "secret team")
    assert desk.build().provenance.review["reviewers"] == 4
    result = result_of(desk.dataset, "made-up", answers_of(desk.dataset, skill=0.5))
    result.save(desk.workspace.results)
    report_on(desk.workspace.root)

    public = [belcb("review status out --json").out, belcb("review status out").out]
    files = [*desk.workspace.dataset.rglob("*.*"), *desk.workspace.report.rglob("*.*")]
    assert {".parquet", ".md", ".json", ".html"} <= {path.suffix for path in files}
    for path in (*files, desk.workspace.last_build.candidates.joinpath("build.jsonl")):
        is_table = path.suffix == ".parquet"
        public.append(
            str(pq.read_table(path).to_pylist()) if is_table else path.read_text("utf-8", "replace")
        )
    for secret in ("secre", "сакрэт", "@example"):
        assert not any(secret in text.casefold() for text in public)
    assert b"secrecy" not in desk.workspace.journal.read_bytes().lower()

    done = belcb("review status out --answers")
    assert "secret@example.org" in done.out
    assert "Пішыце Secretary" in done.out
    assert "Keep it private" in done.err


def test_a_saved_edition_leaves_out_what_reviewers_rejected(desk, belcb):
    rows = desk.sheet(sample=6)
    desk.answer(rows, wrong=ids(rows)[:1])
    rejected = desk.group_of[ids(rows)[0]].id
    assert "belcb build" in belcb("edition save out early", code=1).err
    reviewed = desk.build()
    belcb("edition save out after")
    assert load_dataset(str(desk.folder / "after")).fingerprint == reviewed.fingerprint
    desk.spec = desk.folder / "after"
    assert rejected not in {row["group_id"] for row in desk.build().test}


def test_an_import_that_read_nothing_suggests_no_build(belcb):
    assert belcb("review import out missing.txt", code=1).out.splitlines() == [
        "Answers: 0 (0 new, 0 changed, 0 as before).",
        "Unreadable: 1.",
        "  missing.txt: No such file or directory",
    ]


def test_a_code_is_not_repeated_as_its_reviewers_name(desk, belcb):
    sheet = desk.page()
    desk.paste(hand_in(sheet, code="0000000a"))
    desk.paste(hand_in(sheet, code="0000000b"), "ales")
    rows = [line.split() for line in belcb("review status out --answers").out.splitlines()]
    assert [row[-1] for row in rows if row[0].startswith("0000000")] == ["36", "ales"]
