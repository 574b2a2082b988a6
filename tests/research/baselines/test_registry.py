import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import mitlp_opt as mo
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.research.baselines import BASELINES, GRIDS
from mitlp_opt.research.baselines.evidence import Unsupported, best_apart, density
from tests.research.baselines.cases import busy_town, evidence_of, positions


@pytest.fixture(scope="module")
def town():
    return busy_town()


@pytest.fixture(params=BASELINES)
def name(request):
    if request.param == "serm":
        pytest.importorskip("torch", reason="needs the extra `serm`")
    return request.param


def predict(name, evidence, k, seed=0, **settings):
    return BASELINES[name](evidence, k, seed, Control(threads=1), **settings)


def test_a_shorter_answer_starts_the_longer_whatever_the_threads(town, name):
    with Control(threads=2) as control:
        longer = BASELINES[name](town, 12, 0, control)
    assert longer.dtype == np.int32 and len(set(longer.tolist())) == 12
    assert predict(name, town, 5, **GRIDS[name][0]).tolist() == longer[:5].tolist()
    if not name.startswith("netclus"):
        assert pdist(town.data.sites.xy[longer]).min() > 200


def test_every_other_setting_changes_the_answer(town, name):
    answers = {tuple(predict(name, town, 12, **settings)) for settings in GRIDS[name]}
    assert 2 <= len(answers) == len(GRIDS[name]) <= 3


def test_a_stop_is_heeded(town, name):
    stop = threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        BASELINES[name](town, 3, 0, Control(stop=stop))


def test_a_value_instance_and_too_many_sites_are_refused(town, name):
    with pytest.raises(Unsupported, match="needs a city"):
        predict(name, replace(town, data=mo.Instance.from_matrix([[1.0]]).data), 1)
    with pytest.raises(mo.InputError, match="k is 901"):
        predict(name, town, 901)


@pytest.mark.parametrize("name", ["api", "serm", "facility-density"])
def test_missing_evidence_is_named(town, name):
    with pytest.raises(Unsupported, match=r"check-ins|facility"):
        predict(name, evidence_of(), 1)
    with pytest.raises(Unsupported, match="'zoo'"):
        predict(name, replace(town, category="zoo"), 1)


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("netclus", "threshold", 0),
        ("api", "doubt", 0),
        ("serm", "visits", "some"),
        ("facility-density", "radius", -1),
        ("trip-density", "of", "middles"),
        ("random", "among", "friends"),
    ],
)
def test_a_bad_setting_is_named(town, name, setting, value):
    with pytest.raises(mo.InputError, match=setting):
        predict(name, town, 1, **{setting: value})


def test_the_registry_does_not_import_torch():
    code = "import sys, mitlp_opt.research.baselines; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_neighbours_wait_for_a_later_round_but_precede_hopeless_sites():
    xy = np.array([[0, 0], [100, 0], [200, 0], [300, 0], [5000, 0]], float)
    score = np.array([5, 4, 3, 2, 0], float)
    assert best_apart(xy, score, 5, 200, Control()).tolist() == [0, 3, 1, 2, 4]


def test_density_is_the_plain_sum_of_kernels():
    rng = np.random.default_rng(0)
    xy, points, weight = (
        rng.uniform(0, 900, (40, 2)),
        rng.uniform(0, 900, (5000, 2)),
        rng.random(5000),
    )
    points[0] = xy[0]
    kernel = np.maximum(0, 1 - ((xy[:, None] - points) ** 2).sum(2) / 300**2)
    assert density(xy, points, weight, 300, Control()) == pytest.approx(kernel @ weight)


def test_facility_density_finds_the_hot_spots_of_its_category():
    cafes = [(500, 500, "cafe")] * 3 + [(2000, 1000, "cafe")] * 2
    evidence = evidence_of([*cafes, *[(100, 2500, "bar")] * 9])
    found = predict("facility-density", evidence, 2, radius=200)
    assert positions(evidence, found) == [(500, 500), (2000, 1000)]


def test_venue_density_finds_the_hot_spots_of_every_other_category():
    others = [(500, 500, "bar"), (500, 500, "gym"), (2000, 1000, "bar")]
    cafes = [(100, 2500, "cafe")] * 9
    evidence = evidence_of([*others, *cafes])
    found = predict("venue-density", evidence, 2, radius=200)
    assert positions(evidence, found) == [(500, 500), (2000, 1000)]
    with pytest.raises(Unsupported, match="another category"):
        predict("venue-density", evidence_of(cafes), 1)


def test_trip_density_tells_ends_from_routes():
    across = [((x, 1500), (2900 - x, 1500)) for x in (0, 300, 600, 900)]
    evidence = evidence_of(journeys=[*across, ((200, 200), (200, 0)), ((200, 200), (0, 200))])
    assert positions(evidence, predict("trip-density", evidence, 1, radius=50)) == [(200, 200)]
    found = predict("trip-density", evidence, 1, of="routes", radius=50)
    assert positions(evidence, found) == [(900, 1500)]


def test_random_sites_follow_the_seed_and_their_odds():
    evidence = evidence_of(journeys=[((0, 0), (0, 0))] * 9 + [((900, 900), (900, 900))])

    def firsts(among):
        return [int(predict("random", evidence, 1, seed, among=among)[0]) for seed in range(200)]

    assert len(set(firsts("passed"))) == 2 and len(set(firsts("all"))) > 150
    assert 80 < firsts("passed").count(0) < 120 and 165 < firsts("traffic").count(0) < 195
