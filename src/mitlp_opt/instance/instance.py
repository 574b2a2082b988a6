"""The instance as users hold it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa
from numpy.typing import ArrayLike

from mitlp_opt.city.city import City
from mitlp_opt.city.projection import check_crs
from mitlp_opt.core.arrays import Columns, Counts
from mitlp_opt.core.checks import check_flag, check_keys, check_text, check_whole_number
from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.city_form import read_city
from mitlp_opt.instance.data import Customers, Existing, InstanceData, Sites, TravelTable
from mitlp_opt.instance.facilities import unknown_brands
from mitlp_opt.instance.lengths import check_length_unit
from mitlp_opt.instance.parameters import (
    SettingsSource,
    check_single_customers,
    misspelt_categories,
    read_categories,
    read_settings,
    read_settings_file,
)
from mitlp_opt.instance.query import Query, merge_query
from mitlp_opt.instance.roads import Units
from mitlp_opt.instance.schema import TABLE_NAMES, Tables
from mitlp_opt.instance.settings import Settings
from mitlp_opt.instance.travel_form import read_travel
from mitlp_opt.instance.travel_layout import Layout
from mitlp_opt.instance.value_form import read_matrix, read_values, travel_tables
from mitlp_opt.tables.read import TableSource, paths_of, read_table
from mitlp_opt.tables.table import Table, header_key

_POSITION = ("x", "y", "lon", "lat")
_COLUMNS = {
    # With `customer`, a row that names no facility is still a row.
    "trips": (
        "customer",
        *(end + it for end in ("from_", "to_") for it in ("facility", *_POSITION)),
    ),
    "checkins": ("customer", "category", "count", "facility", *_POSITION, "weekday", "time"),
    "facilities": ("id", *_POSITION, "category", "brand", "opened"),
}
_Stamp = tuple[int, int] | None


def stamps_of(sources: Mapping[str, object]) -> dict[str, _Stamp]:
    """Taken before reading, they tell later whether a file has changed."""
    return {name: _stamp(sources.get(name)) for name in _COLUMNS}


class Origin:
    def __init__(
        self,
        sources: Mapping[str, object],
        stamps: Mapping[str, _Stamp],
        crs: str | None,
        trip_rows: Counts,
    ) -> None:
        self.crs = crs
        self.trip_rows = trip_rows  # by trip: its row of the table
        self._stamps = stamps
        self._sources = {
            name: _kept(sources[name], columns)
            for name, columns in _COLUMNS.items()
            if sources.get(name) is not None
        }

    def read(self, name: str) -> Table:
        """A table that was not given is empty."""
        source = self._sources.get(name)
        if source is None:
            return Table(name, 0, {})
        if _stamp(source) != self._stamps[name]:
            raise InputError(f"{source} has changed since the instance was loaded. Load it again.")
        return read_table(source, name, _COLUMNS[name])


def _stamp(source: object) -> _Stamp:
    """The total size of the source's files, and when the last of them changed."""
    try:
        files = [it for path in paths_of(source) for it in (path, *path.rglob("*"))]
        statuses = [file.stat() for file in files]
    except (OSError, ValueError):
        return None
    if not statuses:
        return None
    return sum(it.st_size for it in statuses), max(it.st_mtime_ns for it in statuses)


def _kept(source: Any, columns: tuple[str, ...]) -> object:
    """A path, or a copy of those columns: the caller may change a table, and paths are large."""
    if paths := paths_of(source):
        return paths[0].absolute() if len(paths) == 1 else [path.absolute() for path in paths]
    keys = set(map(header_key, columns))
    if isinstance(source, pa.Table):
        return source.select([it for it in source.column_names if header_key(it) in keys])
    if not isinstance(source, list | tuple):
        return source.loc[:, [header_key(header) in keys for header in source.columns]].copy()
    headers = [header for header in set().union(*source) if header_key(header) in keys]
    return [{header: row[header] for header in headers if header in row} for row in source]


KEYS = (
    *TABLE_NAMES,
    "crs",
    "length_unit",
    "travel_columns",
    "travel_unit",
    "sites_in",
    "categories",
    "model",
    "query",
    "name",
    "description",
    "synthetic",
    "warnings",
)
IMPORTED = "Imported by mitlp-opt"  # how the description of an imported city begins
USED_IN_LOADING = ("measure", "min_detour", "speed", "max_snap")


class Instance:
    """A validated city, or table of travel or values, ready to be solved any number of times.

    Each table is a DataFrame, a list of rows or the path of a file, and is left as it is. A city
    needs `nodes`, `roads`, and `trips` or `points`; an instance without roads needs `travel` or
    `values`. Bad input raises `InputError`.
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
        crs: str | int | None = None,
        length_unit: str | None = None,
        travel_columns: Mapping[str, str] | None = None,
        travel_unit: str | None = None,
        sites_in: str | None = None,
        categories: Mapping[str, Mapping[str, float | str]] | None = None,
        model: Mapping[str, Any] | Settings | None = None,
        query: Mapping[str, Any] | Query | None = None,
        name: str = "instance",
        description: str = "",
        warnings: Sequence[str] = (),
        synthetic: bool = False,
        threads: int | None = None,
        progress: Callable[[Progress], None] | None = None,
        **unknown: object,
    ) -> None:
        check_keys(unknown, "Instance", (*KEYS, "threads", "progress"))
        name, synthetic = check_text(name, "name"), check_flag(synthetic, "synthetic")
        description = check_text(description, "description")
        earlier = _read_warnings(warnings)
        settings = read_settings({} if model is None else model)
        known = read_categories({} if categories is None else categories)
        asked = _read_query(query)
        system = None if crs is None else check_crs(crs)
        units = Units(system, check_length_unit(length_unit), description.startswith(IMPORTED))
        layout = Layout.checked(travel_columns, sites_in, travel_unit)
        if travel is None and any(layout):
            raise InputError("travel_columns, travel_unit and sites_in need a table `travel`.")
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
        }
        threads = None if threads is None else check_whole_number(threads, "threads", 1)
        with Control(threads=threads, progress=progress) as control:
            tables, stamps = Tables(sources, control), stamps_of(sources)
            parts: tuple[Sites, Customers, City | TravelTable | Columns, Existing | None]
            if tables.has_travel:
                has_measure = isinstance(model, Settings) or "measure" in (model or {})
                measure = settings.measure if has_measure else None
                parts = read_travel(tables, layout, system, measure, settings.outbound)
            elif tables.has_values:
                parts = (*read_values(tables, system), None)
            else:
                parts = read_city(tables, units, settings, control)
            record = None if imported_trips is None else tables.read("imported_trips")
        candidates, people, content, existing = parts
        tables.warnings[:0] = earlier
        if tables.has_values and (settings != Settings() or categories):
            tables.warnings.append("`model` and `categories` have no effect on a value instance.")
        if isinstance(content, City):
            check_single_customers(settings, people)
            tables.warnings += misspelt_categories(content.category_keys, known)
            self.origin = Origin(sources, stamps, system, tables.trip_rows)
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
    def from_matrix(
        cls,
        values: ArrayLike,
        *,
        capacity: ArrayLike | None = None,
        bonus: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        xy: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        crs: str | int | None = None,
        query: Mapping[str, Any] | Query | None = None,
        name: str = "instance",
        synthetic: bool = False,
    ) -> Self:
        """A value instance from a site-by-customer array, with NaN where a pair cannot be served.

        The ids are a DataFrame's labels, or else "1", "2" and so on. `capacity`, `bonus`, `cost`
        and `counts` are each one number, or one for every site or customer. `xy` is in the
        `crs`, or else in metres.
        """
        name, synthetic = check_text(name, "name"), check_flag(synthetic, "synthetic")
        asked = _read_query(query)
        parts = read_matrix(
            values, capacity, bonus, counts, xy, cost, None if crs is None else check_crs(crs)
        )
        instance = cls.__new__(cls)
        instance.data = InstanceData(
            name, synthetic, *parts, Settings(), read_categories({}), asked, ()
        )
        return instance

    @classmethod
    def from_travel(
        cls,
        travel: ArrayLike,
        *,
        counts: ArrayLike | None = None,
        capacity: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        existing: ArrayLike | None = None,
        xy: ArrayLike | None = None,
        crs: str | int | None = None,
        measure: str | None = None,
        query: Mapping[str, Any] | Query | None = None,
        name: str = "instance",
        synthetic: bool = False,
    ) -> Self:
        """An instance from a site-by-customer array of travel, with NaN where there is no way.

        The arguments are those of `from_matrix`. `existing` is true for each site that is open
        already, and `measure` says whether the travel is in minutes or metres.
        """
        tables: dict[str, Any]
        tables = travel_tables(travel, counts, xy, capacity=capacity, cost=cost, existing=existing)
        model = None if measure is None else {"measure": measure}
        return cls(**tables, crs=crs, model=model, query=query, name=name, synthetic=synthetic)

    def with_model(self, **settings: Any) -> Self:
        """A copy with some settings changed. It shares the city, so nothing is read again."""
        data = self.data
        if not isinstance(data.content, City):
            kind = "travel table" if isinstance(data.content, TravelTable) else "value instance"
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
        """A copy with the `model` of a settings file, or of what `learn` returns.

        The category that the settings were made for becomes that of the query.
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

    @property
    def name(self) -> str:
        return self.data.name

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
        else:
            sizes["value"] = len(data.content.value)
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


def _read_warnings(warnings: object) -> list[str]:
    if not isinstance(warnings, list | tuple):
        raise InputError(f"warnings must be a list of texts, not {warnings!r}.")
    return [check_text(warning, "warnings") for warning in warnings]


def _read_query(query: object) -> Query:
    if query is None:
        return Query()
    given = vars(query) if isinstance(query, Query) else check_keys(query, "query")
    return merge_query(Query(), **given)
