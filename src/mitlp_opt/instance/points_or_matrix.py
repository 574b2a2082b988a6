"""Whether a table that is given alone is one of points, or a travel matrix.

A matrix may give its rows' positions, and points may have any statistics, so the other columns of
numbers decide. Where they cannot, the user is asked.
"""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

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
from mitlp_opt.instance.travel_wide import FEWEST_ON_A_MAP, NAMES_A_SITE
from mitlp_opt.tables import layers as geo
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.read import paths_of, read_table
from mitlp_opt.tables.table import EveryColumn, Table, is_text

_SHAPES = ("geometry", *SHAPE["geometry"])
_GEOJSON = re.compile(rb'[^{]*\{[^{]*"(type"\s*:\s*"FeatureCollection"|features"\s*:)')
_JUDGED = 20  # columns
_FOLLOWS = 0.5  # the correlation with distance from which a column may be travel
_DATED = r".*(19|20)\d\d|.*_(count|visits|dist(ance)?|time|min(utes)?|k?m)"


def is_layer(source: object) -> bool:
    """A `.json` file may be many things, so it is a layer only if it says so at its start."""
    paths = paths_of(source)
    if len(paths) == 1 and paths[0].suffix.lower() == ".json":
        with suppress(OSError):
            if paths[0].is_file():
                with paths[0].open("rb") as content:
                    return _GEOJSON.match(content.read(2000)) is not None
        return False
    return geo.is_geo_frame(source) or bool(geo.layer_files(paths))


def holds_points(source: object, listed: Callable[[], Collection[str]], is_meant: bool) -> bool:
    """`listed` gives the other tables' ids. With `is_meant`, a doubt is settled for points."""
    words = [*POSITION, *_SHAPES, *(it for role in ROLES.values() for it in role), "travel"]
    try:
        table = read_table(source, "table", EveryColumn(words))
    except InputError:
        return is_meant  # either reader will say what is wrong
    described = {it: described_column(it, {}) for it in table.columns}
    pairs = [it for it in (("lon", "lat"), ("x", "y")) if {*it} <= {*described.values()}]
    shapes = [it for it in described if bare_key(it) in map(bare_key, _SHAPES)]
    if not (pairs or shapes) or _is_long(table):
        return False
    headers = list(table.columns)
    spare = [it for it in headers[1:] if not described[it] and _may_be_travel(table, it)]
    letters = [it for it in headers[1:] if bare_key(it) in ("w", "x", "y", "z")]
    if pairs == [("x", "y")] and len(letters) > 2 and not is_meant:
        # These may be sites in the order of the alphabet, or a position with its height.
        is_cornered = bare_key(headers[0]) in ("", "site", "customer", "from", "to")
        has_more = any(len(it) == 1 for it in spare)
        if (has_more and len(letters) > 3) or is_cornered or {*letters} <= {*listed()}:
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


def _in_doubt(table: Table, headers: Sequence[str]) -> InputError:
    return InputError(
        f"{table.label} may be a table of places or a matrix. If there is travel under "
        f"{first_few([*map(repr, headers)])}, give --sites-in columns or --sites-in rows. If not, "
        "give --circuity 1 to measure straight lines between its places."
    )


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
