"""The sheets of a workbook as rows of cells, with their merged ranges and their error cells.

Calamine reads the values. It gives a blank for an error and for a formula that was never
calculated, so those cells are looked for separately.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.table import header_key

_UNSAVED = (
    "a formula with no saved value. Open the file in a spreadsheet program, recalculate it "
    "and save it"
)
_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|<(\w+:)?f[ >/]""")
_NEVER_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


class Merge(NamedTuple):
    """Rows and columns count from 0, and the last of each is included."""

    top: int
    left: int
    bottom: int
    right: int


class BadCell(NamedTuple):
    """A cell that holds no value, though it is not blank."""

    row: int
    column: int
    content: str

    @property
    def address(self) -> str:
        letters, number = "", self.column + 1
        while number:
            number, letter = divmod(number - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.row + 1}"


class Worksheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    merges: list[Merge]


def error_value(text: str | None) -> str:
    return f"the error {text or '#N/A'}. Correct it or clear it"


def read_sheets(data: bytes, label: str, name: str) -> list[Worksheet]:
    """The sheet that is called `name` or, if there is none, every sheet that has cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = []
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            is_ods = _is_ods(data)  # whose merged ranges calamine does not read
            named = [title for title in book.sheet_names if header_key(title) == header_key(name)]
            for title in named or book.sheet_names:
                sheet = book.get_sheet_by_name(title, load_merged_cells=not is_ods)
                ranges = () if is_ods else sheet.merged_cell_ranges or ()
                merges = [Merge(*first, *last) for first, last in ranges]
                sheets.append(Worksheet(title, sheet.to_python(skip_empty_area=False), merges))
    except CalamineError as error:
        raise InputError(f"{label} cannot be read as a spreadsheet: {error}.") from error
    return [sheet for sheet in sheets if sheet.rows]


def with_bad_cells(sheet: Worksheet, data: bytes) -> Worksheet:
    """The sheet with a `BadCell` in the place of each, and with all its merged ranges."""
    merges = list(sheet.merges)
    if data.startswith(_XLS_SIGNATURE):
        bad = list(_scan_xls(data, sheet.name))
    else:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if _is_ods(data):
                found = list(_scan_ods(archive, sheet.name))
                merges += [each for each in found if isinstance(each, Merge)]
                bad = [each for each in found if isinstance(each, BadCell)]
            else:
                bad = list(_scan_xlsx(archive, sheet.name))
    width = len(sheet.rows[0])
    # A range that is merged down whole columns must not make a million rows.
    bottoms = [merge.bottom for merge in merges if merge.bottom < 2 * len(sheet.rows) + 1000]
    height = 1 + max([-1, *bottoms, *(cell.row for cell in bad)])
    rows = sheet.rows + [[""] * width for _ in range(height - len(sheet.rows))]
    for cell in bad:
        if cell.column < width:
            rows[cell.row][cell.column] = cell
    return Worksheet(sheet.name, rows, merges)


def _is_ods(data: bytes) -> bool:
    if data.startswith(_XLS_SIGNATURE):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return "content.xml" in archive.namelist()


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    """Without their namespaces, which differ between versions of a format."""
    return {key.rpartition("}")[2]: value for key, value in element.attrib.items()}


def _scan_xls(data: bytes, title: str) -> Iterator[BadCell]:
    import xlrd

    with xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), on_demand=True) as book:
        sheet = book.sheet_by_name(title)
        for row in range(sheet.nrows):
            for column, kind in enumerate(sheet.row_types(row)):
                if kind == xlrd.XL_CELL_ERROR:
                    text = xlrd.error_text_from_code.get(sheet.cell_value(row, column))
                    yield BadCell(row, column, error_value(text))


def _scan_xlsx(archive: zipfile.ZipFile, title: str) -> Iterator[BadCell]:
    book = archive.read("xl/workbook.xml")
    sheets = map(_attributes, ElementTree.fromstring(book).iterfind(".//{*}sheet"))
    link = next(sheet["id"] for sheet in sheets if sheet["name"] == title)
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not _ERROR_OR_FORMULA.search(content):
        return
    # XlsxWriter saves 0 for every formula, and marks the workbook as still to be calculated.
    unsaved = ("", "0") if _NEVER_CALCULATED.search(book) else ("",)
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            column = _column_number(cell.get("r", "")) if "r" in cell.attrib else column + 1
            kind, value = cell.get("t"), cell.findtext("{*}v")
            is_text = kind == "inlineStr" or (kind == "str" and value is not None)
            if kind == "e":
                yield BadCell(row, column, error_value(value))
            elif cell.find("{*}f") is not None and not is_text and (value or "") in unsaved:
                yield BadCell(row, column, _UNSAVED)
        element.clear()


def _column_number(address: str) -> int:
    number = 0
    for letter in address.rstrip("0123456789").upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _scan_ods(archive: zipfile.ZipFile, title: str) -> Iterator[BadCell | Merge]:
    tables = ElementTree.fromstring(archive.read("content.xml")).iterfind(".//{*}table")
    table = next(each for each in tables if _attributes(each).get("name") == title)
    row = 0
    for line in table.iterfind(".//{*}table-row"):
        column = 0
        for cell in line:
            given = _attributes(cell)
            down, across = (int(given.get(f"number-{it}-spanned", 1)) for it in ("rows", "columns"))
            repeats = int(given.get("number-columns-repeated", 1))
            if down * across > 1:
                yield Merge(row, column, row + down - 1, column + across - 1)
            if content := _ods_fault(cell):
                yield from (BadCell(row, column + step, content) for step in range(repeats))
            column += repeats
        row += int(_attributes(line).get("number-rows-repeated", 1))


def _ods_fault(cell: ElementTree.Element) -> str | None:
    kinds = [value for key, value in cell.attrib.items() if key.endswith("}value-type")]
    shown, is_formula = cell.findtext("{*}p"), "formula" in _attributes(cell)
    if "error" in kinds or (is_formula and re.fullmatch(r"#\S+[!?]|#N/A|Err:\d+", shown or "")):
        return error_value(shown)
    return _UNSAVED if is_formula and not kinds and shown is None else None
