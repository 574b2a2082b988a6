"""`median`: the p-median problem."""

from mitlp_opt.core.figures import at_most, with_unit
from mitlp_opt.problem.goal import Achieved
from mitlp_opt.problem.goals.travel import LeastTravel


class Median(LeastTravel):
    name = "median"
    known_as = "p-median"
    seeks = "k sites that serve everyone with the least travel"

    aim = "To serve everyone, with the least travel on average."
    noun = "the total travel"
    kind = "mean"

    @property
    def unit(self) -> str:
        return f"person-{self.measure}" if self.measure else "units of travel"

    def per_person(self, objective: float, plan: Achieved) -> float:
        return objective / (plan.customers or 1)

    def margin(self, difference: float, plan: Achieved) -> str:
        return f"{with_unit(at_most(self.per_person(difference, plan)), self.measure)} a person"
