"""One record for each method, which says what it supports. Everything else is refused.

The command's help imports this module, so a method's own code is imported only when it runs.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from mitlp_opt.core.checks import one_of
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.areas import AREA_KEYS
from mitlp_opt.instance.query import Query
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.goals import GOAL_KEYS, GOALS, goals_that
from mitlp_opt.problem.switches import CHOICES, UNSET, Switches

if TYPE_CHECKING:
    from mitlp_opt.core.control import Control
    from mitlp_opt.problem.problem import Options, Outcome, Problem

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
_GOAL_KEYS = GOAL_KEYS | {"goal", "share"}  # a method that takes a goal takes its keys
_BAY_KEYS = frozenset({"total_bays", "days", "demand_seed"})
_BASIC_KEYS = _GOAL_KEYS | _BAY_KEYS | {"category", "k", "serve_all", "exclude", *AREA_KEYS}
CONSTRAINED_KEYS = _BASIC_KEYS | {"max_k", "require", "budget", "min_spacing"}
_SUMS = goals_that(lambda goal: goal.is_a_sum and not goal.finds_k)


@dataclass(frozen=True)
class Method:
    """A way to choose sites. Call it with a problem, options and a control."""

    name: str
    solve: Solve
    keys: frozenset[str]  # those of the query that it honours
    solve_served: Solve | None = None  # under served peers; None refuses them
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
    # It maximises a problem that has bays. Without it, the method chooses by totals.
    solve_bays: Solve | None = None

    def __call__(self, problem: "Problem", options: "Options", control: "Control") -> "Outcome":
        if problem.start is None:
            return self._run(problem, options, control)
        from mitlp_opt.methods.start import solve_keeping_start

        self.refuse_start()
        return solve_keeping_start(self._run, problem, options, control)

    def _run(self, problem: "Problem", options: "Options", control: "Control") -> "Outcome":
        if problem.bays is not None:
            from mitlp_opt.methods.bays.dispatch import under_bays

            return under_bays(self, problem, options, control)
        if problem.day is not None and not self.is_direct(problem.goal):
            from mitlp_opt.methods.dates import under_dates

            return under_dates(self, problem, options, control)
        if not self.is_direct(problem.goal):
            from mitlp_opt.methods.goals import pursue

            return pursue(self, problem, options, control)
        solve = self.solve if problem.peers is None else self.solve_served
        if solve is None:
            raise InputError(
                f'The method `{self.name}` cannot honour `peers: "served"`.'
                + _advice(each for each in METHODS.values() if each.solve_served)
            )
        outcome = solve(problem, options, control)
        if problem.goal.is_a_sum or not self.proves:
            return outcome
        from mitlp_opt.methods.goals import with_least_travel

        return with_least_travel(self, problem, outcome, options, control)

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
    solve = _Imported(module, function)
    return Method(name, solve, _BASIC_KEYS, solve, switches, goals=goals, assigns_itself=True)


METHODS = {
    method.name: method
    for method in (
        Method(
            "exact",
            _Imported("exact.method", "solve_exact"),
            CONSTRAINED_KEYS,
            _Imported("served.method", "solve_exact"),
            proves=True,
            is_timed=True,
            takes_reduced=True,
            takes_start=True,
            solve_bays=_Imported("bays.method", "solve_bays"),
        ),
        Method(
            "mip",
            _Imported("mip.method", "solve_mip"),
            CONSTRAINED_KEYS,
            _Imported("mip.method", "solve_mip"),
            proves=True,
            is_timed=True,
            uses_solver=True,
            models_covering=True,
            solve_bays=_Imported("mip.method", "solve_mip"),
        ),
        Method(
            "local-search",
            _Imported("exact.method", "solve_local_search"),
            CONSTRAINED_KEYS,
            _Imported("served.method", "solve_local_search"),
            is_timed=True,
            takes_reduced=True,
            takes_start=True,
            solve_bays=_Imported("bays.method", "search_bays"),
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
            goals=goals_that(lambda goal: not goal.seeks_least),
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
        _Imported("bays.dispatch", "solve_exact_total"),
        CONSTRAINED_KEYS,
        is_timed=True,
        gives_final_plan=True,
    )
}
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


def run_method(
    solve: Solve, problem: "Problem", options: "Options", control: "Control"
) -> "Outcome":
    """A plain impossibility is answered at once, and a stop gives an empty outcome.

    `control.cut_short` then tells whether the limit or a stop ended the search.
    """
    from mitlp_opt.core.control import Stopped
    from mitlp_opt.problem.feasibility import why_infeasible
    from mitlp_opt.problem.problem import Outcome

    control.scale = problem
    try:
        if reason := why_infeasible(problem, control):
            return Outcome(infeasible=reason)
        outcome = solve(problem, options, control)
    except (Stopped, KeyboardInterrupt):
        outcome = Outcome()
    if not _is_settled(problem, outcome, options):
        control.note_cut_short()
    return outcome


def _is_settled(problem: "Problem", outcome: "Outcome", options: "Options") -> bool:
    """Whether it proves all that was asked, so that more time would have been of no use."""
    from mitlp_opt.problem.problem import OPTIMAL_GAP
    from mitlp_opt.problem.scorer import objective_of

    if outcome.plan is None or outcome.bound is None:
        return outcome.infeasible is not None
    gap = problem.gap(objective_of(problem, outcome.plan), outcome.bound)
    return gap <= max(options.gap, OPTIMAL_GAP)


def _advice(able: Iterable[Method]) -> str:
    names = [method.name for method in able]
    return f" Use {_listed(names, 'or')}." if names else ""


def _listed(names: list[str], conjunction: str) -> str:
    *first, last = (f"`{name}`" for name in names)
    return f"{', '.join(first)} {conjunction} {last}" if first else last
