"""The goal `cost` through every call. Its optimum is tested with the other goals' enumeration."""

import highspy
import numpy as np
import pytest

import mitlp_opt as mo
from tests.planning.goals.test_daily_capacity import BAYS, uneven
from tests.planning.goals.test_goals_against_enumeration import make_town, near

TRAVEL = [[1, 2, 9], [9, 8, 1], [5, 5, 5], [6, 6, 6]]


def villages(cost=(10, 10, 30, 0), exists=False, **keywords):
    """Sites 1 and 2 are best, at 20 for themselves and 12 for travel. The last may exist."""
    size = 3 + exists
    existing = np.arange(size) == 3 if exists else None
    return mo.Instance.from_travel(
        TRAVEL[:size], counts=[3, 3, 3], cost=list(cost[:size]), existing=existing, **keywords
    )


@pytest.mark.parametrize("method", ["exact", "mip", "local-search", lambda _: [0, 1]])
def test_it_needs_no_k(method):
    result = mo.solve(villages(), goal="cost", method=method)
    assert (result.objective, result.cost, set(result.sites["id"])) == (32, 20, {"1", "2"})
    assert result.sites["value"].sum() == 32


@pytest.mark.parametrize(
    ("keys", "objective", "gain", "words"),
    [
        ({}, 32, 22, "cuts the total cost from 54 to 32, with 2 new sites"),
        ({"travel_cost": 0.1}, 5.4, 0, "leaves the total cost at 5.4, with no new site"),
        ({"k": 3}, 62, -8, "raises the total cost from 54 to 62, with 3 new sites"),
    ],
)
def test_it_is_held_against_todays_travel(keys, objective, gain, words, tmp_path):
    result = mo.solve(villages(exists=True), goal="cost", **keys)
    assert (result.objective, result.gain, result.status) == (near(objective), gain, "optimal")
    result.write(tmp_path / "plan.html")
    assert words in (tmp_path / "plan.html").read_text(encoding="utf-8")


def test_a_score_is_held_against_any_number_of_sites():
    result = mo.score(villages(), ["1"], goal="cost")
    assert (result.objective, result.bound) == (46, 32)


def test_a_curve_shows_where_more_sites_stop_paying():
    curve = mo.curve(villages(), [1, 2, 3], goal="cost", at_most=False)
    assert list(curve.points["objective"]) == [46, 32, 62]


def test_an_explanation_counts_the_sites_own_cost():
    why = mo.explain(villages(), ["1", "3"], goal="cost")
    parts = why.features[why.features["site"] == "1"]
    assert dict(zip(parts["feature"], parts["value"], strict=True)) == {"travel": 9, "cost": 10}
    assert why.sites["forcing_cost"].tolist() == [64 - 32, 62 - 32]  # site 2 alone, and all three


def test_a_blank_cost_is_never_taken_for_nothing():
    instance = villages(cost=(10, 10, np.nan))
    with pytest.raises(mo.InputError, match=r"goal `cost`: .* blank for 1 site: 3"):
        mo.solve(instance, goal="cost")
    why = mo.explain(instance, ["3"], goal="cost", exclude=["3"])
    assert why.objective == 32 and "is blank" in why.sites["impossible"][0]
    with pytest.raises(mo.InputError, match="goal `cost` needs a `sites` table with a column"):
        mo.solve(mo.Instance.from_travel(TRAVEL), goal="cost")


def test_bays_are_refused():
    instance = uneven(BAYS, sites={"id": ["a"], "node": [0], "cost": [1]})
    with pytest.raises(mo.InputError, match="`cost` cannot be combined with bays"):
        mo.solve(instance, goal="cost")


@pytest.mark.seeds(range(4))
def test_an_exported_model_has_the_same_optimum(seed, tmp_path):
    instance, question, _ = make_town(seed, "cost")
    mo.export(instance, tmp_path / "model.lp", **question.query)
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("mip_rel_gap", 0.0)
    highs.readModel(str(tmp_path / "model.lp"))
    highs.run()
    is_solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    assert (highs.getObjectiveValue() if is_solved else None) == near(question.best())


@pytest.mark.seeds(range(4))
def test_merging_and_caps_keep_the_optimum(seed, monkeypatch):
    for name in ("_FEWEST_TO_MERGE", "_FEWEST_TO_CAP", "_SAMPLED_A_SITE"):
        monkeypatch.setattr(f"mitlp_opt.methods.reduction.{name}", 0)
    monkeypatch.setattr("mitlp_opt.methods.reduction._SAMPLED_PAIRS", 20)
    instance, question, _ = make_town(seed, "cost")
    result, best = mo.solve(instance, threads=1, **question.query), question.best()
    assert result.objective == near(best) and result.bound == near(best)
