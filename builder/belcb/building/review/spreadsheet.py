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
# A width counts digits, and Cyrillic letters are wider. Heights are in points.
_LETTERS_PER_DIGIT, _LINE_HEIGHT, _PADDING, _MAX_HEIGHT = 0.85, 15, 5, 409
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
    rows = (
        [e.id, not_a_formula(e.premise), not_a_formula(e.hypothesis), "", "", ""] for e in entries
    )
    csv.writer(text).writerows([form.HEADINGS.values(), *rows])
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


def read_sheet(path: Path) -> list[form.Returned]:
    """Columns are found by their Belarusian or English headings.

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
        cells, unread = {name: row[name] for name in form.HEADINGS}, []
        for heading, value in row.others.items():
            first = "".join(words(heading)[:1])
            names = [n for n in ("natural", "comment") if first in (n, form.HEADINGS[n].lower())]
            if names and not cells[names[0]]:
                cells[names[0]] = str(value).strip()
            else:
                unread.append(heading)
        returned.append(form.Returned(row.where, **cells, unread=tuple(unread)))
    return returned


def _fill_items(sheet: Worksheet, entries: Sequence[SheetItem], recipe: Recipe) -> None:
    sheet.title = "Заданні"
    rows = [list(form.HEADINGS.values())]
    rows += ([e.id, e.premise, e.hypothesis, "", "", ""] for e in entries)
    for number, texts in enumerate(rows, 1):
        heights = (_height(texts[1], _WIDTHS["B"]), _height(texts[2], _WIDTHS["C"]))
        sheet.row_dimensions[number].height = max(heights)
        for column, text in enumerate(texts, 1):
            cell = sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub(" ", text) or None)
            cell.font, cell.alignment, cell.border = _PLAIN, _WRAPPED, _BORDER
            if text:
                # The type keeps it text in the file, and the prefix when someone edits the cell.
                cell.data_type, cell.quotePrefix = "s", not_a_formula(text) != text
            else:
                cell.fill, cell.number_format = _ANSWER_FILL, "@"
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
        cell.font, cell.alignment = _TITLE if line.startswith("# ") else _PLAIN, _WRAPPED
        sheet.row_dimensions[number].height = _height(line, _PAGE_WIDTH)


def _height(text: str, width: int) -> int:
    """LibreOffice does not fit rows to their wrapped text on opening: it shows the first line."""
    lines = len(textwrap.wrap(text, int(width * _LETTERS_PER_DIGIT)))
    return min(max(lines, 1) * _LINE_HEIGHT + _PADDING, _MAX_HEIGHT)
