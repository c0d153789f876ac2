"""Converts a spreadsheet to CSV for the `python` tool, with values as they are stored and not as they are shown."""

import csv
import io
from collections.abc import Iterator

from lxml import etree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from .packages import Package
from .stray_cells import without_gaps

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_Merge = tuple[int, int, int]  # a merged cell's column, first row and last row


def as_csv(data: bytes) -> dict[str, str]:
    """Return each visible sheet as CSV, by the sheet's name. If there is only one sheet, its name is empty."""
    original = Package(data)
    data = original.with_parts(without_gaps(original))
    merges = _merges_in_opendocument(Package(data))
    sheets = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in (sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible):
            if text := _sheet_as_csv(workbook.get_sheet_by_name(name), merges.get(name, [])):
                sheets[name] = text
    except CalamineError:  # tools then get the text that the model does
        return {}
    return sheets if len(sheets) != 1 else {"": sheets.popitem()[1]}


def _sheet_as_csv(sheet: CalamineSheet, merges: list[_Merge]) -> str:
    """Leave out empty rows and columns, and repeat a merged cell in each of its rows."""
    top, left = sheet.start or (0, 0)
    rows = {number: row for number, row in enumerate(sheet.to_python(), top) if row.count("") < len(row)}
    merges = merges or [(start[1], start[0], end[0]) for start, end in sheet.merged_cell_ranges or ()]
    for column, first, last in merges:
        if first in rows and 0 <= column - left < len(rows[first]):
            for number in rows.keys() & range(first + 1, last + 1):
                rows[number][column - left] = rows[first][column - left]
    width = max(map(len, rows.values()), default=0)
    columns = [column for column in range(width) if any(row[column] != "" for row in rows.values())]
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows((_plain(row[column]) for column in columns) for row in rows.values())
    return out.getvalue()


def _plain(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _merges_in_opendocument(package: Package) -> dict[str, list[_Merge]]:
    """Return the merged cells by the name of their sheet. Calamine reports them only for Excel's formats."""
    if b"number-rows-spanned" not in package.read("content.xml"):
        return {}
    tables = package.xml("content.xml").iter(f"{_TABLE}table")
    return {table.get(f"{_TABLE}name", ""): list(_merges_in(table)) for table in tables}


def _merges_in(table: etree._Element) -> Iterator[_Merge]:
    number = 0
    for row in table.iter(f"{_TABLE}table-row"):
        column = 0
        for cell in row:
            if height := cell.get(f"{_TABLE}number-rows-spanned"):
                yield column, number, number + int(height) - 1
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        number += int(row.get(f"{_TABLE}number-rows-repeated", 1))
