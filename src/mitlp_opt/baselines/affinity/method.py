"""Sites by the popularity that a facility of the category would have there."""

import numpy as np

from mitlp_opt.arrays import Floats, Indices, where
from mitlp_opt.baselines.affinity.features import describe, find_venues
from mitlp_opt.baselines.affinity.field import affinity_graph, harmonic, learn_scales
from mitlp_opt.baselines.evidence import Evidence, Unsupported
from mitlp_opt.baselines.ranking import (
    SPACING,
    best_apart,
    city_and_sites,
    require_positive,
    target_category,
    tree_of,
)
from mitlp_opt.runtime.control import Control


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
