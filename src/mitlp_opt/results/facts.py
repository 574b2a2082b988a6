"""What is known of a plan: the fields of a result, and the summary that every output words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mitlp_opt.core.control import CutShort
from mitlp_opt.instance.query import Query
from mitlp_opt.problem.goal import Achieved, Goal

Status = Literal["optimal", "feasible", "infeasible", "unknown"]


@dataclass(frozen=True, eq=False, repr=False)
class PlanFacts:
    """In the order of a result's JSON. The docstring of `Result` describes them."""

    instance: str
    description: str
    synthetic: bool
    method: str
    category: str | None
    k: int
    exactly_k: bool
    query: Query
    switches: Mapping[str, str]
    model: dict[str, Any] | None
    seed: int
    version: str
    seconds: float
    status: Status
    reason: str | None
    cut_short: CutShort | None
    unit: str | None
    measure: str | None
    days: int
    objective: float | None
    before: float | None
    before_bound: float | None
    gain: float | None
    popularity: float | None
    bound: float | None
    gap: float | None
    claimed: float | None
    cost: float | None
    served: float  # an int, like `customers`, where people are whole
    served_before: float | None
    customers: float
    has_bays: bool
    first_come: float | None
    first_come_before: float | None
    first_choice_full: float | None
    first_come_customers: float | None
    drawn: bool
    added_bays: int | None
    mean_travel: float | None
    worst_travel: float | None
    split: int | None
    past_nearest: float | None
    worse_off: float | None
    no_longer_served: float | None
    extra_travel: float | None
    market_share: float | None
    market_share_before: float | None
    cannibalised: float | None
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Summary(PlanFacts):
    """A result as it may be passed round.

    `warnings` and `reason` are reworded to name nobody. Unless it is `personal`, a figure that
    would give away the travel of a few people is None.
    """

    goal: Goal
    sites: list[dict[str, Any]]
    existing: list[dict[str, Any]]
    closed: list[dict[str, Any]]
    won: list[dict[str, Any]]
    turned_away: list[dict[str, Any]]
    groups: list[dict[str, Any]]  # with the tiny ones in one row, unless it is `personal`
    unserved: Mapping[str, float]  # by reason
    withholds_travel: Sequence[bool]  # for each of `sites` and then of `existing`
    has_trips: bool
    has_other_candidates: bool
    is_heuristic: bool  # the method seeks no bound
    personal: bool
    least_people: int  # see `privacy`
    full_warnings: tuple[str, ...]  # only if it is `personal`

    @property
    def achieved(self) -> Achieved:
        """For a result with a plan."""
        assert self.objective is not None
        is_compared = self.has_existing and not self.is_assessment
        return Achieved(
            objective=self.objective,
            before=self.before if is_compared else None,
            before_bound=self.before_bound,
            gain=self.gain,
            served=self.served,
            served_before=self.served_before,
            customers=self.customers,
            mean_travel=self.mean_travel,
            days=self.days,
            has_existing=self.has_existing,
            new_sites=len(self.sites),
            cost=self.cost,
        )

    @property
    def has_existing(self) -> bool:
        return bool(self.existing or self.closed)

    @property
    def rivals(self) -> list[bool]:
        """For each of `existing`. Under other goals, a column `own` is only the user's."""
        return [self.goal.has_rivals and not row["own"] for row in self.existing]

    @property
    def unserved_label(self) -> str:
        """In a market, many more are not served by us than are beyond our reach."""
        return "Out of our reach" if self.goal.has_rivals else "Not served"

    @property
    def moved(self) -> int:
        """How many of the closed facilities are replaced by a new site."""
        return max(0, min(self.query.move or 0, len(self.closed) - (self.query.close or 0)))

    @property
    def is_assessment(self) -> bool:
        """Whether nothing was to change, so that the plan is today's network."""
        may_change = self.k or self.query.move or self.query.total_bays or self.added_bays
        return bool(self.existing) and not (may_change or self.closed)

    @property
    def is_users_own(self) -> bool:
        return self.method == "score"

    @property
    def is_unopposed(self) -> bool:
        """Whether the user's own sites are all the candidates, so that "optimal" says nothing."""
        return self.is_users_own and not (self.has_other_candidates or self.closed)

    @property
    def is_bare_score(self) -> bool:
        """Whether all that the plan achieves is a score with no unit."""
        return self.unit is None and self.first_come is None

    @property
    def gap_is_of_gain(self) -> bool:
        return self.goal.gap_is_of_gain and bool(self.before)
