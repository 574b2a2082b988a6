"""Straight lines, held against matrices that pyproj measures."""

import itertools
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.query import Query
from mitlp_opt.methods import reduction
from mitlp_opt.methods.assignment.pairs import two_best
from mitlp_opt.results.layers import make_layers

ROOT = Path(__file__).parents[2]
VILLAGES = ROOT / "instances" / "villages.csv"
SPHERE, EARTH = pyproj.Geod(a=6_371_008.8, f=0), pyproj.Geod(ellps="WGS84")
SPHERES_ERROR = 0.0057  # north to south at the equator, where it is greatest
CENTRES = [(33, -13), (180, -17), (-179.9, 65), (0, 0), (20, 90), (100, 45)]
RADII = [300, 2e4, 5e5, 4e6, 2e7]  # from a block to the whole Earth


def scattered(random, size, centre, radius, prefix):
    start = np.tile(centre, (size, 1)).T
    lon, lat, _ = SPHERE.fwd(*start, random.uniform(0, 360, size), radius * random.random(size))
    return pd.DataFrame({"id": [f"{prefix}{i:04}" for i in range(size)], "lon": lon, "lat": lat})


def metres(sites, points, surface=SPHERE):
    ends = np.broadcast_arrays(
        *(sites[it].to_numpy()[:, None] for it in ("lon", "lat")), points.lon, points.lat
    )
    return surface.inv(*(np.array(it) for it in ends))[2]


def region(seed, points, sites):
    random = np.random.default_rng(seed)
    centre, radius = CENTRES[seed % len(CENTRES)], RADII[seed % len(RADII)]
    people = scattered(random, points, centre, radius, "p")
    people["count"] = random.integers(1, 9, points)
    return random, radius, people, scattered(random, sites, centre, radius, "s")


def as_matrix(people, sites, scale, /, **more):
    pairs = itertools.product(sites.id, people.id)
    travel = pd.DataFrame(pairs, columns=["site", "customer"])
    travel["travel"] = scale * metres(sites, people).ravel()
    return mo.Instance(travel=travel, customers=people, no_route="none", **more)


def close_to(figure):
    return None if figure is None else pytest.approx(figure, rel=3e-6)


def dense(columns, customers):
    table = np.full((len(columns.start), customers), np.nan)
    for site in range(len(table)):
        table[site, columns.column(site)[0]] = columns.column(site)[1]
    return table


@pytest.mark.seeds(range(30))
def test_nearest_sites_and_single_pairs_are_those_of_the_columns(seed):
    random, radius, people, sites = region(seed, 1 + seed * 37 % 300, 1 + seed * 53 % 200)
    twins = sites.assign(id=sites.id + "b")  # which tie
    within = radius * random.uniform(0.05, 0.5) if seed % 4 else None
    data = mo.Instance(points=people, sites=pd.concat([sites, twins]), crs=4326).data
    source = build_problem(data, Query(goal="median", k=1, within=within), Control()).source
    chosen = random.permutation(2 * len(sites)).astype(np.int32)[: 1 + 3 * len(sites) // 2]
    table = dense(source.values(chosen), len(people))
    best = chosen[np.nan_to_num(table, nan=-np.inf).argmax(0)]
    assert (source.nearest(chosen) == np.where(np.isnan(table).all(0), -1, best)).all()
    site, customer = np.indices(table.shape, np.int32).reshape(2, -1)
    assert np.array_equal(source.pairs(chosen[site], customer)[0], table.ravel(), equal_nan=True)


@pytest.mark.seeds(range(5))
def test_the_two_best_of_many_sites_are_those_of_the_columns(seed):
    random, _, people, sites = region(seed, 200, 400)
    data = mo.Instance(points=people, sites=sites.assign(cost=1), crs=4326).data
    problem = build_problem(data, Query(goal="cost", travel_cost=0.37), Control())
    chosen = random.permutation(400).astype(np.int32)[:300]
    table, best = dense(problem.values(chosen), 200), two_best(problem, chosen, Control())
    assert (best.slot == np.argsort(-table, axis=0, kind="stable")[:2]).all()
    assert (best.value == -np.sort(-table, axis=0)[:2]).all()
    assert best.pairs == table.size


@pytest.mark.seeds(range(210))
def test_columns_are_those_of_pyproj(seed):
    random, radius, people, sites = region(seed, 1 + seed * 37 % 300, 7)
    within = radius * random.uniform(0.1, 1.5) if seed % 4 else None
    data = mo.Instance(points=people, sites=sites, crs=4326).data
    source = build_problem(data, Query(goal="median", k=1, within=within), Control()).source
    every, exact = np.arange(7, dtype=np.int32), metres(sites, people)
    expected = np.where(exact <= (within or np.inf), exact, np.nan)
    found = -dense(source.values(every), len(people))
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-4)
    assert source.floor <= -np.nanmax(found, initial=0)
    errors = np.abs(found / metres(sites, people, EARTH) - 1)
    assert np.nanmax(errors, initial=0) < SPHERES_ERROR

    some = np.flatnonzero(random.random(len(people)) < 0.2).astype(np.int32)
    assert list(source.sites_near(some)) == list(every[np.isfinite(expected[:, some]).any(1)])
    caps = radius * random.random(len(some))
    capped = -dense(source.among(some, -caps, Control()).values(every), len(some))
    kept = np.where(exact[:, some] <= caps, expected[:, some], np.nan)
    np.testing.assert_allclose(capped, kept, rtol=1e-9, atol=1e-4)


@pytest.mark.seeds(range(42))
def test_every_goal_and_allocation_has_the_optimum_of_the_matrix(seed):
    random, radius, people, sites = region(seed, 14, 8)
    scale, model = 1.3, {}
    if seed % 4 in (1, 2):
        sites["capacity"] = random.integers(20, 50, len(sites))
    if seed % 4 == 2:
        people["date"] = random.choice(["2026-03-02", "2026-03-03"], len(people))
    if seed % 4 > 1:
        people["depart"] = [f"08:{it:02}" for it in random.integers(0, 60, len(people))]
    if seed % 4 == 3:
        model = {"measure": "minutes", "speed": radius / 500}
        scale *= 0.06 / model["speed"]
        sites["bays"], people["stay"] = random.integers(12, 25, len(sites)), 20
    sites["cost"] = scale * radius * random.uniform(1, 9, len(sites))
    reach = scale * radius
    query = [
        {"goal": "median", "k": 2},
        {"goal": "center", "k": 2},
        {"goal": "coverage", "k": 2, "within": reach / 2},
        {"goal": "coverage", "k": 2, "within": reach, "decay": "linear"},
        {"goal": "fewest", "within": reach * 0.8},
        {"goal": "cost"} if "bays" not in sites else {"goal": "median", "max_k": 3},
        {"goal": "median", "k": 3, "within": reach},
    ][seed % 7]
    tables = {"sites": sites[1:], "facilities": sites[:1].drop(columns="cost"), "model": model}
    lines = mo.solve(mo.Instance(points=people, circuity=1.3, crs=4326, **tables), **query)
    bare = {name: tables[name].drop(columns=["lon", "lat"]) for name in ("sites", "facilities")}
    matrix = mo.solve(as_matrix(people, sites, scale, **tables | bare), **query)
    assert lines.status == matrix.status
    assert lines.objective == close_to(matrix.objective)
    assert lines.before == close_to(matrix.before)


@pytest.mark.seeds(range(30))
def test_the_spacing_is_measured_on_the_sphere(seed):
    _, radius, people, sites = region(seed, 20, 10)
    apart, travel = metres(sites, sites), metres(sites, people)
    least = np.sort(apart[np.triu_indices(10, 1)])[25] * (1.00001 if seed % 2 else 0.99999)
    plans = [
        list(it)
        for it in itertools.combinations(range(10), 3)
        if all(apart[pair] >= least for pair in itertools.combinations(it, 2))
    ]
    instance = mo.Instance(points=people, sites=sites, crs=4326)
    counts, nearest = people["count"].to_numpy(), [travel[it].min(0) for it in plans]
    best = {
        "median": min((it @ counts for it in nearest), default=None),
        "center": min((it.max() for it in nearest), default=None),
        "coverage": max(((it <= radius / 2) @ counts for it in nearest), default=None),
    }
    for goal, optimum in best.items():
        within = radius / 2 if goal == "coverage" else None
        plan = mo.solve(instance, 3, goal=goal, within=within, min_spacing=least)
        assert plan.objective == close_to(optimum)


def test_samples_caps_and_merging_keep_the_optimum(monkeypatch):
    _, _, people, sites = region(1, 150, 90)
    people = pd.concat([people] * 3).assign(id=range(450))
    instance = mo.Instance(points=people, sites=sites)
    whole = mo.solve(instance, 3, goal="median", min_spacing=9000)
    for name in ("_FEWEST_TO_MERGE", "_FEWEST_TO_CAP", "_SAMPLED_PAIRS"):
        monkeypatch.setattr(reduction, name, 1)
    monkeypatch.setattr(reduction, "_MOST_SAMPLED", 60 * 60)
    reduced = mo.solve(instance, 3, goal="median", min_spacing=9000)
    assert (reduced.status, reduced.objective) == ("optimal", pytest.approx(whole.objective))
    monkeypatch.setattr(reduction, "_PAIRS_A_SECOND", 1)
    hasty = mo.solve(instance, 3, goal="median", min_spacing=9000)
    assert hasty.bound is None  # one among some of the sites would be false
    assert whole.objective * (1 - 1e-6) <= hasty.objective < whole.objective * 1.2


@pytest.mark.parametrize(("crs", "unit"), [(None, 1), (32616, 1), (2263, 1200 / 3937)])
def test_x_and_y_are_measured_on_their_plane(crs, unit):
    x, y = (1e6, 2e5) if crs == 2263 else (5e5, 4e6)
    points = pd.DataFrame({"x": [x, x + 3000], "y": [y, y + 4000], "count": [2, 1]})
    plan = mo.solve(mo.load(points, crs=crs), 1, goal="median")
    assert plan.objective == pytest.approx(5000 * unit, rel=1e-12)
    assert any("no coordinate system" in it for it in plan.warnings) == (crs is None)


def test_a_system_that_is_out_of_scale_is_measured_on_the_sphere():
    points = pd.DataFrame({"lon": [10, 11], "lat": [60, 60.5]})
    x, y = pyproj.Transformer.from_crs(4326, 3857, always_xy=True).transform(points.lon, points.lat)
    plan = mo.solve(mo.load(pd.DataFrame({"x": x, "y": y}), crs=3857), 1, goal="median")
    assert plan.objective == pytest.approx(metres(points, points).max())


def test_the_map_is_whole_across_the_180th_meridian(tmp_path):
    points = pd.DataFrame({"lon": [179.9, -179.9, 179.95], "lat": -17.0, "count": [10, 10, 30]})
    plan = mo.solve(points, 1, goal="median")
    assert np.ptp(plan.to_figure().axes[0].get_xlim()) < 30_000
    plan.write(tmp_path / "ways.geojson", "assignments")
    ways = json.loads((tmp_path / "ways.geojson").read_text())["features"]
    assert ways[1]["geometry"]["coordinates"] == [[-179.9, -17], [-180.05, -17]]


def test_layers_and_polygons(tmp_path):
    geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
    table = pd.read_csv(VILLAGES)
    shapes = geopandas.points_from_xy(table.lon, table.lat, crs=4326)
    layer = geopandas.GeoDataFrame(table[["id", "count"]], geometry=shapes).to_crs(32736)
    layer.to_file(tmp_path / "villages.gpkg")
    (tmp_path / "villages.json").write_text(layer.to_json(to_wgs84=True))
    layer.to_parquet(tmp_path / "villages.parquet")
    layer.to_crs(4326).to_csv(tmp_path / "villages.csv", index=False)
    west = shapely.box(33, -14, 33.6, -13)
    best = mo.solve(VILLAGES, 2, goal="median", exclude=list(table.id[table.lon > 33.6]))
    for source in (layer, *tmp_path.iterdir()):
        plan = mo.solve(source, 2, goal="median", only_in=west)
        assert plan.objective == pytest.approx(best.objective)


def test_the_readmes_example_says_everywhere_that_its_lines_are_straight(
    tmp_path, monkeypatch, capsys
):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    command = re.search(r"mitlp-opt (solve instances/villages\.csv.*)", readme)[1]
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "instances", "instances")
    files = [f"own.{kind}" for kind in ("html", "json", "csv", "geojson")]
    assert main([*shlex.split(command), *(f"--out={it}" for it in files)]) == 0
    printed = capsys.readouterr().out
    [headline] = re.findall(r"^This plan.*", printed, re.MULTILINE)
    assert headline in readme and "straight lines" in headline
    assert all("straight lines" in Path(it).read_text(encoding="utf-8") for it in files)
    assert Path("clinics.png").stat().st_size
    figure = mo.solve(VILLAGES, 3, goal="median").to_figure()
    assert "straight lines" in " ".join(it.get_text() for it in figure.texts)


@pytest.mark.parametrize(
    "command",
    [
        "check",
        "curve --goal median -k 1,2",
        "score --goal median --sites Reedford",
        "alternatives --goal median -k 2",
        "stability --goal median -k 2 --samples 2 --workers 1",
        "gap --goal median -k 2 --methods local-search,mip",
        "solve --goal coverage --within 20 -k 2 --speed 30 --circuity 1.3 --capacity 9000",
    ],
)
def test_other_commands_take_points_and_say_so(command, capsys):
    name, *options = command.split()
    assert main([name, str(VILLAGES), *options, "--json", "-q"]) == 0
    assert "straight lines" in capsys.readouterr().out


def test_a_report_of_single_people_shows_only_the_chosen_place(tmp_path):
    people = region(1, 12, 1)[2][["lon", "lat"]]
    people = people.assign(name=[f"Secret {it}" for it in range(12)], illness="Secret")
    plan = mo.solve(people, 1, goal="median")
    for kind in ("html", "geojson"):
        plan.write(file := tmp_path / f"plan.{kind}")
        assert "Secret" not in file.read_text(encoding="utf-8")
    layers = make_layers(plan._summary(), plan._scene)
    assert len(layers.candidates) == len(layers.people.xy) == 0
    assert np.ptp(layers.whole, axis=0).max() < 1000


def test_a_comparison_and_an_export_say_so_too(tmp_path):
    a, b = (mo.solve(VILLAGES, k, goal="median").to_dict() for k in (1, 2))
    assert any("straight lines in A and B" in it for it in mo.compare(a, b).warnings)
    ids = mo.export(VILLAGES, tmp_path / "model.lp", 2, goal="median")
    assert json.loads(ids.read_text())["measured_in"] == "straight lines"
