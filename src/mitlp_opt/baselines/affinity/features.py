"""What surrounds a place: the kinds of venue, and how people move among them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import entr

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.baselines.evidence import CheckinLog
from mitlp_opt.city.city import Facilities

_SAME_VENUE = 50.0


class Venues(NamedTuple):
    """The facilities in their order, and then every other spot at which someone checked in."""

    xy: Floats
    category: Indices
    checkins: Floats
    moves: csr_array  # how often a check-in at one is followed by a check-in at another


def find_venues(facilities: Facilities, log: CheckinLog) -> Venues:
    """A check-in belongs to the nearest facility of its category, if that is close enough."""
    # A third axis puts different categories out of each other's range.
    apart = 2 * _SAME_VENUE
    listed = np.column_stack([facilities.xy, apart * facilities.category])
    spots = np.column_stack([log.xy, apart * log.category])
    distance, venue = KDTree(listed).query(spots, distance_upper_bound=_SAME_VENUE)
    stray = np.flatnonzero(np.isinf(distance))
    _, first, other = np.unique(spots[stray], axis=0, return_index=True, return_inverse=True)
    venue[stray] = len(listed) + other.ravel()
    size = len(listed) + len(first)
    moved = (log.customer[1:] == log.customer[:-1]) & (venue[1:] != venue[:-1])
    return Venues(
        np.concatenate([facilities.xy, log.xy[stray[first]]]),
        np.append(facilities.category, log.category[stray[first]]),
        np.bincount(venue, log.count, size).astype(np.float64),
        csr_array((np.ones(moved.sum()), (venue[:-1][moved], venue[1:][moved])), (size, size)),
    )


def describe(venues: Venues, known: Indices, others: Floats, target: int, radius: float) -> Floats:
    """Eight features for each of the `known` venues, and then for each of the `others` positions.

    A venue is left out of its own surroundings, or its popularity would be among its features.
    """
    size = len(venues.xy)
    near = _surroundings(venues, np.concatenate([venues.xy[known], others]), known, radius)
    kinds = csr_array((np.ones(size), (np.arange(size), venues.category)))
    by_kind = near @ kinds
    count = near.sum(axis=1)
    mix = by_kind.multiply(1 / np.maximum(count, 1)[:, None]).tocsr()
    mix.data = entr(mix.data)
    is_target = (venues.category == target).astype(np.float64)

    # How much more common each kind is around the known venues than in the whole city.
    around = by_kind[: len(known)].sum(axis=0)
    attraction = np.log((around + 1) / (around.sum() * kinds.sum(axis=0) / size + 1))
    # How often a check-in at each kind of venue leads on to one of the target kind.
    onward = kinds.T @ (venues.moves @ is_target) / np.maximum(kinds.T @ venues.checkins, 1)
    inside = (near @ venues.moves).multiply(near).sum(axis=1)
    return np.column_stack(
        [
            np.log1p(count),
            mix.sum(axis=1),
            near @ is_target / np.maximum(count, 1),
            np.arcsinh(by_kind @ attraction),
            np.log1p(near @ venues.checkins),
            np.log1p(inside),
            np.log1p(near @ venues.moves.sum(axis=0) - inside),
            np.log1p(near @ (onward[venues.category] * venues.checkins)),
        ]
    )


def _surroundings(venues: Venues, xy: Floats, known: Indices, radius: float) -> csr_array:
    pairs = KDTree(xy).sparse_distance_matrix(KDTree(venues.xy), radius, output_type="ndarray")
    itself = np.append(known, np.full(len(xy) - len(known), -1))
    pairs = pairs[pairs["j"] != itself[pairs["i"]]]
    return csr_array((np.ones(len(pairs)), (pairs["i"], pairs["j"])), (len(xy), len(venues.xy)))
