"""Colours, polygons and places: what a map is made of, and what of it is passed round."""

import re
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb

import mitlp_opt as mo
from mitlp_opt.city.basemap import WATER_KINDS, Outlines
from mitlp_opt.results import privacy
from mitlp_opt.results.catchments import (
    BAND_COLOURS,
    SITE_COLOURS,
    demand_polygons,
    site_colours,
)
from mitlp_opt.results.layers import COLOURS, make_layers
from mitlp_opt.results.words import site_name
from tests.results.test_privacy import payload_of, unpacked, written
from tests.results.towns import EAST, NORTH, UTM, high_street, squares, valley
from tests.sources.importing.maps import degrees, write_osm

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
EYES = {
    "typical": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])


def cielab(colour, eye):
    x, y, z = np.cbrt(TO_XYZ @ (eye @ np.array(to_rgb(colour)) ** 2.2).clip(0.009, 1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("eye", EYES)
def test_colour_blind_readers_can_tell_the_colours_apart(eye):
    for palette in (SITE_COLOURS, BAND_COLOURS):
        seen = [cielab(it, EYES[eye]) for it in (*palette, COLOURS["unserved"])]
        assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 15
    assert (np.diff([cielab(it, EYES[eye])[0] for it in BAND_COLOURS]) < -5).all()


@pytest.mark.seeds(range(3))
def test_people_side_by_side_have_one_colour_only_if_they_have_one_site(seed):
    side, random = 30, np.random.default_rng(seed)
    x, y = 300 * np.indices((side, side)).reshape(2, -1)
    points = pd.DataFrame({"id": [f"{it:03}" for it in range(side**2)], "x": x, "y": y, "count": 9})
    sites = pd.DataFrame(random.uniform(0, 300 * side, (40, 2)), columns=["x", "y"])
    result = mo.solve(mo.Instance(points=points, sites=sites), 40, goal="median")
    colours = dict(
        zip(result.sites.id, site_colours(result._summary(), result._scene), strict=True)
    )
    site = result.assignments.site.to_numpy().reshape(side, side)
    pairs = {*zip(site[1:].flat, site[:-1].flat, strict=True)}
    pairs |= {*zip(site[:, 1:].flat, site[:, :-1].flat, strict=True)}
    assert len(pairs) > 100 and all(a == b or colours[a] != colours[b] for a, b in pairs)


@pytest.mark.parametrize("xy", [[[0, 0]] * 9, [[100 * it, 0] for it in range(9)]])
def test_sites_on_one_spot_or_line_get_colours(xy):
    result = mo.solve(mo.Instance.from_matrix(np.eye(9), xy=xy), 9)
    assert set(site_colours(result._summary(), result._scene)) == set(SITE_COLOURS)


def test_the_picture_has_the_catchments_and_names_the_places():
    result = mo.solve(valley(), 1, goal="coverage", within=600)
    figure = result.to_figure()
    people = max(figure.axes[0].collections, key=lambda it: len(it.get_offsets()))
    drawn = zip(people.get_offsets()[:, 0] - EAST, people.get_facecolors(), strict=True)
    new, old = site_colours(result._summary(), result._scene)
    expected = {0: old, 500: old, 1500: new, 2000: new, 3000: COLOURS["unserved"]}
    assert {x: to_hex(colour) for x, colour in drawn} == expected and new != old
    assert {"Aixàs", "Tarter"} <= {it.get_text() for it in figure.axes[0].texts}
    assert "High Street, Tarter" in {it.get_text() for it in figure.texts}


def with_squares(form, folder):
    frame = squares([60, 70, 2])
    sites = [{"id": "s", "x": EAST, "y": NORTH}]
    if form == "lines":
        return mo.Instance(points=frame, sites=sites, crs=UTM)
    if form == "text":
        return mo.Instance(points=pd.DataFrame(frame.to_wkt()), sites=sites, crs=UTM)
    if form == "matrix":
        travel = [{"site": "s", "customer": it, "travel": 5} for it in frame.id]
        return mo.Instance(travel=travel, customers=frame, sites=sites, crs=UTM)
    nodes = pd.DataFrame({"id": range(4), "x": EAST + 400 * np.arange(4), "y": NORTH})
    roads = pd.DataFrame({"from": range(3), "to": range(1, 4)})
    if form == "roads":
        return mo.Instance(nodes=nodes, roads=roads, points=frame.to_crs(4326), crs=UTM)
    file = mo.import_city(roads, nodes=nodes, points=frame, crs=UTM).write(folder)
    if form == "prepared":
        mo.prepare(file)
    return mo.load(file)


@pytest.mark.parametrize("form", ["lines", "text", "matrix", "roads", "import", "prepared"])
def test_polygons_reach_the_map_unless_they_hold_few_people(tmp_path, form):
    result = mo.solve(with_squares(form, tmp_path), 1, goal="median")
    areas = [it.area for it in demand_polygons(result._scene)]
    assert areas == pytest.approx([400**2 - 50**2] * 3, rel=0.01)
    for personal, rings in ((False, [0, 0, 1, 1]), (True, [0, 0, 1, 1, 2, 2])):
        shown = payload_of(written(result, tmp_path / "a.html", personal=personal))
        assert unpacked(shown["map"]["areas"]["owner"]) == rings
    assert "geometry" not in result.assignments
    layers = make_layers(result._summary(), result._scene)
    assert ((layers.focus[0] < layers.areas.xy) & (layers.areas.xy < layers.focus[1])).all()


def test_polygons_are_points_where_shapely_is_missing_or_they_are_gathered(tmp_path, monkeypatch):
    gathered = mo.Instance(points=squares([60, 70]), cell=5000, crs=UTM)
    assert demand_polygons(mo.solve(gathered, 1, goal="median")._scene) is None
    result = mo.solve(with_squares("import", tmp_path), 1, goal="median")
    monkeypatch.setitem(sys.modules, "shapely", None)
    layers = make_layers(result._summary(), result._scene)
    assert (len(layers.areas.owner), len(layers.people.xy)) == (0, 2)


def test_thinned_outlines_keep_their_shared_border():
    border = np.column_stack([np.sin(np.arange(500)), np.arange(500.0)])
    rings = [np.vstack([border[::way], [[400 * way, 250]], border[::way][:1]]) for way in (1, -1)]
    outlines = Outlines(np.vstack(rings), np.array([0, 502, 1004]), np.array([7, 8]))
    xy, start, owner = outlines.thinned(100)
    left, right = ({*map(tuple, it)} for it in np.split(xy, start[1:-1]))
    assert len(xy) <= 100 and owner.tolist() == [7, 8] and len(left ^ right) == 2


def test_an_import_keeps_places_and_water_and_no_placeholder(tmp_path):
    nodes = {1: (0, 0), 2: (900, 0), 3: (1800, 0), 4: (0, 300), 5: (300, 300), 6: (300, 600)}
    nodes |= {7: (200, 350), 8: (250, 350), 9: (250, 400)}
    places = ("hamlet", "Erts"), ("town", "La Massana"), ("village", "fixme"), ("island", "Skye")
    for at, (kind, name) in enumerate(places):
        nodes[20 + at] = (1700 * bool(at), 50, {"place": kind, "name": name})
    road = {"highway": "primary", "name": "FIXME"}
    ways = [([1, 2], road), ([2, 3], road | {"ref": "CG-4"}), ([4, 5], {}), ([4, 6, 5], {})]
    ways += [([7, 8, 9, 7], {}), ([1, 4, 99, 5, 6], {"waterway": "stream"})]
    ways += [([2, 5], {"waterway": "river", "tunnel": "culvert"})]
    lake = [("w", 3, "outer"), ("w", 4, "outer"), ("w", 5, "inner")], {"natural": "water"}
    points = pd.DataFrame([degrees(0, 0), degrees(1800, 0)], columns=["lon", "lat"])
    city = mo.import_city(write_osm(tmp_path / "a.osm.pbf", nodes, ways, [lake]), points=points)
    result = mo.solve(mo.load(city.write(tmp_path / "city")), 2, goal="median")
    assert {*map(site_name, result.rows("sites"))} == {"Near Erts", "CG-4, La Massana"}
    places, water = result._scene.city.basemap
    assert places.names.tolist() == ["La Massana", "Erts"]
    lines = zip(water.owner, np.diff(water.start), strict=True)
    expected = [("island", 4), ("lake", 4), ("stream", 2), ("stream", 2)]
    assert sorted((WATER_KINDS[kind], size) for kind, size in lines) == expected


def test_a_stored_placeholder_names_no_site_and_a_wrong_kind_is_refused():
    roads = [{"from": i, "to": i + 1, "street": "FIXME"} for i in range(6)]
    assert "street" not in mo.solve(high_street(roads=roads)).sites
    assert site_name({"id": "7", "name": "FIXME: check", "street": "CG-2"}) == "CG-2"
    assert site_name({"id": "7", "name": "Ordino school", "locality": "Ordino"}) == "Ordino school"
    with pytest.raises(mo.InputError, match=r"basemap.*is not city, town"):
        high_street(basemap=[{"kind": "wood", "x": EAST, "y": NORTH}])


def villages(*rows, **query):
    points = pd.DataFrame(rows, columns=["name", "x", "count"]).assign(y=0, id=range(len(rows)))
    city = mo.Instance(points=points, sites=[{"id": "s", "x": 0, "y": 0}])
    return mo.solve(city, 1, goal="median", **query)


def test_only_customers_of_fifty_people_are_named_anywhere_in_the_file(tmp_path):
    result = villages(("Bigtown", 900, 50), ("Smallfarm", 2000, 49.5), share=0.5)
    page = written(result, tmp_path / "a.html")
    assert payload_of(page)["named"]["names"] == ["Bigtown"] and b"Smallfarm" not in page
    assert "Smallfarm" not in {it.get_text() for it in result.to_figure().axes[0].texts}


def test_the_list_and_the_mean_do_not_give_away_the_one_who_is_not_listed(tmp_path):
    """Both towns have the same total travel."""
    first, second = (
        villages(("Town", 1000, 500), ("Village", near, 50), ("Ann", far, 1))
        for near, far in ((3010, 2500), (3020, 2000))
    )
    shown = [payload_of(written(it, tmp_path / "a.html"))["named"] for it in (first, second)]
    assert shown[0] == shown[1]
    assert shown[0]["plan"] == [[[0, "500", "1,000"]], [[0, "50", "\N{EN DASH}"]]]


def test_no_chart_tells_how_far_one_person_travels(tmp_path):
    """She is in another band in each, and the village makes up the total."""
    towns = [
        villages(("Town", 4500, 500), ("Village", near, 50), ("Ann", far, 1))
        for near, far in ((1510, 3400), (1530, 2400))
    ]
    pages = (written(it, tmp_path / "a.html").decode() for it in towns)
    first, second = (re.search('id="spread".*?</section>', it)[0] for it in pages)
    assert first == second and "500 (90.7%)" in first


def test_the_page_does_not_grow_with_the_points(tmp_path, monkeypatch):
    monkeypatch.setattr(privacy, "_MOST_CROWDS", 300)
    sizes = []
    for number in (2000, 40_000):
        xy = np.random.default_rng(0).uniform(0, 30_000, (number, 2))
        points = pd.DataFrame(xy, columns=["x", "y"]).assign(count=6)
        result = mo.solve(
            mo.Instance(points=points, sites=points[["x", "y"]][:3]), 3, goal="median"
        )
        shown = payload_of(written(result, tmp_path / "a.html"))["map"]
        assert set(unpacked(shown["views"][0]["kind"])) == {0, 1, 2}
        sizes.append(shown["crowds"]["x"]["length"])
    assert max(sizes) <= 300


def test_a_warning_tells_a_councillor_which_facilities_it_means():
    far = {"id": "node/7", "x": EAST + 1700, "y": NORTH - 2000}
    quiet = {"id": "node/8", "node": 0, "min_load": 9000}
    result = mo.solve(valley(facilities=[far, quiet]), 1, goal="median")
    assert "one near Tarter (node/7)" in " ".join(result.warnings)
    shared = " ".join(result._summary().warnings)
    assert "one near Tarter." in shared and "High Street in Aixàs (" in shared
    assert "node/" not in shared


def test_a_headline_with_closures_counts_the_new_sites_too():
    result = mo.solve(valley(), 2, goal="median", exclude=["70"])
    assert result.headline.startswith("opens 2 sites, closes 1 facility, and ")


def test_the_table_of_an_assessment_has_each_facilitys_loss(tmp_path):
    page = written(mo.solve(valley(), 0, goal="coverage", within=600), tmp_path / "a.html")
    assert b"<button>Loss</button>" in page and page.count(b'data-order="460') == 2
    assert b"alone closed, in people." in page and b"exactly 0" not in page


def test_a_report_says_how_many_people_an_import_left_out(tmp_path):
    nodes = pd.DataFrame({"id": [0, 1], "x": [0, 400], "y": 0})
    points = pd.DataFrame({"x": [0, 400, 400], "y": [0, 0, 900], "count": [500, 470, 30]})
    city = mo.import_city(pd.DataFrame({"from": [0], "to": [1]}), nodes=nodes, points=points)
    result = mo.solve(mo.load(city.write(tmp_path / "city")), 1, goal="median")
    assert b"from the roads, with 30 of 1,000 people." in written(result, tmp_path / "a.html")
