"""`floor` and `quota`, as a problem holds them."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Indices, offsets
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.data import InstanceData, StraightLines
from mitlp_opt.instance.groups import customer_groups, groups_in, no_such_column, own_column
from mitlp_opt.instance.query import Query
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.problem import SPLIT, Problem
from mitlp_opt.problem.rows import Row, Wording
from mitlp_opt.tables.ids import as_text

_MOST_FLOORS = 10_000


def check_groups(data: InstanceData, query: Query) -> None:
    if query.by is not None:
        customer_groups(data, query.by)
    if query.floor is not None and (query.by is None or query.within is None):
        what = "`by`, the column that names the groups" if query.by is None else "`within`"
        raise InputError(f"`floor` needs {what}.")


def with_floors(problem: Problem, data: InstanceData, query: Query) -> Problem:
    if query.floor is None or query.by is None:
        return problem
    if problem.allocation is not SPLIT:
        raise InputError(f"`floor` cannot be combined with {problem.allocation.words}.")
    group, names = customer_groups(data, query.by)
    if len(names) > _MOST_FLOORS:
        raise InputError(
            f"`floor` takes at most {_MOST_FLOORS:,} groups, and {query.by!r} has {len(names):,}."
        )
    group = group if problem.customer_rows is None else group[problem.customer_rows]
    people = np.bincount(group, problem.counts, len(names)).astype(np.int64)
    return replace(problem, allocation=Floors(query.floor, group, names, people))


def quota_rows(data: InstanceData, query: Query, facilities: Indices) -> tuple[Row, ...]:
    """Over the candidates and then those facilities. A value that cannot bind has no row."""
    rows = []
    for column, low, high in query.quota:
        cells, is_private = _site_cells(data, column, facilities)
        group, names = groups_in(cells)
        members, first = np.argsort(group, kind="stable"), offsets(np.bincount(group))
        most = math.inf if high is None else high
        for number, name in enumerate(names):
            sites = members[first[number] : first[number + 1]].astype(np.int32)
            if name is not None and (low or len(sites) > most):
                which = f"in one {column}" if is_private else f"in {column} {name!r}"
                wording = Wording("the quota", "keeps the quota", f"{which} count")
                rows.append(Row("quota", sites, np.ones(len(sites)), low, most, wording=wording))
    return tuple(rows)


def _site_cells(
    data: InstanceData, column: str, facilities: Indices
) -> tuple[pa.ChunkedArray, bool]:
    """Also whether some of them are said of single people."""
    tables = [data.sites, *([data.existing.sites.take(facilities)] if data.existing else [])]
    found, is_private = [own_column(it.others, column) for it in tables], False
    are_points = isinstance(data.content, StraightLines) and data.content.are_candidates
    if are_points and (theirs := own_column(data.customers.others, column)) is not None:
        # A site that is one person's home has no columns of its own, which reports would show.
        known = dict(zip(data.customers.ids, as_text(theirs).to_pylist(), strict=True))
        for at, (sites, cells) in enumerate(zip(tables, found, strict=True)):
            own = [None] * len(sites.ids) if cells is None else as_text(cells).to_pylist()
            if not at or cells is not None:
                whole = [cell or known.get(it) for it, cell in zip(sites.ids, own, strict=True)]
                found[at] = pa.chunked_array([whole], pa.large_string())
                is_private |= whole != own
    if all(cells is None for cells in found):
        headers = (header for sites in tables for header in sites.others)
        raise InputError(no_such_column("quota", column, "sites", headers))
    parts = (
        [pa.nulls(len(sites.ids), pa.large_string())] if cells is None else as_text(cells).chunks
        for sites, cells in zip(tables, found, strict=True)
    )
    return pa.chunked_array([it for part in parts for it in part], pa.large_string()), is_private


def uncounted_facilities(data: InstanceData, query: Query, facilities: Indices) -> list[Finding]:
    others = data.existing.sites.others if data.existing and len(facilities) else None
    return [
        Finding(
            "facilities_outside_quota",
            "`quota`: the facilities have no column {column!r}, so none of them is counted.",
            "The quota does not count the existing facilities.",
            private={"column": it.column},
        )
        for it in query.quota
        if others is not None and own_column(others, it.column) is None
    ]
