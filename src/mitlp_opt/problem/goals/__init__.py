"""The goals, one to a module."""

from collections.abc import Callable, Mapping
from typing import Literal

from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.goals.center import Center
from mitlp_opt.problem.goals.cost import Cost
from mitlp_opt.problem.goals.coverage import Coverage
from mitlp_opt.problem.goals.fewest import Fewest
from mitlp_opt.problem.goals.market import MarketShare
from mitlp_opt.problem.goals.median import Median
from mitlp_opt.problem.goals.paper import Paper

__all__ = ["GOALS", "Center", "Cost", "Coverage", "Fewest", "Median", "Paper"]

GOALS: Mapping[str, type[Goal]] = {
    goal.name: goal for goal in (Paper, Coverage, Median, Center, Fewest, Cost, MarketShare)
}
# The keys of `GOALS`, which a type checker cannot derive. A test holds them equal.
GoalName = Literal["paper", "coverage", "median", "center", "fewest", "cost", "market"]
DEFAULT_GOAL: GoalName = "paper"
GOAL_KEYS = frozenset(key for goal in GOALS.values() for key in goal.keys)


def goals_that(holds: Callable[[type[Goal]], bool]) -> tuple[str, ...]:
    return tuple(name for name, goal in GOALS.items() if holds(goal))


def goals_taking(key: str) -> tuple[str, ...]:
    """Those to which a key of the query applies."""
    return goals_that(lambda goal: key in goal.keys or key not in GOAL_KEYS)


TRAVEL_GOALS = goals_that(lambda goal: goal.is_by_travel)
