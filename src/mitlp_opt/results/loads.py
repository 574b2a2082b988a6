"""What capacities and least loads do to people: who is split, and who is sent further."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.figures import Figure, a_day, quantity
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.methods.assignment.least_travel import nearness, site_chunks
from mitlp_opt.methods.assignment.pairs import keep_best_pairs
from mitlp_opt.problem.problem import ROUNDING, Plan, Problem
from mitlp_opt.problem.scorer import Score
from mitlp_opt.results.facts import Summary

_Namer = Callable[[Indices], list[str]]  # of facilities, by the problem's numbers


class LoadFigures(NamedTuple):
    """It is empty where there is no plan, or no open site has a limit on its load."""

    split: int | None = None
    past_nearest: float | None = None
    warnings: tuple[Finding, ...] = ()


def load_figures(
    problem: Problem | None,
    plan: Plan | None,
    score: Score,
    least: Counts,
    names_of: _Namer,
    threads: int | None,
) -> LoadFigures:
    """`least` is in people, by site. Without travel, the nearest site is that of most value."""
    if problem is None or plan is None:
        return LoadFigures()
    (sites, rows), counts = plan, problem.counts
    if (problem.capacity[sites] == UNLIMITED).all() and not least[sites].any():
        return LoadFigures()
    divided = rows.customer[rows.amount < counts[rows.customer]]
    divided = divided if problem.customer_rows is None else problem.customer_rows[divided]
    own = score.rows.value
    if problem.goal.is_by_travel and problem.goal.ignores_travel and score.rows.stops:
        own = -score.rows.stops.travel
    is_past = _nearest(problem, plan, threads)[rows.customer] > own + ROUNDING * np.abs(own)
    past = problem.headcount.people(int(rows.amount[is_past].sum()))
    served = problem.headcount.people(score.site_served)
    return LoadFigures(len(np.unique(divided)), past, _short(plan, served, least[sites], names_of))


def _nearest(problem: Problem, plan: Plan, threads: int | None) -> Floats:
    site, best = np.empty(len(problem.counts), np.int32), np.full(len(problem.counts), -np.inf)
    chunks = site_chunks(problem, plan.sites)
    with Control(threads=threads) as untimed:
        made = untimed.map(lambda chunk: nearness(problem, chunk), chunks)
        for chunk, columns in zip(chunks, made, strict=True):
            keep_best_pairs(chunk, columns, site, best)
    return best


def _short(
    plan: Plan, served: Counts | Floats, least: Counts, names_of: _Namer
) -> tuple[Finding, ...]:
    if not len(short := np.flatnonzero(served < least)):
        return ()
    each = [
        f"{name} ({quantity(served[it])} of {least[it]:,})"
        for it, name in zip(short, names_of(plan.sites[short[:5]]), strict=False)
    ]
    finding = Finding(
        "facility_under_min_load",
        "{facilities} that cannot close {are} under `min_load`: {names}. Only one that may close, "
        "under `close` or `move`, is held to it.",
        "{facilities} {are} under the least load: {names}.",
        facilities=counted(len(short), "existing facility"),
        are="is" if len(short) == 1 else "are",
        names=first_few(each, len(short)),
    )
    return (finding,)


def load_lines(summary: Summary) -> Iterator[Figure]:
    """Those that are not 0."""
    if split := summary.split:
        unit = "customer" if split == 1 else "customers"
        if summary.first_come is None and summary.days == 1 and summary.query.floor is None:
            unit += " (--whole keeps each at one site)"
        yield Figure(None, "Customers split between sites", split)
        yield Figure("split", None, split, unit)
    if past := summary.past_nearest:
        site = "nearest" if summary.goal.is_by_travel else "best"
        people = ("person" if past == 1 else "people") + a_day(summary.days)
        yield Figure("past nearest", f"Sent past their {site} site", past, people)
