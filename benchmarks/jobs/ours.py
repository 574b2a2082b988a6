"""mitlp-opt's jobs, through its public calls."""

import functools
import tempfile
import threading
import time

import numpy as np

import mitlp_opt as mo
from benchmarks.jobs.arrays import Arrays
from mitlp_opt.core.jit import watch_compiler

_METHODS = ("exact", "local-search", "kmedoids", "forest", "forest-exact")


def _job(function):
    """Notes it if a kernel had to be compiled, which spoils the timing."""

    @functools.wraps(function)
    def watched(log, **arguments):
        with watch_compiler(lambda: log.note(compiled=True), lambda: None):
            function(log, **arguments)

    return watched


def _load(log, path, capacity=None):
    if not path.endswith(".npz"):
        return mo.load(path, capacity=capacity, threads=log.threads)
    values, capacity, bonus, counts, k, exactly_k, serve_all = Arrays.load(path)
    query = {"k" if exactly_k else "max_k": k, "serve_all": serve_all}
    return mo.Instance.from_matrix(
        values, capacity=capacity, bonus=bonus, counts=counts, query=query
    )


def warm_up(log):
    """Compile the kernels."""
    with tempfile.TemporaryDirectory() as folder:
        city = mo.load(mo.generate("small").write(folder))
    values = mo.Instance.from_matrix([[-1, -2, -4], [-3, -1, -2], [-2, -2, -1]], capacity=2)
    mo.gap(city, methods=_METHODS, time_limit=2)
    mo.gap(values, 2, methods=_METHODS, serve_all=True)


@_job
def generate(log, preset, folder, seed=0):
    city = mo.generate(preset, seed=seed)
    city.write(folder)
    log.note(visits=sum(len(chunk.values) for chunk in city.tables["trips"]["path"].chunks))


@_job
def solve(log, path, capacity=None, good_enough=None, **options):
    """Stops as soon as the objective is `good_enough`, if that is given."""
    instance = _load(log, path, capacity)
    started, stop, bounds = log.seconds, threading.Event(), set()
    log.note(load_seconds=started)

    def follow(progress):
        log.trace(progress.objective, progress.bound)
        bounds.add(progress.bound)
        if None not in (good_enough, progress.objective) and progress.objective >= good_enough:
            stop.set()

    result = mo.solve(instance, threads=log.threads, progress=follow, stop=stop, **options)
    log.note(solve_seconds=log.seconds - started, status=result.status)
    log.trace(result.objective, result.bound)
    log.note(least_bound=min(bounds - {None}, default=None))


@_job
def solve_spaced(log, path, required, **options):
    """Requires a seeded choice of nodes where trips start, each `min_spacing` from the others."""
    instance = _load(log, path)
    log.note(load_seconds=(started := log.seconds))
    sites, city, chosen = instance.data.sites, instance.data.content, []
    starts = np.flatnonzero(np.isin(city.site_node, city.trips.node[city.trips.start[:-1]]))
    for site in np.random.default_rng(0).permutation(starts):
        apart = np.hypot(*(sites.xy[chosen] - sites.xy[site]).T) >= options["min_spacing"]
        if len(chosen) < required and apart.all():
            chosen.append(site)
    result = mo.solve(instance, require=sites.ids[chosen], threads=log.threads, **options)
    log.note(solve_seconds=log.seconds - started, status=result.status)
    log.trace(result.objective, result.bound)


@_job
def solve_each(log, paths):
    """Prove the optimum of several problems, given by name, in one process."""
    answers = {}
    for name, path in paths.items():
        started = log.seconds
        result = mo.solve(_load(log, path), threads=log.threads)
        seconds = log.seconds - started
        answers[name] = {"objective": result.objective, "bound": result.bound, "seconds": seconds}
        log.note(answers=answers)


@_job
def gap(log, path, time_limit):
    found = mo.gap(path, methods=_METHODS, time_limit=time_limit, threads=log.threads)
    log.note(rows=found.to_dict()["rows"])


@_job
def heuristic(log, path, **options):
    result = mo.solve(_load(log, path), threads=log.threads, **options)
    log.note(objective=result.objective, served=result.served, solve_seconds=result.seconds)


@_job
def forest(log, path, category, ks):
    instance = _load(log, path)
    built = mo.build_forest(instance, category=category, threads=log.threads)
    log.note(built=log.seconds)
    picks = []
    for k in ks:
        started = time.perf_counter()
        built.pick(k)
        picks.append(1000 * (time.perf_counter() - started))
    log.note(pick_ms=max(picks))
    for k in ks:
        result = mo.query_forest(built, instance, k, threads=log.threads)
        log.note(**{f"objective_{k}": result.objective})


@_job
def center_each(log, paths):
    """The p-center problems of p-median files, given by name, in one process."""
    from benchmarks.jobs.matrices import arrays_of

    answers = {}
    for name, path in paths.items():
        started, problem = log.seconds, arrays_of(mo.load(path))
        instance = mo.Instance.from_travel(-problem.values)
        result = mo.solve(instance, problem.k, goal="center", threads=log.threads)
        seconds = log.seconds - started
        answers[name] = {"objective": -result.objective, "bound": -result.bound, "seconds": seconds}
        log.note(answers=answers)


@_job
def cover(log, path, within, k, time_limit):
    """`coverage` of a TSPLIB file's points by `k` of them, or with no `k`, `fewest`."""
    from benchmarks.jobs.covering import distances

    goal, sign = ("fewest", -1) if k is None else ("coverage", 1)
    travel = distances(path)
    travel[travel > within] = np.nan
    instance = mo.Instance.from_travel(travel)
    log.note(load_seconds=log.seconds)

    def follow(found):
        log.trace(*(it and sign * it for it in (found.objective, found.bound)))

    limits = {"time_limit": max(1, time_limit - log.seconds), "threads": log.threads}
    result = mo.solve(instance, k, goal=goal, within=within, progress=follow, **limits)
    follow(result)
