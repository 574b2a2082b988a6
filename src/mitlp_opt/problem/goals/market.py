"""`market`: maximum capture, where people divide among all open sites by their pulls."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import (
    Figure,
    a_day,
    as_much,
    people_gained,
    plain_number,
    share,
    with_unit,
)
from mitlp_opt.core.names import counted
from mitlp_opt.problem.goal import Achieved, Goal
from mitlp_opt.problem.goals.fewest import CountingSites

if TYPE_CHECKING:
    from mitlp_opt.core.arrays import Floats

_HUFF_BETA = 2.0
_MIN_TRAVEL = {"metres": 100.0, "minutes": 1.0}


@dataclass(frozen=True)
class MarketShare(Goal):
    """A pair's value is the logarithm of its decay, so that no pull is too small or too great."""

    name = "market"
    known_as = "maximum capture"
    seeks = "k sites that win the most people from rivals, by Huff's model or the logit"
    keys = Goal.keys | {"decay", "beta", "min_travel", "outside", "own", "target"}
    decays = ("power", "exponential")
    seeks_least = False
    counts_people = gap_is_of_gain = has_rivals = True

    aim = "To have as many people as possible choose our sites, old and new."
    noun = "the number of our customers"

    decay: str = "power"
    target: float = 0.0  # none
    beta: float | None = None
    min_travel: float | None = None
    outside: float | None = None
    own: str | None = None

    @classmethod
    def with_target(cls) -> type[Goal]:
        return MarketTarget

    def check(self) -> None:
        if self.decay == "power":
            if self.outside == 0 and not self.least_travel:
                raise InputError("An `outside` of 0 needs `min_travel`.")
        elif self.min_travel is not None:
            raise InputError("`min_travel` applies only to `decay: power`.")
        elif self.beta is None:
            raise InputError(
                "`decay: exponential` needs `beta`: a site pulls by exp(-beta x travel)"
                + (f", with travel in {self.measure}." if self.measure else ".")
            )

    @property
    def least_travel(self) -> float | None:
        """A shorter one counts as this. It is 0 if the unit is unknown, and None for the logit."""
        if self.decay != "power":
            return None
        return self.min_travel or _MIN_TRAVEL.get(self.measure or "", 0.0)

    def pair_values(self, travel: "Floats") -> "Floats":
        import numpy as np

        if (least := self.least_travel) is None:
            return -(self.beta or 0.0) * travel
        values = np.maximum(travel, least)
        np.log(values, out=values)
        values *= -(self.beta or _HUFF_BETA)
        return values

    @property
    def needs_everyone(self) -> bool:
        return False

    @property
    def is_weighted(self) -> bool:
        return False

    @property
    def counts_all_alike(self) -> bool:
        return False

    @property
    def unit(self) -> str:
        return "people"

    def headline(self, plan: Achieved) -> str:
        after, before = (share(it or 0, plan.customers) for it in (plan.served, plan.served_before))
        if plan.before is None and plan.has_existing and not plan.new_sites:
            return f"has a market share of {after}"
        if not plan.served_before:
            won = people_gained(plan.served, plan.days).replace("gains", "wins")
            return f"{won}, for a market share of {after}"
        if not (change := plan.served - plan.served_before) or plan.gain == 0:
            return f"leaves our market share at {after}"
        if before == after:
            return f"{people_gained(change, plan.days)}, and leaves our market share at {after}"
        return (
            f"{people_gained(change, plan.days)}, taking our market share from {before} to {after}"
        )

    def figures(self, plan: Achieved) -> list[Figure]:
        def of_all(people: float) -> str:
            return share(people, plan.customers)

        before = plan.served_before if plan.new_sites or plan.before is not None else None
        return [Figure("market share", "Market share", plan.served, "", of_all, before)]

    def terms(self, has_existing: bool) -> dict[str, str]:
        terms = {
            "Market share": (
                "Of all the people, those who are expected to choose one of our sites. Everyone "
                "divides among the open sites in proportion to their pulls. "
                f"{self._pull_in_words} That rate is an assumption, and was not measured."
            )
        }
        if has_existing:
            terms["Gain"] = (
                "How many more choose us than today. The new sites may win more than that, since "
                "they also draw people from our own."
            )
        return terms

    @property
    def _pull_in_words(self) -> str:
        beta = plain_number(self.beta or _HUFF_BETA)
        if self.least_travel is None:
            return f"A site's pull is its attraction times exp(-{beta} x travel)."
        return f"A site's pull is its attraction, divided by the travel to the power of {beta}."

    def limits(self) -> dict[str, str]:
        limits = {"Decay": f"{self.decay}, with beta {plain_number(self.beta or _HUFF_BETA)}"}
        if self.outside is not None:
            far = with_unit(plain_number(self.outside), self.measure)
            limits["Going nowhere"] = f"pulls as a site at {far}"
        if self.target:
            limits["Market share to reach"] = f"{100 * self.target:g}%"
        return super().limits() | limits | ({"Our brand": self.own} if self.own else {})

    def title(self, days: int) -> str:
        return f"People who choose us{a_day(days) and ', a day'}"

    def might(self, gap: float | None, margin: str) -> str:
        return f"gain another {margin}" if gap is None else f"gain {as_much(1 / (1 - gap))}"


class MarketTarget(CountingSites, MarketShare):
    """With `target` and no `k`."""

    seeks_least, gap_is_of_gain = True, False
    aim = "To reach the market share that is asked for, with as few new sites as possible."

    def headline(self, plan: Achieved) -> str:
        sites = counted(plan.new_sites, "new site" if plan.has_existing else "site")
        return f"reaches a market share of {share(plan.served, plan.customers)} with {sites}"

    def figures(self, plan: Achieved) -> list[Figure]:
        return CountingSites.figures(self, plan) + MarketShare.figures(self, plan)
