"""The goal of a problem, and the units in which it counts people. Nothing here knows of roads."""

import math
from dataclasses import dataclass
from typing import overload

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats

_TRAVEL_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Goal:
    """What a plan is judged by.

    Methods always maximise. Where the least is sought, the figure that they maximise is the
    negative of the total travel, of the worst travel, or of the number of new sites.
    """

    name: str = "paper"
    measure: str | None = None  # of travel: metres or minutes; None if a table does not say
    within: float | None = None
    decay: str = "none"
    target: float = 1.0  # the share of people whom `fewest` must serve

    @property
    def is_by_travel(self) -> bool:
        return self.name != "paper"

    @property
    def seeks_least(self) -> bool:
        return self.name in ("median", "center", "fewest")

    @property
    def is_a_sum(self) -> bool:
        """Whether the objective adds up the values of the pairs that are served."""
        return self.name not in ("center", "fewest")

    @property
    def needs_everyone(self) -> bool:
        return self.name in ("median", "center") or (self.name == "fewest" and self.target == 1)

    @property
    def counts_people(self) -> bool:
        """Whether a pair's value is a share of a person. Otherwise it is minus their travel."""
        return self.name in ("coverage", "fewest")

    @property
    def counts_all_alike(self) -> bool:
        """Whether everyone who is served counts in full, however far within reach they are."""
        return self.counts_people and self.decay == "none"

    @property
    def longest_travel(self) -> float:
        """A site can serve a customer whose travel is no longer than this."""
        return math.inf if self.within is None else self.within + _TRAVEL_TOLERANCE

    @property
    def unit(self) -> str | None:
        """That of the objective. The paper's has none."""
        travel = self.measure or "units of travel"
        total = f"person-{self.measure}" if self.measure else travel
        units = {"coverage": "people", "median": total, "center": travel, "fewest": "sites"}
        return units.get(self.name)

    def baseline(self, before: float | None) -> float:
        """What a gap is measured from, given the objective with no new site."""
        return max(0.0, before or 0.0) if self.name == "coverage" else 0.0

    def pair_values(self, travel: Floats) -> Floats:
        """For pairs within `longest_travel`. A longer travel never has a higher value."""
        if not self.counts_people:
            return 0.0 - travel
        if self.decay == "linear" and self.within:
            return np.maximum(0.0, 1 - travel / self.within)
        return np.ones(len(travel))


@dataclass(frozen=True)
class Headcount:
    """How a problem's whole counts stand for people, who may be fractional and over many days."""

    units_a_person: int = 1
    days: int = 1

    @property
    def divisor(self) -> int:
        """The units that make one person a day."""
        return self.units_a_person * self.days

    @overload
    def people(self, units: Counts) -> Counts | Floats: ...

    @overload
    def people(self, units: float) -> float: ...

    def people(self, units: Counts | float) -> Counts | Floats | float:
        """Per day. Whole people stay whole numbers."""
        return units if self.divisor == 1 else units / self.divisor
