"""Capacities, least loads, bays and opening hours: as given, and as they hold for each site."""

import math
import re
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.data import FROM_CATEGORY, BayColumns, InstanceData, Sites
from mitlp_opt.instance.settings import Category
from mitlp_opt.tables.ids import read_labels
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.table import Table
from mitlp_opt.tables.times import clock_minutes

MOST_BAYS = 1_000_000
NOT_OPENING_HOURS = 'is not a span of hours. Write it as "07:00-22:00", or "24/7".'
_NO_CATEGORY = Category("")


class SiteBays(NamedTuple):
    """By site, as in `problem.bays.Bays`. Where bays are not limited the counts are UNLIMITED."""

    built: Counts
    least: Counts
    most: Counts
    bay_cost: Floats
    hours: Floats  # NaN where neither the site nor its category gives them
    open: Floats  # as `BayColumns.open`, and NaN for a site that never closes

    @property
    def has_limits(self) -> bool:
        """Whether it matters when customers come."""
        return bool((self.most < UNLIMITED).any() or not np.isnan(self.open).all())


def opening_hours(text: str) -> tuple[float, float] | None:
    """The minutes of opening and closing, or None for no span. 22:00-06:00 is a night."""
    if text.strip() == "24/7":
        return 0.0, DAY
    ends = re.split(r"\s*(?:[-\u2010-\u2015]|\bto\b)\s*", text.strip())
    if len(ends) != 2:
        return None
    opens, closes = clock_minutes(pa.chunked_array([ends])).tolist()
    if math.isnan(opens + closes):
        return None
    return opens, closes if closes > opens else closes + DAY


def read_min_loads(table: Table, rows: Counts) -> Counts | None:
    least = read_whole_numbers(table, "min_load", FROM_CATEGORY, least=0)
    if (least == FROM_CATEGORY).all():
        return None
    is_above = least > read_numbers(table, "capacity", np.inf)
    table.refuse(is_above, "min_load", "is above the row's capacity.")
    return least[rows]


def min_load_of(sites: Sites, category: Category | None) -> Counts:
    """Each site's own, or else its category's."""
    usual = np.full(len(sites.ids), (category or _NO_CATEGORY).min_load or 0)
    own = usual if sites.min_load is None else sites.min_load
    return np.where(own == FROM_CATEGORY, usual, own)


def read_bay_columns(table: Table, rows: Counts, warnings: list[Finding]) -> BayColumns | None:
    """For those rows. `ports` and `plugs` are read as bays."""
    counts = {name: _bay_counts(table, name) for name in ("bays", "min_bays", "max_bays")}
    for other in ("ports", "plugs"):
        if other in table:
            given = counts["bays"]
            counts["bays"] = np.where(np.isnan(given), _bay_counts(table, other), given)
    for name in ("bays", "min_bays"):
        table.refuse(counts[name] > counts["max_bays"], "max_bays", f"is below the row's {name}.")
    cost = read_numbers(table, "bay_cost", np.nan, least=0)
    hours, spans = _read_hours(table, warnings), _read_open(table, warnings)
    columns = BayColumns(*(it[rows] for it in (*counts.values(), cost, hours, spans)))
    return None if all(np.isnan(it).all() for it in columns) else columns


def _bay_counts(table: Table, column: str) -> Floats:
    bays = read_numbers(table, column, np.nan, least=0)
    table.refuse(bays > np.floor(bays), column, "is not a whole number.")
    table.refuse(bays > MOST_BAYS, column, f"is above {MOST_BAYS:,}.")
    return bays


def _read_hours(table: Table, warnings: list[Finding]) -> Floats:
    if "hours" in table and not any(_is_number(it) for it in read_labels(table, "hours")[1]):
        _note_other_use(table, "hours", "numbers", warnings)
        return np.full(table.rows, np.nan)
    hours = read_numbers(table, "hours", np.nan)
    table.refuse(hours <= 0, "hours", "is not above 0.")
    return hours


def _is_number(text: str) -> bool:
    return re.fullmatch(r"-?[\d.,]+", text) is not None


def _read_open(table: Table, warnings: list[Finding]) -> Floats:
    if "open" not in table:
        return np.full((table.rows, 2), np.nan)
    place, labels = read_labels(table, "open")
    if not any(re.search(r"\d.*(\D.*\d|:)", label) for label in labels):
        _note_other_use(table, "open", "opening hours", warnings)
        return np.full((table.rows, 2), np.nan)
    spans = np.array([opening_hours(label) or (np.nan, np.nan) for label in labels])[place]
    table.refuse(np.isnan(spans[:, 0]) & table.filled("open"), "open", NOT_OPENING_HOURS)
    return np.asarray(spans, np.float64)


def _note_other_use(table: Table, column: str, expected: str, warnings: list[Finding]) -> None:
    """Lists of places often have such a column for something else, such as `open` for yes or no."""
    if table.filled(column).any():
        warnings.append(
            Finding(
                "column_of_other_use",
                "{label}: column {column!r} is ignored, as it holds no {expected}.",
                "A column of the data was not used, as it holds no {expected}.",
                column=column,
                expected=expected,
                private={"label": table.label},
            )
        )


def mentions_bays(sites: Sites, category: Category | None) -> bool:
    """If not, `bays_of` has no limits, and need not be worked out for every site."""
    kind = category or _NO_CATEGORY
    figures = sites.bays, kind.bays, kind.min_bays, kind.max_bays, kind.open
    return any(it is not None for it in figures)


def bays_of(sites: Sites, category: Category | None, exist: bool = False) -> SiteBays:
    """A site's own figures come first. One that `exist`s grows only by its own `max_bays`."""
    kind, size = category or _NO_CATEGORY, len(sites.ids)
    blank = np.full(size, np.nan)
    own = sites.bays or BayColumns(blank, blank, blank, blank, blank, np.full((size, 2), np.nan))
    if exist:
        built = _first(own.bays, kind.bays, own.min_bays, kind.min_bays, kind.max_bays and 1)
        built = _first(built, np.minimum(own.max_bays, 1))
        built = np.fmin(built, own.max_bays)
        least = np.fmax(built, own.min_bays)
        most = np.fmax(least, own.max_bays)
    else:
        most = _first(own.max_bays, own.bays, kind.max_bays, kind.bays)
        least = _first(own.min_bays, own.bays, kind.min_bays, kind.bays)
        _refuse(sites, np.isnan(most) & ~np.isnan(least), "has min_bays, and so needs max_bays")
        _refuse(sites, own.min_bays > most, "has min_bays above the most bays that it may have")
        least, built = np.minimum(_first(least, 1), most), 0 * most
    spans = np.where(np.isnan(own.open), kind.open or np.nan, own.open)
    spans[spans[:, 1] - spans[:, 0] >= DAY] = np.nan
    counts = (np.nan_to_num(it, nan=UNLIMITED).astype(np.int64) for it in (built, least, most))
    cost, hours = _first(own.bay_cost, kind.bay_cost, 0), _first(own.hours, kind.hours)
    return SiteBays._make((*counts, cost, hours, spans))


def capacity_of(sites: Sites, category: Category | None, exist: bool = False) -> Counts:
    """How many each site can serve in all: its own capacity, or what its bays and hours give, or
    its category's. A built-in capacity does not apply beside bays.
    """
    kind, is_blank = category or _NO_CATEGORY, sites.capacity == FROM_CATEGORY
    capacity = np.where(is_blank, kind.capacity, sites.capacity)
    if sites.bays is None and kind.max_bays is None and (kind.hours is None or kind.bays):
        return capacity
    bays = bays_of(sites, category, exist)
    has_bays, has_hours = bays.most < UNLIMITED, ~np.isnan(bays.hours)
    if kind.has_built_in_capacity:
        capacity[is_blank & has_bays] = UNLIMITED
    if kind.hours is not None and not exist and not has_bays.any():
        raise InputError(
            f"categories: {kind.name!r} gives hours, but neither it nor a site has bays."
        )
    if (timed := is_blank & has_bays & has_hours).any():
        if category is None:
            raise InputError("The column `hours` needs a category, for the length of a stay.")
        pairs = list(zip(bays.most[timed].tolist(), bays.hours[timed].tolist(), strict=True))
        room = {pair: stays_in(*pair, kind.stays()[0]) for pair in set(pairs)}
        capacity[timed] = [room[pair] for pair in pairs]
    return capacity


def without_sizes(sites: Sites) -> Sites:
    """With no capacities, least loads, bays or opening hours of their own."""
    blank = np.full(len(sites.ids), FROM_CATEGORY)
    return replace(sites, capacity=blank, bays=None, min_load=None)


def without_any_limits(data: InstanceData) -> InstanceData:
    """The same for every site, facility and category."""
    kinds = {
        key: Category(it.name, stay_mean=it.stay_mean, stay_sd=it.stay_sd)
        for key, it in data.categories.items()
    }
    existing = data.existing and replace(data.existing, sites=without_sizes(data.existing.sites))
    return replace(data, sites=without_sizes(data.sites), existing=existing, categories=kinds)


def stays_in(bays: int, hours: float, stay: float) -> int:
    # In decimals, as written: in binary, 4.1 hours hold just under six stays of 41 minutes.
    return min(UNLIMITED, math.floor(bays * 60 * Decimal(repr(hours)) / Decimal(repr(stay))))


def _first(values: Floats, *others: Floats | float | None) -> Floats:
    for other in others:
        if other is not None:
            values = np.where(np.isnan(values), other, values)
    return values


def _refuse(sites: Sites, bad: Mask, problem: str) -> None:
    if bad.any():
        raise InputError(f"site {sites.ids[bad][0]!r} {problem}.")
