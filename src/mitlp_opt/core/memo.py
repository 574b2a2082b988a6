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
        """`inputs` are arrays and plain values, and decide what `make` returns."""
        made: Made = self.kept(kind, inputs)
        if made is None:
            self._entries.pop(kind, None)  # so that two are never held at once
            made = make()
            self._entries[kind] = inputs, made
        return made

    def kept(self, kind: str, inputs: tuple[Any, ...]) -> Any:
        """The result that was made from `inputs`, or None."""
        entry = self._entries.get(kind)
        return entry[1] if entry and all(map(_are_equal, entry[0], inputs)) else None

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
