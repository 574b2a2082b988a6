"""The goals, one to a module."""

from collections.abc import Mapping

from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.goals.center import Center
from mitlp_opt.problem.goals.coverage import Coverage
from mitlp_opt.problem.goals.fewest import Fewest
from mitlp_opt.problem.goals.median import Median
from mitlp_opt.problem.goals.paper import Paper

__all__ = ["GOALS", "Center", "Coverage", "Fewest", "Median", "Paper"]

GOALS: Mapping[str, type[Goal]] = {
    goal.name: goal for goal in (Paper, Coverage, Median, Center, Fewest)
}
