import math

import numpy as np
import pandas as pd
import pytest

from mitlp_opt.core.arrays import offsets
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.demand.paper import source
from mitlp_opt.demand.paper.people import draw_stays
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.store import ColumnStore, stream_columns
from tests.support.problems import matrix_of
from tests.support.utilities import PlainModel, instance_of, random_city

FIGURE_1 = [
    [-0.360593, -0.469893, 1.000000, -0.127910, -0.401740, -0.427697],
    [0.888889, -0.203704, 0.944444, 0.888889, -0.180830, -0.395910],
    [-0.466229, 0.944444, -0.435359, -0.432175, -0.353368, -0.385990],
    [-0.444628, 0.833333, -0.398698, -0.395513, 0.944444, -0.353979],
]


def problem_of(instance):
    return build_problem(instance.data, Query("VCS", 1), Control())


def test_figure_1_has_the_documented_utilities(fig1):
    assert matrix_of(problem_of(fig1)) - 1 == pytest.approx(np.array(FIGURE_1), abs=5e-7)


@pytest.mark.parametrize("seed", range(120))
def test_utilities_equal_the_plain_model_on_directed_graphs(seed):
    city = random_city(seed)
    problem = problem_of(instance_of(city))
    utilities = 2 * matrix_of(problem) - 1
    found = {
        (problem.site_ids[i], problem.customer_ids[j]): utilities[i, j]
        for i, j in np.argwhere(~np.isnan(utilities))
    }
    assert found == pytest.approx(PlainModel(city).utilities(), abs=1e-9)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("most", [None, 1, 3])
def test_the_outline_floor_and_near_sites_hold_for_the_whole_columns(seed, most):
    problem = problem_of(instance_of(random_city(seed)))
    values = matrix_of(problem)
    known, rest = problem.source.outline(Control())
    if most:
        whole, (known, rest) = known, problem.source.short_outline(np.full(14, most), Control())
        for site in range(14):
            short, full = (sorted(each.column(site)[1])[::-1] for each in (known, whole))
            assert short == (full if len(full) <= most else full[: min(most, len(short))])
    assert np.nanmin(values) >= problem.source.floor
    for site, row in enumerate(values):
        customers, shown = known.column(site)
        assert shown.tolist() == row[customers].tolist()
        assert not (np.delete(row, customers) > rest[site]).any()
    for customer, column in enumerate(values.T):
        near = problem.source.sites_near(np.array([customer], np.int32))
        assert set(np.flatnonzero(~np.isnan(column))) <= set(near)


@pytest.mark.parametrize("seed", range(40))
def test_single_pairs_have_the_very_values_of_whole_columns(seed):
    problem, rng = problem_of(instance_of(random_city(seed))), np.random.default_rng(seed)
    values, pairs = matrix_of(problem), problem.source.pair_source()
    sites = rng.integers(0, len(values), 30).astype(np.int32)
    lengths = rng.integers(0, values.shape[1], 30)
    customers = rng.integers(0, values.shape[1], lengths.sum()).astype(np.int32)
    found = pairs.pair_values(sites, offsets(lengths), customers)
    np.testing.assert_equal(found, values[np.repeat(sites, lengths), customers])
    for group in np.split(sites, [1, 2, 5]):
        near = pairs.customers_near(group).tolist()
        assert near == sorted({*near, *np.flatnonzero(~np.isnan(values[group]).all(axis=0))})


def test_threads_and_small_buffers_give_the_same_columns(monkeypatch):
    instance = instance_of(random_city(3, nodes=90, customers=40))
    whole = problem_of(instance).values(np.arange(90, dtype=np.int32))
    monkeypatch.setattr(source, "_SPARE_PAIRS", 0)
    with Control(threads=3) as control:
        parts = list(stream_columns(problem_of(instance), np.arange(90, dtype=np.int32), control))
    assert np.concatenate([part.value for _, part in parts]).tolist() == whole.value.tolist()


@pytest.mark.parametrize("seed", range(20))
def test_details_give_every_pairs_stop_as_the_plain_model_does(seed, monkeypatch):
    monkeypatch.setattr(source, "_SPARE_PAIRS", 10 * (seed % 4))
    city = random_city(seed)
    problem, model = problem_of(instance_of(city)), PlainModel(city)
    sites = np.arange(len(problem.site_ids), dtype=np.int32)
    columns, utility, stops = problem.source.details(sites)
    np.testing.assert_equal(tuple(columns), tuple(problem.values(sites)))
    names = np.repeat(problem.site_ids, columns.lengths), problem.customer_ids[columns.customer]
    utilities = model.utilities()
    for pair, (site, customer) in enumerate(zip(*names, strict=True)):
        visit = model.best_visit(site, customer)
        detour, time = (0, visit[1]) if visit else model.least_detour(site, customer)
        late = (stops.arrival[pair] - time + 720) % 1440 - 720
        found = utility[pair], stops.travel[pair], late, stops.stay[pair]
        expected = utilities[site, customer], detour, 0, city["people"][customer]["stay"]
        assert found == pytest.approx(expected, abs=1e-5)


def test_a_store_that_forgets_keeps_what_it_is_told_and_spares_the_outline():
    problem = problem_of(instance_of(random_city(5)))
    outline = problem.source.outline(Control())
    before = outline.columns.value.copy()
    store = ColumnStore(problem, Control())
    store.complete(np.arange(14, dtype=np.int32))
    store.forget(np.array([4], np.int32))
    kept = problem.values(np.array([4], np.int32))
    assert store.columns.column(4)[1].tolist() == kept.value.tolist()
    assert np.delete(store.rest, 4).tolist() == np.delete(outline.rest, 4).tolist()
    assert store.columns.column(2)[1].tolist() == outline.columns.column(2)[1].tolist()
    assert outline.columns.value.tolist() == before.tolist()


def test_rivals_count_by_brand_and_fade_with_distance():
    city = random_city(0)
    city["model"]["brand_weights"] = {"Friendly": 2}
    rivals = [(0, 0, "VCS", None), (0, 500, "vcs ", "friendly"), (0, 0, "LFR", None)]
    facilities = pd.DataFrame(rivals, columns=["x", "y", "category", "brand"])
    problem = problem_of(instance_of(city, facilities=facilities))
    expected = [
        sum(nu * max(0, 1 - math.dist(xy, at) / 1000) for nu, at in [(-1, (0, 0)), (2, (0, 500))])
        for xy in problem.xy
    ]
    assert expected[0] == 0 and expected[1] != 0
    assert problem.bonus == pytest.approx(0.5 * np.array(expected))


def test_stays_are_normal_and_depend_only_on_seed_category_and_id():
    ids = np.array([str(i) for i in range(20_000)], object)
    chargers = Category("VCS", 50, 117, 23)
    stays = draw_stays(ids, chargers, 0)
    assert (stays.mean(), stays.std()) == pytest.approx((117, 23), abs=0.5)
    assert draw_stays(ids[::-1][:5], chargers, 0).tolist() == stays[::-1][:5].tolist()
    assert not np.isin(draw_stays(ids[:5], chargers, 1), stays[:5]).any()
    assert not np.isin(draw_stays(ids[:5], Category("bar", 50, 117, 23), 0), stays[:5]).any()
    assert draw_stays(ids, Category("kiosk", 5, 2, 10), 0).min() == 1
