"""Costly results that a city keeps for its next question."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Made = TypeVar("Made")


class Memo:
    """The last result of each kind, with all that it was made from. Nobody may write to either."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[tuple[Any, ...], Any]] = {}

    def get(self, kind: str, inputs: tuple[Any, ...], make: Callable[[], Made]) -> Made:
        """`inputs` are arrays and numbers, and decide what `make` returns."""
        entry = self._entries.get(kind)
        if entry is None or not all(map(_are_equal, entry[0], inputs)):
            entry = None
            self._entries.pop(kind, None)  # so that two are never held at once
            entry = self._entries[kind] = inputs, make()
        made: Made = entry[1]
        return made

    def copy(self, without: object = None) -> "Memo":
        """All but the results that were made from that very input."""
        memo = Memo()
        for kind, entry in list(self._entries.items()):
            if all(each is not without for each in entry[0]):
                memo._entries[kind] = entry
        return memo

    def __reduce__(self) -> tuple[type["Memo"], tuple[()]]:
        return Memo, ()  # another process is sent the city alone


def _are_equal(one: Any, other: Any) -> bool:
    return one is other or np.array_equal(one, other)
