"""A text file as a stream of words, each of which knows its line."""

import math
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from mitlp_opt.errors import InputError

_LARGEST = 1e15  # above this, sums of costs are no longer exact


class Words:
    def __init__(self, path: Path, lines: Iterable[str]) -> None:
        self.path = path
        self._lines = enumerate(lines, 1)
        self._line = 0
        self._waiting: deque[str] = deque()

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self._line}: {message}")

    def peek(self) -> str | None:
        """The next word, or None at the end of the file."""
        while not self._waiting:
            if (numbered := next(self._lines, None)) is None:
                return None
            self._line, text = numbered
            self._waiting.extend(text.split())
        return self._waiting[0]

    def word(self, what: str) -> str:
        if self.peek() is None:
            raise self.error(f"the file ends before {what}. Is it cut short?")
        return self._waiting.popleft()

    def rest_of_line(self, what: str) -> str:
        words = [self.word(what), *self._waiting]
        self._waiting.clear()
        return " ".join(words)

    def end_line(self, what: str) -> None:
        if self._waiting:
            raise self.error(f"unexpected {self._waiting[0][:40]!r} after {what}.")

    def end_file(self, what: str) -> None:
        self.peek()
        self.end_line(f"{what}, the last that the header announces")

    def number(self, what: str, least: float = -_LARGEST) -> float:
        return self.as_number(self.word(what), what, least)

    def whole(self, what: str, least: int, most: float = _LARGEST) -> int:
        return self.as_whole(self.word(what), what, least, most)

    def as_number(self, word: str, what: str, least: float, most: float = _LARGEST) -> float:
        try:
            number = float(word)
        except ValueError:
            number = math.nan
        if math.isnan(number):
            raise self.error(f"{what} must be a number, not {word[:40]!r}.")
        if not least <= number <= most:
            limit = f"at least {least:g}" if number < least else f"at most {most:g}"
            raise self.error(f"{what} must be {limit}, not {word[:40]}.")
        return number

    def as_whole(self, word: str, what: str, least: int, most: float = _LARGEST) -> int:
        number = self.as_number(word, what, least, most)
        if not number.is_integer():
            raise self.error(f"{what} must be a whole number, not {word[:40]}.")
        return int(number)
