"""The entry point: it turns every way of ending into a message and an exit status."""

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path

from mitlp_opt.cli.console import ABORTED, Console, Interrupts
from mitlp_opt.cli.flags import Parser
from mitlp_opt.cli.session import Session
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import address_space_limit
from mitlp_opt.tables.sealed import prepared_path, reading_ahead
from mitlp_opt.version import __version__

PROGRAM = "mitlp-opt"
BAD_INPUT = 2
CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended

# With less, the libraries end the process while they load or compile, and no error can be caught.
_LEAST_ADDRESS_SPACE = 2**30
# By default these libraries reserve much address space that they never use, some for every core.
_SPARING = {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
# How a lack of it is reported by the loaders of libraries and by new threads.
_NO_ROOM = ("shared object", "allocate memory", "start new thread", "launch worker thread")

# The modules in `commands`, in the order of `--help`.
_COMMANDS = (
    "solve",
    "gap",
    "score",
    "export",
    "curve",
    "explain",
    "alternatives",
    "compare",
    "stability",
    "import_city",
    "prepare",
    "check",
    "forest",
    "generate",
    "study",
    "predict",
    "learn",
    "evaluate",
)


def program() -> int:
    """`main` in a process of its own, where collecting the imports' garbage is time wasted."""
    gc.set_threshold(500_000)
    # As NumPy and SciPy are imported, their threads would each spin for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_streams()
    arguments = make_parser().parse_args(argv)
    console = Console(arguments.quiet)
    interrupts = Interrupts(console)
    handled = interrupts.handled(arguments.stop_file)
    try:
        with _within_address_space(), _reading_ahead(arguments), handled, console:
            return int(arguments.run(Session(arguments, console, interrupts)))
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


def _reading_ahead(arguments: Namespace) -> AbstractContextManager[None]:
    """Importing the libraries uses one core, so another reads the instance's prepared file."""
    instance = getattr(arguments, "instance", None)
    has_room = getattr(arguments, "threads", None) != 1 and address_space_limit() is None
    if has_room and isinstance(instance, Path) and instance.name:
        return reading_ahead(prepared_path(instance))
    return nullcontext()


@contextmanager
def _within_address_space() -> Iterator[None]:
    """Under a limit on address space, use less of it, and name it when it is the cause."""
    limit = address_space_limit()
    if limit is None:
        yield
        return
    too_little = InputError(
        f"out of memory: the address space is limited to {limit / 2**30:.2f} GiB, and the "
        "libraries alone need 1 GiB. Raise the limit (`ulimit -v`, or the job's virtual memory)."
    )
    if limit < _LEAST_ADDRESS_SPACE:
        raise too_little
    os.environ.update(_SPARING | os.environ)
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_ROOM):
            raise too_little from error
        raise


def make_parser() -> Parser:
    parser = Parser(
        prog=PROGRAM,
        description="Location-allocation on roads, matrices or straight lines, with proved bounds.",
        epilog="Exit status: 0 with a plan, 1 without one, 2 for bad input or usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        import_module(f"mitlp_opt.cli.commands.{name}").add_command(commands)
    return parser


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # ids may be in any script
