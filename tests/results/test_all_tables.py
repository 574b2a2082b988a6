"""The workbook and the GeoPackage, read back by other libraries than those that wrote them."""

import json
import pickle
import sqlite3
import sys
from contextlib import closing

import geopandas
import openpyxl
import pytest
import shapely
from python_calamine import CalamineWorkbook

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.tables import write_workbook
from tests.results.towns import (
    EAST,
    FIG1,
    NORTH,
    UTM,
    high_street,
    hostile_result,
    values,
    with_bays,
)

TEXTS = ("=1+1", "{=A1}", "007", "1e3", "2024-03-01", "#N/A", "TRUE", "https://example.org", "北京")
TEXTS += ("<r>bold</r>", "a_x000D_b", "bell\a", "two\nlines")


def sheets(path):
    """Each one's rows, by their headers."""
    book = CalamineWorkbook.from_path(path)
    grids = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    }
    return {
        name: [
            {header: None if it == "" else it for header, it in zip(headers, row, strict=True)}
            for row in rows
        ]
        for name, (headers, *rows) in grids.items()
    }


def layers(path):
    sqlite3.register_converter("BOOLEAN", lambda cell: cell == b"1")
    with closing(sqlite3.connect(path, detect_types=sqlite3.PARSE_DECLTYPES)) as file:
        file.row_factory = sqlite3.Row
        names = [row[0] for row in file.execute("select table_name from gpkg_contents")]
        return {name: [*map(dict, file.execute(f"select * from {name}"))] for name in names}


def written(result, path):
    result.write(path)
    return sheets(path) if path.suffix == ".xlsx" else layers(path)


def zones(counts=(30, 20, 10, 40), crs=UTM, **columns):
    """Squares in a row."""
    squares = [
        shapely.box(EAST + 1000 * i, NORTH, EAST + 1000 * (i + 1), NORTH + 1000) for i in range(4)
    ]
    return geopandas.GeoDataFrame(
        {"id": list("abcd"), "count": counts, **columns}, geometry=squares, crs=crs
    )


def at(*metres, **columns):
    points = [shapely.Point(EAST + it, NORTH + 400) for it in metres]
    return geopandas.GeoDataFrame(columns, geometry=points, crs=UTM)


def closure():
    town = mo.load(
        zones(ward=["east", "east", "west", "west"]),
        candidates=at(3500, id=["new"]),
        facilities=at(500, 700, id=["old", "spare"]),
    )
    return mo.solve(town, goal="coverage", within=1100, k=1, close=1, by="ward")


RESULTS = {
    "closure": closure,
    "market": lambda: mo.solve(mo.load(zones(), facilities=at(0, id=["r"])), goal="market", k=1),
    "bays": lambda: mo.solve(with_bays()),
    "trips on a plane": lambda: mo.solve(FIG1),
    "markup": hostile_result,
    "no positions": lambda: mo.solve(values(), k=1),
    "no plan": lambda: mo.solve(high_street(), goal="median", within=1),
}


@pytest.mark.parametrize("name", RESULTS)
def test_they_hold_every_table_and_figure_of_the_json(name, tmp_path):
    result = RESULTS[name]()
    document = result.to_dict()
    for path in tmp_path / "plan.xlsx", tmp_path / "plan.gpkg":
        found = written(result, path)
        for table in result._table_names():
            assert len(found[table]) == len(document[table])
            for row, expected in zip(found[table], document[table], strict=True):
                cells = {header.split(" (")[0]: cell for header, cell in row.items()}
                assert {it: cells[it] for it in expected} == pytest.approx(expected)
        summary = {row["name"]: row["text"] or row["number"] for row in found["summary"]}
        assert summary["status"] == result.status
        assert (result.headline or "") in summary.get("headline", "")
        assert summary.get("objective") == pytest.approx(result.objective)
        warnings = [row["text"] for row in found["summary"] if row["name"] == "warning"]
        assert warnings == document["warnings"]
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("extension", [".xlsx", ".gpkg"])
def test_text_stays_text(extension, tmp_path):
    points = at(*range(len(TEXTS)), id=TEXTS, count=[9] * len(TEXTS), **{"=note": TEXTS})
    points["code"] = 2**60 + 1
    path = tmp_path / f"plan{extension}"
    found = written(mo.solve(points, goal="median", k=len(TEXTS)), path)
    assert sorted(row["=note"] for row in found["sites"]) == sorted(TEXTS)
    assert {int(row["code"]) for row in found["sites"]} == {2**60 + 1}
    if extension == ".xlsx":
        cells = (cell for sheet in openpyxl.load_workbook(path) for row in sheet for cell in row)
        assert {(it.data_type, it.hyperlink) for it in cells} == {("s", None), ("n", None)}


def test_units_follow_the_goal_and_stay_off_the_users_own_columns(tmp_path):
    own = zones(people=[1, 2, 3, 4], code=list("wxyz"))
    town = mo.load(own, columns={"points": {"id": "code"}}, speed=5, facilities=at(500, id=["old"]))
    found = written(mo.solve(town, goal="center", k=1), tmp_path / "plan.xlsx")
    headers = {"value (person-minutes)", "loss (minutes)", "served_before (people)"}
    assert headers <= found["existing"][0].keys()
    headers = {"count (people)", "travel_before (minutes)", "people", "measured_in"}
    assert headers <= found["assignments"][0].keys()
    assert {it["name"]: it["unit"] for it in found["summary"]}["objective"] == "minutes"
    closure().write(tmp_path / "plan.gpkg")
    with closing(sqlite3.connect(tmp_path / "plan.gpkg")) as file:
        aliases = set(file.execute("select table_name, name from gpkg_data_columns"))
    assert {("assignments", "travel (metres)"), ("groups", "share (fraction)")} <= aliases


def test_what_is_too_long_for_excel_goes_on_or_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(write_workbook, "MOST_ROWS", 3)
    result = mo.solve(zones(note=["long " * 9000] * 4), goal="median", k=1)
    found = written(result, tmp_path / "plan.xlsx")
    parts = [[row["customer"] for row in found[it]] for it in ("assignments", "assignments 2")]
    assert parts == [["a", "b", "c"], ["d"]]
    note = found["sites"][0]["note"]
    assert len(note) == 32_767 and note.endswith("holds no more]")


def test_columns_that_sqlite_takes_for_one_are_all_kept(tmp_path):
    own = {"fid": [7] * 4, "Geom_": ["g"] * 4, "Value": ["v"] * 4, "colour": ["red"] * 4}
    found = written(mo.solve(zones(**own), goal="median", k=2), tmp_path / "plan.gpkg")
    for site in found["sites"]:
        assert [site[it] for it in ("fid", "Geom_", "Value_", "colour_")] == [7, "g", "v", "red"]
        assert site["colour"].startswith("#") and site["value"] > 0


def test_layers_lie_where_their_rows_do_in_the_colour_of_their_site(tmp_path):
    result = closure()
    result.write(path := tmp_path / "plan.gpkg")
    names = "sites", "existing", "closed", "assignments", "catchments"
    found = {it: geopandas.read_file(path, layer=it).to_crs(UTM) for it in names}
    for name in names[:-1]:
        expected = result.to_geodataframe(name).to_crs(UTM).geometry
        assert len(expected) and found[name].geom_equals_exact(expected, 0.01).all()
    colours = {it.id: it.colour for name in names[:2] for it in found[name].itertuples()}
    assert len(set(colours.values())) == 2
    for name in names[-2:]:
        assert found[name].colour.tolist() == found[name].site.map(colours).tolist()
    areas = found["catchments"].set_index("site").geometry
    west, east = zones()[:2].union_all(), zones()[2:].union_all()
    assert areas["new"].symmetric_difference(east).area < 100
    assert areas[result.existing.id[0]].symmetric_difference(west).area < 100


def test_a_split_zone_lies_in_one_catchment_and_an_unserved_one_in_none(tmp_path):
    sites = at(600, 2500, id=["west", "east"], capacity=[45, 100])
    town = mo.load(zones((30, 20, 10, 40)), candidates=sites)
    result = mo.solve(town, goal="coverage", within=5000, k=2)
    assert result.assignments.customer.tolist().count("b") == 2
    for plan, expected in (
        (result, [2, 2]),
        (mo.solve(town, goal="coverage", within=200, k=2), [1, 1]),
    ):
        plan.write(tmp_path / "plan.gpkg")
        areas = geopandas.read_file(tmp_path / "plan.gpkg", layer="catchments").to_crs(UTM).area
        assert (areas / 1e6).tolist() == pytest.approx(expected, rel=1e-3)
    assert geopandas.read_file(tmp_path / "plan.gpkg", layer="unserved").is_valid.sum() == 2


def test_points_have_no_catchments_and_no_line_is_invalid(tmp_path):
    mo.solve(at(0, 900, count=[9, 8]), goal="median", k=1).write(path := tmp_path / "plan.gpkg")
    assert "catchments" not in layers(path)
    lines = geopandas.read_file(path, layer="assignments").geometry
    assert lines[0] is None and lines[1].is_valid


def test_a_pickled_result_gives_the_workbook_only(tmp_path):
    result = pickle.loads(pickle.dumps(closure()))
    assert len(written(result, tmp_path / "plan.xlsx")["closed"]) == 1
    with pytest.raises(mo.InputError, match="was pickled"):
        result.write(tmp_path / "plan.gpkg")


@pytest.mark.parametrize(
    ("name", "writer"),
    [("plan.xlsx", "xlsxwriter.Workbook.close"), ("plan.gpkg", "pyogrio.write_arrow")],
)
def test_a_failed_write_leaves_the_old_file(name, writer, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "full")

    (tmp_path / name).write_text("old")
    monkeypatch.setattr(writer, fail)
    with pytest.raises(mo.InputError, match="No space left"):
        mo.solve(FIG1).write(tmp_path / name)
    assert [it.read_text() for it in tmp_path.iterdir()] == ["old"]


def test_the_command_writes_both_and_refuses_before_solving(tmp_path, monkeypatch, capsys):
    words = ["solve", str(FIG1), "--json", f"--out={tmp_path}/a.XLSX", f"--out={tmp_path}/a.gpkg"]
    assert main(words) == 0
    ids = [it["id"] for it in json.loads(capsys.readouterr().out)["sites"]]
    assert [it["id"] for it in layers(tmp_path / "a.gpkg")["sites"]] == ids
    monkeypatch.setattr(mo, "solve", None)
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as editing:
        editing.executescript("pragma journal_mode=wal; create table notes(text)")
        assert main(words) == 2 and "another program has it open" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    assert main(words) == 2 and '".[geo]"' in capsys.readouterr().err
