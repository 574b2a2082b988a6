import json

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
    with pytest.raises(mo.InputError, match="a column category, or else --category"):
        imported(facilities=path)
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
    with pytest.raises(mo.InputError, match="row 2, column 'geometry': the cell is blank"):
        imported(sites=blank)
    with pytest.raises(mo.InputError, match=r"1 of 3 sites are over 500 m from the roads \(row 3"):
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
