"""Fractional people as the whole numbers that a problem counts in."""

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats
from mitlp_opt.problem.goal import Headcount

_MOST_DECIMALS = 9
_MOST_UNITS = 1e13  # in all, so that sums of them stay exact as floats
_COUNT_ROUNDING = 1e-12


def whole_units(
    people: Counts | Floats, share: float | None, days: int
) -> tuple[Counts, Headcount]:
    """`people` times `share`, in the largest power of ten of a person that makes them whole.

    Where no unit does, they are rounded to the smallest, and nobody is rounded away.
    """
    if share in (None, 1) and people.dtype.kind == "i":
        return np.asarray(people, np.int64), Headcount(1, days)
    exact = people * float(share or 1)
    for units_a_person in (10**decimals for decimals in range(_MOST_DECIMALS + 1)):
        units = exact * units_a_person
        whole = np.rint(units)
        if 10 * units.sum() > _MOST_UNITS or np.allclose(units, whole, _COUNT_ROUNDING, 0):
            break
    return np.maximum(whole, exact > 0).astype(np.int64), Headcount(units_a_person, days)


def places_of(capacity: Counts, headcount: Headcount) -> Counts:
    """Capacities, which are in people a day, in a problem's units."""
    if headcount.divisor == 1:
        return capacity
    return np.asarray(np.minimum(capacity * float(headcount.divisor), UNLIMITED), np.int64)
