"""The features, the fit and the choice, each against a plain reference."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from mitlp_opt.core.control import Control
from mitlp_opt.problem.problem import Options
from mitlp_opt.research.intensity import choice
from mitlp_opt.research.intensity.choice import Chooser
from mitlp_opt.research.intensity.features import Feature, Features, features_of
from mitlp_opt.research.intensity.fit import RIDGE, fit_intensity
from mitlp_opt.research.learning.survey import SurveyReader
from tests.research.learning.towns import CAFES, instance_of, linked_tables


def test_a_facility_has_the_features_that_its_square_would_have_had_without_it():
    survey = SurveyReader(instance_of(linked_tables())).read(with_dates=False)
    cafe = survey.data.categories["cafe"]
    whole = features_of(survey, cafe, Control())
    groups = {"category", "brands", "venues", "trips", "timing", "friendship", "taste"}
    assert {feature.group for feature in whole.columns} == groups
    assert whole.facilities == CAFES
    for place in range(0, CAFES, 3):
        less = features_of(survey.without(survey.places.number == place), cafe, Control())
        home = whole.squares[cdist(survey.places.xy[[place]], whole.squares).argmin()]
        squares = np.flatnonzero((less.squares == home).all(axis=1))
        assert len(squares) == 1
        own = {it.name: it.values[len(whole.squares) + place] for it in whole.columns}
        assert own == pytest.approx({it.name: it.values[squares[0]] for it in less.columns})


def drawn(coefficients, count, empty=300):
    rng = np.random.default_rng(0)
    land = np.vstack([rng.normal(size=(500, len(coefficients))), np.zeros((empty, 2))])
    odds = np.exp(land @ coefficients)
    homes = rng.choice(len(land), count, p=odds / odds.sum())
    values = np.vstack([land[:500], land[homes]]).T
    columns = [Feature(name, name, column) for name, column in zip("ab", values, strict=True)]
    return Features(np.zeros((500, 2)), empty, count, columns), land, homes


def test_the_fit_is_the_mode_of_the_plain_likelihood_and_its_errors_are_the_curvature():
    features, land, homes = drawn([1.0, -0.5], 60)

    def loss(beta):
        return -(land[homes] @ beta - logsumexp(land @ beta)).sum() + RIDGE / 2 * beta @ beta

    best, fitted = minimize(loss, np.zeros(2), method="Powell", tol=1e-12), fit_intensity(features)
    assert list(fitted.coefficients.values()) == pytest.approx(best.x, abs=1e-4)
    steps = 1e-3 * np.eye(2)
    curvature = [
        [sum(s * t * loss(best.x + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(curvature) / 4e-6)))
    assert list(fitted.errors.values()) == pytest.approx(errors, rel=1e-3)
    chances = np.exp(land @ best.x - logsumexp(land @ best.x))
    assert fitted.shares(features) == pytest.approx(chances[:500], rel=1e-3)
    assert list(fit_intensity(features, without="a").coefficients) == ["b"]


def test_many_facilities_give_back_the_effects_that_placed_them():
    fitted = fit_intensity(drawn([1.0, -0.5], 5000)[0])
    assert fitted.coefficients == pytest.approx({"a": 1.0, "b": -0.5}, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shortlist", [1, 40])
def test_the_choice_and_its_bound_hold_among_all_candidates(seed, shortlist, monkeypatch):
    monkeypatch.setattr(choice, "_SHORTLIST", shortlist)
    tables, rng = linked_tables(), np.random.default_rng(seed)
    middle = tables["nodes"][["x", "y"]].mean()
    central = (tables["nodes"][["x", "y"]] - middle).abs().max(axis=1).nsmallest(16).index
    tables["sites"] = [{"id": it, "node": it} for it in tables["nodes"]["id"][central]]
    data = instance_of(tables).data
    squares = data.sites.xy[rng.integers(0, 16, 80)] + rng.normal(0, 100, (80, 2))
    shares, covers = rng.dirichlet(np.ones(80)), cdist(data.sites.xy, squares) <= 200
    best = max(shares[covers[list(it)].any(axis=0)].sum() for it in combinations(range(16), 3))

    chooser = Chooser(data, squares, 200)
    found = chooser.choose(shares, 3, Options(0.0), Control())
    assert shares[covers[found.sites].any(axis=0)].sum() == pytest.approx(best)
    assert (found.gains.sum(), found.bound) == pytest.approx((best, best))
    assert (np.diff(found.gains) <= 0).all()
    hurried = chooser.choose(shares, 3, Options(0.0), Control(time_limit=0))
    assert len(set(hurried.sites)) == 3 and hurried.bound >= best - 1e-7
