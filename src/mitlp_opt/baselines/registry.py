"""The baselines by name, and the settings among which an evaluation may choose."""

from functools import partial
from typing import Any

from mitlp_opt.baselines.affinity.method import affinity_popularity
from mitlp_opt.baselines.controls import facility_density, random_sites, trip_density
from mitlp_opt.baselines.evidence import Baseline
from mitlp_opt.baselines.netclus import netclus
from mitlp_opt.baselines.serm.method import serm

BASELINES: dict[str, Baseline] = {
    "netclus": netclus,
    "netclus-clustered": partial(netclus, clustered=True),
    "api": affinity_popularity,
    "serm": serm,
    "facility-density": facility_density,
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
    "trip-density": [{"radius": 400.0}, {"radius": 200.0}, {"of": "routes", "radius": 200.0}],
    "random": [{"among": "passed"}, {"among": "traffic"}, {"among": "all"}],
}
