import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mitlp_opt as mo
from mitlp_opt.methods.registry import METHODS
from mitlp_opt.methods.running import solve_by
from mitlp_opt.research.studies.design import Sample, runs_of
from mitlp_opt.research.studies.rows import make_rows, mean_interval
from mitlp_opt.research.studies.sampling import draw_sample
from mitlp_opt.research.studies.spec import read_spec
from mitlp_opt.research.studies.task import as_assumed, instance_of


def run(spec, out=None):
    with ThreadPoolExecutor(1) as pool:
        return mo.study(spec, out, executor=pool)


def test_figure_1_gives_the_known_gaps_and_every_output(fig1_path, tmp_path):
    methods = ["exact", "forest", {"name": "=$best", "method": "forest", "pick": "best"}]
    study = run({"instances": fig1_path, "k": [2, 3], "methods": methods}, tmp_path)
    rows = study.rows.set_index(["k", "method"])
    assert rows["proved"].all()
    assert rows.loc[(3, "forest"), "objective"] == pytest.approx(10.201577)
    assert rows.loc[(3, "forest"), "bound"] == pytest.approx(10.257132)
    assert rows.loc[(3, "forest"), "gap"] == pytest.approx(1 - 10.201577 / 10.257132, abs=1e-6)
    assert rows.loc[(3, "forest"), "sites_changed"] == 1
    assert json.loads(rows.loc[(2, "exact"), "sites"]) == ["l2", "l4"]
    assert (rows["memory"] > 10).all()
    saved = pd.read_csv(tmp_path / "rows.csv")
    assert saved["objective"].tolist() == pytest.approx(study.rows["objective"].tolist())
    assert saved["method"][2] == "'=$best"
    assert len(pd.read_csv(tmp_path / "summary.csv")) == 6
    for name in ("gap-by-load", "gap-by-time", "loss-by-step"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_load_sets_k_or_with_k_the_capacity():
    spec = {
        "instances": {"generate": {"preset": "tiny", "customers": 60, "capacity": None}},
        "methods": "forest",
        "categories": "BSP",
        "grids": {"own": {"loads": [0.01, 1]}, "set": {"loads": 0.2, "k": 3}},
    }
    rows = run(spec).rows
    assert rows[["k", "capacity", "load"]].to_numpy().tolist() == [
        [1, 30, 0.5],
        [2, 30, 1],
        [3, 4, 0.2],
    ]
    assert rows["served"][2] == 12
    assert rows["gap"].isna().all() and rows["gap_high"].isna().all()  # nothing gave a bound


def test_against_an_unproved_bound_a_gap_is_a_range():
    (case,) = read_spec({"instances": "a.json", "methods": ["exact", "forest"]})
    runs = runs_of(case, None)
    plan = {"popularity": 1.0, "served": 1, "claimed": None, "sites": ["a"]}
    records = {
        runs[0].key: {**plan, "objective": 80.0, "bound": 100.0},
        runs[1].key: {**plan, "objective": 60.0, "bound": None, "claimed": 90.0},
    }
    rows = make_rows([(case, runs)], records)
    assert not rows["proved"].any() and rows["gap"].isna().all()
    assert rows[["gap_low", "gap_high"]].to_numpy().tolist() == [[0, 0.2], [0.25, 0.4]]
    assert rows["overclaim"][1] == 0.5


def test_a_run_that_fails_is_a_row(fig1_path):
    study = run({"instances": fig1_path, "k": [9, 1], "methods": "exact"})
    assert study.rows["status"].tolist() == ["failed", "optimal"]
    assert "k is 9" in study.rows["error"][0]
    assert "1 run failed" in study.warnings[0]


def test_rows_of_one_seed_count_as_one_draw():
    values = np.random.default_rng(0).random(6)
    rows = pd.DataFrame({"replicate": np.tile(np.arange(6), 5), "gap": np.tile(values, 5)})
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(rows, "gap") == pytest.approx((values.mean(), *expected))


def test_a_plan_chosen_under_passing_peers_is_scored_under_served(fig1_path, fig1):
    assume = {"assume": {"peers": "passing"}}
    methods = ["exact", assume, assume | {"reassign": True}]
    spec = {"instances": fig1_path, "k": 3, "models": {"peers": "served"}, "methods": methods}
    best, as_it_stands, reassigned = run(spec).rows.to_dict("records")
    assert best["objective"] == pytest.approx(10.273534)
    assert as_it_stands["claimed"] == pytest.approx(10.257132)
    assert as_it_stands["bound"] == best["bound"]
    assert as_it_stands["objective"] != pytest.approx(as_it_stands["claimed"])
    scored = mo.score(fig1.with_model(peers="served"), json.loads(reassigned["sites"]))
    assert reassigned["objective"] == pytest.approx(scored.objective)


def test_going_without_a_term_leaves_the_others_their_size(fig1_path, fig1):
    methods = ["exact", {"without": ["friendship", "timing"]}]
    spec = {"instances": fig1_path, "k": 2, "methods": methods}
    settings = as_assumed(fig1, read_spec(spec)[0].variants[1]).data.settings
    assert settings.utility_weights == pytest.approx((1 / 3, 1 / 3, 0))
    assert settings.social_weights == pytest.approx((0, 1 / 3, 0))
    full, blind = run(spec).rows.to_dict("records")
    assert blind["claimed"] != pytest.approx(full["objective"])
    assert blind["objective"] <= full["objective"] + 1e-9


def test_a_sample_is_the_instance_that_its_own_rows_would_make():
    city = mo.generate("small", seed=3, sites=400, capacity=6)
    whole = city.instance().with_model(reach=300)
    sample = draw_sample(whole.data, Sample(40, 12), seed=5, reach=300)
    assert (len(sample.customers.ids), len(sample.sites.ids)) == (40, 12)
    assert len(sample.content.visits.start) < len(whole.data.content.visits.start)

    tables = {name: table.to_pandas() for name, table in city.tables.items()}
    people, sites = sample.customers.ids.astype(int), sample.sites.ids.astype(int)
    for name, column in ("trips", "customer"), ("checkins", "customer"):
        tables[name] = tables[name][tables[name][column].isin(people)]
    tables["friends"] = tables["friends"][tables["friends"].isin(people).all(axis=1)]
    tables["sites"] = tables["sites"][tables["sites"]["id"].isin(sites)]
    rebuilt = mo.Instance(**tables, crs="planar", model={"reach": 300}, query=whole.data.query)
    drawn, expected = mo.solve(instance_of(sample), k=12), mo.solve(rebuilt, k=12)
    assert (expected.assignments["utility"] < 0).any()  # off route, so the roads matter
    pd.testing.assert_frame_equal(drawn.assignments, expected.assignments)


def test_samples_differ_by_seed_and_their_file_is_loaded_once(fig1_path, monkeypatch):
    from mitlp_opt.research.studies import instances

    loads = []
    monkeypatch.setattr(instances, "load", lambda path, **_: loads.append(path) or mo.load(path))
    town = fig1_path.with_name("crowded-town.json")
    source = {"file": town, "sample": {"customers": [30, 500], "sites": 6}}
    rows = run({"instances": source, "seeds": 3, "methods": "exact"}).rows
    assert loads == [town]
    assert rows["objective"][:3].nunique() == 3
    assert rows["error"][3:].str.contains("500 customers, and there are 80").all()


def test_a_switch_is_not_credited_with_what_an_assumption_loses(fig1_path):
    misled = {"method": "forest", "pick": "level", "assume": {"service_reward": 0}}
    alone = run({"instances": fig1_path, "k": 1, "methods": ["exact", "forest", misled]})
    assert alone.rows["gain"].isna().all()
    plain = {"method": "forest", "assume": {"service_reward": 0}}
    paired = run({"instances": fig1_path, "k": 1, "methods": ["exact", plain, misled]})
    assert paired.rows["gain"].tolist()[-1] == 0


def test_a_missed_load_is_pointed_out(fig1_path):
    study = run({"instances": fig1_path, "k": 3, "loads": 0.01, "seeds": 2, "methods": "exact"})
    assert study.rows["load"].tolist() == [0.5, 0.5]
    assert any("off its target in 2 cases" in warning for warning in study.warnings)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"methods": {"assume": {"reach": 9000}}}, "reach cannot be assumed"),
        ({"loads": 1e30}, "at most 1000"),
        ({"instances": {"generate": {}, "capacity": 5}, "k": 2, "loads": 1}, "set the capacity"),
        ({"instances": "a\0b"}, "not a path"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(fig1_path, changes, cause):
    with pytest.raises(mo.InputError, match=cause):
        read_spec({"instances": fig1_path} | changes)


def matrices(count):
    rng = np.random.default_rng(1)
    return [mo.Instance.from_matrix(rng.random((8, 12)), capacity=3) for _ in range(count)]


def test_instances_are_the_replicates_and_identical_runs_count_once():
    spec = {"instances": matrices(3), "k": 3, "methods": ["exact", "netclus"]}
    once, repeated = (run(spec | {"seeds": seeds}) for seeds in (1, 4))
    gaps = once.rows.query("method == 'netclus'")["gap"]
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert gaps.nunique() == 3
    for study in once, repeated:
        line = study.summarise().set_index("method").loc["netclus"]
        assert (line["runs"], line["replicates"]) == (3, 3)
        assert line["gap_ci_high"] == pytest.approx(expected.high)
    assert repeated.summary["gap_ci_high"].isna().all()


def test_an_instance_weighs_the_same_however_much_its_seeds_differ():
    def by_chance(problem):
        return [problem.seed // 3 if problem.bonus.any() else 1]

    instances = [mo.Instance.from_matrix([[3], [1]], bonus=bonus) for bonus in (1, 0)]
    study = run({"instances": instances, "k": 1, "seeds": 4, "methods": by_chance})
    line = study.summarise().set_index("method").loc["by_chance"]
    assert line["gap_low"] == pytest.approx((0.5 / 4 + 2 / 3) / 2)


def test_every_key_of_the_query_is_an_axis(fig1_path, fig1):
    spec = {"instances": fig1_path, "category": "VCS", "max_k": [1, 3], "exclude": [[], ["l2"]]}
    rows = run(spec | {"require": ["l1"]}).rows
    assert set(rows["method"]) == {"exact", "local-search"}  # the others would refuse
    exact = rows[rows["method"] == "exact"]
    assert exact["query"].iloc[1] == 'max_k=1 require=["l1"] exclude=["l2"]'
    assert exact["objective"].tolist() == pytest.approx(
        [
            mo.solve(fig1, max_k=max_k, exclude=exclude, require=["l1"]).objective
            for max_k in (1, 3)
            for exclude in ([], ["l2"])
        ]
    )
    refused = run(spec | {"methods": "forest"}).rows
    assert refused["error"].str.contains("cannot honour `max_k`").all()


def test_time_limits_multiply_only_the_timed_methods_and_share_one_bound(fig1_path):
    spec = {"instances": fig1_path, "methods": ["exact", "forest"], "time_limit": [1e-9, 60]}
    rows = run(spec).rows
    assert rows["method"].tolist() == ["exact time_limit=1e-09", "exact time_limit=60", "forest"]
    assert rows["status"].tolist() == ["unknown", "optimal", "feasible"]
    assert rows["bound"].nunique() == 1 and rows["time_limit"].isna().tolist() == [0, 0, 1]


def test_gap_and_solver_reach_the_methods_that_heed_them(fig1_path, monkeypatch):
    seen = []

    def watched(problem, options, control):
        seen.append((options.gap, options.solver))
        return solve_by(METHODS["exact"], problem, options, control)

    monkeypatch.setitem(METHODS, "mip", METHODS["mip"].solving_by(watched))
    spec = {"instances": fig1_path, "methods": ["mip", "forest"], "gap": 0.1}
    rows = run(spec | {"solver": ["highs", "scip"]}).rows
    assert rows["method"].tolist() == ["mip solver=highs", "mip solver=scip", "forest"]
    assert seen == [(0.1, "highs"), (0.1, "scip")]


def test_an_instance_in_memory_resumes_only_while_it_is_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("mitlp_opt.research.studies.plots.write_plots", lambda *_: [])

    def reused(cost):
        instance = mo.Instance.from_matrix([[1], [2]], cost=cost)
        return run({"instances": instance, "budget": 1, "methods": "exact"}, tmp_path).reused

    assert [reused([1, 1]), reused([1, 1]), reused([1, 2])] == [0, 1, 0]
