"""The `check` command."""

import mitlp_opt as mo
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.tabulated_output import deliver, load_for, paragraph
from mitlp_opt.cli.text import labelled
from mitlp_opt.planning.check.audit import Audit

_TOPIC_WIDTH = 13


def check(session: Session) -> int:
    audit = mo.check(load_for(session, Audit), **session.options())
    deliver(session, audit, lambda: _audit_text(audit))
    return 0


def _audit_text(audit: Audit) -> str:
    lines = [
        paragraph(line, "" if place else topic, _TOPIC_WIDTH)
        for topic, findings in audit.summary.items()
        for place, line in enumerate(findings)
    ]
    if any(audit.rows(table) for table in ("left_out", "unreachable", "islands")):
        lines += ["", "--json and --out give every list in full."]
    return "\n".join([labelled(audit.instance, audit.synthetic), "", *lines])
