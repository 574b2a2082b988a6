"""Position columns, and the usual ways in which they go wrong."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.projection import LON_LAT, PLANAR, Plane, convert, is_in_degrees
from mitlp_opt.city.snapping import NodeFinder
from mitlp_opt.core.arrays import Floats, box_round
from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table

_CITY_DEGREES = 3  # no city is wider
_COUNTRY_DEGREES = 30
_FARTHEST = 1e12
_ON_A_NODE = 0.01


class Points(NamedTuple):
    """Positions as a table gives them."""

    values: Floats
    crs: str
    columns: tuple[str, str]


def has_position(table: Table, prefix: str = "") -> bool:
    return any(prefix + axis in table for axis in ("x", "y", "lon", "lat"))


def position_columns(table: Table, crs: str | None, prefix: str = "") -> tuple[str, str]:
    """Of a table with both pairs, `x` and `y` are read if there is a `crs`."""
    grid, degrees = (f"{prefix}x", f"{prefix}y"), (f"{prefix}lon", f"{prefix}lat")
    pairs = (grid, degrees) if crs else (degrees, grid)
    return max(pairs, key=lambda pair: sum(name in table for name in pair))


def read_points(table: Table, crs: str | None, prefix: str = "") -> Points:
    grid, degrees = (f"{prefix}x", f"{prefix}y"), (f"{prefix}lon", f"{prefix}lat")
    if table.rows and not has_position(table, prefix):
        raise InputError(
            f"{table.label}: there are no columns {degrees[0]!r} and {degrees[1]!r}, "
            f"or {grid[0]!r} and {grid[1]!r}."
        )
    columns = position_columns(table, crs, prefix)
    system = LON_LAT if columns == degrees else crs or PLANAR
    values = np.column_stack([read_numbers(table, name) for name in columns])
    if is_in_degrees(system):
        size = np.abs(values)
        hint = "For metres, use columns x and y with their `crs`."
        if size.max(initial=0) <= 360:
            hint = "They run from -180 to 180, so take 360 from those that are greater."
        table.refuse(size[:, 0] > 180, columns[0], f"is not a longitude. {hint}")
        hint = f"Are {columns[0]} and {columns[1]} swapped?"
        table.refuse(size[:, 1] > 90, columns[1], f"is not a latitude. {hint}")
    for axis, name in enumerate(columns):
        table.refuse(np.abs(values[:, axis]) > _FARTHEST, name, "is too large for a position.")
    return Points(values, system, columns)


class Frame:
    """The plane of an instance, set by its nodes, or without roads by its points or sites."""

    def __init__(self, table: Table, crs: str | None, for_lines: bool = False) -> None:
        self.crs, self._set_by = crs, "points" if for_lines else "nodes"
        self.own = read_points(table, crs)
        self.plane = Plane(self.own.values, self.own.crs, for_lines)
        self.xy = self.metres(table, self.own)
        self.refuse_unplaced(table, self.own, self.xy)

    @staticmethod
    def refuse_unplaced(table: Table, points: Points, xy: Floats) -> None:
        table.refuse(xy[:, 0] >= _FARTHEST, points.columns[0], "lies outside the `crs`.")

    def metres(self, table: Table, points: Points) -> Floats:
        """A point that cannot be placed comes out very far away."""
        if len(points.values) and (points.crs == PLANAR) != (self.own.crs == PLANAR):
            raise InputError(
                f"{table.label} gives {' and '.join(points.columns)}, but the {self._set_by} give "
                f"{' and '.join(self.own.columns)}. Set `crs` to the system of x and y, such as "
                "'EPSG:32616', or use one kind of position throughout."
            )
        xy = self.plane.metres(points.values, points.crs)
        xy[~np.isfinite(xy).all(1)] = _FARTHEST
        return xy

    def as_own(self, points: Points) -> Floats:
        """The points in the nodes' kind of coordinates."""
        return convert(points.values, points.crs, self.own.crs)

    def position(self, values: Floats) -> dict[str, Floats]:
        return {name: values[:, axis].copy() for axis, name in enumerate(self.own.columns)}

    def suspects_degrees(self, points: Points) -> bool:
        """Degrees read as metres would all fall on one spot, which may well be near a node."""
        values = points.values
        # Where nothing says that the nodes are on a plane, they may be those of a whole country.
        widest = _COUNTRY_DEGREES if points is self.own and self.crs is None else _CITY_DEGREES
        if not len(values) or is_in_degrees(points.crs) or not look_like_degrees(values, widest):
            return False
        if points is self.own:
            # A toy in the unit square lies round the origin; a city does not.
            return bool(np.abs(values).min(0).max() > max(1, 2 * np.ptp(values, axis=0).max()))
        if self.crs == PLANAR and not np.ptp(values, axis=0).any() and _is_fine(self.xy * 100):
            return False  # the one position is given no more finely than the nodes are
        return bool(np.ptp(self.xy, axis=0).max() > 30 * _CITY_DEGREES) and not self._has(values)

    def _has(self, values: Floats) -> bool:
        """Whether each is the position of a node, which degrees would hardly hit."""
        return bool((NodeFinder(self.own.values).nearest(values)[1] <= _ON_A_NODE).all())

    def refuse_degrees(self, table: Table, points: Points) -> None:
        if self.suspects_degrees(points):
            raise InputError(
                f"{table.label}: columns {' and '.join(points.columns)} look like degrees, not "
                "metres. Name longitudes and latitudes `lon` and `lat`."
            )

    def share_inside(self, xy: Floats, margin: float) -> float:
        """The share of points in the box round the nodes."""
        low, high = box_round(self.xy)
        inside = (xy >= low - margin) & (xy <= high + margin)
        return float(inside.all(1).mean())

    def swap_hint(self, table: Table, points: Points, margin: float) -> str | None:
        """A sentence that says so, if the points fit the nodes only with their axes swapped."""
        swapped = points._replace(values=points.values[:, ::-1].copy())
        as_given, as_swapped = (
            self.share_inside(self.metres(table, version), margin) for version in (points, swapped)
        )
        if as_swapped > 0.5 > as_given:
            columns = " and ".join(points.columns)
            return f"{columns} seem to be swapped, here or in the {self._set_by}."
        return None

    def why_far(self, table: Table, points: Points, margin: float) -> str:
        """The likely reason that points lie away from the roads."""
        if hint := self.swap_hint(table, points, margin):
            return hint
        if self.share_inside(self.metres(table, points), margin) > 0.5:
            return "The roads may cover too little of the area; add roads or raise `max_snap`."
        return "Check for a wrong `crs`, swapped lon and lat, or roads of another city."


def look_like_degrees(values: Floats, widest: float = _COUNTRY_DEGREES) -> bool:
    spread = np.ptp(values, axis=0).max()
    if np.abs(values).max() > 180 or np.abs(values).max(0).min() > 90 or spread > widest:
        return False
    # One point alone could be anything, unless it is given more finely than metres would be.
    return _is_fine(values * (1 if spread else 100))


def _is_fine(values: Floats) -> bool:
    """Whether both axes have fractions."""
    return bool((np.abs(values - np.rint(values)) > 1e-6).any(0).all())
