"""Archives, folders, files without a header, and Parquet as other programs write it."""

import bz2
import datetime as dt
import lzma
import uuid
import zipfile
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.ids import as_text
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.times import read_times, read_timestamps


def cells(source, known=("id", "x"), **options):
    table = read_table(source, "sites", known, **options)
    return {name: as_text(column).to_pylist() for name, column in table.columns.items()}


def test_packed_files(tmp_path):
    text = b"id,x\na,1\n"
    (tmp_path / "t.csv.bz2").write_bytes(bz2.compress(text))
    (tmp_path / "t.csv.xz").write_bytes(lzma.compress(text))
    for name, members in {
        "mac.zip": {"data/t.csv": text, "__MACOSX/data/._t.csv": b"\0", "README.txt": b"Hello"},
        "city.zip": {"Sites.csv": text, "nodes.csv": b"id,x\nb,2\n"},
        "parquet.zip": {"t.parquet": pd.DataFrame({"id": ["a"], "x": [1]}).to_parquet()},
    }.items():
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
    for path in tmp_path.iterdir():
        assert cells(path) == {"id": ["a"], "x": ["1"]}


def test_several_files_are_one_table_and_errors_name_the_file(tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        cells(tmp_path)
    pd.DataFrame({"id": [7], "x": [1.5]}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("X;ID\n2;b\nfar;c\n")
    (tmp_path / "empty.csv").write_text("id,x\n")
    for source in (tmp_path, sorted(tmp_path.iterdir())):
        assert cells(source) == {"id": ["7", "b", "c"], "x": ["1.5", "2", "far"]}
        table = read_table(source, "sites", ["x"])
        assert table.file_names().to_pylist() == ["a.parquet", "b.csv", "b.csv"]
        with pytest.raises(InputError, match=r"row 3 of b\.csv, column 'x': 'far'"):
            read_numbers(table, "x")
    (tmp_path / "c.csv").write_text("id\nd\n")
    with pytest.raises(InputError, match=r"has a column 'x' and sites \(c.csv\) has none"):
        cells(tmp_path)


def test_a_partitioned_parquet_folder(tmp_path):
    pq.write_to_dataset(pa.table({"id": ["a b", "c"], "x": [1, 2]}), tmp_path / "t.parquet", ["id"])
    (tmp_path / "t.parquet" / "_SUCCESS").touch()
    assert cells(tmp_path / "t.parquet") == {"id": ["a b", "c"], "x": ["1", "2"]}


@pytest.mark.parametrize("top", ["", "Export\n\n", "wer,wann,wo\n", "id,when,x\n"])
@pytest.mark.parametrize("separator", ",;\t")
def test_columns_by_position(tmp_path, top, separator):
    (tmp_path / "t.txt").write_text(f"{top}1,2,3\n4,5,6\n".replace(",", separator))
    found = cells(tmp_path / "t.txt", ("id", "x", "2", "3"), by_position=True)
    assert (found["2"], found["3"]) == (["2", "5"], ["3", "6"])


def test_fifty_thousand_columns_and_a_very_long_cell(tmp_path):
    others = ",".join(f"column{number}" for number in range(50_001))
    (tmp_path / "t.csv").write_text(f"id,{others},x\n{'a' * 200_000},{'0,' * 50_001}7\n")
    assert cells(tmp_path / "t.csv") == {"id": ["a" * 200_000], "x": ["7"]}


@pytest.mark.parametrize(
    ("index", "ids"),
    [
        (pd.RangeIndex(10, 13, name="id"), ["10", "11", "12"]),
        (pd.RangeIndex(3, name="ID"), ["0", "1", "2"]),
        (pd.RangeIndex(10, 13), ["10", "11", "12"]),
        (pd.Index([10, 11, 15]), ["10", "11", "15"]),
        (pd.RangeIndex(3), None),
    ],
)
def test_a_pandas_index_gives_the_ids(tmp_path, index, ids):
    pd.DataFrame({"x": [1, 2, 3]}, index).to_parquet(tmp_path / "t.parquet")
    assert cells(tmp_path / "t.parquet").get("id") == ids


@pytest.mark.parametrize("kind", [pa.binary(16), *([pa.uuid()] if hasattr(pa, "uuid") else [])])
def test_uuids(tmp_path, kind):
    ids = [uuid.UUID(int=2**127 + 5), uuid.UUID(int=1)]
    pq.write_table(pa.table({"id": pa.array([it.bytes for it in ids], kind)}), tmp_path / "t.pq")
    assert cells(tmp_path / "t.pq") == cells(pd.DataFrame({"id": ids})) == {"id": [*map(str, ids)]}


@pytest.mark.parametrize("store_schema", [True, False])
def test_sparks_times_are_utc(tmp_path, store_schema):
    times, path = pa.table({"time": [dt.datetime(2024, 5, 6, 12)]}), tmp_path / "t.parquet"
    pq.write_table(times, path, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    table = read_table(path, "log", ["time"])
    stamps = read_timestamps(table, "time", ZoneInfo("America/New_York"))
    assert (stamps.seconds + stamps.shift) % 86_400 == [8 * 3600]
    with pytest.raises(InputError, match="is in UTC"):
        read_timestamps(table, "time")


def test_a_zone_that_is_a_fixed_offset():
    times = pa.array([6 * 3600, None], pa.timestamp("s", "+02:00"))
    table = read_table(pa.table({"time": times}), "log", ["time"])
    assert read_times(table, "time")[0] == 8 * 60
    assert read_timestamps(table.select(table.filled("time")), "time").shift == [7200]
