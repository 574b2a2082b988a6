"""The matchings and the fitted distribution."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from mitlp_opt.research.learning.dpln import Dpln, fit_dpln
from mitlp_opt.research.learning.folds import measure


def on_a_line(*metres):
    return np.column_stack([metres, np.zeros(len(metres))]).astype(float)


def test_a_facility_is_hit_only_once():
    fit = measure(on_a_line(0, 10), on_a_line(0, 1010), 200)
    assert fit == (0.5, pytest.approx(1000 / 2**0.5), 1000**2)


def test_precision_keeps_a_hit_that_the_shortest_matching_gives_up():
    # Squares are least for two misses of 300 m; the other matching hits once and misses by 600.
    fit = measure(on_a_line(0, 300), on_a_line(300, 600), 200)
    assert fit == (0.5, 300, 2 * 300**2)


def test_a_pair_at_the_radius_is_a_hit_and_costs_nothing():
    assert measure(on_a_line(0), on_a_line(200, 900), 200) == (1, 200, 0)


@pytest.mark.parametrize("seed", range(10))
def test_each_measure_is_the_best_over_every_matching(seed):
    rng = np.random.default_rng(seed)
    predicted, targets = rng.uniform(0, 700, (4, 2)), rng.uniform(0, 700, (6, 2))
    pairs = [targets[list(order)] - predicted for order in permutations(range(6), 4)]
    distance = np.linalg.norm(pairs, axis=2)
    assert measure(predicted, targets, 200) == pytest.approx(
        (
            (distance <= 200).mean(1).max(),
            np.sqrt((distance**2).mean(1).min()),
            (distance**2 * (distance > 200)).sum(1).min(),
        )
    )


@pytest.mark.skipif(not hasattr(stats, "dpareto_lognorm"), reason="it came with SciPy 1.15")
@pytest.mark.parametrize("shape", [(0.63, 0.59, 5.02, 0.01), (2.5, 1.2, 1, 0.6), (10, 10, 0, 2)])
def test_the_distribution_is_scipys(shape):
    (a, b, mu, sigma), x = shape, np.geomspace(0.5, 2000, 40)
    expected = stats.dpareto_lognorm.sf(x, mu, sigma, a, b)
    np.testing.assert_allclose(Dpln(*shape).survival(x), expected, rtol=1e-7)


def test_the_fit_finds_the_parameters_of_rounded_draws_whatever_the_zeros():
    rng, size = np.random.default_rng(0), 100_000
    logs = rng.normal(2.5, 0.4, size) + rng.exponential(1 / 2.5, size)
    degrees = np.rint(np.exp(logs - rng.exponential(1 / 1.2, size))).astype(np.int64)
    fit = fit_dpln(degrees)
    assert fit == pytest.approx((2.5, 1.2, 2.5, 0.4), rel=0.06)
    assert not fit.is_at_limit
    assert fit_dpln(np.append(degrees, np.zeros(size, np.int64))) == fit


@pytest.mark.parametrize("degrees", [[0, 0, 0], [3] * 50, [0, 1, 2, 3, 4]])
def test_too_few_different_counts_give_no_fit(degrees):
    assert fit_dpln(np.array(degrees)) is None
