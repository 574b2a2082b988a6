"""Covers with floors: the relaxation, the annealing and the whole search, against references."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.methods import floors
from mitlp_opt.methods.covering import max_cover
from mitlp_opt.methods.covering.cover import Cover, RowFloors, reduced
from mitlp_opt.methods.covering.local_search import Fairness, anneal_fairly
from mitlp_opt.methods.covering.relaxation import Relaxation

SITES, ROWS, SLOTS = 14, 70, 4


def make_cover(seed):
    """Groups are strips of a square, and those on the right have few people."""
    random = np.random.default_rng(seed)
    homes, places = random.random((ROWS, 2)), random.random((SITES, 2))
    homes = homes[np.argsort(homes[:, 0])]
    reach = np.linalg.norm(places[:, None] - homes, axis=2) < 0.27
    group = (4 * homes[:, 0]).astype(np.int32)
    weight = random.integers(1, 6, ROWS) * (5.0 - group) ** 2
    share = random.choice([3, 4, 5, 6]) / 8
    needed = np.ceil(share * np.bincount(group, weight))
    sites, row = np.arange(SITES, dtype=np.int32), np.nonzero(reach)[1].astype(np.int32)
    return Cover.of(sites, weight, reach.sum(axis=1), row, RowFloors(group, needed)), reach, share


def covered(cover, reach, sites):
    """The weight, or None if a floor is missed."""
    weight = cover.weight * reach[list(sites)].any(axis=0)
    is_fair = (np.bincount(cover.floors.group, weight) >= cover.floors.needed).all()
    return weight.sum() if is_fair else None


def best_of(cover, reach, size, fixed=()):
    choices = combinations(range(len(fixed), SITES), size)
    return max(filter(None, (covered(cover, reach, (*fixed, *it)) for it in choices)), default=None)


@pytest.mark.seeds(range(10))
def test_the_relaxation_reaches_the_linear_program_from_above(seed):
    cover, reach, _ = make_cover(seed)
    members = np.eye(4)[:, cover.floors.group] * cover.weight
    rows = np.block(
        [
            [-1.0 * reach.T, np.eye(ROWS)],
            [np.zeros((4, SITES)), -members],
            [np.ones(SITES), np.zeros(ROWS)],
        ]
    )
    limits = [*np.zeros(ROWS), *-cover.floors.needed, SLOTS]
    best = linprog([*np.zeros(SITES), *-cover.weight], rows, limits, bounds=(0, 1)).fun
    smaller = reduced(cover, Control(), needs_every_row=False, has_rules=False)
    relaxation = Relaxation(smaller, SLOTS)
    for _ in range(100):
        relaxation.improve(Control())
    if best is None:
        assert relaxation.bound < cover.floors.needed.sum()
    else:
        assert -best - 1e-6 <= relaxation.bound <= -best * 1.001


@pytest.mark.seeds(range(10))
def test_annealing_keeps_true_accounts_and_finds_the_best_fair_columns(seed):
    cover, reach, _ = make_cover(seed)
    first = np.arange(SLOTS, dtype=np.int32)
    (opening, fair), best = Fairness.of(cover, first, seed), first.copy()
    gain = anneal_fairly(opening, fair, np.geomspace(100, 5, 20_000), best, -np.inf)
    assert (opening.times == reach[fair.chosen].sum(axis=0)).all()
    assert (fair.surplus == cover.floors.surplus(cover.weight * (opening.times > 0))).all()
    if (most := best_of(cover, reach, SLOTS)) is None:
        assert gain == -np.inf
    else:
        assert covered(cover, reach, best) == most == gain + cover.weight @ reach[first].any(axis=0)


def without_annealing(search, cover, *_):
    yield
    return cover.sites[:0]


@pytest.mark.seeds(range(8))
@pytest.mark.parametrize("way", ["annealed", "by the program alone", "reweighted"])
def test_the_searches_for_large_problems_agree_with_enumeration(way, seed, monkeypatch):
    monkeypatch.setattr(floors if way == "reweighted" else max_cover, "_FEW_PAIRS", 0)
    if way == "by the program alone":
        monkeypatch.setattr(max_cover._Search, "_anneal", without_annealing)
    cover, reach, share = make_cover(seed)
    fixed, (site, customer) = (0,) * (seed % 2), np.nonzero(reach)
    town = mo.Instance(
        travel=pd.DataFrame({"site": site, "customer": customer, "minutes": 1}),
        sites=pd.DataFrame({"id": range(SITES), "existing": np.arange(SITES) < len(fixed)}),
        customers=pd.DataFrame(
            {"id": range(ROWS), "count": cover.weight, "strip": cover.floors.group}
        ),
    )
    asked = {"within": 1, "by": "strip", "floor": share, "threads": 1}
    result, best = (
        mo.solve(town, SLOTS, goal="coverage", **asked),
        best_of(cover, reach, SLOTS, fixed),
    )
    assert (result.status, result.objective) == ("optimal" if best else "infeasible", best)
    enough = 0.7 * cover.weight.sum()
    sizes = (it for it in range(SITES) if (best_of(cover, reach, it, fixed) or 0) >= enough)
    fewest = next(sizes) if (covered(cover, reach, range(SITES)) or 0) >= enough else None
    result = mo.solve(town, goal="fewest", target=0.7, **asked)
    assert (result.status, result.objective) == ("optimal" if fewest else "infeasible", fewest)
