"""Travel as a table gives it."""

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices
from mitlp_opt.demand.travel.source import TravelSource
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.problem.columns import Stops
from mitlp_opt.problem.goal import Goal


class TableSource(TravelSource):
    def __init__(
        self, goal: Goal, travel: Columns, begin: Floats, pace: float, stay: Floats
    ) -> None:
        """`travel` is packed. `begin` and `stay` are by customer."""
        longest = float(travel.value.max(initial=0.0))
        super().__init__(goal, len(travel.start), len(stay), longest)
        if longest > goal.longest_travel:
            travel = travel.only(travel.value <= goal.longest_travel)
        self._table = ValueSource(travel, len(stay))
        self._begin, self._pace, self._stay = begin, pace, stay

    def travel(self, sites: Indices) -> Columns:
        return self._table.values(sites)

    def stops(self, sites: Indices) -> tuple[Columns, Stops]:
        _, _, customer, travel = columns = self.travel(sites)
        arrival = self._begin[customer] + travel / self._pace
        no_trip, no_node = np.full((2, len(travel)), -1, np.int32)
        return columns, Stops(travel, arrival, self._stay[customer], no_trip, no_node)

    def sites_near(self, customers: Indices) -> Indices:
        return self._table.sites_near(customers)
