"""What `solve`, `score` and `query_forest` return."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.checks import one_of
from mitlp_opt.core.defaults import RESULT_FORMAT
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.query import KEYS, Query
from mitlp_opt.results.formats import require_format, require_positions
from mitlp_opt.results.scene import Scene, Summary
from mitlp_opt.tables.write import PLAN_EXTENSIONS, checked_extension, write_csv, write_json

if TYPE_CHECKING:
    import geopandas
    import pandas as pd  # slow to import, and the command never needs it
    from matplotlib.figure import Figure

    from mitlp_opt.results.shapes import Shapes

Status = Literal["optimal", "feasible", "infeasible", "unknown"]
Table = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A plan and what is known of it. Without a plan, the tables are empty and `reason` says why.

    `bound` holds for every choice of sites; it and `gap` are None for a heuristic.
    """

    instance: str
    description: str
    synthetic: bool
    method: str
    category: str | None
    k: int
    exactly_k: bool
    query: Query  # its keys, such as `budget`, are also attributes of the result
    switches: Mapping[str, str]  # as they ran; empty for a method that has none
    seed: int
    version: str
    seconds: float
    status: Status
    reason: str | None
    objective: float | None
    popularity: float | None
    bound: float | None
    gap: float | None
    claimed: float | None
    cost: float | None  # of the open sites, under a budget
    served: int
    customers: int
    warnings: tuple[str, ...]
    _is_heuristic: bool
    _tables: Mapping[str, Table]
    _crs: str | None  # of the positions in `sites`
    _scene: Scene | None  # None once it has been pickled

    @property
    def has_plan(self) -> bool:
        return self.objective is not None

    @cached_property
    def sites(self) -> "pd.DataFrame":
        """The open sites, most valuable first. An unlimited capacity is missing."""
        import pandas as pd

        frame = pd.DataFrame(dict(self._tables["sites"]))
        limited = frame["capacity"] < UNLIMITED
        return frame.assign(capacity=frame["capacity"].astype("Int64").where(limited))

    @cached_property
    def assignments(self) -> "pd.DataFrame":
        """Who is served where, by customer."""
        import pandas as pd

        return pd.DataFrame(dict(self._tables["assignments"]))

    def rows(self, table: str) -> list[dict[str, Any]]:
        """`sites` or `assignments` as plain values."""
        columns = dict(self._tables[one_of("table", table, list(self._tables))])
        if "capacity" in columns:
            capacity = columns["capacity"]
            columns["capacity"] = np.where(capacity < UNLIMITED, capacity, np.array(None))
        cells = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in cells]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        return {**self._figures(), **{table: self.rows(table) for table in self._tables}}

    def to_geodataframe(self, table: str = "sites") -> "geopandas.GeoDataFrame":
        """`sites` as points, or `assignments` as the trips that bring the customers.

        They are in WGS 84. For a planar instance they are in metres, with no crs.
        """
        from mitlp_opt.results.shapes import geodataframe

        action = "make a GeoDataFrame"
        one_of("table", table, list(self._tables))
        require_positions(action, self._crs, self.category is not None, table)
        frame = getattr(self, table).assign(**self._label())
        return geodataframe(frame, self._shapes(table, action), str(self._crs))

    def to_figure(self) -> "Figure":
        """The map of a `.png`, as a matplotlib figure that pyplot does not know of."""
        from mitlp_opt.results.picture import make_figure

        require_positions("draw a map", self._crs, self.category is not None)
        return make_figure(self._summary(), self._kept_scene("draw a map"))

    def write(self, path: str | os.PathLike[str], table: str = "sites") -> None:
        """Write everything as `.json` or `.html`, the map as `.png`, or a table.

        `table` is the one that goes into a `.csv` or `.geojson`.
        """
        path, action = Path(path), f"write {path}"
        extension = checked_extension(path, PLAN_EXTENSIONS)
        one_of("table", table, list(self._tables))
        require_format(str(path), extension, self._crs, self.category is not None, table)
        # The writers are imported on use, so that each format pays only for its own.
        if extension == ".json":
            write_json(path, self.to_dict())
        elif extension == ".csv":
            write_csv(path, [*self._tables[table], *self._label()], self._labelled_rows(table))
        elif extension == ".geojson":
            from mitlp_opt.results.shapes import write_geojson

            shapes = self._shapes(table, action)
            write_geojson(path, self._figures(), self._labelled_rows(table), shapes)
        elif extension == ".png":
            from mitlp_opt.results.picture import write_picture

            write_picture(path, self._summary(), self._kept_scene(action))
        else:
            from mitlp_opt.results.report.page import write_page

            write_page(path, self._summary(), self._kept_scene(action))

    def __getattr__(self, name: str) -> Any:
        if name not in KEYS:
            raise AttributeError(f"a result has no attribute {name!r}")
        return getattr(self.query, name)

    def __repr__(self) -> str:
        facts: list[str] = [self.status]
        if self.objective is not None:
            facts += [counted(len(self._tables["sites"]["id"]), "site")]
            facts += [f"objective {self.objective:.8g}"]
            facts += [] if self.gap is None else [f"gap {100 * self.gap:.3g}%"]
        label = " (synthetic)" if self.synthetic else ""
        return f"<Result of {self.method} on {self.instance!r}{label}: {', '.join(facts)}>"

    def _repr_html_(self) -> str:
        from mitlp_opt.results.notebook import result_html

        return result_html(self._summary())

    def _figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"format": RESULT_FORMAT}
        for name in (each.name for each in fields(self) if not each.name.startswith("_")):
            if name == "query":  # the category and k stand before it, as they were worked out
                asked = self.query.to_dict()
                figures |= {key: asked[key] for key in asked if key not in (*figures, "max_k")}
            else:
                figures[name] = getattr(self, name)
        return figures | {"switches": dict(self.switches), "warnings": list(self.warnings)}

    def _summary(self) -> Summary:
        return {**self._figures(), "sites": self.rows("sites"), "heuristic": self._is_heuristic}

    def _label(self) -> dict[str, str]:
        return {"data": "synthetic"} if self.synthetic else {}

    def _labelled_rows(self, table: str) -> list[dict[str, Any]]:
        return [row | self._label() for row in self.rows(table)]

    def _shapes(self, table: str, action: str) -> "Shapes":
        from mitlp_opt.results.shapes import site_shapes, trip_shapes

        if table == "sites":
            return site_shapes(self._tables[table], str(self._crs))
        return trip_shapes(self._kept_scene(action))

    def _kept_scene(self, action: str) -> Scene:
        if self._scene is None:
            raise InputError(
                f"Cannot {action}: this result was pickled, which leaves its instance behind. "
                "Do it in the process that solved, or call `score` with the same sites."
            )
        return self._scene
