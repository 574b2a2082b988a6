"""`export`: write the plain MIP for another solver."""

from __future__ import annotations

from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session, check_targets
from mitlp_opt.cli.text import (
    labelled,
    printable,
)
from mitlp_opt.tables.write import checked_extension


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "export", run, "write the plain MIP for another solver")
    flags.add_instance(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .lp or .mps")
    flags.add_size(parser)
    flags.add_constraints(parser)


def run(session: Session) -> int:
    from mitlp_opt.methods.mip.export import EXTENSIONS, ids_path

    source, target = session.arguments.instance, session.arguments.out
    checked_extension(target, EXTENSIONS)
    check_targets([target, ids_path(target)], [source])
    instance = session.load(source)
    ids = mo.export(instance, target, **session.options())
    session.warn(instance.data.warnings)
    name = labelled(instance.data.name, instance.data.synthetic)
    session.answer(dict, lambda: printable(f"Wrote {name} to {target}, and its ids to {ids}"))
    return 0
