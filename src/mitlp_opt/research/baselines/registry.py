"""The baselines by name, and the settings among which an evaluation may choose."""

from functools import partial
from typing import Any

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control
from mitlp_opt.demand.geometry import TripGeometry
from mitlp_opt.methods.netclus.method import cover_trips
from mitlp_opt.research.baselines.affinity import affinity_popularity
from mitlp_opt.research.baselines.controls import (
    facility_density,
    random_sites,
    trip_density,
    venue_density,
)
from mitlp_opt.research.baselines.evidence import (
    Baseline,
    Evidence,
    city_and_sites,
    require_positive,
)
from mitlp_opt.research.baselines.serm import serm


def netclus(
    evidence: Evidence,
    k: int,
    seed: int,
    control: Control,
    *,
    threshold: float = 800.0,
    clustered: bool = False,
) -> Indices:
    """The sites that cover the most trips within a detour of `threshold` metres."""
    require_positive(threshold=threshold)
    city, xy = city_and_sites(evidence, k)
    geometry, counts = (
        TripGeometry(city, evidence.data.settings.reach),
        evidence.data.customers.counts,
    )
    allowed = np.ones(len(xy), np.bool_)
    return cover_trips(geometry, counts, allowed, k, threshold, control, clustered=clustered)


BASELINES: dict[str, Baseline] = {
    "netclus": netclus,
    "netclus-clustered": partial(netclus, clustered=True),
    "api": affinity_popularity,
    "serm": serm,
    "facility-density": facility_density,
    "venue-density": venue_density,
    "trip-density": trip_density,
    "random": random_sites,
}

# The first of each is the default.
GRIDS: dict[str, list[dict[str, Any]]] = {
    "netclus": [{"threshold": 800.0}, {"threshold": 200.0}, {"threshold": 50.0}],
    "netclus-clustered": [{"threshold": 800.0}, {"threshold": 400.0}, {"threshold": 100.0}],
    "api": [{"radius": 200.0}, {"radius": 400.0}, {"radius": 200.0, "doubt": 10.0}],
    "serm": [{"visits": "category"}, {"visits": "all"}],
    "facility-density": [{"radius": 400.0}, {"radius": 200.0}, {"radius": 800.0}],
    "venue-density": [{"radius": 400.0}, {"radius": 200.0}, {"radius": 800.0}],
    "trip-density": [{"radius": 400.0}, {"radius": 200.0}, {"of": "routes", "radius": 200.0}],
    "random": [{"among": "passed"}, {"among": "traffic"}, {"among": "all"}],
}
