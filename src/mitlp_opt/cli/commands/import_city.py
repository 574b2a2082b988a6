"""`import`: build an instance from the user's own files."""

from __future__ import annotations

import argparse
import shlex
from itertools import chain
from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.commands.prepare import prepare_written
from mitlp_opt.cli.flags import Commands, Parser
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import (
    printable,
    table,
)
from mitlp_opt.core.errors import InputError
from mitlp_opt.sources.importing import choices

INPUTS = {
    "points": "where people are: a position or a polygon for each, with a count; or a GeoTIFF",
    "trips": "a row for each trip: its ends, and when it departs",
    "flows": "a row for each origin and destination, with a flow; or a matrix",
    "zones": "where the zones of --flows or --trips are",
    "traces": "a GPS log: customer, time and position",
    "checkins": "a log of visits: customer, time, position and category",
    "friends": "pairs of customers",
    "sites": "the candidates (default: the nodes of the roads)",
    "facilities": "those that exist already",
    "nodes": "the nodes, if ROADS is a table",
}


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "import", run, "build an instance from your own files")
    add = parser.add_argument
    add(
        "roads",
        type=Path,
        nargs="?",
        metavar="ROADS",
        help=".osm.pbf, .osm, .graphml, .tntp, a layer of lines, or a table of roads",
    )
    add("--out", type=Path, required=True, metavar="FOLDER", help="where to write the instance")
    add("--name", help="of the instance (default: that of ROADS)")
    add("--threads", type=int, metavar="N", help="(default: every core)")
    flags.add_json(parser)
    _add_inputs(parser)
    _add_plan(parser)
    _add_routes(parser)
    _add_logs(parser)


def _add_inputs(parser: Parser) -> None:
    group = parser.add_argument_group("inputs (tables or map layers: files, or a folder)")
    add = group.add_argument
    for name, meaning in INPUTS.items():
        add(f"--{name}", type=Path, nargs="+", action="extend", metavar="FILE", help=meaning)
    add(
        "--site-tag",
        dest="site_tags",
        action="append",
        metavar="KEY=VALUE",
        help="candidates in the extract, such as amenity=parking or amenity=parking,name=*",
    )
    add(
        "--facility-tag",
        dest="facility_tags",
        action="append",
        metavar="KEY=VALUE",
        help="facilities in the extract, such as amenity=charging_station",
    )
    flags.add_headers(group, 'trips:from_lon="Start X" from_lat=2')
    add("--crs", help="the system of x and y columns, such as EPSG:32616")
    add("--cell", type=float, metavar="METRES", help="gather --points in squares of this side")


def _add_plan(parser: Parser) -> None:
    group = parser.add_argument_group("what is being planned (it becomes the instance's query)")
    add = group.add_argument
    add("--category", metavar="C", help="the kind of facility: your own, LFR, BSP, CUSH or VCS")
    for name in choices.QUERY_KEYS[1:]:
        flags.add_key(group, name, *(["-k"] if name == "k" else []))
    add("--outbound", action="store_true", help="the service travels to --points, as an ambulance")
    add = parser.add_argument_group("sites of that category").add_argument
    add("--capacity", type=int, metavar="N", help="customers a site serves in all")
    add("--min-load", type=int, metavar="N", help="the least that a site serves if it is open")
    add("--bays", type=int, metavar="N", help="customers who can be at a site at one moment")
    add("--min-bays", type=int, metavar="N", help="the fewest, where the plan chooses the bays")
    add("--max-bays", type=int, metavar="N", help="the most")
    add("--bay-cost", type=float, metavar="C", help="of each bay, against a budget")
    add("--open", metavar="FROM-TO", help="opening hours, such as 07:00-22:00")
    add("--hours", type=float, metavar="H", help="hours open in all, which make a capacity of bays")
    add("--stay", type=float, metavar="MINUTES", help="the mean stay")
    add("--stay-sd", type=float, metavar="MINUTES", help="its standard deviation")


def _add_routes(parser: Parser) -> None:
    add = parser.add_argument_group("roads and routes").add_argument
    add("--travel", choices=choices.TRAVEL, help="whose roads and speed (default: drive)")
    add("--speed", type=float, metavar="KM/H", help="the usual speed, and the highest on any road")
    add("--measure", choices=choices.MEASURES, help="what travel is counted in (default: metres)")
    add("--length-unit", choices=choices.LENGTH_UNITS, help="of the roads' lengths (default: m)")
    add("--directed", action=argparse.BooleanOptionalAction, help="each row of ROADS runs one way")
    add("--gaps", choices=choices.GAPS, help="the route between sparse points (default: shortest)")
    add("--lines", choices=choices.LINES, help="what a line gives (default: route; flows: ends)")
    add("--max-snap", type=float, metavar="METRES", help="from a point to the roads (default: 500)")
    add("--clip", action="store_true", help="leave out rows that cannot be used, however many")
    add("--period", metavar="FROM-TO", help=f"for trips with no time (default: {choices.PERIOD})")
    add("--window", type=float, metavar="MINUTES", help="over which a row leaves, from its depart")


def _add_logs(parser: Parser) -> None:
    add = parser.add_argument_group("GPS and check-in logs").add_argument
    add("--timezone", metavar="ZONE", help="the city's, such as Europe/Helsinki, for logs in UTC")
    add("--plain-times", choices=choices.PLAIN_TIMES, help="what times that name no zone are in")
    add("--date-order", choices=choices.DATE_ORDERS, help="for dates such as 03/04/2024")
    for flag, unit, default, meaning in (
        ("--gps-error", "METRES", choices.GPS_ERROR, "the standard deviation of a GPS point"),
        ("--stop-minutes", "MINUTES", choices.STOP_MINUTES, "a stop lasts at least this long"),
        ("--stop-radius", "METRES", choices.STOP_RADIUS, "and stays within this distance"),
        ("--max-silence", "MINUTES", choices.MAX_SILENCE, "a longer gap in a trace ends a trip"),
        ("--checkin-hours", "H", choices.CHECKIN_HOURS, "the most between a trip's check-ins"),
    ):
        add(flag, type=float, metavar=unit, help=f"{meaning} (default: {default:g})")


def run(session: Session) -> int:
    from mitlp_opt.sources.importing import importer
    from mitlp_opt.sources.importing.options import OPTION_NAMES

    arguments = session.arguments
    files = session.given(INPUTS)
    roads = arguments.roads or _trailing_roads(files)
    importer.FOLDER.check(arguments.out, [roads, *chain.from_iterable(files.values())])
    city = importer.import_city(
        roads,
        **files,
        **session.given((*OPTION_NAMES, "site_tags", "facility_tags", "crs", "cell", "threads")),
        **session.headers(),
        progress=session.console.on_progress,
    )
    path = city.write(arguments.out)
    prepare_written(session, path)
    session.warn(city.warnings)
    session.answer(lambda: {"path": str(path), **city.to_dict()}, lambda: _text(city, path))
    return 0


def _trailing_roads(files: dict[str, list[Path]]) -> Path:
    """In `--trips trips.csv ROADS`, the flag has taken ROADS for a second file of its own."""
    several = [paths for paths in files.values() if len(paths) > 1]
    if len(several) != 1:
        raise InputError("ROADS is missing. Give it first: mitlp-opt import ROADS --trips FILE.")
    return several[0].pop()


def _text(city: mo.ImportedCity, path: Path) -> str:
    rows = [
        [name.replace("_", " ").replace("gps", "GPS"), f"{count:,}"]
        for name, count in city.counts.items()
    ]
    if city.share_matched is not None:
        rows.append(["share of moving points matched", f"{city.share_matched:.1%}"])
    title = printable(city.header["name"])
    wrote = f"Wrote {path}. Next: mitlp-opt check {shlex.quote(str(path))}"
    parts = [table([title, ""], rows, {title}), "\n".join(map(printable, city.notes))]
    return "\n\n".join(filter(None, [*parts, printable(wrote)]))
