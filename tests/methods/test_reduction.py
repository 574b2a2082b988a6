"""Merged customers and capped travel must not change any answer."""

import math

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.methods import reduction
from tests.demand.test_travel import directed_town


def crowded_town(seed):
    random = np.random.default_rng(seed)
    tables, _, ring = directed_town(random)
    tables["sites"] = [it | {"cost": int(random.integers(1, 4))} for it in tables["sites"][::2]]
    if seed % 4 == 1:
        tables["sites"] = [it | {"capacity": 60} for it in tables["sites"]]
    if seed % 3 == 1:
        tables["facilities"] = [{"id": "old", "node": ring[0], "capacity": 999 if seed % 2 else 9}]
    rows = [{"count": int(random.integers(1, 4))} for _ in range(80)]
    for i, row in enumerate(rows):
        if seed % 5:
            row |= {"id": i, "node": str(random.choice(ring))}
        else:
            a, b = random.choice(ring[:6], 2).tolist()
            row |= {"customer": i, "from": a, "to": b, "depart": "08:00"}
    return mo.Instance(**tables, **{"points" if seed % 5 else "trips": rows})


@pytest.fixture
def reduce(monkeypatch):
    """Lowers the thresholds when it is called, and gives the sizes of the capped problems."""
    sizes, with_caps = [], reduction._with_caps

    def noting(problem, least, control):
        sizes.append(len(least))
        return with_caps(problem, least, control)

    def start(radii=reduction._CAP_RADII):
        limits = {"_FEWEST_TO_MERGE": 0, "_FEWEST_TO_CAP": 0, "_SAMPLED_PAIRS": 0}
        limits |= {"_SAMPLED_A_SITE": 2, "_CAP_RADII": radii, "_with_caps": noting}
        for name, value in limits.items():
            monkeypatch.setattr(reduction, name, value)
        return sizes

    return start


@pytest.mark.seeds(range(20))
def test_median_has_the_same_optimum_however_tight_the_caps(seed, reduce):
    instance, seen = crowded_town(seed), []
    rules = [{"k": 3}, {"max_k": 4, "budget": 5}, {"k": 4, "min_spacing": 15, "require": ["n04"]}]
    query = {"goal": "median", **rules[seed // 2 % 3]}
    whole = mo.solve(instance, **query)
    sizes = reduce((0.3, 0.8) if seed % 2 else (1.7,))
    reduced = mo.solve(instance, **query, progress=seen.append)
    assert (reduced.status, reduced.before) == ("optimal", whole.before)
    assert reduced.objective == pytest.approx(whole.objective)
    assert sizes or seed >= 20  # the usual seeds all reach the caps, and some others do not
    assert max(sizes, default=0) < 40
    assert max(it.bound or 0 for it in seen) <= whole.objective + 1e-6
    assert min(math.inf if it.objective is None else it.objective for it in seen) >= (
        whole.objective - 1e-6
    )


@pytest.mark.parametrize(
    "query",
    [
        {"goal": "coverage", "k": 2, "within": 400},
        {"goal": "coverage", "k": 2, "within": 600, "decay": "linear", "share": 0.5},
        {"goal": "center", "k": 3},
        {"goal": "fewest", "within": 500, "target": 0.7},
        {"goal": "median", "k": 2, "within": 100},
    ],
)
@pytest.mark.parametrize("seed", [0, 1, 4])
def test_merging_changes_no_goal(seed, query, reduce):
    instance = crowded_town(seed)
    whole = mo.solve(instance, **query)
    reduce()
    merged = mo.solve(instance, **query)
    assert merged.status == whole.status
    assert merged.objective == pytest.approx(whole.objective)


def test_a_run_that_is_stopped_keeps_the_plan_from_the_sample(reduce, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    reduce()
    monkeypatch.setattr(reduction, "_with_caps", interrupt)
    result = mo.solve(crowded_town(2), 3, goal="median")
    assert (result.status, len(result.sites)) == ("feasible", 3)
