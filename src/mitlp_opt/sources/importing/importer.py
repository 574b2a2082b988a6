"""`import_city`, and what it returns."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from mitlp_opt.city.projection import PLANAR
from mitlp_opt.core.checks import check_whole_number
from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.instance.instance import IMPORTED, KEYS, Instance
from mitlp_opt.instance.schema import CITY_COLUMNS
from mitlp_opt.sources.importing import places
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.demand import read_demand
from mitlp_opt.sources.importing.inputs import Sources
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
from mitlp_opt.sources.importing.roads import RoadSource, is_extract, read_roads
from mitlp_opt.tables.folder import FolderKind

FOLDER = FolderKind("an imported city", IMPORTED, tuple(CITY_COLUMNS))


@dataclass(frozen=True, repr=False, eq=False)
class ImportedCity:
    """A city made from the user's files. It has been loaded once, so it is known to be valid."""

    header: Mapping[str, Any]  # the instance file without its tables
    tables: Mapping[str, pa.Table]
    counts: Mapping[str, int]
    left_out: Mapping[str, int]  # by what and why
    share_matched: float | None  # of the GPS points that are not at rest
    notes: tuple[str, ...]  # how the input was read
    warnings: tuple[str, ...]  # what was lost or assumed
    _instance: Instance
    _inputs: tuple[Path, ...]

    def instance(self) -> Instance:
        return self._instance

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write Parquet tables and an instance file, and return the path of that file.

        It replaces an earlier import, and never an input or any other file.
        """
        return FOLDER.write(Path(folder).expanduser(), self.header, self.tables, self._inputs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.header["name"],
            "description": self.header["description"],
            "counts": dict(self.counts),
            "left_out": dict(self.left_out),
            "share_matched": self.share_matched,
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }

    def __repr__(self) -> str:
        shown = (it for it in ("nodes", "sites", "trips", "points") if it in self.counts)
        sizes = ", ".join(f"{self.counts[it]:,} {it}" for it in shown)
        return f"<ImportedCity {self.header['name']!r}: {sizes}; warnings: {len(self.warnings)}>"


__all__ = ["ImportedCity", "import_city"]

_DEMAND = ("points", "trips", "flows", "traces", "checkins")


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
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ImportedCity:
    """A city from the user's own data. Bad input raises `InputError`.

    `roads` is an OpenStreetMap extract, a networkx graph, GraphML, a layer of lines, or a table
    that goes with `nodes`. Every other input is a file, a DataFrame, a GeoDataFrame or a list of
    rows, and is left as it is.
    `columns` gives the user's headers, as in `{"trips": {"from_lon": "Start X"}}`.
    `options` are the other flags of `mitlp-opt import`, such as `travel="walk"` or `k=5`.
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
    counts.pop("imported_trips", None)
    return ImportedCity(
        header,
        tables,
        counts | ledger.counts,
        ledger.left_out,
        ledger.share_matched,
        tuple(ledger.notes),
        (*ledger.warnings, *instance.warnings[len(ledger.warnings) :]),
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
    }
    return {name: table for name, table in tables.items() if table is not None}


def _header(context: Context, is_from_osm: bool) -> dict[str, Any]:
    files, ledger, own = context.sources.files, context.ledger, context.streets.frame.own
    names = ", ".join(dict.fromkeys(path.name for path in files.values()))
    sentences = [f"{FOLDER.signature}{f' from {names}' if names else ''}.", *ledger.caveats]
    if ledger.share_matched is not None:
        sentences.append(f"{ledger.share_matched:.1%} of the moving GPS points were matched.")
    if ledger.left_out:
        lost = "; ".join(f"{what}: {number:,}" for what, number in ledger.left_out.items())
        sentences.append(f"Left out: {lost}.")
    if is_from_osm:
        sentences.append(f"Map data {CREDIT}.")
    if own.crs == PLANAR and context.sources.crs is None and context.streets.scale == 1:
        ledger.warnings.append("There is no --crs, so x and y are taken as metres on a plane.")
    stem = files["roads"].name.split(".")[0] if "roads" in files else ""
    return {
        "format": 1,
        "name": context.options.name or (stem if stem not in ("", "roads") else "city"),
        "description": " ".join(sentences),
        **({"warnings": [f"On import: {it}" for it in ledger.warnings]} if ledger.warnings else {}),
        **({"crs": own.crs} if own.columns[0] == "x" else {}),
        # The lengths are metres by now, and the user's word for them must hold on loading too.
        **({"length_unit": "m"} if context.options.length_unit else {}),
        **context.options.settings,
    }
