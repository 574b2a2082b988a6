"""`export`."""

import os
from collections.abc import Sequence
from pathlib import Path

from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.query import merge_query
from mitlp_opt.methods.mip.export import EXTENSIONS, export_mip, ids_path
from mitlp_opt.planning.load import Source, data_of
from mitlp_opt.problem.run import OnProgress, checked_run
from mitlp_opt.tables.write import checked_extension


def export(
    instance: Source,
    path: str | os.PathLike[str],
    k: int | None = None,
    *,
    max_k: int | None = None,
    category: str | None = None,
    serve_all: bool | None = None,
    require: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    budget: float | None = None,
    min_spacing: float | None = None,
    threads: int | None = None,
    progress: OnProgress | None = None,
) -> Path:
    """Write the plain MIP as `.lp` or `.mps`, and return the path of the ids written beside it."""
    path = Path(path)
    checked_extension(path, EXTENSIONS)
    run = checked_run(threads=threads, progress=progress)
    data = data_of(instance, run)
    query = merge_query(
        data.query,
        k=k,
        max_k=max_k,
        category=category,
        serve_all=serve_all,
        require=require,
        exclude=exclude,
        budget=budget,
        min_spacing=min_spacing,
    )
    with run.control() as control:
        problem = build_problem(data, query, control)
        export_mip(problem, path, control, synthetic=data.synthetic)
    return ids_path(path)
