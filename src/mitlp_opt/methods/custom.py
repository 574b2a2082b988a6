"""A user's own choice of sites, given as a list or made by a function of theirs."""

from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, Texts, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.demand.build import find_among
from mitlp_opt.methods.allocator import allocator_of
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.heuristic import stranding
from mitlp_opt.methods.registry import BAY_METHODS, CONSTRAINED_KEYS, METHODS, Method, method_named
from mitlp_opt.problem.feasibility import broken_rule
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.loads import Loads
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem

Array = TypeVar("Array", bound=NDArray[Any])
Sites = Iterable[int] | Iterable[str]
Heuristic = Callable[["ProblemView"], Sites]

_MOST_CELLS = 200_000_000  # of a dense matrix: 1.6 GB
_SITES_A_CHUNK = 64
_REASSIGNING_SECONDS = 30.0


class ProblemView:
    """What a heuristic of your own is given. Its arrays cannot be written to.

    Sites and customers are numbered from 0, in the order of `site_ids` and `customer_ids`. The
    sites are the candidates, and then any facilities that may close. The other facilities are
    always open, and `objective` counts them. Under every goal, a higher value is better.

    Attributes:
        site_ids: The sites' ids.
        customer_ids: The customers' ids.
        k: The number of sites to choose, with the facilities among them that stay.
        exactly_k: Whether fewer than k will not do.
        capacity: How many people each site can serve.
        min_load: The least that each site serves if it is open.
        whole: Whether each customer must go to one site.
        bonus: What opening each site is worth by itself.
        counts: How many people each customer stands for.
        required: Whether each site must open.
        allowed: Whether each site may open.
        existing: Whether each site is a facility, which closes unless it is chosen.
        cost: Each site's cost, or None.
        xy: Each site's position in metres, or None.
        goal: As in the query, and so are `target`, `serve_all`, `budget` and `min_spacing`.
        floor: The share of each group that must be served, or None.
        group: With a floor, the name of each customer's group, which is None for a blank.
        seed: For any random numbers.
    """

    def __init__(self, problem: Problem, seed: int, control: Control) -> None:
        self._problem, self._control = problem, control
        new = self._sites = where(~problem.fixed)
        self.site_ids: Texts = _read_only(problem.site_ids[new])
        self.customer_ids: Texts = _read_only(problem.customer_ids)
        self.capacity: Counts = _read_only(problem.capacity[new])
        loads = problem.allocation if isinstance(problem.allocation, Loads) else None
        self.min_load: Counts = _read_only(loads.least[new] if loads else 0 * self.capacity)
        self.whole = bool(loads and loads.is_whole)
        self.bonus: Floats = _read_only(problem.bonus[new])
        self.counts: Counts = _read_only(problem.counts)
        self.required: Mask = _read_only(problem.required[new])
        self.allowed: Mask = _read_only(problem.allowed[new])
        self.existing: Mask = _read_only(problem.existing[new])
        self.xy: Floats | None = None if problem.xy is None else _read_only(problem.xy[new])
        self.cost: Floats | None = None if problem.cost is None else _read_only(problem.cost[new])
        self.k = problem.k - int(problem.fixed.sum())
        self.exactly_k, self.serve_all = problem.exactly_k, problem.serve_all
        self.goal, self.target = problem.goal.name, problem.goal.target
        self.budget, self.min_spacing = problem.budget, problem.min_spacing
        floors = problem.allocation if isinstance(problem.allocation, Floors) else None
        self.floor: float | None = floors.share if floors else None
        self.group: Texts | None = floors.names[floors.group] if floors else None
        self.seed = seed

    def column(self, site: int | str) -> tuple[Indices, Floats]:
        """The customers whom a site can serve, and the value of serving one person of each.

        Args:
            site: Its number or its id.
        """
        self._control.check()
        return self._problem.values(_numbered(self._problem, [site], "column")).column(0)

    def matrix(self) -> Floats:
        """Every value, with a row for each site. NaN marks a pair that cannot be served."""
        shape = len(self.site_ids), len(self.customer_ids)
        if shape[0] * shape[1] > _MOST_CELLS:
            raise InputError(
                f"A matrix takes at most {_MOST_CELLS:,} pairs, and there are {shape[0]:,} sites "
                f"and {shape[1]:,} customers. Use `column(site)` instead."
            )
        matrix, rows = np.full(shape, np.nan), np.arange(shape[0])

        def fill(span: slice) -> None:
            columns = self._problem.values(self._sites[span])
            matrix[np.repeat(rows[span], columns.lengths), columns.customer] = columns.value

        list(self._control.map(fill, spans(shape[0], _SITES_A_CHUNK)))
        return matrix

    def objective(self, sites: Sites) -> float:
        """What any number of sites are worth with their best assignment, whatever the rules.

        Where the goal seeks the least, this is its negative, or -inf if too few are served.

        Args:
            sites: Their numbers or their ids.
        """
        self._control.check()
        problem, chosen = self._problem, _numbered(self._problem, sites, "objective")
        if problem.goal.is_by_travel or isinstance(problem.allocation, Loads):
            return allocator_of(problem).value_of(
                problem, problem.with_existing(chosen), self._control
            )
        if not len(chosen):
            return 0.0
        rows = assign_by_flow(self._problem, chosen, self._control)
        return float(rows.amount @ rows.value + problem.bonus[chosen].sum())

    def permits(self, sites: Sites) -> bool:
        """Whether the sites are at most k and allowed, and keep to the budget and other limits.

        Args:
            sites: Their numbers or their ids.
        """
        chosen = _numbered(self._problem, sites, "permits")
        is_allowed = len(chosen) <= self.k and bool(self._problem.allowed[chosen].all())
        sites = self._problem.with_existing(chosen)
        return is_allowed and not broken_rule(self._problem, sites, "sites", may_grow=True)


def method_from(method: str | Heuristic, taken: Iterable[str] = ()) -> Method:
    """A method by its name, or a function as one. That is named apart from those `taken`."""
    if not callable(method):
        return method_named(method)
    plain = name = str(getattr(getattr(method, "func", method), "__name__", type(method).__name__))
    names, number = {*METHODS, *BAY_METHODS, "score", *taken}, 1
    while name in names:
        name = f"{plain} {(number := number + 1)}"
    solvers = dict.fromkeys(
        ("split", "served", "whole", "market"), partial(_run_heuristic, method, name)
    )
    return Method(name, solvers, CONSTRAINED_KEYS, gives_final_plan=True)


def check_choice(problem: Problem, sites: Indices, what: str) -> None:
    """Raise an error that starts with `what` if the sites break a rule by themselves."""
    is_open, ids = np.zeros_like(problem.required), problem.site_ids
    is_open[sites] = True
    if len(sites) > problem.k or problem.still_needed(len(sites)) > 0:
        fixed = int(problem.fixed.sum())
        new = counted(len(sites) - fixed, "site")
        limit = "k is" if problem.exactly_k else "the most that may open is"
        raise InputError(f"{what}: it has {new}, but {limit} {problem.k - fixed:,}")
    if (missing := ids[problem.required & ~is_open]).size:
        raise InputError(f"{what}: {missing[0]!r} is required, but is not among them")
    if (barred := ids[is_open & ~problem.allowed]).size:
        is_outside = problem.buildable is not None and not problem.buildable[ids == barred[0]].all()
        cause = " by `only_in` or `avoid`" * is_outside
        raise InputError(f"{what}: {barred[0]!r} is excluded{cause}")
    if broken := broken_rule(problem, sites, "sites"):
        raise InputError(f"{what}: {broken}")


def _run_heuristic(
    heuristic: Heuristic, name: str, problem: Problem, options: Options, control: Control
) -> Outcome:
    control.report(f"running {name}")
    what = f"the choice of `{name}`"
    chosen = _numbered(problem, heuristic(ProblemView(problem, options.seed, control)), what)
    sites = problem.with_existing(chosen)
    check_choice(problem, sites, what)
    assignment, warnings = allocator_of(problem).assign(
        problem, sites, _REASSIGNING_SECONDS, control
    )
    plan = Plan(sites, assignment)
    if warning := problem.allocation.underused(problem, plan) or stranding(
        problem, assignment, name
    ):
        return Outcome(warnings=(warning,))
    return Outcome(plan, warnings=warnings)


def _numbered(problem: Problem, sites: Any, what: str) -> Indices:
    """Sites of the view, given by their number in it or by id, as sorted sites."""
    offered = where(~problem.fixed)
    ids = problem.site_ids[offered]
    expected = "site numbers (integers) or site ids (text)"
    if isinstance(sites, str | bytes) or not isinstance(sites, Iterable):
        raise InputError(f"{what}: expected a list of {expected}, not {sites!r}")
    numbers, sites = [], list(sites)
    named = iter(find_among(ids, tuple(str(it) for it in sites if isinstance(it, str)), what))
    for site in sites:
        if isinstance(site, str):
            site = next(named)
        if isinstance(site, bool) or not isinstance(site, Integral):
            raise InputError(f"{what}: expected {expected}, and {site!r} is neither")
        if not 0 <= int(site) < len(ids):
            raise InputError(f"{what}: site numbers run from 0 to {len(ids) - 1:,}, not {site}")
        numbers.append(int(site))
    distinct, times = np.unique(np.array(numbers, np.int32), return_counts=True)
    if (times > 1).any():
        raise InputError(f"{what}: {ids[distinct[times.argmax()]]!r} is given more than once")
    return offered[distinct]


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
