"""Tasks of prediction: what may be seen, and which facilities are to be found."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Floats, Mask
from mitlp_opt.errors import InputError
from mitlp_opt.instance.settings import Category
from mitlp_opt.learning.defaults import BY_DATE, PAPER
from mitlp_opt.learning.survey import Survey
from mitlp_opt.model.city_columns.people import category_index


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
