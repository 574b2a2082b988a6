"""What a demand model gives to the rest of the program.

A model values the pairs of site and customer, and explains those values in its own words. To add
one, subclass `DemandModel`, give it a `ColumnSource`, and choose it in `build.model_of`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.core.control import Control
from mitlp_opt.problem.columns import ColumnSource
from mitlp_opt.problem.problem import GroupValues, Plan, Problem


class Valuation(NamedTuple):
    """The fields of a `Problem` that the demand model sets."""

    source: ColumnSource
    capacity: Counts
    bonus: Floats
    peers: GroupValues | None = None
    # Where a customer is demand once on each date: for each of the source's customers, in rising
    # order, their row among the instance's. None if the source's customers are the instance's.
    customer_rows: Indices | None = None
    days: int = 1


class Breakdown(NamedTuple):
    by_row: dict[str, Floats]  # `utility` and the model's `row_columns`, for the assignment's rows
    totals: dict[str, float]  # by feature; they sum to the value of the sites


class DemandModel(ABC):
    """Making a model costs nothing. The work starts in `valuation`."""

    meaning: ClassVar[str]  # what the objective adds up, as whole sentences
    utility_label: ClassVar[str]  # the heading for a customer's utility
    feature_words: ClassVar[Mapping[str, str]]  # for each key of `Breakdown.totals`
    row_columns: ClassVar[tuple[str, ...]]
    # The keys of the source's `site_figures`, each with its label, or None if pages leave it out.
    figures: ClassVar[Mapping[str, str | None]] = {}

    @abstractmethod
    def valuation(self, control: Control) -> Valuation: ...

    @abstractmethod
    def breakdown(self, problem: Problem, plan: Plan) -> Breakdown:
        """For any open sites with their customers, whether or not they make a whole plan."""

    def bonus_facts(
        self, sites: Indices, bonus: Floats, number: Callable[[float], str]
    ) -> list[dict[str, str]]:
        """For each site, labelled facts about the part of its value that no customer brings."""
        return [{"Bonus": number(each)} if each else {} for each in bonus.tolist()]

    def facilities_around(self, box: Floats) -> Mask:
        """Which existing facilities matter to sites between the two corners of `box`."""
        return np.zeros(0, np.bool_)
