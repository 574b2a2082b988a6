"""OR-Library and TSPLIB files as value instances whose objective is minus the published cost."""

import gzip
import math
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats
from mitlp_opt.core.checks import check_whole_number
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import require_memory
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.value_form import read_distances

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


_PAIR_BYTES = 24  # the matrix, and the instance's columns while they are made from it
_POINT_BYTES = 300  # of a TSPLIB file, which needs no matrix


class Costs(NamedTuple):
    """Every customer must be served. `unit_cost` is site by customer; NaN bars a pair."""

    unit_cost: Floats
    query: dict[str, int]
    demand: Counts | None = None
    capacity: Counts | int | None = None
    fixed_cost: Floats | None = None


def read_pmed(words: Words, capacity: int | None) -> Costs:
    """`n m p`, then m undirected edges `i j cost`. Of a repeated edge, the last counts."""
    nodes = words.whole("the number of nodes", 1)
    edges = words.whole("the number of edges", 0)
    medians = words.whole("the number of medians", 1, nodes)
    _require_room(words, nodes, nodes)
    cost = {}
    for edge in range(1, edges + 1):
        ends = sorted(words.whole(f"a node of edge {edge}", 1, nodes) - 1 for _ in range(2))
        cost[tuple(ends)] = words.number(f"the cost of edge {edge}", 0)
        words.end_line(f"edge {edge}")
    words.end_file(f"edge {edges}")
    tail, head = np.array(list(cost), np.int32).reshape(-1, 2).T
    graph = csr_array((np.array(list(cost.values())), (tail, head)), (nodes, nodes))
    distance = dijkstra(graph, directed=False)
    distance[np.isinf(distance)] = np.nan
    return Costs(distance, {"k": medians}, capacity=capacity)


def read_cap(words: Words, capacity: int | None) -> Costs:
    """`m n`, m times `capacity fixed_cost`, then each demand and the m costs of all of it."""
    sites = words.whole("the number of sites", 1)
    customers = words.whole("the number of customers", 1)
    _require_room(words, sites, customers)
    capacities, fixed_cost = np.empty(sites, np.int64), np.empty(sites)
    for site in range(sites):
        what = f"the capacity of site {site + 1}"
        word = words.word(what)
        if word.casefold() != "capacity":
            stated = words.as_whole(word, what, 0)
            capacities[site] = capacity or stated
        elif capacity:
            capacities[site] = capacity
        else:
            raise words.error("this file leaves the sites' capacity open. Give `capacity`.")
        fixed_cost[site] = words.number(f"the fixed cost of site {site + 1}")
    demand, unit_cost = np.empty(customers, np.int64), np.empty((sites, customers))
    for customer in range(customers):
        # With no demand there is no unit to carry the cost that the format still charges.
        demand[customer] = words.whole(f"the demand of customer {customer + 1}", 1)
        what = f"a cost of customer {customer + 1}"
        unit_cost[:, customer] = [words.number(what) for _ in range(sites)]
    words.end_file(f"customer {customers}")
    unit_cost /= demand
    return Costs(unit_cost, {"max_k": sites}, demand, capacities, fixed_cost)


def read_tsplib(words: Words, capacity: int | None) -> Floats:
    """The points. P-median studies round their distances down, and TSPLIB to the nearest."""
    points = _tsplib_header(words)
    xy = np.full((points, 2), np.nan)
    for row in range(1, points + 1):
        if words.peek() == "EOF":
            raise words.error(f"the file ends after {row - 1} of its {points} points.")
        point = words.whole(f"the number of point {row}", 1, points)
        if not np.isnan(xy[point - 1, 0]):
            raise words.error(f"point {point} is listed twice.")
        xy[point - 1] = [words.number(f"a coordinate of point {point}") for _ in range(2)]
        words.end_line(f"point {point}")
    if words.peek() != "EOF":
        words.end_file(f"point {points}")
    return xy


def _tsplib_header(words: Words) -> int:
    """Returns the number of points."""
    points, is_planar = 0, False
    while True:
        key, colon, value = words.rest_of_line("NODE_COORD_SECTION").partition(":")
        key, value = key.strip(), value.strip()
        if key == "NODE_COORD_SECTION":
            break
        if not colon:
            raise words.error(f"expected `KEY : value` or NODE_COORD_SECTION, not {key[:40]!r}.")
        if key == "DIMENSION":
            points = words.as_whole(value, key, 1)
            reading = f"{words.path}: reading {points:,} points"
            require_memory(_POINT_BYTES * points, reading, "Check the header.")
        elif key == "EDGE_WEIGHT_TYPE" and not (is_planar := value == "EUC_2D"):
            raise words.error(f"EDGE_WEIGHT_TYPE is {value[:40]}, and only EUC_2D can be read.")
    if not points or not is_planar:
        raise words.error(f"the header has no {'EDGE_WEIGHT_TYPE' if points else 'DIMENSION'}.")
    return points


def _require_room(words: Words, sites: int, customers: int) -> None:
    require_memory(
        _PAIR_BYTES * sites * customers,
        f"{words.path}: a table of {sites:,} sites by {customers:,} customers",
        "Check the header, or list only the near pairs in a value instance.",
    )


Reader = Callable[[Words, int | None], Costs | Floats]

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
    if capacity is not None:
        capacity = check_whole_number(capacity, "capacity", 1, UNLIMITED)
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
    name = Path(path.name.removesuffix(".gz")).stem
    if not isinstance(costs, Costs):
        parts = read_distances(costs, capacity)
        return Instance._of_values(parts, Query(serve_all=True), name, False)
    return Instance.from_matrix(
        np.subtract(0, costs.unit_cost, out=costs.unit_cost),  # in place, and with no -0.0
        capacity=costs.capacity,
        bonus=None if costs.fixed_cost is None else 0 - costs.fixed_cost,
        counts=costs.demand,
        query={**costs.query, "serve_all": True},
        name=name,
    )


def _open(path: Path) -> TextIO:
    if path.suffix == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    return path.open(encoding="utf-8-sig", errors="replace")


def _reader(path: Path) -> Reader | None:
    with _open(path) as file:
        first_line = file.read(4096).lstrip().partition("\n")[0].strip()
    return next((read for line, read in _FIRST_LINES if re.fullmatch(line, first_line)), None)
