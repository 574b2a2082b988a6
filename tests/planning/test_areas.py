"""`only_in` and `avoid`."""

import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import geopandas
import numpy as np
import pytest
import shapely
from matplotlib.path import Path as Outline
from shapely import box

import mitlp_opt as mo
from mitlp_opt.cli.main import main

# Four sites from west to east, each worth less than the one before.
LON, LAT = 24.93 + 0.01 * np.arange(4), 60.17
WEST = box(24.925, 60.16, 24.945, 60.18)


def document(**query):
    sites = [{"id": name, "lon": lon, "lat": LAT} for name, lon in zip("abcd", LON, strict=True)]
    values = [{"site": name, "customer": name, "value": 9 - at} for at, name in enumerate("abcd")]
    return {"format": 1, "sites": sites, "values": values, "query": {"k": 1, **query}}


def layer(*shapes):
    return geopandas.GeoDataFrame(geometry=list(shapes), crs=4326)


def chosen(result):
    return "".join(sorted(result.sites["id"]))


@pytest.fixture
def town(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "town.json").write_text(json.dumps(document()))
    layer(WEST).to_file("west.geojson")
    return mo.load("town.json")


def test_every_form_of_a_layer_bars_the_same_sites(town, tmp_path):
    grid = layer(WEST).to_crs(3067)
    grid.to_file("west.shp")
    grid.to_parquet("west.parquet")
    grid.to_file("zones.gpkg", layer="west")
    layer(box(0, 0, 1, 1)).to_file("zones.gpkg", layer="sea")
    with zipfile.ZipFile("west.zip", "w") as archive:
        for ending in ("shp", "shx", "dbf", "prj"):
            archive.write(f"west.{ending}")
    files = "west.geojson", tmp_path / "west.shp", "west.zip", "west.parquet", "zones.gpkg:west"
    halves = [box(24.925, 60.16, 24.935, 60.18), box(24.935, 60.16, 24.945, 60.18)]
    in_memory = grid, grid.geometry, grid.geometry.values, WEST, WEST.__geo_interface__
    for given in (*files, *in_memory, halves, [layer(it) for it in halves]):
        assert chosen(mo.solve(town, avoid=given)) == "c"
        assert chosen(mo.solve(town, max_k=4, only_in=given)) == "ab"
    with pytest.raises(mo.InputError, match=r"Choose with zones\.gpkg:NAME"):
        mo.solve(town, avoid="zones.gpkg")


def test_it_is_the_same_as_excluding_the_sites_that_a_plain_test_finds():
    random = np.random.default_rng(3)
    xy = random.uniform(0, 1000, (40, 2))
    town = mo.Instance.from_matrix(random.random((40, 25)), capacity=6, xy=xy)
    angle = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    star = 500 + random.uniform(250, 600, (12, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])
    hole, park = box(400, 400, 600, 600), box(0, 0, 500, 350)
    fits = Outline(star).contains_points(xy) & ~(np.abs(xy - 500) < 100).all(1)
    fits &= ~(xy < (500, 350)).all(1)
    result = mo.solve(town, max_k=40, only_in=shapely.Polygon(star, [hole.exterior]), avoid=park)
    plain = mo.solve(town, max_k=40, exclude=1 + np.flatnonzero(~fits))
    assert 5 < fits.sum() < 30 and result.sites.equals(plain.sites)


def test_an_outline_that_crosses_itself_encloses_each_loop_and_an_edge_is_inside(town):
    bow = shapely.Polygon([(24.92, 60.16), (24.95, 60.18), (24.95, 60.16), (24.92, 60.18)])
    assert chosen(mo.solve(town, avoid=bow)) == "d"
    assert chosen(mo.solve(town, avoid=box(24, 60, LON[0], 61))) == "b"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (
            {"avoid": "west.geojson", "require": "a"},
            r"cannot lie inside `avoid` \(west.geojson\): a",
        ),
        ({"only_in": WEST, "require": "d"}, "cannot lie outside `only_in`"),
        ({"only_in": WEST, "k": 3}, "k is 3, but .* left after `only_in` is 2"),
        ({"only_in": WEST, "avoid": WEST}, "Every candidate in `only_in` lies inside `avoid`"),
        ({"only_in": box(60.16, 24.9, 60.18, 25)}, "Every candidate .* another coordinate system"),
        ({"avoid": WEST.exterior}, "no polygons. Points and lines enclose nothing"),
        ({"only_in": layer(WEST)[:0]}, "no polygons"),
        ({"only_in": layer(WEST).geometry.values[:0]}, "no polygons"),
        ({"avoid": "lost.gpkg"}, "avoid: there is no file lost.gpkg"),
        ({"avoid": 7}, "avoid takes polygons"),
    ],
)
def test_a_clash_or_a_bad_layer_is_named(town, keywords, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(town, **keywords)


def test_sites_must_have_positions_of_the_layers_kind():
    with pytest.raises(mo.InputError, match="`avoid` needs the sites' positions"):
        mo.solve(mo.Instance.from_matrix([[1.0]]), 1, avoid=WEST)
    with pytest.raises(mo.InputError, match="this instance is planar"):
        mo.solve(mo.Instance.from_matrix([[1.0]], xy=[[0, 0]]), 1, avoid=layer(WEST))


def test_a_layer_that_does_less_than_was_meant_is_warned_of(town):
    (far,) = mo.solve(town, avoid=box(385e3, 6671e3, 386e3, 6672e3)).warnings
    (mixed,) = mo.solve(town, avoid=layer(WEST, shapely.Point(24.95, LAT))).warnings
    assert "another coordinate system" in far and "1 of the shapes" in mixed


def test_an_instance_names_its_layers_from_its_own_folder(town, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/town.json").write_text(json.dumps(document(avoid="../west.geojson")))
    assert chosen(mo.solve("inner/town.json")) == "c"
    assert chosen(mo.solve("inner/town.json", avoid=[])) == "a"
    assert main(["solve", "inner/town.json", "--out", "plan.json"]) == 0
    assert main(["explain", "inner/town.json", "--plan", "plan.json", "--sites", "a"]) == 0
    assert main(["solve", "inner/town.json", "--out", "west.geojson"]) == 2


def test_the_other_calls_keep_to_them(town):
    assert [chosen(it) for it in mo.curve(town, [1, 2], avoid=WEST).results.values()] == ["c", "cd"]
    assert {row["objective"] for row in mo.gap(town, avoid=WEST).to_dict()["rows"]} == {7}
    with pytest.raises(mo.InputError, match="'a' is excluded by `only_in` or `avoid`"):
        mo.score(town, ["a"], avoid=WEST)
    (row,) = mo.explain(town, sites=["a"], avoid=WEST).rows("sites")
    assert (row["constraint"], row["forcing_cost"]) == ("excluded", pytest.approx(-2))


def test_a_saved_forest_holds_its_polygons(town, tmp_path):
    mo.build_forest(town, avoid="west.geojson").save("town.forest")
    (tmp_path / "west.geojson").unlink()
    assert chosen(mo.query_forest("town.forest", town, 2)) == "cd"
    other = document(only_in=WEST.__geo_interface__)
    (tmp_path / "other.json").write_text(json.dumps(other))
    with pytest.raises(mo.InputError, match="`only_in` was not set"):
        mo.query_forest("town.forest", "other.json", 2)


def test_a_study_varies_them_and_notices_a_changed_file(town, tmp_path):
    (tmp_path / "own.json").write_text(json.dumps(document(avoid="west.geojson")))
    grids = {
        "spec": {
            "instances": ["town.json"],
            "avoid": [None, ["west.geojson"], [layer(WEST.buffer(0.01))]],
        },
        "own": {"instances": ["own.json"]},
    }

    def objectives():
        with ThreadPoolExecutor(1) as pool:
            study = mo.study({"methods": ["exact"], "grids": grids}, "runs", executor=pool)
        return study.rows["objective"].tolist()

    assert objectives() == [9, 7, 6, 7]
    layer(box(24.925, 60.16, 24.935, 60.18)).to_file("west.geojson")
    assert objectives() == [9, 8, 6, 8]


def test_the_command_records_the_layer_and_never_writes_over_it(town, tmp_path, capsys):
    solve = ["solve", "town.json", "--avoid", "west.geojson", "--out"]
    assert main([*solve, "plan.json", "--out", "plan.html"]) == 0
    plan = json.loads((tmp_path / "plan.json").read_text())
    assert plan["exclude"] == [] and plan["avoid"][0].keys() == {"name", "polygons", "digest"}
    key = mo.solve(town, avoid=WEST.union(box(24.955, 60, 25, 61))).to_figure().legends[0]
    assert "Candidate, not chosen" not in [label.get_text() for label in key.get_texts()]
    assert "west.geojson" in (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert main([*solve, "west.geojson"]) == 2
    assert "part of the input" in capsys.readouterr().err
    assert main(["forest", "build", *solve[1:], "west.geojson"]) == 2
    assert "part of the input" in capsys.readouterr().err
    assert main(["forest", "show", "town.forest", "--avoid", "west.geojson"]) == 2
    assert "options for building do not apply" in capsys.readouterr().err
    explain = ["explain", "town.json", "--plan", "plan.json", "--sites", "a"]
    assert main(explain) == 2 and "Give them again (--avoid)" in capsys.readouterr().err
    assert main([*explain, "--avoid", "west.geojson"]) == 0


def test_a_geojson_object_is_in_the_system_that_its_file_would_have():
    sites = geopandas.GeoSeries.from_xy(LON, [LAT] * 4, crs=4326).to_crs(3067)
    xy = sites.get_coordinates().to_numpy()
    town = mo.Instance.from_matrix(np.diag([9.0, 8, 7, 6]), xy=xy, crs=3067)
    projected = layer(WEST).to_crs(3857)
    for given in (
        WEST.__geo_interface__,
        json.loads(layer(WEST).to_json()),
        json.loads(projected.to_json()),  # which names its system
        projected.to_crs(3067).geometry[0].__geo_interface__,  # too large for degrees
    ):
        assert chosen(mo.solve(town, 1, avoid=given)) == "3"
        assert chosen(mo.solve(town, max_k=4, only_in=given)) == "12"
    planar = mo.Instance.from_matrix(np.diag([9.0, 8]), xy=[[24.93, LAT], [500, 500]])
    assert chosen(mo.solve(planar, 1, avoid=WEST.__geo_interface__)) == "2"
