"""How the answers of `check` and the what-ifs leave the program."""

import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from mitlp_opt.cli.session import Session
from mitlp_opt.cli.targets import check_targets
from mitlp_opt.cli.text import printable
from mitlp_opt.instance.instance import Instance
from mitlp_opt.results.tabulated import Tabulated
from mitlp_opt.tables.write import checked_extension

_WIDTH = 100


def load_for(session: Session, kind: type[Tabulated], also_read: Sequence[Path] = ()) -> Instance:
    """The instance, once it is clear that an answer of this kind can go to every `--out`."""
    arguments = session.arguments
    for path in arguments.out:
        checked_extension(path, kind.EXTENSIONS)
    check_targets(arguments.out, [arguments.instance, *also_read])
    return session.load(arguments.instance)


def deliver(session: Session, answer: Tabulated, text: Callable[[], str]) -> None:
    session.warn(answer.warnings)
    try:
        for path in session.arguments.out:
            answer.write(path)
    finally:  # a full disk should not lose the answer
        session.answer(answer.to_dict, text)


def paragraph(text: str, label: str = "", indent: int = 0) -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=label.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
