"""`score`: hold a choice of the user's own against the bound."""

from __future__ import annotations

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.tables.write import PLAN_EXTENSIONS


def add_command(commands: Commands) -> None:
    parser = flags.add_command(
        commands, "score", run, "hold a choice of your own against the bound"
    )
    flags.add_instance(parser)
    flags.add_ids(parser, "--sites", "the sites to open")
    flags.add_ids(parser, "--closed", "the existing facilities that close")
    flags.add_constraints(parser)
    flags.add_limits(parser)
    flags.add_plan_output(parser)


def run(session: Session) -> int:
    arguments = session.arguments
    instance = session.load_for(PLAN_EXTENSIONS)
    stop = session.interrupts.keep_plan()
    sites, closed = arguments.sites or (), arguments.closed or ()
    result = mo.score(instance, sites, closed=closed, stop=stop, **session.options())
    return session.deliver_plan(result)
