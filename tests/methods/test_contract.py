"""What every method in the registry promises, and that it refuses all that it does not declare."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from shapely import box

import mitlp_opt as mo
from mitlp_opt.instance.query import KEYS
from mitlp_opt.methods import registry
from mitlp_opt.methods.registry import METHODS
from mitlp_opt.problem.switches import CHOICES

pytestmark = pytest.mark.parametrize("method", METHODS.values(), ids=list(METHODS))

# For each key of the query: keywords that rule out the best plan of `line`, and what then holds.
# A new key needs a case here.
CASES = {
    "k": ({"k": 3}, lambda sites, result: len(sites) == 3),
    "max_k": ({"max_k": 1}, lambda sites, result: len(sites) <= 1),
    "serve_all": ({"k": 2, "serve_all": True}, lambda sites, result: result.served == 5),
    "require": ({"k": 2, "require": ["3"]}, lambda sites, result: "3" in sites),
    "exclude": ({"k": 2, "exclude": ["1"]}, lambda sites, result: "1" not in sites),
    "only_in": ({"k": 2, "only_in": box(150, -9, 350, 9)}, lambda sites, _: sites == {"3", "4"}),
    "avoid": ({"k": 2, "avoid": box(-50, -9, 50, 9)}, lambda sites, result: "1" not in sites),
    "budget": ({"k": 2, "budget": 6}, lambda sites, result: not sites >= {"1", "2"}),
    "min_spacing": ({"k": 2, "min_spacing": 150}, lambda sites, result: not sites >= {"1", "2"}),
}
# For the keys of goals: keywords, and the objective of the best plan of `journeys`.
_COVERAGE = {"goal": "coverage", "within": 4, "k": 1}
_MARKET = {"goal": "market", "beta": 1, "min_travel": 1, "k": 1}
GOAL_CASES = {
    "goal": ({"goal": "median", "k": 1}, 27),
    "goal center": ({"goal": "center", "k": 1}, 6),
    "within": (_COVERAGE, 8),
    "decay": (_COVERAGE | {"decay": "linear"}, 5.75),
    "beta": (_COVERAGE | {"decay": "exponential", "beta": np.log(2)}, 4.25),
    "share": (_COVERAGE | {"share": 0.25}, 2),
    "existing": (_COVERAGE | {"existing": False}, 6),
    "target": ({"goal": "fewest", "within": 4, "target": 0.7}, 1),
    "by": (_COVERAGE | {"by": "id"}, 8),
    "floor": ({"goal": "fewest", "within": 4, "target": 0.7, "by": "id", "floor": 0.5}, 2),
    "quota": (_COVERAGE | {"quota": {"bank": [None, 1]}}, 5),
    "close": (_COVERAGE | {"close": 1}, 6),
    "move": (_COVERAGE | {"k": 0, "move": 1}, 6),
    # The last site is a rival, and a site of ours pulls 1 / travel.
    "min_travel": (_MARKET, 3 * 9 / 10 + 3 * 9 / 11 + 3 * 9 / 15 + 2 / 10),
    "outside": (_MARKET | {"outside": 9}, 3 * 9 / 11 + 3 * 9 / 13 + 3 * 9 / 21 + 2 / 11),
    "own": (_MARKET | {"own": "Ours", "existing": False}, 11),
    "whole": (_COVERAGE | {"whole": True}, 8),
    "travel_cost": ({"goal": "cost", "travel_cost": 2}, 47),
}
GOAL_KEYS = {case.split()[0] for case in GOAL_CASES}
BAY_KEYS = {"total_bays", "days", "demand_seed"}


@pytest.fixture(scope="module")
def line():
    """Four sites 100 m apart. The best two are 1 and 2, and the last customer is a loss."""
    values = [[9, 8, 1, 1, -1], [1, 1, 9, 8, -1], [3, 2, 3, 2, -1], [1, 2, 1, 2, -1]]
    xy = np.column_stack([100.0 * np.arange(4), np.zeros(4)])
    return mo.Instance.from_matrix(values, capacity=3, xy=xy, cost=[5, 5, 1, 1])


@pytest.fixture(scope="module")
def journeys():
    """Site 1 is the best under every goal. The last site exists, and serves the last customer."""
    travel = [[1, 2, 6, 9], [7, 8, 3, 9], [9, 9, 9, 9], [9, 9, 9, 0]]
    sites = {
        "id": [1, 2, 3, 4],
        "cost": [1, 10, 10, 0],
        "bank": [*"LRRL"],
        "existing": [0, 0, 0, 1],
    }
    pairs = [(site + 1, at + 1, it) for (site, at), it in np.ndenumerate(travel)]
    return mo.Instance(
        travel=pd.DataFrame(pairs, columns=["site", "customer", "travel"]),
        sites=pd.DataFrame(sites),
        customers=pd.DataFrame({"id": [1, 2, 3, 4], "count": [3, 3, 3, 2]}),
    )


def test_its_keys_are_keys_of_the_query_and_each_has_a_case(method):
    assert method.keys <= KEYS.keys() == {"category", *CASES, *GOAL_KEYS, *BAY_KEYS}


@pytest.mark.parametrize("key", CASES)
def test_a_key_is_honoured_or_refused(line, method, key):
    keywords, holds = CASES[key]
    if key not in method.keys:
        with pytest.raises(mo.InputError, match=f"`{method.name}` cannot honour `{key}`. Use `"):
            mo.solve(line, method=method.name, **keywords)
        return
    result = mo.solve(line, method=method.name, **keywords)
    assert result.has_plan and holds(set(result.sites["id"]), result)
    best = mo.solve(line, **keywords).objective
    assert result.objective <= best + 1e-9
    assert (result.bound is not None) == method.proves
    assert not method.proves or result.objective == pytest.approx(best)


@pytest.mark.parametrize("case", GOAL_CASES)
def test_a_goal_is_pursued_or_refused(journeys, method, case):
    keywords, best = GOAL_CASES[case]
    if keywords["goal"] not in method.goals:
        with pytest.raises(
            mo.InputError, match=f"cannot honour `goal: {keywords['goal']}`.* Use `"
        ):
            mo.solve(journeys, method=method.name, **keywords)
        return
    if case.split()[0] not in method.keys:
        with pytest.raises(mo.InputError, match=f"cannot honour `{case}`. Use `"):
            mo.solve(journeys, method=method.name, **keywords)
        return
    result = mo.solve(journeys, method=method.name, **keywords)
    assert result.objective == pytest.approx(best)
    assert result.bound == (pytest.approx(best) if method.proves else None)


def test_what_it_does_not_declare_is_refused(fig1, method, monkeypatch):
    bare = replace(method, keys=method.keys - {"exclude"}, solvers={"split": method.solve})
    monkeypatch.setitem(registry.METHODS, method.name, bare)
    with pytest.raises(mo.InputError, match="cannot honour `exclude`"):
        mo.solve(fig1, method=method.name, exclude=["l1"])
    with pytest.raises(mo.InputError, match="cannot honour `peers"):
        mo.solve(fig1.with_model(peers="served"), method=method.name)


def test_it_runs_with_served_peers(fig1, method):
    served = fig1.with_model(peers="served")
    assert mo.solve(served, method=method.name).objective <= mo.solve(served).bound + 1e-9


def test_a_switch_is_recorded_or_refused(line, method):
    for name, choices in CHOICES.items():
        keywords = {"method": method.name, name: choices[-1]}
        if name in method.switches.given():
            assert mo.solve(line, 2, **keywords).switches[name] == choices[-1]
        else:
            with pytest.raises(mo.InputError, match=f"`{name}` does not apply"):
                mo.solve(line, 2, **keywords)


def test_only_a_timed_method_heeds_the_time_limit(fig1, method):
    assert mo.solve(fig1, method=method.name, time_limit=0).has_plan != method.is_timed
