"""One record for each method, which says what it supports. Everything else is refused.

The command's help imports this module, so a method's own code is imported only when it runs.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from mitlp_opt.core.checks import one_of
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.areas import AREA_KEYS
from mitlp_opt.instance.query import CHANGE_KEYS, Query
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.goals import GOAL_KEYS, GOALS, goals_that
from mitlp_opt.problem.switches import CHOICES, UNSET, Switches

if TYPE_CHECKING:
    from mitlp_opt.core.control import Control
    from mitlp_opt.problem.problem import Allocation, Options, Outcome, Problem

Solve = Callable[["Problem", "Options", "Control"], "Outcome"]
# The keys of `METHODS` and `BAY_METHODS`, for type checkers. A test holds them equal.
MethodName = Literal[
    "exact",
    "mip",
    "local-search",
    "kmedoids",
    "forest",
    "forest-exact",
    "netclus",
    "netclus-clustered",
    "exact-total",
]

# These are written out, and not taken from `Query`, so that a new key starts out refused.
# A method that takes a goal takes its keys, but for those that limit the plan.
_LIMIT_KEYS = {*CHANGE_KEYS, "floor", "quota", "whole"}
_GOAL_KEYS = (GOAL_KEYS | {"goal", "share", "by"}) - _LIMIT_KEYS
_BAY_KEYS = frozenset({"total_bays", "days", "demand_seed"})
_BASIC_KEYS = _GOAL_KEYS | _BAY_KEYS | {"category", "k", "serve_all", "exclude", *AREA_KEYS}
CONSTRAINED_KEYS = _BASIC_KEYS | {"max_k", "require", "budget", "min_spacing"} | _LIMIT_KEYS
_ASSIGNED = goals_that(lambda goal: not goal.has_rivals)
_SUMS = goals_that(lambda goal: goal.is_a_sum and not goal.finds_k and not goal.has_rivals)


@dataclass(frozen=True)
class Method:
    """A way to choose sites. `methods/running.py` runs it."""

    name: str
    # By the name of an allocation. With none for bays, it chooses its sites by totals.
    solvers: Mapping[str, Solve] = field(hash=False)
    keys: frozenset[str]  # those of the query that it honours
    switches: Switches = UNSET  # its default for each switch that it has
    proves: bool = False  # it gives a bound, and heeds `gap`
    is_timed: bool = False  # it heeds `time_limit`
    uses_solver: bool = False  # it heeds `solver`
    goals: tuple[str, ...] = tuple(GOALS)
    models_covering: bool = False  # it needs no bisection for the goals that are not sums
    gives_final_plan: bool = False  # under every goal
    assigns_itself: bool = False  # its assignment is part of the method, and stands even if worse
    takes_reduced: bool = False  # it may be given a large problem with fewer customers and pairs
    takes_start: bool = False  # it can begin from an earlier plan

    @property
    def solve(self) -> Solve:
        """For split demand."""
        return self.solvers["split"]

    def solver_for(self, allocation: "Allocation") -> Solve:
        if allocation.name not in self.solvers:
            raise InputError(
                f"The method `{self.name}` cannot honour {allocation.words}."
                + _advice(each for each in METHODS.values() if allocation.name in each.solvers)
            )
        return self.solvers[allocation.name]

    def solving_by(self, solve: Solve) -> "Method":
        """The same record, with `solve` in place of each of its solvers."""
        return replace(self, solvers=dict.fromkeys(self.solvers, solve))

    def is_direct(self, goal: Goal) -> bool:
        """Whether it is given the whole problem. Otherwise it only maximises a sum of values, and
        `methods/goals.py` does the rest."""
        is_modelled = self.models_covering and not goal.is_a_sum
        return is_modelled or self.gives_final_plan or not goal.is_by_travel

    def refuse_unsupported(self, query: Query) -> None:
        if refused := self.unsupported(query):
            raise InputError(
                f"The method `{self.name}` cannot honour {_listed(refused, 'or')}."
                + _advice(each for each in METHODS.values() if not each.unsupported(query))
            )

    def refuse_start(self) -> None:
        if not self.takes_start:
            raise InputError(
                f"The method `{self.name}` cannot begin from a `start`."
                + _advice(each for each in METHODS.values() if each.takes_start)
            )

    def unsupported(self, query: Query) -> list[str]:
        goal = [] if query.goal in self.goals else [f"goal: {query.goal}"]
        return goal + [key for key in query.given() if key not in self.keys]

    def switched(self, switches: Switches = UNSET) -> Switches:
        """Every switch that the method has, as it will run; the others are None."""
        return switches.over(self.switches).only(tuple(self.switches.given()))


@dataclass(frozen=True)
class _Imported:
    """A function in `methods` that is imported on first use."""

    module: str
    function: str

    def load(self) -> Solve:
        found: Solve = getattr(import_module(f"mitlp_opt.methods.{self.module}"), self.function)
        return found

    def __call__(self, problem: "Problem", options: "Options", control: "Control") -> "Outcome":
        return self.load()(problem, options, control)


def _published(
    name: str,
    module: str,
    function: str,
    switches: Switches = UNSET,
    goals: tuple[str, ...] = _SUMS,
) -> Method:
    """A heuristic from the literature. Each runs to its end, with either kind of peers."""
    solvers = dict.fromkeys(("split", "served"), _Imported(module, function))
    return Method(name, solvers, _BASIC_KEYS, switches, goals=goals, assigns_itself=True)


METHODS = {
    method.name: method
    for method in (
        Method(
            "exact",
            {
                "split": _Imported("exact.method", "solve_exact"),
                "served": _Imported("served.method", "solve_exact"),
                "bays": _Imported("bays.method", "solve_bays"),
                "whole": _Imported("whole.method", "solve_whole"),
                "market": _Imported("market.method", "solve_exact"),
            },
            CONSTRAINED_KEYS,
            proves=True,
            is_timed=True,
            takes_reduced=True,
            takes_start=True,
        ),
        Method(
            "mip",
            {
                "split": _Imported("mip.method", "solve_mip"),
                "served": _Imported("mip.method", "solve_mip"),
                "bays": _Imported("mip.method", "solve_mip"),
                "whole": _Imported("mip.method", "solve_mip"),
            },
            CONSTRAINED_KEYS,
            proves=True,
            is_timed=True,
            uses_solver=True,
            goals=_ASSIGNED,
            models_covering=True,
        ),
        Method(
            "local-search",
            {
                "split": _Imported("exact.method", "solve_local_search"),
                "served": _Imported("served.method", "solve_local_search"),
                "bays": _Imported("bays.method", "search_bays"),
                "whole": _Imported("whole.method", "search_whole"),
                "market": _Imported("market.method", "solve_local_search"),
            },
            CONSTRAINED_KEYS,
            is_timed=True,
            takes_reduced=True,
            takes_start=True,
        ),
        _published("kmedoids", "kmedoids", "solve_kmedoids", Switches(rank_by="value")),
        _published(
            "forest",
            "forest.method",
            "solve_forest",
            Switches("greedy", "greedy", "falling", "value", "level", "greedy"),
        ),
        _published(
            "forest-exact",
            "forest.method",
            "solve_forest_exact",
            Switches("exact", "exact", "falling", "value", "level", "exact"),
        ),
        _published(
            "netclus",
            "netclus.method",
            "solve_netclus",
            goals=goals_that(lambda goal: not goal.seeks_least and not goal.has_rivals),
        ),
        _published(
            "netclus-clustered",
            "netclus.method",
            "solve_netclus_clustered",
            goals=goals_that(lambda goal: not goal.is_by_travel),
        ),
    )
}
# These differ from one of `METHODS` only where there are bays, so nothing else runs them unasked.
BAY_METHODS = {
    "exact-total": Method(
        "exact-total",
        {"split": _Imported("bays.dispatch", "solve_exact_total")},
        CONSTRAINED_KEYS,
        is_timed=True,
        goals=_ASSIGNED,
        gives_final_plan=True,
    )
}
EXTRA_METHODS = {"bays": BAY_METHODS}  # by allocation: those that `gap` adds to its usual ones
FOREST_METHODS = ("forest", "forest-exact")


def method_named(name: object) -> Method:
    """Its code is imported now, so that this does not count against a time limit."""
    known = METHODS | BAY_METHODS
    method = known[one_of("method", name, known)]
    if isinstance(method.solve, _Imported):
        method.solve.load()
    return method


def checked_switches(methods: Iterable[Method], **choices: Any) -> Switches:
    """Each that is not None must be a known choice, and a switch of one of `methods`."""
    methods = list(methods)
    for name, choice in choices.items():
        if choice is None:
            continue
        one_of(name, choice, CHOICES[name])
        if not any(name in method.switches.given() for method in methods):
            owners = [each.name for each in METHODS.values() if name in each.switches.given()]
            raise InputError(
                f"`{name}` does not apply to {' or '.join(each.name for each in methods)}. "
                f"Leave it out, or use one of these methods: {', '.join(owners)}."
            )
    return Switches(**choices)


def _advice(able: Iterable[Method]) -> str:
    names = [method.name for method in able]
    return f" Use {_listed(names, 'or')}." if names else ""


def _listed(names: list[str], conjunction: str) -> str:
    *first, last = (f"`{name}`" for name in names)
    return f"{', '.join(first)} {conjunction} {last}" if first else last
