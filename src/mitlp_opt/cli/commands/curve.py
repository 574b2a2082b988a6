"""`curve`: show what each added site brings."""

from __future__ import annotations

import argparse
import math
import re

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.plan_text import plan_changes, plan_figures, plans_table, what_if_title
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import (
    MISSING,
    paragraph,
)
from mitlp_opt.planning.what_ifs.defaults import (
    CURVE_GAP,
    MOST_SIZES,
)


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "curve", run, "show what each added site brings")
    flags.add_instance(parser)
    parser.add_argument(
        "-k",
        "--k",
        type=_size_list,
        action="extend",
        metavar="N-N,N",
        help="such as 1-20, 5,10,20 or 10-100:10 (default: about ten, up to twice the query's k)",
    )
    parser.add_argument(
        "--at-most", action=argparse.BooleanOptionalAction, help="let each plan open fewer than k"
    )
    flags.add_what_if_search(parser, CURVE_GAP)
    flags.add_output(parser, "also write the curve as .json, .csv or .png")


def run(session: Session) -> int:
    instance = session.load_for(mo.Curve.EXTENSIONS)
    stop = session.interrupts.keep_plan()
    answer = mo.curve(instance, stop=stop, **session.given(["at_most"]), **session.options())
    session.deliver(answer, lambda: _text(answer))
    return 0 if any(result.has_plan for result in answer.results.values()) else 1


def _size_list(text: str) -> list[int]:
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


def _text(curve: mo.Curve) -> str:
    points = curve.rows("points")
    size = "k" if curve.exactly_k else "at most"
    rows = [
        [
            f"{point['k']:,}",
            point["status"],
            *plan_figures(point, "gain"),
            MISSING if point["objective"] is None else _share(point["served"], curve.customers),
            *plan_changes(point),
        ]
        for point in points
    ]
    header = [size, "status", "objective", "gain", "bound", "gap", "served", "opened", "closed"]
    reasons = {point["reason"]: point["k"] for point in reversed(points) if point["reason"]}
    notes = [f"k = {k:,}: {reason}." for reason, k in reversed(reasons.items())]
    notes.append(
        "`gain` is for each site added since the plan above; `opened` and `closed` are against "
        "that plan too. --json and --out give every site."
    )
    return "\n\n".join(
        [what_if_title(curve), plans_table(header, rows, points), "\n".join(map(paragraph, notes))]
    )


def _share(served: int, customers: int) -> str:
    return f"{served:,} ({math.floor(1000 * served / customers) / 10:g}%)"  # down: 100% is everyone
