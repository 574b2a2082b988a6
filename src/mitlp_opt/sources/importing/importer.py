"""`import_city`, and what it returns."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from mitlp_opt.city.projection import PLANAR
from mitlp_opt.core.checks import check_whole_number
from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.docstrings import SHARED, described, descriptions
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.instance.instance import IMPORTED, KEYS, Instance
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.roads import on_a_plane
from mitlp_opt.instance.schema import CITY_COLUMNS
from mitlp_opt.instance.squares import check_cell
from mitlp_opt.sources.importing import places
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.demand import read_demand
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.keywords import ImportKeywords
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.sources.importing.logs import CheckinTables, read_checkins
from mitlp_opt.sources.importing.matching import WHERE_IT_RUNS
from mitlp_opt.sources.importing.options import ImportOptions, checked_options
from mitlp_opt.sources.importing.osm import (
    CREDIT,
    Tag,
    as_facility,
    as_site,
    checked_tags,
    read_osm_places,
)
from mitlp_opt.sources.importing.osm_basemap import read_osm_basemap
from mitlp_opt.sources.importing.roads import RoadSource, is_extract, read_roads
from mitlp_opt.tables.folder import FolderKind

FOLDER = FolderKind("an imported city", IMPORTED, tuple(CITY_COLUMNS))


@dataclass(frozen=True, repr=False, eq=False)
class ImportedCity:
    """A city made from your files. It has been loaded once, so it is known to be valid.

    Attributes:
        counts: The numbers of nodes, roads, sites, customers, trips and so on.
        left_out: How many rows were left out, by what and why.
        notes: How the input was read.
        warnings: What was lost or assumed.
        share_matched: The share of the moving GPS points that were matched to roads.
        header: The instance file without its tables.
        tables: Those tables, by name.
    """

    header: Mapping[str, Any]
    tables: Mapping[str, pa.Table]
    counts: Mapping[str, int]
    left_out: Mapping[str, int]
    share_matched: float | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    _instance: Instance
    _inputs: tuple[Path, ...]

    def instance(self) -> Instance:
        """The city, ready to be solved."""
        return self._instance

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write Parquet tables and an instance file, and return the path of that file.

        Args:
            folder: Where to write. An earlier import is replaced, and never an input or any other
                file.
        """
        return FOLDER.write(Path(folder).expanduser(), self.header, self.tables, self._inputs)

    def to_dict(self) -> dict[str, Any]:
        """What was read and left out, ready for JSON."""
        return {
            "name": self.header["name"],
            "description": self.header["description"],
            "counts": dict(self.counts),
            "left_out": dict(self.left_out),
            "share_matched": self.share_matched,
            "notes": [*map(str, self.notes)],
            "warnings": [*map(str, self.warnings)],
        }

    def __repr__(self) -> str:
        shown = (it for it in ("nodes", "sites", "trips", "points") if it in self.counts)
        sizes = ", ".join(f"{self.counts[it]:,} {it}" for it in shown)
        return f"<ImportedCity {self.header['name']!r}: {sizes}; warnings: {len(self.warnings)}>"


__all__ = ["ImportedCity", "import_city"]

_DEMAND = ("points", "trips", "flows", "traces", "checkins")


@described(descriptions(Query) | SHARED)
def import_city(
    roads: object,
    *,
    nodes: object = None,
    points: object = None,
    trips: object = None,
    flows: object = None,
    zones: object = None,
    traces: object = None,
    checkins: object = None,
    friends: object = None,
    sites: object = None,
    site_tags: str | Iterable[str] | None = None,
    facilities: object = None,
    facility_tags: str | Iterable[str] | None = None,
    columns: Mapping[str, Mapping[str, str]] | None = None,
    layers: Mapping[str, str] | None = None,
    crs: str | int | None = None,
    cell: float | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Unpack[ImportKeywords],
) -> ImportedCity:
    """Make a city from your own roads and demand.

    The demand is `points`, or any mix of `trips`, `flows`, `traces` and `checkins`. Each input is a
    file, a DataFrame, a GeoDataFrame or a list of rows, and is left as it is. The keys of the
    query, such as `goal` and `k`, become the instance's defaults for `solve`.

    Args:
        roads: An OpenStreetMap extract, a networkx graph, GraphML, a layer of lines, or a table
            that goes with `nodes`.
        points: Demand points: a position or a polygon for each, with a count. Or a GeoTIFF.
        sites: The candidate sites. By default they are the nodes of the roads.
        facilities: The facilities that exist already.
        travel: Whose roads and speed to use. The default is `drive`.
        measure: What travel is counted in. The default is `metres`.
        trips: A row for each trip, with its ends and when it departs.
        flows: A row for each origin and destination, with a flow; or a matrix.
        zones: Where the zones of `flows` or `trips` are.
        traces: A GPS log, with customer, time and position.
        checkins: A log of visits, with customer, time, position and category.
        friends: Pairs of customers.
        nodes: The nodes, if `roads` is a table.
        site_tags: OpenStreetMap tags that mark candidates in the extract, such as
            `amenity=parking`.
        facility_tags: The same for existing facilities.
        name: The instance's name. The default is that of the roads' file.
        capacity: How many customers a site of the `category` serves in all.
        min_load: The least that such a site serves if it is open.
        bays: How many customers can be at such a site at one moment.
        min_bays: The fewest bays of a new site, where the plan chooses them.
        max_bays: The most bays of a site.
        bay_cost: The cost of each bay, against a budget.
        open: The opening hours, such as `07:00-22:00`.
        hours: The hours open in all, which turn bays into a capacity.
        stay: The mean stay at a site, in minutes.
        stay_sd: Its standard deviation.
        outbound: Whether the service travels to the points, as an ambulance does.
        speed: The usual speed, and the highest on any road, in km/h.
        directed: Whether each row of `roads` runs one way.
        gaps: The route between the sparse points of a trip. The default is `shortest`.
        lines: What a line gives of a trip. The default is its `route`, or for flows its `ends`.
        max_snap: The farthest that a position may lie from the roads, in metres. The default is
            500.
        clip: Whether to leave out the rows that cannot be used, however many there are.
        period: When trips with no time depart. The default is `07:00-19:00`.
        window: The minutes over which a row's people leave, from its `depart`.
        timezone: The city's zone, such as `Europe/Helsinki`, for logs in UTC.
        plain_times: Whether times that name no zone are `local` or `utc`.
        date_order: How to read dates such as 03/04/2024.
        gps_error: The standard deviation of a GPS point, in metres. The default is 10.
        stop_minutes: A stop in a trace lasts at least this long. The default is 5.
        stop_radius: A stop stays within so many metres. The default is 100.
        max_silence: A gap of more minutes in a trace ends a trip. The default is 30.
        checkin_hours: The most hours between the check-ins of one trip. The default is 6.

    Returns:
        The city. Its `.instance()` can be solved, and `.write(folder)` stores it.

    Raises:
        InputError: An input cannot be read, or too much of it cannot be used.
    """
    given = {"roads": roads, "nodes": nodes, "trips": trips, "flows": flows, "zones": zones}
    given |= {"traces": traces, "checkins": checkins, "friends": friends}
    given |= {"points": points, "sites": sites, "facilities": facilities}
    checked, tags = checked_options(options), checked_tags(facility_tags, "facility")
    for_sites = checked_tags(site_tags, "site")
    ledger = Ledger(checked.clip)
    threads = None if threads is None else check_whole_number(threads, "threads", 1)
    with Control(threads=threads, progress=progress) as control:
        sources = Sources(given, columns, layers, crs, ledger, control)
        sources.cell = check_cell(cell, "points" in sources)
        _check_inputs(sources, [*tags, *for_sites], checked)
        control.report("reading roads")
        network = read_roads(sources, checked)
        context = Context(sources, network.streets, checked, ledger, control)
        tables = _read_tables(context, network, tags, for_sites)
    header = _header(context, network.is_from_osm)
    arguments = {key: value for key, value in header.items() if key in KEYS}
    instance = Instance(**tables, **arguments, threads=threads, progress=progress)
    data = instance.data
    counts = {name: len(tables[name]) for name in ("nodes", "roads")}
    counts |= {"sites": len(data.sites.ids), "customers": round(data.customers.counts.sum().item())}
    counts |= {name: len(table) for name, table in tables.items() if name not in counts}
    counts = {name: it for name, it in counts.items() if name not in ("imported_trips", "basemap")}
    return ImportedCity(
        header,
        tables,
        counts | ledger.counts,
        ledger.left_out,
        ledger.share_matched,
        tuple(ledger.notes),
        (*ledger.warnings, *instance.warnings[len(header.get("warnings", ())) :]),
        instance,
        tuple(path.absolute() for path in sources.paths),
    )


def _check_inputs(sources: Sources, tags: list[Tag], options: ImportOptions) -> None:
    """What can be told before any long reading."""
    if "roads" not in sources:
        raise InputError("There are no roads.")
    if not any(name in sources for name in _DEMAND):
        raise InputError(
            "There is no demand. Give --points, --trips, --flows, --traces or --checkins."
        )
    if "points" in sources and (
        others := [it for it in (*_DEMAND[1:], "friends") if it in sources]
    ):
        raise InputError(f"--points are all the demand, so they cannot go with --{others[0]}.")
    if options.outbound and "points" not in sources:
        raise InputError("--outbound is for --points, to which the service travels.")
    if "zones" in sources and "trips" not in sources and "flows" not in sources:
        raise InputError("--zones places the ends of --trips or --flows, and there are neither.")
    if tags and not is_extract(sources):
        raise InputError("Site and facility tags need the roads to be an OpenStreetMap extract.")
    if "traces" in sources:
        require("fastmm", "gps", f"Matching GPS traces, {WHERE_IT_RUNS},")


def _read_sites(context: Context, network: RoadSource, tags: list[Tag]) -> pa.Table | None:
    if not tags or not (extract := network.extract):
        return places.read_sites(context)
    context.control.report("finding sites")
    ledger = context.ledger
    told = len(ledger.warnings)
    if not (found := read_osm_places(extract, tags, as_site, ledger)):
        causes = " ".join(ledger.warnings[told:])
        raise InputError(
            f"The site tags find no place that is open to the public. {causes}".strip()
        )
    tagged = places.tagged_sites(context, found, extract.label)
    if "sites" not in context.sources:
        return tagged
    listed = places.read_sites(context)
    assert listed is not None
    for name in set(listed.column_names) & set(tagged.column_names):
        if listed[name].type != tagged[name].type:  # the user's column is one of the map's
            listed, tagged = (
                it.set_column(it.column_names.index(name), name, it[name].cast(pa.large_string()))
                for it in (listed, tagged)
            )
    return pa.concat_tables([listed, tagged], promote_options="default")


def _read_tables(
    context: Context, network: RoadSource, tags: list[Tag], site_tags: list[Tag]
) -> dict[str, pa.Table]:
    sources, ledger = context.sources, context.ledger
    sites = _read_sites(context, network, site_tags)
    listed = sources.read_if_any("facilities")
    existing = [] if listed is None else [places.facility_rows(context, listed)]
    if tags and network.extract:
        context.control.report("finding facilities")
        if tagged := read_osm_places(network.extract, tags, as_facility, ledger):
            existing.append(places.tagged_rows(context, tagged))
    visits = (
        read_checkins(context, listed) if "checkins" in sources else CheckinTables(None, None, None)
    )
    is_given = bool(existing) or "facilities" in sources
    if visits.venues is not None and is_given:
        ledger.notes.append(
            "Facilities were given, so the check-ins' places are not added to them."
        )
    facilities = None if is_given else visits.venues
    if existing:
        facilities = pa.concat_tables(existing, promote_options="default")
    if facilities is not None:
        places.check_categories(context, facilities)
    tables = {
        **context.streets.tables(),
        "sites": sites,
        **read_demand(context, visits.journeys),
        "checkins": visits.checkins,
        "facilities": facilities,
        "imported_trips": pa.concat_tables(ledger.trips) if ledger.trips else None,
        "basemap": read_osm_basemap(network.extract) if network.extract else None,
    }
    return {name: table for name, table in tables.items() if table is not None}


def _header(context: Context, is_from_osm: bool) -> dict[str, Any]:
    files, ledger, own = context.sources.files, context.ledger, context.streets.frame.own
    names = ", ".join(dict.fromkeys(path.name for path in files.values()))
    sentences = [f"{FOLDER.signature}{f' from {names}' if names else ''}.", *ledger.caveats]
    if cell := context.sources.cell:
        sentences.append(f"People are gathered in squares of {cell:,g} m.")
    if ledger.share_matched is not None:
        sentences.append(f"{ledger.share_matched:.1%} of the moving GPS points were matched.")
    if ledger.left_out:
        lost = "; ".join(f"{what}: {number:,}" for what, number in ledger.left_out.items())
        sentences.append(f"Left out: {lost}.")
    if is_from_osm:
        sentences.append(f"Map data {CREDIT}.")
    if own.crs == PLANAR and context.sources.crs is None and context.streets.scale == 1:
        ledger.warnings.append(on_a_plane("--crs"))
    shared = {f"On import: {it}": it.shared for it in ledger.warnings}
    stem = files["roads"].name.split(".")[0] if "roads" in files else ""
    return {
        "format": 1,
        "name": context.options.name or (stem if stem not in ("", "roads") else "city"),
        "description": " ".join(sentences),
        **({"warnings": list(shared), "shared_warnings": shared} if shared else {}),
        **({"crs": own.crs} if own.columns[0] == "x" else {}),
        # The lengths are metres by now, and the user's word for them must hold on loading too.
        **({"length_unit": "m"} if context.options.length_unit else {}),
        **context.options.settings,
    }
