"""A log-linear intensity, fitted by penalised likelihood."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from mitlp_opt.core.arrays import Floats
from mitlp_opt.research.intensity.features import Features

RIDGE = 10.0  # the precision of each coefficient's normal prior


class Intensity(NamedTuple):
    """Both are by the feature's name."""

    coefficients: Mapping[str, float]
    errors: Mapping[str, float]  # standard errors

    def shares(self, features: Features) -> Floats:
        """By mapped square, the chance that the next facility is there. Empty land has the rest."""
        size = len(features.squares)
        terms = (self.coefficients.get(it.name, 0.0) * it.values[:size] for it in features.columns)
        return _shares(sum(terms, np.zeros(size)), features.empty_squares)[0]


def fit_intensity(features: Features, without: str | None = None) -> Intensity:
    """`without` is a group of features to leave out.

    Given their number, the facilities of a Poisson process fall on the squares independently, so
    the likelihood is a softmax and needs no intercept. As facilities also explain one another,
    it is Besag's pseudolikelihood.
    """
    columns = [feature for feature in features.columns if feature.group != without]
    if not columns:
        return Intensity({}, {})
    size, count = len(features.squares), features.facilities
    land = np.array([feature.values[:size] for feature in columns])
    observed = np.array([feature.values[size:].sum() for feature in columns])

    def loss(beta: Floats) -> tuple[float, Floats]:
        shares, log_total = _shares(beta @ land, features.empty_squares)
        value = count * log_total - beta @ observed + RIDGE / 2 * beta @ beta
        return value, count * (land @ shares) - observed + RIDGE * beta

    def curvature(beta: Floats) -> Floats:
        shares, _ = _shares(beta @ land, features.empty_squares)
        mean, scaled = land @ shares, land * np.sqrt(shares)
        covariance = scaled @ scaled.T - np.outer(mean, mean)
        return np.asarray(count * covariance + RIDGE * np.eye(len(beta)))

    found = minimize(loss, np.zeros(len(columns)), jac=True, hess=curvature, method="trust-exact")
    names, errors = [it.name for it in columns], np.sqrt(np.diag(np.linalg.inv(found.hess)))
    return Intensity(*(dict(zip(names, it.tolist(), strict=True)) for it in (found.x, errors)))


def _shares(logs: Floats, empty_squares: int) -> tuple[Floats, float]:
    """The softmax beside that many squares at 0, and the logarithm of its denominator."""
    top = max(float(logs.max()), 0.0)
    weights = np.exp(logs - top)
    total = weights.sum() + empty_squares * np.exp(-top)
    return weights / total, float(np.log(total) + top)
