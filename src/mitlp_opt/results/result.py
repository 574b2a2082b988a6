"""What `solve`, `score` and `query_forest` return."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.checks import one_of
from mitlp_opt.core.defaults import RESULT_FORMAT
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import percent
from mitlp_opt.core.findings import shared_reason, shared_warnings
from mitlp_opt.core.names import counted, marked
from mitlp_opt.instance.instance import IMPORTED
from mitlp_opt.instance.query import KEYS
from mitlp_opt.problem.goal import Goal
from mitlp_opt.results import words
from mitlp_opt.results.facts import PlanFacts, Summary
from mitlp_opt.results.formats import (
    CUSTOMER_TABLES,
    places_customers,
    require_format,
    require_positions,
)
from mitlp_opt.results.joining import joined
from mitlp_opt.results.own_columns import RESULT_COLUMNS
from mitlp_opt.results.privacy import are_enough, withheld_sites
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.tabulated import Answer, Row, Sheet
from mitlp_opt.results.verdict import caution, claim, headline, left_out, verdict
from mitlp_opt.tables.write import PLAN_EXTENSIONS, write_png

if TYPE_CHECKING:
    import geopandas
    import pandas as pd  # slow to import, and the command never needs it
    from matplotlib.figure import Figure

    from mitlp_opt.results.shapes import Shapes

Table = Mapping[str, NDArray[Any]]
_SITES_IN_A_NOTEBOOK = 10
_DPI = 150
_CHANGED_FOR_SHARING = ("reason", "warnings", "mean_travel", "worst_travel", "extra_travel")
_MAY_BE_UNLIMITED = frozenset({"capacity", "bays", "added_bays"})


@dataclass(frozen=True, eq=False, repr=False)
class Result(PlanFacts, Answer):
    """A plan and what is known of it. Without a plan, the tables are empty and `reason` says why.

    With dates, figures are per day. The query's keys, such as `budget`, are also attributes.

    Attributes:
        status: `optimal` (a proved gap of at most 1e-6), `feasible`, `infeasible` (proved) or
            `unknown` (no plan and no proof).
        objective: The plan's value under the goal, computed anew from the instance.
        bound: No choice of sites does better. It is a lower bound where the least is sought, and
            None for a heuristic.
        gap: The relative gap between `objective` and `bound`. Under `coverage` and `market` it is a
            share of the change from `before`.
        reason: Why there is no plan.
        cut_short: What ended the search, if it ended with the plan unproved.
        warnings: What was left out or assumed.
        unit: That of `objective`, `before`, `gain` and `bound`. The goal `paper` has none.
        measure: The unit of travel.
        served: How many people are served.
        customers: How many there are.
        mean_travel: The mean travel of those served.
        worst_travel: The longest.
        split: With capacities, how many customers go to several sites or are served in part.
        past_nearest: With capacities, how many people are sent past their nearest open site.
        before: The objective of today's network, if that is feasible.
        gain: How much better `objective` is than `before`. Closures may make it negative.
        worse_off: How many travel further than today, or are no longer served.
        no_longer_served: How many of them are no longer served.
        extra_travel: How much further the others travel, on average.
        market_share: Under `market`, the part of `customers` who choose our sites, from 0 to 1.
        market_share_before: The same today.
        cannibalised: How many people our existing sites lose.
        served_before: How many the existing facilities serve alone, if there are any.
        cost: That of the new sites and the added bays, under a budget.
        days: How many days the figures are averaged over.
        has_bays: Whether sites have bays. If so, `objective` and `served` assume that every
            customer is directed to a free one.
        added_bays: How many bays the plan adds.
        first_come: With bays, how many are served first come, first served.
        first_come_before: The same by the existing facilities alone.
        first_choice_full: How many then find no room at their nearest open site.
        first_come_customers: The number of people that those three figures are out of.
        drawn: Whether the days were drawn at random. First come is then measured on fresh days.
        before_bound: With bays, or if time ended before `before` was known, a bound on it.
        popularity: Under `paper`, the part of the objective that the sites earn by themselves.
        claimed: The sum of a forest's own nodes, which counts some customers twice.
        query: The query that the result answers.
        k: The number of sites asked for.
        exactly_k: False if k was only an upper limit.
        category: The kind of facility.
        method: The method's name.
        switches: Its switches, as they ran.
        model: A city's settings, as they ran.
        instance: The instance's name.
        description: The instance's description, with its credits.
        synthetic: Whether the data is made up.
        seed: The seed of the search.
        seconds: The time taken, without loading and compiling.
        version: That of mitlp-opt.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = PLAN_EXTENSIONS

    _goal: Goal
    _is_heuristic: bool
    _tables: Mapping[str, Table]
    _shared_groups: Table  # `groups`, showing no single person
    _least_people: int  # see `privacy`
    _homes: frozenset[str]  # the new sites whose id is a person's
    _crs: str | None  # of the positions in `sites`
    _scene: Scene | None  # None once it has been pickled

    @property
    def has_plan(self) -> bool:
        """Whether a feasible plan was found."""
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
        """The existing facilities that stay open, with the columns of `sites`."""
        return self._frame("existing")

    @cached_property
    def closed(self) -> "pd.DataFrame":
        """The facilities that close, with the columns of `existing`."""
        return self._frame("closed")

    @cached_property
    def won(self) -> "pd.DataFrame":
        """Under `market`, how many each new site draws from our own sites and from each brand."""
        return self._frame("won")

    @cached_property
    def unserved(self) -> "pd.DataFrame":
        """Who is left out, and why. If too few can be served, it is for the closest plan found."""
        return self._frame("unserved")

    @cached_property
    def turned_away(self) -> "pd.DataFrame":
        """With bays, first come, first served: how many arrive in each hour, and find no room."""
        return self._frame("turned_away")

    @cached_property
    def groups(self) -> "pd.DataFrame":
        """With `by`, how many of each group are served and how far they travel, now and before."""
        return self._frame("groups")

    @property
    def headline(self) -> str | None:
        """What the plan does, such as "gains 1,240 people within 10 minutes".

        If the search was cut short, it says that first.
        """
        return headline(self._summary()) if self.has_plan else None

    def rows(self, table: str) -> list[Row]:
        """A table as plain values.

        Args:
            table: Its name, such as `sites` or `assignments`.
        """
        return self._sheet(self._checked_table(table)).rows

    def join(
        self, frame: "pd.DataFrame", on: str | None = None, table: str = "sites"
    ) -> "pd.DataFrame":
        """A copy of your own table, with the plan's figures for each row, and `chosen` for sites.

        Args:
            frame: Your table. Its ids may be of any type.
            on: The column of ids. The default is `id`, or else the index.
            table: `sites`; `existing` or `closed` for a frame of facilities; or `assignments` for
                one of customers.
        """
        table = one_of("table", table, ["sites", "existing", "closed", "assignments"])
        data = self._scene.data if self._scene else None
        return joined(frame, self._frame(table), table, on, data)

    def to_geodataframe(self, table: str = "sites") -> "geopandas.GeoDataFrame":
        """A table with its geometry, in WGS 84. For a planar instance it is in metres, with no crs.

        Args:
            table: `sites`, `existing`, `closed` or `unserved` as points, or `assignments` as lines.
        """
        from mitlp_opt.results.shapes import geodataframe

        action = "make a GeoDataFrame"
        table = self._checked_table(table)
        require_positions(action, self._crs, self._places_customers, table)
        frame = self._frame(table).assign(**self._label())
        return geodataframe(frame, self._shapes(table, action), str(self._crs))

    def to_figure(self, *, personal: bool = False) -> "Figure":
        """The map of a `.png`, as a matplotlib figure that pyplot does not know of.

        Args:
            personal: Whether the map may show single people.
        """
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
            facts += [] if self.gap is None else [f"gap {percent(self.gap)}"]
        facts += [] if self.cut_short is None else [f"cut short ({self.cut_short})"]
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

            facts, rows = self._facts(), self._labelled(table).rows
            if not personal and table not in CUSTOMER_TABLES:  # those name everyone anyway
                summary = self._summary()
                facts |= {name: getattr(summary, name) for name in _CHANGED_FOR_SHARING}
                shared = getattr(summary, table)
                rows = [row | self._label() for row in shared]
            write_geojson(path, facts, rows, self._shapes(table, action))
        elif extension == ".xlsx":
            from mitlp_opt.tables.write_workbook import write_workbook

            write_workbook(path, self._all_tables())
        elif extension == ".gpkg":
            from mitlp_opt.results.geopackage import write_layers

            write_layers(path, self._all_tables(), self._summary(), self._kept_scene(action))
        elif extension == ".png":
            self._kept_scene(action)
            write_png(path, self.to_figure(personal=personal), _DPI)
        else:
            from mitlp_opt.results.report.page import write_page

            write_page(path, self._summary(personal), self._kept_scene(action))

    def _all_tables(self) -> dict[str, Any]:
        from mitlp_opt.results.all_tables import arrow_table, summary_table, units_of

        units, summary = units_of(self._goal, self.days), self._summary()
        facts = {"caution": caution(summary), "headline": claim(summary)} | self._facts()
        tables = {"summary": summary_table(facts, units)}
        for name, table in self._tables.items():
            limits = table.keys() & _MAY_BE_UNLIMITED
            blank = {it: np.ma.masked_array(table[it], table[it] >= UNLIMITED) for it in limits}
            units = units_of(self._goal, self.days, name)
            tables[name] = arrow_table(name, {**table, **blank}, units, self._label())
        return tables

    def _caution(self) -> str | None:
        return caution(self._summary())

    def _heading(self) -> str:
        summary = self._summary()
        return f"{words.title(summary)}: {words.subtitle(summary)}"

    def _shown(self) -> Iterator[str | Sheet]:
        summary = self._summary()
        _, standing, explanation = verdict(summary)
        yield " ".join(filter(None, (f"{standing}.", claim(summary), explanation)))
        if unserved := left_out(summary):
            yield unserved
        main = ["sites"] if summary.sites or not summary.has_existing else []
        for table in main + ["closed"] * bool(summary.closed) or ["existing"]:
            rows = getattr(summary, table)
            if table != "sites":
                yield f"The facilities that {'close' if table == 'closed' else 'exist'}:"
            yield Sheet(list(self._tables[table]), rows[:_SITES_IN_A_NOTEBOOK])
            if len(rows) > _SITES_IN_A_NOTEBOOK:
                yield f"{len(rows) - _SITES_IN_A_NOTEBOOK:,} more are in .{table}"
        if summary.groups:
            known = [
                it for it in self._shared_groups if any(g[it] is not None for g in summary.groups)
            ]
            yield Sheet(known, summary.groups)

    def _shown_warnings(self) -> Sequence[str]:
        return [warning for warning in self.warnings if warning != self.reason]

    def _facts(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"format": RESULT_FORMAT}
        for name in (each.name for each in fields(PlanFacts)):
            if name == "query":  # the category and k stand before it, as they were worked out
                asked = self.query.to_dict()
                asked["with_existing"] = asked.pop("existing")  # that name is a table's
                figures |= {key: asked[key] for key in asked if key not in (*figures, "max_k")}
            else:
                figures[name] = getattr(self, name)
        figures["sites_crs"] = self._crs
        if self._homes:
            ids = self._tables["sites"]["id"]  # not those, since a map has these facts too
            figures["home_sites"] = [at for at, it in enumerate(ids) if it in self._homes]
        return figures | {"switches": dict(self.switches), "warnings": list(self.warnings)}

    def _summary(self, personal: bool = False) -> Summary:
        least, goal = 1 if personal else self._least_people, self._goal
        sites, new = self.rows("sites") + self.rows("existing"), len(self._tables["sites"]["id"])
        withheld = withheld_sites([site["served"] for site in sites], new, least)
        if goal.is_by_travel and not goal.counts_all_alike:  # a site's value is made of travel
            hidden = dict.fromkeys({"value", "loss", "mean_travel"} & self._tables["sites"].keys())
            sites = [it | hidden if withheld[at] else it for at, it in enumerate(sites)]
        for at, site in enumerate(() if personal else sites[:new]):
            if site["id"] in self._homes:
                own = dict.fromkeys(site.keys() - RESULT_COLUMNS)
                sites[at] = site | own | {"id": f"Site {at + 1}"}
        groups = self.rows("groups") if least == 1 else Sheet.of(**self._shared_groups).rows
        facts = {each.name: getattr(self, each.name) for each in fields(PlanFacts)}
        facts["reason"] = self.reason and shared_reason(self.reason)
        facts["warnings"] = tuple(map(words.lay_words, shared_warnings(self._shown_warnings())))
        if self.description.startswith(IMPORTED):
            facts["description"] = words.lay_words(self.description)
        if not are_enough(self.served, least):
            facts["mean_travel"] = None
        if not are_enough((self.worse_off or 0) - (self.no_longer_served or 0), least):
            facts["extra_travel"] = None
        if self.worst_travel is not None and any(withheld) and not goal.is_worst_travel:
            rows = self._tables["assignments"]
            farthest = set(rows["site"][rows["travel"] == self.worst_travel])
            if not any(are_enough(it["served"], least) for it in sites if it["id"] in farthest):
                facts["worst_travel"] = None
                for row in (it for it in groups if it["worst_travel"] == self.worst_travel):
                    row["worst_travel"] = None
        reason, count = (self._tables["unserved"][name] for name in ("reason", "count"))
        return Summary(
            **facts,
            goal=goal,
            sites=sites[:new],
            existing=sites[new:],
            closed=self.rows("closed"),
            won=self.rows("won"),
            turned_away=self.rows("turned_away"),
            groups=groups,
            unserved={it: count[reason == it].sum().item() for it in sorted(set(reason))},
            withholds_travel=withheld,
            has_trips=self._scene is not None and self._scene.has_trips,
            has_other_candidates=self._scene is None or new < len(self._scene.data.sites.ids),
            is_heuristic=self._is_heuristic,
            personal=personal,
            least_people=least,
            full_warnings=self.warnings if personal else (),
        )

    def _shapes(self, table: str, action: str) -> "Shapes":
        from mitlp_opt.results.shapes import assignment_shapes, site_shapes, unserved_shapes

        if table not in CUSTOMER_TABLES:
            return site_shapes(self._tables[table], str(self._crs), is_ranked=table == "sites")
        scene = self._kept_scene(action)
        if table == "unserved":
            return unserved_shapes(scene)
        return assignment_shapes(scene, is_detour=not self._goal.is_by_travel)

    def _kept_scene(self, action: str) -> Scene:
        if self._scene is None:
            raise InputError(
                f"Cannot {action}: this result was pickled, which leaves its instance behind. "
                "Do it in the process that solved, or call `score` with the same sites."
            )
        return self._scene
