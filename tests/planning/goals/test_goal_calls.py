"""What the calls say under a goal in travel, on tables small enough to check by eye."""

import json

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.demand.headcount import whole_units
from mitlp_opt.instance.query import recorded_query
from mitlp_opt.methods.registry import METHODS

NO_WAY = np.nan


def table(rows, existing=0, **keywords):
    """The last `existing` rows are open already."""
    is_open = np.arange(len(rows)) >= len(rows) - existing
    return mo.Instance.from_travel(
        np.array(rows, float), existing=is_open, measure="minutes", **keywords
    )


@pytest.fixture(scope="module")
def village():
    """A clinic exists beside the 1,000 of customer 1. Site 1 adds 30 people, and site 2 adds 10."""
    rows = [[1, 4, 20], [2, 20, 6], [30, 30, 30], [3, 12, 16]]
    return table(rows, existing=1, counts=[1000, 30, 10])


def scattered(seed, sites=40, customers=150, existing=0, **keywords):
    random = np.random.default_rng(seed)
    site, customer = random.random((sites + existing, 1, 2)), random.random((customers, 2))
    return table(60 * np.linalg.norm(site - customer, axis=2), existing, **keywords)


def test_coverage_leads_with_the_gain(village):
    result = mo.solve(village, 1, goal="coverage", within=10)
    assert (result.objective, result.before, result.gain) == (1030, 1000, 30)
    assert (result.goal, result.unit, result.worst_travel) == ("coverage", "people", 4)
    assert result.mean_travel == pytest.approx(1120 / 1030)
    assert result.headline == "gains 30 people within 10 minutes"
    assert result.rows("unserved") == [{"customer": "3", "count": 10, "reason": "out of reach"}]
    assert [*result.sites["id"], *result.existing["id"]] == ["1", "4"]


def test_planning_from_nothing(village):
    result = mo.solve(village, 1, goal="coverage", within=10, existing=False)
    assert result.before == 0 and result.existing.empty
    assert result.headline == "covers 1,030 people within 10 minutes"
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert stored["existing"] == [] and recorded_query(stored) == result.query


@pytest.mark.parametrize(
    ("keywords", "objective", "unit", "headline"),
    [
        (
            {"goal": "median", "k": 1},
            1280,
            "person-minutes",
            "cuts the mean travel from 3.38 to 1.23 minutes",
        ),
        ({"goal": "center", "k": 1}, 12, "minutes", "cuts the worst travel from 16 to 12 minutes"),
        (
            {"goal": "fewest", "within": 10},
            2,
            "sites",
            "serves everyone within 10 minutes with 2 new sites",
        ),
        (
            {"goal": "fewest", "within": 10, "target": 0.9},
            0,
            "sites",
            "serves 96.1% of people within 10 minutes with 0 new sites",
        ),
    ],
)
def test_where_the_least_is_sought(village, keywords, objective, unit, headline):
    result = mo.solve(village, **keywords)
    assert (result.objective, result.bound, result.unit) == (objective, objective, unit)
    assert result.headline == headline


def test_a_large_network_does_not_make_a_poor_choice_look_proved(village):
    own = mo.score(village, ["2"], goal="coverage", within=10)
    assert (own.objective, own.bound, own.k) == (1010, 1030, 1)
    assert own.gap == pytest.approx(20 / 30)


@pytest.mark.parametrize("capacity", [None, 10**6 + 5])
def test_the_search_stops_on_the_gap_of_the_gain(capacity):
    random = np.random.default_rng(3)
    rows = np.where(random.random((21, 121)) < 0.12, 1.0, 99.0)
    rows[:, 0], rows[-1, 0] = 99, 1
    counts = [10**6, *random.integers(1, 9, 120)]
    instance = table(rows, existing=1, counts=counts, capacity=capacity)
    best = mo.solve(instance, 4, goal="coverage", within=5)
    result = mo.solve(instance, 4, goal="coverage", within=5, gap=0.01)
    assert result.gap <= 0.01 and result.bound >= best.objective
    assert result.gain >= 0.99 * best.gain


def test_a_score_where_the_least_is_sought_has_a_lower_bound(village):
    own = mo.score(village, ["2"], goal="median")
    assert (own.objective, own.bound) == (2420, 1280)
    assert own.gap == pytest.approx(1140 / 2420)
    own = mo.score(village, ["1", "2", "3"], goal="fewest", within=10)
    assert (own.objective, own.bound) == (3, 2)
    assert "1 new site serves nobody: '3'." in own.warnings


def test_sites_that_leave_someone_out_say_whom(village):
    own = mo.score(village, ["1"], goal="median", within=10)
    assert own.status == "infeasible" and list(own.unserved["customer"]) == ["3"]


def test_more_are_served_before_travel_is_cut():
    """Customer 1 gives up the near site, as customer 2 has no other."""
    instance = table([[1, 9], [8, NO_WAY]], capacity=1)
    result = mo.solve(instance, 2, goal="coverage", within=10)
    assert (result.objective, list(result.assignments["travel"])) == (2, [8, 9])


def test_of_two_assignments_that_tie_under_decay_the_shorter_is_given():
    """One person at 2 minutes counts 0.8, as do two at 5 and 7."""
    instance = table([[2, 7], [5, NO_WAY]], capacity=1)
    result = mo.solve(instance, 2, goal="coverage", within=10, decay="linear")
    assert result.objective == pytest.approx(0.8) and list(result.assignments["travel"]) == [2]
    assert result.rows("unserved") == [{"customer": "2", "count": 1, "reason": "sites full"}]


def test_under_decay_a_travel_equal_to_within_is_in_reach():
    result = mo.solve(table([[5, 10, 11]]), 1, goal="coverage", within=10, decay="linear")
    assert list(result.unserved["reason"]) == ["not worth serving", "out of reach"]


def test_within_allows_a_millionth():
    instance = table([[10.0000009, 10.0000011]])
    assert mo.solve(instance, 1, goal="coverage", within=10).objective == 1


@pytest.mark.parametrize(
    ("instance", "keywords", "reason"),
    [
        (([[1, NO_WAY], [2, NO_WAY]], None), {"k": 2}, "out of reach"),
        (([[1, NO_WAY], [NO_WAY, 2]], None), {"k": 1}, "out of reach"),
        (([[1, 2], [1, 2]], 2), {"k": 1}, "sites full"),
    ],
)
@pytest.mark.parametrize("goal", ["median", "center"])
def test_infeasible_names_who_is_left(instance, keywords, reason, goal):
    rows, capacity = instance
    result = mo.solve(table(rows, capacity=capacity, counts=[2, 1]), goal=goal, **keywords)
    assert result.status == "infeasible" and result.objective is None
    assert result.rows("unserved") == [{"customer": "2", "count": 1, "reason": reason}]
    assert f"'2' ({reason})" in result.reason and "'2'" not in result.reason.shared


def test_a_share_multiplies_people_and_not_capacities():
    instance = table([[1, 2], [3, 1]], counts=[150, 0.5], capacity=4)
    result = mo.solve(instance, 1, goal="coverage", within=2, share=0.03)
    assert (result.objective, result.customers) == (4, pytest.approx(4.515))
    assert list(result.sites["capacity"]) == [4]
    assert list(result.unserved["count"]) == pytest.approx([0.5, 0.015])


def test_a_share_leaves_the_bonuses_of_a_value_instance_whole():
    instance = mo.Instance.from_matrix([[4.0], [1.0]], counts=[10], bonus=[0, 5])
    assert mo.solve(instance, 1, share=0.1).objective == pytest.approx(6)


def test_counts_with_no_end_of_decimals_are_rounded_but_never_to_nobody():
    units, headcount = whole_units(np.array([1e7 / 3, 1e-12, 0]), None, 1)
    assert headcount.people(units) == pytest.approx([1e7 / 3, 1e-6, 0], rel=1e-12)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"k": 1}, "(?s)`goal` is needed.*coverage.*median.*center.*fewest"),
        ({"k": 1, "goal": "cover"}, "coverage"),
        ({"k": 1, "goal": "coverage"}, "needs `within`.* in minutes"),
        ({"k": 1, "goal": "fewest", "within": 5}, "`k` does not apply"),
        ({"k": 1, "goal": "median", "decay": "linear"}, "`decay` does not apply"),
        ({"k": 1, "goal": "coverage", "within": 5, "target": 0.5}, "`target` does not apply"),
        ({"k": 1, "goal": "coverage", "within": 0, "decay": "linear"}, "above 0"),
        ({"goal": "fewest", "within": 5, "target": 90}, "0.9 for 90%"),
        ({"k": 1, "goal": "median", "share": 0}, "above 0"),
        ({"k": 1, "goal": "median", "require": ["44"]}, "no site '44'"),
        ({"k": 4, "goal": "median"}, "number of candidate sites is 3"),
    ],
)
def test_a_query_that_makes_no_sense_is_refused(village, keywords, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(village, **keywords)


def test_the_keys_of_other_goals_are_refused_under_the_paper(fig1):
    with pytest.raises(mo.InputError, match="`within` does not apply to the goal `paper`"):
        mo.solve(fig1, within=500)
    with pytest.raises(mo.InputError, match="needs travel"):
        mo.solve(mo.Instance.from_matrix([[1.0]]), 1, goal="median")
    with pytest.raises(mo.InputError, match="stored forest"):
        mo.build_forest(fig1, goal="median")


def test_another_goal_drops_the_instances_keys_that_do_not_apply():
    query = {"goal": "coverage", "within": 10, "decay": "linear", "k": 2}
    assert mo.solve(table([[1, 2], [3, 4]], query=query), goal="fewest").objective == 1


def crowd(categories):
    travel = [{"site": site, "customer": "all", "minutes": 1} for site in ("new", "old")]
    tables = {"customers": [{"id": "all", "count": 180}], "facilities": [{"id": "old"}]}
    return mo.Instance(travel=travel, categories=categories, **tables)


@pytest.mark.parametrize("goal", ["coverage", "median", "center", "fewest"])
@pytest.mark.parametrize("categories", [{}, {"VCS": {"stay_mean": 30}}])
def test_the_papers_capacities_do_not_apply_to_a_goal_in_travel(goal, categories):
    size = {} if goal == "fewest" else {"k": 1}
    result = mo.solve(crowd(categories), goal=goal, within=5, category="VCS", **size)
    assert result.served == 180 and result.before is not None
    assert not any("capacity" in it for it in result.warnings)


def test_a_capacity_that_is_given_to_a_built_in_category_holds():
    instance = crowd({"VCS": {"capacity": 50}})
    assert mo.solve(instance, 1, goal="coverage", within=5, category="VCS").objective == 100


@pytest.mark.parametrize("keywords", [{"goal": "coverage", "within": 12}, {"goal": "median"}])
def test_gap_measures_each_method_in_the_goals_unit(keywords):
    instance = scattered(0, sites=20, customers=60, existing=2)
    best = mo.solve(instance, 3, **keywords)
    methods = [name for name, it in METHODS.items() if best.goal in it.goals and name != "mip"]
    rows = mo.gap(instance, 3, methods=methods, **keywords).rows
    assert list(rows["method"]) == methods and set(rows["unit"]) == {best.unit}
    assert list(rows["bound"]) == pytest.approx([best.objective] * len(rows))
    scale = best.gain if best.goal == "coverage" else -rows["objective"]
    assert list(rows["gap"]) == pytest.approx(list((best.objective - rows["objective"]) / scale))
    assert rows["gap"].max() > 0


def test_a_published_heuristic_is_refused_beside_facilities_that_fill_up():
    instance = scattered(0, existing=2, capacity=3)
    with pytest.raises(mo.InputError, match="2 existing facilities that may fill up"):
        mo.solve(instance, 3, goal="coverage", within=20, method="forest")


@pytest.mark.parametrize(
    "keywords",
    [{"goal": "coverage", "within": 10}, {"goal": "median"}, {"goal": "center"}],
)
def test_a_function_of_ones_own_sees_the_candidates(village, keywords):
    def best_alone(view):
        assert view.k == 1 and view.matrix().shape == (3, 3)
        return [max(view.site_ids, key=lambda site: view.objective([site]))]

    assert mo.solve(village, 1, method=best_alone, **keywords).status == "optimal"


def test_progress_is_in_the_goals_unit():
    seen = []
    result = mo.solve(scattered(1, existing=2), 5, goal="median", progress=seen.append)
    bounded = [each for each in seen if each.gap is not None]
    assert bounded and all(
        it.bound - 1e-6 <= result.objective <= it.objective + 1e-6 for it in bounded
    )


def test_a_study_takes_the_least_as_best(tmp_path):
    def first_three(view):
        return [0, 1, 2]

    instance = scattered(2, sites=12, customers=30, counts=np.full(30, 0.25))
    spec = {"instances": [instance], "goal": "median", "k": 3, "methods": ["exact", first_three]}
    best, own = mo.study(spec, tmp_path, workers=1).rows.itertuples()
    assert (best.gap, best.unit, best.served) == (0, "person-minutes", 7.5)
    assert own.gap == pytest.approx(1 - best.objective / own.objective) and own.gap > 0


@pytest.mark.parametrize("bays", [None, 20])
@pytest.mark.parametrize("question", [{"goal": "coverage", "k": 2}, {"goal": "fewest"}])
def test_sites_that_tie_are_chosen_for_their_travel(question, bays):
    """Any site of a valley covers it, and the middle one of each is the nearest."""
    homes = [0, 1, 2, 100, 101, 102]
    pairs = [
        {"site": f"s{site}", "customer": f"c{home}", "travel": abs(site - home)}
        for site in homes
        for home in homes
    ]
    kind = {"stay_mean": 30} | ({"bays": bays} if bays else {})
    valleys = mo.Instance(travel=pairs, categories={"Clinic": kind})
    result = mo.solve(valleys, within=10, category="Clinic", **question)
    assert (result.status, result.served, set(result.sites["id"])) == ("optimal", 6, {"s1", "s101"})


def test_a_cover_with_sites_to_spare_leaves_none_idle():
    town = scattered(0)
    covered, median = (
        mo.solve(town, 5, goal="coverage", within=90),
        mo.solve(town, 5, goal="median"),
    )
    assert covered.objective == 150 and covered.sites["served"].min() > 0
    assert covered.mean_travel < 1.05 * median.mean_travel
