"""`build_forest` and `query_forest`."""

import math
import os
import threading
from collections.abc import Sequence
from functools import partial

from mitlp_opt.api.defaults import FOREST_METHODS
from mitlp_opt.api.loading import Source, data_of
from mitlp_opt.api.result import Result
from mitlp_opt.api.run import OnProgress, checked_run, checked_switches
from mitlp_opt.api.saved_forest import Forest, Origin, load_forest
from mitlp_opt.api.solving import solve_query
from mitlp_opt.errors import InputError
from mitlp_opt.forest import build
from mitlp_opt.forest.fingerprint import differences, fingerprint
from mitlp_opt.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.instance.query import merge_query
from mitlp_opt.model.build import build_problem, category_of


def build_forest(
    instance: Source,
    *,
    exact: bool = False,
    category: str | None = None,
    serve_all: bool | None = None,
    exclude: Sequence[str] | None = None,
    leaves: str | None = None,
    merges: str | None = None,
    pairing: str | None = None,
    rank_by: str | None = None,
    threads: int | None = None,
    progress: OnProgress | None = None,
) -> Forest:
    """Build the forest of the method `forest`, or with `exact` that of `forest-exact`."""
    switches = checked_switches(
        FOREST_METHODS, leaves=leaves, merges=merges, pairing=pairing, rank_by=rank_by
    )
    run = checked_run(threads=threads, progress=progress)
    data = data_of(instance, run)
    given = {"category": category, "serve_all": serve_all, "exclude": exclude}
    # A forest does not depend on k or on rules for the choice of sites, but a problem needs a k.
    query = merge_query(data.query, k=1, require=(), budget=math.inf, min_spacing=0, **given)
    with run.control() as control:
        problem = build_problem(data, query, control)
        trees = build.build_forest(problem, control, exact=exact, switches=switches)
        seconds = control.seconds
    kind = category_of(data, query)
    origin = Origin(
        instance=data.name,
        synthetic=data.synthetic,
        category=kind.name if kind else None,
        seconds=seconds,
        overrides={name: getattr(query, name) for name in given if given[name] is not None},
        fingerprint=fingerprint(data, query),
    )
    return Forest(origin, trees)


def query_forest(
    forest: Forest | str | os.PathLike[str],
    instance: Source,
    k: int | None = None,
    *,
    pick: str | None = None,
    assign: str | None = None,
    threads: int | None = None,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """The forest's plan for k. `instance` must be the one that it was built from."""
    asked = checked_switches(FOREST_METHODS, pick=pick, assign=assign)
    if not isinstance(forest, Forest):
        forest = load_forest(forest)
    switches = asked.over(forest.structure.switches)
    run = checked_run(threads=threads, switches=switches, progress=progress, stop=stop)
    data = data_of(instance, run)
    query = merge_query(data.query, **{**forest.origin.overrides, "k": k})
    if changes := differences(forest.origin.fingerprint, fingerprint(data, query)):
        raise InputError(
            f"The forest was built from another instance or query: {'; '.join(changes)}. "
            "Build it again."
        )
    solve = solve_forest_exact if forest.structure.exact else solve_forest
    return solve_query(data, query, forest.method, partial(solve, forest=forest.structure), run)
