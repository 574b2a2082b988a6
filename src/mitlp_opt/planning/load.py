"""`load` and `generate`: the ways to an instance."""

import os
from pathlib import Path
from typing import Any, Unpack

from mitlp_opt.core.checks import check_keys
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.load import MatrixKeywords, load_matrix
from mitlp_opt.instance.load import load as load_instance
from mitlp_opt.instance.travel_layout import is_osrm_table
from mitlp_opt.problem.run import OnProgress, Run, checked_threads
from mitlp_opt.sources.generator.city import GeneratedCity, generate_city
from mitlp_opt.tables.files import TABLE_KINDS, kind_of

Source = Instance | str | os.PathLike[str]


def load(
    path: str | os.PathLike[str],
    *,
    capacity: int | None = None,
    threads: int | None = None,
    progress: OnProgress | None = None,
    **matrix: Unpack[MatrixKeywords],
) -> Instance:
    """Read an instance file, a travel matrix, or an OR-Library or TSPLIB file.

    `capacity` gives every site of a matrix, or of an OR-Library or TSPLIB file, that capacity. The
    other keywords are for a matrix: `travel_columns`, `travel_unit` and `sites_in` say how to read
    it, and `counts`, `candidates` and `facilities` are tables that go with it, in the `crs`.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected an Instance or the path of one, not a {type(path).__name__}")
    check_keys(matrix, "load", (*MatrixKeywords.__annotations__, "capacity", "threads", "progress"))
    threads = checked_threads(threads)
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own fails on an unknown ~name)
    if _is_matrix(file, bool(matrix)):
        return load_matrix(file, matrix, capacity, progress)
    if matrix:
        raise InputError(
            f"`{next(iter(matrix))}` is for a travel matrix. An instance file has its own tables."
        )
    if (extension := file.suffix.lower()) != ".json":
        from mitlp_opt.instance.published import is_published, read_published  # slow to import

        if extension == ".tsp" or is_published(file):
            return read_published(file, capacity=capacity)
    if capacity is not None:
        raise InputError(
            "`capacity` is for OR-Library and TSPLIB files, and travel matrices. An instance file "
            "gives capacities in `sites` or `categories`."
        )
    return load_instance(file, threads=threads, progress=progress)


def _is_matrix(file: Path, is_described: bool) -> bool:
    """The published formats come as .txt, so such a file is a matrix only if it is said to be."""
    if (kind := kind_of(file.name)) == ".json":
        return is_osrm_table(file)
    return is_described or (kind in TABLE_KINDS and kind != ".txt")


def data_of(source: Source, run: Run) -> InstanceData:
    """The content of an instance, which is loaded first if it is a path."""
    if isinstance(source, Instance):
        return source.data
    return load(source, threads=run.threads, progress=run.progress).data


def generate(
    preset: str = "small", *, seed: int = 0, progress: OnProgress | None = None, **overrides: Any
) -> GeneratedCity:
    """A synthetic city. Its `.instance()` can be solved, and `.write(directory)` stores it."""
    return generate_city(preset, seed=seed, progress=progress, **overrides)
