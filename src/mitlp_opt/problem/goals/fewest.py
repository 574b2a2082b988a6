"""`fewest`: set covering, of everyone or of a share of them."""

from typing import TYPE_CHECKING

from mitlp_opt.core.figures import Figure, share
from mitlp_opt.core.names import counted
from mitlp_opt.problem.goal import Achieved, Goal

if TYPE_CHECKING:
    from mitlp_opt.core.arrays import Counts, Floats


class CountingSites(Goal):
    """The objective is the number of new sites, and `target` is what they must achieve."""

    is_a_sum = False
    counts_people = counts_sites = finds_k = True

    noun = "the number of sites"
    does_better = "has fewer sites"

    def objective_of(self, value: "Floats", amount: "Counts", bonus: "Floats", new: int) -> float:
        return 0.0 - new

    @property
    def unit(self) -> str:
        return "sites"

    def figures(self, plan: Achieved) -> list[Figure]:
        label = "New sites needed" if plan.has_existing else "Sites needed"
        return [Figure(None, label, plan.objective)]

    def title(self, days: int) -> str:
        return "New sites"

    def might(self, gap: float | None, margin: str) -> str:
        return f"need {margin} fewer"


class Fewest(CountingSites):
    name = "fewest"
    known_as = "set covering"
    seeks = "the fewest sites that serve the share `target` within `within`"
    keys = Goal.keys - {"k"} | {"target", "floor"}

    aim = "To serve enough people within the limit on travel, with as few sites as possible."

    @property
    def needs_everyone(self) -> bool:
        return self.target == 1

    def pair_values(self, travel: "Floats") -> "Floats":
        import numpy as np

        return np.ones(len(travel))

    def headline(self, plan: Achieved) -> str:
        who = f"{share(plan.served, plan.customers)} of people"
        who = "everyone" if plan.served >= plan.customers else who
        kind = "further " if plan.new_sites > plan.objective else "new " * plan.has_existing
        sites = counted(int(plan.objective), f"{kind}site")  # beyond those that move
        return f"serves {who}{self.reach} with {sites}"

    def limits(self) -> dict[str, str]:
        return super().limits() | {"People to serve": f"{100 * self.target:g}%"}
