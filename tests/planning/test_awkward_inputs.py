"""Inputs that commonly break location tools, through the public calls and every method."""

import math

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.methods.registry import METHODS

NAN = np.nan
PROVING_METHODS = [name for name, method in METHODS.items() if method.proves]
TIMED_METHODS = [name for name, method in METHODS.items() if method.is_timed]
every_method = pytest.mark.parametrize("method", METHODS)
matrix = mo.Instance.from_matrix


def served(result):
    return [(row["customer"], row["site"], row["count"]) for row in result.rows("assignments")]


def city(nodes, roads, trips, sites, model=(), **tables):
    """Nodes are `id: (x, y)`, roads `(from, to, length[, oneway])` and sites `node: capacity`."""
    return mo.Instance(
        crs="planar",
        nodes=[{"id": name, "x": x, "y": y} for name, (x, y) in nodes.items()],
        roads=[
            dict(zip(("from", "to", "length", "oneway"), (*road, False), strict=False))
            for road in roads
        ],
        trips=[{"depart": "08:00", **trip} for trip in trips],
        sites=[{"id": node, "node": node, "capacity": room} for node, room in sites.items()],
        model={"popularity_weights": [1, 0], "utility_weights": [1, 0, 0], **dict(model)},
        query={"category": "VCS", "k": 1},
        **tables,
    )


def street(trips, sites, **options):
    """a - b - c, 100 m apart, then d 5 km further on."""
    nodes = {"a": (0, 0), "b": (100, 0), "c": (200, 0), "d": (5200, 0)}
    return city(
        nodes, [("a", "b", 100), ("b", "c", 100), ("c", "d", 5000)], trips, sites, **options
    )


def walk(customer, path, **more):
    return {"customer": customer, "path": list(path), **more}


def utility_of_detour(metres):
    return -math.log(metres / 10) / math.log(200)


@every_method
def test_nobody_is_assigned_to_a_closed_site(method):
    instance = street([walk("u", "a"), walk("v", "d"), walk("w", "d")], {"a": 5, "d": 5})
    assert served(mo.solve(instance, method=method)) == [("v", "d", 1), ("w", "d", 1)]


@every_method
def test_a_full_site_sends_nobody_beyond_reach(method):
    instance = street([walk("u", "a"), walk("v", "b")], {"a": 1, "d": 5})
    assert served(mo.solve(instance, 2, method=method)) == [("u", "a", 1)]


@every_method
def test_serve_all_names_the_customer_beyond_reach(method):
    instance = street([walk("u", "a"), walk("hermit", "d")], {"a": 5})
    result = mo.solve(instance, method=method, serve_all=True)
    assert result.status == "infeasible" and "'hermit'" in result.reason


@every_method
def test_serve_all_names_the_shortfall(method):
    result = mo.solve(matrix([[1, 1]], capacity=5, counts=4), 1, method=method, serve_all=True)
    assert result.status == "infeasible" and "3 short" in result.reason


@every_method
def test_only_a_proof_says_infeasible(method):
    result = mo.solve(matrix([[1, NAN], [NAN, 1]]), 1, method=method, serve_all=True)
    assert result.status == ("infeasible" if method in PROVING_METHODS else "unknown")


@every_method
def test_the_served_are_weighted_by_count(method):
    result = mo.solve(matrix([[1, NAN, NAN]], counts=[98, 1, 1]), 1, method=method)
    assert (result.served, result.customers) == (98, 100)


@every_method
def test_a_group_is_split_to_fit(method):
    assert served(mo.solve(matrix([[1]], counts=3, capacity=2), 1, method=method)) == [
        ("1", "1", 2)
    ]


@pytest.mark.parametrize("value", [None, math.inf, "many"])
def test_a_bad_value_is_located(value):
    values = [{"site": "a", "customer": c, "value": v} for c, v in [("u", 1), ("v", value)]]
    with pytest.raises(mo.InputError, match=r"values.*row \d.*value"):
        mo.Instance(values=values)


@every_method
@pytest.mark.parametrize(
    ("values", "k", "sites", "objective"),
    [
        ([[0.1], [0.4]], 1, ["2"], 0.4),
        ([[1e9, 1e9], [1e9, 1e9 + 1]], 1, ["2"], 2e9 + 1),
        ([[1e9, NAN], [NAN, 0.1], [NAN, 0.4]], 2, ["1", "3"], 1e9 + 0.4),
    ],
)
def test_values_of_any_size_give_the_true_optimum(method, values, k, sites, objective):
    result = mo.solve(matrix(values), k, method=method)
    assert result.sites["id"].tolist() == sites
    assert result.objective == pytest.approx(objective, abs=1e-6, rel=0)


@pytest.mark.parametrize("method", TIMED_METHODS)
def test_a_short_limit_on_a_hard_instance_is_never_optimal(method):
    instance = matrix(np.random.default_rng(0).random((120, 400)), capacity=32)
    mo.solve(instance, 120, method="local-search")  # loads the kernels, which takes time too
    result = mo.solve(instance, 12, method=method, time_limit=1)
    assert result.status == "feasible"
    if method in PROVING_METHODS:
        assert result.bound >= mo.solve(instance, 12, method="local-search").objective
    early = mo.solve(instance, 12, method=method, time_limit=1e-9)
    assert (early.status, early.objective, early.gap) == ("unknown", None, None)


@pytest.mark.parametrize("method", TIMED_METHODS)
def test_a_required_site_may_be_called_zero(method):
    values = [{"site": site, "customer": "u", "value": site + 1} for site in range(3)]
    instance = mo.Instance(values=values)
    assert served(mo.solve(instance, 1, method=method, require=[0])) == [("u", "0", 1)]
    with pytest.raises(mo.InputError, match="2 sites are required, but k is 1"):
        mo.solve(instance, 1, method=method, require=["0", "1"])


@every_method
def test_a_u_shaped_road_is_measured_along_the_road(method):
    nodes = {"a": (0, 0), "b": (0, 400), "c": (50, 400), "d": (50, 0)}
    roads = [("a", "b", 400), ("b", "c", 50), ("c", "d", 400)]
    instance = city(nodes, roads, [walk("u", "a")], {"d": 1})
    assert mo.solve(instance, method=method).popularity == pytest.approx(utility_of_detour(1700))
    assert mo.score(instance, ["d"]).popularity == pytest.approx(utility_of_detour(1700))


@every_method
def test_the_shortest_parallel_road_counts_and_a_loop_does_not(method):
    roads = [("a", "b", 50), ("a", "b", 30), ("a", "b", 90), ("a", "a", 1)]
    instance = city({"a": (0, 0), "b": (30, 0)}, roads, [walk("u", "a")], {"b": 1})
    assert mo.solve(instance, method=method).popularity == pytest.approx(utility_of_detour(60))


@every_method
def test_a_trip_that_cannot_be_routed_is_left_out_and_named(method):
    trips = [{"customer": f"u{i}", "from": "a", "to": "b"} for i in range(11)]
    trips.append({"customer": "stuck", "from": "b", "to": "a"})
    instance = city({"a": (0, 0), "b": (99, 0)}, [("a", "b", 99, True)], trips, {"b": 50})
    result = mo.solve(instance, method=method)
    assert result.served == 11 and "stuck" in " ".join(result.warnings)


@every_method
def test_repeated_journeys_all_count(method):
    trips = [{"customer": name, "from": "a", "to": "c"} for name in "uvw"]
    assert mo.solve(street(trips, {"b": 5}), method=method).served == 3


@every_method
def test_a_friend_without_a_trip_is_counted_in_a_warning(method):
    instance = street([walk("u", "ab")], {"a": 1}, friends=[{"a": "u", "b": "ghost"}])
    result = mo.solve(instance, method=method)
    assert result.objective == 2 and "1 " in result.warnings[0]


def test_a_category_is_matched_loosely():
    shop = {"Coffee Shop": {"capacity": 3, "stay_mean": 20, "stay_sd": 5}}
    instance = street([walk("u", "ab")], {"a": 1}, categories=shop)
    assert mo.solve(instance, category="vcs").category == "VCS"
    assert mo.solve(instance, category="coffee shop ").category == "Coffee Shop"
    with pytest.raises(mo.InputError, match="Did you mean 'Coffee Shop'"):
        mo.solve(instance, category="cofee shop")


@every_method
@pytest.mark.parametrize("path", ["abcba", "abebc"], ids=["out and back", "errand"])
def test_no_detour_gains_by_skipping_the_far_point(method, path):
    nodes = {"a": (0, 0), "b": (500, 0), "c": (1000, 0), "e": (500, -700), "s": (500, 900)}
    roads = [("a", "b", 500), ("b", "c", 500), ("b", "e", 700), ("b", "s", 900)]
    result = mo.solve(city(nodes, roads, [walk("u", path)], {"s": 1}), method=method)
    assert result.popularity == pytest.approx(utility_of_detour(1800))


@pytest.mark.parametrize("method", PROVING_METHODS)
def test_more_capacity_never_hurts_and_the_seed_changes_nothing(method):
    def optimum(capacity, seed=0):
        instance = mo.generate("tiny", capacity=capacity).instance()
        return mo.solve(instance, method=method, seed=seed).objective

    optima = [optimum(capacity) for capacity in (2, 5, 9, 30)]
    assert optima == sorted(optima) and optima[0] < optima[-1]
    assert optimum(5, seed=7) == pytest.approx(optima[1], rel=1e-6)


@every_method
def test_a_trip_past_midnight_is_like_any_other(method):
    def popularity(depart, arrive, later):
        trips = [walk("u", "ab", depart=depart, arrive=arrive), walk("v", "c", depart=later)]
        stays = [{"id": name, "stay": 30} for name in "uv"]
        model = {"utility_weights": [0, 0, 1]}
        instance = street(trips, {"c": 2}, model=model, customers=stays)
        return mo.solve(instance, method=method).popularity

    # u reaches c 40 minutes after leaving, and overlaps v by 20 of 30 minutes.
    assert popularity("23:50", "00:10", "00:20") == pytest.approx(1 - (20 / 30 + 1) / 2)


@every_method
def test_one_customer_one_site_and_empty_tables_are_solved(method):
    model = {"utility_weights": [1 / 3] * 3}
    instance = street([walk("u", "b")], {"a": 1}, model=model, friends=[], checkins=[])
    expected = 1 + (utility_of_detour(200) + 1 / 3 - 1) / 3
    assert mo.solve(instance, method=method).objective == pytest.approx(expected)
