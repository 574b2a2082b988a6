"""What surrounds each square of a city, and each facility as if it had never opened."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mitlp_opt.city.city import DAY, OFF_ROAD
from mitlp_opt.city.network import distinct
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.paper.people import category_index
from mitlp_opt.instance.settings import Category
from mitlp_opt.research.baselines.evidence import density, kernel_weights, tree_of
from mitlp_opt.research.learning.folds import members
from mitlp_opt.research.learning.survey import Survey

SQUARE = 80.0  # metres a side
MAPPED_WITHIN = 300.0  # of a facility or a trip
_NEARBY = 200.0  # the radius of every feature that names none
_BRANDS, _LEAST_OF_A_BRAND = 3, 3
_PARTS_OF_DAY = ("05:00 to 11:00", "11:00 to 17:00", "17:00 to 23:00", "23:00 to 05:00")
_DAY_BEGINS = 300.0
# A density counts as log(1 + density / unit), so these say how much it takes to matter.
_FACILITY_UNIT, _CHECKIN_UNIT = 0.1, 20.0
# A local mean is drawn towards the city's, as if so many more people or venues were typical.
_TYPICAL_PEOPLE, _TYPICAL_VENUES = 10.0, 3.0
_ROW = 2**32  # a square's key is its column times this, plus its row


class Feature(NamedTuple):
    """`values` are logarithms, by square and then by facility. Empty land has 0."""

    group: str
    name: str
    values: Floats


class Features(NamedTuple):
    squares: Floats  # the middles of the mapped ones
    empty_squares: int  # the others beside the roads
    facilities: int  # those of the category that stand by a mapped square
    columns: list[Feature]


def features_of(survey: Survey, category: Category, control: Control) -> Features:
    """A feature that is the same everywhere, as for data that the city lacks, is left out."""
    around = _Surroundings(survey, category, control)
    every = *around.category(), *around.venues(), *around.trips(), *around.people()
    columns = [feature for feature in every if np.ptp(feature.values) > 1e-9]
    return Features(around.squares, around.empty_squares, len(around.homes), columns)


class _Surroundings:
    """A facility is described at its square's middle, so that it compares fairly with the rest.

    No trip to or from any facility of the category counts. Its own position and check-ins are
    taken out of each facility's features one facility at a time.
    """

    def __init__(self, survey: Survey, category: Category, control: Control) -> None:
        self._survey, self._control, self._ours = survey, control, members(survey, category)
        self._kind = category_index(survey.city, category)
        city, places = survey.city, survey.places
        self._trips = ~np.isin(survey.trip_places, places.number[self._ours]).any(axis=1)
        self._steps = np.repeat(self._trips, np.diff(city.trips.start))
        self._counts = survey.data.customers.counts.astype(np.float64)
        self._travels = np.bincount(city.trips.customer[self._trips], None, len(self._counts)) > 0

        busy = city.trips.node[self._steps] if city.points is None else city.points.node
        busy = np.unique(busy[busy != OFF_ROAD])
        land = _squares_beside(city.xy)
        evidence = tree_of(np.vstack([places.xy, city.xy[busy]]))
        away, _ = evidence.query(land, distance_upper_bound=MAPPED_WITHIN, workers=control.threads)
        self.squares, self.empty_squares = land[np.isfinite(away)], int(np.isinf(away).sum())
        tree = tree_of(self.squares)
        away, home = tree.query(places.xy, distance_upper_bound=MAPPED_WITHIN)
        self._fitted = self._ours & np.isfinite(away)
        if not self._fitted.any():
            raise InputError(
                f"No facility of the category {category.name!r} stands near a node of the roads, "
                "so there is nothing to learn from."
            )
        self.homes = self.squares[home[self._fitted]]
        self._at = np.vstack([self.squares, self.homes])
        self._own_rows = slice(len(self.squares), None)

        # Trips are gathered by square, so that the work does not grow with their number.
        used, spot = np.unique(tree.query(city.xy[busy])[1], return_inverse=True)
        self._spots, self._spot_of_node = self.squares[used], np.zeros(len(city.xy), np.int64)
        self._spot_of_node[busy] = spot

    def category(self) -> Iterator[Feature]:
        brands = self._survey.places.brand
        for radius in 100, 400, 1600:
            name = f"facilities of the category within {radius:,} m"
            yield Feature("category", name, self._others(self._ours, radius))
        counts = Counter(brands[self._ours])
        for brand in sorted(counts, key=lambda it: (-counts[it], it))[:_BRANDS]:
            if _LEAST_OF_A_BRAND <= counts[brand] < self._ours.sum():
                name = f"facilities of {f'the brand {brand}' if brand else 'no brand'} within 400 m"
                yield Feature("brands", name, self._others(self._ours & (brands == brand), 400, 1))

    def venues(self) -> Iterator[Feature]:
        places, others = self._survey.places, ~self._ours
        xy = places.xy[others]
        if not len(xy):
            return
        counts = {it: self._density(xy, np.ones(len(xy)), it) for it in (100, _NEARBY, 400)}
        for radius, count in counts.items():
            name = f"other venues within {radius:g} m"
            yield Feature("venues", name, np.log1p(count / _FACILITY_UNIT))
        visits = self._checkins_at(others) @ self._travels
        popular = np.log1p(self._density(xy, visits, 100) / _CHECKIN_UNIT)
        yield Feature("venues", "check-ins at other venues within 100 m", popular)

        kinds = csr_array((np.ones(len(xy)), (np.arange(len(xy)), places.category[others])))
        near = (kernel_weights(tree_of(self.homes), xy, _NEARBY) @ kinds).toarray()

        def lift(seen: Floats) -> Floats:
            """By kind: how much more common it is beside the category than in the whole city."""
            expected = seen.sum(axis=-1, keepdims=True) * kinds.sum(axis=0) / len(xy)
            return np.asarray(np.log((seen + _TYPICAL_VENUES) / (expected + _TYPICAL_VENUES)))

        related = self._density(xy, kinds @ lift(near.sum(axis=0)), _NEARBY)
        related[self._own_rows] = (near * lift(near.sum(axis=0) - near)).sum(axis=1)
        # Three times the mean lift has about the spread of the other features.
        name = "likeness of the venues nearby to the category's usual neighbours"
        yield Feature("venues", name, 3 * related / (counts[_NEARBY] + 1))

    def trips(self) -> Iterator[Feature]:
        city, trips = self._survey.city, self._survey.city.trips
        if city.points is not None:
            placed = city.points.node != OFF_ROAD
            people = self._by_spot(city.points.node[placed], self._counts[placed])
            yield from self._demand("people", people)
        if not self._trips.any():
            return
        weight = self._counts[trips.customer] * self._trips
        part = ((trips.depart - _DAY_BEGINS) % DAY * len(_PARTS_OF_DAY) // DAY).astype(np.int64)
        by_part = weight[:, None] * (part[:, None] == np.arange(len(_PARTS_OF_DAY)))
        trip = np.arange(len(weight))
        last_and_first = trips.node[np.append(trips.start[1:] - 1, trips.start[:-1])]
        ends = self._incidence(last_and_first, np.tile(trip, 2), len(trip)) @ by_part
        steps = np.repeat(trip, np.diff(trips.start))
        passes = self._incidence(trips.node, steps, len(trip)) @ by_part

        yield from self._demand("trip ends", ends.sum(axis=1))
        passing = self._density(self._spots, passes.sum(axis=1), 100)
        yield Feature("trips", "trips that pass within 100 m", np.log1p(passing))
        shares, usual = self._shares(ends)
        for hours, share, typical in zip(_PARTS_OF_DAY, shares.T, usual, strict=True):
            if typical > 0:
                name = f"share of the trip ends nearby from {hours}"
                yield Feature("timing", name, np.log(share / typical))
        shares, usual = self._shares(passes)
        name = "chance that two who pass do so in the same part of the day"
        yield Feature("timing", name, np.log((shares**2).sum(axis=1) / (usual**2).sum()))

    def people(self) -> Iterator[Feature]:
        """The paper's three social terms, as means over those who pass."""
        city, log, size = self._survey.city, self._survey.log, len(self._counts)
        if not self._trips.any() or not (len(log.customer) or len(city.friends.friend)):
            return
        who = np.repeat(city.trips.customer, np.diff(city.trips.start))
        passes = self._incidence(city.trips.node[self._steps], who[self._steps], size).sign()
        people = csr_array(passes.multiply(self._counts))
        start, friend = city.friends
        friends = csr_array((np.ones(len(friend)), friend, start), (size, size))
        liked = np.bincount(log.customer, log.times * (log.category == self._kind), size)
        total = np.bincount(log.customer, log.times, size) + 1.0
        sums = np.column_stack(
            [
                people.sum(axis=1),
                (passes @ friends).multiply(people).sum(axis=1),
                people @ (friends @ self._travels),
                people @ (liked / total),
            ]
        )
        local = self._density(self._spots, sums, _NEARBY)
        whole = np.tile(sums.sum(axis=0), (len(local), 1))

        own = self._checkins_at(self._fitted).tocoo()
        rest = (liked[own.col] - own.data) / (total[own.col] - own.data)
        owed = csr_array(((liked / total)[own.col] - rest, own.coords), own.shape)
        nearby = kernel_weights(tree_of(self.homes), self._spots, _NEARBY) @ people
        local[self._own_rows, 3] -= nearby.multiply(owed).sum(axis=1)
        whole[self._own_rows, 3] -= owed @ people.sum(axis=0)

        for column, group, name in (
            (1, "friendship", "friendships among those who pass"),
            (2, "friendship", "number of friends of those who pass"),
            (3, "taste", "taste for the category of those who pass"),
        ):
            usual = whole[:, column] / whole[:, 0]
            worth = np.divide(local[:, column], usual, out=local[:, 0].copy(), where=usual > 1e-12)
            ratio = (worth + _TYPICAL_PEOPLE) / (local[:, 0] + _TYPICAL_PEOPLE)
            yield Feature(group, name, np.log(ratio))

    def _density(self, points: Floats, weight: Floats, radius: float) -> Floats:
        return density(self._at, points, weight, radius, self._control)

    def _others(self, chosen: Mask, radius: float, unit: float = _FACILITY_UNIT) -> Floats:
        """The density of these facilities, in which none counts itself."""
        xy = self._survey.places.xy
        found = self._density(xy[chosen], np.ones(chosen.sum()), radius)
        own = 1 - ((xy[self._fitted] - self.homes) ** 2).sum(axis=1) / radius**2
        found[self._own_rows] -= own.clip(0) * chosen[self._fitted]
        return np.asarray(np.log1p(found.clip(0) / unit))

    def _checkins_at(self, chosen: Mask) -> csr_array:
        """By chosen facility and customer."""
        log, numbers = self._survey.log, self._survey.places.number[chosen]
        at = np.isin(log.place, numbers)
        if (chosen & self._ours).any():
            at &= log.category == self._kind
        rows = np.searchsorted(numbers, log.place[at])
        shape = len(numbers), len(self._counts)
        return csr_array((log.times[at].astype(np.float64), (rows, log.customer[at])), shape)

    def _incidence(self, nodes: Indices, owner: Indices | Counts, owners: int) -> csr_array:
        """By spot and owner, how many of the nodes lie there."""
        cells = self._spot_of_node[nodes], owner
        return csr_array((np.ones(len(nodes)), cells), (len(self._spots), owners))

    def _by_spot(self, nodes: Indices, weight: Floats) -> Floats:
        return np.bincount(self._spot_of_node[nodes], weight, len(self._spots)).astype(np.float64)

    def _demand(self, what: str, by_spot: Floats) -> Iterator[Feature]:
        for radius in 100, 400:
            found = self._density(self._spots, by_spot, radius)
            yield Feature("trips", f"{what} within {radius} m", np.log1p(found))

    def _shares(self, by_part: Floats) -> tuple[Floats, Floats]:
        """Of each part of the day: nearby, and in the whole city."""
        usual = by_part.sum(axis=0) / by_part.sum()
        local = self._density(self._spots, by_part, _NEARBY) + _TYPICAL_PEOPLE * usual
        return local / local.sum(axis=1, keepdims=True), usual


def _squares_beside(nodes: Floats) -> Floats:
    """The middles of the squares that hold a node, and of the eight around each."""
    corner = np.floor(nodes.min(axis=0) / SQUARE) - 1
    held = (np.floor(nodes / SQUARE) - corner).astype(np.int64) @ [_ROW, 1]
    steps = np.add.outer([-_ROW, 0, _ROW], [-1, 0, 1]).ravel()
    keys = distinct(np.add.outer(held, steps).ravel())
    return np.asarray((np.column_stack(np.divmod(keys, _ROW)) + corner + 0.5) * SQUARE)
