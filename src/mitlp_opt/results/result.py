"""What `solve`, `score` and `query_forest` return."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.checks import one_of
from mitlp_opt.core.defaults import RESULT_FORMAT
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted, marked
from mitlp_opt.instance.query import KEYS, Query
from mitlp_opt.results import words
from mitlp_opt.results.formats import (
    CUSTOMER_TABLES,
    places_customers,
    require_format,
    require_positions,
)
from mitlp_opt.results.headline import headline
from mitlp_opt.results.own_columns import joined
from mitlp_opt.results.privacy import are_enough, least_people
from mitlp_opt.results.scene import Scene, Summary
from mitlp_opt.results.shared_warnings import lay_reason, lay_warnings
from mitlp_opt.results.tabulated import Answer, Row, Sheet
from mitlp_opt.results.verdict import claim, left_out, verdict
from mitlp_opt.tables.write import PLAN_EXTENSIONS, write_png

if TYPE_CHECKING:
    import geopandas
    import pandas as pd  # slow to import, and the command never needs it
    from matplotlib.figure import Figure

    from mitlp_opt.results.shapes import Shapes

Status = Literal["optimal", "feasible", "infeasible", "unknown"]
Table = Mapping[str, NDArray[Any]]
_SITES_IN_A_NOTEBOOK = 10
_DPI = 150
_MAY_BE_UNLIMITED = frozenset({"capacity", "bays", "added_bays"})


@dataclass(frozen=True, eq=False, repr=False)
class Result(Answer):
    """A plan and what is known of it. Without a plan, the tables are empty and `reason` says why.

    `bound` holds for every choice of sites; it and `gap` are None for a heuristic. Where the least
    is sought it is a lower bound. With dates, figures are per day.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = PLAN_EXTENSIONS

    instance: str
    description: str
    synthetic: bool
    method: str
    category: str | None
    k: int
    exactly_k: bool
    query: Query  # its keys, such as `budget`, are also attributes of the result
    switches: Mapping[str, str]  # as they ran; empty for a method that has none
    model: dict[str, Any] | None  # the settings of a city, as they ran
    seed: int
    version: str
    seconds: float
    status: Status
    reason: str | None
    unit: str | None  # of `objective`, `before`, `gain` and `bound`; the paper's model has none
    measure: str | None  # the unit of travel
    days: int  # how many the figures are averaged over
    objective: float | None
    before: float | None  # the objective with no new site, if that is feasible
    before_bound: float | None  # with bays `before` is the best found, and none beats this
    gain: float | None  # how much better `objective` is than `before`
    popularity: float | None
    bound: float | None
    gap: float | None
    claimed: float | None
    cost: float | None  # of the open sites and their new bays, under a budget
    served: float  # an int, like `customers`, where people are whole
    customers: float
    has_bays: bool
    # With bays, `objective` and `served` are the best case. This many are served if nobody directs
    # them, out of `first_come_customers`, who are those of fresh days if the days are `drawn`.
    first_come: float | None
    first_come_customers: float | None
    drawn: bool
    added_bays: int | None
    mean_travel: float | None  # of those served
    worst_travel: float | None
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
        """The new sites, most valuable first. An unlimited capacity is missing."""
        return self._frame("sites")

    @cached_property
    def assignments(self) -> "pd.DataFrame":
        """Who is served where, by customer."""
        return self._frame("assignments")

    @cached_property
    def existing(self) -> "pd.DataFrame":
        """The existing facilities that were open to customers, with the columns of `sites`."""
        return self._frame("existing")

    @cached_property
    def unserved(self) -> "pd.DataFrame":
        """Who is left out, and why. If too few can be served, it is for the closest plan found."""
        return self._frame("unserved")

    @cached_property
    def turned_away(self) -> "pd.DataFrame":
        """With bays, first come, first served: how many arrive in each hour, and find no room."""
        return self._frame("turned_away")

    @property
    def headline(self) -> str | None:
        """What the plan does, such as "gains 1,240 people within 10 minutes"."""
        return headline(self._summary()) if self.has_plan else None

    def rows(self, table: str) -> list[Row]:
        """A table, such as `sites` or `assignments`, as plain values."""
        return self._sheet(self._checked_table(table)).rows

    def join(
        self, frame: "pd.DataFrame", on: str | None = None, table: str = "sites"
    ) -> "pd.DataFrame":
        """A copy of your own `frame` of sites, with `chosen` and the plan's figures for each row.

        Its ids, of any type, are in the column `on`, or else in `id`, or else in the index. For
        a frame of facilities, `table` is "existing".
        """
        return joined(frame, self._frame(one_of("table", table, ["sites", "existing"])), on)

    def to_geodataframe(self, table: str = "sites") -> "geopandas.GeoDataFrame":
        """`sites`, `existing` or `unserved` as points, or `assignments` as lines.

        They are in WGS 84. For a planar instance they are in metres, with no crs.
        """
        from mitlp_opt.results.shapes import geodataframe

        action = "make a GeoDataFrame"
        table = self._checked_table(table)
        require_positions(action, self._crs, self._places_customers, table)
        frame = self._frame(table).assign(**self._label())
        return geodataframe(frame, self._shapes(table, action), str(self._crs))

    def to_figure(self, *, personal: bool = False) -> "Figure":
        """The map of a `.png`, as a matplotlib figure that pyplot does not know of."""
        from mitlp_opt.results.picture import make_figure

        require_positions("draw a map", self._crs, self._places_customers)
        return make_figure(self._summary(personal), self._kept_scene("draw a map"))

    def __getattr__(self, name: str) -> Any:
        if name not in KEYS:
            raise AttributeError(f"a result has no attribute {name!r}")
        return getattr(self.query, name)

    def __repr__(self) -> str:
        facts: list[str] = [self.status]
        if self.objective is not None:
            facts += [counted(len(self._tables["sites"]["id"]), "site")]
            facts += [f"objective {self.objective:.8g}" + (f" ({self.unit})" if self.unit else "")]
            facts += [] if self.first_come is None else [f"first come {self.first_come:.8g}"]
            facts += [] if self.gap is None else [f"gap {100 * self.gap:.3g}%"]
        name = marked(repr(self.instance), self.synthetic)
        return f"<Result of {self.method} on {name}: {', '.join(facts)}>"

    @property
    def _places_customers(self) -> bool:
        """A pickled result cannot tell, and is refused for its own reason."""
        return self._scene is None or places_customers(self._scene.data)

    def _table_names(self) -> Sequence[str]:
        return list(self._tables)

    def _sheet(self, table: str) -> Sheet:
        columns = dict(self._tables[table])
        for name in columns.keys() & _MAY_BE_UNLIMITED:
            columns[name] = np.where(columns[name] < UNLIMITED, columns[name], np.array(None))
        return Sheet.of(**columns)

    def _frame(self, table: str) -> "pd.DataFrame":
        """Straight from the arrays, which is quick and keeps the types of an empty table."""
        import pandas as pd

        frame = pd.DataFrame(dict(self._tables[table]))
        for name in _MAY_BE_UNLIMITED.intersection(frame):
            frame[name] = frame[name].astype("Int64").where(frame[name] < UNLIMITED)
        return frame

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        action, extension = f"write {path}", path.suffix.lower()
        require_format(str(path), extension, self._crs, self._places_customers, table)
        # The writers are imported on use, so that each format pays only for its own.
        if extension == ".geojson":
            from mitlp_opt.results.shapes import write_geojson

            is_whole = personal or table in CUSTOMER_TABLES  # those name everyone anyway
            facts = self._facts() | ({} if is_whole else self._shared_messages())
            rows = self._labelled(table).rows
            rows = rows if is_whole else self._shared_sites(rows)
            write_geojson(path, facts, rows, self._shapes(table, action))
        elif extension == ".png":
            self._kept_scene(action)
            write_png(path, self.to_figure(personal=personal), _DPI)
        else:
            from mitlp_opt.results.report.page import write_page

            write_page(path, self._summary(personal), self._kept_scene(action))

    def _heading(self) -> str:
        summary = self._summary()
        return f"{words.title(summary)}: {words.subtitle(summary)}"

    def _shown(self) -> Iterator[str | Sheet]:
        summary = self._summary()
        _, standing, explanation = verdict(summary)
        yield " ".join(filter(None, (f"{standing}.", claim(summary), explanation)))
        if unserved := left_out(summary):
            yield unserved
        columns, rows = self._sheet("sites")
        yield Sheet(columns, self._shared_sites(rows[:_SITES_IN_A_NOTEBOOK]))
        if len(rows) > _SITES_IN_A_NOTEBOOK:
            yield f"{len(rows) - _SITES_IN_A_NOTEBOOK:,} more are in .sites"

    def _shown_warnings(self) -> Sequence[str]:
        return [warning for warning in self.warnings if warning != self.reason]

    def _facts(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"format": RESULT_FORMAT}
        for name in (each.name for each in fields(self) if not each.name.startswith("_")):
            if name == "query":  # the category and k stand before it, as they were worked out
                asked = self.query.to_dict()
                asked["with_existing"] = asked.pop("existing")  # that name is a table's
                figures |= {key: asked[key] for key in asked if key not in (*figures, "max_k")}
            else:
                figures[name] = getattr(self, name)
        figures["sites_crs"] = self._crs
        return figures | {"switches": dict(self.switches), "warnings": list(self.warnings)}

    def _shared_messages(self) -> dict[str, Any]:
        reason = self.reason and lay_reason(self.reason)
        return {"reason": reason, "warnings": lay_warnings(self._shown_warnings())}

    def _shared_sites(self, rows: list[Row], personal: bool = False) -> list[Row]:
        """Without a `value` that would tell how far a few people are from their site."""
        if self.query.goal not in ("median", "center") and self.query.decay != "linear":
            return rows
        least = least_people(personal, self.synthetic)
        return [
            row | {"value": None} if row["served"] and not are_enough(row["served"], least) else row
            for row in rows
        ]

    def _summary(self, personal: bool = False) -> Summary:
        reason, count = (self._tables["unserved"][name] for name in ("reason", "count"))
        return {
            **self._facts(),
            **self._shared_messages(),
            **({"full_warnings": self.warnings} if personal else {}),
            "sites": self._shared_sites(self.rows("sites"), personal),
            "existing": self._shared_sites(self.rows("existing"), personal),
            "turned_away": self.rows("turned_away"),
            "unserved": {it: count[reason == it].sum().item() for it in sorted(set(reason))},
            "heuristic": self._is_heuristic,
            "personal": personal,
            "least_people": least_people(personal, self.synthetic),
        }

    def _shapes(self, table: str, action: str) -> "Shapes":
        from mitlp_opt.results.shapes import assignment_shapes, site_shapes, unserved_shapes

        if table not in CUSTOMER_TABLES:
            return site_shapes(self._tables[table], str(self._crs), is_ranked=table == "sites")
        scene = self._kept_scene(action)
        if table == "unserved":
            return unserved_shapes(scene)
        return assignment_shapes(scene, is_detour=self.query.goal == "paper")

    def _kept_scene(self, action: str) -> Scene:
        if self._scene is None:
            raise InputError(
                f"Cannot {action}: this result was pickled, which leaves its instance behind. "
                "Do it in the process that solved, or call `score` with the same sites."
            )
        return self._scene
