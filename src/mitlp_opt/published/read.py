"""Tells the published formats by their first line, and turns their costs into values."""

import gzip
import re
import zlib
from collections.abc import Callable
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TextIO

import numpy as np

from mitlp_opt.arrays import UNLIMITED
from mitlp_opt.errors import InputError
from mitlp_opt.instance.instance import Instance
from mitlp_opt.published.formats import Costs, read_cap, read_pmed, read_tsplib
from mitlp_opt.published.words import Words

Reader = Callable[[Words, int | None], Costs]

_FIRST_LINES: tuple[tuple[str, Reader], ...] = (
    (r"\d+\s+\d+\s+\d+", read_pmed),
    (r"\d+\s+\d+", read_cap),
    (r"(NAME|TYPE|COMMENT|DIMENSION|EDGE_WEIGHT_TYPE)\s*:.*", read_tsplib),
)
_UNREADABLE = (OSError, EOFError, zlib.error)


def is_published(path: str | PathLike[str]) -> bool:
    """Whether the file starts like an OR-Library pmed or cap file, or a TSPLIB file."""
    try:
        # A pipe can be read only once, so it is left to whoever asked.
        return Path(path).is_file() and _reader(Path(path)) is not None
    except _UNREADABLE:
        return False


def read_published(path: str | PathLike[str], *, capacity: int | None = None) -> Instance:
    """`capacity` gives every site that capacity. capa, capb and capc state none of their own."""
    path = Path(path)
    if capacity is not None and (
        isinstance(capacity, bool)
        or not isinstance(capacity, Integral)
        or not 1 <= int(capacity) <= UNLIMITED
    ):
        raise InputError(f"`capacity` must be a positive whole number, not {capacity!r}.")
    try:
        if (reader := _reader(path)) is None:
            raise InputError(
                f"{path}, line 1: expected `nodes edges medians` (OR-Library pmed), "
                "`sites customers` (OR-Library cap) or `NAME : ...` (TSPLIB)."
            )
        with _open(path) as lines:
            costs = reader(Words(path, lines), capacity)
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error
    return Instance.from_matrix(
        np.subtract(0, costs.unit_cost, out=costs.unit_cost),  # in place, and with no -0.0
        capacity=costs.capacity,
        bonus=None if costs.fixed_cost is None else 0 - costs.fixed_cost,
        counts=costs.demand,
        xy=costs.xy,
        query={**costs.query, "serve_all": True},
        name=Path(path.name.removesuffix(".gz")).stem,
    )


def _open(path: Path) -> TextIO:
    if path.suffix == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    return path.open(encoding="utf-8-sig", errors="replace")


def _reader(path: Path) -> Reader | None:
    with _open(path) as file:
        first_line = file.read(4096).lstrip().partition("\n")[0].strip()
    return next((read for line, read in _FIRST_LINES if re.fullmatch(line, first_line)), None)
