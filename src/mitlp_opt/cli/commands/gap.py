"""`gap`: hold every method against the best proved bound."""

from __future__ import annotations

from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import labelled, table
from mitlp_opt.core.figures import percent, six_places
from mitlp_opt.methods.registry import BAY_METHODS, METHODS, checked_switches
from mitlp_opt.problem.switches import CHOICES
from mitlp_opt.tables.write import EXTENSIONS


def add_command(commands: Commands) -> None:
    parser = flags.add_command(
        commands, "gap", run, "hold every method against the best proved bound"
    )
    parser.add_argument("instances", nargs="+", type=Path, metavar="INSTANCE")
    flags.add_loading(parser)
    parser.add_argument(
        "--methods",
        "--method",
        type=flags.name_list,
        action="extend",
        metavar="M,M",
        help=f"of {', '.join(METHODS | BAY_METHODS)}, or FILE.py:FUNCTION "
        "(default: all that can run)",
    )
    flags.add_size(parser, several=True)
    flags.add_constraints(parser)
    flags.add_limits(parser)
    flags.add_method_options(parser)
    flags.add_output(parser, "also write the rows as .json or .csv")


def run(session: Session) -> int:
    from mitlp_opt.methods.custom import method_from

    arguments = session.arguments
    methods = arguments.methods and [flags.method_argument(it) for it in arguments.methods]
    checked_switches(map(method_from, methods or METHODS), **session.given(CHOICES))
    session.check_output(EXTENSIONS, arguments.instances)
    # All are loaded first, so that a fault in the last does not throw away hours of solving.
    instances = [session.load(path) for path in arguments.instances]
    stop = session.interrupts.keep_plan()
    comparison = mo.gap(instances, methods=methods, stop=stop, **session.options())
    session.deliver(comparison, lambda: _text(comparison))
    return 0 if any(row.objective is not None for row in comparison.records) else 1


def _text(comparison: mo.Comparison) -> str:
    from mitlp_opt.cli.plan_parts import people
    from mitlp_opt.cli.plan_text import switched

    header = ["instance", "k", "method", "status", "objective", "popularity", "served"]
    is_replayed = any(row.first_come is not None for row in comparison.records)
    header += ["first come"] * is_replayed
    header += ["bound", "gap", "by sites", "by assignment", "claimed", "seconds"]
    rows = [
        [
            labelled(row.instance, row.synthetic),
            str(row.k),
            switched(row.method, vars(row)),
            row.status,
            six_places(row.objective),
            six_places(row.popularity),
            people(row.served),
            *[people(row.first_come)] * is_replayed,
            six_places(row.bound) + ("" if row.bound_is_tight or row.bound is None else "*"),
            percent(row.gap),
            percent(row.gap_sites),
            percent(row.gap_assignment),
            six_places(row.claimed),
            f"{row.seconds:.2f}",
        ]
        for row in comparison.records
    ]
    notes = ["Each gap is split into what the choice of sites lost and what the assignment lost."]
    if any(row.claimed is not None for row in comparison.records):
        notes.append("A forest is built once for every k; each of its rows counts that time.")
    if any(row.bound is not None and not row.bound_is_tight for row in comparison.records):
        notes.append("* Not proved tight: the true gaps may be smaller.")
    return "\n".join([table(header, rows, {"instance", "method", "status"}), "", *notes])
