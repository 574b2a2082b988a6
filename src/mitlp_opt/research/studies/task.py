"""What a worker does: it builds one case and runs methods on it. It touches no shared file."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Self, cast

import numpy as np
import psutil

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import UNLIMITED, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.build import build_problem, category_of, find_sites
from mitlp_opt.demand.named_sites import with_site_ids
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.limits import capacity_of
from mitlp_opt.instance.query import merge_query
from mitlp_opt.methods.allocator import allocator_of
from mitlp_opt.methods.registry import MethodName
from mitlp_opt.planning.keywords import run_from
from mitlp_opt.planning.load import generate
from mitlp_opt.planning.solve import solve, solve_query
from mitlp_opt.problem.feasibility import broken_rule
from mitlp_opt.problem.goals import GOALS
from mitlp_opt.problem.problem import Assignment, Plan, Problem
from mitlp_opt.problem.scorer import score_plan
from mitlp_opt.research.studies.design import Case, Record, StudyRun, Variant
from mitlp_opt.results.bays import bay_figures, study_columns
from mitlp_opt.results.result import Result
from mitlp_opt.version import __version__

_SECONDS_BETWEEN_LOOKS = 0.02
_SECONDS_UNSAVED = 1.0


class MemoryWatch:
    """The greatest resident size of this whole process that is seen during a `with` block."""

    def __init__(self) -> None:
        self.megabytes = 0.0
        self._process = psutil.Process()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._look()

    def _watch(self) -> None:
        while not self._done.wait(_SECONDS_BETWEEN_LOOKS):
            self._look()

    def _look(self) -> None:
        self.megabytes = max(self.megabytes, round(self._process.memory_info().rss / 1e6, 1))


def instance_of(data: InstanceData) -> Instance:
    instance = Instance.__new__(Instance)
    instance.data = data
    return instance


def as_assumed(instance: Instance, variant: Variant) -> Instance:
    """The instance as the variant takes it to be."""
    if variant.assume:
        instance = instance.with_model(**variant.assume)
    if not variant.without:
        return instance
    if not isinstance(instance.data.content, City):
        raise InputError("without: a value instance has no terms to leave out.")
    # The weights no longer sum to 1, on purpose: every other term keeps its size.
    settings = instance.data.settings
    distance, social, timing = settings.utility_weights
    friends, checkins, degree = settings.social_weights
    if "friendship" in variant.without:
        friends = degree = 0.0
    if "checkins" in variant.without:
        checkins = 0.0
    if "timing" in variant.without:
        timing = 0.0
    settings = replace(
        settings,
        utility_weights=(distance, social, timing),
        social_weights=(friends, checkins, degree),
    )
    return instance_of(replace(instance.data, settings=settings))


def rescored(instance: Instance, result: Result) -> Record:
    """The figures of the result's plan, as it stands, under the instance's own model."""
    data, rows = instance.data, result.rows("assignments")
    problem = build_problem(data, data.query, Control(threads=1))
    sites = find_sites(data.sites.ids, tuple(row["id"] for row in result.rows("sites")), "plan")
    if problem.allocation.is_timed:
        return _seated_afresh(problem, np.sort(sites))
    assignment = Assignment(
        site=find_sites(data.sites.ids, tuple(row["site"] for row in rows), "plan"),
        customer=find_sites(data.customers.ids, tuple(row["customer"] for row in rows), "plan"),
        amount=np.array([row["count"] for row in rows], np.int64),
        value=np.zeros(len(rows)),  # the scorer works out its own
    )
    score = score_plan(problem, Plan(np.sort(sites), assignment), threads=1)
    return {"objective": score.objective, "popularity": score.total("popularity")}


def _seated_afresh(problem: Problem, sites: Indices) -> Record:
    """Under another model people may arrive at other times, so only the sites carry over."""
    plan = Plan(
        sites, allocator_of(problem).assign(problem, sites, math.inf, Control(threads=1))[0]
    )
    if not problem.is_enough(plan.assignment) or broken_rule(problem, sites, "sites"):
        return {"status": "unknown", "objective": None, "served": None, "first_come": None}
    score = score_plan(problem, plan, threads=1)
    return {
        "objective": problem.reported(score.objective),
        "popularity": problem.reported(score.total("popularity")),
        "served": problem.headcount.people(score.site_served.sum().item()),
        "first_come": bay_figures(problem, sites, score, threads=1).first_come,
    }


class Task(NamedTuple):
    case: Case
    runs: Sequence[StudyRun]
    data: InstanceData | None  # None for a city that the worker generates
    is_retry: bool = False


def perform(task: Task) -> list[Record]:
    """The records of the first runs, one at least. It returns early to have them saved."""
    try:
        instance, facts = build_case(task.case, task.data)
    except Exception as error:
        return [failure(run, error) for run in task.runs]
    records, started = [], time.perf_counter()
    for run in task.runs:
        try:
            with MemoryWatch() as memory:
                outcome = _outcome(instance, task.case, run.variant)
            record = {"key": run.key, "version": __version__, "memory": memory.megabytes, **outcome}
        except Exception as error:
            record = failure(run, error)
        records.append(record | facts)
        if time.perf_counter() - started > _SECONDS_UNSAVED:
            break
    return records


def failure(run: StudyRun, error: BaseException) -> Record:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return {"key": run.key, "version": __version__, "status": "failed", "error": text}


def build_case(case: Case, sent: InstanceData | None) -> tuple[Instance, dict[str, Any]]:
    """The instance, whose query is the case's, and the facts that describe it."""
    if sent is None:
        instance = generate(seed=case.seed, **(case.source.generate or {})).instance()
    else:
        instance = instance_of(sent)
    data = (instance.with_model(**case.model) if case.model else instance).data
    query = merge_query(data.query, category=case.category, k=case.k, **case.query)
    query = query if case.source.sample else with_site_ids(data, query)
    if case.source.sample:
        query = replace(query, exclude=tuple(set(query.exclude).intersection(data.sites.ids)))
    category = category_of(data, query)
    customers = data.customers.counts.sum().item() * (query.share or 1)
    capacity = data.sites.capacity
    if case.k and case.load:
        capacity = np.full_like(capacity, max(1, round(case.load * customers / case.k)))
    elif case.source.capacity:
        capacity = np.full_like(capacity, case.source.capacity)
    sites = replace(data.sites, capacity=capacity)
    places = capacity_of(sites, category)
    typical = float(places.mean()) if places.max() < UNLIMITED else None
    if case.load and not case.k:
        if not typical:
            raise InputError("`loads` needs sites with capacities. Give `capacity`, or `k` too.")
        query = merge_query(query, k=max(1, round(case.load * customers / typical)))
    k = query.k or query.max_k
    is_paper = category is not None and not GOALS[query.goal].is_by_travel
    facts = {
        "synthetic": data.synthetic,
        "category": category.name if category else None,
        "goal": query.goal,
        "peers": data.settings.peers if is_paper else None,
        "service_reward": data.settings.service_reward if is_paper else None,
        "customers": customers,
        "candidates": len(capacity),
        "k": k,
        "capacity": typical,
        "load": k * typical / customers if k and typical else None,
    }
    return instance_of(replace(data, sites=sites, query=query, warnings=())), facts


def _outcome(instance: Instance, case: Case, variant: Variant) -> Record:
    options: dict[str, Any] = {"time_limit": variant.time_limit, "gap": variant.gap}
    options |= {"seed": case.seed, "threads": 1}
    if variant.has_own_model and GOALS[instance.data.query.goal].is_by_travel:
        raise InputError("`assume` and `without` apply only to the goal `paper`.")
    data, method = as_assumed(instance, variant).data, variant.base
    run = run_from({**options, "solver": variant.solver, **variant.switches}, [method])
    is_plain = variant.heuristic is None and not method.uses_solver
    peers = data.settings.peers if isinstance(data.content, City) else None
    _warm_up(method.name if is_plain else "exact", peers)
    result = solve_query(data, data.query, method, run)
    record = _figures(result)
    if not result.has_plan:
        # That no plan exists under another model proves nothing about this one.
        return record | ({"status": "unknown", "bound": None} if variant.has_own_model else {})
    if variant.has_own_model:
        record |= {"status": "feasible", "bound": None, "claimed": result.objective}
        record |= rescored(instance, result)
    # Under a goal in travel, the other methods end with the best assignment anyway.
    may_improve = not GOALS[result.goal].is_by_travel or method.assigns_itself
    # With bays every plan is seated afresh.
    if variant.reassign and record["sites"] and may_improve and result.first_come is None:
        others = sorted(set(instance.data.sites.ids) - set(record["sites"]))
        best = solve(instance, k=len(record["sites"]), exclude=others, **options)
        record["seconds"] += best.seconds
        if best.status != "optimal":
            record["warnings"].append("The reassignment is not proved optimal.")
        sign = -1 if GOALS[result.goal].seeks_least else 1
        if best.objective is not None and sign * best.objective > sign * record["objective"]:
            record |= {key: getattr(best, key) for key in ("objective", "popularity", "served")}
    return record


@cache
def _warm_up(method: str, peers: str | None) -> None:
    """Load a method's kernels on a small problem, or a worker's first run would pay for them.

    `peers` is None for a value instance.
    """
    if peers is None:
        instance = Instance.from_matrix(np.random.default_rng(0).random((12, 30)), capacity=6)
    else:
        city = generate("tiny", customers=12, sites=8, capacity=3)
        instance = city.instance().with_model(peers=peers)
    solve(instance, 3, method=cast(MethodName, method), threads=1)


def _figures(result: Result) -> Record:
    names: tuple[str, ...] = (
        "status",
        "objective",
        "bound",
        "popularity",
        "claimed",
        "seconds",
        "unit",
        "before",
    )
    names += study_columns(result)
    return {name: getattr(result, name) for name in names} | {
        "served": result.served if result.has_plan else None,
        "sites": sorted(site["id"] for site in result.rows("sites")),
        "warnings": list(result.warnings),
    }
