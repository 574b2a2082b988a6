"""Whether a table that is given alone is one of points, or a travel matrix.

A matrix may give its rows' positions, and points may have any statistics, so the other columns of
numbers decide. Where they cannot, the user is asked.
"""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.instance.names import POSITION, SHAPE, bare_key, fits
from mitlp_opt.instance.travel_headers import (
    IDS,
    REMARKS,
    ROLES,
    STATISTICS,
    described_column,
    names_travel,
    role_of,
)
from mitlp_opt.instance.travel_pairs import holds_words, repeats
from mitlp_opt.instance.travel_wide import FEWEST_ON_A_MAP, NAMES_A_SITE, OUT_OF_SCALE, at_the_edges
from mitlp_opt.tables import layers as geo
from mitlp_opt.tables.grid import NoHeader
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.rasters import raster_files
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.table import EveryColumn, Table, is_text

_SHAPES = ("geometry", *SHAPE["geometry"])
_GEOJSON = re.compile(rb'[^{]*\{[^{]*"(type"\s*:\s*"FeatureCollection"|features"\s*:)')
_JUDGED = 20  # columns
_FOLLOWS = 0.5  # the correlation with distance from which a column may be travel
_DATED = r".*(19|20)\d\d|.*_(count|visits|dist(ance)?|time|min(utes)?|k?m)"


def is_layer(source: object) -> bool:
    """A folder may be a city's, and a `.json` file is a layer only if it says so at its start."""
    if geo.is_geo_frame(source):
        return True
    if not isinstance(source, Path):
        return False
    if raster_files([source]):
        return True
    with suppress(OSError):
        if source.is_file() and source.suffix.lower() != ".json":
            return bool(geo.layer_files([source])) or geo.is_geoparquet(source)
        if source.is_file():
            with source.open("rb") as content:
                return _GEOJSON.match(content.read(2000)) is not None
    return False


def holds_points(source: object, listed: Callable[[], Collection[str]], is_meant: bool) -> bool:
    """`listed` gives the other tables' ids. With `is_meant`, a doubt is settled for points."""
    words = [*POSITION, *_SHAPES, *(it for role in ROLES.values() for it in role), "travel"]
    try:
        if (isinstance(source, Path) and source.is_fifo()) or not _has_positions(source):
            return False  # a pipe can be read only once
        table = read_table(source, "table", EveryColumn(words))
    except InputError:
        return is_meant  # either reader will say what is wrong
    if _is_long(table):
        return False
    described = {it: described_column(it, {}) for it in table.columns}
    pairs = _pairs_among(described.values())
    headers = list(table.columns)
    spare = [it for it in headers[1:] if not described[it] and _may_be_travel(table, it)]
    letters = [it for it in headers[1:] if bare_key(it) in ("w", "x", "y", "z")]
    if pairs == [("x", "y")] and len(letters) > 2 and not is_meant:
        # These may be sites in the order of the alphabet, or a position with its height.
        has_ends = not headers[0].strip() or role_of(headers[0]) or len(letters) > 3
        if (has_ends and _are_in_scale(table, letters)) or {*letters} <= {*listed()}:
            return False
        raise _in_doubt(table, letters)
    if not spare:
        return True
    axes = [next(it for it in headers if described[it] == axis) for axis in (*pairs, ())[0]]
    fit = _fit_to_the_map(table, axes, spare[:_JUDGED])
    are_named = all(fits(it, NAMES_A_SITE) and not fits(it, _DATED) for it in spare)
    is_likely = are_named or (fit is not None and np.median(fit) >= _FOLLOWS)
    is_travel = len(spare) > 1 and is_likely and not all(fits(it, _DATED) for it in spare)
    if is_travel or 2 * len({*spare} & {*listed()}) > len(spare):
        return False
    if is_meant or (fit is not None and max(fit) < _FOLLOWS and not are_named):
        return True
    raise _in_doubt(table, spare)


def _has_positions(source: object) -> bool:
    """To judge by its headers, which spares a large matrix from being parsed twice."""
    try:
        headers = read_table(source, "table", [*POSITION, *_SHAPES]).headers
    except NoHeader as error:
        headers = error.headers
    headers = at_the_edges(headers)
    has_shapes = not {*map(bare_key, headers)}.isdisjoint(map(bare_key, _SHAPES))
    return has_shapes or bool(_pairs_among([described_column(it, {}) for it in headers]))


def _pairs_among(columns: Collection[str | None]) -> list[tuple[str, str]]:
    return [it for it in (("lon", "lat"), ("x", "y")) if {*it} <= {*columns}]


def _in_doubt(table: Table, headers: Sequence[str]) -> InputError:
    return InputError(
        f"{table.label} may be a table of places or a matrix. If there is travel under "
        f"{first_few([*map(repr, headers)])}, give --sites-in columns or --sites-in rows. If not, "
        "give --circuity 1 to measure straight lines between its places."
    )


def _are_in_scale(table: Table, headers: Sequence[str]) -> bool:
    """As travel to several sites is, and a height beside a position seldom."""
    try:
        tops = [read_numbers(table, it, 0).max(initial=0) for it in headers]
    except InputError:
        return True  # a position has no words for "no route"
    return bool(max(tops) <= OUT_OF_SCALE * min(tops))


def _is_long(table: Table) -> bool:
    """Whether its rows are pairs, in which each end comes up again."""
    ends = {role: it for it in table.columns if (role := role_of(it))}
    has_travel = any(map(names_travel, table.columns))
    if {"from", "to"} <= ends.keys() or ({"site", "customer"} <= {*map(bare_key, table.columns)}):
        return True
    return len(ends) + has_travel > 1 and all(repeats(table, it) for it in ends.values())


def _may_be_travel(table: Table, header: str) -> bool:
    is_other = role_of(header) and bare_key(header).endswith(("id", "name", "index"))
    if is_other or fits(header, f"{IDS}|{REMARKS}|{STATISTICS}") or holds_words(table, header):
        return False
    cells = table.column(header)
    is_numeric = is_text(cells) or str(cells.type).startswith(("int", "uint", "float", "double"))
    return is_numeric and bool(table.filled(header).any())


def _fit_to_the_map(
    table: Table, axes: Sequence[str], headers: Sequence[str]
) -> list[float] | None:
    """Travel grows with the distance from the row that has the least of it. None if unknown."""
    if not axes:
        return None
    with suppress(InputError), np.errstate(all="ignore"):
        x, y, *columns = (read_numbers(table, it, np.nan) for it in (*axes, *headers))
        fit = []
        for values in columns:
            known = np.flatnonzero(~np.isnan(values + x + y))
            if len(known) < FEWEST_ON_A_MAP:
                return None
            nearest = known[values[known].argmin()]
            east = x - x[nearest]
            if described_column(axes[0], {}) == "lon":
                east = ((east + 180) % 360 - 180) * np.cos(np.radians(y))
            far = np.hypot(east, y - y[nearest])
            fit.append(float(np.nan_to_num(np.corrcoef(values[known], far[known])[0, 1])))
        return fit
    return None
