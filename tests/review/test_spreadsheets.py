"""The files that reviewers open."""

import shutil
import subprocess
import zipfile
from dataclasses import replace

import openpyxl
import pytest

from belcb.building.review import form, spreadsheet
from belcb.building.review.importing import import_files
from belcb.building.review.records import sheet_items
from belcb.data.items import BELARUSIAN
from belcb.recipes import RECIPES
from support.data import synthetic_groups
from support.reviewing import read_csv

HEADINGS = ["id", "Тэкст", "Гіпотэза", "Метка", "Натуральна", "Каментар"]
FORMULAS = ["=1+1", "+375 17 — гэта код.", "-5 °C", "@SUM(1;2)", "＝1+1"]
TEXTS = [*FORMULAS, "#N/A", "{{task}} </script>", 'Ён сказаў: "так", і пайшоў.']


@pytest.fixture
def entries():
    groups = synthetic_groups(len(TEXTS))
    return [
        replace(sheet_items([group])[group.items[0].id], premise=text, hypothesis=text)
        for group, text in zip(groups, TEXTS, strict=True)
    ]


def convert(path, kind):
    """Have LibreOffice open a file and save it."""
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    out = path.parent / "saved"
    command = [
        shutil.which("soffice"),
        profile,
        "--headless",
        "--convert-to",
        kind,
        "--outdir",
        out,
    ]
    subprocess.run([*command, path], check=True, capture_output=True)
    return out / f"{path.stem}.{kind.partition(':')[0]}"


def test_the_workbook_has_drop_downs_wrapped_text_and_a_frozen_header(desk):
    desk.export("sheet.xlsx")
    book = openpyxl.load_workbook(desk.folder / "sheet.xlsx")
    items, instructions = book.worksheets
    assert book.active is items
    assert [cell.value for cell in items[1]] == HEADINGS
    assert items.freeze_panes == "A2"
    assert all(cell.alignment.wrap_text for row in items for cell in row)
    assert {str(rule.sqref): rule.formula1 for rule in items.data_validations.dataValidation} == {
        "D2:D37": '"Энтэймент,Супярэчнасць,Нейтральна,Незразумела"',
        "E2:E37": '"Так,Не"',
    }
    assert {row[3:] for row in items.iter_rows(min_row=2, values_only=True)} == {(None,) * 3}
    assert ("Прыклады",) in instructions.values


def test_a_row_is_as_high_as_its_text(tmp_path, entries):
    path = tmp_path / "sheet.xlsx"
    long = replace(entries[0], premise="Млын на рацэ згарэў. " * 38)
    path.write_bytes(spreadsheet.to_xlsx([entries[1], long], RECIPES["triples"]))
    rows = openpyxl.load_workbook(path).active.row_dimensions
    assert rows[2].height < 30
    assert rows[3].height > 12 * 15  # 800 characters take 12 lines


def test_the_csv_has_a_mark_commas_the_header_first_and_instructions_beside_it(desk):
    [beside] = desk.export()["beside"]
    assert (
        (desk.folder / "sheet.csv")
        .read_bytes()
        .startswith(f"\ufeff{','.join(HEADINGS)}\r\n".encode())
    )
    assert beside == str(desk.folder / "sheet.instructions.txt")
    assert (desk.folder / beside).read_text(encoding="utf-8-sig") == form.instructions(
        RECIPES["triples"]
    )


@pytest.mark.parametrize(
    ("recipe", "question"),
    [
        *((name, "вынікае") for name in ("triples", "original", "words")),
        *((name, "аўтар апошняга сказа") for name in ("commitment", "frames")),
    ],
)
def test_the_instructions_fit_the_recipe_and_show_each_label(recipe, question):
    text = form.instructions(RECIPES[recipe])
    assert question in text
    assert question in form.question(RECIPES[recipe])
    assert all(f"Метка: {word}." in text for word in BELARUSIAN.values())
    assert "{{" not in text


def test_no_cell_of_a_workbook_is_a_formula(tmp_path, entries):
    path = tmp_path / "sheet.xlsx"
    path.write_bytes(spreadsheet.to_xlsx(entries, RECIPES["triples"]))
    with zipfile.ZipFile(path) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")
    cells = openpyxl.load_workbook(path).active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in TEXTS]
    assert [cell.value for cell in cells if cell.quotePrefix] == FORMULAS


def test_no_cell_of_a_csv_is_a_formula_and_its_guard_is_no_change_of_text(tmp_path, entries):
    path = tmp_path / "sheet.csv"
    path.write_bytes(spreadsheet.to_csv(entries))
    guarded = ["'" + text if text in FORMULAS else text for text in TEXTS]
    assert [row["Тэкст"] for row in read_csv(path)] == guarded
    assert all(map(form.ReturnedRow.shows, spreadsheet.read_sheet(path), entries))


@pytest.mark.programs
def test_libreoffice_keeps_text_as_text(tmp_path, entries):
    path = tmp_path / "sheet.xlsx"
    path.write_bytes(spreadsheet.to_xlsx(entries, RECIPES["triples"]))
    assert [row.premise for row in spreadsheet.read_sheet(convert(path, "xlsx"))] == TEXTS


@pytest.mark.programs
@pytest.mark.parametrize(
    "kind",
    ["xlsx", "csv:Text - txt - csv (StarCalc):59,34,34"],
    ids=["xlsx", "semicolons in Windows-1251"],
)
def test_a_sheet_saved_by_libreoffice_imports(desk, kind):
    desk.export("sheet.xlsx")
    path = desk.folder / "sheet.xlsx"
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=2, max_row=21):
        row[3].value = desk.word(row[0].value)
    book.save(path)
    done = import_files(desk.workspace, [convert(path, kind)], "a")
    assert (done.answers, done.blank, done.set_aside, done.unreadable) == (20, 16, [], [])
    assert desk.status()["agreement"]["value"] == 1
