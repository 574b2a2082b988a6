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
    """In the order of a result's JSON."""

    instance: str
    description: str
    synthetic: bool
    method: str
    category: str | None
    k: int
    exactly_k: bool
    query: Query  # its keys, such as `budget`, are also attributes of the result
    switches: Mapping[str, str]  # as they ran; empty for a method that has none
    model: dict[str, Any] | None  # the settings of a city, as they ran
    seed: int
    version: str
    seconds: float
    status: Status
    reason: str | None
    cut_short: CutShort | None  # what ended the search, if it ended with the plan unproved
    unit: str | None  # of `objective`, `before`, `gain` and `bound`; the paper's model has none
    measure: str | None  # the unit of travel
    days: int  # how many the figures are averaged over
    objective: float | None
    before: float | None  # the objective with no new site, if that is feasible
    before_bound: float | None  # with bays `before` is the best found, and none beats this
    gain: float | None  # how much better `objective` is than `before`
    popularity: float | None
    bound: float | None
    gap: float | None
    claimed: float | None
    cost: float | None  # of the open sites and their new bays, under a budget
    served: float  # an int, like `customers`, where people are whole
    served_before: float | None  # by the existing facilities alone, if there are any
    customers: float
    has_bays: bool
    # With bays, `objective` and `served` are the best case. The next four are first come, first
    # served, among `first_come_customers`, who are those of fresh days if the days are `drawn`.
    first_come: float | None
    first_come_before: float | None  # by the existing facilities alone, on the same days
    first_choice_full: float | None  # who find no room at their nearest open site
    first_come_customers: float | None
    drawn: bool
    added_bays: int | None
    mean_travel: float | None  # of those served
    worst_travel: float | None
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
    turned_away: list[dict[str, Any]]
    unserved: Mapping[str, float]  # by reason
    withholds_travel: Sequence[bool]  # for each of `sites` and then of `existing`
    has_trips: bool
    is_heuristic: bool  # the method seeks no bound
    personal: bool
    least_people: int  # see `privacy`
    full_warnings: tuple[str, ...]  # only if it is `personal`

    @property
    def achieved(self) -> Achieved:
        """For a result with a plan."""
        assert self.objective is not None
        return Achieved(
            objective=self.objective,
            before=self.before if self.existing else None,
            before_bound=self.before_bound,
            gain=self.gain,
            served=self.served,
            served_before=self.served_before,
            customers=self.customers,
            mean_travel=self.mean_travel,
            days=self.days,
            has_existing=bool(self.existing),
        )

    @property
    def is_users_own(self) -> bool:
        return self.method == "score"

    @property
    def is_bare_score(self) -> bool:
        """Whether all that the plan achieves is a score with no unit."""
        return self.unit is None and not self.has_bays

    @property
    def gap_is_of_gain(self) -> bool:
        return self.goal.gap_is_of_gain and bool(self.before)
