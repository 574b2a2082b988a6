"""How often a forecast comes true, by hiding some facilities and forecasting from the others.

The fitted intensity is too sure of its own peaks, and the sites are chosen on those very peaks.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from mitlp_opt.core.arrays import Floats, Mask
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import allowed_sites
from mitlp_opt.instance.settings import Category
from mitlp_opt.research.baselines.evidence import best_apart, density, tree_of
from mitlp_opt.research.intensity.choice import Chooser
from mitlp_opt.research.intensity.features import features_of
from mitlp_opt.research.intensity.fit import fit_intensity
from mitlp_opt.research.learning.defaults import BY_DATE, HELD_OUT
from mitlp_opt.research.learning.folds import make_folds, members
from mitlp_opt.research.learning.survey import Survey

FEWEST_FACILITIES = 20
_FOLDS = 4
_DENSITY_RADIUS = 400.0  # metres, as for the controls of `evaluate`
_MOSTLY = 0.9  # the share of the facilities that must have a date, for the newer to be hidden


class HeldOut(NamedTuple):
    """The arrays say of each hidden facility whether it was within the radius of a site."""

    by_date: bool
    hits: Mask
    density_hits: Mask  # of the better plain density: that of the category, or of other venues

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        found = binomtest(int(self.hits.sum()), len(self.hits)).proportion_ci(method="wilson")
        return float(found.low), float(found.high)

    @property
    def is_ahead(self) -> bool:
        """Whether the lead over the density is more than its standard error."""
        lead = int(self.hits.sum()) - int(self.density_hits.sum())
        return lead > math.sqrt(np.count_nonzero(self.hits != self.density_hits))


def held_out(
    survey: Survey, category: Category, k: int, radius: float, seed: int, control: Control
) -> HeldOut:
    """With opening dates, each lot of newer facilities is forecast from the older ones."""
    opened = survey.places.opened[members(survey, category)]
    dates = opened[~np.isnan(opened)]
    by_date = len(dates) >= _MOSTLY * len(opened) and len(np.unique(dates)) > _FOLDS
    protocol, random = BY_DATE if by_date else HELD_OUT, np.random.default_rng(seed)
    data, found = survey.data, []
    assert data.sites.xy is not None
    every = data.sites.xy
    candidates = every[allowed_sites(data.sites, data.query)]

    def thickest(points: Floats) -> Floats:
        score = density(candidates, points, np.ones(len(points)), _DENSITY_RADIUS, control)
        return candidates[best_apart(candidates, score, k, radius, control)]

    for done, (seen, targets) in enumerate(make_folds(survey, category, protocol, _FOLDS, random)):
        control.report("forecasting hidden facilities", done / _FOLDS)
        features, ours = features_of(seen, category, control), members(seen, category)
        shares = fit_intensity(features).shares(features)
        choices = [every[Chooser(data, features.squares, radius).greedy(shares, k)]]
        choices += [thickest(seen.places.xy[it]) for it in (ours, ~ours) if it.any()]
        found.append([tree_of(sites).query(targets)[0] <= radius for sites in choices])
    hits, *densities = (np.concatenate(each) for each in zip(*found, strict=False))
    return HeldOut(by_date, hits, max(densities, key=np.count_nonzero))
