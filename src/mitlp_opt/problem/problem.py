"""What every method is given and what it returns. Nothing here works on roads or files."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Floats, Indices, Mask, Texts, where
from mitlp_opt.core.findings import Finding
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.columns import ColumnSource
from mitlp_opt.problem.goal import Goal, Headcount
from mitlp_opt.problem.goals import Coverage, Paper
from mitlp_opt.problem.rules import Rules
from mitlp_opt.problem.switches import UNSET, Switches

OPTIMAL_GAP = 1e-6
ROUNDING = 2e-11  # sums that differ by this share of their terms are equal
_SHARE_ROUNDING = 1e-15  # 0.07 of 100 people are 7, though the product is a little more
_BY_SITE = (
    *("site_ids", "capacity", "bonus", "xy", "cost"),
    *("required", "allowed", "existing", "buildable"),
)


class GroupValues(Protocol):
    """For a model in which a customer's value depends on who else the site serves.

    Both calls take distinct customers, served together. One whom the site cannot serve gets NaN.
    """

    def values(self, site: int, customers: Indices) -> Floats: ...

    def utilities(self, site: int, customers: Indices) -> Floats: ...


@dataclass(frozen=True)
class Problem:
    """Candidates and customers are in the order of their ids as text.

    Existing facilities may stand anywhere among the sites. They are required, free and outside
    the spacing, and `k` counts them too.
    """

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
    existing: Mask
    # With served peers, these give the true values, and `source` each pair's best case.
    peers: GroupValues | None = None
    cost: Floats | None = None  # NaN where it is not known
    budget: float | None = None
    min_spacing: float | None = None
    goal: Goal = field(default_factory=Paper)
    headcount: Headcount = field(default_factory=Headcount)  # of `counts` and `capacity`
    # Where a customer is demand once on each date, their row among the instance's customers.
    customer_rows: Indices | None = None
    # By customer, their day, from 0. With it an even share of `capacity` holds on each day.
    day: Indices | None = None
    # The objective with no new site: -inf if that is infeasible, and None until it is worked out.
    before: float | None = None
    bays: Bays | None = None
    # The plan behind `before`. With bays it is the best found, and none beats `before_bound`.
    before_plan: "Plan | None" = None
    before_bound: float | None = None
    # The candidates of an earlier plan, the most wanted first. They need not fit the constraints.
    start: Indices | None = None
    # A plan that is known already, for the one search that is given this very problem.
    incumbent: "Plan | None" = None
    # By site, what `only_in` and `avoid` leave, which `allowed` takes in. None without them.
    buildable: Mask | None = None

    @cached_property
    def candidates(self) -> Indices:
        """The sites that do not exist yet."""
        return where(~self.existing)

    @property
    def existing_count(self) -> int:
        return int(np.count_nonzero(self.existing))

    @property
    def new_k(self) -> int:
        """`k` as the user knows it."""
        return self.k - self.existing_count

    @property
    def least_served(self) -> int:
        """How much of `counts` a plan must serve."""
        share = 1 if self.serve_all else self.goal.target if self.goal.counts_sites else 0
        total = int(self.counts.sum())
        return total if share == 1 else math.ceil(share * total * (1 - _SHARE_ROUNDING))

    @property
    def day_count(self) -> int:
        """The days on which a capacity holds afresh."""
        return 1 if self.day is None else self.headcount.days

    @property
    def day_of(self) -> Indices:
        return np.zeros(len(self.counts), np.int32) if self.day is None else self.day

    @property
    def daily_capacity(self) -> Counts:
        if self.day is None:
            return self.capacity
        return np.where(self.capacity < UNLIMITED, self.capacity // self.day_count, UNLIMITED)

    def room_left(self, sites: Indices, rows: "Assignment") -> Counts:
        """For each of `sites`, which include those of `rows`, the places to spare on each day."""
        slot, days = np.zeros(len(self.capacity), np.int64), self.day_count
        slot[sites] = np.arange(len(sites))
        cell = slot[rows.site] * days + self.day_of[rows.customer]
        load = np.bincount(cell, rows.amount, len(sites) * days).astype(np.int64)
        return self.daily_capacity[sites, None] - load.reshape(-1, days)

    def without_demands(self) -> "Problem":
        """The same pairs, with no number of people that must be served."""
        goal = Coverage(self.goal.measure, self.goal.within)
        return replace(self, goal=goal, serve_all=False).without_before()

    def without_before(self) -> "Problem":
        return replace(self, before=None, before_plan=None, before_bound=None)

    def with_today(self, today: "Today | None") -> "Problem":
        return self if today is None else replace(self, **today._asdict())

    def by_totals(self) -> "Problem":
        """The problem for a method that knows nothing of bays. A site costs its fewest bays too."""
        if (bays := self.bays) is None:
            return self
        assert bays.totals is not None
        totals = bays.totals._asdict()
        cost = None if self.cost is None else self.cost + bays.bay_cost * (bays.least - bays.built)
        return replace(self.without_before(), bays=None, day=None, cost=cost, **totals)

    def new_sites(self, sites: Indices) -> Indices:
        return sites[~self.existing[sites]]

    def among_sites(self, sites: Indices, source: ColumnSource) -> "Problem":
        """Just `sites`, numbered in that order, as `source` has them. It takes no bays or plans.

        A required site that is left out still counts as open.
        """
        place = np.full(len(self.site_ids), -1, np.int32)
        place[sites] = np.arange(len(sites))
        start = None if self.start is None else place[self.start]
        whole = {name: getattr(self, name) for name in _BY_SITE}
        arrays = {name: it[sites] for name, it in whole.items() if it is not None}
        return replace(
            self,
            **arrays,
            source=source,
            k=self.k - int(np.count_nonzero(self.required & (place < 0))),
            start=None if start is None else start[start >= 0],
        )

    def plus(self, constant: float) -> "Problem":
        """Every plan is worth `constant` more. An existing facility carries it as a bonus."""
        bonus = self.bonus.copy()
        if constant:
            bonus[where(self.existing)[-1]] += constant
        return replace(self, bonus=bonus)

    def with_existing(self, new_sites: Indices) -> Indices:
        return np.append(new_sites, where(self.existing)).astype(np.int32)

    def stated(self, objective: float) -> float:
        """An objective or a bound as methods maximise it, in the goal's own unit and direction."""
        size = objective / self.headcount.divisor if self.goal.is_a_sum else objective
        return 0.0 - size if self.goal.seeks_least else size

    def reported(self, figure: float | None) -> float | None:
        """`stated`, or None for a figure that is missing or infinite."""
        return float(self.stated(figure)) if figure is not None and math.isfinite(figure) else None

    def gap(self, objective: float, bound: float) -> float:
        """Under `coverage` it is a share of what could be gained."""
        return relative_gap(objective, bound, self.baseline)

    @property
    def baseline(self) -> float:
        """What `gap` measures from. The higher it is, the wider the gap."""
        return self.goal.baseline(self.before if self.before_bound is None else self.before_bound)

    @cached_property
    def rules(self) -> Rules | None:
        """None if there is neither a budget nor a spacing."""
        if self.budget is None and self.min_spacing is None:
            return None
        cost, budget = np.zeros(len(self.site_ids)), math.inf
        if self.cost is not None and self.budget is not None:
            cost, budget = np.nan_to_num(self.cost, nan=math.inf), self.budget
        xy = np.empty((0, 2)) if self.xy is None else self.xy
        return Rules(cost, budget, xy, self.min_spacing or 0.0, ~self.existing)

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


class Today(NamedTuple):
    """`Problem`'s fields of the same names."""

    before: float
    before_bound: float | None
    before_plan: Plan | None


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
    bound: float | None = None  # no plan has a higher `Score.objective`, under any goal
    infeasible: Finding | None = None  # why no plan can exist
    claimed: float | None = None
    warnings: tuple[Finding, ...] = ()
    closest: Plan | None = None  # where too few can be served: a plan that serves the most found
    today: Today | None = None  # if the method worked it out, or found a better one


def relative_gap(objective: float, bound: float, baseline: float = 0.0) -> float:
    """It does not depend on the unit of the values. A difference as small as rounding is 0.

    With a `baseline`, it is a share of what the bound leaves to be gained over that.
    """
    size = max(abs(bound), abs(objective))
    if bound - objective <= ROUNDING * size < math.inf:
        return 0.0
    return (bound - objective) / (bound - min(objective, baseline) if baseline else size)
