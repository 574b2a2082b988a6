"""The double Pareto lognormal distribution of Reed and Jorgensen, fitted to counts of friends.

A count d stands for the interval from d - 1/2 to d + 1/2. With the density itself, the many equal
counts would draw the fit into a spike. People without friends lie outside the distribution, so
the likelihood is that of the others, given that they have a friend.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr

from mitlp_opt.core.arrays import Counts, Floats

LEAST_DISTINCT = 5  # four parameters need more different counts than that
_EXPONENTS = (0.1, 10.0)  # with no power-law tail on one side, its exponent would grow for ever
_DEVIATIONS = (0.01, 5.0)


class Dpln(NamedTuple):
    a: float  # the exponent of the upper tail
    b: float  # and of the lower
    mu: float  # of the lognormal body
    sigma: float

    @property
    def is_at_limit(self) -> bool:
        return bool(np.isclose([[self.a], [self.b]], _EXPONENTS, rtol=1e-3).any())

    def survival(self, x: Floats) -> Floats:
        a, b, mu, sigma = self
        z = (np.log(x) - mu) / sigma

        def tail(w: Floats) -> Floats:
            """The normal density at z, times Mills' ratio at w."""
            return np.asarray(np.exp((w * w - z * z) / 2 + log_ndtr(-w)))

        return np.asarray(ndtr(-z) + (b * tail(a * sigma - z) - a * tail(b * sigma + z)) / (a + b))


def fit_dpln(degrees: Counts) -> Dpln | None:
    """By maximum likelihood. None if there are too few different counts above zero."""
    values, people = np.unique(degrees[degrees > 0], return_counts=True)
    if len(values) < LEAST_DISTINCT:
        return None
    share, edges = people / people.sum(), np.concatenate([[0.5], values - 0.5, values + 0.5])

    def unpacked(point: Floats) -> Dpln:
        a, b, sigma = np.exp(point[[0, 1, 3]])
        return Dpln(float(a), float(b), float(point[2]), float(sigma))

    def surprise(point: Floats) -> float:
        above = unpacked(point).survival(edges)
        low, high = above[1:].reshape(2, -1)
        return float(np.log(max(above[0], 1e-150)) - share @ np.log(np.maximum(low - high, 1e-300)))

    logs = np.log(values)
    mean = share @ logs
    spread = np.log(np.clip(np.sqrt(share @ (logs - mean) ** 2), *_DEVIATIONS))
    limits = [np.log(_EXPONENTS), np.log(_EXPONENTS), (-3.0, logs[-1]), np.log(_DEVIATIONS)]
    starts = [[np.log(a), np.log(b), mean, spread] for a in (1.0, 4.0) for b in (1.0, 4.0)]
    fits = [minimize(surprise, start, method="L-BFGS-B", bounds=limits) for start in starts]
    return unpacked(min(fits, key=lambda fit: fit.fun).x)
