"""Reads a web page's table as the names of its columns and its rows, with every merged cell in its place."""

from lxml.html import Element, HtmlElement

from .main_content import words_of

_MOST_COLUMNS = 100  # that one cell may span

Row = list[HtmlElement]


def head_and_body(table: HtmlElement) -> tuple[list[str], list[Row]]:
    """Return a name for each column, made of all rows of the table's head, and the other rows."""
    rows = (list(row.iterchildren("th", "td")) for row in table.iter("tr") if next(row.iterancestors("table")) is table)
    grid = _grid([row for row in rows if row])
    height = next((number for number, row in enumerate(grid) if not _is_head(row)), 1)
    columns = range(max(map(len, grid), default=0))
    names = [dict.fromkeys(words_of(row[column]) for row in grid[:height] if column < len(row)) for column in columns]
    return [" ".join(filter(None, name)) for name in names], grid[height:]


def _grid(rows: list[Row]) -> list[Row]:
    """Give a merged cell to each of its rows. Of its columns the first has it, or all if it names them."""
    grid: list[Row] = []
    hanging: dict[int, tuple[HtmlElement, int]] = {}  # by column: a cell from above, and its last row

    def fill(row: Row) -> None:
        while len(row) in hanging and hanging[len(row)][1] >= len(grid):
            row.append(hanging[len(row)][0])

    for cells in rows:
        row: Row = []
        for cell in cells:
            fill(row)
            beside = cell if cell.tag == "th" and len(cells) > 1 else Element("td")
            for column in range(min(_span(cell, "colspan"), _MOST_COLUMNS)):
                row.append(beside if column else cell)
                hanging[len(row) - 1] = (row[-1], len(grid) + _span(cell, "rowspan") - 1)
        fill(row)
        grid.append(row)
    return grid


def _span(cell: HtmlElement, name: str) -> int:
    span = cell.get(name, "").strip()
    return max(int(span[:6]), 1) if span.isdecimal() else 1


def _is_head(row: Row) -> bool:
    return any(cell.tag == "th" for cell in row) and all(cell.tag == "th" or not words_of(cell) for cell in row)
