"""The exact method's kernels and reductions, each against its plain definition."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.exact.core import Cores
from mitlp_opt.methods.exact.plans import Plans
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.swaps import Swapper
from mitlp_opt.methods.exact.volume import (
    NO_AVERAGE,
    NO_RULE_ROWS,
    Descent,
    Quota,
    Scratch,
    descend,
)
from tests.support.problems import best_assignment_value, matrix_of, random_problem


def plain_worths(problem, price):
    worths = []
    for row, capacity in zip(matrix_of(problem), problem.capacity, strict=True):
        gains = np.repeat(np.nan_to_num(row - price).clip(0), problem.counts)
        worths.append(sum(sorted(gains, reverse=True)[:capacity]))
    return problem.bonus + worths


def setting(seed):
    problem = random_problem(seed, most_sites=40, most_customers=120)
    rng = np.random.default_rng(seed)
    price = np.round(rng.uniform(-0.2, 1, len(problem.counts)), 1)
    sites = np.arange(len(problem.site_ids), dtype=np.int32)
    return problem, Pricer(problem, Control()), sites, price, rng


@pytest.mark.parametrize("seed", range(60))
def test_worths_are_upper_bounds_and_exact_for_the_leaders(seed):
    problem, pricer, sites, price, rng = setting(seed)
    pricer.threshold[:] = rng.uniform(0, 1, len(sites))
    many = min(3, len(sites) - 1)
    found, truth = pricer.worths(sites, price, many, forced=1), plain_worths(problem, price)
    assert (found >= truth - 1e-9).all()
    assert found[0] == pytest.approx(truth[0])
    assert sorted(found[1:])[::-1][:many] == pytest.approx(sorted(truth[1:])[::-1][:many])


@pytest.mark.parametrize("seed", range(60))
def test_tight_worths_need_no_more_whole_columns(seed):
    (problem, pricer, sites, price, _), other = setting(seed), setting(seed)[1]
    found = pricer.worths(sites, price, 1, tight=len(sites))
    other.worths(sites, price, 1)
    assert (found >= plain_worths(problem, price) - 1e-9).all()
    whole = pricer.store.rest == -np.inf
    assert found[whole] == pytest.approx(plain_worths(problem, price)[whole])
    assert whole.sum() <= (other.store.rest == -np.inf).sum()


@pytest.mark.parametrize("seed", range(60))
def test_the_filling_price_is_the_gain_of_the_last_who_fits(seed):
    problem, pricer, sites, price, _ = setting(seed)
    for site, row in zip(sites[:5], matrix_of(problem), strict=False):
        gains = np.repeat(np.nan_to_num(row - price).clip(0), problem.counts)
        found, capacity = pricer.filling_price(site, price), pricer.capacity[site]
        assert np.count_nonzero(gains > found + 1e-12) <= capacity
        assert found == 0 or np.count_nonzero(gains >= found - 1e-12) >= capacity


@pytest.mark.parametrize("seed", range(60))
def test_a_descent_on_a_core_ends_at_a_bound_that_the_whole_columns_confirm(seed):
    problem, pricer, sites, price, _ = setting(seed)
    pricer.store.complete(sites)
    pricer.worths(sites, price, len(sites))
    core = Cores(pricer, Control()).make(sites, price, 1.5)

    def plain_bound(at):
        return problem.counts @ at + np.sort(plain_worths(problem, at))[-problem.k :].sum()

    def walked(steps):
        step_size = np.array([0.1, NO_AVERAGE])
        descent = Descent(price.copy(), np.zeros(len(price)), np.zeros(len(sites)), step_size)
        scratch, quota = Scratch.empty(len(sites), len(price)), Quota(0, problem.k, problem.k)
        aim = plain_bound(price) - 50, -np.inf
        return descent, descend(
            core.subproblem, quota, NO_RULE_ROWS, core.lowest_price, *aim, steps, descent, scratch
        )

    assert walked(0)[1] == pytest.approx(plain_bound(price))
    descent, bound = walked(40)
    assert plain_bound(descent.price) - 1e-8 <= bound < plain_bound(price)
    assert descent.share.sum() == pytest.approx(problem.k)


@pytest.mark.parametrize("seed", range(60))
def test_without_capacities_swapping_ends_where_no_swap_gains(seed):
    problem = random_problem(seed, most_sites=9)
    unlimited = np.full_like(problem.capacity, 10**6)
    everywhere = np.ones_like(problem.allowed)
    problem = replace(
        problem, capacity=unlimited, serve_all=False, required=~everywhere, allowed=everywhere
    )
    control, sites, values = Control(), where(everywhere), matrix_of(problem)
    pricer = Pricer(problem, control)
    pricer.store.complete(sites)
    plans = Plans(problem, pricer, control)
    start = plans.evaluate(sites[: problem.k])
    end = Swapper(problem, pricer, plans, control).improve(start, sites, patience=1)
    chosen = set(end.sites)
    for leaving, coming in itertools.product(chosen, set(sites) - chosen):
        other = list(chosen - {leaving} | {coming})
        value = best_assignment_value(problem, values, other) + problem.bonus[other].sum()
        assert value <= end.value + 1e-9
    assert end.value >= start.value
