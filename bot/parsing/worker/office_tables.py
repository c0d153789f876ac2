"""Tidies the tables in anydoc's Markdown: empty rows and columns go, and a merged cell stands in each of its rows."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import anydoc

_TABLE = re.compile(r"^(\|.*\|)\n\|(?: --- \|)+((?:\n\|.*\|)*+)$", re.MULTILINE)
_CELL_BORDER = re.compile(r"(?<= )\|(?= |$)")  # a bar within a cell has a backslash before it


def tidy_tables(markdown: str, blocks: Iterable[anydoc.Block]) -> str:
    """Tidy each table. `blocks` are those of the same document, and they alone say which cells are merged."""
    tables = [block.table for block in blocks if block.table]

    def tidy(found: re.Match[str]) -> str:
        header, *body = ([cell.strip() for cell in _CELL_BORDER.split(line[1:])[:-1]] for line in _lines(found))
        filled = [row for row in body if any(row)]  # before merged cells are repeated, which would add rows
        for number, table in enumerate(tables):
            rows = [header, *body] if table.header_rows else body
            if _is_the_same(table, rows):
                _repeat_merged_cells(table, rows)
                del tables[: number + 1]
                break
        return _as_markdown(header, filled)

    return _TABLE.sub(tidy, markdown)


def has_empty_cells(markdown: str) -> bool:
    """Tell whether a table has an empty cell below its first line, which is how a merged cell's later rows look."""
    return any("|  |" in table[2] for table in _TABLE.finditer(markdown))


def _lines(table: re.Match[str]) -> list[str]:
    return (table[1] + table[2]).split("\n")


def _is_the_same(table: anydoc.Table, rows: Sequence[list[str]]) -> bool:
    """Tell whether the rows were made from this table. Not every table of a document becomes one in Markdown."""
    return len(rows) <= len(table.grid) and all(
        column < len(slots) and (cell := slots[column].cell) is not None and bool(cell.blocks)
        for row, slots in zip(rows, table.grid, strict=False)
        for column, text in enumerate(row)
        if text
    )


def _repeat_merged_cells(table: anydoc.Table, rows: Sequence[list[str]]) -> None:
    for row, slots in zip(rows, table.grid, strict=False):
        for column, slot in enumerate(slots[: len(row)]):
            if slot.origin_col == column and slot.origin_row is not None:
                row[column] = rows[slot.origin_row][column]


def _as_markdown(header: list[str], body: list[list[str]]) -> str:
    columns = [column for column in zip_longest(header, *body, fillvalue="") if any(column)]
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    return "\n".join([lines[0], "|" + " --- |" * len(columns), *lines[1:]]) if lines else ""
