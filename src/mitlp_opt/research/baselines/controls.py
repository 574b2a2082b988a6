"""Predictions that need no model. A method that does not beat them has shown nothing."""

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.research.baselines.evidence import (
    SPACING,
    Evidence,
    Unsupported,
    best_apart,
    city_and_sites,
    density,
    target_category,
)


def facility_density(
    evidence: Evidence,
    k: int,
    seed: int,
    control: Control,
    *,
    radius: float = 400.0,
    spacing: float = SPACING,
) -> Indices:
    """Where the visible facilities of the category stand thickest."""
    city, xy = city_and_sites(evidence, k)
    points = city.facilities.xy[city.facilities.category == target_category(evidence, city)]
    if not len(points):
        raise Unsupported(f"it needs a visible facility of the category {evidence.category!r}")
    return _thickest(xy, points, k, radius, spacing, control)


def venue_density(
    evidence: Evidence,
    k: int,
    seed: int,
    control: Control,
    *,
    radius: float = 400.0,
    spacing: float = SPACING,
) -> Indices:
    """Where the visible facilities of all other categories stand thickest."""
    city, xy = city_and_sites(evidence, k)
    points = city.facilities.xy[city.facilities.category != target_category(evidence, city)]
    if not len(points):
        raise Unsupported(f"it needs a facility of another category than {evidence.category!r}")
    return _thickest(xy, points, k, radius, spacing, control)


def _thickest(
    xy: Floats, points: Floats, k: int, radius: float, spacing: float, control: Control
) -> Indices:
    score = density(xy, points, np.ones(len(points)), radius, control)
    return best_apart(xy, score, k, spacing, control)


def trip_density(
    evidence: Evidence,
    k: int,
    seed: int,
    control: Control,
    *,
    of: str = "ends",
    radius: float = 400.0,
    spacing: float = SPACING,
) -> Indices:
    """Where the most trips start and end, or pass."""
    if of not in ("ends", "routes"):
        raise InputError(f"`of` must be 'ends' or 'routes', not {of!r}")
    city, xy = city_and_sites(evidence, k)
    weight = _traffic(evidence, city, only_ends=of == "ends")
    score = density(xy, city.xy[weight > 0], weight[weight > 0], radius, control)
    return best_apart(xy, score, k, spacing, control)


def random_sites(
    evidence: Evidence,
    k: int,
    seed: int,
    control: Control,
    *,
    among: str = "passed",
    spacing: float = SPACING,
) -> Indices:
    """Drawn evenly from the sites that a trip passes or from all, or in proportion to traffic."""
    city, xy = city_and_sites(evidence, k)
    traffic = _traffic(evidence, city, only_ends=False)[city.site_node]
    odds = {"passed": np.sign(traffic), "traffic": traffic, "all": np.ones(len(xy))}
    if among not in odds:
        raise InputError(f"`among` must be one of {', '.join(odds)}, not {among!r}")
    # The order in which exponential clocks ring is a weighted draw without replacement.
    clocks = np.random.default_rng(seed).exponential(size=len(xy))
    return best_apart(xy, odds[among] / clocks, k, spacing, control)


def _traffic(evidence: Evidence, city: City, *, only_ends: bool) -> Floats:
    """By node, weighted by the customers' counts."""
    trips = city.trips
    people = evidence.data.customers.counts[trips.customer]
    if only_ends:
        nodes, weight = trips.node[np.append(trips.start[:-1], trips.start[1:] - 1)], [people] * 2
    else:
        nodes, weight = trips.node, [np.repeat(people, np.diff(trips.start))]
    return np.bincount(nodes, np.concatenate(weight), len(city.xy)).astype(np.float64)
