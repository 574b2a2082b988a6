"""Points gathered in squares, each at its centre of population."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.city.projection import LON_LAT, PLANAR, convert, is_in_degrees, scale_error
from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.core.checks import check_number
from mitlp_opt.core.defaults import LEAST_PEOPLE, NAMED_PEOPLE
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted
from mitlp_opt.instance.names import POSITION, RESPONDENT, fits
from mitlp_opt.instance.positions import look_like_degrees, position_columns, read_points
from mitlp_opt.tables.ids import as_text
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table

_DEGREE = 111_195.0  # metres, on the sphere
_MOST_SCALE_ERROR = 0.1
_NAMING = ("id", "name", "off_road")  # a square has those of its largest point
_GATHERED = (*_NAMING, *POSITION, "count", "node", "geometry")


def check_cell(cell: object, has_points: bool) -> float | None:
    if cell is not None and not has_points:
        raise InputError("cell gathers `points` in squares, and there are no points.")
    return None if cell is None else check_number(cell, "cell", least=1)


class Squares:
    """A grid that does not depend on the people, so that they can be gathered part by part.

    It is that of `crs` if that is about true to scale round `extent`. Otherwise the Earth is cut
    into bands of latitude and each band into squares, none of which crosses the 180th meridian.
    """

    def __init__(self, metres: float, crs: str, extent: Floats) -> None:
        self.crs, self._side = crs, metres
        if crs == PLANAR:
            return
        if not is_in_degrees(crs):
            import pyproj

            unit = pyproj.CRS(crs).axis_info[0].unit_conversion_factor
            if scale_error(extent, crs, unit) < _MOST_SCALE_ERROR:
                self._side = metres / unit
                return
        self.crs, self._side = LON_LAT, metres / _DEGREE

    def keys(self, xy: Floats) -> Counts:
        """Of the squares of points in `self.crs`. They run from north to south, then eastwards."""
        row, across = np.floor(xy[:, 1] / self._side), xy[:, 0] / self._side
        if self.crs == LON_LAT:
            across *= np.cos(np.radians(np.clip((row + 0.5) * self._side, -90, 90)))
        if max(np.abs(row).max(initial=0), np.abs(across).max(initial=0)) >= 2**31:
            raise InputError("cell: the positions are too large for squares so small.")
        return np.asarray(np.floor(across).astype(np.int64) - (row.astype(np.int64) << 32))


def in_system(xy: Floats, source: str, target: str) -> Floats:
    """Longitudes come out from -180 to 180. A point with no place on Earth is not finite."""
    xy = convert(xy, source, target)
    if target != LON_LAT:
        return xy
    lon, lat = xy.T
    with np.errstate(invalid="ignore"):
        wrapped = np.where(np.abs(lon) > 180, (lon + 180) % 360 - 180, lon)
    is_placed = (np.abs(lon) <= 540) & (np.abs(lat) <= 90)
    return np.column_stack([np.where(is_placed, wrapped, np.nan), lat])


def gather(keys: Counts, xy: Floats, people: Floats) -> tuple[Counts, Floats, Floats]:
    """The distinct keys in order, each with its centre and people. It can be applied again."""
    distinct, first, square = np.unique(keys, return_index=True, return_inverse=True)
    total, centre = np.bincount(square, people).astype(np.float64), xy[first]
    for axis in (0, 1):  # as shifts, so that a point which is alone stays exactly where it is
        shift = xy[:, axis] - centre[:, axis][square]
        centre[:, axis] += np.bincount(square, people * shift) / total
    return distinct, centre, total


def gathered_table(
    table: Table, metres: float, crs: str | None, unit: float
) -> tuple[Table, list[Finding]]:
    """Each square takes the row of its largest point, and so its id if that is a place's.

    Rows of nobody go. Others with no position or no count stay as they are, for the usual rules.
    """
    for name in table.columns:
        if name not in _GATHERED and table.filled(name).any():
            raise InputError(
                f"{table.label}: cell cannot gather column {table.written.get(name, name)!r}, so "
                f"leave cell out or turn the column off with --columns points:{name}=."
            )
    axes = position_columns(table, crs)
    if not (placed := table.filled(axes[0]) & table.filled(axes[1])).any():
        raise InputError(f"{table.label}: cell needs positions, as 'lon' and 'lat' or 'x' and 'y'.")
    count = read_numbers(table, "count", np.nan if "count" in table else 1, least=0)
    count[table.omitted.get("count", np.zeros(table.rows, np.bool_))] = 1
    if not len(rows := np.flatnonzero(usable := placed & (count > 0))):
        return table, []
    given, system, _ = read_points(table.select(usable), crs)
    if crs is None and system == PLANAR and look_like_degrees(given):
        raise InputError(
            f"{table.label}: columns x and y look like degrees, not metres. Name longitudes and "
            "latitudes `lon` and `lat`."
        )
    squares = Squares(metres / unit, system, given)
    xy = in_system(given, system, squares.crs)
    table.select(usable).refuse(~np.isfinite(xy.sum(1)), axes[0], "lies outside the `crs`.")
    keys = squares.keys(xy)
    _, centres, people = gather(keys, xy, count[rows])
    order = np.lexsort((-count[rows], keys))
    largest = rows[order[np.unique(keys[order], return_index=True)[1]]]
    position = np.column_stack([read_numbers(table, it, np.nan) for it in axes])
    others = {it: cells for it, cells in table.others.items() if fits(it, RESPONDENT)}
    columns = {it: table.column(it) for it in _NAMING if it in table}
    # A square may be named where its point may not, so it must not bear that point's name.
    is_renamed = np.zeros(table.rows, np.bool_)
    for least in (LEAST_PEOPLE, NAMED_PEOPLE):  # as a site, and as a customer
        is_renamed[largest] |= (count[largest] < least) & (people >= least)
    for name in columns.keys() & {"id", "name"} if is_renamed.any() else ():
        names = as_text(columns[name]).to_numpy().copy()
        names[is_renamed] = [f"square-{it + 1}" for it in range(is_renamed.sum())]
        columns[name] = pa.chunked_array([names], pa.large_string())
    position[largest], count[largest] = convert(centres, squares.crs, system), people
    if "node" in table and not placed.all():
        columns["node"] = table.column("node").take(pa.array(np.arange(table.rows), mask=usable))
    for name, values in zip((*axes, "count"), (*position.T, count), strict=True):
        columns[name] = pa.chunked_array([pa.array(values, from_pandas=True)])
    kept = ~usable & (count != 0)
    kept[largest] = True
    note = gathered_note(table.label, metres, len(rows), "point", len(people))
    return replace(table, columns=columns, others=others, omitted={}).select(kept), [note]


def gathered_note(label: str, metres: float, before: int, noun: str, after: int) -> Finding:
    return Finding(
        "gathered",
        "{label}: gathered {before} in {after} of {metres:,g} m.",
        "People are gathered in squares of {metres:,g} m, and travel is from the centre of "
        "population of each.",
        before=counted(before, noun),
        after=counted(after, "square"),
        metres=metres,
        private={"label": label},
    )
