import math
from dataclasses import replace

import numpy as np
import pytest

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.control import Control
from mitlp_opt.methods.bays.branching import Tuning
from mitlp_opt.methods.bays.method import search_bays, seat, solve_bays
from mitlp_opt.methods.bays.nearest import with_less_travel
from mitlp_opt.methods.bays.pricing import Pricer
from mitlp_opt.methods.bays.quick_plan import quick_plans
from mitlp_opt.methods.bays.schedule import Terms
from mitlp_opt.methods.bays.seating import Seating
from mitlp_opt.problem.bays import Bays, bays_in, peak
from mitlp_opt.problem.goals.median import Median
from mitlp_opt.problem.problem import Options, Plan
from tests.support.bays import TimedSource, checked_value, plain_optimum, plain_peak, random_problem
from tests.support.problems import matrix_of, problem_from

SEEDS = range(40)


@pytest.mark.parametrize("period", [1440.0, 2880.0, math.inf])
def test_the_peak_is_that_of_plain_counting(period):
    random = np.random.default_rng(0)
    for size in random.integers(0, 12, 200):
        arrival, stay = 180.0 * random.integers(0, 20, size), 180.0 * random.integers(1, 9, size)
        visits = arrival, stay, random.integers(0, 4, size), period
        assert peak(*visits) == plain_peak(*visits)


def test_a_bay_is_free_at_the_instant_that_a_typed_stay_ends():
    arrival = np.array([480 + 20 / 60, 490 + 40 / 60])
    assert peak(arrival, np.full(2, 10 + 20 / 60), np.ones(2, np.int64), 1440.0) == 1


@pytest.mark.seeds(SEEDS)
def test_a_site_is_worth_its_best_schedule_on_a_line_and_no_less_on_a_circle(seed):
    problem = random_problem(seed, sites=1, customers=30)
    bays = replace(bays_in(problem), total=None)
    if bays.most[0] == UNLIMITED:
        bays = replace(bays, built=np.zeros(1, int), least=np.ones(1, int), most=np.ones(1, int))
    plain = {"k": 1, "exactly_k": True, "serve_all": False, "budget": None, "bonus": np.zeros(1)}
    problem, site = replace(problem, allocation=bays, **plain), np.zeros(1, np.int32)
    pricer = Pricer(problem, bays, Control())
    pricer.load(site)
    terms = Terms(bays.least, bays.most, pricer.capacity, np.zeros(1))
    worth, _ = pricer.worths(terms, site, np.full(1, -np.inf), problem.counts, np.zeros(30))
    best = plain_optimum(problem)
    assert worth[0] >= best - 1e-9
    if bays.period == math.inf:
        assert worth[0] == pytest.approx(best, rel=1e-3)
    assert pricer.moments_of(0).present(pricer.table.taken[pricer.column(0)]).max() <= bays.most[0]


@pytest.mark.parametrize("few_pairs", [700, 0], ids=["by the MIP", "by branching"])
@pytest.mark.seeds(SEEDS)
def test_the_search_proves_the_optimum(seed, few_pairs):
    problem, tuning = random_problem(seed), Tuning(few_pairs=few_pairs)
    outcome, best = solve_bays(problem, Options(), Control(), tuning), plain_optimum(problem)
    if best is None:
        assert outcome.infeasible and outcome.plan is None
    else:
        assert checked_value(problem, outcome.plan) == pytest.approx(best)
        assert best - 1e-9 <= outcome.bound <= best + 1e-6 * abs(best) + 1e-9


@pytest.mark.seeds(SEEDS[::3])
def test_without_a_mip_plans_are_possible_and_bounds_are_true(seed):
    tuning = Tuning(few_pairs=0, most_pairs=0)
    problem = random_problem(1000 + seed, sites=7, customers=30)
    outcome, best = solve_bays(problem, Options(), Control(), tuning), plain_optimum(problem)
    if best is not None:
        assert outcome.bound >= best - 1e-9 and not outcome.infeasible
    for plan in (outcome.plan, search_bays(problem, Options(), Control(), tuning).plan):
        assert plan is None or checked_value(problem, plan) <= best + 1e-9


@pytest.mark.parametrize("most_pairs", [700, 0], ids=["by the MIP", "by moves"])
def test_less_travel_costs_no_value(most_pairs, monkeypatch):
    monkeypatch.setattr("mitlp_opt.methods.bays.nearest._MOST_MIP_PAIRS", most_pairs)
    saved = 0
    for seed in SEEDS:
        problem, sites = random_problem(seed), np.arange(3, dtype=np.int32)
        problem = replace(problem, k=3)
        if (rows := seat(problem, sites, Options(), Control())) is None:
            continue
        plans = Plan(sites, rows), with_less_travel(problem, Plan(sites, rows), Control())
        before, after = (problem.source.travel[it[1][:2]] @ it[1].amount for it in plans)
        assert checked_value(problem, plans[1]) == pytest.approx(checked_value(problem, plans[0]))
        assert after <= before
        saved += before - after
    assert saved > 0


def nearly_tied(seed, visits=400):
    """Gains that differ by about as much as a sum of them is rounded."""
    random = np.random.default_rng(seed)
    values = 1 + random.integers(0, 4, (1, visits)) * 10.0 ** random.uniform(-13, -11)
    plain, bays = problem_from(values, 1), np.full(1, 8)
    times = random.uniform(0, 1440, values.shape), random.uniform(30, 90, visits), 0 * values
    timed = {"source": TimedSource(plain.source, *times)}
    return replace(
        plain, allocation=Bays(0 * bays, bays, bays, np.zeros(1), None, math.inf), **timed
    )


def test_the_flow_ends_however_nearly_the_gains_tie():
    for seed in range(100):
        problem, site = nearly_tied(seed), np.zeros(1, np.int32)
        pricer = Pricer(problem, bays_in(problem), Control())
        pricer.load(site)
        terms = Terms(bays_in(problem).least, bays_in(problem).most, pricer.capacity, np.zeros(1))
        free = np.zeros(len(problem.counts))
        worth, _ = pricer.worths(terms, site, np.full(1, -np.inf), problem.counts, free)
        assert worth[0] == pytest.approx(pricer.table.taken[pricer.column(0)].sum(), rel=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_quick_plan_keeps_every_rule_and_turns_away_nobody_who_fits(seed):
    problem = random_problem(seed)
    for plan in quick_plans(problem, Control()):
        checked_value(problem, plan)
        rows, source = plan.assignment, problem.source
        if bays_in(problem).total is not None or problem.budget is not None:
            continue
        left = problem.counts - np.bincount(rows.customer, rows.amount, len(problem.counts))
        for site, who in np.argwhere(matrix_of(problem) > 0):
            here = rows.site == site
            if (
                left[who]
                and site in plan.sites
                and rows.amount[here].sum() < problem.capacity[site]
            ):
                guests, amount = (
                    np.append(rows.customer[here], who),
                    np.append(rows.amount[here], 1),
                )
                times = source.arrival[site, guests], source.stay[guests]
                assert (
                    plain_peak(*times, amount, bays_in(problem).period)
                    > bays_in(problem).most[site]
                )


def test_where_value_falls_with_travel_the_search_itself_moves_people_nearer(monkeypatch):
    """Or it would search on for a gap that its last step would have closed."""
    monkeypatch.setattr(Seating, "negotiate", lambda it, *_: it.fill(it.sites))  # a poor seating
    random = np.random.default_rng(0)
    travel, arrival = random.random((2, 3, 40))
    problem = problem_from(-travel, 3, serve_all=True, required=np.ones(3, bool), cost=np.zeros(3))
    source = TimedSource(problem.source, arrival, np.full(40, 60.0), travel)
    room = np.full(3, 39)
    bays = Bays(room, room, room, np.zeros(3), None, math.inf)
    problem = replace(problem, goal=Median(), allocation=bays, source=source)
    plan = search_bays(problem, Options(), Control(), Tuning(few_pairs=0)).plan
    assert checked_value(problem, plan) == pytest.approx(-travel.min(axis=0).sum())
