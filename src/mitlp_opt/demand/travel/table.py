"""Travel as a table gives it."""

from mitlp_opt.core.arrays import Columns, Floats, Indices
from mitlp_opt.demand.travel.source import TravelSource, stops_at_points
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
        columns = self.travel(sites)
        return columns, stops_at_points(columns, self._begin, self._pace, self._stay)

    def sites_near(self, customers: Indices) -> Indices:
        return self._table.sites_near(customers)
