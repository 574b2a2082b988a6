"""What every method is given and what it returns. Nothing here works on roads or files."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, Texts
from mitlp_opt.problem.columns import ColumnSource
from mitlp_opt.problem.rules import Rules
from mitlp_opt.problem.switches import UNSET, Switches

OPTIMAL_GAP = 1e-6
ROUNDING = 2e-11  # sums that differ by this share of their terms are equal


class GroupValues(Protocol):
    """For a model in which a customer's value depends on who else the site serves.

    Both calls take distinct customers, served together. One whom the site cannot serve gets NaN.
    """

    def values(self, site: int, customers: Indices) -> Floats: ...

    def utilities(self, site: int, customers: Indices) -> Floats: ...


@dataclass(frozen=True)
class Problem:
    """Sites and customers are in the order of their ids as text."""

    site_ids: Texts
    capacity: Counts
    bonus: Floats
    xy: Floats | None
    customer_ids: Texts
    counts: Counts
    source: ColumnSource
    k: int
    exactly_k: bool  # otherwise at most k
    serve_all: bool
    required: Mask
    allowed: Mask
    # With served peers, these give the true values, and `source` each pair's best case.
    peers: GroupValues | None = None
    cost: Floats | None = None  # NaN where it is not known
    budget: float | None = None
    min_spacing: float | None = None

    @cached_property
    def rules(self) -> Rules | None:
        """None if there is neither a budget nor a spacing."""
        if self.budget is None and self.min_spacing is None:
            return None
        cost, budget = np.zeros(len(self.site_ids)), math.inf
        if self.cost is not None and self.budget is not None:
            cost, budget = np.nan_to_num(self.cost, nan=math.inf), self.budget
        xy = np.empty((0, 2)) if self.xy is None else self.xy
        return Rules(cost, budget, xy, self.min_spacing or 0.0)

    def still_needed(self, opened: int) -> int:
        """How many more sites must open."""
        return self.k - opened if self.exactly_k else 0

    def permits(self, sites: Indices) -> bool:
        """Whether `sites` are enough, within the budget, and far enough apart."""
        is_whole = self.still_needed(len(sites)) <= 0
        return is_whole and (self.rules is None or self.rules.permits(sites))

    def values(self, sites: Indices) -> Columns:
        """The whole packed columns of `sites`, holding values."""
        return self.source.values(sites)


class Assignment(NamedTuple):
    """Row r serves `amount[r]` of `customer[r]` at `site[r]`, each for `value[r]`."""

    site: Indices
    customer: Indices
    amount: Counts
    value: Floats


class Plan(NamedTuple):
    sites: Indices
    assignment: Assignment


@dataclass(frozen=True)
class Options:
    """How a method should run. Time and threads belong to `Control`."""

    gap: float = OPTIMAL_GAP
    seed: int = 0
    solver: str = "highs"
    switches: Switches = UNSET


@dataclass(frozen=True)
class Outcome:
    """What a method found. The plan, the bound and a proof that no plan exists are separate."""

    plan: Plan | None = None
    bound: float | None = None  # holds for the whole problem
    infeasible: str | None = None  # why no plan can exist
    claimed: float | None = None
    warnings: tuple[str, ...] = ()


def relative_gap(objective: float, bound: float) -> float:
    """It does not depend on the unit of the values. A difference as small as rounding is 0."""
    size = max(abs(bound), abs(objective))
    return 0.0 if bound - objective <= ROUNDING * size < math.inf else (bound - objective) / size
