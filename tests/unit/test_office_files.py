"""Merged cells, stray cells and numbered headings in Office files."""

import io
import zipfile

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from bot.parsing.worker.uploads import read_upload


def read(document):
    document.save(out := io.BytesIO())
    return read_bytes(out.getvalue())


def read_bytes(data):
    (reading,) = read_upload(data, "file", characters=10**6, room_for_tools=10**6)
    return reading


def rows_of(reading):
    lines = (line for line in reading.text.splitlines() if line.startswith("|") and line.strip("|- "))
    return [line[2:-2].split(" | ") for line in lines]


def workbook(cells, *merged):
    book = openpyxl.Workbook()
    for address, value in cells.items():
        book.active[address] = value
    for area in merged:
        book.active.merge_cells(area)
    return book


SALES = {"B3": "Shop", "C3": "Mugs", "B4": "Harbour", "C4": 5, "C5": 7, "B6": "Hill", "C6": 2, "C7": 0}
SALES_ROWS = [["Shop", "Mugs"], ["Harbour", "5"], ["Harbour", "7"], ["Hill", "2"], ["", "0"]]


def test_a_merged_cell_stands_in_each_of_its_rows_and_an_empty_one_stays_empty():
    reading = read(workbook(SALES, "B4:B5"))
    assert rows_of(reading) == SALES_ROWS
    assert reading.whole[""].splitlines() == [",".join(row) for row in SALES_ROWS]


def test_a_title_that_is_merged_over_a_block_stands_once():
    reading = read(workbook(SALES | {"B1": "Sales"}, "B1:C2", "B4:B5"))
    assert rows_of(reading) == [["Sales", ""], *SALES_ROWS] and reading.whole[""].count("Sales") == 1


@pytest.mark.parametrize("stray", ["H40", "H50000", "H1048576", "XFD9", "XFD1048576"])
def test_a_stray_cell_adds_one_row_and_one_column(stray):
    reading = read(workbook(SALES | {stray: "x"}, "B4:B5"))
    expected = [*([*row, ""] for row in SALES_ROWS), ["", "", "x"]]
    assert rows_of(reading) == expected and len(reading.text.splitlines()) <= len(expected) + 2
    assert reading.whole[""].splitlines() == [",".join(row) for row in expected]


def test_what_is_hidden_stays_hidden_when_a_gap_is_closed():
    book = workbook(SALES | {"E4": "cost", "H1048576": "x"})
    book.active.column_dimensions["E"].hidden = True
    book.active.column_dimensions["G"].hidden = True
    book.active.row_dimensions[6].hidden = True
    assert {cell for row in rows_of(read(book)) for cell in row} == {"Shop", "Mugs", "Harbour", "5", "7", "0", "x", ""}


def test_an_opendocument_sheet_has_its_merged_and_stray_cells_read_too():
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    def row(*cells, more=""):
        return f"<table:table-row {more}>{''.join(cells)}</table:table-row>"

    rows = [
        row(cell("Harbour", 'table:number-rows-spanned="2"'), cell("a")),
        row("<table:covered-table-cell/>", cell("b")),
        row('<table:table-cell table:number-columns-repeated="2"/>', more='table:number-rows-repeated="1048573"'),
        row(cell("x")),
    ]
    names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    table = f'<office:spreadsheet><table:table table:name="S">{"".join(rows)}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(out := io.BytesIO(), "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        package.writestr("META-INF/manifest.xml", "<manifest/>")
        package.writestr(
            "content.xml",
            f"<office:document-content {names}><office:body>{table}</office:body></office:document-content>",
        )
    reading = read_bytes(out.getvalue())
    assert rows_of(reading) == [["Harbour", "a"], ["Harbour", "b"], ["x", ""]]
    assert reading.whole == {"": "Harbour,a\nHarbour,b\nx,\n"}


def test_a_merged_cell_of_a_word_table_stands_in_each_of_its_rows():
    document = docx.Document()
    document.add_table(2, 2)  # which is empty, and so gives no table in Markdown
    document.add_paragraph("Hours")
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "Mon | Tue"
    table.cell(0, 1).text, table.cell(1, 1).text = "early", "late"
    assert rows_of(read(document)) == [[r"Mon \| Tue", "early"], [r"Mon \| Tue", "late"]]


def numbered(list_id, level):
    return parse_xml(f'<w:numPr {nsdecls("w")}><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>')


def test_headings_have_the_numbers_that_word_shows():
    document = docx.Document()
    numbering = document.part.numbering_part.element
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt w:val="decimal"/><w:lvlText w:val="{form}"/></w:lvl>'
        for n, form in enumerate(["%1", "%1.%2", "%1.%2.%3"])
    )
    numbering.insert(0, parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="70">{levels}</w:abstractNum>'))
    outline, pasted = (numbering.add_num(70).numId for _ in range(2))
    numbering[0][2].insert(2, parse_xml(f'<w:pStyle {nsdecls("w")} w:val="Heading4"/>'))
    document.styles["Heading 4"].element.pPr.append(numbered(outline, 0))
    for level in range(3):
        document.styles[f"Heading {level + 1}"].element.pPr.append(numbered(outline, level))
    for level in (1, 2, 2, 3, 1, 3, 2):
        document.add_heading("Title", level)
    document.add_heading("Tied", 4)
    document.add_heading("Pasted", 1)._p.pPr.append(numbered(pasted, 0))
    document.add_heading("Index", 1)._p.pPr.append(numbered(0, 0))
    numbers = [line.split()[1] for line in read(document).text.splitlines() if line]
    assert numbers == ["1", "1.1", "1.2", "1.2.1", "2", "2.1.1", "2.2", "2.2.1", "3", "Index"]
