"""`center`: the p-center problem."""

from typing import TYPE_CHECKING

from mitlp_opt.problem.goal import Achieved
from mitlp_opt.problem.goals.travel import LeastTravel

if TYPE_CHECKING:
    from mitlp_opt.core.arrays import Counts, Floats


class Center(LeastTravel):
    name = "center"
    other_spelling = "centre"
    known_as = "p-center"
    seeks = "k sites that serve everyone with the shortest worst travel"
    is_a_sum = False
    is_worst_travel = True

    aim = "To serve everyone, with the longest travel as short as possible."
    noun = "the worst travel"
    kind = "worst"

    def objective_of(self, value: "Floats", amount: "Counts", bonus: "Floats", new: int) -> float:
        return float(value.min(initial=0.0))

    @property
    def unit(self) -> str:
        return self.measure or "units of travel"

    def per_person(self, objective: float, plan: Achieved) -> float:
        return objective
