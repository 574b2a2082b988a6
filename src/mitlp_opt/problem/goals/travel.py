"""The wording that the goals share which serve everyone with little travel."""

from abc import abstractmethod
from typing import ClassVar

from mitlp_opt.core.figures import Figure, quantity
from mitlp_opt.problem.goal import Achieved, Goal


class LeastTravel(Goal):
    kind: ClassVar[str]  # of the travel that a reader is given: mean or worst

    @abstractmethod
    def per_person(self, objective: float, plan: Achieved) -> float: ...

    def headline(self, plan: Achieved) -> str:
        after = self.travel(self.per_person(plan.objective, plan))
        if plan.before is None:
            return f"serves everyone with a {self.kind} travel of {after}"
        if not plan.gain:
            return f"leaves the {self.kind} travel at {after}"
        before = quantity(self.per_person(plan.before, plan))
        change = "cuts" if plan.gain > 0 else "raises"
        if before == quantity(self.per_person(plan.objective, plan)):
            return f"{change} the {self.kind} travel very slightly, to {after}"
        return f"{change} the {self.kind} travel from {before} to {after}"

    def figures(self, plan: Achieved) -> list[Figure]:
        label = ", ".join(filter(None, (f"{self.kind.capitalize()} travel", self.measure)))
        before = plan.before and self.per_person(plan.before, plan)
        return [Figure(None, label, self.per_person(plan.objective, plan), before=before)]
