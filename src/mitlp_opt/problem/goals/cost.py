"""`cost`: fixed-charge location, with or without capacities."""

from dataclasses import dataclass

from mitlp_opt.core.figures import Figure, plain_number, quantity
from mitlp_opt.core.names import counted
from mitlp_opt.problem.goal import Achieved, Goal


@dataclass(frozen=True)
class Cost(Goal):
    name = "cost"
    known_as = "fixed-charge location"
    seeks = "the sites that serve everyone for the least sum of their `cost` and the travel's"
    keys = Goal.keys | {"travel_cost"}
    finds_k = charges_sites = True

    aim = "To serve everyone, with the least cost of new sites and travel together."
    noun = "the total cost"
    does_better = "costs less, to within one part in a million"

    travel_cost: float = 1.0

    @property
    def travel_weight(self) -> float:
        return self.travel_cost

    @property
    def unit(self) -> str:
        return "units of cost"

    def headline(self, plan: Achieved) -> str:
        total = quantity(plan.objective)
        sites = counted(plan.new_sites, "new site" if plan.has_existing else "site")
        if plan.before is None:
            return f"serves everyone with {sites}, at a total cost of {total}"
        if not plan.gain:
            sites = sites if plan.new_sites else "no new site"
            return f"leaves the total cost at {total}, with {sites}"
        change = "cuts" if plan.gain > 0 else "raises"  # a `k` or a required site may not pay
        return f"{change} the total cost from {quantity(plan.before)} to {total}, with {sites}"

    def figures(self, plan: Achieved) -> list[Figure]:
        sites = plan.cost or 0.0
        return [
            Figure(None, "Total cost", plan.objective, before=plan.before),
            Figure("site cost", "Cost of new sites", sites),
            Figure("travel cost", "Cost of travel", max(0.0, plan.objective - sites)),
        ]

    def terms(self, has_existing: bool) -> dict[str, str]:
        unit = (
            (self.measure or "unit of travel")
            .replace("metres", "metre")
            .replace("minutes", "minute")
        )
        return {
            "Total cost": (
                f"The new sites' own costs, plus {plain_number(self.travel_cost)} for each {unit} "
                "that each person travels. Where the data spans several days, the travel is that "
                "of an average day." + " Existing facilities cost nothing." * has_existing
            )
        }

    def title(self, days: int) -> str:
        return "Total cost"
