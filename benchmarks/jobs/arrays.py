"""The problem that every solver is given in a side-by-side run."""

from typing import NamedTuple

import numpy as np


class Arrays(NamedTuple):
    values: np.ndarray  # site by customer, for each unit; NaN bars a pair
    capacity: np.ndarray
    bonus: np.ndarray
    counts: np.ndarray
    k: int
    exactly_k: bool
    serve_all: bool

    @classmethod
    def load(cls, path) -> "Arrays":
        with np.load(path, allow_pickle=False) as file:
            arrays = [file[name] for name in cls._fields]
        return cls(*(array if array.ndim else array.item() for array in arrays))
