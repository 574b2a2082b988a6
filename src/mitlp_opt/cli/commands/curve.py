"""`curve`: show what each added site, or bay, brings."""

from __future__ import annotations

import argparse
import re

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import paragraph
from mitlp_opt.planning.what_ifs.defaults import (
    CURVE_GAP,
    MOST_SIZES,
)


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "curve", run, "show what each added site or bay brings")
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
        "--total-bays",
        type=_size_list,
        action="extend",
        metavar="N-N,N",
        help="several, such as 100,200,300, make the curve run over them; one is a limit at each k",
    )
    parser.add_argument(
        "--at-most", action=argparse.BooleanOptionalAction, help="let each plan open fewer than k"
    )
    flags.add_what_if_search(parser, CURVE_GAP, but=["total_bays"])
    flags.add_output(parser, "also write the curve as .json, .csv or .png")


def run(session: Session) -> int:
    instance = session.load_for(mo.Curve.EXTENSIONS)
    stop = session.interrupts.keep_plan()
    options = session.options() | session.given(["at_most"])
    if len(options.get("total_bays", ())) == 1:
        (options["total_bays"],) = options["total_bays"]
    answer = mo.curve(instance, stop=stop, **options)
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
            raise argparse.ArgumentTypeError(f"a curve takes at most {MOST_SIZES:,} values")
        sizes += span
    return sizes


def _text(curve: mo.Curve) -> str:
    from mitlp_opt.cli.plan_parts import hours_text
    from mitlp_opt.cli.what_if_text import before_text, plans_text, what_if_title

    points = {point[curve.over]: point for point in curve.rows("points")}
    label, noun = "k" if curve.exactly_k else "at most", "site"
    if curve.over == "total_bays":
        label, noun = "total bays", "bay"
    reasons = {point["reason"]: step for step, point in reversed(points.items()) if point["reason"]}
    notes = [f"{curve.over} = {step:,}: {reason}." for reason, step in reversed(reasons.items())]
    notes.append(
        f"`gain` is for each {noun} added since the plan above; `opened` and `closed` are against "
        "that plan too. --json and --out give every site."
    )
    hours = {f"{step:,} {noun}s": it.rows("turned_away") for step, it in curve.results.items()}
    parts = [
        what_if_title(curve),
        before_text(curve),
        plans_text(curve, label, points, "gain", curve.customers),
        "\n".join(map(paragraph, notes)),
        hours_text(hours),
    ]
    return "\n\n".join(filter(None, parts))
