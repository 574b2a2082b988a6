"""Tables as people save them give the clean result, or a message that names the cause."""

import datetime as dt
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from mitlp_opt.core import memory
from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.ids import MISSING, IdIndex, read_items
from mitlp_opt.tables.numbers import read_flags, read_numbers
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.times import read_times

KNOWN = ("id", "length", "oneway", "depart", "x")
CLEAN = "id,length,oneway,depart\n007,1250.5,yes,07:30\n7,3,no,19:05:30\nNA,0.25,no,00:00\n"
CLEAN += "Café Zürich,4,yes,12:00\n"
EXPECTED = (
    ["007", "7", "NA", "Café Zürich"],
    [1250.5, 3, 0.25, 4],
    [True, False, False, True],
    [450, 1145.5, 0, 720],
)


def contents(source):
    table = read_table(source, "roads", KNOWN)
    ids = IdIndex.listed(table, "road")
    return (
        ids.names()[ids.look_up(table, "id")].tolist(),
        read_numbers(table, "length").tolist(),
        read_flags(table, "oneway").tolist(),
        read_times(table, "depart").tolist(),
    )


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def one_column(name, cells):
    return read_table([{name: cell} for cell in cells], "t", KNOWN)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("depart", "depart,note"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
        CLEAN.replace("1250.5", '"1,250.5"'),
        CLEAN.replace(",yes", ', "yes"'),
        CLEAN.replace("id,length,oneway", " ID ,Length,One Way"),
        'Roads, by "id"\nexported today\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    ],
)
def test_text_files(saved, content):
    assert contents(saved(content)) == EXPECTED


def test_gzip_parquet_and_frames(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN), dtype={"id": str}, keep_default_na=False)
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (
        saved(gzip.compress(CLEAN.encode()), "t.CSV.gz"),
        tmp_path / "t.parquet",
        frame,
        frame.astype(object),
        frame.astype("category"),
        frame.convert_dtypes(),
        frame.set_index("id"),
        frame.assign(id=["007", 7, "NA", "Café Zürich"], oneway=[1, 0, None, True]),
        frame.to_dict("records"),
    ):
        assert contents(source) == EXPECTED


def test_a_spreadsheet_with_a_cover_sheet_a_title_and_typed_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in (
        ["Survey"],
        [],
        [None, "Id", "Length", "One-way", "Depart"],
        [None, "007", 1250.5, True, dt.time(7, 30)],
        [None, 7.0, "3", False, dt.datetime(2024, 1, 2, 19, 5, 30)],
        [],
        [None, "NA", 0.25, None, dt.datetime(2024, 1, 2)],
        [None, "Café Zürich", 4, 1, "12:00"],
    ):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert contents(tmp_path / "t.xlsx") == EXPECTED
    book.copy_worksheet(sheet)["C7"] = "far"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="could both be the table"):
        contents(tmp_path / "t.xlsx")
    book["Data Copy"].title = "Roads"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="row 7, column 'length': 'far'"):
        contents(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.25", "", r"roads \(t.csv\), row 4, column 'length': the cell is blank"),
        ("0.25", "inf", "row 4, column 'length': 'inf' is not a finite number"),
        ("0.25", "nan", "row 4, column 'length': 'nan' is not a finite number"),
        ("NA,0.25", "\n\nNA,2 km", "row 6, column 'length': '2 km' is not a finite number"),
        ("0.25", '"0,25"', "row 4, column 'length': '0,25' does not fit"),
        ("0.25", "0,25", "row 4: there are 5 cells under 4 headers"),
        ("00:00", '"00:00', "row 4: a quote is misplaced or unclosed"),
        ("NA", "7", "row 4, column 'id': '7' is already the id of row 3"),
        ("3,no", "3,-1", "row 3, column 'oneway': '-1' is neither yes nor no"),
        ("oneway", "Length", "both mean 'length'"),
        ("length", "lenght", "no column 'length'. Did you mean 'lenght'"),
        ("id,length,oneway,depart\n", "", "no row near the top names its columns"),
    ],
)
def test_faults_are_named(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        contents(saved(CLEAN.replace(old, new)))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx", "t.shp"])
def test_a_file_that_is_not_what_its_name_says(saved, name):
    with pytest.raises(InputError, match=name):
        contents(saved(CLEAN, name))


@pytest.mark.parametrize(
    ("content", "length"),
    [
        ("length,x\n1.250,3", 1.25),
        ("length;x\n1.250;3,5", 1250),
        ("length;x\n1.250;3.5", 1.25),
        ("length;x\n1,250;3,5", 1.25),
        ("length;x\n1 250;3", 1250),
        ('length,x\n"1,250",3.5', 1250),
        ("length;x\n1.250;3", None),
        ("length;x\n1,250;3", None),
        ('length,x\n"1,250",3', None),
    ],
)
def test_a_mark_before_three_digits_is_settled_by_other_numbers_or_refused(saved, content, length):
    table = read_table(saved(content), "t", KNOWN)
    if length is None:
        with pytest.raises(InputError, match=r"row 2, column 'length': .* is ambiguous"):
            read_numbers(table, "length")
    else:
        assert read_numbers(table, "length").tolist() == [length]


@pytest.mark.parametrize(
    "cell",
    [
        *("19:05", "19:05:00.000", "7:05 PM", "7:05p.m.", "7:05\u202fPM", "19h05", "19:05 Uhr"),
        *("2024-03-01T19:05:00Z", "2024-03-01 19:05:00-05:00", "20240301T190500", "T1905"),
        *("01/03/2024 19:05", "1.3.24 19:05", "Mar 1, 2024 7:05 PM", "01-Mar-2024 19:05"),
        dt.time(19, 5),
        dt.timedelta(hours=19, minutes=5),
        dt.datetime(1960, 3, 1, 19, 5),
        pd.Timestamp("2024-03-01 19:05", tz="Asia/Tokyo"),
    ],
)
def test_the_clock_time_as_written_counts(cell):
    for source in ([{"depart": cell}], pd.DataFrame({"depart": [cell]})):
        assert read_times(read_table(source, "t", KNOWN), "depart").tolist() == [1145]


def test_noon_and_midnight():
    table = one_column("depart", ["12 am", "12:30 AM", "12 pm", "24:00"])
    assert read_times(table, "depart").tolist() == [0, 30, 720, 0]


@pytest.mark.parametrize(
    "cell", ["7", 7, 0.3125, "7.30", "730", "25:00", "07:60", "13 pm", "2024-03-01", "07:00-09:00"]
)
def test_a_doubtful_time_is_refused(cell):
    with pytest.raises(InputError, match=r"row 2, column 'depart': .* is not a time of day"):
        read_times(one_column("depart", ["07:00", cell]), "depart")


@pytest.mark.parametrize("far", [9, 10**17])
def test_numbers_find_only_the_ids_that_they_spell(far):
    ids = IdIndex.listed(one_column("id", ["007", "7", "-2", "a", far]), "node")
    found = ids.find(one_column("id", [7, far, -2, 8, -3, far + 1] * 3).column("id"))[:6]
    assert ids.names()[found[:3]].tolist() == ["7", str(far), "-2"]
    assert found[3:].tolist() == [MISSING] * 3


def test_an_id_that_passed_through_floating_point_still_matches():
    ids = IdIndex.listed(one_column("id", ["7", "8.0", "9", "9.0"]), "node")
    assert ids.look_up(one_column("id", ["7.0", "8", "9.0", "9"]), "id").tolist() == [0, 1, 3, 2]
    assert ids.look_up(one_column("id", [7.0, 9.0]), "id").tolist() == [0, 2]
    with pytest.raises(InputError, match="too long a number"):
        ids.look_up(one_column("id", [1.2345678901234567e17]), "id")


@pytest.mark.parametrize(
    "cell", ["1 2  x", "[1, 2, 'x']", [1, 2.0, "x"], np.array(["1", "2", "x"])]
)
def test_lists(cell):
    frame = pd.DataFrame({"x": [cell, None, "4"]})
    items = read_items(read_table(frame, "t", KNOWN), "x")
    assert (items.start.tolist(), items.cells.to_pylist()) == ([0, 3, 3, 4], ["1", "2", "x", "4"])


def test_a_table_too_large_for_the_memory_is_refused_before_it_is_read(tmp_path, monkeypatch):
    pd.DataFrame({"x": [[1] * 500] * 200}).to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**6)
    with pytest.raises(InputError, match=r"100,000 values of t .* needs about"):
        read_table(tmp_path / "t.parquet", "t", KNOWN)


def test_a_short_chinese_name_among_numbers_is_not_taken_for_another_encoding(saved):
    content = "id,lon,lat,capacity\n背绢既拌背绢,-73.9851,40.7505,1200\nB,-73.9751,40.7506,30\n"
    assert read_table(saved(content), "t", KNOWN).column("id")[0].as_py() == "背绢既拌背绢"


def test_ids_that_look_alike_match():
    ids = IdIndex.listed(one_column("id", ["A", "Caf\u00e9 B"]), "site")
    assert ids.look_up(one_column("id", ["Cafe\u0301\u00a0B"]), "id").tolist() == [1]


@pytest.mark.parametrize("dtype", ["uint8", "uint64", "int16", "Int64", "float32"])
def test_ids_of_any_numeric_type(dtype):
    ids = IdIndex.listed(one_column("id", [-1, 3, 20]), "node")
    table = read_table(pd.DataFrame({"id": [3, 20]}, dtype=dtype), "t", KNOWN)
    assert ids.look_up(table, "id").tolist() == [2, 1]


def test_one_decimal_comma_does_not_turn_other_numbers_into_thousands():
    with pytest.raises(InputError, match=r"row 1, column 'length': '1\.234' does not fit"):
        read_numbers(one_column("length", [1.234, "2,5"]), "length")


def test_times_of_several_zones_keep_their_own_clocks():
    cells = [dt.datetime.fromisoformat(f"2024-03-01T07:00{zone}") for zone in ("+01:00", "-05:00")]
    table = read_table(pd.DataFrame({"depart": cells}), "t", KNOWN)
    assert read_times(table, "depart").tolist() == [420, 420]


def test_arrows_threads_are_not_lent_pythons_memory(tmp_path, monkeypatch):
    """They could abort a process that exits just after reading, about once in 150 runs."""
    lent, reader = [], pa.BufferReader
    monkeypatch.setattr(pa, "BufferReader", lambda data: lent.append(data) or reader(data))
    (tmp_path / "a.csv").write_text(CLEAN, "utf-8")
    assert read_table(tmp_path / "a.csv", "a", KNOWN).rows == 4
    assert [data.is_mutable for data in lent] == [True]  # a view of bytes is not


def test_numbers_as_accountants_and_east_asian_keyboards_write_them():
    table = one_column("x", ["(7.25)", "7.25-", "\uff17\uff0e\uff15", "\u200b3"])
    assert read_numbers(table, "x").tolist() == [-7.25, -7.25, 7.5, 3]
