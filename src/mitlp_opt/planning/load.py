"""`load` and `generate`: the ways to an instance."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

from mitlp_opt.core.checks import check_keys
from mitlp_opt.core.docstrings import described
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.named_sites import with_site_ids
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.limits import without_any_limits
from mitlp_opt.instance.load import MatrixKeywords, load_table
from mitlp_opt.instance.load import load as load_instance
from mitlp_opt.instance.points_or_matrix import is_layer
from mitlp_opt.instance.query import Query, query_from
from mitlp_opt.instance.router_answers import is_router_answer
from mitlp_opt.problem.run import OnProgress, Run, checked_threads
from mitlp_opt.tables.files import TABLE_KINDS, kind_of

if TYPE_CHECKING:
    import pandas as pd

    from mitlp_opt.sources.generator.city import GeneratedCity
    from mitlp_opt.sources.generator.presets import PresetName
    from mitlp_opt.sources.importing.importer import ImportedCity

Source: TypeAlias = (
    "Instance | ImportedCity | GeneratedCity | str | os.PathLike[str] | pd.DataFrame"
)


@described()
def load(
    path: "str | os.PathLike[str] | pd.DataFrame",
    *,
    capacity: int | Literal["none"] | None = None,
    sites_file: str | os.PathLike[str] | None = None,
    facilities_file: str | os.PathLike[str] | None = None,
    columns: Mapping[str, Mapping[str, str]] | None = None,
    layers: Mapping[str, str] | None = None,
    threads: int | None = None,
    progress: OnProgress | None = None,
    **matrix: Unpack[MatrixKeywords],
) -> Instance:
    """Read an instance file, a table of points, a travel matrix, or an OR-Library or TSPLIB file.

    What `prepare` has stored is used where it still holds. Nothing is written.

    Args:
        path: The file, which may be a GeoTIFF of people, or a DataFrame of points. Between points,
            travel is in straight lines.
        counts: For a matrix, a table of the customers' `id` and `count`: the demand weights.
        candidates: For a matrix or points, a table of the sites, with any capacity or cost.
        facilities: For a matrix or points, a table of the sites that exist already.
        capacity: The capacity of each site, beside a matrix or points, that has none of its own,
            or of every site of an OR-Library or TSPLIB file. With any kind of file, "none" takes
            off all capacities, least loads, bays and opening hours.
        min_load: For a matrix or points, the least load of each site that has none of its own.
        sites_file: A table of candidates, in place of that of an instance file.
        facilities_file: A table of existing facilities, in place of that of an instance file.

    Returns:
        The instance, which can be solved any number of times.

    Raises:
        InputError: A file cannot be read or is invalid, or a keyword is not for its kind.
    """
    if not isinstance(path, str | os.PathLike) and not is_frame(path):
        raise InputError(f"expected an Instance or the path of one, not a {type(path).__name__}")
    if capacity == "none":
        files = {"sites_file": sites_file, "facilities_file": facilities_file}
        how: dict[str, Any] = {"columns": columns, "layers": layers, "progress": progress, **files}
        instance = load(path, threads=threads, **how, **matrix)
        instance.data = without_any_limits(instance.data)
        return instance
    own = ("capacity", "sites_file", "facilities_file", "columns", "layers", "threads", "progress")
    check_keys(matrix, "load", (*MatrixKeywords.__annotations__, *own))
    given = {name: it for name, it in matrix.items() if it is not None}
    threads = checked_threads(threads)
    file = home_expanded(path) if isinstance(path, str | os.PathLike) else path
    others = {"sites": sites_file, "facilities": facilities_file}
    tables = {name: home_expanded(it) for name, it in others.items() if it is not None}
    if tables and not (isinstance(file, Path) and is_instance_file(file)):
        raise InputError(
            f"`{next(iter(tables))}_file` is for an instance file. A travel matrix or a table of "
            "points takes `candidates` and `facilities`."
        )
    if not isinstance(file, Path) or _is_table(file, bool(given or columns)):
        return load_table(file, {**given, "columns": columns, "layers": layers}, capacity, progress)
    if given:
        raise InputError(
            f"`{next(iter(given))}` is for a travel matrix or a table of points. An instance file "
            "has its own tables and settings."
        )
    if _is_published(file):
        from mitlp_opt.instance.published import read_published

        return read_published(file, capacity=capacity)
    if capacity is not None:
        raise InputError(
            "`capacity` is for OR-Library and TSPLIB files, and travel matrices. An instance file "
            "gives capacities in `sites` or `categories`."
        )
    return load_instance(
        file, threads=threads, progress=progress, tables=tables, columns=columns, layers=layers
    )


def is_frame(source: object) -> bool:
    """Without importing pandas, which is slow."""
    return hasattr(source, "iloc") and hasattr(source, "columns")


def home_expanded(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, not a {type(path).__name__}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own fails on an unknown ~name)


def is_instance_file(file: Path) -> bool:
    return not _is_table(file, False) and not _is_published(file)


def _is_published(file: Path) -> bool:
    if (extension := file.suffix.lower()) == ".json":
        return False
    from mitlp_opt.instance.published import is_published  # slow to import

    return extension == ".tsp" or is_published(file)


def _is_table(file: Path, is_described: bool) -> bool:
    """The published formats come as .txt, so such a file is a table only if it is said to be."""
    if is_layer(file):
        return True
    if (kind := kind_of(file.name)) == ".json":
        return is_router_answer(file)
    return is_described or (kind in TABLE_KINDS and kind != ".txt")


def as_instance(source: Source, run: Run) -> Instance:
    """It is loaded first if it is a path, and taken from a city that was imported or generated."""
    given: Any = source
    if callable(getattr(given, "instance", None)):  # their classes are slow to import
        given = given.instance()
    if isinstance(given, Instance):
        return given
    return load(given, threads=run.threads, progress=run.progress)


def data_of(source: Source, run: Run) -> InstanceData:
    return as_instance(source, run).data


def query_of(
    data: InstanceData, keywords: Mapping[str, Any], k: object = None, usual: Query | None = None
) -> Query:
    """That of a call, with its sites as ids. The `usual` one is by default the instance's own."""
    return with_site_ids(data, query_from(usual or data.query, keywords, k))


@described()
def generate(
    preset: "PresetName" = "small",
    *,
    seed: int = 0,
    progress: OnProgress | None = None,
    **overrides: Any,
) -> "GeneratedCity":
    """Make a synthetic city, with roads, trips, friendships and existing facilities.

    Args:
        preset: The city's size and shape.
        overrides: Values in place of the preset's, such as `nodes`, `customers`, `sites`,
            `capacity` or `k`.

    Returns:
        The city. Its `.instance()` can be solved, and `.write(folder)` stores it.

    Raises:
        InputError: The preset or an override is unknown, or the sizes do not fit together.
    """
    from mitlp_opt.sources.generator.city import generate_city  # slow to import

    return generate_city(preset, seed=seed, progress=progress, **overrides)
