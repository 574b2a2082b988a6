"""Each goal on seeded directed towns, against enumeration over distances from networkx."""

import networkx as nx
import numpy as np
import pytest

import mitlp_opt as mo
from tests.support.goals import ASSIGNED_GOALS, Question, random_query

NODES, CANDIDATES, CUSTOMERS = 14, 6, 9


def make_roads(random, measure):
    """A one-way ring with shortcuts, and a last node that cannot be left or cannot be reached."""
    xy = random.integers(0, 2000, (NODES, 2)).astype(float)
    ring = NODES - 1
    ends = {(node, (node + 1) % ring) for node in range(ring)}
    ends |= {(a, b) for a, b in random.integers(0, ring, (20, 2)).tolist() if a != b}
    ends.add((0, ring) if random.random() < 0.5 else (ring, 0))
    step = random.choice([1, 500])  # coarse lengths make many ties
    graph, roads = nx.DiGraph(), []
    for a, b in sorted(ends):
        length = step * np.ceil(random.uniform(1, 1.4) * (1 + np.hypot(*(xy[a] - xy[b]))) / step)
        speed = float(random.choice([20, 30, 50]))
        roads.append({"from": a, "to": b, "length": length, "speed": speed, "oneway": True})
        graph.add_edge(a, b, weight=length if measure == "metres" else 0.06 * length / speed)
    return xy, roads, nx.floyd_warshall_numpy(graph, range(NODES))


def make_points(random, distance, counts, outbound):
    nodes = random.integers(0, NODES - (random.random() < 0.7), CUSTOMERS)
    points = [{"id": f"c{i}", "node": nodes[i], "count": counts[i]} for i in range(CUSTOMERS)]
    return {"points": points}, distance[:, nodes] if outbound else distance[nodes].T, counts, None


def make_trips(random, distance, counts):
    """With dates, a customer is demand once on each of theirs."""
    dates = ["2026-03-02 ", "2026-03-03 "] if random.random() < 0.3 else [""]
    trips, travel = [], {}
    for customer in [*range(CUSTOMERS), *random.integers(0, CUSTOMERS, 4)]:
        a, b = random.choice(NODES - 1, 2, replace=False)
        date = random.choice(dates)
        trips.append({"customer": f"c{customer}", "from": a, "to": b, "depart": f"{date}08:00"})
        detour = np.maximum(0, distance[a] + distance[:, b] - distance[a, b])
        travel[customer, date] = np.minimum(travel.get((customer, date), np.inf), detour)
    customers = [{"id": f"c{i}", "count": count} for i, count in enumerate(counts)]
    _, day = np.unique([date for _, date in travel], return_inverse=True)
    daily = counts[[customer for customer, _ in travel]] / (day.max() + 1)
    return {"trips": trips, "customers": customers}, np.column_stack([*travel.values()]), daily, day


def make_town(seed, goal):
    random = np.random.default_rng([seed, ASSIGNED_GOALS.index(goal)])
    model = {"measure": str(random.choice(["metres", "minutes"]))}
    xy, roads, distance = make_roads(random, model["measure"])
    counts = random.integers(1, 5, CUSTOMERS) / random.choice([1, 1, 4])
    if random.random() < 0.6:
        model["outbound"] = bool(random.random() < 0.4)
        demand, travel, people, day = make_points(random, distance, counts, model["outbound"])
    else:
        demand, travel, people, day = make_trips(random, distance, counts)

    size = CANDIDATES + random.integers(0, 4)
    nodes, cost = random.choice(NODES, size, replace=False), random.integers(1, 6, size)
    has_own = random.random(size) < random.choice([0, 0.5, 1])
    own, usual = random.integers(2, 16, size), random.choice([np.inf, np.inf, 12])
    places = [
        {"id": f"s{i}", "node": nodes[i], "capacity": own[i] if has_own[i] else None}
        for i in range(size)
    ]
    instance = mo.Instance(
        nodes=[{"id": node, "x": x, "y": y} for node, (x, y) in enumerate(xy)],
        roads=roads,
        length_unit="m",
        sites=[place | {"cost": cost[i]} for i, place in enumerate(places[:CANDIDATES])],
        facilities=[place | {"category": "clinic"} for place in places[CANDIDATES:]] or None,
        model=model,
        **demand,
        **(
            {}
            if usual == np.inf
            else {"categories": {"clinic": {"capacity": 12}}, "query": {"category": "clinic"}}
        ),
    )
    ids = [place["id"] for place in places[:CANDIDATES]]
    question = Question(travel[nodes], people, np.where(has_own, own, usual), ids, xy[nodes], cost)
    question.query, question.day = random_query(random, goal, question), day
    return instance, question, 1 if day is None else day.max() + 1


def near(value):
    return None if value is None else pytest.approx(value, rel=1e-6, abs=1e-5)


@pytest.mark.seeds(range(8))
@pytest.mark.parametrize("goal", ASSIGNED_GOALS)
def test_a_goal_agrees_with_enumeration(goal, seed):
    instance, question, days = make_town(seed, goal)
    result, best = mo.solve(instance, threads=1, **question.query), question.best()
    assert result.status == ("infeasible" if best is None else "optimal")
    assert result.objective == near(best)
    assert result.before == near(question.answer(()).objective)
    assert result.days == days and result.customers == near(question.people.sum())
    if best is None:
        return
    chosen = tuple(sorted(question.site_ids.index(name) for name in result.sites["id"]))
    assert chosen in question.choices()
    answer, rows = question.answer(chosen), result.assignments
    assert answer.objective == near(best) and result.bound == near(best)
    assert result.served == near(answer.served)
    assert rows["count"] @ rows["travel"] == pytest.approx(answer.travel, rel=1e-5, abs=1e-3)
    assert result.served + result.unserved["count"].sum() == near(result.customers)
    assert result.sites["served"].sum() + result.existing["served"].sum() == near(result.served)


@pytest.mark.seeds(range(8))
def test_center_agrees_when_it_may_not_hold_all_pairs(seed, monkeypatch):
    monkeypatch.setattr("mitlp_opt.methods.covering.pairs._VAST", 0)
    instance, question, _ = make_town(seed, "center")
    result, best = mo.solve(instance, threads=1, **question.query), question.best()
    assert result.status == ("infeasible" if best is None else "optimal")
    assert result.objective == near(best)
