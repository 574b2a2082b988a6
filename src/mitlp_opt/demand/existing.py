"""The existing facilities that serve customers under a query."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Texts
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import plain_text
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.existing import Serving, serving
from mitlp_opt.instance.limits import capacity_of
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.goals import GOALS


class Existing(NamedTuple):
    """In the order in which they follow the candidates in a problem."""

    rows: Indices  # among the instance's facilities
    ids: Texts
    capacity: Counts  # their own, or else the category's
    xy: Floats  # NaN, like `position`, where a table of travel gives none
    position: Mapping[str, Floats]  # with the keys of the candidates' own
    warnings: tuple[Finding, ...]


def of_candidates(data: InstanceData, names: tuple[str, ...]) -> tuple[str, ...]:
    """Those of a query's `require` or `exclude` that are not facilities."""
    facilities = set(map(plain_text, data.existing.sites.ids)) if names and data.existing else ()
    return tuple(name for name in names if plain_text(name) not in facilities)


def existing_of(data: InstanceData, query: Query, category: Category | None) -> Existing:
    """None serve in the paper's model, or with `existing: false`."""
    do_serve = GOALS[query.goal].is_by_travel and query.existing
    rows, warnings = serving(data, category) if do_serve else Serving(np.empty(0, np.int32))
    sites = (data.existing.sites if data.existing else data.sites).take(rows)
    xy = np.full((len(rows), 2), np.nan) if sites.xy is None else sites.xy
    unknown = np.full(len(rows), np.nan)
    position = {axis: sites.position.get(axis, unknown) for axis in data.sites.position}
    capacity = capacity_of(sites, category, exist=True) if len(rows) else sites.capacity
    return Existing(rows, sites.ids, capacity, xy, position, warnings)
