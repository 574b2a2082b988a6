"""Points, sites, facilities and counts follow one set of rules, by whichever way they come in."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mitlp_opt as mo
from mitlp_opt import InputError
from mitlp_opt.cli.main import main
from tests.support.public_data import public_data

NODES = [{"id": name, "lon": 7.41 + at / 1000, "lat": 43.73} for at, name in enumerate("abc")]
ROADS = [{"from": "a", "to": "b"}, {"from": "b", "to": "c"}]
PLACED = {"lon": [7.41, 7.412], "lat": 43.73}
POINTS, SITES = (
    pd.DataFrame({"id": ["p", "q"], **PLACED}),
    pd.DataFrame({"id": ["A", "B"], **PLACED}),
)


@pytest.fixture(params=["matrix", "instance", "import"])
def way_in(request, tmp_path):
    """Gives the instance's data. `people` and `places` are the headers that are mapped."""

    def read(points=None, sites=SITES, people=None, places=None):
        points = POINTS.assign(count=1) if points is None else points
        named = {"points": people or {}, "sites": places or {}}
        if request.param == "import":
            city = mo.import_city(ROADS, nodes=NODES, points=points, sites=sites, columns=named)
            return mo.load(city.write(tmp_path / "city")).data
        if request.param == "instance":
            return mo.Instance(
                nodes=NODES, roads=ROADS, points=points, sites=sites, columns=named
            ).data
        (tmp_path / "m.csv").write_text("site,p,q\nA,1,2\nB,3,4")
        named = {"counts": named["points"], "candidates": named["sites"]}
        return mo.load(tmp_path / "m.csv", counts=points, candidates=sites, columns=named).data

    read.name = request.param
    return read


@pytest.mark.parametrize("header", ["Population", "weight", "counts", "Cuont", "Residents"])
def test_a_usual_name_is_the_count(way_in, header):
    assert way_in(POINTS.assign(**{header: [3, 4]})).customers.counts.tolist() == [3, 4]


@pytest.mark.parametrize("header", ["n_patients", "POP2000", "Pop_65plus", "TotalHouseholds"])
def test_a_likely_count_is_refused_until_it_is_mapped_or_turned_off(way_in, header):
    points = POINTS.assign(**{header: [3, 4]})
    with pytest.raises(InputError, match=f'--columns (points|counts):count="{header}"'):
        way_in(points)
    assert way_in(points, people={"count": header}).customers.counts.tolist() == [3, 4]
    assert way_in(points, people={"count": ""}).customers.counts.tolist() == [1, 1]


@pytest.mark.parametrize("header", ["max_capacity", "Capacity (max)", "MaxLoad", "max_patients"])
def test_a_likely_capacity_is_refused_until_it_is_mapped(way_in, header):
    sites = SITES.assign(**{header: [5, 6]})
    with pytest.raises(InputError, match="may be the capacity"):
        way_in(sites=sites)
    assert way_in(sites=sites, places={"capacity": header}).sites.capacity.tolist() == [5, 6]


@pytest.mark.parametrize("header", ["min_load", "Min Load"])
def test_a_least_load_is_read(way_in, header):
    assert way_in(sites=SITES.assign(**{header: [5, 6]})).sites.min_load.tolist() == [5, 6]


@pytest.mark.parametrize("header", ["Min Capacity", "minimum_demand", "min_pupils"])
def test_a_likely_least_load_is_refused_until_it_is_mapped_or_turned_off(way_in, header):
    sites = SITES.assign(**{header: 5})
    with pytest.raises(InputError, match=r"(sites|candidates):min_load="):
        way_in(sites=sites)
    assert way_in(sites=sites, places={"min_load": header}).sites.min_load.tolist() == [5, 5]
    assert way_in(sites=sites, places={"min_load": ""}).sites.min_load is None


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("existing", ["yes", None]),
        ("status", ["Existing", "candidate"]),
        ("Site type", ["built", "proposed"]),
        ("Bestand", ["existing", None]),
        ("FacilityType", [1, 0]),
        ("FacilityTy", [1, 3]),
        ("FacilityType", ["Required", "Candidate"]),
        ("is_existing", [True, False]),
        ("is_new", ["no", "yes"]),
        ("mandatory", [1, 0]),
    ],
)
def test_a_site_that_exists_is_never_built(way_in, header, cells):
    sites = SITES.assign(**{header: cells})
    assert way_in(sites=sites, places={"existing": ""}).sites.ids.tolist() == ["A", "B"]
    if header != "existing":
        with pytest.raises(InputError, match=f'existing="{header}"'):
            way_in(sites=sites)
    mapped = {} if header == "existing" else {"existing": header}
    if way_in.name == "instance":
        with pytest.raises(InputError, match="lists those under `facilities`"):
            way_in(sites=sites, places=mapped)
    else:
        data = way_in(sites=sites, places=mapped)
        assert (data.sites.ids.tolist(), data.existing.sites.ids.tolist()) == (["B"], ["A"])


def test_a_status_is_known_by_its_first_word():
    city = {
        "nodes": NODES,
        "points": POINTS,
        "sites": SITES.assign(Kind=["Existing clinic", "New site"]),
    }
    with pytest.raises(InputError, match='existing="Kind"'):
        mo.import_city(ROADS, **city)
    imported = mo.import_city(ROADS, **city, columns={"sites": {"existing": "Kind"}})
    assert imported.instance().data.existing.sites.ids.tolist() == ["A"]


def test_a_competitor_is_neither_a_candidate_nor_ours(way_in):
    with pytest.raises(InputError, match="row 1, column 'FacilityType': 2 does not say"):
        way_in(sites=SITES.assign(FacilityType=[2, 0]), places={"existing": "FacilityType"})


def test_a_status_that_says_nothing_of_existing_is_passed_on(way_in):
    sites = SITES.assign(FacilityType=0, status=["vacant", "for sale"], type=["shop", "school"])
    assert way_in(sites=sites).sites.others["status"].to_pylist() == ["vacant", "for sale"]


@pytest.mark.parametrize("kind", ["geojson", "gpkg", "shp", "parquet", "csv"])
def test_any_layer_gives_points_and_sites(way_in, tmp_path, kind):
    geopandas = pytest.importorskip("geopandas")
    files = {}
    for name, rows in (("points", POINTS.assign(population=[3, 4])), ("sites", SITES)):
        shapes = geopandas.points_from_xy(rows["lon"], rows["lat"])
        layer = geopandas.GeoDataFrame(rows.drop(columns=["lon", "lat"]), geometry=shapes, crs=4326)
        files[name] = tmp_path / f"{name}.{kind}"
        write = {"parquet": layer.to_parquet, "csv": layer.to_csv}.get(kind, layer.to_file)
        write(files[name])
    data = way_in(**files)
    assert data.customers.counts.tolist() == [3, 4]
    assert data.sites.position["lon"] == pytest.approx(PLACED["lon"])


def test_a_planned_facility_does_not_serve():
    rows = SITES.assign(status=["operational", "planned"])
    city = {"nodes": NODES, "points": POINTS, "facilities": rows}
    with pytest.raises(InputError, match='facilities:existing="status"'):
        mo.import_city(ROADS, **city)
    imported = mo.import_city(ROADS, **city, columns={"facilities": {"existing": "status"}})
    assert imported.instance().data.existing.sites.ids.tolist() == ["A"]


def test_what_an_earlier_import_only_carried_is_not_questioned(tmp_path):
    carried = SITES.assign(existing="yes", status="existing", min_load=3, max_capacity=1, long=0)
    carried = carried.assign(off_road="no", moved_east="in 2019")
    signed = pa.table(carried).replace_schema_metadata({"made_by": "Imported by mitlp-opt"})
    pq.write_table(signed, tmp_path / "sites.parquet")
    data = mo.Instance(
        nodes=NODES, roads=ROADS, points=POINTS, sites=tmp_path / "sites.parquet"
    ).data
    assert (data.sites.ids.tolist(), data.existing, data.warnings) == (["A", "B"], None, ())
    assert list(data.sites.others) == list(carried)[3:]


def test_a_column_off_road_that_is_no_yes_or_no_is_the_users_own(way_in):
    sites = SITES.assign(off_road=["gravel", "no"])
    assert way_in(sites=sites).sites.others["off_road"].to_pylist() == ["gravel", "no"]


@pytest.mark.parametrize(
    ("own", "is_refused"),
    [
        ({"status": [1, 2]}, False),
        ({"existing_parking": ["yes", "no"]}, False),
        ({"grid": ["existing", "new"]}, False),
        ({"supply": ["11 kV", "mains"]}, False),
        ({"cap": [20121, 20122]}, False),
        ({"moved_east": ["in 2019", "never"]}, False),
        ({"status": ["existing", "planned"]}, True),
        ({"FacilityType": [1, 0]}, True),
        ({"max_capacity": [5, 6]}, True),
    ],
)
def test_an_instance_file_is_refused_only_for_a_clear_case(tmp_path, own, is_refused):
    tables = {"points": POINTS.to_dict("records"), "sites": SITES.assign(**own).to_dict("records")}
    document = {"format": 1, "nodes": NODES, "roads": ROADS, **tables}
    (file := tmp_path / "city.json").write_text(json.dumps(document))
    if is_refused:
        with pytest.raises(InputError, match="--columns sites:"):
            mo.load(file)
    else:
        assert list(mo.load(file).data.sites.others) == list(own)


def test_an_instance_gains_no_ids_dates_or_positions_from_other_headers():
    others = {"point_id": ["u", "v"], "start_time": "2024-05-06 08:00", "easting": 1, "northing": 2}
    points = pd.DataFrame(PLACED | others)
    data = mo.Instance(nodes=NODES, roads=ROADS, points=points, crs=32632).data
    assert (data.customers.ids.tolist(), data.customers.departures) == (["1", "2"], None)
    assert data.warnings == (
        "points: only passes on to results 'point_id', 'start_time', 'easting', 'northing'.",
    )


def test_the_flag_adds_to_an_instance_file_and_outdates_what_was_prepared(tmp_path, capsys):
    points = POINTS.assign(old=[1, 5], young=[9, 1]).to_dict("records")
    city = {"nodes": NODES, "roads": ROADS, "points": points, "sites": SITES.to_dict("records")}
    document = {"format": 1, **city, "columns": {"points": {"count": "old"}}}
    (file := tmp_path / "city.json").write_text(json.dumps(document))
    mo.prepare(file)
    for flags, best in (([], "B"), (["--columns", "points:count=young"], "A")):
        assert main(["solve", str(file), "--goal", "median", "-k", "1", "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)["sites"][0]["id"] == best


@pytest.mark.parametrize("beside", [(), ("counts",), ("counts", "candidates")])
def test_san_francisco_gives_the_published_mean(beside):
    folder = public_data("san-francisco")
    files = {
        "counts": folder / "SF_demand_205_centroid_uniform_weight.csv",
        "candidates": folder / "SF_store_site_16_longlat.csv",
    }
    matrix = folder / "SF_network_distance_candidateStore_16_censusTract_205_new.csv"
    instance = mo.load(matrix, **{name: files[name] for name in beside})
    result = mo.solve(instance, 4, goal="median")
    assert result.objective / instance.data.customers.counts.sum() == pytest.approx(
        2982.127, abs=5e-4
    )
    assert ("lon" in result.sites) == ("candidates" in beside)


def test_learning_and_changed_copies_keep_the_instances_headers():
    trips = [{"customer": "u", "depart": "08:00", "path": "a b"}]
    facilities, mapped = SITES.assign(Operator="Town"), {"facilities": {"brand": "Operator"}}
    city = mo.Instance(nodes=NODES, roads=ROADS, trips=trips, facilities=facilities, columns=mapped)
    assert city.origin.read("facilities").column("brand").to_pylist() == ["Town"] * 2
    assert city.with_sites(POINTS).data.content.facilities.brand.tolist() == ["town"] * 2
