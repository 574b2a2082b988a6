"""The instance as users hold it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from mitlp_opt.city.city import City
from mitlp_opt.city.projection import check_crs
from mitlp_opt.core.arrays import Columns
from mitlp_opt.core.checks import (
    check_flag,
    check_keys,
    check_number,
    check_text,
    check_whole_number,
)
from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.defaults import LengthUnit, Measure, Side, TravelUnit
from mitlp_opt.core.docstrings import described
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import UNSAID, Finding, as_finding
from mitlp_opt.core.names import counted
from mitlp_opt.instance.changed_trips import with_changed_trips
from mitlp_opt.instance.city_form import CityParts, read_city, with_facilities, with_sites
from mitlp_opt.instance.data import (
    Customers,
    Existing,
    InstanceData,
    Sites,
    StraightLines,
    TravelTable,
    Values,
)
from mitlp_opt.instance.facilities import unknown_brands
from mitlp_opt.instance.frames import customer_frame, facility_frame, site_frame
from mitlp_opt.instance.lengths import check_length_unit
from mitlp_opt.instance.line_form import read_lines
from mitlp_opt.instance.origin import Origin, kept_sources, stamps_of
from mitlp_opt.instance.parameters import (
    SettingsSource,
    check_single_customers,
    misspelt_categories,
    read_categories,
    read_settings,
    read_settings_file,
    with_imported_speed,
)
from mitlp_opt.instance.prepared import Prepared
from mitlp_opt.instance.query import Query, merge_query
from mitlp_opt.instance.reader import joined_headers
from mitlp_opt.instance.roads import Units
from mitlp_opt.instance.schema import TABLE_NAMES, Reading, Tables
from mitlp_opt.instance.settings import USED_IN_LOADING, Settings
from mitlp_opt.instance.squares import check_cell
from mitlp_opt.instance.travel_cells import Layout
from mitlp_opt.instance.travel_form import read_travel
from mitlp_opt.instance.value_form import read_matrix, read_values, travel_tables
from mitlp_opt.tables.read import TableSource

if TYPE_CHECKING:
    import pandas as pd

KEYS = (
    *TABLE_NAMES,
    "crs",
    "length_unit",
    "columns",
    "layers",
    "cell",
    "travel_columns",
    "travel_unit",
    "sites_in",
    "no_route",
    "circuity",
    "categories",
    "model",
    "query",
    "name",
    "description",
    "synthetic",
    "warnings",
    "shared_warnings",
)
IMPORTED = "Imported by mitlp-opt"  # how the description of an imported city begins


@described()
class Instance:
    """A validated city, or table of travel or values, ready to be solved any number of times.

    Each table is a DataFrame, a list of rows or the path of a file, and is left as it is. A city
    needs `nodes`, `roads`, and `trips` or `points`. An instance without roads needs `travel` or
    `values`, or else has `points` and measures straight lines.

    Args:
        nodes: The road network's nodes, with their positions.
        roads: The roads between them.
        points: Demand points, with their counts, or a GeoTIFF of people.
        trips: Demand that travels, and may stop at a site on its way.
        sites: The candidate sites. The default is every node, or without roads every point.
        facilities: The facilities that exist already.
        travel: An origin-destination matrix of times or distances, long or wide.
        values: What serving each customer at each site is worth.
        customers: The customers' ids, counts and other columns.
        categories: The capacity, bays and stays of each kind of facility.
        model: The settings, such as `measure` and `speed`.
        friends: Pairs of customers, for the goal `paper`.
        checkins: The customers' earlier visits, for the goal `paper`.
        imported_trips: The record that `import_city` keeps of its trips, for `check`.
        basemap: The towns, villages and water that a city's maps show.
        description: A text that results repeat, such as the data's credits.
        warnings: Texts to add to the instance's own warnings. They may name people, so a report
            only counts them.
        shared_warnings: For any of those texts, the words that a report may show in its place.
        query: The defaults for `solve`, as a `Query` or a mapping of its keys.

    Raises:
        InputError: A table or an argument is invalid. The message says where and why.
    """

    data: InstanceData
    origin: Origin | None = None  # of a city that was read from tables

    def __init__(
        self,
        *,
        nodes: "TableSource | None" = None,
        roads: "TableSource | None" = None,
        trips: "TableSource | None" = None,
        points: "TableSource | None" = None,
        sites: "TableSource | None" = None,
        customers: "TableSource | None" = None,
        friends: "TableSource | None" = None,
        checkins: "TableSource | None" = None,
        facilities: "TableSource | None" = None,
        values: "TableSource | None" = None,
        travel: "TableSource | None" = None,
        imported_trips: "TableSource | None" = None,
        basemap: "TableSource | None" = None,
        crs: str | int | None = None,
        length_unit: LengthUnit | None = None,
        columns: Mapping[str, Mapping[str, str]] | None = None,
        layers: Mapping[str, str] | None = None,
        cell: float | None = None,
        travel_columns: Mapping[str, str] | None = None,
        travel_unit: TravelUnit | None = None,
        sites_in: Side | None = None,
        no_route: float | str | Sequence[float] | None = None,
        circuity: float | None = None,
        categories: Mapping[str, Mapping[str, float | str]] | None = None,
        model: Mapping[str, Any] | Settings | None = None,
        query: Mapping[str, Any] | Query | None = None,
        name: str = "instance",
        description: str = "",
        warnings: Sequence[str] = (),
        shared_warnings: Mapping[str, str] | None = None,
        synthetic: bool = False,
        threads: int | None = None,
        progress: Callable[[Progress], None] | None = None,
        _prepared: Prepared | None = None,
        _is_export: bool = False,
        **_unknown: object,
    ) -> None:
        check_keys(_unknown, "Instance", (*KEYS, "threads", "progress"))
        name, synthetic = check_text(name, "name"), check_flag(synthetic, "synthetic")
        description = check_text(description, "description")
        earlier = _read_warnings(warnings, {} if shared_warnings is None else shared_warnings)
        settings = read_settings({} if model is None else model)
        known = read_categories({} if categories is None else categories)
        asked = _read_query(query)
        system = None if crs is None else check_crs(crs)
        units = Units(system, check_length_unit(length_unit), description.startswith(IMPORTED))
        if units.was_imported and isinstance(model, Mapping) and "off_road_speed" not in model:
            settings = with_imported_speed(settings)
        layout = Layout.checked(sites_in, travel_unit, no_route)
        if travel is None and (travel_columns or any(layout)):
            raise InputError(
                "travel_columns, travel_unit, sites_in and no_route need a table `travel`."
            )
        layout = layout._replace(is_saved=_prepared is not None)
        headers = joined_headers(columns, {"travel": travel_columns} if travel_columns else {})
        side = check_cell(cell, points is not None)
        reading = Reading(headers, layers, system, _is_export, layout.is_saved, side)
        sources = {
            "nodes": nodes,
            "roads": roads,
            "trips": trips,
            "points": points,
            "travel": travel,
            "sites": sites,
            "customers": customers,
            "friends": friends,
            "checkins": checkins,
            "facilities": facilities,
            "values": values,
            "imported_trips": imported_trips,
            "basemap": basemap,
        }
        with _control(threads, progress) as control:
            tables, stamps = Tables(sources, control, reading), stamps_of(sources)
            parts: tuple[
                Sites, Customers, City | TravelTable | StraightLines | Columns, Existing | None
            ]
            if circuity is not None and not tables.has_lines:
                raise InputError("`circuity` is for straight lines, with no roads and no matrix.")
            if tables.has_lines:
                longer = 1.0 if circuity is None else check_number(circuity, "circuity", least=1)
                parts = read_lines(tables, system, settings, longer)
            elif tables.has_travel:
                has_measure = isinstance(model, Settings) or "measure" in (model or {})
                measure = settings.measure if has_measure else None
                parts = read_travel(tables, layout, system, measure, settings.outbound)
            elif tables.has_values:
                parts = (*read_values(tables, system), None)
            else:
                read = read_city if _prepared is None else _prepared.read_city
                city = read(tables, units, settings, control)
                self.origin = Origin(city, system, kept_sources(sources), stamps, reading)
                parts, tables.has_utc_times = city.assemble(settings), city.demand.has_utc_times
                tables.warnings += city.all_warnings()
            record = None if imported_trips is None else tables.read("imported_trips")
        candidates, people, content, existing = parts
        tables.warnings[:0] = earlier
        if tables.has_values and (settings != Settings() or categories):
            tables.warnings.append(
                Finding(
                    "settings_unused",
                    "`model` and `categories` have no effect on a value instance.",
                    UNSAID,
                )
            )
        if isinstance(content, City):
            check_single_customers(settings, people)
            tables.warnings += misspelt_categories(content.category_keys, known)
        self.data = InstanceData(
            name,
            synthetic,
            candidates,
            people,
            content,
            settings,
            known,
            asked,
            tuple(tables.warnings),
            description,
            record,
            existing,
            tables.has_utc_times,
        )

    @classmethod
    @described()
    def from_matrix(
        cls,
        values: ArrayLike,
        *,
        capacity: ArrayLike | None = None,
        min_load: ArrayLike | None = None,
        bonus: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        xy: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        crs: str | int | None = None,
        query: Mapping[str, Any] | Query | None = None,
        name: str = "instance",
        synthetic: bool = False,
    ) -> Self:
        """Make an instance from a site-by-customer array of values, whose sum is maximised.

        Args:
            values: What serving one person is worth, with NaN where a pair cannot be served. The
                ids are a DataFrame's labels, or else "1", "2" and so on.
            counts: How many people each customer stands for: one number, or one for each.
            capacity: How many people a site can serve: one number, or one for each.
            min_load: The least that a site serves if it is open, given likewise.
            cost: What a site counts against a budget: one number, or one for each.
            bonus: What opening a site is worth by itself. A fixed charge is negative.
            query: The defaults for `solve`, as a `Query` or a mapping of its keys.

        Raises:
            InputError: An array has the wrong shape or invalid numbers.
        """
        name, synthetic = check_text(name, "name"), check_flag(synthetic, "synthetic")
        asked = _read_query(query)
        crs = None if crs is None else check_crs(crs)
        parts = read_matrix(values, capacity, bonus, counts, xy, cost, crs, min_load)
        return cls._of_values(parts, asked, name, synthetic)

    @classmethod
    def _of_values(
        cls, parts: tuple[Sites, Customers, Values], query: Query, name: str, synthetic: bool
    ) -> Self:
        instance = cls.__new__(cls)
        instance.data = InstanceData(
            name, synthetic, *parts, Settings(), read_categories({}), query, ()
        )
        return instance

    @classmethod
    @described()
    def from_travel(
        cls,
        travel: ArrayLike,
        *,
        counts: ArrayLike | None = None,
        capacity: ArrayLike | None = None,
        min_load: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        existing: ArrayLike | None = None,
        xy: ArrayLike | None = None,
        crs: str | int | None = None,
        measure: Measure | None = None,
        no_route: float | str | Sequence[float] | None = None,
        query: Mapping[str, Any] | Query | None = None,
        name: str = "instance",
        synthetic: bool = False,
    ) -> Self:
        """Make an instance from a site-by-customer array of travel times or distances.

        Args:
            travel: The cost matrix, with a row for each site and NaN where there is no route. The
                ids are a DataFrame's labels, or else "1", "2" and so on.
            counts: The customers' demand weights: one number, or one for each.
            capacity: How many people a site can serve: one number, or one for each.
            min_load: The least that a site serves if it is open, given likewise.
            cost: What a site counts against a budget: one number, or one for each.
            existing: True for each site that is open already.
            measure: What the travel is counted in.
            query: The defaults for `solve`, as a `Query` or a mapping of its keys.

        Raises:
            InputError: An array has the wrong shape or invalid numbers.
        """
        tables: dict[str, Any]
        by_site = {"capacity": capacity, "min_load": min_load, "cost": cost, "existing": existing}
        tables = travel_tables(travel, counts, xy, **by_site)
        model = None if measure is None else {"measure": measure}
        tables |= {"no_route": no_route}
        return cls(**tables, crs=crs, model=model, query=query, name=name, synthetic=synthetic)

    def with_model(self, **settings: Any) -> Self:
        """A copy with some settings changed. It shares the city, so nothing is read again.

        Args:
            settings: Keys of the instance's `model`, such as `reach`.

        Raises:
            InputError: The instance has no roads, or a setting is invalid or is used in loading.
        """
        data = self.data
        if not isinstance(data.content, City):
            kind = "travel table" if isinstance(data.content, TravelTable) else "value instance"
            kind = "table of points" if isinstance(data.content, StraightLines) else kind
            raise InputError(f"model: a {kind} has no settings to change.")
        changed = read_settings(vars(data.settings) | settings)
        for name in USED_IN_LOADING:
            if getattr(changed, name) != getattr(data.settings, name):
                raise InputError(
                    f"model: {name} is used in loading. Set it in the instance and load that again."
                )
        check_single_customers(changed, data.customers)
        instance = type(self).__new__(type(self))
        instance.data, instance.origin = replace(data, settings=changed), self.origin
        return instance

    def with_settings(self, settings: SettingsSource) -> Self:
        """A copy with learned settings. Their category becomes that of the query.

        Args:
            settings: What `learn` returns, or the path of a settings file.
        """
        label, model, category = read_settings_file(settings)
        try:
            instance = self.with_model(**model)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        data = instance.data
        assert isinstance(data.content, City)
        unknown = unknown_brands(data.settings, data.content.facilities.brand)
        instance.data = replace(
            data,
            query=merge_query(data.query, category=category),
            warnings=tuple(dict.fromkeys((*data.warnings, *unknown))),
        )
        return instance

    @described()
    def with_sites(
        self,
        sites: "TableSource | None",
        *,
        threads: int | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> Self:
        """A copy of a city with other candidates. No trip is read or routed again.

        Args:
            sites: The table of candidates. None makes every node one.
        """
        origin, given = self._origin_to_change("sites"), {"sites": sites}
        with _control(threads, progress) as control:
            tables = origin.tables(given, ("facilities",), control)
            return self._with(origin, with_sites(origin.parts, tables, self.data.settings, control))

    def with_facilities(self, facilities: "TableSource | None") -> Self:
        """A copy of a city with other existing facilities.

        Args:
            facilities: Their table, or None for none.
        """
        origin, given = self._origin_to_change("facilities"), {"facilities": facilities}
        tables = origin.tables(given, (), Control())
        parts = with_facilities(origin.parts, tables, self.data.settings)
        return self._with(origin.changed(given), parts)

    @described()
    def with_trips(
        self,
        add: "TableSource | None" = None,
        *,
        remove: ArrayLike | None = None,
        customers: "TableSource | None" = None,
        threads: int | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> Self:
        """A copy of a city with trips added or removed.

        Args:
            add: Rows for the end of `trips`.
            remove: Row numbers from 0, or true or false for each row.
            customers: The table of customers again, if the city lists them and the added trips
                bring new ones.
        """
        origin = self._origin_to_change("trips")
        listed = {} if customers is None else {"customers": customers}
        with _control(threads, progress) as control:
            given = listed | ({} if add is None else {"trips": add})
            tables = origin.tables(given, ("customers", "friends", "checkins"), control)
            parts = with_changed_trips(origin.parts, tables, remove, self.data.settings, control)
        return self._with(replace(origin.changed(listed), has_other_trips=True), parts)

    def _origin_to_change(self, table: str) -> Origin:
        if self.origin is None:
            raise InputError(
                f"{table}: only a city with roads can be copied with others. Make a new instance."
            )
        return self.origin

    def _with(self, origin: Origin, parts: CityParts) -> Self:
        data = self.data
        assert isinstance(data.content, City)
        sites, customers, city, existing = parts.assemble(data.settings)
        check_single_customers(data.settings, customers)
        outdated, current = (
            [*them.all_warnings(), *misspelt_categories(it.category_keys, data.categories)]
            for them, it in ((origin.parts, data.content), (parts, city))
        )
        instance = type(self).__new__(type(self))
        instance.origin = replace(origin, parts=parts)
        instance.data = replace(
            data,
            sites=sites,
            customers=customers,
            content=city,
            existing=existing,
            warnings=(*(it for it in data.warnings if it not in {*outdated, *current}), *current),
            has_utc_times=parts.demand.has_utc_times,
        )
        return instance

    @property
    def name(self) -> str:
        """What results call the instance."""
        return self.data.name

    @property
    def sites(self) -> "pd.DataFrame":
        """The candidates, with their positions and your own columns. It is a copy."""
        return site_frame(self.data.sites)

    @property
    def facilities(self) -> "pd.DataFrame":
        """The existing facilities of every category, likewise."""
        return facility_frame(self.data)

    @property
    def customers(self) -> "pd.DataFrame":
        """The customers, with their counts. Those with trips are where the first one starts."""
        return customer_frame(self.data)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was left out or assumed."""
        return self.data.warnings

    def __repr__(self) -> str:
        data = self.data
        sizes = {"site": len(data.sites.ids), "customer": len(data.customers.ids)}
        if isinstance(data.content, City):
            if data.content.points is None:
                sizes["trip"] = len(data.content.trips.customer)
            sizes["node"] = len(data.content.network.forward.start) - 1
        elif isinstance(data.content, TravelTable):
            sizes["pair"] = len(data.content.columns.value)
        elif isinstance(data.content, Values):
            sizes["value"] = data.value_count
        listed = ", ".join(counted(size, noun) for noun, size in sizes.items())
        return f"<Instance {data.name!r}{' (synthetic)' if data.synthetic else ''}: {listed}>"


def plain_settings(settings: Settings) -> dict[str, Any]:
    """As a `model` that gives these settings to the instance that they came from.

    A default is kept, as it may have replaced the instance's own. Only the settings used in loading
    cannot have, and are left out at their defaults.
    """
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in vars(settings).items()
        if name not in USED_IN_LOADING or value != getattr(Settings(), name)
    }


def _control(threads: int | None, progress: Callable[[Progress], None] | None) -> Control:
    threads = None if threads is None else check_whole_number(threads, "threads", 1)
    return Control(threads=threads, progress=progress)


def _read_warnings(warnings: object, shared: object) -> list[Finding]:
    if not isinstance(warnings, list | tuple):
        raise InputError(f"warnings must be a list of texts, not {warnings!r}.")
    said = check_keys(shared, "shared_warnings")
    said = {text: check_text(words, "shared_warnings") for text, words in said.items()}
    return [as_finding(check_text(it, "warnings"), said.get(it)) for it in warnings]


def _read_query(query: object) -> Query:
    if query is None:
        return Query()
    given = vars(query) if isinstance(query, Query) else check_keys(query, "query")
    return merge_query(Query(), **given)
