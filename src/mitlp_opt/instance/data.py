"""An instance once it is validated: ids have become indices, and tables arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mitlp_opt.city.city import AT_NODE, City
from mitlp_opt.city.projection import Plane
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, Texts
from mitlp_opt.core.defaults import Measure
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.tables.table import Table, row_cells

FROM_CATEGORY = -1

Amounts = NDArray[Any]  # of people: int64 if all are whole, and otherwise float64


class BayColumns(NamedTuple):
    """What a table says of its sites' bays, with NaN for a blank. `limits` adds the category."""

    bays: Floats
    min_bays: Floats
    max_bays: Floats
    bay_cost: Floats
    hours: Floats
    open: (
        Floats  # (n, 2): the minute of opening, in [0, DAY), and that of closing, a day on at most
    )


class OffRoad(NamedTuple):
    """Where the sites of a city really are."""

    xy: Floats  # as `Sites.xy`, but for a site that an import moved to a street
    counts: Mask  # whether the way from there to the road is travel

    def metres_from(self, road_xy: Floats) -> Floats:
        """The stretches that count, given where each site meets its road."""
        metres = np.hypot(*(self.xy - road_xy).T)
        return np.where(self.counts & (metres > AT_NODE), metres, 0.0)


def _taken(
    others: Mapping[str, pa.ChunkedArray], rows: Indices | Counts | Mask
) -> dict[str, pa.ChunkedArray]:
    numbers = np.flatnonzero(rows) if np.asarray(rows).dtype == np.bool_ else rows
    return {header: cells.take(row_cells(numbers)) for header, cells in others.items()}


@dataclass(frozen=True)
class Sites:
    """The candidates, sorted by id as text, so that a lower index wins a tie."""

    ids: Texts
    capacity: Counts  # UNLIMITED, FROM_CATEGORY or a number
    bonus: Floats  # as given in a value instance; otherwise zero
    xy: Floats | None  # (n, 2), in metres
    position: Mapping[str, Floats]  # for results: `lon` and `lat`, `x` and `y`, or nothing
    plane: Plane | None  # that of `xy`, and of the city
    cost: Floats | None  # None without the column, and NaN where it is blank
    bays: BayColumns | None = None  # None if all those columns are blank
    min_load: Counts | None = None  # FROM_CATEGORY or a number; None if all are blank
    # These two stay out of digests, but for the columns that a query reads.
    others: Mapping[str, pa.ChunkedArray] = field(default_factory=dict, compare=False)  # by header
    are_nodes: bool = field(default=False, compare=False)  # nobody listed them
    # The paper's model never reads this, so its stored digests must not depend on it.
    off_road: OffRoad | None = field(default=None, compare=False)  # None without roads

    def take(self, rows: Indices | Counts | Mask) -> "Sites":
        return Sites(
            self.ids[rows],
            self.capacity[rows],
            self.bonus[rows],
            None if self.xy is None else self.xy[rows],
            {axis: values[rows] for axis, values in self.position.items()},
            self.plane,
            None if self.cost is None else self.cost[rows],
            self.bays and BayColumns(*(column[rows] for column in self.bays)),
            None if self.min_load is None else self.min_load[rows],
            _taken(self.others, rows),
            self.are_nodes,
            self.off_road and OffRoad._make(column[rows] for column in self.off_road),
        )


@dataclass(frozen=True)
class Existing:
    """The facilities of every category, as places that can serve, sorted by id as text.

    No id is also a candidate's. `existing.serving` picks those that serve in a question.
    """

    sites: Sites
    category: Texts  # as `name_key` gives it; "" is whichever category is asked about
    node: Indices  # where the table names one, and otherwise OFF_ROAD
    # The paper's model never reads some columns, so what is wrong in them is raised only later.
    fault: str | None = None


class Departures(NamedTuple):
    """When the customers of `points`, or of a travel table, set out. As in `Trips`."""

    depart: Floats  # NaN where it is not given
    day: Indices  # empty if undated
    window: Floats  # empty if none has one


@dataclass(frozen=True)
class Customers:
    """The customers, sorted by id as text."""

    ids: Texts
    counts: Amounts
    departures: Departures | None = None  # None if there are trips, or no times
    others: Mapping[str, pa.ChunkedArray] = field(default_factory=dict, compare=False)  # by header
    areas: pa.ChunkedArray | None = field(default=None, compare=False)  # see `shapes.on_the_plane`

    def take(self, rows: Indices | Counts | Mask) -> "Customers":
        times = self.departures
        if times is not None:
            times = Departures._make(it[rows] if len(it) else it for it in times)
        areas = None if self.areas is None else _taken({"": self.areas}, rows)[""]
        return Customers(self.ids[rows], self.counts[rows], times, _taken(self.others, rows), areas)


@dataclass(frozen=True)
class TravelTable:
    """Travel as it was given. A pair that is absent cannot be served."""

    columns: Columns  # packed, with customers in rising order: the candidates, then `Existing`
    measure: Measure | None  # None if nothing says what the numbers are
    stay: Floats = field(default_factory=lambda: np.empty(0))  # by customer, as `City.stay`
    xy: Floats | None = None  # by customer, on the sites' plane
    # Without a `measure`, the numbers cannot be taken for metres, as a model's are by default.
    needs_unit: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class StraightLines:
    """Travel that follows from the positions, over the surface of the sites' plane."""

    xy: Floats  # by customer
    stay: Floats  # by customer, as `City.stay`
    circuity: float  # how much longer a journey is than its straight line
    are_candidates: bool = field(compare=False)  # so a map of the sites would be one of homes

    def per_metre(self, settings: Settings) -> float:
        """The travel for each metre of a straight line."""
        return self.circuity * (0.06 / settings.speed if settings.measure == "minutes" else 1.0)

    def words(self, settings: Settings) -> str:
        """To follow "Travel is measured"."""
        longer = f", times {self.circuity:g}" * (self.circuity != 1)
        speed = f", at {settings.speed:g} km/h" * (settings.measure == "minutes")
        return f"in straight lines{longer}{speed}, and not along roads"


@dataclass(frozen=True)
class Distances:
    """The values of a TSPLIB file: minus the distance to each of `Sites.xy`, rounded down."""

    homes: Floats  # by customer

    def columns(self, sites: Sites) -> Iterator[Floats]:
        """Each site's values in turn. Stored digests rest on them, to the last bit."""
        from scipy.spatial.distance import cdist  # slow to import

        assert sites.xy is not None
        return (0 - np.floor(cdist([site], self.homes)[0]) for site in sites.xy)


Values = Columns | Distances  # the content of a value instance; columns are packed


@dataclass(frozen=True)
class InstanceData:
    """Never changed once made."""

    name: str
    synthetic: bool
    sites: Sites
    customers: Customers
    content: City | TravelTable | StraightLines | Values
    settings: Settings
    categories: Mapping[str, Category]  # by `name_key`, the built-in ones included
    query: Query
    warnings: tuple[Finding, ...]
    description: str = ""  # it carries the data's credits
    imported_trips: Table | None = None  # what an import snapped or left out, for the audit
    existing: Existing | None = None
    has_utc_times: bool = False  # so its days and hours may not be the local ones

    @property
    def value_count(self) -> int:
        """The pairs of a value instance."""
        if isinstance(self.content, Columns):
            return len(self.content.value)
        return len(self.sites.ids) * len(self.customers.ids)
