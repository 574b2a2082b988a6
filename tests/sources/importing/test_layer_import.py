import json
import shutil

import pandas as pd
import pytest

import mitlp_opt as mo
from tests.sources.importing.maps import degrees, grid, paths, rows

gpd = pytest.importorskip("geopandas")
shapely = pytest.importorskip("shapely")
TRIPS = [{"from": "0_0", "to": "3_0", "depart": "8:00"}]


def imported(**inputs):
    town = grid()
    lon, lat = degrees(town["nodes"].pop("x"), town["nodes"].pop("y"))
    town |= {"nodes": town["nodes"].assign(lon=lon, lat=lat), "crs": None, "trips": TRIPS}
    return mo.import_city(**town | inputs)


def parcels():
    hook = [(0, 0), (100, 0), (100, 100), (80, 100), (80, 20), (0, 20)]  # its centroid is outside
    shapes = [
        shapely.Point(degrees(400, 10)),
        shapely.Polygon([degrees(*corner) for corner in hook]),
        shapely.LineString([degrees(600, 0), degrees(600, 50), degrees(600, 100)]),
    ]
    columns = {"id": ["007", "7", "NA"], "Capacity": [3, None, 5], "cost": [1.5, 2, None]}
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=4326)


@pytest.mark.parametrize("form", ["frame", "sites.geojson", "sites.gpkg"])
@pytest.mark.parametrize("crs", [4326, 3067])
def test_sites_of_any_shape_and_system_keep_capacity_and_cost(tmp_path, form, crs):
    source = parcels().to_crs(crs)
    if form != "frame":
        source.to_file(tmp_path / form)
    sites = rows(imported(sites=source if form == "frame" else tmp_path / form), "sites")
    facts = [(site["id"], site["capacity"], site["cost"]) for site in sites]
    assert facts == [("007", 3, 1.5), ("7", None, 2), ("NA", 5, None)]
    for site, shape in zip(sites, parcels().geometry, strict=True):
        assert shape.distance(shapely.Point(site["lon"], site["lat"])) < 1e-7


def test_layers_are_found_by_name_or_by_option(tmp_path):
    path = tmp_path / "plan.gpkg"
    parcels().to_file(path, layer="parcels")
    parcels()[["geometry"]].assign(brand="Volt").to_file(path, layer="Facilities")
    with pytest.raises(mo.InputError, match=r"'parcels'.*--layer sites=NAME"):
        imported(sites=path)
    with pytest.raises(mo.InputError, match=r"Did you mean 'parcels'\?"):
        imported(sites=path, layers={"sites": "parcel"})
    assert set(imported(facilities=path).instance().data.existing.category) == {""}
    city = imported(sites=path, facilities=path, layers={"sites": "parcels"}, category="vcs")
    assert [(it["category"], it["brand"]) for it in rows(city, "facilities")] == [
        ("vcs", "Volt")
    ] * 3
    assert mo.solve(city.instance(), k=1).status == "optimal"


def test_zones_may_be_polygons_with_feature_ids(tmp_path):
    boxes = {11: (-50, -50, 50, 50), 12: (550, -50, 650, 50)}
    features = [
        {"type": "Feature", "id": zone, "properties": {}}
        | {"geometry": shapely.box(*degrees(*box[:2]), *degrees(*box[2:])).__geo_interface__}
        for zone, box in boxes.items()
    ]
    path = tmp_path / "zones.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    city = imported(trips=None, flows=[{"from": 12, "to": 11, "flow": 2}], zones=path)
    assert paths(city) == ["3_0 2_0 1_0 0_0"]


def test_bad_layers_are_named(tmp_path):
    blank, far = parcels(), parcels()
    blank.loc[1, "geometry"], far.loc[2, "geometry"] = None, shapely.Point(degrees(9000, 0))
    with pytest.raises(mo.InputError, match=r"1 site with no position \(row 2"):
        imported(sites=blank)
    with pytest.raises(mo.InputError, match=r"1 of 3 sites.* over 500 m from the roads \(row 3"):
        imported(sites=far)
    assert imported(sites=far, clip=True).counts["sites"] == 2
    mislabelled = parcels().to_crs(3067).set_crs(4326, allow_override=True)
    with pytest.raises(mo.InputError, match="should be in degrees"):
        imported(sites=mislabelled)
    assert imported(sites=mislabelled, crs=3067).counts["sites"] == 3
    (tmp_path / "sites.geojson").write_text('{"type": "Feat')
    with pytest.raises(mo.InputError, match="cannot be read as a map layer"):
        imported(sites=tmp_path / "sites.geojson")


def test_sites_without_ids_take_their_names_or_numbers():
    sites = parcels()[["geometry"]]
    for names, ids in ((list("abc"), list("abc")), (list("aab"), ["site-1", "site-2", "site-3"])):
        assert [it["id"] for it in rows(imported(sites=sites.assign(name=names)), "sites")] == ids


def geojson(path, ids, properties=None, shapes=None):
    shapes = shapes or [shapely.Point(degrees(200 * at, 0)) for at in range(len(ids))]
    features = [
        {"type": "Feature", "id": key, "properties": facts, "geometry": shape.__geo_interface__}
        for key, facts, shape in zip(ids, properties or [{}] * len(ids), shapes, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def site_ids(source, **options):
    return [site["id"] for site in rows(imported(sites=source, **options), "sites")]


@pytest.mark.parametrize("ids", [[0, 1, 2], [9, 3, "a"], ["2002/03/04", "2002/03/05"], ["10:30"]])
def test_ids_in_geojson_stay_as_written(tmp_path, ids):
    path, texts = tmp_path / "sites.geojson", list(map(str, ids))
    assert site_ids(geojson(path, ids)) == texts
    for header in ("id", "site_id"):
        assert site_ids(geojson(path, range(len(ids)), [{header: it} for it in texts])) == texts


@pytest.mark.parametrize("name", ["sites", "facilities", "zones"])
def test_points_may_not_share_a_feature_id(tmp_path, name):
    with pytest.raises(mo.InputError, match="'5' is already the id of row 1"):
        imported(**{name: geojson(tmp_path / "a.geojson", [5, 5, 7])}, category="VCS")


def test_row_numbers_of_an_export_are_not_taken_for_the_zones_numbers(tmp_path):
    zones = geojson(tmp_path / "a.geojson", [0, 1, 2], [{"LocationID": it} for it in (1, 2, 3)])
    inputs = {"trips": [{"from": 1, "to": 2, "depart": "8:00"}], "zones": zones}
    with pytest.raises(mo.InputError, match='zones:id="LocationID" or zones:id=id'):
        imported(**inputs)
    assert paths(imported(**inputs, columns={"zones": {"id": "LocationID"}})) == ["0_0 1_0"]
    assert paths(imported(**inputs, columns={"zones": {"id": "id"}})) == ["1_0 2_0"]


def test_a_zone_in_two_features_is_one_zone(tmp_path):
    boxes = [(0, 0, 400, 400), (950, -50, 1050, 50), (400, 0, 800, 400)]
    shapes = [shapely.box(*degrees(*box[:2]), *degrees(*box[2:])) for box in boxes]
    zones = geojson(tmp_path / "zones.geojson", [5, 7, 5], shapes=shapes)
    (path,) = paths(imported(trips=[{"from": 5, "to": 7, "depart": "8:00"}], zones=zones))
    assert (path[:3], path[-3:]) == ("2_1", "5_0")


def test_times_in_geojson_keep_their_own_offsets(tmp_path):
    times = ["2024-03-31T02:30:00+02:00", "2024-03-31T04:30:00+03:00"]
    visits = [{"user": "ann", "time": time, "category": "Bar"} for time in times]
    shapes = [shapely.Point(degrees(x, 0)) for x in (0, 600)]
    city = imported(trips=None, checkins=geojson(tmp_path / "a.json", [0, 1], visits, shapes))
    assert [visit["time"] for visit in rows(city, "checkins")] == ["02:30:00", "04:30:00"]


def test_zipped_shapefiles_geoparquet_and_shapes_as_text_give_the_same_sites(tmp_path):
    sites, folder = parcels().to_crs(3067)[["id", "geometry"]], tmp_path / "all" / "parcels"
    folder.mkdir(parents=True)
    sites.set_geometry(sites.representative_point()).to_file(folder / "parcels.shp")
    sites.to_parquet(tmp_path / "sites.parquet")
    plain = pd.DataFrame({"id": sites["id"], "geom": parcels().geometry.to_wkt()})
    plain.to_csv(tmp_path / "sites.csv", sep=";", index=False)
    postgis = shapely.to_wkb(shapely.set_srid(sites.geometry, 3067), hex=True, include_srid=True)
    for source in (
        shutil.make_archive(tmp_path / "sites", "zip", folder.parent),
        folder,
        tmp_path / "sites.parquet",
        tmp_path / "sites.csv",
        plain.assign(geom="SRID=3067;" + sites.geometry.to_wkt()),
        plain.assign(geom=postgis),
    ):
        found = rows(imported(sites=source), "sites")
        assert [site["id"] for site in found] == ["007", "7", "NA"]
        for site, shape in zip(found, parcels().geometry, strict=True):
            assert shape.distance(shapely.Point(site["lon"], site["lat"])) < 2e-6
    with pytest.raises(mo.InputError, match=r"row 1, column 'geom': 'POINT \(1' is not a shape"):
        imported(sites=plain.assign(geom="POINT (1"))


def test_a_trip_may_be_a_line_in_any_form():
    ends = [degrees(0, 0), degrees(600, 0)]
    line = shapely.LineString(ends)
    for trips in (
        gpd.GeoDataFrame({"from": ["Kamppi"], "to": ["Kallio"]}, geometry=[line], crs=4326),
        gpd.GeoDataFrame(geometry=[shapely.MultiLineString([line])], crs=4326).to_crs(3067),
        [{"id": 1, "WKT": line.wkt}],
        [{"POLYLINE": json.dumps(ends)}],
        [{"geometry": shapely.to_geojson(line)}],
        [{"path": ends}],
        pd.DataFrame({"coordinates": [ends]}),
    ):
        assert paths(imported(trips=trips)) == ["0_0 1_0 2_0 3_0"]
    named = gpd.GeoDataFrame({"from": ["0_1"], "to": ["1_1"]}, geometry=[line], crs=4326)
    assert paths(imported(trips=named, columns={"trips": {"geometry": ""}})) == ["0_1 1_1"]


def test_each_gpx_file_of_a_folder_is_its_own_customer(tmp_path):
    pytest.importorskip("fastmm")
    for name, y in (("ann", 0), ("bob", 600)):
        points = "".join(
            '<trkpt lon="{}" lat="{}"><time>2024-03-05T06:00:{:02}Z</time></trkpt>'.format(
                *degrees(50 * step, y), 5 * step
            )
            for step in range(9)
        )
        track = f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>'
        (tmp_path / f"{name}.gpx").write_text(track)
    city = imported(trips=None, traces=tmp_path, timezone="Europe/Helsinki")
    assert paths(city) == ["0_0 1_0 2_0", "0_3 1_3 2_3"] and city.counts["customers"] == 2
    assert {trip["depart"] for trip in rows(city, "trips")} == {"08:00:00"}
