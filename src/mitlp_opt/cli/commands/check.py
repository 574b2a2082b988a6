"""`check`: audit an instance without solving it."""

from __future__ import annotations

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import (
    labelled,
    paragraph,
)

_TOPIC_WIDTH = 13


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "check", run, "audit an instance without solving it")
    parser.epilog = "Exit status: 0 if the instance loads, 2 for bad input or usage."
    flags.add_instance(parser)
    flags.add_size(parser)
    flags.add_constraints(parser)
    flags.add_output(parser, "also write the audit as .json, or the trips left out as .csv")


def run(session: Session) -> int:
    audit = mo.check(session.load_for(mo.Audit.EXTENSIONS), **session.options())
    session.deliver(audit, lambda: _text(audit))
    return 0


def _text(audit: mo.Audit) -> str:
    lines = [
        paragraph(line, "" if place else topic, _TOPIC_WIDTH)
        for topic, findings in audit.summary.items()
        for place, line in enumerate(findings)
    ]
    if any(audit.rows(table) for table in ("left_out", "unreachable", "islands")):
        lines += ["", "--json and --out give every list in full."]
    return "\n".join([labelled(audit.instance, audit.synthetic), "", *lines])
