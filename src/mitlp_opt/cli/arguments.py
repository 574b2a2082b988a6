"""The command line. Nothing heavy is imported here, so that `--help` is instant."""

import argparse
import csv
from collections.abc import Iterable
from pathlib import Path

from mitlp_opt.api.defaults import GAP, METHODS, TIME_LIMIT
from mitlp_opt.model.switches import BUILDING, CHOICES, QUERYING
from mitlp_opt.version import __version__

PROGRAM = "mitlp-opt"
Parser = argparse.ArgumentParser

_SWITCH_HELP = {
    "leaves": "the assignment that makes the leaves",
    "merges": "a parent's choice of customers; the two differ only with served peers",
    "pairing": "a round's pairs: by falling score (default), or a maximum-weight matching",
    "rank_by": "what the forest and k-medoids rank sites by (default: value)",
    "pick": "the sites: a level of the forest (default), or the best of all its labels",
    "assign": "the final assignment",
}


def make_parser() -> Parser:
    parser = Parser(
        prog=PROGRAM,
        description="Choose k capacity-limited sites on a road network, with proved bounds.",
        epilog="Exit status: 0 with a plan, 1 without one, 2 for bad input or usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    solve = _command(commands, "solve", "choose sites and assign customers to them")
    _add_instance(solve)
    solve.add_argument(
        "--method", default="exact", metavar="M", help=f"{', '.join(METHODS)} (default: exact)"
    )
    _add_size(solve)
    _add_constraints(solve)
    _add_limits(solve)
    _add_method_options(solve)
    _add_plan_output(solve)

    gap = _command(commands, "gap", "hold every method against the best proved bound")
    gap.add_argument("instances", nargs="+", type=Path, metavar="INSTANCE")
    _add_loading(gap)
    gap.add_argument(
        "--methods",
        "--method",
        type=_names,
        action="extend",
        metavar="M,M",
        help=f"of {', '.join(METHODS)} (default: all that can run)",
    )
    _add_size(gap, several=True)
    _add_constraints(gap)
    _add_limits(gap)
    _add_method_options(gap)
    _add_output(gap, "also write the rows as .json or .csv")

    score = _command(commands, "score", "hold a choice of your own against the bound")
    _add_instance(score)
    _add_ids(score, "--sites", "the sites to open", required=True)
    _add_constraints(score)
    _add_limits(score)
    _add_plan_output(score)

    export = _command(commands, "export", "write the plain MIP for another solver")
    _add_instance(export)
    export.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .lp or .mps")
    _add_size(export)
    _add_constraints(export)

    _add_forest(commands.add_parser("forest", help="build, query or show a CLSTC-forest"))
    _add_generate(_command(commands, "generate", "write a synthetic city"))
    _add_study(_command(commands, "study", "run a grid of methods and measure their gaps"))
    return parser


def _add_forest(forest: Parser) -> None:
    commands = forest.add_subparsers(required=True, metavar="COMMAND")
    build = _command(commands, "build", "build a forest and save it", "forest_")
    _add_instance(build)
    build.add_argument("--out", type=Path, required=True, metavar="FOREST", help="where to save it")
    _add_forest_options(build)

    query = _command(commands, "query", "answer any k from a saved forest", "forest_")
    query.add_argument("forest", type=Path, metavar="FOREST", help="as saved by `forest build`")
    _add_instance(query)
    query.add_argument("-k", type=int, metavar="N", help="open exactly N sites")
    _add_switches(query, QUERYING)
    _add_plan_output(query)

    show = _command(commands, "show", "print a forest's statistics, and small trees", "forest_")
    _add_instance(show, "an instance, or a saved forest")
    _add_forest_options(show)


def _add_forest_options(parser: Parser) -> None:
    parser.add_argument("--exact", action="store_true", help="assign optimally, as forest-exact")
    _add_switches(parser, BUILDING)
    _add_constraints(parser, can_require=False)
    _add_json(parser)


def _add_generate(parser: Parser) -> None:
    parser.add_argument("preset", nargs="?", default="small", help="(default: small)")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--out", type=Path, metavar="FOLDER", help="where to write the city")
    goal.add_argument("--list", action="store_true", help="list the presets")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    _add_json(parser)
    sizes = parser.add_argument_group("changes to the preset")
    sizes.add_argument("-k", type=int, metavar="N", help="the query's default k")
    sizes.add_argument("--category", metavar="C", help="the query's default category")
    for name in ("nodes", "roads", "customers", "friendships", "checkins", "sites", "capacity"):
        sizes.add_argument(f"--{name}", type=int, metavar="N")
    sizes.add_argument("--rivals", type=int, metavar="N", help="in each category")
    sizes.add_argument("--trip-length", type=float, metavar="METRES", help="the median")
    sizes.add_argument("--spacing", type=float, metavar="METRES", help="between nodes")
    sizes.add_argument("--one-way", type=float, metavar="SHARE", help="of side streets")


def _add_study(parser: Parser) -> None:
    add = parser.add_argument
    add("spec", type=Path, metavar="SPEC", help="a JSON file, such as studies/quick.json")
    add("--out", type=Path, metavar="DIR", help="where to save and resume (default: SPEC-study)")
    add("--workers", type=int, metavar="N", help="local processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    add("--retry-failed", action="store_true", help="repeat the saved runs that failed")
    _add_json(parser)


def _command(
    commands: "argparse._SubParsersAction[Parser]", name: str, purpose: str, prefix: str = ""
) -> Parser:
    description = f"{purpose[0].upper()}{purpose[1:]}."
    parser = commands.add_parser(name, help=purpose, description=description, allow_abbrev=False)
    parser.set_defaults(command=prefix + name)
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    return parser


def _add_instance(
    parser: Parser, what: str = "an instance file, or an OR-Library or TSPLIB file"
) -> None:
    parser.add_argument("instance", type=Path, metavar="INSTANCE", help=what)
    _add_loading(parser)


def _add_loading(parser: Parser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="(default: every core)")
    parser.add_argument(
        "--capacity", type=int, metavar="N", help="of every site in an OR-Library or TSPLIB file"
    )


def _add_size(parser: Parser, several: bool = False) -> None:
    size = parser.add_mutually_exclusive_group()
    if several:
        size.add_argument(
            "-k",
            "--k",
            type=_numbers,
            action="extend",
            metavar="N,N",
            help="numbers of sites to try",
        )
    else:
        size.add_argument("-k", "--k", type=int, metavar="N", help="open exactly N sites")
    size.add_argument("--max-k", type=int, metavar="N", help="open at most N sites")


def _add_constraints(parser: Parser, can_require: bool = True) -> None:
    group = parser.add_argument_group("query (the instance's own gives the defaults)")
    group.add_argument("--category", metavar="C", help="the kind of facility")
    group.add_argument(
        "--serve-all", action=argparse.BooleanOptionalAction, help="serve everyone, even at a loss"
    )
    if can_require:
        _add_ids(group, "--require", "sites that must open")
    _add_ids(group, "--exclude", "sites that must stay closed")


def _add_ids(
    parser: "argparse._ActionsContainer", flag: str, meaning: str, required: bool = False
) -> None:
    parser.add_argument(
        flag, type=_names, action="extend", required=required, metavar="ID,ID", help=meaning
    )


def _add_limits(parser: Parser) -> None:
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


def _add_method_options(parser: Parser) -> None:
    parser.add_argument(
        "--solver",
        default="highs",
        metavar="NAME",
        help="for mip: highs (default), cbc, scip or another that PuLP finds",
    )
    _add_switches(parser, CHOICES)


def _add_switches(parser: Parser, names: Iterable[str]) -> None:
    group = parser.add_argument_group("steps of the forest (the method gives the defaults)")
    for name in names:
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, choices=CHOICES[name], help=_SWITCH_HELP[name])


def _add_plan_output(parser: Parser) -> None:
    _add_output(parser, "also write the result as .json, or its sites as .csv")
    parser.add_argument(
        "--assignments", type=Path, metavar="FILE", help="also write who is served where, as .csv"
    )


def _add_output(parser: Parser, meaning: str) -> None:
    _add_json(parser)
    parser.add_argument(
        "--out", type=Path, action="append", default=[], metavar="FILE", help=meaning
    )


def _add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone on standard output")


def _names(text: str) -> list[str]:
    """A row of CSV, so that an id with a comma can be quoted."""
    try:
        return [name for name in next(csv.reader([text], skipinitialspace=True)) if name]
    except csv.Error:
        raise argparse.ArgumentTypeError("expected names separated by commas") from None


def _numbers(text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 1,2,3, not {text!r}") from None
