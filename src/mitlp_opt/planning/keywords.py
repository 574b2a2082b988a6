"""The keywords that the calls share, so that no call lists them again."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import Any, ParamSpec, TypeVar, get_args, get_type_hints

from mitlp_opt.core.defaults import GAP, SOLVER, TIME_LIMIT
from mitlp_opt.core.names import suggest
from mitlp_opt.instance.query import SIZE_KEYS, ConstraintKeywords, Query, QueryKeywords
from mitlp_opt.methods.registry import Method, checked_switches
from mitlp_opt.problem.run import Run, SearchKeywords, WorkKeywords, checked_run
from mitlp_opt.problem.switches import CHOICES, BuildingKeywords, QueryingKeywords

Parameters = ParamSpec("Parameters")
Answer = TypeVar("Answer")

_DEFAULTS = {"time_limit": TIME_LIMIT, "gap": GAP, "seed": 0, "solver": SOLVER}  # others are None
_RUN_KEYWORDS = (*SearchKeywords.__annotations__, "solver")


class ModelKeywords(QueryKeywords, WorkKeywords, total=False):
    """Those of a call that builds the problem and does not solve it."""


class OwnSizeKeywords(ConstraintKeywords, SearchKeywords, total=False):
    """Those of a call that runs `exact`, and has its own way to give the number of sites."""


class ExactKeywords(QueryKeywords, SearchKeywords, total=False):
    """Those of a call that runs `exact`."""


class SolveKeywords(ExactKeywords, BuildingKeywords, QueryingKeywords, total=False):
    """Those of a call that runs any method."""

    solver: str


def with_keywords(
    **own_defaults: object,
) -> Callable[[Callable[Parameters, Answer]], Callable[Parameters, Answer]]:
    """For a function that ends in `**keywords: Unpack[...]`.

    Its signature then lists each keyword with its default, as `help` and notebooks show it.
    Keywords that are left out get their defaults, and unknown ones are a `TypeError`.
    """

    def decorate(function: Callable[Parameters, Answer]) -> Callable[Parameters, Answer]:
        signature = inspect.signature(function)
        *parameters, rest = signature.parameters.values()
        types = _types_of(*get_args(rest.annotation))
        defaults: dict[str, Any] = {name: (_DEFAULTS | own_defaults).get(name) for name in types}
        parameters += [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=defaults[name], annotation=kind)
            for name, kind in types.items()
            if name not in signature.parameters  # the function takes it in a form of its own
        ]
        known = {parameter.name for parameter in parameters}

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Answer:
            for name in keywords.keys() - known:
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument {name!r}."
                    + suggest(name, known)
                )
            return function(*arguments, **defaults | keywords)

        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return call

    return decorate


def run_from(keywords: Mapping[str, Any], methods: Iterable[Method] = ()) -> Run:
    """The checked options among a call's keywords. A switch must belong to one of `methods`."""
    switches = checked_switches(methods, **{name: keywords.get(name) for name in CHOICES})
    options = {name: keywords[name] for name in _RUN_KEYWORDS if name in keywords}
    return checked_run(switches=switches, **options)


def _types_of(keywords: type) -> dict[str, Any]:
    types = get_type_hints(keywords)
    if "query" not in types:
        return types
    keys: dict[str, Any] = {each.name: each.type for each in fields(Query)}
    return {name: kind | None for name, kind in keys.items() if name not in SIZE_KEYS} | types
