"""What a fold keeps, and that kept features give the model's own values."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.demand.paper.reweighting import CityFeatures
from mitlp_opt.instance.digest import digest
from mitlp_opt.instance.query import Query
from mitlp_opt.problem import cache
from mitlp_opt.research.learning.folds import make_folds
from mitlp_opt.research.learning.predictor import Predictor, Solver
from mitlp_opt.research.learning.search import space_of
from mitlp_opt.research.learning.survey import SurveyReader
from tests.research.learning.towns import CAFES, instance_of, linked_tables, write_town


def survey_of(instance):
    return SurveyReader(instance).read(with_dates=True)


def test_hiding_gives_the_city_of_tables_without_those_rows():
    tables, gone = linked_tables(), ["f01", "f05", "f07", "f20", "f30"]
    whole = survey_of(instance_of(tables))
    part = whole.without(np.isin(whole.places.id, gone))
    for name, columns in (
        ("facilities", ["id"]),
        ("checkins", ["facility"]),
        ("trips", ["from_facility", "to_facility"]),
    ):
        tables[name] = tables[name][~tables[name][columns].isin(gone).any(axis=1)]
    loaded = instance_of(tables).data
    assert len(loaded.customers.ids) < len(whole.data.customers.ids)
    assert digest(part.data.customers) == digest(loaded.customers)
    assert digest(part.city) == digest(replace(loaded.content, intake=None))


@pytest.mark.parametrize("protocol", ["held-out", "by-date"])
def test_no_fold_sees_its_targets_and_no_target_is_in_two(protocol):
    survey = survey_of(instance_of(linked_tables()))
    folds = make_folds(
        survey, survey.data.categories["cafe"], protocol, 3, np.random.default_rng(0)
    )
    targets = [tuple(xy) for fold in folds for xy in fold.targets]
    assert len(set(targets)) == len(targets) == (CAFES if protocol == "held-out" else 18)
    for seen, wanted in folds:
        visible = np.concatenate([seen.city.facilities.xy, seen.log.xy])
        assert not set(map(tuple, wanted)) & set(map(tuple, visible))
        if protocol == "by-date":
            is_wanted = np.isin(survey.places.xy[:, 0], wanted[:, 0])
            assert seen.places.opened.max() < survey.places.opened[is_wanted].min()


@pytest.mark.parametrize("scale", ["reach", "observed"])
@pytest.mark.parametrize("room", [10**9, 100])
def test_weighed_features_are_the_models_values(scale, room, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", room)
    survey = survey_of(instance_of(linked_tables(), model={"detour_scale": scale}))
    data, cafe = survey.data, survey.data.categories["cafe"]
    predictor, (space, _) = Predictor(data, cafe), space_of(survey, cafe, 5)
    sites, most = np.arange(0, 300, 7, dtype=np.int32), np.full(300, 3)
    for point in np.random.default_rng(0).uniform(-1, 1, (3, space.size)):
        settings = space.settings_at(point)
        ours = predictor.problem(settings)
        plain = build_problem(replace(data, settings=settings), Query("Cafe", 1), Control())
        np.testing.assert_allclose(ours.bonus, plain.bonus, atol=1e-12)
        for mine, its in zip(ours.values(sites), plain.values(sites), strict=True):
            np.testing.assert_allclose(mine, its, atol=1e-12)
        mine, its = (it.source.short_outline(most, Control()) for it in (ours, plain))
        np.testing.assert_allclose(mine.rest, its.rest, atol=1e-12)
        np.testing.assert_allclose(mine.columns.take(sites).value, its.columns.take(sites).value)


def test_the_searches_along_the_roads_are_made_once(monkeypatch):
    data, searched = instance_of(linked_tables()).data, []
    search = CityFeatures._column
    monkeypatch.setattr(
        CityFeatures, "_column", lambda *both: searched.append(both[1]) or search(*both)
    )
    predictor = Predictor(data, data.categories["cafe"])
    for weights in (0.2, 0.3, 0.5), (0.6, 0.3, 0.1):
        settings = replace(data.settings, utility_weights=weights)
        predictor.predict(settings, [4], Solver("forest", 0, 0, 0))
    assert 0 < len(searched) == len(set(searched))


@pytest.mark.parametrize("method", ["exact", "forest", "kmedoids"])
def test_a_prediction_is_worth_what_solve_finds(method):
    instance = instance_of(linked_tables())
    data = instance.data
    predictor = Predictor(data, data.categories["cafe"])
    (prediction,) = predictor.predict(data.settings, [4], Solver(method, 0, 10**6, 0))
    found = list(mo.solve(instance, method=method, gap=0).sites["id"])
    ours = mo.score(instance, list(data.sites.ids[prediction.sites]))
    assert ours.objective == pytest.approx(mo.score(instance, found).objective)


@pytest.mark.parametrize(
    ("table", "column", "cell", "message"),
    [
        ("facilities", "opened", "01/02/2024", "row 3, column 'opened'.*YYYY-MM-DD"),
        ("facilities", "id", "f00", "already the id of row 1"),
        ("checkins", "weekday", 7, "row 3, column 'weekday'"),
        ("checkins", "time", "soon", "not a time of day"),
    ],
)
def test_a_bad_cell_is_named_when_it_is_needed_and_not_before(table, column, cell, message):
    tables = linked_tables()
    tables[table].loc[2, column] = cell
    instance = instance_of(tables)
    with pytest.raises(mo.InputError, match=message):
        survey_of(instance)


def test_rows_that_name_no_facility_are_hidden_by_their_position():
    tables = linked_tables()
    linked = survey_of(instance_of(tables))
    tables["trips"] = tables["trips"].drop(columns=["from_facility", "to_facility"])
    tables["checkins"].loc[::2, "facility"] = None
    reader = SurveyReader(instance_of(tables))
    unlinked = reader.read(with_dates=True)
    np.testing.assert_equal(unlinked.trip_places, linked.trip_places)
    np.testing.assert_equal(unlinked.log.place, linked.log.place)
    assert not reader.leaks


def test_learnt_settings_and_evaluations_name_no_customer():
    tables = linked_tables()
    tables["friends"] = pd.DataFrame({"a": ["0"], "b": ["stranger-sam"]})
    instance = instance_of(tables)
    assert "stranger-sam" in instance.warnings[0]
    with ThreadPoolExecutor(1) as pool:
        learned = mo.learn(instance, 2, method="forest", trials=1, folds=1, executor=pool)
        evaluation = mo.evaluate(instance, 2, methods="random", repeats=1, executor=pool)
    for said in map(str, (learned.to_dict(), evaluation.to_dict())):
        assert "stranger-sam" not in said and "people with no trip" in said


def test_a_blank_column_of_facilities_is_reported_like_a_missing_one():
    tables = linked_tables()
    tables["trips"]["to_facility"] = tables["checkins"]["facility"] = None
    tables["facilities"]["y"] += 20
    reader = SurveyReader(instance_of(tables))
    reader.read(with_dates=False)
    assert "'to_facility'" in reader.leaks[0] and "'facility'" in reader.leaks[1]


@pytest.mark.parametrize(
    "written",
    [
        "1970-02-01",
        "1970-02",
        "1 Feb 1970",
        "01.02.1970",
        "1970-02-01T23:30:00Z",
        "1970/02/01 7:00",
    ],
)
def test_an_opening_date_may_be_written_in_any_clear_way(written):
    tables = linked_tables()
    tables["facilities"].loc[:2, "opened"] = [written, "1971", None]
    np.testing.assert_equal(survey_of(instance_of(tables)).places.opened[:3], [31, 365, np.nan])


def test_what_cannot_be_hidden_is_reported(tmp_path):
    tables = linked_tables()
    tables["trips"] = tables["trips"].drop(columns=["from_facility", "to_facility"])
    tables["checkins"].loc[:1, "facility"] = "elsewhere"
    tables["facilities"]["y"] += 20
    reader = SurveyReader(mo.load(write_town(tmp_path, tables)))
    reader.read(with_dates=False)
    assert len(reader.leaks) == 2
    assert "without a column 'from_facility' or 'to_facility'" in reader.leaks[0]
    assert "in 2 rows, 'facility' is the id of no facility, such as 'elsewhere'" in reader.leaks[1]


def test_an_array_that_changes_under_a_frame_is_never_mixed_in():
    tables = linked_tables()
    x = tables["facilities"]["x"].to_numpy(copy=True)
    tables["facilities"] = pd.DataFrame({**tables["facilities"], "x": x}, copy=False)
    instance = instance_of(tables)
    before = digest(survey_of(instance).places)
    x += 1000
    assert digest(survey_of(instance).places) == before


def test_a_table_that_changes_after_loading_is_never_mixed_in(tmp_path):
    tables = linked_tables()
    from_files, from_frames = mo.load(write_town(tmp_path, tables)), instance_of(tables)
    before = digest(survey_of(from_frames).places)
    tables["facilities"].loc[0, "x"] = 0.0
    assert digest(survey_of(from_frames).places) == before
    tables["facilities"][1:].to_csv(tmp_path / "facilities.csv", index=False)
    with pytest.raises(mo.InputError, match="has changed since"):
        survey_of(from_files)
