"""The work on one resample, which may be done in another process."""

import math
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.demand.build import build_problem, category_of, find_sites, is_timed
from mitlp_opt.demand.existing import of_candidates
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.methods.allocator import allocator_of, value_if_enough
from mitlp_opt.methods.plan_first import before_for_many, run_or_keep
from mitlp_opt.methods.registry import method_named
from mitlp_opt.methods.running import run_method
from mitlp_opt.planning.stability.resampling import resampled, with_site_order
from mitlp_opt.problem.goals import GOALS
from mitlp_opt.problem.problem import Options, Plan, Problem
from mitlp_opt.problem.scorer import objective_of, score_plan
from mitlp_opt.results.bays import bay_figures
from mitlp_opt.results.tabulated import Row

_SHARE_FOR_THE_START = 0.1  # of the time limit
_IMPOSSIBLE = Finding(
    "resample_impossible", "no choice of sites meets the goal there, this plan included"
)
_TOO_LATE = Finding("resample_too_late", "the time ended before any plan was found")
_TOO_FEW = Finding("resample_too_few", "the plan cannot serve as many as the goal needs")
FIGURES = (
    *("objective", "best", "bound", "loss", "loss_at_most", "share_lost", "share_lost_at_most"),
    *("served", "customers", "first_come", "gap", "seconds", "reason"),
)


class Question(NamedTuple):
    """What all the resamples share."""

    data: InstanceData
    query: Query
    sites: Indices  # the plan's, the most valuable first
    bays: Mapping[int, int]  # as the plan sized them, by site; facilities follow the candidates
    unit: str
    options: Options
    time_limit: float


class Trial(NamedTuple):
    figures: Row
    chosen: Indices | None = None  # by a search that knew nothing of the plan
    kept: Indices | None = None  # by one that began from it


def run_trial(
    question: Question, number: int, threads: int | None = 1, stop: threading.Event | None = None
) -> Trial:
    """The answer depends on the seed and `number` alone, unless the time limit is reached."""
    random = np.random.default_rng([question.options.seed, number])
    order = random.permutation(len(question.data.sites.ids)).astype(np.int32)
    with Control(question.time_limit, threads, stop=stop) as control:
        try:
            with Control(threads=threads, stop=stop) as untimed:
                problem = _problem_of(question, order, random, untimed)
            control.time_limit += control.seconds
            trial = _try(question, problem, order, control)
        except Stopped:
            trial = Trial({"reason": _TOO_LATE})
        except InputError as refusal:  # such as a resample in which nobody is left to gain
            reason = Finding(
                "resample_refused",
                "{refusal}",
                "the question cannot be asked of this resample",
                private={"refusal": str(refusal)},
            )
            trial = Trial({"reason": reason})
        figures = dict.fromkeys(FIGURES) | trial.figures | {"seconds": control.seconds}
    return trial._replace(figures={"sample": number + 1} | figures)


def _problem_of(
    question: Question, order: Indices, random: np.random.Generator, control: Control
) -> Problem:
    data, query = question.data, question.query
    category = category_of(data, query)
    times_matter = is_timed(data, query) or (
        not GOALS[query.goal].is_by_travel and category is not None
    )
    sample = with_site_order(resampled(data, question.unit, times_matter, random), order)
    new_ids = sample.sites.ids[np.argsort(order)]

    def renamed(names: tuple[str, ...], key: str) -> tuple[str, ...]:
        own = of_candidates(data, names)
        return (*new_ids[find_sites(data.sites.ids, own, key)], *sorted({*names} - {*own}))

    query = replace(
        query,
        require=renamed(query.require, "require"),
        exclude=renamed(query.exclude, "exclude"),
        demand_seed=int(random.integers(2**31)),
    )
    return build_problem(sample, query, control)


def _try(question: Question, problem: Problem, order: Indices, control: Control) -> Trial:
    exact, options = method_named("exact"), question.options
    place = problem.with_existing(np.argsort(order).astype(np.int32))
    sites, brief = place[question.sites], _SHARE_FOR_THE_START * question.time_limit
    problem, first = before_for_many(problem, options, control)
    fresh = run_or_keep(exact, problem, first, options, control)
    with Control(threads=control.threads, stop=control.stop) as untimed:
        built = problem.allocation.as_built(
            problem, {place[site]: it for site, it in question.bays.items()}
        )
        opened = np.sort(problem.with_existing(sites))
        held = Plan(opened, allocator_of(built).assign(built, opened, brief, untimed)[0])
    figures = _service(built, held, control.threads)
    if (value := value_if_enough(built, held)) == -math.inf:
        figures["reason"] = _TOO_FEW
    figures["objective"] = problem.reported(value)
    if fresh.plan is None:
        return Trial(figures | {"reason": _IMPOSSIBLE if fresh.infeasible else _TOO_LATE})

    allowed = np.zeros_like(problem.allowed)
    allowed[np.union1d(fresh.plan.sites, opened)] = True
    with Control(brief, control.threads, stop=control.stop) as timed:
        warm = run_method(exact, replace(problem, allowed=allowed, start=sites), options, timed)
    plans = [plan for plan in (held if value > -math.inf else None, warm.plan, fresh.plan) if plan]
    values = [objective_of(built if plan is held else problem, plan) for plan in plans]
    best = max(values)
    kept = next(plan for plan, it in zip(plans, values, strict=True) if not problem.gap(it, best))
    bound = math.inf if fresh.bound is None else max(fresh.bound, best)
    figures |= {"best": problem.reported(best), "bound": problem.reported(bound)}
    figures["gap"] = problem.gap(best, bound) if bound < math.inf else None
    for suffix, limit in (("", best), ("_at_most", bound)):
        if math.isfinite(limit - value):
            share = problem.gap(value, limit)
            figures[f"loss{suffix}"] = abs(problem.stated(limit - value)) if share else 0.0
            figures[f"share_lost{suffix}"] = share
    return Trial(figures, *(order[problem.new_sites(it.sites)] for it in (fresh.plan, kept)))


def _service(problem: Problem, plan: Plan, threads: int | None) -> Row:
    people = problem.headcount.people
    figures: Row = {"served": people(problem.served(plan.assignment).sum().item())}
    figures["customers"] = people(int(problem.counts.sum()))
    if problem.allocation.is_timed:
        relaxed = problem.without_demands() if problem.least_served else problem
        score = score_plan(relaxed, plan, threads)
        figures["first_come"] = bay_figures(problem, plan.sites, score, threads).first_come
    return figures
