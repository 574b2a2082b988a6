"""`paper`: the highest score, in the paper's model or from given values."""

from mitlp_opt.core.figures import Figure, as_much, number
from mitlp_opt.problem.goal import Achieved, Goal


class Paper(Goal):
    name = "paper"
    known_as = "MITLP"
    seeks = "the highest score in the paper's model, for trips in metres"
    keys = frozenset({"k"})
    is_by_travel = seeks_least = False

    aim = "To choose the sites and customers with the highest score."
    noun = "the objective"
    does_better = "scores higher, to within one part in a million"

    @property
    def needs_everyone(self) -> bool:
        return False

    @property
    def unit(self) -> None:
        return None

    def headline(self, plan: Achieved) -> str:
        return f"scores {number(plan.objective)}"

    def figures(self, plan: Achieved) -> list[Figure]:
        return [Figure(None, "Score", plan.objective, "points", number)]

    def title(self, days: int) -> str:
        return "Objective" + ", a day" * (days > 1)

    def might(self, gap: float | None, margin: str) -> str:
        return f"score {margin} more" if gap is None else f"score {as_much(1 / (1 - gap))}"
