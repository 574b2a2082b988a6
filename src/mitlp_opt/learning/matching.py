"""Predictions against facilities, one to one.

Each measure takes the matching that is best for it. The least total distance can give up a hit to
shorten a miss, and taking the nearest facility in turn depends on the order of the predictions.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mitlp_opt.arrays import Counts, Floats


class Fit(NamedTuple):
    precision: float  # the share of predictions with a facility of their own within the radius
    rmse: float  # metres
    loss: float  # the sum of squared metres, to which a pair within the radius adds nothing


def measure(predicted: Floats, targets: Floats, radius: float) -> Fit:
    """There must be a target for each prediction."""
    assert 0 < len(predicted) <= len(targets)
    distance = cdist(predicted, targets)
    return Fit(
        len(hits(predicted, targets, radius)[0]) / len(predicted),
        math.sqrt(_least_sum(distance**2) / len(predicted)),
        _least_sum(np.where(distance > radius, distance**2, 0.0)),
    )


def hits(predicted: Floats, targets: Floats, radius: float) -> tuple[Counts, Counts]:
    """The most pairs within the radius, and of those matchings the shortest."""
    distance = cdist(predicted, targets)
    is_near = distance <= radius
    rows, columns = linear_sum_assignment(np.where(is_near, distance / radius, len(predicted) + 1))
    kept = is_near[rows, columns]
    return rows[kept], columns[kept]


def mean_fit(fits: list[Fit]) -> Fit:
    return Fit(*(math.fsum(column) / len(fits) for column in zip(*fits, strict=True)))


def _least_sum(cost: Floats) -> float:
    return math.fsum(cost[linear_sum_assignment(cost)])
