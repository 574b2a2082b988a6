"""How a demand model hands its values to solvers: as a sparse column of customers for each site.

A large city has far more pairs than memory holds, so columns are made on request.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.problem.goal import Goal

_MOST_SITES_AT_ONCE, _PAIRS_AT_ONCE = 16, 2_000_000


class Outline(NamedTuple):
    """The part of every site's column that is cheap to know."""

    columns: Columns  # packed values
    rest: Floats  # by site: no missing pair has a higher value; -inf if none is missing


class Stops(NamedTuple):
    """By pair: how the customer would come to the site, when, and for how long."""

    travel: Floats  # what the stop adds to the customer's way; 0 if the way passes the site
    arrival: Floats  # in minutes from midnight; NaN if the demand has no times
    stay: Floats  # in minutes; NaN if the demand has none
    trip: Indices  # the trip that brings the customer; -1 if the demand has no trips
    turn_off: Indices  # the node at which the customer sets off for the site; -1 without roads

    @classmethod
    def empty(cls, size: int) -> "Stops":
        indices = np.empty(size, np.int32), np.empty(size, np.int32)
        return cls(np.empty(size), np.empty(size), np.empty(size), *indices)

    @classmethod
    def joined(cls, parts: Sequence["Stops"]) -> "Stops":
        if len(parts) == 1:
            return parts[0]
        return cls._make(map(np.concatenate, zip(cls.empty(0), *parts, strict=True)))

    def take(self, pairs: Counts) -> "Stops":
        return Stops._make(array[pairs] for array in self)


class DetailedColumns(NamedTuple):
    """Whole packed columns, with arrays that run alongside `columns.customer`."""

    columns: Columns  # values
    utility: Floats  # the pair's worth on the model's own scale, for reporting only
    stops: Stops | None  # None if the model has values and nothing else


class VisitTimes(NamedTuple):
    """By customer, in minutes: no visit to any site begins outside these times, or is shorter."""

    earliest: Floats
    latest: Floats
    stay: Floats
    below_rest: Floats  # how far, at least, their missing pairs fall short of the outline's `rest`
    # For a run of sites: at least the pairs of their outline, at no lower values, with arrivals.
    outlined: Callable[[slice], tuple[Columns, Floats]]


class Merged(NamedTuple):
    """A source in which each group of customers with the same sites is one customer."""

    source: "ColumnSource"
    group: Counts  # by customer
    first: Counts  # by group: one of its customers
    gain: Floats  # by customer: how much more each of their pairs is worth than the group's


class PairSource(Protocol):
    """Tells of single pairs without making whole columns. Threads may call it at once."""

    def customers_near(self, sites: Indices) -> Indices:
        """In rising order, every customer whom one of `sites` can serve, and perhaps others."""

    def pair_values(self, sites: Indices, start: Counts, customers: Indices) -> Floats:
        """The values of `customers[start[i]:start[i + 1]]` at `sites[i]`, as its column has them.

        One whom the site cannot serve gets NaN.
        """


class Layout(NamedTuple):
    """Sites and customers as points in space, (n, 3), and how a value follows from them."""

    sites: Floats
    homes: Floats
    goal: Goal  # it values the travel
    radius: float  # of the sphere; 0 on a plane
    per_metre: float  # of travel
    longest: float  # no site serves anyone who is farther away through space
    rounds_down: bool  # travel is a whole number


class Positions(Protocol):
    """Tells of given sites from where they lie, in a time that does not grow with their pairs."""

    @property
    def layout(self) -> Layout: ...

    def nearest(self, sites: Indices) -> Indices:
        """By customer, the nearest of `sites` that can serve them, or -1. None has a higher value.

        Of sites that are equally near, it is the first.
        """

    def pairs(self, site: Indices, customer: Indices) -> tuple[Floats, Stops | None]:
        """The values, which are also the utilities, and the stops. NaN where there is no pair."""


class ColumnSource(ABC):
    """A pair's value is what serving one unit of the customer at the site adds to the objective.

    Threads may call `values` and `details` at once.
    """

    floor: float  # no pair has a lower value
    base_value = 0.0  # the part of every pair's value that is earned just by serving

    @abstractmethod
    def outline(self, control: Control) -> Outline:
        """The outline is made once and shared, so callers must not write to it."""

    def short_outline(self, most: Counts, control: Control) -> Outline:
        """An outline that may stop at each site's `most` best pairs, and need not be packed."""
        return self.outline(control)

    @abstractmethod
    def values(self, sites: Indices) -> Columns:
        """The whole packed columns of `sites`, as fresh arrays."""

    def details(self, sites: Indices) -> DetailedColumns:
        """The same columns as `values`, in the same order, with all that is known of each pair."""
        columns = self.values(sites)
        return DetailedColumns(columns, columns.value, None)

    @abstractmethod
    def sites_near(self, customers: Indices) -> Indices:
        """In rising order, every site that can serve one of `customers`, and perhaps others."""

    def visit_times(self) -> VisitTimes | None:
        """They let a method with bays rule sites out unseen. A wrapper does not pass them on."""
        return None

    def merged(self, counts: Counts, control: Control) -> Merged | None:
        """None unless the source can tell cheaply that many customers are alike.

        Any plan is worth as much with each group's sum of `counts` as it is with `counts`.
        """
        return None

    def among(self, customers: Indices, least: Floats, control: Control) -> "ColumnSource | None":
        """A source of just these customers, without their pairs of a value below `least`.

        None unless that is much quicker than whole columns.
        """
        return None

    def pair_source(self) -> PairSource | None:
        """None unless it is much quicker than whole columns. A wrapper does not pass it on."""
        return None

    def positions(self) -> Positions | None:
        """None unless values follow from straight lines. A wrapper does not pass it on."""
        return None

    def site_figures(self, utility: Floats, bonus: Floats) -> dict[str, Floats]:
        """The model's own figures for sites whose customers have the summed `utility`."""
        return {}

    def in_origin(self, customers: Indices) -> Indices:
        """The numbers that `origin` knows these customers by."""
        return customers

    @property
    def origin(self) -> "ColumnSource":
        """The source that the demand model made, beneath any wrappers."""
        return self


class WrappedSource(ColumnSource):
    """Passes every call on, so that a subclass overrides only those it cares about."""

    def __init__(self, source: ColumnSource) -> None:
        self._source = source
        self.floor, self.base_value = source.floor, source.base_value

    def outline(self, control: Control) -> Outline:
        return self._source.outline(control)

    def short_outline(self, most: Counts, control: Control) -> Outline:
        return self._source.short_outline(most, control)

    def values(self, sites: Indices) -> Columns:
        return self._source.values(sites)

    def details(self, sites: Indices) -> DetailedColumns:
        return self._source.details(sites)

    def sites_near(self, customers: Indices) -> Indices:
        return self._source.sites_near(customers)

    def site_figures(self, utility: Floats, bonus: Floats) -> dict[str, Floats]:
        return self._source.site_figures(utility, bonus)

    def in_origin(self, customers: Indices) -> Indices:
        return self._source.in_origin(customers)

    @property
    def origin(self) -> ColumnSource:
        return self._source.origin


def sites_at_once(customers: int) -> int:
    """How many columns to ask for in one call, so that even full ones take little memory."""
    return max(1, min(_MOST_SITES_AT_ONCE, _PAIRS_AT_ONCE // max(1, customers)))


def find_pairs(columns: Columns, column: Counts, customer: Indices) -> Counts:
    """Where each (column, customer) lies in the arrays of `columns`, or -1 if it is not there."""
    order = np.argsort(column, kind="stable")
    first = np.searchsorted(column[order], np.arange(len(columns.start) + 1))
    size = max(columns.customer.max(initial=0), customer.max(initial=0)) + 1
    pair_of, pairs = np.full(size, -1), np.empty(len(customer), np.int64)
    for i, (start, end) in enumerate(zip(columns.start, columns.end, strict=True)):
        rows, listed = order[first[i] : first[i + 1]], columns.customer[start:end]
        pair_of[listed] = np.arange(start, end)
        pairs[rows] = pair_of[customer[rows]]
        pair_of[listed] = -1
    return pairs
