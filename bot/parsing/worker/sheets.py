"""Converts a spreadsheet to CSV for the `python` tool, with values as they are stored and not as they are shown."""

import csv
import io

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum


def as_csv(data: bytes) -> dict[str, str]:
    """Return each visible sheet as CSV, by the sheet's name. If there is only one sheet, its name is empty."""
    sheets = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in workbook.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible and (
                rows := workbook.get_sheet_by_name(sheet.name).to_python()
            ):
                out = io.StringIO()
                csv.writer(out, lineterminator="\n").writerows(map(_plain, row) for row in rows)
                sheets[sheet.name] = out.getvalue()
    except CalamineError:  # tools then get the text that the model does
        return {}
    return sheets if len(sheets) != 1 else {"": sheets.popitem()[1]}


def _plain(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
