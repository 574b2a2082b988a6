"""Costly results that a city keeps for its next question."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

Made = TypeVar("Made")
_Entry = tuple[tuple[Any, ...], Any]  # the inputs and the result


class Memo:
    """The last result of each kind, with all that it was made from. Nobody may write to either."""

    def __init__(self) -> None:
        self._last: dict[str, _Entry] = {}
        self._pinned: list[tuple[str, _Entry]] = []
        self._is_pinning = False

    def get(self, kind: str, inputs: tuple[Any, ...], make: Callable[[], Made]) -> Made:
        """`inputs` are arrays and plain values, and decide what `make` returns."""
        made: Made = self.kept(kind, inputs)
        if made is None:
            self._last.pop(kind, None)  # so that two are never held at once
            made = make()
            if self._is_pinning:
                self._pinned.append((kind, (inputs, made)))
            else:
                self._last[kind] = inputs, made
        return made

    def kept(self, kind: str, inputs: tuple[Any, ...]) -> Any:
        """The result that was made from `inputs`, or None."""
        for its_kind, (its_inputs, made) in (*self._last.copy().items(), *self._pinned):
            if its_kind == kind and all(map(_are_equal, its_inputs, inputs)):
                return made
        return None

    @contextmanager
    def pinning(self) -> Iterator[None]:
        """All that is made meanwhile is kept for good, in place of what was pinned before."""
        self._pinned, self._is_pinning = [], True
        try:
            yield
        finally:
            self._is_pinning = False

    def copy(self, without: object = None) -> "Memo":
        """All but the results that were made from that very input."""

        def stays(item: tuple[str, _Entry]) -> bool:
            return all(each is not without for each in item[1][0])

        memo = Memo()
        memo._last = dict(filter(stays, self._last.copy().items()))
        memo._pinned = list(filter(stays, self._pinned))
        return memo

    def __reduce__(self) -> tuple[type["Memo"], tuple[()]]:
        return Memo, ()  # another process is sent the city alone


def _are_equal(one: Any, other: Any) -> bool:
    return one is other or np.array_equal(one, other)
