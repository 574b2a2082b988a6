"""A table of points with no roads: how it is read, and how it is told from a matrix."""

import json

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.instance.data import StraightLines, TravelTable

LON, LAT = np.random.default_rng(0).uniform((33, -14), (34, -13), (30, 2)).round(4).T
NAMES = [f"Village {number}" for number in range(30)]
VILLAGES = pd.DataFrame({"village": NAMES, "lon": LON, "lat": LAT, "population": 100})
NOISE = np.random.default_rng(1).integers(1, 60, (3, 30))
MINUTES = [(90 * np.hypot(LON - LON[it], LAT - LAT[it])).round(1) + 2 for it in range(3)]


@pytest.fixture
def saved(tmp_path):
    def save(table, name="villages.csv"):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "table",
    [
        VILLAGES,
        VILLAGES[:2],
        VILLAGES[["lat", "lon"]],
        VILLAGES.assign(village="Same name"),
        VILLAGES.assign(district="North", clinic="Mission", elevation=NOISE[0]),
        VILLAGES.assign(Cattle=NOISE[0], Rain=NOISE[1]),
        VILLAGES.assign(**{"2010": NOISE[0], "2020": NOISE[1]}),
        VILLAGES.rename(columns={"lon": "Longitude", "lat": "Latitude"}),
        VILLAGES.to_csv(index=False, sep=";", decimal=","),
        "Villages of the district\n\n" + VILLAGES.to_csv(index=False),
    ],
)
def test_points_are_not_taken_for_a_matrix(table, saved):
    assert isinstance(mo.load(saved(table)).data.content, StraightLines)


@pytest.mark.parametrize(
    "table",
    [
        VILLAGES.assign(Oakham=MINUTES[0], Barton=MINUTES[1]),
        VILLAGES[:3].assign(North=[4, 12, 9], South=[15, 3, 14]),
        "customer,X,Y,Z\na,1,2,3\nb,3,2,1\n",
        "site,customer,minutes,lon,lat\nA,a,1,33,-13\nA,b,2,34,-13\n",
    ],
)
def test_a_matrix_is_not_taken_for_points(table, saved):
    assert isinstance(mo.load(saved(table)).data.content, TravelTable)


def test_a_matrix_has_no_speed(saved):
    with pytest.raises(mo.InputError, match="`speed` is for a table of points"):
        mo.load(saved(VILLAGES.assign(Oakham=MINUTES[0], Barton=MINUTES[1])), speed=5)


@pytest.mark.parametrize(
    "table",
    [
        VILLAGES[:3].assign(Oakham=[4, 12, 9], Barton=[15, 3, 14]),
        VILLAGES.assign(Oakham=MINUTES[0]),
        "village,X,Y,Z\na,500100,8500000,910\nb,503000,8502000,940\n",
        "id,x,y,z\na,1000,2000,3\nb,3000,2000,1\n",
    ],
)
def test_a_table_that_may_be_either_is_asked_about(table, saved):
    file = saved(table)
    with pytest.raises(mo.InputError, match=r"--sites-in columns.*--circuity 1"):
        mo.load(file)
    assert isinstance(mo.load(file, circuity=1).data.content, StraightLines)
    assert isinstance(mo.load(file, sites_in="columns").data.content, TravelTable)


def test_candidates_that_list_its_columns_make_it_a_matrix(saved):
    file = saved(VILLAGES.assign(Oakham=NOISE[0], Barton=NOISE[1]))
    instance = mo.load(file, candidates=saved("id\nOakham\nBarton\n", "sites.csv"))
    assert isinstance(instance.data.content, TravelTable)


def test_the_points_are_the_candidates_with_their_own_columns(saved):
    table = VILLAGES[:4].assign(population=[10, 0, 30, 20], capacity=25, ward=[*"aabb"])
    plan = mo.solve(saved(table.assign(existing=["yes", "no", "no", "no"])), 3, goal="median")
    assert sorted(plan.sites.id) == NAMES[1:4] and list(plan.existing.id) == NAMES[:1]
    assert plan.customers == 60 and plan.sites.served.max() == 25 and "ward" in plan.sites


def test_facilities_need_no_ids_and_may_share_one_with_a_point(saved):
    clinics = VILLAGES[:2].drop(columns="population")
    for table, ids in (
        (clinics, [f"{it} (existing)" for it in NAMES[:2]]),
        (clinics[["lon", "lat"]], ["facility 1", "facility 2"]),
    ):
        instance = mo.load(saved(VILLAGES), facilities=saved(table, "clinics.csv"))
        assert sorted(mo.solve(instance, 1, goal="median").existing.id) == ids


def test_an_instance_file_takes_the_same_settings(saved):
    file = saved(VILLAGES)
    keys = {"points": file.name, "circuity": 1.5, "model": {"measure": "minutes", "speed": 6}}
    stored = saved(json.dumps({"format": 1, **keys}), "instance.json")
    plain = mo.solve(file, 2, goal="median")
    for instance in (stored, mo.load(file, circuity=1.5, speed=6)):
        plan = mo.solve(instance, 2, goal="median")
        assert (plan.measure, plan.objective) == ("minutes", pytest.approx(plain.objective * 0.015))


def with_stray(lon, lat):
    return pd.DataFrame({"lon": [*LON, lon], "lat": [*LAT, lat]})


@pytest.mark.parametrize(
    ("points", "options"),
    [
        (with_stray(LON[0], -LAT[0]), {"crs": 4326}),
        (with_stray(LON[0] + 20, LAT[0]), {}),  # an island
        (VILLAGES, {"facilities": pd.DataFrame({"lon": 33.5, "lat": np.linspace(-13.5, 13.5, 9)})}),
        (pd.DataFrame({"lon": [179.91, 179.95, 179.9, 179.97, -179.93], "lat": -16.8}), {}),
        (VILLAGES.rename(columns={"lon": "x", "lat": "y"}), {"crs": "planar"}),
        (VILLAGES.rename(columns={"lon": "x", "lat": "y"}), {"crs": 4326}),
        (pd.DataFrame({"x": [0.25, 0.5], "y": [0.75, 0.125]}), {}),
    ],
)
def test_what_is_no_slip_or_is_confirmed_is_read(points, options):
    assert len(mo.load(points, **options).data.customers.ids) == len(points)


def test_a_report_too_says_that_x_and_y_were_taken_as_metres():
    points = pd.DataFrame({"x": [570_000, 580_000], "y": [8_510_000, 8_520_000]})
    (warning,) = mo.load(points).warnings
    assert "--crs planar" in warning
    assert "taken as metres" in warning.shared
    assert "taken as metres" not in mo.load(points, crs="planar").warnings[0]


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (VILLAGES.assign(lon=LAT, lat=LON + 100), {}, "Are lon and lat swapped"),
        (VILLAGES.assign(lon=LAT + 54, lat=LON - 108), {}, "seem to be swapped.*pole"),
        (VILLAGES, {"candidates": VILLAGES.assign(lon=LAT, lat=LON)}, "swapped, here or in the p"),
        (VILLAGES, {"facilities": VILLAGES.assign(lon=LAT, lat=LON)}, "swapped, here or in the p"),
        (VILLAGES.assign(lon=LON * 1e4, lat=LAT * 1e4), {}, "use columns x and y with their `crs`"),
        (VILLAGES.rename(columns={"lon": "x", "lat": "y"}), {}, "look like degrees"),
        (VILLAGES, {"candidates": [{"x": 5e5, "y": 8e6}]}, "but the points give lon and lat"),
        (VILLAGES, {"candidates": [{"id": "A"}]}, "needs columns lon and lat"),
        (VILLAGES[:2].assign(lon=[33, 0], lat=[-13, 0]), {}, "is at sea"),
        (VILLAGES[:2].assign(lon=[33, None]), {}, "column 'lon'"),
        (VILLAGES.rename(columns={"population": "POP2020"}), {}, "points:count="),
        (VILLAGES.rename(columns={"lon": "gps_lon", "lat": "gps_lat"}), {}, "points:lon="),
        (VILLAGES.assign(lon=LON + 147), {}, "take 360 from"),
        (pd.DataFrame({"x": [3.41, 13.15, 7.5], "y": [6.45, 11.85, 9.1]}), {}, "--crs EPSG:4326"),
        (pd.DataFrame({"x": [-17.4, 39.2, 18.4], "y": [14.7, -6.8, -34]}), {}, "--crs planar"),
        (pd.DataFrame({"x": [851e4, 852e4], "y": [57e4, 58e4]}), {"crs": 32736}, "be swapped"),
        (with_stray(LAT[0], LON[0]), {}, "if lon and lat were swapped"),
        (with_stray(LON[0], -LAT[0]), {}, "column 'lat'.*sign"),
        (with_stray(-LON[0], LAT[0]), {}, "column 'lon'.*sign"),
        (VILLAGES, {"facilities": with_stray(LON[0], -LAT[0])}, "facilities.*sign"),
        (VILLAGES[:0], {}, "has no rows"),
        (VILLAGES, {"circuity": 0.3}, "circuity"),
        (VILLAGES, {"speed": 0}, "speed"),
    ],
)
def test_a_slip_is_named(points, options, message, saved):
    with pytest.raises(mo.InputError, match=message):
        mo.load(saved(points), **options)
