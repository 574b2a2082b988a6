"""The options of `curve`, `explain` and `alternatives`."""

import argparse
import re
from pathlib import Path

from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands, Parser
from mitlp_opt.core.defaults import GAP, TIME_LIMIT
from mitlp_opt.planning.what_ifs.defaults import (
    ALTERNATIVES_GAP,
    CURVE_GAP,
    MANY_SITES,
    MOST_SIZES,
    PLANS,
    RADIUS,
)


def add_what_ifs(commands: Commands) -> None:
    _add_curve(flags.add_command(commands, "curve", "show what each added site brings"))
    _add_explain(flags.add_command(commands, "explain", "say why a site won or lost"))
    _add_alternatives(flags.add_command(commands, "alternatives", "list the best distinct plans"))


def _add_curve(parser: Parser) -> None:
    flags.add_instance(parser)
    parser.add_argument(
        "-k",
        "--k",
        type=size_list,
        action="extend",
        metavar="N-N,N",
        help="such as 1-20, 5,10,20 or 10-100:10 (default: about ten, up to twice the query's k)",
    )
    parser.add_argument(
        "--at-most", action=argparse.BooleanOptionalAction, help="let each plan open fewer than k"
    )
    _add_search(parser, CURVE_GAP)
    flags.add_output(parser, "also write the curve as .json, .csv or .png")


def _add_explain(parser: Parser) -> None:
    flags.add_instance(parser)
    parser.add_argument(
        "--sites",
        "--site",
        type=flags.name_list,
        action="extend",
        metavar="ID,ID",
        help="the sites to explain",
    )
    parser.add_argument(
        "--at",
        type=float,
        nargs=2,
        action="append",
        metavar=("LON", "LAT"),
        help="explain the candidate nearest to here; x and y if the instance has those",
    )
    parser.add_argument(
        "--plan", type=Path, metavar="FILE", help="explain this .json from `solve`, not a new plan"
    )
    flags.add_size(parser)
    _add_search(parser)
    flags.add_output(parser, "also write everything as .json, or a row for each site as .csv")


def _add_alternatives(parser: Parser) -> None:
    flags.add_instance(parser)
    add = parser.add_argument
    add("-n", "--plans", type=int, metavar="N", help=f"with the best one (default: {PLANS})")
    add(
        "--differ",
        type=int,
        metavar="N",
        help="sites of each earlier plan that a plan must give up (default: a tenth)",
    )
    add(
        "--radius",
        type=float,
        metavar="METRES",
        help=f"a site this near to another counts as the same (default in a city: {RADIUS:g}, "
        "but at most half its reach)",
    )
    flags.add_size(parser)
    _add_search(parser, ALTERNATIVES_GAP)
    flags.add_output(parser, "also write everything as .json, or a row for each plan as .csv")


def _add_search(parser: Parser, gap_among_many: float | None = None) -> None:
    usual_gap = f"{GAP:g}"
    if gap_among_many:
        usual_gap += f", or {gap_among_many:g} among over {MANY_SITES:,} candidates"
    flags.add_constraints(parser)
    add = parser.add_argument_group("search").add_argument
    meaning = f"seconds for all the solves together (default: {TIME_LIMIT:g}; inf for none)"
    add("--time-limit", type=float, metavar="S", help=meaning)
    add("--gap", type=float, metavar="G", help=f"the proved gap to stop at (default: {usual_gap})")
    add("--seed", type=int, metavar="N", help="(default: 0)")


def size_list(text: str) -> list[int]:
    """Numbers and ranges, each range with an optional step."""
    sizes: list[int] = []
    for word in text.replace(" ", "").split(","):
        parts = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?", word)
        span = (
            range(int(parts[1]), int(parts[2] or parts[1]) + 1, int(parts[3] or 1)) if parts else ()
        )
        if not span:
            raise argparse.ArgumentTypeError(f"expected 1-20, 5,10,20 or 10-100:10, not {text!r}")
        if len(sizes) + len(span) > MOST_SIZES:
            raise argparse.ArgumentTypeError(f"a curve takes at most {MOST_SIZES:,} values of k")
        sizes += span
    return sizes
