"""`belcb review` as a maintainer types it, and what of it becomes public."""

import json
import sys

import pyarrow.parquet as pq
import pytest

from belcb.analysis.report import report_on
from belcb.cli import main
from support.reviewing import annotated, annotation, ids, read_csv, write_csv
from support.scored import answers_of, result_of


@pytest.fixture
def belcb(desk, monkeypatch, capsys):
    monkeypatch.chdir(desk.folder)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["belcb", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_round_trip(desk, belcb):
    _, out, _ = belcb("review export out --to s.csv --sample 12 --reviewers 2 --overlap 6 --json")
    assert json.loads(out)["sheets"] == {"s-1.csv": 9, "s-2.csv": 9}
    for n in (1, 2):
        path = desk.folder / f"s-{n}.csv"
        write_csv(path, desk.fill(read_csv(path)))
        code, out, _ = belcb(f"review import out {path.name} --reviewer r{n} --json")
        assert (code, json.loads(out)["new"]) == (0, 9)
    assert "does not reflect these answers yet" in belcb("review status out")[1]
    assert belcb("build edition-0")[0] == 0
    lines = belcb("review status out")[1].splitlines()
    assert lines[0] == "Coverage: 12 of 36 test items (33.3%), 6 of them by two or more people."
    assert lines[2].startswith("Agreement with the labels: 100.0% (95% interval 71.2 to 100.0)")
    assert lines[3] == "Krippendorff's alpha between reviewers: 1.000, on 6 items."
    assert all(f"- {line}\n" in desk.card for line in lines)
    assert json.loads(belcb("review withdraw out --reviewer r2 --json")[1]) == {"withdrawn": 9}
    assert json.loads(belcb("review status out --json")[1])["reviewed"] == 9


def test_an_unreadable_row_ends_with_one_line_and_exit_1(desk, belcb):
    rows = desk.fill(desk.sheet())
    rows[3]["Метка"] = "так"
    write_csv(desk.folder / "back.csv", rows)
    code, out, err = belcb("review import out back.csv --reviewer a --json")
    assert (code, json.loads(out)["answers"]) == (1, 35)
    [line] = err.splitlines()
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

    public = [belcb("review status out --json")[1], belcb("review status out")[1]]
    files = [*desk.workspace.dataset.rglob("*.*"), *desk.workspace.report.rglob("*.*")]
    assert {".parquet", ".md", ".json", ".html"} <= {path.suffix for path in files}
    for path in (*files, desk.workspace.candidates):
        is_table = path.suffix == ".parquet"
        public.append(str(pq.read_table(path).to_pylist()) if is_table else path.read_text("utf-8"))
    for secret in ("secre", "сакрэт", "@example"):
        assert not any(secret in text.casefold() for text in public)
    assert b"secrecy" not in desk.workspace.journal.read_bytes().lower()

    _, out, err = belcb("review status out --answers")
    assert "secret@example.org" in out
    assert "Пішыце Secretary" in out
    assert "Keep it private" in err


def test_saving_a_reviewed_build_says_where_the_reviews_stay(desk, belcb):
    assert "reviews" not in belcb("edition save out before")[2]
    rows = desk.sheet(sample=6)
    desk.answer(rows, wrong=ids(rows)[:1])
    rejected = desk.group_of[ids(rows)[0]].id
    desk.build()
    assert "build the edition with --out out" in belcb("edition save out after")[2]
    desk.spec = desk.folder / "after"
    assert rejected not in {row["group_id"] for row in desk.build().test}
