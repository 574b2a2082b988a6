from dataclasses import replace

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.methods.bays import search
from mitlp_opt.methods.bays.branching import Tuning
from mitlp_opt.methods.bays.method import solve_bays
from mitlp_opt.methods.bays.pricing import Pricer
from mitlp_opt.methods.bays.schedule import Terms
from mitlp_opt.methods.bays.screening import Screen, least_rents
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.problem import Options
from tests.support.bays import checked_value, plain_optimum, random_problem


def test_the_least_rent_is_that_of_trying_many_arrivals():
    random = np.random.default_rng(0)
    before = np.cumsum(np.append(0, random.uniform(0, 1, 60)))
    earliest, doubt, stay = random.integers(0, 80, (3, 200)) / 4
    rent = np.empty(200)
    least_rents(earliest, earliest + doubt, stay, before, rent)
    for first, more, length, found in zip(earliest, doubt, stay, rent, strict=True):
        arrivals = np.arange(first, first + more + 0.1, 0.25)
        ends = np.interp([arrivals, arrivals + length], np.arange(61), before)
        assert found == pytest.approx((ends[1] - ends[0]).min())


@pytest.mark.parametrize("seed", range(2))
def test_no_site_of_a_city_is_worth_more_than_its_ceiling(seed):
    data = mo.generate("small", seed=seed, nodes=300, roads=420, customers=500).instance().data
    problem = build_problem(data, data.query, Control())
    size, counts = len(problem.site_ids), problem.counts
    most, sites = np.full(size, 2), np.arange(size, dtype=np.int32)
    bays = Bays(0 * most, most, most, np.zeros(size), None, 1440.0)
    problem = replace(problem, allocation=bays, capacity=np.full(size, UNLIMITED))
    price = np.random.default_rng(seed).uniform(0, 0.3, len(counts)) * seed
    screen, pricer = (
        Screen(problem, bays, most, sites, price, Control()),
        Pricer(problem, bays, Control()),
    )
    pricer.load(sites)
    terms = Terms(most, most, pricer.capacity, np.zeros(size))
    reached, _ = pricer.worths(terms, sites, np.full(size, -np.inf), counts, price, is_rough=True)
    ceilings = screen.at(sites, price)
    assert (reached <= ceilings + 1e-9).all() and (ceilings <= screen.ceiling).all()
    assert (reached <= screen.refined(sites) + 1e-9).all()
    assert np.median(ceilings / reached) < 3
    (listed, rest), whole = problem.source.outline(Control()), problem.values(sites)
    below_rest = problem.source.visit_times().below_rest
    for site in sites:
        customers, values = whole.column(site)
        is_missing = ~np.isin(customers, listed.column(site)[0])
        assert (values <= rest[site] - below_rest[customers])[is_missing].all()
    assert below_rest.max() > 0


@pytest.mark.seeds(range(12))
def test_sites_that_are_screened_can_still_be_chosen(seed, monkeypatch):
    for name, value in {
        "_MANY_SITES": 0,
        "_LEAST_SAMPLE": 0,
        "_SAMPLE_A_SITE": 1,
        "_MIP_AT_ONCE": 0,
    }.items():
        monkeypatch.setattr(search, name, value)
    problem = replace(random_problem(seed, sites=20, customers=8), serve_all=False)
    outcome = solve_bays(problem, Options(), Control(), Tuning(few_pairs=0))
    if (best := plain_optimum(problem)) is None:
        assert outcome.infeasible
    else:
        assert checked_value(problem, outcome.plan) == pytest.approx(best)
        assert outcome.bound == pytest.approx(best, rel=1e-5, abs=1e-9)
