"""Closes the gap between a sheet's table and a stray cell far from it.

The spreadsheet readers set aside memory for every place in between, so one keystroke can make a small file unreadable.
"""

import re
from bisect import bisect_right
from string import ascii_uppercase

from lxml import etree

from .packages import Package

_EMPTY_PLACES = 200_000  # of a sheet, which the readers can bear
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*+(?<!/)>')
_ADDRESS = re.compile(r"([A-Z]+)(\d+)")
_EMPTY_ROWS = re.compile(  # in OpenDocument
    rb'(?<=table:number-rows-repeated=")\d{3,}(?="[^>]*+>(?:<table:table-cell(?![^>]*value)[^>]*/>)*+</table:table-row>)'
)


def without_gaps(package: Package) -> dict[str, bytes]:
    """Return the parts of a spreadsheet that have to be replaced, by their paths."""
    replaced = {}
    for _, path in package.visible_sheets():
        rows, columns = _in_use(package.read(path))
        if rows and rows[-1] * columns[-1] - len(rows) * len(columns) > _EMPTY_PLACES:
            replaced[path] = etree.tostring(_moved_together(package.xml(path), rows, columns))
    content, gaps = _EMPTY_ROWS.subn(b"1", package.read("content.xml"))
    return replaced | ({"content.xml": content} if gaps else {})


def _in_use(sheet: bytes) -> tuple[list[int], list[int]]:
    """Return the numbers of the rows and of the columns that hold anything, in order."""
    rows, columns = set(), set()
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        rows.add(cell[2])
    return sorted(map(int, rows)), sorted(_column_number(letters.decode()) for letters in columns)


def _moved_together(sheet: etree._Element, rows: list[int], columns: list[int]) -> etree._Element:
    def moved(address: re.Match[str]) -> str:
        column = bisect_right(columns, _column_number(address[1]))
        return f"{_column_letters(max(1, column))}{max(1, bisect_right(rows, int(address[2])))}"

    for cell in sheet.findall(".//{*}c"):
        if not len(cell):
            _remove(cell)
        elif address := cell.get("r"):
            cell.set("r", _ADDRESS.sub(moved, address))
    for row in sheet.findall("{*}sheetData/{*}row"):
        if not len(row):
            _remove(row)
        elif number := row.get("r"):
            row.set("r", str(bisect_right(rows, int(number))))
    for merged in sheet.findall(".//{*}mergeCell"):
        start = _ADDRESS.match(area := merged.get("ref", ""))
        if start and _has(rows, int(start[2])) and _has(columns, _column_number(start[1])):
            merged.set("ref", _ADDRESS.sub(moved, area))
        else:
            _remove(merged)
    for span in sheet.findall("{*}cols/{*}col"):  # which says whether they are hidden
        span.set("min", str(bisect_right(columns, int(span.get("min", 1)) - 1) + 1))
        span.set("max", str(bisect_right(columns, int(span.get("max", 1)))))
    return sheet


def _has(numbers: list[int], number: int) -> bool:
    return numbers[bisect_right(numbers, number) - 1] == number


def _remove(element: etree._Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def _column_number(letters: str) -> int:
    return _column_number(letters[:-1]) * 26 + ascii_uppercase.index(letters[-1]) + 1 if letters else 0


def _column_letters(number: int) -> str:
    return _column_letters((number - 1) // 26) + ascii_uppercase[(number - 1) % 26] if number else ""
