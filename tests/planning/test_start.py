"""Beginning from an earlier plan."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.support.bay_towns import random_tables, town

FIG1 = Path(__file__).parents[2] / "instances" / "fig1.json"
IDS = [str(number) for number in range(1, 8)]
QUERIES = [
    {"goal": "coverage", "within": 2, "k": 3},
    {"goal": "coverage", "within": 3, "decay": "linear", "max_k": 3},
    {"goal": "median", "k": 3},
    {"goal": "center", "k": 3},
    {"goal": "fewest", "within": 3},
]


def tied_travel(seed):
    """Few distinct figures, and sites that come in copies, so that many plans are optimal."""
    random = np.random.default_rng(seed)
    travel = random.integers(1, 6, (5, 6))[random.permutation([0, 1, 2, 3, 4, 0, 1])]
    return mo.Instance.from_travel(travel, capacity=3 if seed % 2 else None), random


def ids_of(result):
    return set(result.sites["id"])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query["goal"])
def test_a_start_loses_nothing_and_no_further_site_of_it_could_be_kept(query, seed):
    instance, random = tied_travel(seed)
    start = random.choice(IDS, random.integers(1, 6), replace=False).tolist()
    fresh, warm = mo.solve(instance, **query), mo.solve(instance, start=start, **query)
    assert (warm.status, warm.objective) == (fresh.status, pytest.approx(fresh.objective))
    kept = ids_of(warm) & set(start)
    for site in set(start) - kept if warm.has_plan and len(kept) < 3 else ():
        more = mo.solve(instance, require=[*kept, site], **query)
        assert more.objective != pytest.approx(fresh.objective)


@pytest.mark.parametrize("method", ["exact", "local-search"])
def test_each_of_several_optima_is_kept_as_it_is(method):
    values = np.tile([[3.0, 1, 0], [0, 1, 3]], (3, 1))
    instance = mo.Instance.from_matrix(values, query={"k": 2})
    for start in itertools.product("135", "246"):
        assert ids_of(mo.solve(instance, method=method, start=start)) == set(start)


@pytest.mark.parametrize("seed", [2])
@pytest.mark.parametrize(
    "query", [{"k": 2}, {"goal": "coverage", "within": 1000, "k": 2}, {"goal": "center", "k": 3}]
)
def test_under_bays_the_optimum_stays_and_is_kept(query, seed):
    category, tables = random_tables(seed)
    instance = town(category, **tables)
    fresh, warm = mo.solve(instance, **query), mo.solve(instance, start=["e", "d"], **query)
    assert (warm.status, warm.objective) == (fresh.status, pytest.approx(fresh.objective))
    assert ids_of(mo.solve(instance, start=warm, **query)) == ids_of(warm)


def test_the_search_begins_from_the_start():
    """No single swap leads from the greedy plan to the best one."""
    values = [[6, 0, 6, 0], [0, 3, 0, 3], [5, 5, 0, 0], [0, 0, 5, 5]]
    instance = mo.Instance.from_matrix(np.array(values, float), query={"k": 2})
    assert mo.solve(instance, method="local-search").objective == 18
    assert mo.solve(instance, method="local-search", start=["3", "4"]).objective == 20


def test_sites_that_are_gone_or_do_not_fit_are_dropped():
    xy = np.column_stack([[0, 10, 500, 900, 2000], np.zeros(5)])
    instance = mo.Instance.from_matrix(np.ones((5, 4)), capacity=1, cost=[1, 1, 9, 1, 1], xy=xy)
    rules = {"k": 2, "budget": 3, "min_spacing": 100, "exclude": ["4"]}
    result = mo.solve(instance, start=["gone", "4", "3", "2", "1", "5"], **rules)
    assert (result.status, ids_of(result)) == ("optimal", {"2", "5"})
    assert "start: left out 1 id that no candidate has: gone." in result.warnings


def test_the_command_starts_from_a_stored_result(tmp_path, capsys):
    instance, plan = tmp_path / "instance.json", tmp_path / "plan.json"
    rows = [{"site": site, "customer": "c", "value": 1} for site in "abc"]
    instance.write_text(json.dumps({"format": 1, "values": rows, "query": {"k": 1}}))
    for site in "bc":
        mo.solve(instance, require=[site]).write(plan)
        assert main(["solve", str(instance), "--start", str(plan), "--json"]) == 0
        assert [row["id"] for row in json.loads(capsys.readouterr().out)["sites"]] == [site]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "mip", "start": ["l1"]}, "`mip` cannot begin .* `exact` or `local-search`"),
        ({"method": lambda view: [0, 1], "start": ["l1"]}, "cannot begin from a `start`"),
        ({"start": FIG1}, "is not a result"),
        ({"start": "missing.json"}, "Cannot read missing.json"),
        ({"start": 3}, "start must be a result"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(FIG1, **keywords)
