"""Tasks of prediction, and predictions matched one to one against the facilities to be found.

Each measure takes the matching that is best for it. The least total distance can give up a hit to
shorten a miss, and taking the nearest facility in turn depends on the order of the predictions.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mitlp_opt.core.arrays import Counts, Floats, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.paper.people import category_index
from mitlp_opt.instance.settings import Category
from mitlp_opt.research.learning.defaults import BY_DATE, PAPER
from mitlp_opt.research.learning.survey import Survey


class Fold(NamedTuple):
    seen: Survey
    targets: Floats


def members(survey: Survey, category: Category) -> Mask:
    """By facility: whether it is of the category."""
    return np.asarray(survey.places.category == category_index(survey.city, category))


def make_folds(
    survey: Survey, category: Category, protocol: str, count: int, rng: np.random.Generator
) -> list[Fold]:
    """Only under `paper` does a fold see its own targets."""
    ours, xy = members(survey, category), survey.places.xy
    if ours.sum() < 2:
        raise InputError(
            f"Learning needs two facilities of the category {category.name!r} at least, and "
            f"has {ours.sum()}."
        )
    if protocol == PAPER:
        return [Fold(survey, xy[ours])]
    if protocol == BY_DATE:
        cuts = [*date_cuts(survey, category, np.arange(1, count + 1) / (count + 1)), np.inf]
        opened = survey.places.opened
        return [
            Fold(
                survey.without(unopened(survey, category, low)),
                xy[ours & (opened >= low) & (opened < high)],
            )
            for low, high in pairwise(cuts)
        ]
    part = np.full(len(ours), -1)
    part[ours] = rng.permutation(ours.sum()) % max(2, count)
    hidden = [part == index for index in range(min(count, ours.sum()))]
    return [Fold(survey.without(places), xy[places]) for places in hidden]


def unopened(survey: Survey, category: Category, day: float) -> Mask:
    """The facilities of any category that opened from that day on, and the category's undated."""
    opened = survey.places.opened
    return np.asarray((opened >= day) | (members(survey, category) & np.isnan(opened)))


def date_cuts(survey: Survey, category: Category, shares: Floats) -> list[float]:
    """Distinct days before which about these shares of the facilities, and some, had opened."""
    opened = survey.places.opened[members(survey, category)]
    opened = np.sort(opened[~np.isnan(opened)])
    if len(days := np.unique(opened)) < 2:
        raise InputError(
            f"`by-date` needs facilities of the category {category.name!r} that opened on more "
            "different days."
        )
    cuts = opened[np.minimum(np.rint(shares * len(opened)).astype(int), len(opened) - 1)]
    return [float(day) for day in np.unique(np.maximum(cuts, days[1]))]


def size_for(folds: list[Fold], k: int) -> int:
    """The most sites, up to k, that every fold can match one to one."""
    return min(k, *(len(fold.targets) for fold in folds))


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
