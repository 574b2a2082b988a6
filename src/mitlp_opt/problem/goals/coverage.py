"""`coverage`: maximal covering. With a `decay` the objective is a score, and is never people."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import Figure, a_day, as_much, people_gained, quantity, with_unit
from mitlp_opt.problem.goal import Achieved, Goal

if TYPE_CHECKING:
    from mitlp_opt.core.arrays import Floats

Decay = Literal["none", "linear", "exponential", "power"]


@dataclass(frozen=True)
class Coverage(Goal):
    name = "coverage"
    known_as = "maximal covering"
    seeks = "k sites that serve the most people within `within`"
    keys = Goal.keys | {"decay", "beta", "floor"}
    decays = ("none", "linear", "exponential")
    seeks_least = False
    counts_people = gap_is_of_gain = True

    noun = "the coverage"

    beta: float | None = None  # of exponential decay, for each unit of travel

    def check(self) -> None:
        """Exponential decay needs no `within`, since it discounts the far by itself."""
        if self.decay != "exponential":
            if self.beta is not None:
                raise InputError("`beta` applies only to `decay: exponential`.")
            super().check()
        elif self.beta is None:
            raise InputError(
                "`decay: exponential` needs `beta`: a person counts exp(-beta x travel)"
                + (f", with travel in {self.measure}." if self.measure else ".")
            )
        if self.decay == "linear" and not self.within:
            raise InputError("`decay: linear` needs a `within` above 0.")

    @property
    def needs_everyone(self) -> bool:
        return False

    def pair_values(self, travel: "Floats") -> "Floats":
        import numpy as np

        if self.beta is not None:
            return np.exp(-self.beta * travel)
        if self.decay == "linear" and self.within:
            return np.maximum(0.0, 1 - travel / self.within)
        return np.ones(len(travel))

    @property
    def aim(self) -> str:
        if self.within is None:
            return "To be near as many people as possible."
        return "To serve as many people as possible within the limit on travel."

    @property
    def unit(self) -> str:
        return "points of score" if self.is_weighted else "people"

    def headline(self, plan: Achieved) -> str:
        if plan.gain is None or plan.before is None:
            if self.within is None:  # everyone is then covered, however far away
                people = with_unit(quantity(plan.customers), "people", plan.days)
                return f"has a nearness score of {quantity(plan.objective)} for {people}"
            people = with_unit(quantity(plan.served), "people", plan.days)
            score = f", for a nearness score of {quantity(plan.objective)}" * self.is_weighted
            return f"covers {people}{self.reach}{score}"
        gain = surely = quantity(abs(plan.gain))
        if plan.before_bound is not None and plan.gain >= 0:  # today may be better than was found
            surely = quantity(max(0.0, plan.objective - plan.before_bound))
        if not self.is_weighted:
            gain = gain if surely == gain else f"from {surely} to {gain}"
            if not plan.gain:
                return f"covers as many people as today{self.reach}"
            change = "loses" if plan.gain < 0 else "gains"
            return f"{change} {self.amount(gain, plan.days)}{self.reach}"
        gain = gain if surely == gain else f"between {surely} and {gain}"
        score = f"{'lowers' if plan.gain < 0 else 'raises'} the nearness score by {gain}"
        if plan.served_before is None or self.within is None:
            return score
        people = people_gained(plan.served - plan.served_before, plan.days)
        return f"{people}{self.reach}, and {score}"

    def figures(self, plan: Achieved) -> list[Figure]:
        if not self.is_weighted:  # the objective is the people served, which every plan shows
            return []
        return [Figure(None, "Nearness score", plan.objective, before=plan.before)]

    def terms(self, has_existing: bool) -> dict[str, str]:
        terms = {}
        if self.is_weighted:
            terms["Nearness score"] = (
                "What the plan makes as high as it can. It is not a number of people. "
                f"{self._decay_in_words} So it also rises when the same people travel less."
            )
        if has_existing:
            terms["Gain"] = (
                "How many more are served than today. The new sites may serve more than that, "
                "since people also move to them from existing ones."
            )
        return terms

    @property
    def _decay_in_words(self) -> str:
        if self.beta is None:
            return (
                "Someone with no travel counts as 1, one at the limit as 0, and others in between."
            )
        half = self.travel(math.log(2) / self.beta)
        return f"Someone with no travel counts as 1, and that halves with every {half} of travel."

    def title(self, days: int) -> str:
        what = "Nearness score" if self.is_weighted else "People covered"
        return f"{what}{self.reach}{a_day(days) and ', a day'}"

    def might(self, gap: float | None, margin: str) -> str:
        if gap is None:
            return f"gain another {margin}"
        return f"gain {as_much(1 / (1 - gap))}" + " in score" * self.is_weighted
