"""The search by position, against plain tables of distances and against enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array, eye, hstack
from scipy.spatial.distance import cdist

import mitlp_opt as mo
from mitlp_opt.core.boxes import Points, tree_order
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.spatial import method, plans, rows, swaps
from mitlp_opt.methods.spatial.plans import recombined
from mitlp_opt.methods.spatial.pricing import price_sites
from mitlp_opt.methods.spatial.regions import Regions
from mitlp_opt.methods.spatial.relaxation import Descent
from mitlp_opt.methods.spatial.space import Space, Tariff, space_of
from mitlp_opt.methods.spatial.swaps import Siting

CONTROL = Control(threads=1)
TARIFFS = [
    Tariff(1.0, 0.0, np.inf, 0.0),
    Tariff(1.0, 0.0, np.inf, 1.0),
    Tariff(0.0, 0.0, 170.0, 0.0),
    Tariff(1 / 300, 0.0, 300.0, 0.0),
    Tariff(2.0, 1 / 3000, np.inf, 0.0),
]


def made_space(seed, sites, homes, k):
    """With its table of costs, site by customer. Some points coincide."""
    random, tariff = np.random.default_rng(seed), TARIFFS[seed % len(TARIFFS)]

    def points(size):
        place = random.integers(0, 1000, (size, 3)) * [1.0, 1.0, 0.2 * bool(tariff.bend)]
        place[: size // 20] = place[size // 20 : size // 20 * 2]
        return Points.of(place[tree_order(place)])

    at, homes = points(sites), points(homes)
    chord, size = cdist(at.place, homes.place), len(homes.place)
    cost = tariff.slope * (np.arcsin(chord * tariff.bend) / tariff.bend if tariff.bend else chord)
    cost = np.where(chord <= tariff.longest, np.floor(cost) if tariff.rounding else cost, np.inf)
    top = 1.0 if tariff.longest < np.inf else 4000.0
    cap = np.where((random.random(size) < 0.2) & (top > 1), 100.0, top)
    return Space(at, homes, random.integers(1, 9, size) * 1.0, cap, tariff, k), cost, random


def cost_of(space, cost, sites):
    return space.weight @ np.minimum(space.cap, cost[sites].min(axis=0))


def some(random, space, number):
    return np.sort(random.permutation(len(space.sites.place))[:number]).astype(np.int32)


@pytest.mark.seeds(range(10))
def test_worths_are_exact_or_a_little_high(seed):
    space, cost, random = made_space(seed, 70, 20_000, 3)
    price = np.minimum(space.cap.max(), 1.2 * cost[some(random, space, 3)].min(axis=0) + 0.5)
    price[space.homes.place[:, 0] < 100] = 0
    plain = (price - cost).clip(0) @ space.weight
    assert price_sites(space, price, 0.0, CONTROL).worth == pytest.approx(plain, rel=1e-10)
    rough = price_sites(space, price, 0.06, CONTROL).worth
    assert (rough >= plain * (1 - 1e-12)).all()
    assert (rough <= plain + 0.06 * plain.max()).all()
    if space.tariff.slope and not space.tariff.rounding:
        assert (rough > plain * (1 + 1e-6)).any()


def test_a_box_counts_though_its_centre_is_out_of_reach():
    homes = Points.of(np.outer(np.linspace(295, 310, 16), [1.0, 0, 0]))
    space = Space(Points.of(np.zeros((1, 3))), homes, np.ones(16), np.ones(16), TARIFFS[3], 1)
    plain = (1 - homes.place[:, 0] / 300).clip(0).sum()
    assert price_sites(space, space.cap, 0.02, CONTROL).worth[0] >= plain > 0


@pytest.mark.seeds(range(10))
def test_rows_hold_the_cheap_sites_in_order(seed, monkeypatch):
    monkeypatch.setattr(rows, "_CUSTOMERS_A_CHUNK", 64)
    space, cost, random = made_space(seed, 200, 150, 3)
    sites, limit = some(random, space, 120), space.cap * random.random(150) / 3
    table = rows.Rows.joined(rows.near_rows(space, sites, limit, CONTROL))
    for customer, (begin, end) in enumerate(itertools.pairwise(table.start)):
        plain, listed = cost[sites, customer], table.site[begin:end]
        assert sorted(listed) == np.flatnonzero(plain < limit[customer]).tolist()
        assert (np.diff(table.cost[begin:end]) >= 0).all()
        assert (table.cost[begin:end] <= plain[listed] * (1 + 1e-14)).all()
        assert table.cost[begin:end] == pytest.approx(plain[listed], rel=3e-7)


@pytest.mark.seeds(range(20))
def test_swaps_keep_their_books_and_end_where_none_pays(seed):
    space, cost, random = made_space(seed, 90, 300, 1 + seed % 12)
    everywhere, siting = np.arange(90, dtype=np.int32), Siting(space, some(random, space, 8))
    siting.improve(everywhere, CONTROL, rent=siting.cost / 30)
    siting.resize(everywhere)
    for _ in range(4):
        siting.settle(everywhere, CONTROL)
    sites = siting.sites
    assert len(sites) == space.k
    two = np.sort(np.vstack([cost[sites].clip(None, space.cap), space.cap]), axis=0)[:2]
    assert pytest.approx(two) == siting.state.cost.T
    for out, site in itertools.product(range(space.k), everywhere):
        swapped = np.append(np.delete(sites, out), site)
        assert cost_of(space, cost, swapped) >= siting.cost * (1 - 1e-9)


@pytest.mark.seeds(range(10))
def test_recombining_takes_the_better_half_of_each_plan(seed):
    space, cost, random = made_space(seed, 400, 600, 60)
    good = Siting(space, some(random, space, 60))
    good.settle(np.arange(400, dtype=np.int32), CONTROL)
    by_x = good.sites[np.argsort(space.sites.place[good.sites, 0])]
    apart = cdist(space.sites.place, space.sites.place)
    apart[:, good.sites] = np.inf
    one, other = (
        Siting(space, np.union1d(np.delete(by_x, at), apart[by_x[at]].argmin()).astype(np.int32))
        for at in (0, -1)
    )
    sites = recombined(space, one, other)
    sites = one.sites if sites is None else sites
    assert len(sites) == 60
    assert cost_of(space, cost, sites) == pytest.approx(good.cost)


@pytest.mark.seeds(range(5))
def test_a_dive_that_sheds_its_decided_parts_is_about_as_good(seed, monkeypatch):
    space, _, random = made_space(seed, 1200, 1200, 50)
    space = space._replace(tariff=space.tariff._replace(longest=space.tariff.longest * 0.45))
    first, everywhere = Siting(space, some(random, space, 50)), np.arange(1200, dtype=np.int32)
    first.settle(everywhere, CONTROL)
    descent, costs = Descent(space, first, CONTROL), []
    for _ in range(6):
        descent.price(0.0)
        descent.step(60)
    for fewest in (np.inf, 0):
        monkeypatch.setattr(plans, "_FEWEST_TO_SHRINK", fewest)
        dived = Siting(space, plans.dive(space, descent, 16, random, 0.0))
        dived.resize(everywhere)
        costs.append(dived.cost)
    assert costs[1] <= costs[0] + 0.005 * min(space.weight @ space.cap, 10 * costs[0])
    assert len(descent.mean.price) == 1200


def least_by_mip(space, cost):
    sites, homes = cost.shape
    saving = (space.cap - cost).clip(0) * space.weight
    site, home = np.nonzero(saving)
    pairs, ones = np.arange(len(site)), np.ones(len(site))
    served = hstack(
        [coo_array((homes, sites)), coo_array((ones, (home, pairs)), (homes, len(site)))]
    )
    opened = hstack([coo_array((-ones, (pairs, site)), (len(site), sites)), eye(len(site))])
    is_site = np.append(np.ones(sites), 0 * ones)
    limits = [LinearConstraint(served, ub=1), LinearConstraint(opened, ub=0)]
    found = milp(
        np.append(np.zeros(sites), -saving[site, home]),
        constraints=[*limits, LinearConstraint(is_site, ub=space.k)],
        integrality=is_site,
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 1e-9},
    )
    return space.weight @ space.cap + found.fun


def bounds_by_regions(seed, gap=0.0):
    """From a poor plan, so that nothing but the bound's own truth keeps it below the optimum."""
    space, cost, random = made_space(seed, 90, 90, 14)
    space = space._replace(
        weight=np.ones(90), cap=space.cap.clip(None, 230 * space.tariff.slope or 1)
    )
    poor = Siting(space, some(random, space, 14))
    descent = Descent(space, poor, CONTROL)
    for _ in range(12):
        descent.price(0.0)
        descent.step(100)
    linear = descent.price(0.0).bound(space, descent.mean.price)
    sites, limit = np.arange(90, dtype=np.int32), space.cap
    regions = Regions(space, descent, sites, limit, poor, 5 + 5 * (seed % 3), random, CONTROL)
    return linear, max([linear, *regions.search(3e7, gap * linear)]), least_by_mip(space, cost)


@pytest.mark.seeds(range(25))
def test_regions_never_bound_above_the_optimum(seed):
    linear, by_regions, least = bounds_by_regions(seed)
    assert least * 0.9 - 1 <= linear <= by_regions <= least * (1 + 1e-9) + 1e-9


@pytest.mark.seeds(range(5))
def test_what_regions_leave_unsearched_stays_in_the_bound(seed):
    _, by_regions, least = bounds_by_regions(seed, gap=15.0)
    assert by_regions <= least * (1 + 1e-9) + 1e-9


def test_regions_need_no_sites_that_share_customers():
    space, _, random = made_space(2, 40, 40, 5)
    space = space._replace(tariff=Tariff(0.0, 0.0, 1e-3, 0.0), homes=space.sites)
    plan = Siting(space, np.arange(0, 40, 8, dtype=np.int32))
    descent, sites = Descent(space, plan, CONTROL), np.arange(40, dtype=np.int32)
    regions = Regions(space, descent, sites, space.cap, plan, 2, random, CONTROL)
    assert max(regions.search(1e7, 0.0)) <= plan.cost


def test_regions_raise_the_bound_above_the_linear_one():
    found = (bounds_by_regions(seed) for seed in range(25))
    assert any(
        raised - linear > (least - linear) / 2 > 1e-4 * least for linear, raised, least in found
    )


@pytest.fixture
def at_any_size(monkeypatch):
    """Counts the runs that work on positions."""
    monkeypatch.setattr(method, "_FEWEST_PAIRS", 0)
    monkeypatch.setattr(method, "_FEWEST_SITES", 0)
    runs, plan = [], method._plan
    monkeypatch.setattr(method, "_plan", lambda *given: runs.append(1) or plan(*given))
    return runs


def village_tables(random, sites, homes):
    """On the plane, or across the 180th meridian."""
    on_globe = random.random() < 0.5

    def table(size, prefix):
        xy = random.integers(0, 40, (size, 2)) * 250.0
        columns = {"x": xy[:, 0], "y": xy[:, 1]}
        if on_globe:
            columns = {"lon": (xy[:, 0] / 1e5 + 359.95) % 360 - 180, "lat": xy[:, 1] / 1e5 - 17}
        return pd.DataFrame({"id": [f"{prefix}{i}" for i in range(size)], **columns})

    points = table(homes, "p").assign(count=random.integers(0, 50, homes) + (np.arange(homes) < 1))
    return points, table(sites, "s"), table(2, "f") if random.random() < 0.5 else None


def metres_between(one, other):
    if "x" in one:
        return cdist(one[["x", "y"]], other[["x", "y"]])
    (lon, lat), (lon2, lat2) = (np.radians(it[["lon", "lat"]].to_numpy().T) for it in (one, other))
    across = np.outer(np.cos(lat), np.cos(lat2)) * np.sin((lon[:, None] - lon2) / 2) ** 2
    return 2 * 6_371_008.8 * np.arcsin(np.sqrt(np.sin((lat[:, None] - lat2) / 2) ** 2 + across))


@pytest.mark.seeds(range(60))
def test_it_agrees_with_enumeration(seed, at_any_size):
    random = np.random.default_rng(seed)
    points, sites, facilities = village_tables(random, 13, 40)
    k, within = int(random.integers(1, 7)), float(random.choice([1250, 2500, 6000]))
    goal, value = [
        ({"goal": "median"}, lambda metres: -metres),
        ({"goal": "coverage", "within": within}, lambda metres: metres <= within + 1e-6),
        (
            {"goal": "coverage", "within": within, "decay": "linear"},
            lambda metres: (1 - metres / within).clip(0),
        ),
    ][seed % 3]
    require, exclude = [0][: seed % 4 == 0], [1, 2][: seed % 5]
    metres = metres_between(pd.concat([sites, facilities]), points)
    best = max(
        points["count"] @ value(metres[[*chosen, *range(13, len(metres))]].min(axis=0))
        for chosen in itertools.combinations(range(13), k)
        if set(require) <= set(chosen) and not set(exclude) & set(chosen)
    )
    instance = mo.load(points, candidates=sites, facilities=facilities)
    keys = {"require": [f"s{i}" for i in require], "exclude": [f"s{i}" for i in exclude], **goal}
    result = mo.solve(instance, **{"max_k" if seed % 7 == 3 else "k": k}, **keys, threads=1)
    assert at_any_size or (require and k == 1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(abs(best))
    rough = mo.solve(instance, k=k, **keys, method="local-search", threads=1)
    assert rough.bound is None
    assert rough.objective == pytest.approx(abs(best), rel=0.1)


def test_a_tsplib_file_is_proved_as_the_general_search_proves_it(tmp_path, request):
    xy = np.random.default_rng(3).integers(0, 300, (400, 2))
    header = "NAME : made\nDIMENSION : 400\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n"
    path = tmp_path / "made.tsp"
    path.write_text(header + "".join(f"{i} {x} {y}\n" for i, (x, y) in enumerate(xy, 1)))
    general = [mo.solve(path, k=k).objective for k in (3, 40, 250)]
    runs = request.getfixturevalue("at_any_size")
    results = [mo.solve(path, k=k) for k in (3, 40, 250)]
    assert len(runs) == 3
    assert [(it.objective, it.status) for it in results] == [(it, "optimal") for it in general]


def test_threads_change_nothing(at_any_size, monkeypatch):
    monkeypatch.setattr(rows, "_CUSTOMERS_A_CHUNK", 256)
    points = village_tables(np.random.default_rng(1), 1, 900)[0]
    one, two = (mo.solve(points, goal="median", k=60, gap=1e-3, threads=it) for it in (1, 2))
    assert (one.objective, one.bound) == (two.objective, two.bound)
    assert one.gap <= 1e-3


@pytest.mark.parametrize("k", [1, 2])
def test_the_whole_globe_is_proved(k, at_any_size):
    lon, lat = np.random.default_rng(k).uniform([-180, -60], [180, 60], (150, 2)).T
    points = pd.DataFrame({"lon": lon, "lat": lat})
    metres = metres_between(points, points)
    least = np.minimum(metres[:, None], metres if k == 2 else np.inf).sum(axis=2).min()
    result = mo.solve(mo.load(points, crs="EPSG:4326"), goal="median", k=k, threads=1)
    assert at_any_size
    assert (result.status, result.objective) == ("optimal", pytest.approx(least))


@pytest.mark.parametrize("k", [3, 12, 20])
def test_points_at_one_position_become_one(k, at_any_size, monkeypatch):
    few = village_tables(np.random.default_rng(2), 1, 12)[0].drop(columns="id")
    general = mo.solve(few, goal="median", k=min(k, 12), method="mip").objective
    made = []
    monkeypatch.setattr(
        "mitlp_opt.methods.spatial.space.space_of", lambda it: made.append(space_of(it)) or made[-1]
    )
    result = mo.solve(pd.concat([few] * 50, ignore_index=True), goal="median", k=k)
    assert (result.status, result.objective) == ("optimal", pytest.approx(50 * general))
    assert len(result.sites) == k
    space, sites, _ = made[0]
    assert (len(sites), len(space.weight)) == (max(k, 12), 12)


@pytest.mark.parametrize("max_k", [60, 200])
def test_max_k_opens_only_sites_that_would_be_missed(max_k, at_any_size):
    points = village_tables(np.random.default_rng(2), 1, 200)[0].query("count > 0")
    result = mo.solve(points, goal="coverage", within=3010, max_k=max_k)
    assert (result.status, result.objective) == ("optimal", points["count"].sum())
    covers = metres_between(points[points["id"].isin(result.sites["id"])], points) <= 3010
    assert at_any_size
    assert covers[:, covers.sum(axis=0) == 1].any(axis=1).all()


def test_swaps_end_soon_after_a_stop_however_wide_the_reach(monkeypatch):
    space, _, random = made_space(2, 3000, 50, 1000)
    control, tried = Control(threads=1), []
    monkeypatch.setattr(
        swaps, "_improve", lambda *given: control.stop.set() or tried.extend(given[2]) or 0
    )
    with pytest.raises(Stopped):
        Siting(space, some(random, space, 1000)).improve(some(random, space, 3000), control)
    assert len(tried) == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "keys",
    [
        {"goal": "median", "k": 4},
        {"goal": "cost", "travel_cost": 0},
        {"goal": "coverage", "within": 900, "max_k": 2, "existing": False, "exclude": "every"},
    ],
)
def test_odd_queries_get_the_general_answer(keys, request):
    points, sites, _ = village_tables(np.random.default_rng(4), 20, 60)
    points, new, old = points.assign(count=points["count"] / 7.3), sites[2:], sites[:2]
    instance = mo.load(points, candidates=new.assign(cost=0), facilities=old)
    keys = keys | {"exclude": list(new["id"]) if "exclude" in keys else None}
    general = mo.solve(instance, **keys)
    request.getfixturevalue("at_any_size")
    result = mo.solve(instance, **keys)
    assert (result.status, len(result.sites)) == ("optimal", len(general.sites))
    assert result.objective == pytest.approx(general.objective)
