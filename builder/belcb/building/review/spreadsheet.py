"""A review sheet as xlsx or CSV."""

import csv
import io
import textwrap
from collections.abc import Sequence
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from belcb.base.errors import UserError
from belcb.base.formatting import not_a_formula
from belcb.base.tables import read_table
from belcb.building.review import form
from belcb.building.review.records import SheetItem
from belcb.data.items import words
from belcb.recipes import Recipe

_WIDTHS = {"A": 16, "B": 70, "C": 36, "D": 17, "E": 14, "F": 28}
_PAGE_WIDTH = 95
_LETTERS_PER_DIGIT = 0.85  # A width counts digits, and Cyrillic letters are wider.
# Heights are in points.
_LINE_HEIGHT = 15
_PADDING = 5
_MAX_HEIGHT = 409
_PLAIN = Font(name="Calibri", size=11)
_BOLD = Font(name="Calibri", size=11, bold=True)
_FAINT = Font(name="Calibri", size=8, color="707070")
_TITLE = Font(name="Calibri", size=13, bold=True)
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_BORDER = Border(*[Side(style="thin", color="BFBFBF")] * 4)
_HEADING_FILL = PatternFill("solid", fgColor="DDE5F0")
_ANSWER_FILL = PatternFill("solid", fgColor="FFFBE6")


def to_csv(entries: Sequence[SheetItem]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(form.HEADINGS.values())
    for entry in entries:
        premise, hypothesis = not_a_formula(entry.premise), not_a_formula(entry.hypothesis)
        writer.writerow([entry.id, premise, hypothesis, "", "", ""])
    return text.getvalue().encode("utf-8-sig")


def to_xlsx(entries: Sequence[SheetItem], recipe: Recipe) -> bytes:
    book = Workbook()
    _fill_items(book.worksheets[0], entries, recipe)
    _fill_instructions(book.create_sheet("Інструкцыя"), recipe)
    for sheet in book.worksheets:
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        sheet.page_setup.fitToHeight = 0
        sheet.page_setup.orientation = "landscape"
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def read_sheet(path: Path) -> list[form.ReturnedRow]:
    """Read a sheet's rows. Columns are found by their Belarusian or English headings.

    A heading that a reviewer added to, as in `Натуральна (Так/Не)`, still names its column.
    """
    optional = {name: [heading, name] for name, heading in form.HEADINGS.items()}
    optional["premise"].append("text")
    required = {"id": [], form.HEADINGS["label"]: optional["label"]}
    returned = []
    for row in read_table(path, required, {**optional, "annotation_id": [], "answer_index": []}):
        if row["answer_index"]:
            raise UserError(f"{path} is the dataset with its own labels. Import a review sheet.")
        if row["annotation_id"]:
            raise UserError(f"{path} is Label Studio's flattened table. Export as JSON instead.")
        cells = {name: row[name] for name in form.HEADINGS}
        unread = []
        for heading, value in row.others.items():
            name = _column_of(heading)
            if name and not cells[name]:
                cells[name] = str(value).strip()
            else:
                unread.append(heading)
        returned.append(form.ReturnedRow(row.where, **cells, unread=tuple(unread)))
    return returned


def _column_of(heading: str) -> str | None:
    """The optional column that a heading's first word names, if any."""
    first_word = next(iter(words(heading)), "")
    for name in ("natural", "comment"):
        if first_word in (name, form.HEADINGS[name].lower()):
            return name
    return None


def _fill_items(sheet: Worksheet, entries: Sequence[SheetItem], recipe: Recipe) -> None:
    sheet.title = "Заданні"
    rows = [list(form.HEADINGS.values())]
    rows += ([e.id, e.premise, e.hypothesis, "", "", ""] for e in entries)
    for number, texts in enumerate(rows, 1):
        _, premise, hypothesis, *_ = texts
        heights = (_height(premise, _WIDTHS["B"]), _height(hypothesis, _WIDTHS["C"]))
        sheet.row_dimensions[number].height = max(heights)
        for column, text in enumerate(texts, 1):
            cell = sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub(" ", text) or None)
            cell.font, cell.alignment, cell.border = _PLAIN, _WRAPPED, _BORDER
            if text:
                # The type keeps it text in the file, and the prefix when someone edits the cell.
                cell.data_type = "s"
                cell.quotePrefix = not_a_formula(text) != text
            else:
                cell.fill = _ANSWER_FILL
                cell.number_format = "@"  # The format for text.
            if number == 1:
                cell.font, cell.fill = _BOLD, _HEADING_FILL
            elif column == 1:
                cell.font = _FAINT
    for letter, width in _WIDTHS.items():
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    sheet.print_title_rows = "1:1"
    hint = f"{form.question(recipe)} Прыклады — на аркушы «Інструкцыя»."
    _drop_down(sheet, f"D2:D{len(rows)}", form.choices(recipe), hint)
    _drop_down(sheet, f"E2:E{len(rows)}", form.NATURAL_CHOICES)


def _drop_down(sheet: Worksheet, cells: str, choices: Sequence[str], hint: str = "") -> None:
    rule = DataValidation(
        type="list",
        formula1=f'"{",".join(choices)}"',
        allow_blank=True,
        showErrorMessage=True,
        error=f"Выберыце са спіса: {', '.join(choices)}.",
        showInputMessage=bool(hint),
        prompt=hint or None,
    )
    rule.add(cells)
    sheet.add_data_validation(rule)


def _fill_instructions(sheet: Worksheet, recipe: Recipe) -> None:
    sheet.column_dimensions["A"].width = _PAGE_WIDTH
    sheet.sheet_view.showGridLines = False
    for number, line in enumerate(form.instructions(recipe).splitlines(), 1):
        cell = sheet.cell(number, 1, line.removeprefix("# ") or None)
        cell.font = _TITLE if line.startswith("# ") else _PLAIN
        cell.alignment = _WRAPPED
        sheet.row_dimensions[number].height = _height(line, _PAGE_WIDTH)


def _height(text: str, width: int) -> int:
    """A row height that fits the wrapped text. Left to itself, LibreOffice shows one line."""
    lines = len(textwrap.wrap(text, int(width * _LETTERS_PER_DIGIT)))
    return min(max(lines, 1) * _LINE_HEIGHT + _PADDING, _MAX_HEIGHT)
