"""The API baseline: sites by the popularity that a facility of the category would have there."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree
from scipy.special import entr, softmax

from mitlp_opt.city.city import Facilities
from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.research.baselines.evidence import (
    SPACING,
    CheckinLog,
    Evidence,
    Unsupported,
    best_apart,
    city_and_sites,
    require_positive,
    target_category,
    tree_of,
)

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


_NEIGHBOURS = 10
_MOST_FITTED = 500  # the fit holds every pair of known places
_SHRINKAGE = 0.01


def learn_scales(features: Floats, labels: Floats, control: Control) -> Floats:
    """A factor for each feature, under which the known places best predict one another."""
    step = -(-len(labels) // _MOST_FITTED)
    features, labels = features[::step], labels[::step]
    if len(labels) < 3 or not np.ptp(labels):
        return np.ones(features.shape[1])
    labels = (labels - labels.mean()) / labels.std()
    gaps = (features[:, None] - features) ** 2 / features.shape[1]

    def loss(logs: Floats) -> tuple[float, Floats]:
        control.check()
        closeness = -np.einsum("ijf,f->ij", gaps, np.exp(logs))
        np.fill_diagonal(closeness, -np.inf)
        share = softmax(closeness, axis=1)
        guess = (share * labels).sum(axis=1)
        error = guess - labels
        pull = error[:, None] * share * (labels - guess[:, None])
        slope = -2 * np.exp(logs) * np.einsum("ij,ijf->f", pull, gaps) / len(labels)
        return np.mean(error**2) + _SHRINKAGE * (logs @ logs), slope + 2 * _SHRINKAGE * logs

    start = np.zeros(features.shape[1])
    fit = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-5, 5)] * len(start))
    scales: Floats = np.exp(fit.x / 2)
    return scales


def affinity_graph(features: Floats, known: int, control: Control) -> csr_array:
    """Each place is joined to the places most like it, and to the known places most like it."""
    size, width = features.shape
    graph = csr_array((size, size))
    for among in features, features[:known]:
        control.check()
        ranks = np.arange(1, min(_NEIGHBOURS, len(among)) + 1)
        distance, other = KDTree(among).query(features, ranks, workers=control.threads)
        place = np.repeat(np.arange(size), len(ranks))
        affinity = np.exp(-(distance.ravel() ** 2) / width) * (place != other.ravel())
        graph = graph.maximum(csr_array((affinity, (place, other.ravel())), (size, size)))
    return graph.maximum(graph.T).tocsr()


def harmonic(graph: csr_array, labels: Floats, doubt: float, control: Control) -> Floats:
    """The field's mean at the unknown places: each is the weighted mean of its neighbours.

    Each also has a neighbour of value 0 and affinity `doubt`, so that a place unlike every known
    one is not taken for an average one. That also makes the system positive definite.
    """
    known = len(labels)
    rows = graph[known:]
    degree = rows.sum(axis=1) + doubt
    # Factorising a nearest-neighbour graph of many dimensions would fill it in.
    values: Floats = cg(
        diags_array(degree) - rows[:, known:],
        rows[:, :known] @ labels,
        rtol=1e-10,
        M=diags_array(1 / degree),
        callback=lambda _: control.check(),
    )[0]
    return values


def affinity_popularity(
    evidence: Evidence,
    k: int,
    seed: int,
    control: Control,
    *,
    radius: float = 200.0,
    doubt: float = 1.0,
    spacing: float = SPACING,
) -> Indices:
    require_positive(radius=radius, doubt=doubt)
    city, xy = city_and_sites(evidence, k)
    if not len(evidence.log.customer):
        raise Unsupported("it needs check-ins with positions")
    target = target_category(evidence, city)
    venues = find_venues(city.facilities, evidence.log)
    # A facility with no check-in is unmeasured: a sample of the customers may have missed it.
    known = where((venues.category == target) & (venues.checkins > 0))
    if not len(known):
        raise Unsupported(f"it needs check-ins of the category {evidence.category!r}")
    control.check()
    places = _places(xy, venues.xy, radius)
    score = np.zeros(len(xy))
    if len(places):
        features = describe(venues, known, xy[places], target, radius)
        spread = features.std(axis=0)
        features /= np.where(spread > 1e-9, spread, 1.0)
        labels = np.log1p(venues.checkins[known])
        features *= learn_scales(features[: len(known)], labels, control)
        graph = affinity_graph(features, len(known), control)
        score[places] = harmonic(graph, labels, doubt, control)
    return best_apart(xy, score, k, spacing, control)


def _places(xy: Floats, venues: Floats, radius: float) -> Indices:
    """The sites with a venue in range. All others have the same, empty, surroundings."""
    distance, _ = tree_of(venues).query(xy, distance_upper_bound=radius)
    return where(np.isfinite(distance))
