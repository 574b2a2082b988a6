from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.results.layers import GRADES, RoadFlows, graded
from mitlp_opt.results.occupancy import SLOT_MINUTES, day_of, most_present
from tests.support.utilities import PlainModel, instance_of, random_city


def plain_occupancy(stops):
    """The count rises only on an arrival, so a slot's most is at one, or at its start."""

    def present(moment):
        return sum(n for arrival, stay, n in stops if round(moment - arrival, 6) % 1440 < stay)

    return [
        max(map(present, [start, *(a for a, _, _ in stops if 0 <= a - start < SLOT_MINUTES)]))
        for start in range(0, 1440, SLOT_MINUTES)
    ]


@pytest.mark.parametrize("seed", range(25))
def test_arrivals_and_occupancy_equal_the_plain_model(seed):
    city = random_city(seed)
    sites = [{"id": node, "node": node, "capacity": 3} for node in list(city["graph"])[:4]]
    result = mo.solve(instance_of(city, sites=sites), 4, category="VCS", method="local-search")
    model, expected = PlainModel(city), []
    for row in result.rows("assignments"):
        visit = model.best_visit(row["site"], row["customer"])
        detour, time = (0, visit[1]) if visit else model.least_detour(row["site"], row["customer"])
        stay = city["people"][row["customer"]]["stay"]
        expected.append((round(time, 6) % 1440, stay, row["count"], detour))
    scene, stops = result._scene, result._scene.stops
    found = np.column_stack([stops.arrival, stops.stay, scene.count, stops.travel])
    assert found == pytest.approx(np.reshape(expected, (-1, 4)), abs=1e-5)
    assert day_of(scene, np.arange(len(expected))).curve.tolist() == plain_occupancy(
        [row[:3] for row in expected]
    )
    for rows in result._scene.rows_by_site():
        assert day_of(scene, rows).curve.tolist() == plain_occupancy(
            [expected[i][:3] for i in rows]
        )


@pytest.mark.parametrize(
    ("stops", "slots"),
    [
        ([(1430, 20, 3)], {286: 3, 287: 3, 0: 3, 1: 3}),
        ([(1435, 5, 1)], {287: 1}),
        ([(60.1, 1.2, 1), (61.3, 1, 1)], {12: 1}),
        ([(60, 2, 2**51), (61, 1, 1)], {12: 2**51 + 1}),
        ([(333.3, 1440, 2)], dict.fromkeys(range(288), 2)),
        ([], {}),
    ],
)
def test_stays_wrap_round_midnight_and_end_as_the_next_begins(stops, slots):
    arrival, stay, count = np.reshape(stops, (-1, 3)).T
    curve = most_present(arrival, stay, count.astype(np.int64))
    assert {slot: most for slot, most in enumerate(curve.tolist()) if most} == slots


@pytest.mark.parametrize("seed", range(5))
def test_demand_counts_every_passage_by_its_customers(seed):
    plain = random_city(seed)
    data = instance_of(plain).data
    city, expected = data.content, Counter()
    for trip in plain["trips"]:
        for step in pairwise(trip["path"]):
            expected[frozenset(step)] += plain["people"][trip["customer"]]["count"]
    roads, trips = RoadFlows(city), np.arange(len(plain["trips"]), dtype=np.int32)
    flow = roads.flows(trips, data.customers.counts[city.trips.customer])
    name = dict(zip(city.site_node, data.sites.ids, strict=True))
    found = {frozenset(map(name.get, ends)): n for ends, n in zip(roads.ends, flow, strict=True)}
    assert +Counter(found) == expected


@pytest.mark.parametrize(
    "flow", [[0, 1], [7, 7], [1, 2, 3], [0, 4, 9, 55], range(5000), [1, 2**52]]
)
def test_each_flow_lies_in_the_range_that_its_grade_names(flow):
    grade, labels = graded(np.array(flow))
    assert set(labels) <= set(range(1, GRADES + 1)) and grade[-1] == GRADES
    for amount, key in zip(flow, grade.tolist(), strict=True):
        limits = labels.get(key, "0").replace(",", "").split("\N{EN DASH}")
        assert int(limits[0]) <= amount <= int(limits[-1])
