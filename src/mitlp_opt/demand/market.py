"""A market as a problem holds it: whose the facilities are, and how strongly each site attracts."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import UNLIMITED, Columns, Floats, Indices, Mask, Texts, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few, suggest
from mitlp_opt.instance.data import FROM_CATEGORY, InstanceData, Sites, TravelTable
from mitlp_opt.instance.groups import groups_in, own_column
from mitlp_opt.instance.limits import bays_of, capacity_of, without_sizes
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category, name_key
from mitlp_opt.problem.columns import ColumnSource, DetailedColumns, WrappedSource
from mitlp_opt.problem.goals.market import MarketShare
from mitlp_opt.problem.market import NO_PULL, Market, Pulls
from mitlp_opt.problem.problem import SPLIT, Problem
from mitlp_opt.tables.numbers import read_flags, read_numbers
from mitlp_opt.tables.table import Table, header_key

_GREAT_LOGARITHM = 1e4  # beyond it, adding an attraction or a second pull would lose digits


class _Shifted(WrappedSource):
    """Each customer's values are measured from their own zero, which changes no share."""

    def __init__(self, source: ColumnSource, zero: Floats) -> None:
        super().__init__(source)
        self._zero = zero

    def values(self, sites: Indices) -> Columns:
        return self._shifted(super().values(sites))

    def details(self, sites: Indices) -> DetailedColumns:
        details = super().details(sites)
        return details._replace(columns=self._shifted(details.columns))

    def _shifted(self, columns: Columns) -> Columns:
        return columns._replace(value=columns.value - self._zero[columns.customer])


class _Listed(Table):
    """Sites as loading left them. Their rows are sorted, so a message names them by id."""

    ids: Texts

    def row_name(self, row: int) -> str:
        return repr(self.ids[row])


def _read(
    sites: Sites, label: str, column: str, read: Callable[[Table, str], NDArray[Any]]
) -> NDArray[Any]:
    cells = own_column(sites.others, column)
    table = _Listed(label, len(sites.ids), {} if cells is None else {column: cells})
    table.ids = sites.ids
    return read(table, column)


def _facilities(data: InstanceData, rows: Indices) -> Sites:
    return (data.existing.sites if data.existing else data.sites).take(rows)


def _attractions(data: InstanceData, rows: Indices) -> Floats:
    """Of the candidates and then those facilities, with NaN for a blank."""
    tables = {"sites": data.sites, "facilities": _facilities(data, rows)}

    def read(table: Table, column: str) -> Floats:
        return read_numbers(table, column, np.nan, least=0)

    return np.concatenate([_read(it, name, "attraction", read) for name, it in tables.items()])


def _brands(facilities: Sites) -> Texts:
    """Each in its commonest spelling, with "" for none."""
    if (cells := own_column(facilities.others, "brand")) is None or not len(cells):
        return np.full(len(facilities.ids), "", object)
    groups = groups_in(cells)
    return np.array([it or "" for it in groups.names], object)[groups.of]


def rivals_among(data: InstanceData, query: Query, rows: Indices) -> Mask:
    """Which of those facilities are not ours. Under other goals, none is."""
    if not query.kind.has_rivals:
        return np.zeros(len(rows), np.bool_)
    facilities = _facilities(data, rows)
    is_own = _read(facilities, "facilities", "own", read_flags)
    if query.own is not None and query.existing:
        brands = _brands(facilities)
        is_named = np.array([name_key(it) == name_key(query.own) for it in brands], np.bool_)
        if not is_named.any():
            known = sorted(set(brands) - {""})
            hint = f" They have {first_few([*map(repr, known)], most=8)}." if known else ""
            hint = suggest(query.own, known) or hint or " They have no column `brand`."
            raise InputError(f"own: no facility has the brand {query.own!r}.{hint}")
        is_own = is_own | is_named
    return np.asarray(~is_own)


def without_limits(data: InstanceData, query: Query, category: Category | None) -> InstanceData:
    """Under `market`, what a list of facilities says of their sizes only describes them.

    A limit on the new sites would be part of the question, so that is refused.
    """
    if not query.kind.has_rivals:
        return data
    refusal = f"The goal `{query.goal}` cannot be combined with"
    if query.serve_all or query.total_bays is not None:
        raise InputError(f"{refusal} `{'serve_all' if query.serve_all else 'total_bays'}`.")
    has_bays = bays_of(data.sites, category).has_limits
    if has_bays or (capacity_of(data.sites, category) < UNLIMITED).any():
        raise InputError(
            f"{refusal} {'bays or opening hours' if has_bays else 'capacities'}, so leave them "
            'aside with --capacity none, or load(..., capacity="none").'
        )
    existing = data.existing and replace(data.existing, sites=without_sizes(data.existing.sites))
    return replace(data, existing=existing)


def market_warnings(data: InstanceData, query: Query, rows: Indices) -> list[Finding]:
    if not query.kind.has_rivals:
        return []
    found, facilities = [], _facilities(data, rows)
    is_limited = (facilities.capacity != FROM_CATEGORY) & (facilities.capacity < UNLIMITED)
    if facilities.bays is not None or is_limited.any():
        found.append(
            Finding(
                "limits_in_a_market",
                "The facilities' capacities, bays and opening hours play no part in a market."
                " To let size draw people, give it as the column `attraction`.",
                "The facilities' capacities, bays and opening hours play no part in a market.",
            )
        )

    def which(is_meant: Mask) -> str:
        new = len(data.sites.ids)
        sizes = {"candidate": is_meant[:new].sum(), "facility": is_meant[new:].sum()}
        return " and ".join(counted(int(n), noun) for noun, n in sizes.items() if n)

    is_blank = np.isnan(attraction := _attractions(data, rows))
    if is_blank.any() and not is_blank.all():
        found.append(
            Finding(
                "blank_attraction",
                "No attraction is given for {which}. There it is taken as 1, beside a median of "
                "{median:,.4g} for the others.",
                which=which(is_blank),
                median=float(np.nanmedian(attraction)),
            )
        )
    if (attraction == 0).any():
        found.append(
            Finding(
                "zero_attraction",
                "The attraction is 0 for {which}, so nobody goes there.",
                which=which(attraction == 0),
            )
        )
    is_rival = rivals_among(data, query, rows)
    if alike := _spelt_like(query.own, _brands(facilities)[is_rival]):
        found.append(
            Finding(
                "rival_like_our_brand",
                "Facilities of {brands} count as rivals of {own!r}."
                " If they are ours, say yes in their column `own`.",
                "Facilities of {brands} count as rivals of {own!r}.",
                brands=first_few([*map(repr, alike)]),
                own=query.own,
            )
        )
    if not is_rival.any() and query.outside is None:
        found.append(
            Finding(
                "no_rivals",
                "There is no rival, so everyone with a site in reach chooses us."
                " List rivals as facilities, or give `outside`.",
                "There is no rival, so everyone with a site in reach chooses us.",
            )
        )
    return found


def _spelt_like(own: str | None, brands: Texts) -> list[str]:
    """Such as "Acorn Express" or "A-corn", beside "Acorn"."""
    ours, keys = header_key(own or ""), {it: header_key(it) for it in sorted(set(brands))}
    return [
        it for it, key in keys.items() if ours and key and (ours in key or ours.startswith(key))
    ]


def with_market(
    problem: Problem, data: InstanceData, query: Query, rows: Indices, control: Control
) -> Problem:
    if not isinstance(goal := problem.goal, MarketShare):
        return problem
    if problem.allocation is not SPLIT:
        raise InputError(
            f"The goal `{goal.name}` cannot be combined with {problem.allocation.words}."
        )
    table = data.content if isinstance(data.content, TravelTable) else None
    if table and goal.least_travel == 0 and not table.columns.value.all():
        raise InputError(
            "Some travel is 0, which would pull without limit, and nothing says what its unit is. "
            "Give `min_travel` (--min-travel), the travel that any shorter one counts as."
        )
    with np.errstate(divide="ignore"):
        lift = np.log(np.nan_to_num(_attractions(data, rows), nan=1.0))
    new = len(data.sites.ids)
    is_rival = np.append(np.zeros(new, np.bool_), rivals_among(data, query, rows))
    nowhere = NO_PULL if goal.outside is None else goal.pair_values(np.array([goal.outside]))[0]
    source, outside = problem.source, np.full(len(problem.counts), nowhere)

    def rivalry() -> Floats:
        control.report("measuring the rivals' pulls")
        began, pulls = (
            control.seconds,
            Pulls.of(source, lift, where(is_rival), len(outside), control),
        )
        control.reserve("rivals", control.seconds - began)  # the result tells what each loses
        return np.asarray(np.logaddexp(pulls.total, outside))

    zero = np.nan_to_num(theirs := rivalry(), neginf=0.0)
    if np.abs(zero).max(initial=0) > _GREAT_LOGARITHM:
        source, outside = _Shifted(source, zero), outside - zero
        theirs = rivalry()
    place, who = _places(data), problem.customer_rows
    place = place if place is None or who is None else place[who]
    brand = np.append(np.full(new, "", object), _brands(_facilities(data, rows)))
    market = Market(lift, is_rival, brand, outside, theirs, place)
    limits = [it for it in problem.rows if it.name != "quota"]
    for row in (it for it in problem.rows if it.name == "quota"):  # which is a limit on ours
        if (is_ours := ~is_rival[row.sites]).any():
            limits.append(row._replace(sites=row.sites[is_ours], use=row.use[is_ours]))
    return replace(problem, allocation=market, source=source, rows=tuple(limits))


def _places(data: InstanceData) -> Floats | None:
    """Each customer's point, or both ends of one of their trips."""
    content = data.content
    if not isinstance(content, City):
        xy = getattr(content, "xy", None)
        return None if xy is None else np.nan_to_num(xy)
    if content.points is not None:
        return content.points.xy
    trips, ends = content.trips, np.zeros((len(data.customers.ids), 4))
    first, last = trips.node[trips.start[:-1]], trips.node[trips.start[1:] - 1]
    ends[trips.customer] = np.hstack([content.xy[first], content.xy[last]])
    return ends
