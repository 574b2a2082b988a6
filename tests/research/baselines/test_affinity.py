import math

import numpy as np
import pytest

from mitlp_opt.city.city import Facilities
from mitlp_opt.core.control import Control
from mitlp_opt.research.baselines.affinity import (
    affinity_graph,
    describe,
    find_venues,
    harmonic,
    learn_scales,
)
from mitlp_opt.research.baselines.registry import BASELINES
from tests.research.baselines.cases import evidence_of, positions


@pytest.mark.parametrize(("size", "known"), [(2, 1), (9, 4), (150, 25)])
def test_the_sparse_field_equals_a_dense_one(size, known):
    rng = np.random.default_rng(size)
    features, labels = rng.normal(size=(size, 3)), rng.uniform(0, 5, known)
    gaps = ((features[:, None] - features) ** 2).mean(2)
    joined = np.zeros((size, size), bool)
    for i in range(size):
        joined[i, np.argsort(gaps[i])[:10]] = joined[i, np.argsort(gaps[i, :known])[:10]] = True
    weights = np.exp(-gaps) * (joined | joined.T) * (1 - np.eye(size))
    laplacian = np.diag(weights.sum(1) + 0.3) - weights
    dense = np.linalg.solve(laplacian[known:, known:], weights[known:, :known] @ labels)
    graph = affinity_graph(features, known, Control())
    assert graph.toarray() == pytest.approx(weights)
    assert harmonic(graph, labels, 0.3, Control()) == pytest.approx(dense, abs=1e-7)


def test_the_feature_that_explains_popularity_weighs_most():
    features = np.random.default_rng(0).normal(size=(120, 5))
    scales = learn_scales(features, np.sin(2 * features[:, 3]), Control())
    assert scales[3] > 3 * np.delete(scales, 3).max()


def test_features_are_as_worked_out_by_hand_and_leave_the_venue_itself_out():
    places = [(0, 0, "cafe"), (10, 0, "bar"), (0, 90, "gym"), (2000, 0, "bar")]
    evidence = evidence_of(places, [(0, venue, 9) for venue in (3, 1, 2, 0, 1, 0)] + [(1, 2, 9)])
    city = evidence.data.content
    venues = find_venues(city.facilities, evidence.log)
    cafe = city.category_keys.index("cafe")
    known = np.flatnonzero(venues.category == cafe)
    own, beside = describe(venues, known, np.array([[0.0, 10]]), cafe, 200)
    quality = math.asinh(math.log(2 / 2) + math.log(2 / 1.5))
    onward = 2 / 3 + 2 / 2
    expected = [*np.log([3, 2]), 0, quality, *np.log1p([4, 1, 2, onward])]
    assert own == pytest.approx(expected)
    assert beside[[2, 4, 5, 6]] == pytest.approx([1 / 3, *np.log1p([6, 4, 1])])


def test_check_ins_need_no_table_of_facilities():
    log = evidence_of([(0, 0, "cafe"), (0, 0, "bar")], [(0, 0, 9), (0, 1, 9), (1, 0, 9)]).log
    none = Facilities(np.empty((0, 2)), np.empty(0, np.int32), np.empty(0, object))
    venues = find_venues(none, log)
    assert sorted(venues.checkins) == [1, 2] and venues.moves.sum() == 1


@pytest.mark.parametrize(("thriving", "expected"), [("bar", (2500, 500)), ("gym", (2500, 2500))])
def test_a_place_like_those_of_the_popular_facilities_beats_one_like_the_others(thriving, expected):
    facilities, checkins = [], []
    for kind, y, company in ("bar", 500, 3), ("gym", 2500, 1):
        for x in range(100, 2600, 600):
            facilities += [(x, y, kind)] * company
            if x < 2500:
                checkins += [(x, len(facilities), 9)] * (30 if kind == thriving else 1)
                facilities.append((x, y, "cafe"))
    evidence = evidence_of(facilities, checkins)
    ranked = positions(evidence, BASELINES["api"](evidence, 10, 0, Control(), radius=50))
    vacant = [place for place in ranked if place[0] == 2500]
    assert len(vacant) == 2 and vacant[0] == expected
