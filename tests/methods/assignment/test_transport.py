import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment import transport
from mitlp_opt.methods.assignment.transport import solve_transport
from tests.support.problems import best_assignment_value, matrix_of, random_problem


@pytest.mark.seeds(range(200))
def test_any_start_gives_the_optimum_and_prices_that_prove_it(seed, monkeypatch):
    monkeypatch.setattr(transport, "_PATHS_BETWEEN_CHECKS", 3)
    problem = random_problem(seed, most_sites=14, most_customers=50)
    rng, counts = np.random.default_rng(seed), problem.counts
    sites = np.arange(len(problem.site_ids), dtype=np.int32)
    capacity = np.minimum(problem.capacity, counts.sum())
    penalty = -200.0 if problem.serve_all else 0.0
    price = rng.uniform(0, 2, len(sites)) * (rng.random(len(sites)) < 0.6)
    start = rng.integers(-1, len(sites) + 1, len(counts)).astype(np.int32)

    found = solve_transport(
        problem.values(sites), capacity, counts, penalty, price, Control(), start
    )

    values = matrix_of(problem)
    optimum = best_assignment_value(problem, values, sites)
    assert (optimum is None) == (problem.serve_all and found.unserved > 0)
    if optimum is not None:
        assert found.earned == pytest.approx(optimum, abs=1e-8)
    rows = found.assignment(sites)
    assert (np.bincount(rows.site, rows.amount, len(sites)) <= capacity).all()
    assert rows.amount.sum() + found.unserved == counts.sum()

    nets = np.nan_to_num(values, nan=-np.inf) - found.site_price[:, None]
    ranked = np.sort(np.vstack([nets, np.full((2, len(counts)), penalty)]), axis=0)
    assert found.preferences.best == pytest.approx(ranked[-1], abs=1e-9)
    assert found.preferences.second == pytest.approx(ranked[-2], abs=1e-9)
    dual = counts @ ranked[-1] + capacity @ found.site_price
    assert dual == pytest.approx(found.earned, abs=1e-8)
