"""Running a method by its name."""

from collections.abc import Callable
from importlib import import_module

from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.defaults import TIMED_METHODS
from mitlp_opt.problem.feasibility import why_infeasible
from mitlp_opt.problem.problem import Options, Outcome, Problem

Method = Callable[[Problem, Options, Control], Outcome]

_HOMES = {
    "exact": ("methods.exact.method", "solve_exact"),
    "mip": ("methods.mip.method", "solve_mip"),
    "local-search": ("methods.exact.method", "solve_local_search"),
    "kmedoids": ("methods.kmedoids", "solve_kmedoids"),
    "forest": ("methods.forest.method", "solve_forest"),
    "forest-exact": ("methods.forest.method", "solve_forest_exact"),
    "netclus": ("methods.netclus.method", "solve_netclus"),
    "netclus-clustered": ("methods.netclus.method", "solve_netclus_clustered"),
}
_OWN_WITH_SERVED_PEERS = ("exact", "local-search")


def method_named(name: str) -> Method:
    """Imports it, so that a run pays only for the method it uses."""
    module, function = _HOMES[name]
    method: Method = getattr(import_module(f"mitlp_opt.{module}"), function)
    if name not in _OWN_WITH_SERVED_PEERS:
        return method

    def by_peers(problem: Problem, options: Options, control: Control) -> Outcome:
        if problem.peers is None:
            return method(problem, options, control)
        served: Method = getattr(import_module("mitlp_opt.methods.served.method"), function)
        return served(problem, options, control)

    return by_peers


def refuse_if_unsupported(name: str, problem: Problem) -> None:
    if name not in TIMED_METHODS:
        from mitlp_opt.methods.forest.method import refuse_unsupported

        refuse_unsupported(problem, name)


def run_method(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    try:
        if reason := why_infeasible(problem, control):
            return Outcome(infeasible=reason)
        return method(problem, options, control)
    except (Stopped, KeyboardInterrupt):
        return Outcome()
