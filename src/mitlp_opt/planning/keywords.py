"""The keywords that the calls share, so that no call lists them again."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec, TypeVar, get_args

from mitlp_opt.core.defaults import GAP, SOLVER, TIME_LIMIT, SolverName
from mitlp_opt.core.docstrings import SHARED, described, descriptions
from mitlp_opt.core.names import suggest
from mitlp_opt.instance.query import ConstraintKeywords, Query, QueryKeywords
from mitlp_opt.methods.registry import Method, checked_switches
from mitlp_opt.problem.goals import GOALS
from mitlp_opt.problem.run import Run, SearchKeywords, WorkKeywords, checked_run
from mitlp_opt.problem.switches import CHOICES, MEANINGS, BuildingKeywords, QueryingKeywords

Parameters = ParamSpec("Parameters")
Answer = TypeVar("Answer")

_DEFAULTS = {"time_limit": TIME_LIMIT, "gap": GAP, "seed": 0, "solver": SOLVER}  # others are None
_RUN_KEYWORDS = (*SearchKeywords.__annotations__, "solver")
_COMMON = ("goal", "within", "time_limit", "gap")
_GOALS = "; ".join(f"`{name}` ({goal.known_as}), {goal.seeks}" for name, goal in GOALS.items())
_DESCRIPTIONS = {
    **dict.fromkeys(_COMMON, ""),  # this only puts them first
    **descriptions(Query),
    "goal": f"What to optimise: {_GOALS}. The default is `{Query.goal}`.",
    **SHARED,
    **{name: f"In the paper's heuristics, {it}." for name, it in MEANINGS.items()},
}


class ModelKeywords(QueryKeywords, WorkKeywords, total=False):
    """Those of a call that builds the problem and does not solve it."""


class OwnSizeKeywords(ConstraintKeywords, SearchKeywords, total=False):
    """Those of a call that runs `exact`, and has its own way to give the number of sites."""


class ExactKeywords(QueryKeywords, SearchKeywords, total=False):
    """Those of a call that runs `exact`."""


class SolveKeywords(ExactKeywords, BuildingKeywords, QueryingKeywords, total=False):
    """Those of a call that runs any method."""

    solver: SolverName | str


def with_keywords(
    **own_defaults: object,
) -> Callable[[Callable[Parameters, Answer]], Callable[Parameters, Answer]]:
    """For a function that ends in `**keywords: Unpack[...]`.

    Its signature and docstring then list each keyword, as `help` and notebooks show them.
    Keywords that are left out get their defaults, and unknown ones are a `TypeError`.
    """

    def decorate(function: Callable[Parameters, Answer]) -> Callable[Parameters, Answer]:
        *_, rest = inspect.signature(function).parameters.values()
        names = get_args(rest.annotation)[0].__annotations__
        defaults: dict[str, Any] = {name: (_DEFAULTS | own_defaults).get(name) for name in names}
        known = inspect.signature(described(_DESCRIPTIONS, defaults)(function)).parameters.keys()

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Answer:
            for name in keywords.keys() - known:
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument {name!r}."
                    + suggest(name, known)
                )
            return function(*arguments, **defaults | keywords)

        return call

    return decorate


def run_from(keywords: Mapping[str, Any], methods: Iterable[Method] = ()) -> Run:
    """The checked options among a call's keywords. A switch must belong to one of `methods`."""
    switches = checked_switches(methods, **{name: keywords.get(name) for name in CHOICES})
    options = {name: keywords[name] for name in _RUN_KEYWORDS if name in keywords}
    return checked_run(switches=switches, **options)
