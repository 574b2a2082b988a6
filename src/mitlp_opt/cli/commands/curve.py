"""`curve`: show what each added site, bay, sum of money, closure or move brings."""

from __future__ import annotations

import argparse
import math
import re
from fractions import Fraction

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import paragraph
from mitlp_opt.planning.what_ifs.defaults import AXES, CURVE_GAP, MOST_SIZES

_EXAMPLES = {"total_bays": "100,200,300", "budget": "1e6,2e6,3e6", "close": "0-5", "move": "0-5"}
_NUMBER = r"(?:\d{1,18}(?:\.\d{0,18})?|\.\d{1,18})(?:[eE][-+]?\d{1,2})?"


def add_command(commands: Commands) -> None:
    parser = flags.add_command(
        commands, "curve", run, "show what each further site, bay, budget or closure brings"
    )
    flags.add_instance(parser)
    parser.add_argument(
        "-k",
        "--k",
        type=_size_list,
        action="extend",
        metavar="N-N,N",
        help="such as 1-20, 5,10,20 or 10-100:10 (default: about ten, up to twice the query's k)",
    )
    for key, example in _EXAMPLES.items():
        parser.add_argument(
            "--" + key.replace("_", "-"),
            type=_size_list,
            action="extend",
            metavar="N-N,N",
            help=f"several, such as {example}, make the curve run over them; one holds throughout",
        )
    flags.add_key(parser, "max_k")
    parser.add_argument(
        "--nested",
        action="store_true",
        help="each plan keeps the sites of the one before, for the best sum of their objectives",
    )
    parser.add_argument(
        "--at-most", action=argparse.BooleanOptionalAction, help="let each plan open fewer than k"
    )
    flags.add_what_if_search(parser, CURVE_GAP, but=_EXAMPLES)
    flags.add_output(parser, "also write the curve as .json, .csv or .png")


def run(session: Session) -> int:
    instance = session.load_for(mo.Curve.EXTENSIONS)
    stop = session.interrupts.keep_plan()
    options = session.options() | session.given(["at_most", "nested"])
    options |= {key: options[key][0] for key in _EXAMPLES if len(options.get(key, ())) == 1}
    answer = mo.curve(instance, stop=stop, **options)
    session.deliver(answer, lambda: _text(answer))
    return 0 if any(result.has_plan for result in answer.results.values()) else 1


def _size_list(text: str) -> list[float]:
    """Numbers and ranges, each range with an optional step."""
    if text == "inf":  # it lifts the instance's own limit
        return [math.inf]
    sizes: list[float] = []
    for word in text.replace(" ", "").split(","):
        if re.fullmatch(r"0\d\d(\.\d*)?", word) and sizes:
            raise argparse.ArgumentTypeError(
                f"a comma parts two values, so leave it out of {text!r}"
            )
        parts = re.fullmatch(rf"({_NUMBER})(?:-({_NUMBER})(?::({_NUMBER}))?)?", word)
        words = (parts[1], parts[2] or parts[1], parts[3] or "1") if parts else "100"
        first, last, step = map(Fraction, words)
        if last < first or not step:
            raise argparse.ArgumentTypeError(f"expected 1-20, 5,10,20 or 10-100:10, not {text!r}")
        if len(sizes) + (count := (last - first) // step + 1) > MOST_SIZES:
            raise argparse.ArgumentTypeError(f"a curve takes at most {MOST_SIZES:,} values")
        span = (first + at * step for at in range(count))
        sizes += (float(it) if it % 1 else int(it) for it in span)
    return sizes


def _text(curve: mo.Curve) -> str:
    from mitlp_opt.cli.plan_parts import hours_text
    from mitlp_opt.cli.what_if_text import before_text, plans_text, what_if_title

    points = {point[curve.over]: point for point in curve.rows("points")}
    heading, _, each = AXES[curve.over]
    heading = "at most" if curve.over == "k" and not curve.exactly_k else heading
    reasons = {point["reason"]: step for step, point in reversed(points.items()) if point["reason"]}
    notes = [f"{curve.over} = {step:,}: {reason}." for reason, step in reversed(reasons.items())]
    notes.append(
        f"`gain` is {f'for each {each} since' if each else 'over'} the plan above; `opened` and "
        "`closed` are against that plan too. "
        + "`loss` is against the best plan found for that stage alone. " * curve.nested
        + "--json and --out give every site."
    )
    noun = {"k": "sites", "total_bays": "bays"}.get(curve.over, curve.over)
    hours = {f"{step:,} {noun}": it.rows("turned_away") for step, it in curve.results.items()}
    parts = [
        what_if_title(curve),
        before_text(curve),
        paragraph(curve._standing()) if curve.nested else "",
        plans_text(curve, heading, points, "gain", curve.customers),
        "\n".join(map(paragraph, notes)),
        hours_text(hours),
    ]
    return "\n\n".join(filter(None, parts))
