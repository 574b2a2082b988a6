"""Ctrl-C: the first asks for the best plan so far, and the second leaves at once."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mitlp_opt.cli.console import Console

ABORTED = 130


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
    def handled(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        handler, hook = signal.signal(signal.SIGINT, self._on_signal), sys.unraisablehook
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            sys.unraisablehook = hook

    def _on_signal(self, *_: object) -> None:
        if self.stop.is_set():
            self._console.say("Aborted.")
            os._exit(ABORTED)  # without waiting for threads; a solver's process ends by itself
        self.stop.set()
        if not self._keeps_plan:
            # Raised inside a callback of the compiler, the exception is printed and dropped.
            sys.unraisablehook = lambda _: os._exit(ABORTED)
            raise Aborted
        self._console.say("Stopping with the best plan so far. Press Ctrl-C again to abort.")
