"""Tables as people keep them: odd spaces, misspelt headers, dates, and a few unusable rows."""

import datetime as dt
import json

import pandas as pd
import pytest

from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.load import load
from mitlp_opt.planning.check.findings import trip_record
from mitlp_opt.planning.solve import solve
from tests.instance.towns import journey, steps_of, street, trip

GOOD = [journey("u", "a", "e")] * 20
SPELLINGS = [
    *(f"Caf\u00e9{space}Nord" for space in "\u00a0\u202f\u2009\u3000\t\u200b"),
    *(
        "Caf\u00e9  Nord",
        "Caf\u00e9 \u200bNord",
        "\ufeffCaf\u00e9 Nord\u2060",
        "Ca\u00adf\u00e9 Nord",
    ),
    *("\u00a0Caf\u00e9 Nord\u200e", "Cafe\u0301 Nord", "Caf\u00e9 \uff2eord", "Caf\u00e9 Nord\0"),
]


@pytest.mark.parametrize("other", SPELLINGS)
def test_ids_that_look_alike_are_one(other):
    plain = "Caf\u00e9 Nord"
    values = [
        {"site": other, "customer": 1, "value": 1},
        {"site": plain, "customer": 2, "value": 1},
    ]
    for sites in (None, [{"id": plain}]):
        assert Instance(values=values, sites=sites).data.sites.ids.tolist() == [plain]
    with pytest.raises(InputError, match=r"row 2.*is already the id of row 1"):
        Instance(values=values, sites=[{"id": plain}, {"id": other}])


@pytest.mark.parametrize("ids", [("Bob", "bob"), ("BOB", "bob."), ("bob", "bob.")])
def test_ids_that_differ_in_case_or_a_final_stop_are_two_and_that_is_said(ids):
    (warning,) = street(trips=[trip(it, "a") for it in ids]).warnings
    assert warning.startswith("trips: {!r} and {!r} are two customers".format(*ids))


def test_what_an_earlier_import_stored_opens_as_it_did(tmp_path):
    ids = ["North Mall", "North\u00a0Mall"]
    pd.DataFrame({"id": ids, "node": ["a", "b"]}).to_parquet(tmp_path / "sites.parquet")
    trips = [trip("u\u00a01", "a b", dt.time(1, 55), arrive=dt.time(1, 5))]
    pd.DataFrame(trips).to_parquet(tmp_path / "trips.parquet")
    data = street(sites=tmp_path / "sites.parquet", trips=tmp_path / "trips.parquet").data
    assert (data.sites.ids.tolist(), data.customers.ids.tolist()) == (ids, ["u\u00a01"])
    assert data.content.trips.speed.tolist() == [100 / 1390]


@pytest.mark.parametrize(
    ("depart", "arrive"),
    [
        ("2024-11-03 01:55", "2024-11-03 01:05"),
        ("2024-05-06 08:00:05", "2024-05-06 08:00:01"),
        ("2024-05-06 08:00", "2024-05-07 08:01"),
        ("2024-05-06 23:50", "2024-05-06 00:10"),
        ("05/06/2024 8:00 AM", "05/07/2024 8:01 AM"),
        ("08:00:05", "08:00:01"),
        (dt.datetime(2024, 5, 6, 8), dt.datetime(2024, 5, 7, 8, 1)),
    ],
)
def test_a_trip_with_impossible_times_is_left_out_and_named(depart, arrive):
    bad = trip("x", "a b", depart, arrive=arrive)
    instance = street(trips=[*GOOD, bad])
    assert len(instance.data.content.trips.customer) == 20
    assert instance.warnings == (
        "trips: left out 1 trip with an arrival before the departure, or a day or more after it: "
        "row 21 (x).",
    )
    with pytest.raises(InputError, match="3 of 23 trips cannot be used"):
        street(trips=GOOD + [bad] * 3)


@pytest.mark.parametrize(
    ("depart", "arrive", "clock", "minutes"),
    [
        ("2024-11-03 01:55-04:00", "2024-11-03 01:05-05:00", 115, 10),
        ("2024-05-06 08:00", "2024-05-07 07:00", 480, 1380),
        ("05/06/2024 23:50", "06/06/2024 00:10", 1430, 20),
        ("05/06/2024 23:50", "05/07/2024 00:10", 1430, 20),
        ("2024-05-06 23:50", "24:00", 1430, 10),
        ("2024-05-06 23:50", "2024-05-06 24:00", 1430, 10),
        ("1900-01-01 23:50", "1900-01-01 00:10", 1430, 20),
        (28_800, 29_280, 480, 8),
        ("86280", "86880", 1438, 10),
    ],
)
def test_the_dates_give_the_duration(depart, arrive, clock, minutes):
    trips = street(trips=[trip("u", "a b", depart, arrive=arrive)]).data.content.trips
    assert (trips.depart.tolist(), trips.speed.tolist()) == ([clock], [100 / minutes])


def test_dates_in_a_list_of_times():
    late = trip("x", "a b", None, times=["2024-05-06T08:00", "2024-05-07T08:01"])
    assert "row 21 (x)" in street(trips=[*GOOD, late]).warnings[0]


@pytest.mark.parametrize("header", ["depart_seconds", "Depart (s)", "depart_sec"])
@pytest.mark.parametrize("seconds", [720, 30_600, 45_360])
def test_a_header_settles_that_numbers_are_seconds(header, seconds):
    with pytest.raises(InputError, match="end its header in `_seconds`"):
        street(trips=[trip("u", "a b", seconds)])
    instance = street(trips=[{"customer": "u", "path": "a b", header: seconds}])
    assert (instance.data.content.trips.depart.tolist(), instance.warnings) == ([seconds / 60], ())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"from": None}, "a blank start or end"),
        ({"to": " "}, "a blank start or end"),
        ({"to": None, "to_x": 5, "to_y": None}, "a blank start or end"),
        ({"depart": None}, "a blank departure"),
    ],
)
def test_a_trip_with_a_blank_is_left_out_and_named(change, cause):
    instance = street(trips=[journey("x", "a", "b") | change, *GOOD])
    assert instance.warnings == (f"trips: left out 1 trip with {cause}: row 1 (x).",)
    assert instance.data.content.trips.customer.tolist() == [0] * 20
    assert trip_record(instance.data).reason.tolist() == [f"it has {cause}"]


def test_all_causes_share_one_allowance():
    far = journey("y", "a", None) | {"to_x": 0, "to_y": 900}
    with pytest.raises(InputError, match=r"3 of 23 .*blank start or end.*over 500 m"):
        street(trips=[*GOOD, journey("x", None, "b"), far, far])


def test_a_facility_with_no_position_is_left_out_and_named():
    rows = [{"x": 1, "y": 2, "category": "VCS"}] * 10 + [{"x": 1, "category": "VCS"}]
    instance = street(facilities=rows)
    assert instance.warnings == ("facilities: left out 1 row with no position: row 11.",)
    assert len(instance.data.content.facilities.xy) == 10
    with pytest.raises(InputError, match="over a tenth"):
        street(facilities=rows[5:])


@pytest.mark.parametrize("trips", [GOOD, [trip("u", "a b")]])
def test_roads_with_a_header_alone_are_named_as_the_cause(tmp_path, trips):
    (tmp_path / "roads.csv").write_text("from,to,length\n")
    with pytest.raises(InputError, match=r"roads.* has no rows"):
        street(roads=tmp_path / "roads.csv", trips=trips)


@pytest.mark.parametrize("header", ["lenght", "Lengh", "lengths", "length_m", "Length (m)"])
def test_a_misspelt_length_is_read(header):
    roads = [{"from": "a", "to": "b", header: 130}, {"from": "b", "to": "c", "length": 120}]
    instance = street(roads=[*roads, {"from": "c", "to": "d"}], trips=[trip("u", "a b c d")])
    assert steps_of(instance, "along") == [0, 130, 250, 350]
    assert instance.warnings == (f"roads: read column {header!r} as 'length'.",)


def test_a_misspelt_capacity_is_read_and_other_words_are_not():
    sites = pd.DataFrame({"id": ["s"], "node": "a", "capacty": 3, "coast": "x", "city": "y"})
    data = street(sites=sites).data
    assert (data.sites.capacity.tolist(), data.sites.cost) == ([3], None)


def test_a_column_that_may_be_meant_but_cannot_be_read_is_refused():
    with pytest.raises(InputError, match="'length_km' may be the length"):
        street(roads=[{"from": "a", "to": "b", "length_km": 0.1}])
    with pytest.raises(InputError, match="'weight' may be the count"):
        street(customers=[{"id": "u", "weight": 2.5}])


@pytest.mark.parametrize("header", ["count", "flow"])
def test_a_count_in_the_trips_is_the_customers(header):
    trips = [trip("u", "a b", **{header: 40}), trip("v", "a b"), trip("u", "b a", **{header: 40})]
    assert street(trips=trips).data.customers.counts.tolist() == [40, 1]
    with pytest.raises(InputError, match=r"row 4.*7 differs from the customer's count"):
        street(trips=[*trips, trip("u", "a", **{header: 7})])


def test_an_instance_may_name_several_files_for_a_table(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"site,customer,value\ns,{name},1\n")
    (tmp_path / "i.json").write_text(json.dumps({"format": 1, "values": ["a.csv", "b.csv"]}))
    assert load(tmp_path / "i.json").data.customers.ids.tolist() == ["a", "b"]


def test_trips_in_several_files(tmp_path):
    for name in "uv":
        (tmp_path / f"{name}.csv").write_text(f"customer,depart,path\n{name},07:00,a b\n")
    instance = street(trips=sorted(tmp_path.iterdir()))
    assert instance.origin.read("trips").rows == len(instance.data.content.trips.customer) == 2


def test_categories_that_look_alike_are_one():
    rows = [{"x": 1, "y": 2, "category": name} for name in ("Caf\u00e9", "cafe\u0301\u200b")]
    assert street(facilities=rows).data.content.category_keys == ("caf\u00e9",)


@pytest.mark.parametrize("zone", ["Z", " UTC", "+00:00", "-0000"])
def test_utc_is_refused_where_local_days_matter_and_changes_no_plan_elsewhere(zone):
    def city(hour, ending):
        ends = [("u", "a b c", hour), ("v", "c d", hour + 1), ("w", "d e", hour + 2)]
        when = "2024-05-06T{:02}:30:00" + ending
        return street(trips=[trip(who, path, when.format(at % 24)) for who, path, at in ends])

    local, utc = city(18, "-04:00"), city(22, zone)
    assert not local.warnings and "in UTC" in utc.warnings[0]
    ours, theirs = (solve(it, 1, category="VCS").objective for it in (local, utc))
    assert ours == pytest.approx(theirs)
    with pytest.raises(InputError, match="needs the local days"):
        solve(utc, 1, goal="coverage", within=100)
