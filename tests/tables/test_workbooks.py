"""Merged cells give their value, and a cell without a value is never taken for a blank."""

import zipfile

import openpyxl
import pytest
import xlwt

from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.read import read_table

ERRORS = ["#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"]
HEADER = ["id", "capacity", "note"]


def capacities(path):
    return read_numbers(read_table(path, "sites", ("id", "capacity")), "capacity", -1).tolist()


def xlsx(folder, rows, merges=(), edit=("", "")):
    """`edit` changes the sheet's XML to what another program writes."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(folder / "plain.xlsx")
    with (
        zipfile.ZipFile(folder / "plain.xlsx") as old,
        zipfile.ZipFile(folder / "t.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).decode().replace("<v></v>", "<v />").replace(*edit))
    return folder / "t.xlsx"


def ods(folder, *rows):
    def cell(it):
        if it.startswith("<"):
            return it
        return (
            f'<table:table-cell office:value-type="string"><text:p>{it}</text:p></table:table-cell>'
        )

    spaces = " ".join(
        f'xmlns:{it}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"'
        for it in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(folder / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="S">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return folder / "t.ods"


def test_merged_cells_under_a_merged_title_and_a_header_two_rows_high(tmp_path):
    rows = [["Capacity"], HEADER, [], ["a", 40], ["b"], ["c"], ["d"]]
    path = xlsx(tmp_path, rows, ["A1:C1", "A2:A3", "B2:B3", "B4:B6"])
    assert capacities(path) == [40, 40, 40, -1]


def test_a_value_merged_sideways(tmp_path):
    rows = [["id", "note", "capacity"], ["a", 40], ["b", None, 5]]
    assert capacities(xlsx(tmp_path, rows, ["B2:C2"])) == [40, 5]


@pytest.mark.parametrize("cell", [*ERRORS, "=2*20"])
def test_a_cell_without_a_value_is_named_only_where_it_is_read(tmp_path, cell):
    problem = "a formula with no saved value" if cell[0] == "=" else f"the error {cell}"
    with pytest.raises(InputError) as caught:
        capacities(xlsx(tmp_path, [HEADER, ["a", 1], ["b", cell]]))
    assert f"row 3, column 'capacity': cell B3 holds {problem}" in str(caught.value)
    assert capacities(xlsx(tmp_path, [HEADER, ["a", 1, cell], [None, None, cell]])) == [1]


def test_a_formula_gives_its_saved_value_but_not_a_placeholder(tmp_path):
    rows = [HEADER, ["a", "=2*20"]]
    assert capacities(xlsx(tmp_path, rows, edit=("<v />", "<v>40</v>"))) == [40]
    assert capacities(xlsx(tmp_path, rows, edit=('<c r="B2"', '<c r="B2" t="str"'))) == [-1]
    with pytest.raises(InputError, match="B2 holds a formula with no saved value"):
        capacities(xlsx(tmp_path, rows, edit=("<v />", "<v>0</v>")))


def test_an_error_of_a_later_excel(tmp_path):
    with pytest.raises(InputError, match="#SPILL!"):
        capacities(xlsx(tmp_path, [HEADER, ["a", "#N/A"]], edit=("#N/A", "#SPILL!")))


def test_an_error_that_was_saved_as_text(tmp_path):
    (tmp_path / "t.csv").write_text("id,capacity,note\n#1,3,#N/A\n#N/A,4,\n")
    with pytest.raises(InputError, match="row 3, column 'id': the cell holds the error #N/A"):
        capacities(tmp_path / "t.csv")


def test_opendocument(tmp_path):
    merged = '<table:table-cell table:number-rows-spanned="2"'
    merged += ' office:value-type="float" office:value="40"/>'
    covered = "<table:covered-table-cell/>"
    assert capacities(ods(tmp_path, HEADER, ["a", merged], ["b", covered], ["c"])) == [40, 40, -1]
    formula = '<table:table-cell table:formula="of:=1/0"'
    error = ' office:value-type="string" office:string-value="">'
    error += "<text:p>#DIV/0!</text:p></table:table-cell>"
    for cell, problem in ((formula + "/>", "a formula"), (formula + error, "the error #DIV/0!")):
        with pytest.raises(InputError, match=f"B3 holds {problem}"):
            capacities(ods(tmp_path, HEADER, ["a", "1"], ["b", cell]))


def test_excel_97(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for row, name in enumerate(["id", "a", "b", "c"]):
        sheet.write(row, 0, name)
    sheet.write(0, 1, "capacity")
    sheet.write_merge(1, 2, 1, 1, 40)
    book.save(tmp_path / "t.xls")
    assert capacities(tmp_path / "t.xls") == [40, 40, -1]
    sheet.row(3).set_cell_error(1, "#DIV/0!")
    book.save(tmp_path / "t.xls")
    with pytest.raises(InputError, match="B4 holds the error #DIV/0!"):
        capacities(tmp_path / "t.xls")
