import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.planning.stability.resampling import resampled, with_customers, with_site_order
from mitlp_opt.research.studies.task import instance_of
from tests.sources.importing.maps import grid

TOWN = Path(__file__).parents[2] / "instances" / "roomy-town.json"
TRAVEL = np.random.default_rng(5).integers(0, 12, (6, 30)).astype(float)
GOALS = {
    "coverage": ({"within": 2}, lambda travel, counts: counts @ (travel <= 2), max),
    "median": ({}, lambda travel, counts: counts @ travel, min),
    "center": ({}, lambda travel, counts: travel[counts > 0].max(), min),
}


def counts_of(data, number):
    """The resample that `stability` draws under that number, by original customer."""
    random = np.random.default_rng([0, number])
    random.permutation(len(data.sites.ids))
    sample, counts = resampled(data, "customers", False, random), np.zeros(TRAVEL.shape[1])
    counts[sample.customers.ids.astype(int) - 1] = sample.customers.counts
    return counts


@pytest.mark.parametrize("goal", GOALS)
def test_each_resample_agrees_with_enumeration(goal):
    keys, judge, best_of = GOALS[goal]
    table = mo.Instance.from_travel(TRAVEL)
    answer = mo.stability(table, 2, goal=goal, samples=4, **keys)
    plan = [int(site) - 1 for site in answer.sites["id"]]
    for number, row in enumerate(answer.rows("samples")):
        counts = counts_of(table.data, number)
        assert counts.sum() == 30 and counts.max() > 1
        best = best_of(judge(TRAVEL[[*it]].min(0), counts) for it in combinations(range(6), 2))
        own = judge(TRAVEL[plan].min(0), counts)
        assert (row["objective"], row["best"], row["bound"]) == pytest.approx((own, best, best))
        assert row["loss"] == row["loss_at_most"] == pytest.approx(abs(best - own))
    assert answer.mean_loss == pytest.approx(answer.samples["loss"].mean())
    assert answer.sites["same"].sum() + answer.others["same"].sum() == pytest.approx(2)


def test_one_of_two_equal_sites_is_not_called_firm():
    """Neither the start nor the order of the ids may decide the tie."""
    twins = mo.Instance.from_matrix(np.ones((2, 40)), xy=[[0, 0], [1000, 0]])
    answer = mo.stability(twins, 1, samples=30)
    (site,) = answer.rows("sites")
    assert "1 more can as often stay at no loss" in answer.headline
    assert 0.25 < site["same"] == site["near"] < 0.75 and site["kept"] == 1
    (site,) = mo.stability(twins, 1, samples=5, radius=1000).rows("sites")
    assert (site["near"], site["verdict"]) == (1, "firm")


def test_constraints_follow_their_sites_and_a_missed_goal_is_counted():
    table = mo.Instance.from_travel(TRAVEL, existing=np.arange(6) == 2)
    answer = mo.stability(table, 2, goal="median", require=["5"], exclude=["1", "2"], samples=4)
    assert answer.sites.set_index("id")["same"]["5"] == 1 and set(answer.others["id"]) <= {"4", "6"}
    halves = mo.Instance.from_travel(np.repeat(9 * np.eye(2), 20, axis=1))
    answer = mo.stability(halves, goal="fewest", within=1, target=0.5, samples=8)
    short = answer.samples["served"] < 20
    assert 0 < answer.failed == short.sum() < 8 and answer.samples["loss"][short].isna().all()
    assert "does not meet the goal" in answer.headline


def test_another_order_of_the_sites_changes_no_answer():
    town = mo.load(TOWN)
    data, result = town.data, mo.solve(town)
    order = np.random.default_rng(0).permutation(len(data.sites.ids)).astype(np.int32)
    everyone = np.arange(len(data.customers.ids), dtype=np.int32)
    same = with_site_order(with_customers(data, everyone), order)
    assert mo.solve(instance_of(same)).objective == pytest.approx(result.objective)


def test_a_customer_who_is_drawn_twice_keeps_their_route_and_friends_at_another_time():
    data = mo.generate("small", customers=60).instance().data
    sample = resampled(data, "customers", True, np.random.default_rng(1))
    ids = sample.customers.ids.tolist()
    assert ids == sorted(set(ids)) and len(ids) == 60
    origin = np.searchsorted(data.customers.ids, [it.split("\x01")[0] for it in ids])

    def of(city, customer):
        trips = city.trips.take(np.flatnonzero(city.trips.customer == customer))
        return trips, city.friends.friend[slice(*city.friends.start[customer : customer + 2])]

    for customer, was in enumerate(origin):
        (trips, friends), (old, old_friends) = of(sample.content, customer), of(data.content, was)
        shift = np.abs(trips.depart - old.depart)
        assert np.array_equal(trips.node, old.node) and (shift <= 60).all()
        assert shift.any() == ("\x01" in ids[customer])
        assert friends.tolist() == np.flatnonzero(np.isin(origin, old_friends)).tolist()


def test_the_plans_bays_are_not_sized_again():
    homes = [
        {"id": f"p{at}", "node": f"{5 * (at % 2)}_0", "count": 10, "depart": "8:00"}
        for at in range(2)
    ]
    category = {"Plug": {"min_bays": 1, "max_bays": 20, "stay_mean": 600}}
    town = mo.Instance(**grid(6, 1), points=homes, categories=category)
    query = {"goal": "coverage", "within": 0, "category": "Plug", "total_bays": 20}
    plan = mo.solve(town, 2, **query)
    rows = mo.stability(town, plan=plan, resample="people", samples=4, workers=1).samples
    assert plan.sites["bays"].tolist() == [10, 10] and (rows["best"] == 20).all()
    assert (rows["loss"] == 20 - rows["served"]).all() and rows["loss"].max() > 0
    assert (rows["first_come"] == rows["served"]).all()
    assert mo.stability(town, plan=plan, samples=3, workers=1).samples["objective"].min() == 10


def test_the_answer_depends_on_the_seed_and_not_on_where_it_runs():
    def figures(**options):
        answer = mo.stability(TOWN, samples=3, **options)
        return answer.sites.to_dict(), answer.samples.drop(columns="seconds").to_json()

    with ThreadPoolExecutor(2) as pool:
        assert figures(executor=pool) == figures() != figures(seed=1)


def test_a_stop_keeps_the_resamples_that_are_done():
    stop = threading.Event()

    def progress(news):
        if news.stage.startswith("resample 3"):
            stop.set()

    table = mo.Instance.from_travel(TRAVEL)
    answer = mo.stability(table, 2, goal="median", stop=stop, progress=progress)
    assert answer.solved == 2 and "after 2 of 20 resamples" in answer.warnings[0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"samples": 0}, "samples"),
        ({"resample": "trips"}, "resample"),
        ({"resample": "people"}, "counts are fractional"),
        ({"within": 0}, "no plan to test"),
    ],
)
def test_bad_input_is_named(keywords, message):
    table = mo.Instance.from_travel(TRAVEL, counts=np.full(30, 0.5))
    with pytest.raises(mo.InputError, match=message):
        mo.stability(table, 1, goal="median", **keywords)


def test_the_command_tests_a_stored_plan(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plan = mo.solve(TOWN, 2)
    plan.write("plan.json")
    command = ["stability", str(TOWN), "--plan", "plan.json", "--samples", "2"]
    assert main([*command, "--out", "firm.json", "--out", "firm.png"]) == 0
    stored = json.loads(Path("firm.json").read_text())
    assert [row["id"] for row in stored["sites"]] == plan.sites["id"].tolist()
    assert "of 2 sites" in capsys.readouterr().out and Path("firm.png").stat().st_size
    assert main([*command, "-k", "3"]) == 2 and "it has 2 sites" in capsys.readouterr().err
