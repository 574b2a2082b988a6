"""`center`: the p-center problem."""

from mitlp_opt.problem.goal import Achieved
from mitlp_opt.problem.goals.travel import LeastTravel


class Center(LeastTravel):
    name = "center"
    known_as = "p-center"
    seeks = "k sites that serve everyone with the shortest worst travel"
    is_a_sum = False
    is_worst_travel = True

    aim = "To serve everyone, with the longest travel as short as possible."
    noun = "the worst travel"
    kind = "worst"

    @property
    def unit(self) -> str:
        return self.measure or "units of travel"

    def per_person(self, objective: float, plan: Achieved) -> float:
        return objective
