"""`prepare`: store what loading works out, so that later questions need not wait for it."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mitlp_opt.city.city import City, Trips
from mitlp_opt.core.control import Control
from mitlp_opt.core.docstrings import described
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.build import build_problem, category_of
from mitlp_opt.demand.existing import existing_of
from mitlp_opt.demand.travel.roads import Roads
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.existing import city_with
from mitlp_opt.instance.load import load
from mitlp_opt.instance.prepared import Prepared
from mitlp_opt.instance.query import merge_query
from mitlp_opt.instance.settings import name_key
from mitlp_opt.planning.load import home_expanded, is_instance_file
from mitlp_opt.problem.goals import GOALS, Median
from mitlp_opt.problem.run import OnProgress, checked_run
from mitlp_opt.problem.store import ColumnStore

_MOST_CATEGORIES = 4  # each adds about a tenth to the file


@described()
def prepare(
    path: str | os.PathLike[str], *, threads: int | None = None, progress: OnProgress | None = None
) -> Path | None:
    """Write one file beside a city's instance file, from which `load` is then many times quicker.

    Args:
        path: The instance file.

    Returns:
        The file written, or None for an instance without roads, which has nothing to prepare.

    Raises:
        InputError: The path is not that of a valid instance file.
    """
    run, file = checked_run(threads=threads, progress=progress), home_expanded(path)
    if not is_instance_file(file):
        raise InputError(f"{file} is not an instance file, and only a city's can be prepared.")
    prepared = Prepared(file, will_write=True)
    instance = load(file, threads=run.threads, progress=progress, prepared=prepared)
    if instance.origin is None:
        return None
    with run.control() as control:
        # The instance's own query may be incomplete, and is only a guess at what will be asked.
        with suppress(InputError):
            _prepare_roads(instance.data, control)
        with instance.origin.parts.memo.pinning():
            for category in _likely_categories(instance.data):
                with suppress(InputError):
                    _prepare_pairs(instance.data, category, control)
        prepared.write(instance.origin.parts, control)
    return prepared.path


def _prepare_roads(data: InstanceData, control: Control) -> None:
    """The hierarchy that the goals in travel use, which depends on the facilities that serve."""
    assert isinstance(data.content, City)
    query = data.query
    if not GOALS[query.goal].is_by_travel:
        query = merge_query(query, goal=Median.name)
    rows = existing_of(data, query, category_of(data, query)).rows
    city = city_with(
        replace(data, content=replace(data.content, trips=Trips.none())), rows, control
    )
    Roads(city).hierarchy(control)


def _likely_categories(data: InstanceData) -> list[str]:
    """For the paper's model: that of the query, and others of which the city's tables know."""
    assert isinstance(data.content, City)
    if GOALS[data.query.goal].is_by_travel:
        return []
    keys = [name_key(data.query.category)] if data.query.category else []
    if data.settings.detour_scale != "observed":  # which would search round every site for each
        keys += [key for key in data.categories if key in data.content.category_keys]
    return list(dict.fromkeys(keys))[:_MOST_CATEGORIES]


def _prepare_pairs(data: InstanceData, category: str, control: Control) -> None:
    """What the paper's model is searched from: the stays, the rivals and the on-route pairs."""
    problem = build_problem(data, merge_query(data.query, k=1, category=category), control)
    if not problem.allocation.is_timed:
        ColumnStore(problem, control)
