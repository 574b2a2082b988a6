"""`load` and `generate`: the ways to an instance."""

import os
from pathlib import Path
from typing import Any

from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.load import load as load_instance
from mitlp_opt.problem.run import OnProgress, Run, checked_threads
from mitlp_opt.sources.generator.city import GeneratedCity, generate_city

Source = Instance | str | os.PathLike[str]


def load(
    path: str | os.PathLike[str],
    *,
    capacity: int | None = None,
    threads: int | None = None,
    progress: OnProgress | None = None,
) -> Instance:
    """Read an instance file, or an OR-Library or TSPLIB file.

    `capacity` gives every site of an OR-Library or TSPLIB file that capacity.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected an Instance or the path of one, not a {type(path).__name__}")
    threads = checked_threads(threads)
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own fails on an unknown ~name)
    if (extension := file.suffix.lower()) != ".json":
        from mitlp_opt.instance.published import is_published, read_published  # slow to import

        if extension == ".tsp" or is_published(file):
            return read_published(file, capacity=capacity)
    if capacity is not None:
        raise InputError(
            "`capacity` is for OR-Library and TSPLIB files. An instance file gives capacities in "
            "`sites` or `categories`."
        )
    return load_instance(file, threads=threads, progress=progress)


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
