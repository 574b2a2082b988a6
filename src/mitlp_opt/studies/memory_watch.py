"""The memory column."""

import threading
from typing import Self

import psutil

_SECONDS_BETWEEN_LOOKS = 0.02


class MemoryWatch:
    """The greatest resident size of this whole process that is seen during a `with` block."""

    def __init__(self) -> None:
        self.megabytes = 0.0
        self._process = psutil.Process()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._look()

    def _watch(self) -> None:
        while not self._done.wait(_SECONDS_BETWEEN_LOOKS):
            self._look()

    def _look(self) -> None:
        self.megabytes = max(self.megabytes, round(self._process.memory_info().rss / 1e6, 1))
