"""What every goal has, and the units in which people are counted. Nothing here knows of roads.

The command's help reads the goals, so they import NumPy only on use.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, overload

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import (
    Figure,
    a_day,
    at_most,
    percent,
    plain_number,
    quantity,
    with_unit,
)

if TYPE_CHECKING:
    from mitlp_opt.core.arrays import Counts, Floats

_TRAVEL_TOLERANCE = 1e-6


class Achieved(NamedTuple):
    """What a goal needs to know of a plan to put it in words. The fields are those of a result."""

    objective: float
    before: float | None  # None also where nothing exists yet
    before_bound: float | None
    gain: float | None
    served: float
    served_before: float | None
    customers: float
    mean_travel: float | None
    days: int
    has_existing: bool
    new_sites: int
    cost: float | None  # of those


@dataclass(frozen=True)
class Goal(ABC):
    """What a plan is judged by, and how that is said. Each goal is a module of `problem.goals`.

    Methods always maximise. Where the least is sought, the figure that they maximise is the
    negative of the total travel, of the worst travel, or of the number of new sites. The defaults
    here are those of a goal that serves everyone for the least sum of travel.
    """

    name: ClassVar[str]
    known_as: ClassVar[str]  # the problem's usual name in the field
    seeks: ClassVar[str]  # a phrase for a list of the goals
    other_spelling: ClassVar[str | None] = None
    # Of the query's keys that only some goals take, its own. Those that are fields are passed in.
    keys: ClassVar[frozenset[str]] = frozenset({"k", "within", "existing", "close", "move"})
    is_by_travel: ClassVar[bool] = True
    seeks_least: ClassVar[bool] = True
    # Just one of these three holds, and says how the goal is sought: by maximising a sum, or by
    # bisection on a radius or on the number of sites.
    is_a_sum: ClassVar[bool] = True  # of the values of the pairs that are served
    is_worst_travel: ClassVar[bool] = False  # the objective is the longest travel of anyone
    counts_sites: ClassVar[bool] = False  # the objective is the number of new sites
    counts_people: ClassVar[bool] = False  # a pair's value is a share of a person
    finds_k: ClassVar[bool] = False  # the number of sites is part of the answer
    charges_sites: ClassVar[bool] = False  # the new sites' `cost` is part of the objective
    gap_is_of_gain: ClassVar[bool] = False
    has_rivals: ClassVar[bool] = False  # people divide among all open sites, ours or not
    decays: ClassVar[tuple[str, ...]] = ("none",)  # the first is its default

    noun: ClassVar[str]  # the objective within a sentence, such as "the total travel"
    does_better: ClassVar[str] = "does better, to within one part in a million"

    measure: str | None = None  # of travel: metres or minutes; None if a table does not say
    within: float | None = None
    decay: str = "none"
    target: float = 1.0  # the share of people whom `fewest` must serve
    is_straight: bool = field(default=False, kw_only=True)  # travel is in straight lines

    @classmethod
    def with_target(cls) -> type["Goal"]:
        """What it is with a `target` and no `k`."""
        return cls

    def check(self) -> None:
        """Raise an `InputError` if its keys, as a user gave them, do not make a question."""
        if self.counts_people and self.within is None:
            unit = f", in {self.measure}" if self.measure else ""
            raise InputError(
                f"The goal `{self.name}` needs `within`: the longest travel at which a site "
                f"serves{unit}."
            )

    def objective_of(self, value: "Floats", amount: "Counts", bonus: "Floats", new: int) -> float:
        """From a plan's rows, the bonuses of its open sites, and the number that it adds."""
        return float((value * amount).sum() + bonus.sum())

    @property
    def needs_everyone(self) -> bool:
        return True

    @property
    def counts_travel(self) -> bool:
        """Whether a pair's value is minus its travel, times `travel_weight`."""
        return self.is_by_travel and not self.counts_people

    @property
    def travel_weight(self) -> float:
        return 1.0

    @property
    def ignores_travel(self) -> bool:
        """Whether all pairs within reach have the same value."""
        return self.counts_all_alike or not self.travel_weight

    @property
    def sums_travel(self) -> bool:
        """Whether the objective adds up everyone's travel."""
        return self.counts_travel and self.is_a_sum

    @property
    def is_weighted(self) -> bool:
        """Whether people count less with distance, so that the objective is a score."""
        return self.decay != "none"

    @property
    def is_linear(self) -> bool:
        """Whether a pair's value falls evenly with its travel, or not at all."""
        return self.decay != "exponential"

    @property
    def counts_all_alike(self) -> bool:
        """Whether everyone who is served counts in full, however far within reach they are."""
        return self.counts_people and not self.is_weighted

    @property
    def longest_travel(self) -> float:
        """A site can serve a customer whose travel is no longer than this."""
        return math.inf if self.within is None else self.within + _TRAVEL_TOLERANCE

    def baseline(self, before: float | None) -> float:
        """What a gap is measured from, given the objective with no new site."""
        return max(0.0, before or 0.0) if self.gap_is_of_gain else 0.0

    def pair_values(self, travel: "Floats") -> "Floats":
        """For pairs within `longest_travel`. A longer travel never has a higher value."""
        return 0.0 - self.travel_weight * travel

    @property
    @abstractmethod
    def aim(self) -> str:
        """A sentence for a lay reader."""

    @property
    @abstractmethod
    def unit(self) -> str | None:
        """That of the objective. The paper's has none."""

    @abstractmethod
    def headline(self, plan: Achieved) -> str:
        """To follow "This plan", such as "gains 1,240 people within 10 minutes"."""

    @abstractmethod
    def figures(self, plan: Achieved) -> list[Figure]:
        """What the goal is about, for a lay reader. The first stands for the objective."""

    def terms(self, has_existing: bool) -> dict[str, str]:
        """The meaning of any words that its headline and figures bring."""
        return {}

    def limits(self) -> dict[str, str]:
        """What it asks of every plan, by label."""
        if self.within is None:
            return {}
        return {"Longest travel": with_unit(plain_number(self.within), self.measure)}

    def title(self, days: int) -> str:
        """Of a chart of the objective."""
        return f"{self.noun.removeprefix('the ').capitalize()}, in {self.unit_over(days)}"

    def margin(self, difference: float, plan: Achieved) -> str:
        """A limit on how much better another plan may be, as a reader would measure it."""
        return self.amount(at_most(difference), plan.days)

    def might(self, gap: float | None, margin: str) -> str:
        """To follow "another plan might". `gap` is None where a share would say nothing."""
        return f"be better by {margin}" if gap is None else f"cut {self.noun} by {percent(gap)}"

    def amount(self, figure: str, days: int) -> str:
        """An objective, or a difference of two, such as "1,240 people a day"."""
        return with_unit(figure, self.unit, days if self.is_a_sum else 1)

    def unit_over(self, days: int) -> str:
        return f"{self.unit}{a_day(days) * self.is_a_sum}" if self.unit else ""

    def travel(self, travel: float) -> str:
        """Such as "1.61 minutes"."""
        return with_unit(quantity(travel), self.measure)

    @property
    def reach(self) -> str:
        """Such as " within 10 minutes", with its space."""
        if self.within is None:
            return ""
        return f" within {with_unit(plain_number(self.within), self.measure)}"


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
    def people(self, units: "Counts") -> "Counts | Floats": ...

    @overload
    def people(self, units: float) -> float: ...

    def people(self, units: "Counts | float") -> "Counts | Floats | float":
        """Per day. Whole people stay whole numbers."""
        return units if self.divisor == 1 else units / self.divisor
