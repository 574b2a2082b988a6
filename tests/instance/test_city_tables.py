"""What the tables of a city mean, and what their faults are called."""

import numpy as np
import pandas as pd
import pytest

from mitlp_opt.city.paths import require_room_for_steps
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import FROM_CATEGORY
from mitlp_opt.instance.instance import Instance
from tests.instance.towns import (
    flatten,
    journey,
    path_of,
    random_path,
    random_town,
    steps_of,
    street,
    trip,
)

PAIR = [trip("u", "a b"), trip("v", "b c")]


def roads(*rows):
    return [dict(zip(("from", "to", "length", "oneway"), row, strict=False)) for row in rows]


def test_the_shortest_parallel_road_counts_and_a_loop_is_ignored():
    given = roads(("a", "b", 5), ("b", "a", 3), ("a", "b", 9), ("a", "a", 1))
    instance = street(roads=given, trips=[trip("u", "a b")])
    assert instance.data.content.network.forward.length.tolist() == [3, 3]
    assert steps_of(instance, "along") == [0, 3]


@pytest.mark.parametrize(
    "ends",
    [
        {"path": "a c e b"},
        {"from": "a", "to": "b"},
        {"from_x": 5, "from_y": 9, "to_x": 96, "to_y": 0},
    ],
)
def test_a_u_shaped_road_is_measured_by_road_however_the_trip_is_given(ends):
    given = roads(("a", "c"), ("c", "e", 250), ("e", "b"))
    instance = street(roads=given, trips=[{"customer": "u", "depart": "07:00", **ends}])
    assert (path_of(instance), steps_of(instance, "along")) == ([*"aceb"], [0, 200, 450, 750])


def test_trips_without_a_route_are_left_out_and_named_but_their_customers_stay():
    given = roads(("a", "b"), ("b", "c", 100, True), ("d", "e"))
    trips = [journey("u", "a", "c")] * 27 + [journey("stuck", "c", "a"), journey("sea", "a", "e")]
    trips.append({"customer": "far", "depart": "07:00", "from": "a", "to_x": 0, "to_y": 900})
    instance = street(roads=given, trips=trips, friends=[{"a": "u", "b": "sea"}])
    city = instance.data.content
    assert instance.data.customers.ids.tolist() == ["far", "sea", "stuck", "u"]
    assert city.trips.customer.tolist() == [3] * 27  # repeated rows all count
    assert city.friends.friend.tolist() == [3, 1]
    assert instance.warnings == (
        "trips: left out 1 trip with an end over 500 m from any node: row 30 (far).",
        "trips: left out 2 trips with no road from start to end: row 28 (stuck), row 29 (sea).",
    )
    with pytest.raises(InputError, match=r"3 of 29 trips cannot be used.*in pieces"):
        street(roads=given, trips=trips[1:])


@pytest.mark.parametrize(
    ("path", "more", "speed"),
    [
        ("a b c d e", {"depart": "23:50", "arrive": "00:10"}, 20),
        ("a b c d e", {}, 500),
        ("a b c d e", {"arrive": "07:00"}, 500),
        ("a", {"arrive": "08:00"}, 500),
    ],
)
def test_speed_comes_from_the_times_or_else_the_setting(path, more, speed):
    trips = street(trips=[trip("u", path, **more)], model={"speed": 30}).data.content.trips
    assert (trips.speed.tolist(), trips.elapsed.size) == ([speed], 0)


def test_times_and_waits_are_kept_and_new_nodes_get_times_between():
    trips = [
        trip("u", "a b b c", "23:58", times="23:58 23:59 00:30 00:34"),
        trip("v", "c b", arrive="07:02"),
        journey("w", "b", "c") | {"arrive": "07:08"},
    ]
    instance = street(trips=trips, sites=[{"id": "s", "x": 125, "y": 30}])
    assert steps_of(instance, "along") == [0, 100, 100, 125, 200]
    assert [steps_of(instance, "elapsed", i) for i in range(3)] == [
        [0, 1, 32, 33, 36],
        [0, 1.5, 2],
        [0, 2, 8],
    ]
    assert instance.data.content.trips.speed.tolist() == [200 / 36, 50, 12.5]


@pytest.mark.parametrize(
    ("path", "slack", "starts"),
    [("a b c b a", 10, [0, 2]), ("a b c b c d", 10, [0, 2, 3]), ("a b c b c d", 200, [0])],
)
def test_no_leg_skips_the_far_point_of_a_trip(path, slack, starts):
    instance = street(trips=[trip("u", path)], model={"min_detour": slack})
    assert np.flatnonzero(steps_of(instance, "leg_start")).tolist() == starts


def test_sites_are_sorted_as_text_and_take_the_categorys_capacity_where_blank():
    sites = [{"id": 9, "node": "a", "capacity": 0}, {"id": 10, "x": 200, "y": 40}]
    instance = street(sites=sites)
    assert instance.data.sites.ids.tolist() == ["10", "9"]
    assert instance.data.sites.capacity.tolist() == [FROM_CATEGORY, 0]
    assert instance.data.sites.position["y"].tolist() == [40, 0]
    assert repr(instance) == "<Instance 'instance': 2 sites, 1 customer, 1 trip, 5 nodes>"


def test_friends_and_checkins_of_people_without_trips_are_ignored_and_counted():
    instance = street(
        trips=PAIR,
        customers=[{"id": "v", "stay": 30}, {"id": "idle", "count": 4}, {"id": "u"}],
        friends=[{"a": a, "b": b} for a, b in ("uv", "vu", "uu", "ux", ("idle", "v"))],
        checkins=[
            {"customer": "v", "category": "coffee  shop "},
            {"customer": "v", "category": "Coffee Shop", "count": 2},
            {"customer": "idle", "category": "Bar"},
        ],
        facilities=[{"x": 1, "y": 2, "category": "vcs", "brand": "Volt "}],
        model={"brand_weights": {"VOLT": 1, "Vlot": 2}},
    )
    city = instance.data.content
    assert instance.data.customers.counts.tolist() == [4, 1, 1]
    assert np.array_equal(city.stay, [np.nan, np.nan, 30], equal_nan=True)
    assert flatten(city.friends) == ["[0, 0, 1, 2]", "[2, 1]"]
    assert city.category_keys == ("bar", "coffee shop", "vcs")
    assert flatten(city.checkins) == ["[2]", "[1]", "[3.0]"]
    assert flatten(city.facilities) == ["[[1.0, 2.0]]", "[2]", "['volt']"]
    assert instance.warnings == (
        "customers: 1 customer without a trip cannot be served: idle.",
        "checkins: ignored 1 check-in of people with no trip, such as idle.",
        "model: no facility has the brand 'vlot' of `brand_weights`. Did you mean 'volt'?",
        "friends: ignored 2 friendships of people with no trip, such as x, idle.",
        "friends: ignored 1 row with the same customer twice.",
    )


def test_an_empty_optional_table_is_like_none(tmp_path):
    (tmp_path / "nothing.csv").write_text("")
    (tmp_path / "header.csv").write_text("id,a,b,category\n")
    pd.DataFrame({"id": [], "a": [], "category": []}).to_parquet(tmp_path / "none.parquet")
    for empty in ([], pd.DataFrame(), *tmp_path.iterdir()):
        tables = dict.fromkeys(("customers", "friends", "checkins", "facilities"), empty)
        assert flatten(street(**tables, sites=[]).data) == flatten(street().data)
    for empty in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"sites .* has no rows\. To make every node"):
            street(sites=empty)


def test_one_node_and_no_roads():
    instance = street(nodes=[{"id": 1, "x": 0, "y": 0}], roads=[], trips=[journey("u", 1, 1)])
    assert path_of(instance) == ["1"]


def test_what_is_assumed_or_ignored_is_said():
    given = [{"from": "a", "to": "b", "length": 100, "One way?": "yes", "country": "FI"}]
    assert street(crs=None, roads=given, trips=PAIR[:1]).warnings == (
        "There is no `crs`, so x and y are taken as metres on a plane.",
        "roads: read column 'One way?' as 'oneway'.",
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"roads": roads(("a", "b", 1), ("b", "c", None))}, "roads, row 2, column 'length'.*blank"),
        ({"roads": roads(("a", "b", np.inf))}, "roads, row 1, column 'length': inf is not"),
        ({"roads": roads(("a", "b"), ("b", "c", -1))}, "row 2, column 'length': -1 is below 0"),
        ({"roads": roads(("a", "b", True))}, "row 1, column 'length': 'True' is not"),
        ({"roads": roads(("a", "B"))}, "column 'to': there is no node 'B'. Did you mean 'b'"),
        ({"roads": [["a", "b"]]}, "roads, row 1: a row must be an object"),
        ({"roads": {"from": ["a"]}}, "roads must be a list of rows"),
        ({"roads": None}, "has no roads"),
        ({"values": []}, "`values` or a city"),
        ({"trps": []}, "Did you mean 'trips'"),
        ({"nodes": [{"id": "a", "x": 0}]}, "nodes: there is no column 'y'"),
        ({"nodes": [{"id": ["a"], "x": 0, "y": 0}]}, "is not a single id"),
        ({"trips": []}, "trips has no rows"),
        ({"trips": [*PAIR, trip("a", "a b d")]}, "row 3, column 'path': no road leads from 'b' to"),
        ({"trips": [trip("u", "b a")], "roads": roads(("a", "b", 100, "y"))}, "is one-way"),
        ({"trips": [*PAIR, trip("w", ["a", "z"])]}, "row 3, column 'path': there is no node 'z'"),
        ({"trips": [trip("u", "a;b")]}, "only spaces"),
        ({"trips": [*PAIR, trip("w", [])]}, "1 trip with a blank start or end: row 3"),
        ({"trips": [trip("u", "a", None)]}, "1 trip with a blank departure: row 1"),
        ({"trips": [{"customer": "u", "depart": "07:00"}]}, "needs a column 'path', or 'from'"),
        ({"trips": [trip("u", "a b", times="07:00")]}, "1 time for 2 nodes"),
        ({"trips": [trip("u", "a b", times="07:00 soon")]}, "'soon' is not a time"),
        ({"trips": [trip("u", "a b", times="08:00 08:01")]}, "'depart': '07:00' disagrees"),
        ({"trips": [trip("u", "a b c", times="07:00 07:05 07:04")]}, "run backwards near 07:04"),
        ({"customers": [{"id": "v"}]}, "trips, row 1, column 'customer': there is no customer 'u'"),
        ({"customers": [{"id": "u", "stay": 0}]}, "row 1, column 'stay'"),
        ({"customers": [{"id": "u", "stay": 1441}]}, "row 1, column 'stay'"),
        ({"customers": [{"id": "u", "count": 0}]}, "0 is not above 0"),
        ({"customers": [{"id": "u", "count": 1e30}]}, "must sum to less than"),
        ({"sites": [{"id": "s"}]}, "needs a column 'node'"),
        ({"sites": [{"id": "s", "node": "a", "capacity": -1}]}, "'capacity': -1 is below 0"),
        ({"sites": [{"id": "s", "x": 50, "y": 501}]}, "row 1, column 'x': the site is 501 m from"),
        (
            {
                "trips": PAIR,
                "customers": [{"id": "u"}, {"id": "v", "count": 2}],
                "friends": [{"a": "u", "b": "v"}],
            },
            "friends, row 1, column 'b': 'v' has a count other than 1",
        ),
    ],
)
def test_faults_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        street(**changes)


def test_more_steps_than_an_index_can_hold_are_refused():
    with pytest.raises(InputError, match=r"limit is 2\^31"):
        require_room_for_steps(2**31)


@pytest.mark.parametrize("seed", range(6))
def test_row_order_and_threads_change_nothing_and_frames_are_untouched(seed):
    tables, graph = random_town(seed, size=30)
    rng, names = np.random.default_rng(seed), sorted(graph)
    tables["nodes"][1] |= {"x": tables["nodes"][0]["x"], "y": tables["nodes"][0]["y"]}
    tables["roads"] = [row | {"length": 100} for row in tables["roads"]]  # many equal routes
    people = [f"u{i}" for i in range(4)]
    tables["trips"] = [trip(user, random_path(graph, rng)) for user in people * 3]
    tables["trips"] += [trip("u0", "n0 n1", arrive=f"07:0{i}") for i in range(3)]
    tables["trips"] += [trip("u1", "n0 n1 n2", times=f"07:00 07:0{i} 07:09") for i in range(3)]
    tables["trips"] += [journey(user, *rng.choice(names, 2)) for user in people * 3]
    tables["customers"] = [{"id": user, "stay": 10.0 + i} for i, user in enumerate(people)]
    tables["friends"] = [{"a": a, "b": b} for a, b in rng.choice(people, (6, 2))]
    tables["checkins"] = [{"customer": u, "category": rng.choice([*"pq"])} for u in people * 3]
    spots = [{"x": x, "y": y} for x, y in rng.uniform(0, 500, (6, 2))]
    tables["sites"] = [spot | {"id": i} for i, spot in enumerate(spots)]
    tables["facilities"] = [spot | {"category": "p", "brand": b} for spot in spots for b in "yx"]
    crs = tables.pop("crs")
    frames = {
        name: pd.DataFrame(rows).sample(frac=1, random_state=seed) for name, rows in tables.items()
    }
    copies = {name: frame.copy(deep=True) for name, frame in frames.items()}
    from_rows, shuffled = Instance(**tables, crs=crs), Instance(**frames, crs=crs, threads=1)
    assert flatten(shuffled.data) == flatten(from_rows.data)
    assert all(frames[name].equals(copies[name]) for name in frames)


@pytest.mark.parametrize("changes", [{}, {"sites": [{"id": "s", "x": 50, "y": 9}]}])
def test_arrays_have_the_one_form_that_kernels_are_compiled_for(changes):
    city = street(**changes).data.content
    for part in (*city.network, city.trips, city.visits, city.friends, city.checkins):
        for name, kind in type(part).__annotations__.items():
            array = getattr(part, name)
            assert array.dtype == {Indices: "i4", Counts: "i8", Floats: "f8", Mask: "?"}[kind]
            assert array.flags.c_contiguous and array.flags.writeable
