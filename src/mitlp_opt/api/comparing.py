"""`gap`."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import cast

from mitlp_opt.api.comparison import Comparison
from mitlp_opt.api.contest import Contest
from mitlp_opt.api.defaults import GAP, METHODS, PROVING_METHODS, TIME_LIMIT
from mitlp_opt.api.loading import Source, data_of
from mitlp_opt.api.run import OnProgress, checked_method, checked_run, checked_switches
from mitlp_opt.errors import InputError
from mitlp_opt.instance.query import merge_query
from mitlp_opt.runtime.control import Stopped
from mitlp_opt.solvers.mip.solver_names import find_solver


def gap(
    instances: Source | Sequence[Source],
    k: int | Iterable[int] | None = None,
    *,
    methods: Sequence[str] | None = None,
    max_k: int | None = None,
    category: str | None = None,
    serve_all: bool | None = None,
    require: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    budget: float | None = None,
    min_spacing: float | None = None,
    time_limit: float | None = TIME_LIMIT,
    gap: float = GAP,
    seed: int = 0,
    threads: int | None = None,
    solver: str = "highs",
    leaves: str | None = None,
    merges: str | None = None,
    pairing: str | None = None,
    rank_by: str | None = None,
    pick: str | None = None,
    assign: str | None = None,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Comparison:
    """Run the methods on each instance at each k, and hold each against the best bound.

    By default every method runs, and one that refuses is skipped with a warning. `exact` joins
    any `methods` that give no bound. `time_limit` is for each method at each k. A switch applies
    to the methods that have it.
    """
    names = _checked_methods(methods)
    switches = checked_switches(
        names,
        leaves=leaves,
        merges=merges,
        pairing=pairing,
        rank_by=rank_by,
        pick=pick,
        assign=assign,
    )
    run = checked_run(
        time_limit=time_limit,
        gap=gap,
        seed=seed,
        threads=threads,
        solver=solver,
        switches=switches,
        progress=progress,
        stop=stop,
    )
    if "mip" in names:
        find_solver(solver)
    is_list = isinstance(instances, Iterable) and not isinstance(instances, str)
    sources = list(cast(Iterable[Source], instances)) if is_list else [cast(Source, instances)]
    sizes = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    if not sources or not sizes:
        raise InputError("gap needs at least one instance and one k")
    rows, warnings = [], []
    for source in sources:
        if run.stop.is_set():
            break
        data = data_of(source, run)
        queries = [
            merge_query(
                data.query,
                k=size,
                max_k=max_k,
                category=category,
                serve_all=serve_all,
                require=require,
                exclude=exclude,
                budget=budget,
                min_spacing=min_spacing,
            )
            for size in sizes
        ]
        contest = Contest(data, names, strict=methods is not None, run=run)
        with suppress(Stopped):
            contest.hold(list(dict.fromkeys(queries)))
        rows += contest.rows
        warnings += contest.warnings
    if run.stop.is_set():
        warnings.append("Stopped on request: the last row may be cut short, and others missing.")
    return Comparison(tuple(rows), tuple(warnings))


def _checked_methods(methods: Sequence[str] | None) -> list[str]:
    if methods is None:
        return list(METHODS)
    given = [methods] if isinstance(methods, str) else methods
    names = list(dict.fromkeys(map(checked_method, given)))
    return names if set(names) & set(PROVING_METHODS) else ["exact", *names]
