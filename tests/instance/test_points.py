"""Points, fractional counts, dates and windows."""

import numpy as np
import pytest

from mitlp_opt import InputError, Instance
from mitlp_opt.city.city import OFF_ROAD
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.digest import instance_digest

NODES = [{"id": name, "x": 1000 * at, "y": 0} for at, name in enumerate("abcd")]
ROADS = [{"from": a, "to": b} for a, b in ("ab", "bc", "cd")]


def town(**tables):
    return Instance(**{"nodes": NODES, "roads": ROADS, **tables})


def trips(*departures, **more):
    return [{"customer": "u", "from": "a", "to": "c", "depart": it, **more} for it in departures]


def test_points_keep_their_nodes_when_a_site_splits_a_road():
    points = [{"id": "q", "x": 2900, "y": 30, "count": 2.5}, {"id": "p", "node": "c"}]
    data = town(points=points, sites=[{"id": "s", "x": 400, "y": 5}]).data
    city = data.content
    assert data.customers.ids.tolist() == ["p", "q"]
    assert data.customers.counts.tolist() == [1, 2.5]
    assert city.xy[city.points.node, 0] - city.xy[city.site_node[0], 0] == pytest.approx(
        [1600, 2600]
    )
    assert city.points.snap == pytest.approx([np.nan, np.hypot(100, 30)], nan_ok=True)
    assert not len(city.trips.customer)


def test_routes_leave_and_reach_a_centroid_at_different_nodes():
    nodes = [it | {"through": it["id"] != "a"} for it in NODES]
    points = town(nodes=nodes, points=[{"node": "a"}, {"node": "b"}]).data.content.points
    assert (points.node != points.arrival).tolist() == [True, False]


def test_a_far_point_stays_a_customer_and_an_empty_one_does_not():
    points = [{"id": at, "x": 10 * at, "y": 0, "population": at} for at in range(12)]
    points[5]["y"] = 900
    instance = town(points=points)
    ids, node = instance.data.customers.ids, instance.data.content.points.node
    assert "0" not in ids and ids[node == OFF_ROAD].tolist() == ["5"]
    assert instance.data.customers.counts.dtype == np.int64
    assert instance.data.customers.counts.sum() == 66
    assert "cannot be served: 5" in " ".join(instance.warnings)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"points": [{"id": "p"}]}, "needs a column 'node'"),
        ({"points": [{"node": "z"}]}, "there is no node 'z'"),
        ({"points": [{"node": "a", "count": -1}]}, "is below 0"),
        ({"points": [{"node": "a", "count": None}]}, "Write 0 for nobody"),
        ({"points": [{"node": "a", "window": 2000}]}, "at most 1440"),
        ({"points": [{"x": 0, "y": 900}] * 3}, "more than a tenth"),
        ({"points": [{"node": "a"}], "trips": trips("08:00")}, "Remove `trips`"),
        ({}, "trips or points"),
    ],
)
def test_faults_are_named(tables, message):
    with pytest.raises(InputError, match=message):
        town(**tables)


@pytest.mark.parametrize(
    ("rows", "days"),
    [
        (trips("2024-03-04 07:00", "2024-02-28 08:00"), [5, 0]),
        (trips("03/04/2024 07:00", "03/05/2024 08:00"), [0, 1]),
        (trips("04/03/2024 07:00", "06/03/2024 08:00"), [0, 2]),
        (trips("07:00", date="2024-03-02") + trips("08:00", date="1 March 2024"), [1, 0]),
        ([{"customer": "u", "path": "a b", "times": "2024-03-01T23:59 2024-03-02T00:04"}], [0]),
        (trips("07:00", date=45367) + trips("08:00", date=45365), [2, 0]),
        (trips("07:00", "08:00"), []),
        (trips("2024-03-04 07:00", "08:00"), []),
    ],
)
def test_dates_of_trips(rows, days):
    assert town(trips=rows).data.content.trips.day.tolist() == days


def test_times_of_points_follow_their_ids():
    points = [
        {"id": "q", "node": "a", "depart": "2024-01-02 08:30", "window": 60, "stay": 20},
        {"id": "p", "node": "b", "depart": "2024-01-01 09:00"},
    ]
    data = town(points=points).data
    assert [it.tolist() for it in data.customers.departures] == [[540, 510], [0, 1], [0, 60]]
    assert data.content.stay == pytest.approx([np.nan, 20], nan_ok=True)


@pytest.mark.parametrize("total", [{"id": "Total"}, {"id": "Total", "x": 3000, "y": 30}, {}])
def test_a_row_of_totals_is_no_place(total):
    rows = [{"id": at, "x": 1000 * at, "y": 10, "count": 2, "capacity": 2} for at in range(3)]
    rows.append(total | {"count": 6, "capacity": 6})
    data = town(points=rows, sites=rows, facilities=rows).data
    assert len(data.customers.ids) == len(data.sites.ids) == len(data.existing.node) == 3


def test_a_place_may_be_called_total():
    rows = [{"id": name, "x": 900 * at, "y": 10} for at, name in enumerate(["BP", "Esso", "Total"])]
    assert "Total" in town(points=rows, sites=rows).data.sites.ids


def test_the_digest_tells_every_new_input():
    point, place = {"node": "a"}, {"id": "f", "node": "b"}
    instances = [
        *(town(trips=trips("2024-01-01 08:00", f"2024-01-0{day} 09:00")) for day in (1, 2)),
        town(trips=trips("08:00", "09:00")),
        town(trips=trips("08:00", "09:00", window=5)),
        town(points=[point], model={"outbound": True}),
        town(points=[point], categories={"VCS": {"open": "07:00-09:00"}}),
        *(town(points=[point | it]) for it in ({}, {"node": "b"}, {"count": 0.5}, {"window": 9})),
        *(town(points=[point], facilities=[place | it]) for it in ({}, {"ports": 2}, {"id": 1})),
        town(points=[point], sites=[place]),
        town(points=[point], sites=[place | {"bays": 2}]),
        town(points=[point], sites=[place | {"bays": 2}], categories={"VCS": {"capacity": 50}}),
    ]
    assert len({instance_digest(it.data) for it in instances}) == len(instances)


@pytest.mark.parametrize("count", [0.4, 1.9])
def test_the_papers_ceiling_holds_beside_fractional_peers(count):
    rows = [{"customer": "on", "path": "a b c", "depart": "08:00", "count": count}]
    rows += [{"customer": "off", "path": "a b", "depart": "20:00"}]
    model, query = {"utility_weights": [0, 0, 1]}, {"category": "VCS", "k": 1}
    data = town(trips=rows, sites=[{"id": "s", "node": "c"}], model=model, query=query).data
    source = build_problem(data, data.query, Control()).source
    customers, values = source.values(np.zeros(1, np.int32)).column(0)
    assert source.outline(Control())[1][0] >= values[customers == 0].item()
