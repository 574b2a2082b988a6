"""`evaluate`: above all, that nothing of a hidden facility reaches a prediction."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.research.baselines.registry import BASELINES, GRIDS
from mitlp_opt.research.evaluation import evaluate as evaluating
from mitlp_opt.research.evaluation.defaults import METHODS, MODELS
from mitlp_opt.research.evaluation.splits import make_split
from mitlp_opt.research.learning.folds import measure
from mitlp_opt.research.learning.survey import SurveyReader
from tests.research.learning.towns import CAFES, instance_of, linked_tables, moved, write_town

QUICK = {"trials": 5, "population": 4, "folds": 1, "effort": 5, "repeats": 1, "k": [3, 6]}
FEW = {"methods": ["exact", "facility-density", "random"], "protocols": "held-out"}


def evaluate(tables, **options):
    with ThreadPoolExecutor(1) as pool:
        return mo.evaluate(instance_of(tables), executor=pool, **QUICK | options)


def predictions(evaluation):
    runs = evaluation.rows("runs")
    return {(run["method"], run["k"], run["without"]): run["sites"] for run in runs}


@pytest.fixture(scope="module")
def repeated():
    return evaluate(linked_tables(), **FEW, repeats=3)


def test_every_baseline_is_a_method():
    assert set(METHODS) == {*BASELINES, *MODELS, "kmedoids"}


@pytest.mark.parametrize("protocol", ["held-out", "by-date"])
def test_moving_hidden_facilities_changes_no_prediction_of_any_method(protocol, monkeypatch):
    monkeypatch.setitem(GRIDS, "serm", GRIDS["serm"][:1])  # each setting trains a network
    tables, methods = linked_tables(), set(METHODS)
    if protocol == "by-date":  # it hides by the same means, so a few methods will do
        methods = {"exact", "intensity", "api", "facility-density", "venue-density", "trip-density"}
    elif not find_spec("torch"):
        methods.remove("serm")
    options = {"protocols": protocol, "methods": sorted(methods)}
    first = evaluate(tables, **options)
    (hidden,) = first.splits["targets"]
    # To a corner, which makes the longest trip, and out of town, which leaves trips out.
    corner = tables["nodes"].loc[(tables["nodes"]["x"] + tables["nodes"]["y"]).idxmin(), ["x", "y"]]
    tables = moved(moved(tables, hidden[1:], corner.tolist()), hidden[:1], [-5000.0, 0.0])
    tables["facilities"].loc[tables["facilities"]["id"].isin(hidden), "brand"] = "Cedar"
    tables["facilities"] = tables["facilities"][::-1]
    second = evaluate(tables, **options)

    assert set(first.summary["method"]) == methods
    assert predictions(second) == predictions(first)
    assert second.rows("tuned") == first.rows("tuned")
    assert (second.summary["rmse"] != first.summary["rmse"]).all()


@pytest.mark.parametrize("protocol", ["held-out", "paper"])
def test_moving_facilities_that_can_be_seen_does_change_predictions(protocol):
    tables, options = linked_tables(), FEW | {"protocols": protocol, "ablations": False}
    first = evaluate(tables, **options)
    hidden = set(first.splits["targets"][0]) if protocol == "held-out" else set()
    seen = sorted(set(tables["facilities"]["id"][:CAFES]) - hidden)
    second = evaluate(moved(tables, seen, tables["nodes"].loc[0, ["x", "y"]].tolist()), **options)
    for method in "exact", "facility-density":
        assert predictions(second)[method, 6, None] != predictions(first)[method, 6, None]


def test_the_papers_protocol_splits_customers_and_hides_nothing():
    survey = SurveyReader(instance_of(linked_tables())).read(with_dates=False)
    split = make_split(survey, "paper", survey.data.categories["cafe"], 0.5, 0, 0)
    training, test = (part.data.customers.ids for part in split.surveys(survey))
    assert (len(training), len(test), len({*training, *test})) == (48, 12, 60)
    assert split.targets.sum() == CAFES
    assert all(len(part.city.facilities.xy) == CAFES + 12 for part in split.surveys(survey))


def test_the_dated_split_predicts_the_newest_and_leaves_out_the_undated():
    tables = linked_tables()
    tables["facilities"].loc[[0, 1, 2, 3], "opened"] = None
    result = evaluate(tables, protocols="by-date", methods="random", test_share=0.25, k=5)
    (split,) = result.rows("splits")
    assert split["targets"] == ["f19", "f20", "f21", "f22", "f23"]
    assert (split["opened_from"], split["visible"]) == ("2019-06-01", 15)


def test_rows_are_the_means_and_intervals_of_runs_scored_on_their_own_split(repeated):
    tables = linked_tables()
    nodes, places = tables["nodes"].astype({"id": str}).set_index("id"), tables["facilities"]
    assert len({tuple(targets) for targets in repeated.splits["targets"]}) == 3
    for row in repeated.rows("rows"):
        runs = repeated.runs.query("method == @row['method'] and k == @row['k'] and without.isna()")
        fits = [
            measure(
                nodes.loc[sites].to_numpy(), places.set_index("id").loc[targets, ["x", "y"]], 200
            )
            for sites, targets in zip(runs["sites"], repeated.splits["targets"], strict=True)
        ]
        errors = [fit.rmse for fit in fits]
        low, high = stats.ttest_1samp(errors, 0).confidence_interval()
        assert row["precision"] == pytest.approx(np.mean([fit.precision for fit in fits]))
        expected = np.mean(errors), max(0, low), high
        assert (row["rmse"], row["rmse_low"], row["rmse_high"]) == pytest.approx(expected)


def test_each_feature_is_ablated_against_the_whole_model(repeated):
    ablations, whole = repeated.ablations.set_index("without"), repeated.rows("rows")[0]
    assert list(ablations.index) == [
        *("learning", "customers", "competition", "distance", "social", "timing"),
        *("friends", "taste", "influence", "brands"),
    ]
    np.testing.assert_allclose(
        ablations["change"], ablations["precision"] - whole["precision"], atol=1e-12
    )
    assert (ablations.loc[["learning", "customers", "competition"], "rmse"] != whole["rmse"]).all()


def test_the_intensity_is_fitted_anew_without_each_group_and_follows_what_it_can_see():
    tables, options = linked_tables(), {"protocols": "held-out", "methods": "intensity"}
    first = evaluate(tables, **options)
    groups = ["category", "brands", "venues", "trips", "timing", "friendship", "taste"]
    assert list(first.ablations["without"]) == groups
    assert first.ablations["rmse"].nunique() > 1 and (first.summary["worst_gap"] <= 0.01).all()
    seen = sorted(set(tables["facilities"]["id"][:CAFES]) - set(first.splits["targets"][0]))
    second = evaluate(moved(tables, seen, tables["nodes"].loc[0, ["x", "y"]].tolist()), **options)
    assert predictions(second)["intensity", 6, None] != predictions(first)["intensity", 6, None]


def test_the_forest_can_predict_with_the_weights_of_exact(repeated):
    shared = evaluate(
        linked_tables(), protocols="held-out", methods=["exact", "forest"], share_weights=True
    )
    assert list(shared.summary["method"]) == ["exact", "exact", "forest", "forest"]
    assert shared.rows("tuned") == repeated.rows("tuned")[:1]


def test_a_stopped_run_keeps_whole_splits_and_resumes(repeated, tmp_path, monkeypatch):
    stop, performed, perform = threading.Event(), [], evaluating.perform
    proceed = threading.Semaphore(0)

    def counting(survey, job):
        if not stop.is_set():
            proceed.acquire()  # one job for each report, so that none runs ahead
        performed.append(job.method)
        return perform(survey, job)

    def progress(report):
        if report.stage.startswith("4 of"):
            stop.set()
        proceed.release()

    monkeypatch.setattr(evaluating, "perform", counting)
    options = FEW | {"repeats": 3, "resume": tmp_path}
    stopped = evaluate(linked_tables(), **options, progress=progress, stop=stop)
    assert set(stopped.summary["repeats"]) == {1}
    assert "Stopped on request, with 2 splits unfinished and left out." in stopped.warnings
    performed.clear()
    assert evaluate(linked_tables(), **options).rows("runs") == repeated.rows("runs")
    assert len(performed) == 5
    other = moved(linked_tables(), ["f30"], [100.0, 100.0])
    evaluate(other, **options | {"methods": "random"})
    assert len(performed) == 8


def test_a_saved_dated_job_is_not_reused_once_an_older_date_changes(tmp_path):
    tables, options = linked_tables(), {"protocols": "by-date", "methods": "random"}
    for opened in "2000-06-01", "2000-06-01", "2010-01-01":
        tables["facilities"].loc[0, "opened"] = opened
        evaluate(tables, **options, resume=tmp_path)
    assert (tmp_path / "runs.jsonl").read_text().count('"plans"') == 2


def test_weights_that_may_have_seen_the_test_facilities_are_pointed_out(repeated):
    instance = instance_of(linked_tables(), model={"brand_weights": {"Alder": 1}})
    with ThreadPoolExecutor(1) as pool:
        result = mo.evaluate(instance, executor=pool, **QUICK | FEW | {"methods": "random"})
    (warning,) = set(result.warnings) - set(repeated.warnings)
    assert warning.endswith("the test is not blind.")


def test_what_the_data_does_not_allow_is_left_out_with_a_warning():
    tables = linked_tables()
    del tables["checkins"]
    result = evaluate(tables, protocols="held-out", methods=["api", "random"], k=[3, 13])
    assert result.summary[["method", "k"]].to_numpy().tolist() == [["random", 3]]
    assert any(warning.startswith("`api` is left out for Cafe") for warning in result.warnings)
    assert any("k = 13 is left out, with 12 facilities" in warning for warning in result.warnings)


def test_an_impossible_k_costs_a_method_only_that_k():
    tables = linked_tables()
    nodes = tables["nodes"].sort_values(["x", "y"]).iloc[[0, -1]]
    tables["sites"] = [
        {"id": f"{node}{copy}", "node": node} for node in nodes["id"] for copy in "ab"
    ]
    result = evaluate(tables, methods="exact-spaced", protocols="paper", k=[1, 2, 3])
    assert result.summary["k"].tolist() == [1, 2]
    assert any("`exact-spaced` is left out for Cafe at k = 3" in it for it in result.warnings)


def test_to_a_baseline_an_excluded_site_is_as_one_that_is_not_listed():
    tables = linked_tables()
    ids = tables["nodes"]["id"].astype(str)
    options = {"protocols": "held-out", "methods": ["netclus", "trip-density"]}
    barred = instance_of(tables, query={"category": "Cafe", "exclude": list(ids[::2])})
    with ThreadPoolExecutor(1) as pool:
        result = mo.evaluate(barred, executor=pool, **QUICK | options)
    tables["sites"] = [{"id": name, "node": name} for name in ids[1::2]]
    assert predictions(result) == predictions(evaluate(tables, **options))


def test_an_unknown_excluded_site_is_bad_input():
    instance = instance_of(linked_tables(), query={"category": "Cafe", "exclude": ["nowhere"]})
    with pytest.raises(mo.InputError, match="there is no site 'nowhere'"):
        mo.evaluate(instance, **QUICK | FEW)


def test_no_method_predicts_an_excluded_site(repeated):
    barred = {site for sites in repeated.runs["sites"][:30] for site in sites}
    instance = instance_of(linked_tables(), query={"category": "Cafe", "exclude": sorted(barred)})
    with ThreadPoolExecutor(1) as pool:
        result = mo.evaluate(instance, executor=pool, **QUICK | FEW)
    assert set(result.runs["k"]) == {3, 6}
    assert not barred & {site for sites in result.runs["sites"] for site in sites}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocols": "heldout"}, "Did you mean 'held-out'"),
        ({"methods": []}, "methods is empty"),
        ({"k": 100}, "No k is small enough"),
        ({"k": 0}, "k must be at least 1"),
        ({"test_share": 20}, "test_share must be below 1"),
        ({"category": "VCS"}, "needs 3 facilities"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(mo.InputError, match=message):
        evaluate(linked_tables(), **options)


def test_the_command_prints_rows_and_draws(repeated, tmp_path, capsys):
    path = str(write_town(tmp_path, linked_tables()))
    options = [f"--{name}={QUICK[name]}" for name in ("trials", "population", "folds", "effort")]
    options += ["-k3,6", "--repeats=1", "--workers=1", f"--resume={tmp_path / 'saved'}"]
    options += ["--protocol=held-out", "--methods=exact,facility-density,random"]
    pictures = {flag: tmp_path / f"{flag}.png" for flag in ("out", "map", "ablation-out")}
    files = [f"--{flag}={picture}" for flag, picture in pictures.items()]
    assert main(["evaluate", path, *options, *files, "--json"]) == 0
    rows, runs = map(json.loads(capsys.readouterr().out).get, ("rows", "runs"))
    assert {"protocol", "method", "category", "k", "precision", "rmse"} < set(rows[0])
    assert [run["sites"] for run in runs] == list(repeated.runs.query("repeat == 0")["sites"])
    assert all(picture.read_bytes().startswith(b"\x89PNG") for picture in pictures.values())
    assert main(["evaluate", path, *options]) == 0
    assert "exact without competition" in capsys.readouterr().out
    assert main(["evaluate", path, "--map=map.svg"]) == 2
