"""`prepare`: store what loading works out."""

from __future__ import annotations

from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import printable
from mitlp_opt.core.errors import InputError


def add_command(commands: Commands) -> None:
    parser = flags.add_command(
        commands, "prepare", run, "store what loading works out, so that later commands are quick"
    )
    parser.add_argument("instance", type=Path, metavar="INSTANCE", help="a city's instance file")
    parser.add_argument("--threads", type=int, metavar="N", help="(default: every core)")
    flags.add_json(parser)


def run(session: Session) -> int:
    path = _prepare(session, session.arguments.instance)
    size = path.stat().st_size if path else 0
    text = "An instance without roads has nothing to prepare."
    if path:
        text = printable(f"Wrote {path} ({size / 1e6:,.1f} MB)")
    session.answer(lambda: {"path": path and str(path), "bytes": size}, lambda: text)
    return 0


def prepare_written(session: Session, instance: Path) -> None:
    """For a city that was just written, which is whole even if this fails."""
    try:
        _prepare(session, instance)
    except (InputError, MemoryError) as error:
        session.warn([f"The city is not prepared, so loading it is slower. {error}".strip()])


def _prepare(session: Session, instance: Path) -> Path | None:
    return mo.prepare(instance, **session.given(["threads"]), progress=session.console.on_progress)
