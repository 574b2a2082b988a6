"""The entry point: it turns every way of ending into a message and an exit status."""

import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from mitlp_opt.cli.arguments import PROGRAM, make_parser
from mitlp_opt.cli.console import ABORTED, Console, Interrupts
from mitlp_opt.core.errors import InputError

BAD_INPUT = 2
CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended

# The module and function of each command, so that a run imports only its own.
_COMMANDS = {
    **{name: ("commands", name) for name in ("solve", "score", "gap", "export", "generate")},
    **{name: ("what_if_commands", name) for name in ("curve", "explain", "alternatives")},
    **{f"forest_{name}": ("forest_commands", name) for name in ("build", "query", "show")},
    "check": ("check_command", "check"),
    "evaluate": ("evaluate_command", "evaluate"),
    "learn": ("learn_command", "learn"),
    "import": ("import_command", "import_city"),
    "study": ("study_command", "study"),
}


def program() -> int:
    """`main` in a process of its own, where collecting the imports' garbage is time wasted."""
    gc.set_threshold(500_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_streams()
    arguments = make_parser().parse_args(argv)
    console = Console(arguments.quiet)
    interrupts = Interrupts(console)
    try:
        with interrupts.handled(), console:
            from mitlp_opt.cli.session import Session

            module, function = _COMMANDS[arguments.command]
            command = getattr(import_module(f"mitlp_opt.cli.{module}"), function)
            return int(command(Session(arguments, console, interrupts)))
    except BrokenPipeError:
        return CLOSED_PIPE
    except (InputError, OSError) as error:
        for line in f"{PROGRAM}: error: {error}".split("\n"):
            console.say(line)
        return BAD_INPUT
    except MemoryError:
        console.say(
            f"{PROGRAM}: error: out of memory. List fewer sites, lower `reach` or k, or use a "
            "machine with more."
        )
        return BAD_INPUT
    except BaseException:
        # An interrupted import or library may raise anything in place of the interruption.
        if not interrupts.aborted:
            raise
        console.say("Aborted.")
        return ABORTED


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # ids may be in any script
