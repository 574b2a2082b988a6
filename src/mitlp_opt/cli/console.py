"""Standard error and Ctrl-C: progress, warnings, errors, and the request to stop."""

import _thread
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mitlp_opt.cli.text import printable
from mitlp_opt.core.figures import percent, six_places

if TYPE_CHECKING:
    from mitlp_opt.core.control import Progress


ABORTED = 130
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LIVE_AFTER, _LIVE_EVERY = 2.0, 0.2
_PLAIN_AFTER, _PLAIN_EVERY = 5.0, 10.0
_LOOK_EVERY = 0.1  # for the stop file


class Console:
    """Within `with`, it shows the latest progress: live on a terminal, else a line now and then.

    A thread of its own keeps the clock moving through steps that report nothing.
    """

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._latest: Progress | None = None
        self._said_compiling = False
        self._shown = 0  # the length of the live line
        self._started = time.perf_counter()
        self._lock = threading.RLock()  # a signal handler may speak while its thread does
        self._done = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        if not self._quiet:
            self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.end_progress()

    def on_progress(self, progress: "Progress") -> None:
        from mitlp_opt.core.control import COMPILING

        self._latest = progress
        if progress.stage == COMPILING and not self._said_compiling and not self._quiet:
            self._said_compiling = True
            self.say("First run: compiling the kernels. Later runs reuse them.")

    def end_progress(self) -> None:
        with self._lock:
            self._done.set()
            self._replace_line("")

    def say(self, message: str) -> None:
        with self._lock:
            self._replace_line("")
            _write(f"{printable(message)}\n")

    def _tick(self) -> None:
        delay = _LIVE_AFTER if self._live else _PLAIN_AFTER
        while not self._done.wait(delay):
            delay = _LIVE_EVERY if self._live else _PLAIN_EVERY
            line = f"[{time.perf_counter() - self._started:.0f} s] {progress_text(self._latest)}"
            with self._lock:
                if self._done.is_set():
                    return
                if self._live:
                    self._replace_line(line[: _columns() - 1])
                else:
                    self.say(line)

    def _replace_line(self, line: str) -> None:
        if line or self._shown:
            _write(f"\r{line.ljust(self._shown)}\r")
        self._shown = len(line)


def progress_text(progress: "Progress | None") -> str:
    if progress is None:
        return "loading"
    parts = [progress.stage + ("" if progress.fraction is None else f" {progress.fraction:.0%}")]
    objective, bound = (
        value if value is not None and math.isfinite(value) else None
        for value in (progress.objective, progress.bound)
    )
    if progress.gap is not None:
        parts.append(f"gap {percent(progress.gap)}")
    if objective is not None:
        parts.append(f"best {six_places(objective)}")
    if bound is not None:
        parts.append(f"bound {six_places(bound)}")
    return ", ".join(parts)


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, ValueError):
        return 80


def _write(text: str) -> None:
    with suppress(OSError, RuntimeError):  # a lost message must not cost the result
        sys.stderr.write(text)
        sys.stderr.flush()


class Aborted(BaseException):
    """Ctrl-C where there is no plan to keep. Methods would catch a KeyboardInterrupt."""


class Interrupts:
    def __init__(self, console: Console) -> None:
        self.stop = threading.Event()
        self._console = console
        self._keeps_plan = False

    @property
    def aborted(self) -> bool:
        return self.stop.is_set() and not self._keeps_plan

    def keep_plan(self) -> threading.Event:
        """From now on, the first Ctrl-C only sets the event that this returns."""
        self._keeps_plan = True
        return self.stop

    @contextmanager
    def handled(self, stop_file: Path | None = None) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        hook = sys.unraisablehook
        before = {number: signal.signal(number, self._on_signal) for number in _STOP_SIGNALS}
        over = threading.Event()
        try:
            if stop_file:
                threading.Thread(target=self._watch, args=(stop_file, over), daemon=True).start()
            yield
        finally:
            over.set()
            for number, handler in before.items():
                signal.signal(number, handler)
            sys.unraisablehook = hook

    def _watch(self, stop_file: Path, over: threading.Event) -> None:
        """On Windows, a program with no console can kill another but cannot signal it."""
        while not os.access(stop_file, os.F_OK):
            if over.wait(_LOOK_EVERY):
                return
        if self._keeps_plan:
            self.stop.set()
            self._console.say("Stopping with the best plan so far.")
        elif not over.is_set():
            _thread.interrupt_main(signal.SIGTERM)

    def _on_signal(self, number: int, _: object) -> None:
        if self.stop.is_set():
            # `timeout` and clusters send theirs to the process and again to its group.
            if number == signal.SIGTERM:
                return
            self._console.say("Aborted.")
            os._exit(ABORTED)  # without waiting for threads; a solver's process ends by itself
        self.stop.set()
        if not self._keeps_plan:
            # Raised inside a callback of the compiler, the exception is printed and dropped.
            sys.unraisablehook = lambda _: os._exit(ABORTED)
            raise Aborted
        self._console.say("Stopping with the best plan so far. Press Ctrl-C again to abort.")
