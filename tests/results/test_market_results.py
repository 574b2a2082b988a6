"""What is told of a market, by every call, and what is refused."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.explanation_text import explanation_text
from mitlp_opt.cli.plan_text import result_text
from tests.sources.importing.maps import grid
from tests.support.markets import random_town


@pytest.fixture
def town():
    """With one store of our own, and rivals of two brands."""
    town = random_town(7, with_rules=False)
    stores = len(town.facilities)
    assert stores >= 3
    town.facilities = town.facilities.assign(
        brand=["Ours", "Aldo", *["Bix"] * (stores - 2)], own=""
    )
    town.sites["attraction"] = town.facilities["attraction"] = 1.0
    town.query = {"goal": "market", "k": 3, "own": "Ours", "outside": 20}
    return town


@pytest.mark.seeds(range(40))
def test_every_figure_follows_from_the_chances(seed):
    town = random_town(seed)
    if not (result := mo.solve(town.instance(), **town.query)).has_plan:
        return
    opened, everyone = town.opened_by(result), town.counts.sum()
    after, before = town.served(opened), town.served(town.today)
    near = {"abs": 1e-9 * everyone}
    for name in ("sites", "existing", "closed"):
        for row in result.rows(name):
            site = town.ids.index(row["id"])
            assert row["served"] == pytest.approx(after[site], **near)
            if name != "sites":
                assert row["own"] == town.is_ours[site]
                assert row["served_before"] == pytest.approx(before[site], **near)
            if result.unit == "people" and town.today and town.is_ours[site] and site in opened:
                loss = town.won(opened) - town.won([it for it in opened if it != site])
                assert row["loss"] == pytest.approx(loss, **near)
    old = [site for site in town.today if town.is_ours[site]]
    assert result.market_share == pytest.approx(town.won(opened) / everyone)
    assert result.market_share_before == pytest.approx(town.won(town.today) / everyone)
    assert result.cannibalised == pytest.approx((before - after)[old].sum(), **near)
    assert result.assignments["count"].sum() == pytest.approx(result.served)
    sites, won = result.sites, result.won
    parts = sites[["from_own", "from_rivals", "from_nowhere"]].sum(axis=1)
    assert list(parts) == pytest.approx(list(sites["served"]), **near)
    if result.closed.empty:  # then each brand loses just what the new sites take from it
        assert won["count"][won["source"] == "own"].sum() == pytest.approx(
            result.cannibalised, **near
        )
        for brand, stores in result.existing[~result.existing["own"]].groupby(
            lambda row: result.existing["brand"][row]
        ):
            lost = (stores["served_before"] - stores["served"]).sum()
            assert won["count"][won["brand"] == brand].sum() == pytest.approx(lost, **near)
    if result.served > 1e-100:
        chances = town.chances(opened)[:-1][town.is_ours] * town.counts
        travel = np.nan_to_num(town.travel[town.is_ours], posinf=0)
        assert result.mean_travel == pytest.approx((chances * travel).sum() / chances.sum())


def test_the_terminal_and_the_report_give_the_same_figures(town, tmp_path):
    result = mo.solve(town.instance(), **town.query)
    result.write(tmp_path / "plan.html")
    shares = [
        f"{int(1000 * it) / 10:g}%" for it in (result.market_share_before, result.market_share)
    ]
    assert f"taking our market share from {shares[0]} to {shares[1]}" in result.headline
    for text in (result_text(result), (tmp_path / "plan.html").read_text(encoding="utf-8")):
        for words in (*shares, "Aldo ", "Bix ", f"{result.cannibalised:.3g}", "from our own sites"):
            assert words in text


def test_score_and_a_function_are_held_against_the_bound(town):
    instance, query = town.instance(), town.query | {"k": None}
    del query["k"]
    given = mo.score(instance, ["s00", "s01", "s02"], **query)
    assert given.objective == pytest.approx(town.won([0, 1, 2, *town.today]))
    assert given.bound == pytest.approx(town.best())

    def best_alone(view):
        return sorted(range(9), key=lambda site: view.objective([site]))[-view.k :]

    own = mo.solve(instance, 3, method=best_alone, **query)
    alone = np.argsort([town.won([site, *town.today]) for site in range(9)])[-3:]
    assert own.objective == pytest.approx(town.won([*alone, *town.today]))
    assert "market share of" in mo.score(instance, ["s00"], target=0.999, **query).reason


def test_a_curve_has_the_best_plan_and_the_share_of_each_size(town):
    query = {key: it for key, it in town.query.items() if key != "k"}
    points = mo.curve(town.instance(), [0, 1, 2, 3], **query).points
    for row in points.itertuples():
        town.query["k"] = row.k
        assert row.objective == pytest.approx(town.best())
        assert row.market_share == pytest.approx(row.objective / town.counts.sum())
    target = points["market_share"][1:3].mean()
    aimed = mo.curve(town.instance(), target=target, **query)
    assert list(aimed.points["objective"][:3]) == pytest.approx(list(points["objective"][1:]))
    assert any("first at 2 sites" in it for it in aimed.warnings)
    assert "below_target" in [
        it.code for it in mo.solve(town.instance(), 1, target=target, **query).warnings
    ]


def test_explain_says_what_a_site_wins_and_from_whom(town):
    result = mo.solve(town.instance(), **town.query)
    chosen, other = result.rows("sites")[0], min({*town.sites["id"]} - {*result.sites["id"]})
    answer = mo.explain(town.instance(), [chosen["id"], other], **town.query)
    inside, outside = answer.rows("sites")
    for name in ("served", "from_own", "from_rivals", "mean_travel"):
        assert inside[name] == pytest.approx(chosen[name])
    assert "from our own sites" in inside["summary"] and answer.moves.empty
    people = answer.customers.groupby("site")["count"].sum()
    assert people[other] == pytest.approx(outside["served"])
    town.query["require"] = [other]
    assert outside["forcing_cost"] == pytest.approx(result.objective - town.best())


def test_stored_plans_are_compared_and_resampled(town, tmp_path):
    instance = town.instance()
    small, large = (mo.solve(instance, **town.query | {"k": k}) for k in (1, 3))
    large.write(tmp_path / "large.json")
    assert json.loads((tmp_path / "large.json").read_text())["decay"] == "power"
    changes = mo.compare(small, tmp_path / "large.json")
    row = changes.figures.set_index("figure").loc["market_share"]
    assert row["change"] == pytest.approx(large.market_share - small.market_share)
    assert "The market share goes from" in changes.headline and changes.people.empty
    assert not mo.compare(large, mo.solve(instance, **town.query, beta=1)).is_comparable
    steady = mo.stability(instance, plan=large, samples=3, workers=1).samples
    assert list(steady["served"]) == pytest.approx(list(steady["objective"]))
    assert (steady["best"] >= steady["objective"] - 1e-9).all()


def test_groups_have_their_shares(town):
    result = mo.solve(town.instance(), **town.query, by="id")
    for when, opened in (("", town.opened_by(result)), ("_before", town.today)):
        share = town.chances(opened)[:-1][town.is_ours].sum(axis=0)
        assert list(result.groups[f"share{when}"]) == pytest.approx(list(share))


def test_any_column_can_be_the_attraction_or_say_whose_a_store_is():
    points = pd.DataFrame({"x": [0, 900], "y": [0, 0], "count": [60, 40]})
    sites = pd.DataFrame({"id": ["lot"], "x": [450], "y": [0], "Area": [300]})
    stores = pd.DataFrame({"x": [450] * 2, "y": [0] * 2, "m2": ["200", "500"], "Mine": ["Yes", ""]})
    columns = {"sites": {"attraction": "Area"}, "facilities": {"attraction": "m2", "own": "Mine"}}
    instance = mo.Instance(points=points, sites=sites, facilities=stores, columns=columns)
    result = mo.solve(instance, 1, goal="market")
    assert (result.before, result.served) == pytest.approx((100 * 2 / 7, 50))
    assert list(result.sites["attraction"]) == [300]
    del columns["sites"]
    instance = mo.Instance(points=points, sites=sites, facilities=stores, columns=columns)
    assert any("for 1 candidate" in it for it in mo.solve(instance, 1, goal="market").warnings)


def test_a_facilitys_capacity_only_describes_it(town):
    best, town.facilities = town.best(), town.facilities.assign(capacity=1, ports=2)
    result = mo.solve(town.instance(), **town.query)
    assert result.objective == pytest.approx(best)
    assert "limits_in_a_market" in [it.code for it in result.warnings]


@pytest.mark.parametrize(
    ("columns", "keywords", "words"),
    [
        ({"capacity": 50}, {}, "`market` cannot be combined with capacities"),
        ({"bays": 2}, {}, "`market` cannot be combined with bays"),
        ({"attraction": "big"}, {}, "sites, 's00', column 'attraction': 'big'"),
        ({"attraction": -1}, {}, "is below 0"),
        ({}, {"serve_all": True}, "`market` cannot be combined with `serve_all`"),
        ({}, {"method": "mip"}, "cannot honour `goal: market`. Use `exact` or `local-search`"),
        ({}, {"decay": "linear"}, "`decay` is one of: power, exponential"),
        ({}, {"decay": "exponential"}, "needs `beta`"),
        ({}, {"decay": "exponential", "beta": 1, "min_travel": 1}, "only to `decay: power`"),
        ({}, {"own": "Oars"}, "no facility has the brand 'Oars'"),
        ({}, {"exclude": ["t1"]}, "only our own can close"),
        ({}, {"close": 2}, "1 existing facility that may close"),
    ],
)
def test_what_does_not_fit_a_market_is_refused(town, columns, keywords, words):
    town.sites = town.sites.assign(**columns)
    with pytest.raises(mo.InputError, match=words):
        mo.solve(town.instance(), **town.query | keywords)


def test_a_travel_of_zero_in_an_unknown_unit_needs_min_travel(tmp_path):
    instance = mo.Instance.from_travel([[0, 2], [1, 1]], existing=[False, True])
    with pytest.raises(mo.InputError, match="Give `min_travel`"):
        mo.solve(instance, 1, goal="market")
    assert mo.solve(instance, 1, goal="market", min_travel=0.5).served == pytest.approx(1)
    with pytest.raises(mo.InputError, match="cannot honour `goal: market`"):
        mo.export(instance, tmp_path / "model.lp", 1, goal="market")
    with pytest.raises(mo.InputError, match="`decay` is one of: none, linear, exponential"):
        mo.solve(instance, 1, goal="coverage", within=1, decay="power")


@pytest.mark.parametrize("demand", ["points", "trips"])
def test_an_imported_city_keeps_its_stores_and_measures_along_the_roads(demand, tmp_path):
    """On a grid of streets, travel is the sum of the distances east and north."""
    tables, random = grid(7, 7), np.random.default_rng(0)
    xy = tables["nodes"][["x", "y"]].to_numpy(float)
    at, (start, end) = random.permutation(49)[:12], random.integers(0, 49, (2, 30))
    start, end = start[start != end], end[start != end]
    ids = tables["nodes"]["id"].to_numpy()
    places = pd.DataFrame({"id": [f"s{it:02}" for it in range(12)], "node": ids[at]})
    places = places.assign(area=random.uniform(1, 9, 12), Own=["yes", "no"] * 6)

    def apart(a, b):
        return np.abs(xy[a] - xy[b]).sum(axis=-1)

    travel = apart(at[:, None], start)
    people = pd.DataFrame({"node": ids[start]})
    if demand == "trips":
        travel = travel + apart(at[:, None], end) - apart(start, end)
        people = pd.DataFrame({"from": ids[start], "to": ids[end], "depart": "08:00"})
    columns = {name: {"attraction": "area"} for name in ("sites", "facilities")}
    given = {demand: people, "sites": places[:8], "facilities": places[8:], "columns": columns}
    path = mo.import_city(**tables, **given).write(tmp_path)
    result = mo.solve(path, 2, goal="market")
    pull = places["area"].to_numpy()[:, None] / np.maximum(travel, 100) ** 2
    ours = (pull[[*it, 8, 10]].sum(axis=0) for it in itertools.combinations(range(8), 2))
    best = max((it / (it + pull[9] + pull[11])).sum() for it in ours)
    assert result.objective == pytest.approx(best)


def stores_as_typed():
    """One table holds the lots and the stores, so the lots have a blank `own`."""
    places = {
        "id": ["lot", "shed", "a", "b", "c", "d", "e", "f"],
        "x": 400.0 * np.arange(8),
        "y": 0,
        "existing": ["no"] * 2 + ["yes"] * 6,
        "BRAND": [None, None, "acorn ", "Acorn Express", "BIGWAY", "Bigway", "Bigway", None],
        "own": [None, None, "", "no", "No", None, None, "yes"],
        "attraction": [900, 0, 800, 300, 2000, 1000, 0, 500],
    }
    points = pd.DataFrame({"x": 300.0 * np.arange(10), "y": 200, "count": 100})
    return points, pd.DataFrame(places)


def report_text(result, folder):
    result.write(folder / "plan.html")
    page = (folder / "plan.html").read_text(encoding="utf-8")
    return " ".join(
        re.sub(r"<[^>]*>", " ", re.sub(r"(?s)<(script|style).*?</\1>", "", page)).split()
    )


@pytest.mark.parametrize("own", ["own", "Own"])
def test_brands_and_owners_are_told_as_they_were_understood(own, tmp_path):
    points, places = stores_as_typed()
    instance = mo.Instance(points=points, sites=places.rename(columns={"own": own}))
    result = mo.solve(instance, 1, goal="market", own="Acorn")
    stores = result.existing.set_index("id").sort_index()
    assert list(stores["own"]) == [True, False, False, False, False, True]
    assert list(stores["brand"][1:5]) == ["Acorn Express", "Bigway", "Bigway", "Bigway"]
    assert not {"Own", "BRAND"} & {*stores}
    warnings = {it.code: it for it in result.warnings}
    assert "0 for 1 candidate and 1 facility" in warnings["zero_attraction"]
    assert "'Acorn Express' count as rivals" in warnings["rival_like_our_brand"]
    text = report_text(result, tmp_path)
    assert "1 new site beside 2 existing against 4 rivals" in text
    bigway = stores[stores["brand"] == "Bigway"]
    for name, rows in (
        ("Our sites", vars(result)),
        ("Rivals: Bigway", bigway.sum(numeric_only=True)),
    ):
        assert re.search(rf"{name} {rows['served_before']:.0f} \S+ {rows['served']:.0f} ", text)


def test_under_other_goals_a_column_own_makes_no_rival(tmp_path):
    points, places = stores_as_typed()
    result = mo.solve(mo.Instance(points=points, sites=places), 1, goal="median")
    assert "rival" not in report_text(result, tmp_path).lower()


def test_explain_lists_nobody_for_a_site_that_pulls_nobody():
    points, places = stores_as_typed()
    answer = mo.explain(mo.Instance(points=points, sites=places), ["shed"], 1, goal="market")
    assert answer.customers.empty and "shed" in explanation_text(answer)


def test_a_workbook_says_that_assignments_are_not_by_site(town, tmp_path):
    mo.solve(town.instance(), **town.query).write(tmp_path / "plan.xlsx")
    sheets = pd.read_excel(tmp_path / "plan.xlsx", None, engine="openpyxl")
    told = {"site (ours that pulls most)", "count (people, at any site of ours)"}
    assert told <= {*sheets["assignments"]} and {"site", "count (people)"} <= {*sheets["won"]}


def test_those_beyond_our_reach_are_not_called_all_the_unserved(tmp_path):
    points, places = stores_as_typed()
    result = mo.solve(mo.Instance(points=points, sites=places), 1, goal="market", within=500)
    text, beyond = report_text(result, tmp_path), result.unserved["count"].sum()
    assert 0 < beyond < result.customers - result.served
    assert f"Out of our reach {beyond} people" in text and "Not served" not in text
