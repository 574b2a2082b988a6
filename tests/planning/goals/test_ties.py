"""Under `center` and `fewest`, ties go to the least mean travel."""

import threading

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.support.goals import Question
from tests.support.public_data import public_data


def random_question(seed, query):
    random = np.random.default_rng(seed)
    travel = random.integers(1, 12, (7, 8)).astype(float)
    capacity = np.full(7, 9 if seed % 2 else 99)
    counts, ids = random.integers(1, 4, 8), [str(site + 1) for site in range(7)]
    question = Question(travel, counts, capacity, ids, np.zeros((7, 2)), np.zeros(7), query)
    return question, mo.Instance.from_travel(travel, counts=counts, capacity=capacity)


@pytest.mark.parametrize("method", ["exact", "mip"])
@pytest.mark.parametrize(
    "query",
    [{"goal": "center", "k": 3}, {"goal": "center", "max_k": 3}, {"goal": "fewest", "within": 7}],
)
def test_no_plan_that_ties_has_less_travel(query, method):
    for seed in range(2):
        question, instance = random_question(seed, query)
        result = mo.solve(instance, **query, method=method)
        sizes = [result.objective] if query["goal"] == "fewest" else [3]
        answers = [question.answer(it) for it in question.choices() if len(it) in sizes]
        least = min(it.travel for it in answers if it.objective == result.objective)
        assert result.status == "optimal"
        assert result.mean_travel * result.served == pytest.approx(least), seed


def test_a_stop_in_the_second_solve_leaves_the_first_proved():
    instance, stop = random_question(0, {})[1], threading.Event()

    def stop_at_the_second(progress):
        if progress.stage == "settling ties":
            stop.set()

    result = mo.solve(instance, 3, goal="center", progress=stop_at_the_second, stop=stop)
    assert stop.is_set()
    assert (result.status, result.cut_short) == ("optimal", None)


def test_andorra_has_the_least_mean_travel_among_its_best_plans(tmp_path):
    roads, places = public_data("osm/andorra.osm.pbf"), public_data("osm/andorra-places.csv")
    command = ["import", roads, "--points", places, "--measure", "minutes", "--out", tmp_path]
    assert main([str(word) for word in command]) == 0
    andorra = mo.load(tmp_path / "instance.json")
    center = mo.solve(andorra, 5, goal="center")
    fewest = mo.solve(andorra, goal="fewest", within=15)
    for result, within in ((center, center.objective), (fewest, 15)):
        median = mo.solve(andorra, len(result.sites), goal="median", within=within)
        assert result.status == median.status == "optimal"
        assert result.mean_travel == pytest.approx(median.mean_travel)
