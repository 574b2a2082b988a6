"""All that a baseline may see. Whatever a protocol hides is already gone from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.instance.data import InstanceData


class CheckinLog(NamedTuple):
    """The check-ins that have a position, by customer and then in time order."""

    customer: Indices
    category: Indices  # indexes `City.category_keys`
    xy: Floats
    weekday: Indices  # from Monday = 0; -1 if unknown
    minute: Floats  # of the day; NaN if unknown
    count: Floats  # type: ignore[assignment]


@dataclass(frozen=True)
class Evidence:
    data: InstanceData  # a city; its facilities are the visible ones
    category: str  # as `name_key` gives it
    log: CheckinLog


# Called as (evidence, k, seed, control, **settings). It gives k distinct sites,
# best first, so that the first j of them are its answer for j.
Baseline = Callable[..., Indices]


class Unsupported(Exception):
    """The evidence lacks what a baseline needs. The message says what."""
