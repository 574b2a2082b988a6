"""Options that several commands share."""

import argparse
import csv
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from mitlp_opt.cli.session import Session
from mitlp_opt.core.defaults import GAP, SOLVER, TIME_LIMIT
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.areas import Area
from mitlp_opt.instance.query import KEYS, SIZE_KEYS, check_site_ids
from mitlp_opt.methods.registry import METHODS, MethodName
from mitlp_opt.planning.what_ifs.defaults import MANY_SITES
from mitlp_opt.problem.switches import CHOICES, MEANINGS

if TYPE_CHECKING:
    from mitlp_opt.methods.custom import Heuristic

Parser = argparse.ArgumentParser
Commands: TypeAlias = "argparse._SubParsersAction[Parser]"


def add_command(
    commands: Commands, name: str, run: Callable[[Session], int], purpose: str
) -> Parser:
    description = f"{purpose[0].upper()}{purpose[1:]}."
    parser = commands.add_parser(name, help=purpose, description=description, allow_abbrev=False)
    parser.set_defaults(run=run)
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    parser.add_argument(
        "--stop-file", type=Path, metavar="FILE", help="stop, as at Ctrl-C, once this file exists"
    )
    return parser


def add_instance(
    parser: Parser,
    what: str = "an instance file, a table or GeoTIFF of points, a travel matrix, or an "
    "OR-Library or TSPLIB file",
) -> None:
    parser.add_argument("instance", type=Path, metavar="INSTANCE", help=what)
    add_loading(parser)


def capacity(text: str) -> int | str:
    return "none" if text.lower() == "none" else int(text)


def add_loading(parser: Parser) -> None:
    parser.add_argument(
        "--settings", type=Path, metavar="FILE", help="model settings, such as `learn` writes"
    )
    for flag, table in (("--sites-file", "candidates"), ("--facilities-file", "facilities")):
        parser.add_argument(
            flag, type=Path, metavar="FILE", help=f"{table} in place of the instance file's own"
        )
    parser.add_argument("--threads", type=int, metavar="N", help="(default: every core)")
    parser.add_argument(
        "--capacity",
        type=capacity,
        metavar="N",
        help="of every site beside a matrix or points, or in an OR-Library or TSPLIB file; "
        "`none` takes the capacities and bays off any instance",
    )
    parser.add_argument(
        "--min-load",
        type=int,
        metavar="N",
        help="the least that an open site serves, beside a matrix or points",
    )
    add_headers(parser, 'counts:count=POP2000 candidates:id="Site code"')
    add = parser.add_argument_group(
        "a travel matrix or points in place of an instance file"
    ).add_argument
    add(
        "--sites-in",
        choices=("rows", "columns", "origins", "destinations"),
        help="which side the sites are on, if its headers do not say",
    )
    add(
        "--travel-columns",
        type=name_pairs,
        metavar="site=A,customer=B,travel=C",
        help="its headers, if they are not the usual ones",
    )
    add("--travel-unit", metavar="UNIT", help="seconds, minutes, hours, m, km, ft or mi")
    add(
        "--no-route",
        action="append",
        metavar="NUMBER",
        help="a number in it that stands for no route, such as 9999; or none",
    )
    for flag, meaning in (
        ("--counts", "the customers' id and count"),
        ("--candidates", "the sites' id, and any of lon, lat, capacity, cost, bays, existing"),
        ("--facilities", "the id, or beside points the position, of each site that exists"),
    ):
        add(flag, type=Path, metavar="FILE", help=f"a table or layer with {meaning}")
    add("--crs", help="the system of x and y in those tables, such as EPSG:32616")
    add("--circuity", type=float, metavar="F", help="journeys are F times their straight lines")
    add("--speed", type=float, metavar="KM/H", help="along straight lines, for travel in minutes")
    add("--cell", type=float, metavar="METRES", help="gather the points in squares of this side")


def add_headers(parser: "argparse._ActionsContainer", example: str) -> None:
    parser.add_argument(
        "--columns",
        nargs="+",
        action="extend",
        metavar="INPUT:COLUMN=HEADER",
        help=f"your own headers, or positions: {example}",
    )
    parser.add_argument(
        "--layer", action="append", metavar="INPUT=NAME", help="of a file with several layers"
    )


def add_size(parser: Parser, several: bool = False) -> None:
    size = parser.add_mutually_exclusive_group()
    if several:
        size.add_argument(
            "-k",
            "--k",
            type=number_list,
            action="extend",
            metavar="N,N",
            help="numbers of sites to try",
        )
    else:
        add_key(size, "k", "-k")
    add_key(size, "max_k")


def add_constraints(parser: Parser, for_forest: bool = False, but: Iterable[str] = ()) -> None:
    """A flag for each key of the query, other than k, max_k and those in `but`."""
    group = parser.add_argument_group("query (the instance's own gives the defaults)")
    for name in KEYS:
        if name not in (*SIZE_KEYS, *but) and (not for_forest or name in METHODS["forest"].keys):
            add_key(group, name)


def add_key(parser: "argparse._ActionsContainer", name: str, *short: str) -> None:
    key, flags = KEYS[name], (*short, "--" + name.replace("_", "-"))
    if key.kind is bool:
        parser.add_argument(*flags, action=argparse.BooleanOptionalAction, help=key.help)
    elif key.kind is Area:
        parser.add_argument(*flags, action="append", metavar=key.metavar, help=key.help)
    else:
        read, action = (name_list, "extend") if key.kind is list else (key.kind, "store")
        parser.add_argument(*flags, type=read, action=action, metavar=key.metavar, help=key.help)
    if key.check is check_site_ids:
        parser.add_argument(
            f"--{name}-at",
            dest=name,
            type=float,
            nargs=2,
            action="append",
            metavar=("LON", "LAT"),
            help=f"{name} the site nearest to here; x and y if the instance has those",
        )


def add_ids(
    parser: "argparse._ActionsContainer", flag: str, meaning: str, required: bool = False
) -> None:
    parser.add_argument(
        flag, type=name_list, action="extend", required=required, metavar="ID,ID", help=meaning
    )


def add_limits(parser: Parser) -> None:
    group = parser.add_argument_group("search")
    group.add_argument(
        "--time-limit",
        type=float,
        default=TIME_LIMIT,
        metavar="S",
        help=f"seconds for exact, mip and local-search (default: {TIME_LIMIT:g}; inf for none)",
    )
    group.add_argument(
        "--gap",
        type=float,
        default=GAP,
        metavar="G",
        help=f"stop at this proved gap; 0.01 is 1%% (default: {GAP:g})",
    )
    group.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")


def add_what_if_search(
    parser: Parser, gap_among_many: float | None = None, but: Iterable[str] = ()
) -> None:
    usual_gap = f"{GAP:g}"
    if gap_among_many:
        usual_gap += f", or {gap_among_many:g} among over {MANY_SITES:,} candidates"
    add_constraints(parser, but=but)
    add = parser.add_argument_group("search").add_argument
    meaning = f"seconds for all the solves together (default: {TIME_LIMIT:g}; inf for none)"
    add("--time-limit", type=float, metavar="S", help=meaning)
    add("--gap", type=float, metavar="G", help=f"the proved gap to stop at (default: {usual_gap})")
    add("--seed", type=int, metavar="N", help="(default: 0)")


def add_method_options(parser: Parser) -> None:
    parser.add_argument(
        "--solver",
        default=SOLVER,
        metavar="NAME",
        help="for mip: highs (default), cbc, scip or another that PuLP finds",
    )
    add_switches(parser, CHOICES)


def add_switches(parser: Parser, names: Iterable[str]) -> None:
    group = parser.add_argument_group("steps of the forest (the method gives the defaults)")
    for name in names:
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, choices=CHOICES[name], help=MEANINGS[name])


def add_plan_output(parser: Parser) -> None:
    add_output(
        parser,
        "also write a report (.html), a map (.png), the sites (.csv, .geojson), every "
        "table (.xlsx, .gpkg) or the whole result (.json); may be repeated",
    )
    parser.add_argument(
        "--assignments",
        type=Path,
        metavar="FILE",
        help="also write who is served where (.csv), or their trips too (.geojson)",
    )
    parser.add_argument(
        "--table",
        nargs=2,
        action="append",
        default=[],
        dest="other_tables",
        metavar=("NAME", "FILE"),
        help="also write the table existing, closed, unserved, turned_away, groups or won "
        "(.csv, .geojson); may be repeated",
    )
    parser.add_argument(
        "--personal",
        action="store_true",
        help="let the report and the map show single customers: their ids, times and routes",
    )
    parser.set_defaults(writes_plan=True)


def add_output(parser: Parser, meaning: str) -> None:
    add_json(parser)
    parser.add_argument(
        "--out", type=Path, action="append", default=[], metavar="FILE", help=meaning
    )


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone on standard output")


def name_list(text: str) -> list[str]:
    """A row of CSV, so that an id with a comma can be quoted."""
    try:
        return [name for name in next(csv.reader([text], skipinitialspace=True)) if name]
    except csv.Error:
        raise argparse.ArgumentTypeError("expected names separated by commas") from None


def name_pairs(text: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in name_list(text)]
    if not all(name and header for name, _, header in pairs):
        raise argparse.ArgumentTypeError(f"expected pairs such as site=clinic, not {text!r}")
    return {name.strip(): header.strip() for name, _, header in pairs}


def number_list(text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 1,2,3, not {text!r}") from None


def method_argument(text: str) -> "MethodName | Heuristic":
    """A method's name, or the function that `module:function` or `file.py:function` names."""
    module, colon, function = text.rpartition(":")
    if not colon:
        return cast(MethodName, text)  # the call checks it
    file = Path(module)
    folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
    sys.path.insert(0, str(folder.absolute()))  # as `python` does, and workers inherit it
    try:
        found: Heuristic = getattr(import_module(module), function)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"Cannot load the method {text}: {error}.") from error
    if not callable(found):
        raise InputError(f"The method {text} is not a function.")
    return found
