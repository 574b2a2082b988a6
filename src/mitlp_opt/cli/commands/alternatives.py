"""`alternatives`: list the best distinct plans."""

from __future__ import annotations

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import paragraph
from mitlp_opt.core.names import first_few
from mitlp_opt.planning.what_ifs.defaults import (
    ALTERNATIVES_GAP,
    PLANS,
    RADIUS,
)


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "alternatives", run, "list the best distinct plans")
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
        "but at most half of `reach` or `within`)",
    )
    flags.add_size(parser)
    flags.add_what_if_search(parser, ALTERNATIVES_GAP)
    flags.add_output(parser, "also write everything as .json, or a row for each plan as .csv")


def run(session: Session) -> int:
    options = session.options() | session.given(["plans", "differ", "radius"])
    instance = session.load_for(mo.Alternatives.EXTENSIONS)
    answer = mo.alternatives(instance, stop=session.interrupts.keep_plan(), **options)
    session.deliver(answer, lambda: _text(answer))
    return 0 if answer.results else 1


def _text(answer: mo.Alternatives) -> str:
    from mitlp_opt.cli.plan_parts import hours_text
    from mitlp_opt.cli.what_if_text import no_plan_text, plans_text, what_if_title
    from mitlp_opt.planning.what_ifs.alternatives import BOUND_MEANING

    if answer.reason:
        return no_plan_text(answer, answer.reason)
    plans = {plan["rank"]: plan for plan in answer.rows("plans")}
    first = f"Plan 1 opens {first_few(plans[1]['sites'], most=50) or 'no site'}."
    if not answer.results[0]._summary().is_bare_score:
        first += f" It {answer.results[0].headline}."
    hours = {f"plan {rank}": it.rows("turned_away") for rank, it in enumerate(answer.results, 1)}
    parts = [
        what_if_title(answer),
        paragraph(first),
        plans_text(answer, "plan", plans, "loss", None),
        paragraph(f"{answer.rule} {BOUND_MEANING}"),
        hours_text(hours),
    ]
    return "\n\n".join(filter(None, parts))
