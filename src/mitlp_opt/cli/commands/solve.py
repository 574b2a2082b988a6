"""`solve`: choose sites and assign customers to them."""

from __future__ import annotations

from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.methods.registry import BAY_METHODS, METHODS, checked_switches
from mitlp_opt.problem.switches import CHOICES
from mitlp_opt.tables.write import PLAN_EXTENSIONS


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "solve", run, "choose sites and assign customers to them")
    flags.add_instance(parser)
    parser.add_argument(
        "--method",
        default="exact",
        metavar="M",
        help=f"{', '.join(METHODS | BAY_METHODS)}, or FILE.py:FUNCTION (default: exact)",
    )
    parser.add_argument(
        "--start",
        type=Path,
        metavar="PLAN.json",
        help="begin from an earlier result, and keep its sites among equally good plans",
    )
    flags.add_size(parser)
    flags.add_constraints(parser)
    flags.add_limits(parser)
    flags.add_method_options(parser)
    flags.add_plan_output(parser)


def run(session: Session) -> int:
    from mitlp_opt.methods.custom import method_from
    from mitlp_opt.planning.start import read_start

    method = flags.method_argument(session.arguments.method)
    checked_switches([method_from(method)], **session.given(CHOICES))
    start = session.arguments.start
    if start is not None:
        method_from(method).refuse_start()
        start = read_start(start)
    instance = session.load_for(PLAN_EXTENSIONS)
    stop = session.interrupts.keep_plan()
    return session.deliver_plan(
        mo.solve(instance, method=method, start=start, stop=stop, **session.options())
    )
