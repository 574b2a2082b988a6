"""With bays a sensible plan comes first, however many sites, visits or ties there are."""

import json
import threading

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.methods.bays import search
from tests.support.bay_towns import SIDE, clock, random_tables, town
from tests.support.public_data import public_data

STAYS = {"stay_mean": 60, "stay_sd": 15}


def residents(size, seed=0, nodes=range(SIDE**2)):
    random = np.random.default_rng(seed)
    depart = [clock(at) for at in random.integers(480, 1080, size)]
    return {"id": np.arange(size), "node": random.choice(nodes, size), "depart": depart}


def first_plan(instance, **query):
    """The result of a stop at the first plan, and the stages before that."""
    stop, stages = threading.Event(), []

    def hear(progress):
        if progress.objective is not None:
            stop.set()
        elif not stop.is_set():
            stages.append(progress.stage)

    return mo.solve(instance, progress=hear, stop=stop, **query), set(stages)


@pytest.mark.parametrize(
    "query",
    [
        {"goal": "median", "k": 6},
        {"goal": "center", "k": 6},
        {"goal": "coverage", "k": 6, "within": 600},
        {"goal": "fewest", "target": 0.8, "within": 1100},
    ],
    ids=lambda query: query["goal"],
)
def test_a_plan_comes_before_any_bound_and_before_what_exists_is_seated(query):
    facilities = {"id": ["old"], "node": [0], "category": "Charging"}
    instance = town({"bays": 50, **STAYS}, points=residents(2000), facilities=facilities)
    found, stages = first_plan(instance, **query)
    assert not stages & {"seating the existing facilities", "listing visits", "bounding"}
    assert found.status == "feasible" and found.served >= 1600


@pytest.mark.parametrize("hours", [{}, {"open": "06:00-22:00"}], ids=["all day", "opening hours"])
def test_among_many_sites_on_drawn_days_the_first_plan_goes_where_the_people_are(hours):
    last = [SIDE**2 - 2, SIDE**2 - 1]
    nodes = np.append(np.zeros(10_500, int), last)
    sites = {"id": [f"s{i:05}" for i in range(len(nodes))], "node": nodes}
    instance = town({"bays": 2, **STAYS, **hours}, points=residents(300, nodes=last), sites=sites)
    found, _ = first_plan(instance, goal="coverage", within=100, k=2, share=0.03)
    assert sorted(found.sites["id"]) == ["s10500", "s10501"]


def test_copies_of_a_few_places_do_as_well_when_they_are_too_many_to_list(monkeypatch):
    places = [0, 3, 5, 12, 15]
    people = residents(150, nodes=[0] * 4 + places)

    def best(copies):
        sites = {"id": np.arange(5 * copies), "node": np.repeat(places, copies)}
        instance = town({"bays": 3, **STAYS}, points=people, sites=sites)
        return mo.solve(instance, 5, goal="coverage", within=100, method="local-search").objective

    few = best(5)
    monkeypatch.setattr(search, "_MANY_SITES", 1000)
    assert best(1400) == few


def test_a_median_of_no_travel_is_proved():
    instance = town({"bays": 30, **STAYS}, points=residents(60, nodes=[1, 6, 11]))
    found = mo.solve(instance, 3, goal="median")
    assert (found.status, found.objective, found.bound, found.gap) == ("optimal", 0, 0, 0)


def test_before_is_never_below_what_the_existing_sites_do_in_the_plan(monkeypatch):
    facilities = {"id": list("abcd"), "node": [0, 1, 4, 5], "category": "Charging"}
    sites = {"id": ["far"], "node": [15]}
    people = residents(600, nodes=[0, 1, 4, 5, 15])
    instance = town({"bays": 2, **STAYS}, points=people, sites=sites, facilities=facilities)
    monkeypatch.setattr("mitlp_opt.methods.bays.dispatch._SHARE_FOR_BEFORE", 1e-12)
    query = {"goal": "coverage", "within": 1000, "decay": "linear", "method": "local-search"}
    found = mo.solve(instance, 1, **query)
    assert found.before == pytest.approx(found.existing["value"].sum())
    assert found.gain == pytest.approx(found.sites["value"].sum())


def test_chargers_for_a_small_share_of_new_york_end_with_a_plan_and_a_bound(tmp_path):
    folder = public_data("new-york").resolve()
    tables = {"nodes": "nodes.csv.gz", "roads": "roads.csv.gz", "trips": "taxi_trips.csv.gz"}
    tables |= {"facilities": "chargers.csv", "sites": "candidates.csv"}
    document = {"format": 1, **{name: str(folder / file) for name, file in tables.items()}}
    document["categories"] = {"VCS": {"min_bays": 4, "max_bays": 12, **STAYS}}
    (path := tmp_path / "new-york.json").write_text(json.dumps(document))
    query = {"category": "VCS", "goal": "coverage", "within": 500, "total_bays": 300}
    found = mo.solve(path, 40, share=0.03, gap=0.2, **query)
    assert len(found.sites) == 40 and found.gain > 0 and found.gap <= 0.2


@pytest.mark.seeds(range(10))
@pytest.mark.parametrize(
    "query",
    [
        {"k": 2},
        {"goal": "coverage", "k": 2, "within": 1100},
        {"goal": "coverage", "max_k": 3, "within": 1100, "decay": "linear", "budget": 5},
        {"goal": "median", "k": 4},
        {"goal": "fewest", "within": 1600, "target": 0.6},
    ],
    ids=["paper", "coverage", "budget", "median", "fewest"],
)
def test_the_steps_for_large_problems_keep_the_optimum(seed, query, monkeypatch):
    category, tables = random_tables(seed)
    instance = town(category, **tables)
    best = mo.solve(instance, **query)
    monkeypatch.setattr("mitlp_opt.methods.bays.quick_plan._MANY_PAIRS", 0)
    monkeypatch.setattr("mitlp_opt.methods.bays.dispatch._FEW_PAIRS", 0)
    monkeypatch.setattr("mitlp_opt.methods.bays.dispatch._SMALL_LOSS", seed % 2)
    found = mo.solve(instance, threads=2, **query)
    assert found.status == best.status
    for figure in ("objective", "bound", "before"):
        expected = getattr(best, figure)
        assert getattr(found, figure) == (expected and pytest.approx(expected, rel=3e-6))
