"""What every method is given and what it returns. Nothing here works on roads or files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Floats, Indices, Mask, Texts, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.sphere import EARTH_RADIUS
from mitlp_opt.problem.columns import ColumnSource, Stops
from mitlp_opt.problem.goal import Goal, Headcount
from mitlp_opt.problem.goals import Coverage, Paper
from mitlp_opt.problem.rows import Row, budget_row, rows_among
from mitlp_opt.problem.rules import Rules
from mitlp_opt.problem.spacing import Spacing
from mitlp_opt.problem.switches import UNSET, Switches

OPTIMAL_GAP = 1e-6
ROUNDING = 2e-11  # sums that differ by this share of their terms are equal
SHARE_ROUNDING = 1e-15  # 0.07 of 100 people are 7, though the product is a little more
_BY_SITE = (
    *("site_ids", "capacity", "bonus", "xy", "on_globe", "cost"),
    *("required", "allowed", "existing", "buildable"),
)


class GroupValues(Protocol):
    """For a model in which a customer's value depends on who else the site serves.

    Both calls take distinct customers, served together. One whom the site cannot serve gets NaN.
    """

    def values(self, site: int, customers: Indices) -> Floats: ...

    def utilities(self, site: int, customers: Indices) -> Floats: ...


class Allocation:
    """How people reach the open sites. Here a customer may be split among sites with capacities.

    A subclass holds another way's data and rules. What methods do under it is its `Allocator`.
    """

    name: ClassVar[str] = "split"  # its key among the allocators, and among a method's solvers
    words: ClassVar[str] = "split demand"  # in a refusal
    # Those that leave the optimum as it is. Any other would give a false bound.
    reductions: ClassVar[frozenset[str]] = frozenset({"merge", "cap", "fold", "narrow"})
    is_search: ClassVar[bool] = False  # assigning given sites is slow, and may end unproved
    is_timed: ClassVar[bool] = False  # it matters when people come
    limits_sites: ClassVar[bool] = False  # not every choice of sites may open
    can_always_fill: ClassVar[bool] = False  # a site below its capacity may turn people away
    can_close: ClassVar[bool] = True  # its solvers take facilities that are not required
    is_shared: ClassVar[bool] = False  # a row's value is the share of its people who are served
    why_turned_away: ClassVar[str] = "sites full"  # from such a site

    def takes(self, goal: Goal) -> bool:
        return True

    def rivals(self, problem: "Problem") -> Mask:
        """The facilities that are not ours. They are required."""
        return np.zeros_like(problem.existing)

    def verify(
        self, problem: "Problem", plan: "Plan", stops: Stops | None
    ) -> tuple[Counts, Counts] | tuple[None, None]:
        """Raise `BrokenPlan` if it breaks a rule. Returns the sites' peaks and sizes, if any."""
        return None, None

    def unmet(self, rows: "Assignment") -> Finding | None:
        """Why `rows` serve too few of some customers, however many they serve in all."""
        return None

    def underused(self, problem: "Problem", plan: "Plan") -> Finding | None:
        """Why some open site has too few people."""
        return None

    def why_infeasible(self, problem: "Problem", control: Control) -> Finding | None:
        """A plain reason why no plan keeps its own rules."""
        return None

    def demands(self) -> dict[str, str]:
        """What it asks of a choice of sites, by the key or column that asks it."""
        return {}

    def without_demands(self) -> "Allocation":
        return self

    def rows(self, problem: "Problem") -> list[Row]:
        """All the problem's rows, with what this allocation adds to them."""
        if problem.cost is None or problem.budget is None:
            return [*problem.rows]
        return [budget_row(problem.cost, problem.budget), *problem.rows]

    def at_smallest(self, row: Row) -> Row:
        """With the use of each site at its smallest size, beyond which `per_bay` then counts."""
        return row

    def growth(self, sites: Indices, sizes: Counts | None) -> Counts | None:
        """How far `sizes` are beyond the smallest."""
        return None

    def obstacles(self, sites: Indices, sizes: Counts | None, site: int) -> list[str]:
        """Sentences on what keeps `site` from joining the open `sites`."""
        return []

    def site_costs(self, problem: "Problem", sites: Indices, sizes: Counts | None) -> Floats | None:
        """At `sizes`, or else at their smallest. None if the problem has no costs."""
        return None if problem.cost is None else problem.cost[sites]

    def as_built(self, problem: "Problem", sizes: Mapping[int, int]) -> "Problem":
        """The problem in which these sites keep the sizes that a plan gave them."""
        return problem

    def with_last_site(self) -> "Allocation":
        """With any data by site made one longer, for a site that has no limits."""
        return self

    def by_totals(self, problem: "Problem") -> "Problem":
        """The problem for a method that has no solver for this allocation."""
        return problem


SPLIT = Allocation()


@dataclass(frozen=True)
class Served(Allocation):
    """Served peers. These give the true values, and a problem's source each pair's best case."""

    peers: GroupValues

    name, words = "served", '`peers: "served"`'
    reductions = frozenset()
    is_search = True


@dataclass(frozen=True)
class Problem:
    """Candidates and customers are in the order of their ids as text.

    Existing facilities may stand anywhere among the sites. They are free and outside the spacing,
    and `k` counts those that stay. One that may close is simply not required.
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
    allocation: Allocation = SPLIT
    cost: Floats | None = None  # NaN where it is not known
    budget: float | None = None
    min_spacing: float | None = None
    on_globe: Floats | None = None  # (n, 3): the sites in space, where `xy` is only a map
    rows: tuple[Row, ...] = ()  # limits on the open sites, beside the budget and the bays
    goal: Goal = field(default_factory=Paper)
    headcount: Headcount = field(default_factory=Headcount)  # of `counts` and `capacity`
    # Where a customer is demand once on each date, their row among the instance's customers.
    customer_rows: Indices | None = None
    # By customer, their day, from 0. With it an even share of `capacity` holds on each day.
    day: Indices | None = None
    today: "Today | None" = None  # until it is worked out
    # The candidates of an earlier plan, the most wanted first. They need not fit the constraints.
    start: Indices | None = None
    # A plan that is known already, for the one search that is given this very problem.
    incumbent: "Plan | None" = None
    # By site, what `only_in` and `avoid` leave, which `allowed` takes in. None without them.
    buildable: Mask | None = None
    # How many facilities close for good, and how many more may. `k` and `rows` see to both.
    closing: int = 0
    moves: int = 0

    @cached_property
    def candidates(self) -> Indices:
        """The sites that do not exist yet."""
        return where(~self.existing)

    @property
    def existing_count(self) -> int:
        return int(np.count_nonzero(self.existing))

    @property
    def fixed(self) -> Mask:
        """The facilities that stay in every plan."""
        return self.existing & self.required

    @property
    def standing(self) -> int:
        """How many sites are open if none is added."""
        return self.existing_count - self.closing

    @property
    def is_decided(self) -> bool:
        """Whether the required sites are the only choice."""
        return self.k == np.count_nonzero(self.required)

    @property
    def peers(self) -> GroupValues | None:
        return self.allocation.peers if isinstance(self.allocation, Served) else None

    @property
    def before(self) -> float | None:
        return None if self.today is None else self.today.objective

    @property
    def new_k(self) -> int:
        """`k` as the user knows it."""
        return self.k - self.standing

    @property
    def least_served(self) -> int:
        """How much of `counts` a plan must serve."""
        share = 1 if self.serve_all else self.goal.target if self.goal.counts_sites else 0
        total = int(self.counts.sum())
        return total if share == 1 else math.ceil(share * total * (1 - SHARE_ROUNDING))

    def is_enough(self, rows: "Assignment") -> bool:
        """Whether they serve as many as a plan must, in all and in each group."""
        return self.served(rows).sum() >= self.needed and not self.allocation.unmet(rows)

    @property
    def needed(self) -> float:
        """`least_served`, where shares of people count."""
        if self.allocation.is_shared and self.least_served:
            return self.goal.target * int(self.counts.sum()) * (1 - ROUNDING)
        return self.least_served

    def served(self, rows: "Assignment") -> Counts | Floats:
        """How much of `counts` each row serves."""
        return rows.amount * rows.value if self.allocation.is_shared else rows.amount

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
        allocation = self.allocation.without_demands()
        return replace(self, goal=goal, allocation=allocation, serve_all=False, today=None)

    def by_totals(self) -> "Problem":
        return self.allocation.by_totals(self)

    def new_sites(self, sites: Indices) -> Indices:
        return sites[~self.existing[sites]]

    def chosen(self, sites: Indices) -> Indices:
        """The new ones, and the facilities that might have closed."""
        return sites[~self.fixed[sites]]

    def among_sites(self, sites: Indices, source: ColumnSource) -> "Problem":
        """Just `sites`, numbered in that order, as `source` has them. It takes no bays or plans.

        A required site that is left out still counts as open.
        """
        place = np.full(len(self.site_ids), -1, np.int32)
        place[sites] = np.arange(len(sites))
        start = None if self.start is None else place[self.start]
        whole = {name: getattr(self, name) for name in _BY_SITE}
        rows = rows_among(self.rows, sites, self.required)
        arrays = {name: it[sites] for name, it in whole.items() if it is not None}
        return replace(
            self,
            **arrays,
            source=source,
            rows=rows,
            k=self.k - int(np.count_nonzero(self.required & (place < 0))),
            closing=self.closing - int(np.sum(self.existing & ~self.required & (place < 0))),
            start=None if start is None else start[start >= 0],
        )

    def with_just(self, sites: Indices) -> "Problem":
        """The problem in which `sites` must open, and no others may."""
        is_open = np.zeros(len(self.site_ids), np.bool_)
        is_open[sites] = True
        return replace(self, required=is_open, allowed=is_open, k=len(sites), exactly_k=True)

    def only_assigning(self, sites: Indices) -> "Problem":
        """`with_just`, free of the rules on the open sites and of any earlier plan."""
        free = replace(self, budget=None, min_spacing=None, rows=(), moves=0)
        return replace(free, start=None, incumbent=None, today=None).with_just(sites)

    def with_last_site(self, source: ColumnSource, many: int = 1) -> "Problem":
        """With `many` more fixed facilities, of no limit and no cost, which `source` has too."""
        ends = {"site_ids": "", "capacity": UNLIMITED, "bonus": 0.0, "cost": 0.0}

        def longer(name: str, array: Any) -> Any:
            last = array[:1] if array.ndim > 1 else np.array([ends.get(name, True)], array.dtype)
            return np.concatenate([array, last.repeat(many, 0)])

        whole = {name: getattr(self, name) for name in _BY_SITE}
        arrays = {name: longer(name, it) for name, it in whole.items() if it is not None}
        allocation = self.allocation.with_last_site()
        return replace(self, **arrays, source=source, allocation=allocation, k=self.k + many)

    def plus(self, constant: float) -> "Problem":
        """Every plan is worth `constant` more. A fixed facility carries it as a bonus."""
        bonus = self.bonus.copy()
        if constant:
            bonus[where(self.fixed)[-1]] += constant
        return replace(self, bonus=bonus)

    def with_existing(self, chosen: Indices) -> Indices:
        """`chosen`, and the facilities that stay in every plan."""
        return np.append(chosen, where(self.fixed)).astype(np.int32)

    def stated(self, objective: float) -> float:
        """An objective or a bound as methods maximise it, in the goal's own unit and direction."""
        size = objective / self.headcount.divisor if self.goal.is_a_sum else objective
        return 0.0 - size if self.goal.seeks_least else size

    def reported(self, figure: float | None) -> float | None:
        """`stated`, or None for a figure that is missing or infinite."""
        return float(self.stated(figure)) if figure is not None and math.isfinite(figure) else None

    def gap(self, objective: float, bound: float) -> float:
        """Under `coverage` it is a share of the change from today."""
        return relative_gap(objective, bound, self.baseline)

    @property
    def baseline(self) -> float:
        """What `gap` measures from."""
        return self.goal.baseline(self.today and self.today.at_most)

    @cached_property
    def rules(self) -> Rules | None:
        """None if there is neither a row nor a spacing."""
        rows = [self.allocation.at_smallest(row) for row in self.allocation.rows(self)]
        spacing = Spacing(~self.existing)
        if self.min_spacing and self.on_globe is not None:
            spacing = Spacing(spacing.applies, self.min_spacing, self.on_globe, EARTH_RADIUS)
        elif self.min_spacing and self.xy is not None:
            spacing = spacing._replace(least=self.min_spacing, xy=self.xy)
        return Rules(rows, spacing, self.k) if rows or spacing.least else None

    def still_needed(self, opened: int) -> int:
        """How many more sites must open."""
        return self.k - opened if self.exactly_k else 0

    def permits(self, sites: Indices) -> bool:
        """Whether `sites` are enough, within the limits of the rows, and far enough apart."""
        is_whole = self.still_needed(len(sites)) <= 0
        return is_whole and (self.rules is None or self.rules.permits(sites))

    def admits(self, sites: Indices) -> bool:
        """Whether a plan may open just these."""
        has_required = np.count_nonzero(self.required[sites]) == np.count_nonzero(self.required)
        is_allowed = len(sites) <= self.k and bool(self.allowed[sites].all())
        return has_required and is_allowed and self.permits(sites)

    def values(self, sites: Indices) -> Columns:
        """The whole packed columns of `sites`, holding values."""
        return self.source.values(sites)


class Assignment(NamedTuple):
    """Row r serves `amount[r]` of `customer[r]` at `site[r]`, each for `value[r]`."""

    site: Indices
    customer: Indices
    amount: Counts
    value: Floats


NOBODY = Assignment(
    np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0)
)


class Plan(NamedTuple):
    sites: Indices
    assignment: Assignment


class Today(NamedTuple):
    """What the existing facilities do with no new site."""

    objective: float  # -inf if that is infeasible
    plan: Plan | None = None
    bound: float | None = None  # where assigning is a search: no assignment beats it

    @property
    def at_most(self) -> float:
        return self.objective if self.bound is None else self.bound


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


def difference(one: float, other: float) -> float:
    """Of two objectives. One as small as rounding is 0."""
    return 0.0 if math.isclose(one, other, rel_tol=ROUNDING) else one - other


def relative_gap(objective: float, bound: float, baseline: float = 0.0) -> float:
    """It does not depend on the unit of the values. A difference as small as rounding is 0.

    With a `baseline`, it is a share of the distance from that to the further of the two.
    """
    size = max(abs(bound), abs(objective))
    if bound - objective <= ROUNDING * size < math.inf:
        return 0.0
    return (bound - objective) / max(abs(bound - baseline), abs(objective - baseline))
