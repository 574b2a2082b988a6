"""`export`."""

import os
from pathlib import Path
from typing import Unpack

from mitlp_opt.demand.build import build_problem
from mitlp_opt.methods.mip.export import EXTENSIONS, export_mip, ids_path
from mitlp_opt.methods.registry import method_named
from mitlp_opt.planning.keywords import ModelKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.tables.write import checked_extension


@with_keywords()
def export(
    instance: Source,
    path: str | os.PathLike[str],
    k: int | None = None,
    **keywords: Unpack[ModelKeywords],
) -> Path:
    """Write the problem as a mixed-integer program, for any solver.

    Args:
        path: The file to write, ending in `.lp` or `.mps`.

    Returns:
        The path of the file of ids that is written beside it.

    Raises:
        InputError: The input is invalid, or the problem is too large to write.
    """
    path = Path(path)
    checked_extension(path, EXTENSIONS)
    run = run_from(keywords)
    data = data_of(instance, run)
    query = query_of(data, keywords, k)
    method_named("mip").refuse_unsupported(query)
    with run.control() as control:
        problem = build_problem(data, query, control)
        export_mip(problem, path, control, synthetic=data.synthetic)
    return ids_path(path)
