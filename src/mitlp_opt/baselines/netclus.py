"""NetClus as a predictor."""

import numpy as np

from mitlp_opt.arrays import Indices
from mitlp_opt.baselines.evidence import Evidence
from mitlp_opt.baselines.ranking import city_and_sites, require_positive
from mitlp_opt.model.problem import Streets
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.netclus.method import cover_trips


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
    streets, counts = Streets(city, evidence.data.settings.reach), evidence.data.customers.counts
    allowed = np.ones(len(xy), np.bool_)
    return cover_trips(streets, counts, allowed, k, threshold, control, clustered=clustered)
