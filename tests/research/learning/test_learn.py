"""`learn`, and the settings file that it writes."""

import json
import pickle
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.core import executors
from mitlp_opt.research.learning.folds import mean_fit, measure
from tests.research.learning.towns import instance_of, linked_tables, write_town

QUICK = {"trials": 9, "population": 4, "folds": 2, "effort": 10}
KNOWN = {"popularity_weights": (0.1, 0.9), "brand_weights": {"Anchor": 1}}


def learn(instance, threads=1, **options):
    with ThreadPoolExecutor(threads) as pool:
        return mo.learn(instance, executor=pool, **QUICK | options)


@pytest.fixture(scope="module")
def town():
    return instance_of(linked_tables())


@pytest.fixture(scope="module")
def learned(town):
    return learn(town)


def placed_by_known_weights(seed):
    """A city in which a chain has opened round some anchors, less a third of its facilities."""
    city = mo.generate("small", sites=300, customers=300, friendships=900, seed=seed)
    tables = {name: table.to_pandas() for name, table in city.tables.items()}
    rng = np.random.default_rng(seed)

    def with_facilities(places):
        return instance_of(tables | {"facilities": places.assign(category="Cafe")})

    anchors = tables["nodes"].loc[rng.choice(tables["sites"]["node"], 2).repeat(2), ["x", "y"]]
    anchors = anchors.assign(brand="Anchor")
    chain = mo.solve(with_facilities(anchors).with_model(**KNOWN), 24, gap=0.01).sites[["x", "y"]]
    chain = chain.iloc[rng.permutation(24)].assign(brand="Chain")
    return with_facilities(pd.concat([anchors, chain[8:]])), chain[["x", "y"]][:8].to_numpy()


def test_learned_weights_find_unseen_facilities_that_known_weights_placed():
    fits = []
    for seed in range(3):
        city, unseen = placed_by_known_weights(seed)
        result = learn(city, k=8, trials=17, population=8)
        for weighted in city, city.with_settings(result):
            sites = mo.solve(weighted, 8, gap=0.01).sites
            fits.append(measure(sites[["x", "y"]].to_numpy(), unseen, 200))
    default, learned = mean_fit(fits[0::2]), mean_fit(fits[1::2])
    assert learned.precision >= default.precision + 0.2
    assert learned.rmse < default.rmse / 2


def test_the_best_trial_is_returned_and_the_start_is_the_first(learned):
    trials = learned.trials
    best = trials.loc[trials["loss"].idxmin()]
    assert list(trials["trial"]) == list(range(9))
    assert trials.loc[0, ["distance", "customers", "brand alder"]].tolist() == [1 / 3, 0.5, -1]
    assert learned.fit["loss"] == best["loss"] < learned.start_fit["loss"]
    assert learned.model["utility_weights"] == best[["distance", "social", "timing"]].tolist()
    assert learned.model["dpln"] == pytest.approx([learned.dpln_fit[it] for it in "ab"], abs=1e-4)


def test_the_forest_can_be_what_predicts(town, learned):
    result = learn(town, method="forest")
    assert result.fit["loss"] < result.start_fit["loss"]
    assert list(result.trials["loss"]) != list(learned.trials["loss"])


def test_threads_give_the_same_trials_and_another_seed_others(town, learned):
    assert learn(town, threads=3).rows("trials") == learned.rows("trials")
    assert not executors._ARRIVED
    assert learn(town, seed=1).rows("trials") != learned.rows("trials")


def test_a_dask_cluster_gives_the_same_trials(town, learned, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "_ARRIVED", {})  # these workers live in this process
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, processes=False, scheduler_kwargs=quiet, dashboard_address=None, **loopback
    ) as cluster:
        result = mo.learn(town, scheduler=cluster.scheduler_address, **QUICK)
    assert result.rows("trials") == learned.rows("trials")


@pytest.mark.parametrize(("window", "calls"), [(1, 4), (8, 6)])
def test_the_city_travels_to_a_worker_once(window, calls, monkeypatch):
    monkeypatch.setattr(executors, "_ARRIVED", {})
    sizes = []

    class Remote(Executor):
        def submit(self, call):
            sizes.append(len(message := pickle.dumps(call)))
            future = Future()
            future.set_result(pickle.loads(message)())
            return future

    sent = executors.SharedInput(np.arange(10_000), Remote(), window)
    assert dict(sent.run(np.take, [5, 7, 9], lambda: False)) == {0: 5, 1: 7, 2: 9}
    assert (len(sizes), sum(size > 10_000 for size in sizes)) == (calls, 1)


def test_it_prints_nothing_writes_nothing_and_leaves_numpys_generator(
    town, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    learn(town)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("by_ctrl_c", [False, True])
def test_a_stop_keeps_the_best_so_far(town, by_ctrl_c):
    stop = threading.Event()

    def progress(report):
        if report.stage.startswith("5 of"):
            stop.set()
            if by_ctrl_c:
                raise KeyboardInterrupt

    result = learn(town, trials=500, progress=progress, stop=stop)
    assert len(result.trials) == 5
    assert result.fit["loss"] == result.trials["loss"].min()
    assert "Stopped on request, after 5 trials." in result.warnings


def test_with_no_friends_or_checkins_the_social_weights_and_dpln_stay():
    tables = linked_tables()
    del tables["friends"], tables["checkins"]
    result = learn(instance_of(tables), k=50)
    assert result.model["social_weights"] == [1 / 3] * 3
    assert (result.model["dpln"], result.dpln_fit) == ([0.63, 0.59], None)
    assert result.k == 12
    assert any(warning.startswith("k is 12, not 50") for warning in result.warnings)


def test_the_command_writes_a_file_that_solve_takes(town, learned, tmp_path, capsys):
    path, out = str(write_town(tmp_path, linked_tables())), tmp_path / "weights.json"
    options = [f"--{name}={value}" for name, value in QUICK.items()]
    files = [f"--out={out.with_suffix(suffix)}" for suffix in (".json", ".png", ".csv")]
    assert main(["learn", path, *options, "--workers=1", *files]) == 0
    assert "9 trials of exact at k = 4 on 2 held-out folds" in capsys.readouterr().out
    assert json.loads(out.read_text())["model"] == learned.model
    assert json.loads(out.read_text())["trials"] == learned.rows("trials")
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert len(pd.read_csv(out.with_suffix(".csv"))) == 9

    assert main(["solve", path, "--settings", str(out), "--json"]) == 0
    objective = json.loads(capsys.readouterr().out)["objective"]
    assert objective == pytest.approx(mo.solve(town.with_model(**learned.model)).objective)
    assert objective != pytest.approx(mo.solve(town).objective)

    saved = out.read_text()
    assert main(["solve", path, "--settings", str(out), "--out", str(out)]) == 2
    assert main(["learn", path, "--time-limit=0", "--out", str(out)]) == 1
    assert out.read_text() == saved


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format": 1, "model": {}}, "is not a settings file"),
        ({"settings_format": 2, "model": {}}, "settings_format is 2"),
        ({"settings_format": 1, "model": {"utility_weight": 1}}, "Did you mean 'utility_weights'"),
        ({"settings_format": 1, "model": {"speed": 5}}, "speed is used in loading"),
        ({"settings_format": 1, "model": {}, "category": 5}, "category must be text"),
    ],
)
def test_a_bad_settings_file_is_refused(town, document, message):
    with pytest.raises(mo.InputError, match=message):
        town.with_settings(document)


def test_a_default_that_replaced_the_instances_own_setting_is_saved():
    city = instance_of(linked_tables(), model={"reach": 400, "service_reward": 0})
    result = learn(city.with_model(reach=1000, service_reward=1), trials=1)
    settings = city.with_settings(result).data.settings
    assert (settings.reach, settings.service_reward) == (1000, 1)


def test_settings_bring_their_category_and_name_an_unknown_brand(town):
    model = {"brand_weights": {"": 1, "Alderr": 1}}
    changed = town.with_settings({"settings_format": 1, "category": "VCS", "model": model})
    assert changed.data.query.category == "VCS"
    (warning,) = set(changed.warnings) - set(town.warnings)
    assert "no facility has the brand 'alderr'" in warning


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"category": "VCS"}, "needs two facilities"),
        ({"method": "mip"}, "unknown method"),
        ({"method": "forest", "min_spacing": 100}, "cannot honour"),
        ({"min_spacing": 1e6}, "min_spacing|apart"),
        ({"trials": 0}, "trials"),
        ({"radius": 0}, "radius must be above 0"),
    ],
)
def test_bad_options_are_refused(town, options, message):
    with pytest.raises(mo.InputError, match=message):
        learn(town, **options)


def test_only_a_city_with_facilities_can_be_learned_from():
    tables = linked_tables()
    del tables["facilities"]
    with pytest.raises(mo.InputError, match="has no `facilities`"):
        learn(instance_of(tables))
    with pytest.raises(mo.InputError, match="is not a city"):
        learn(mo.Instance.from_matrix([[1.0]]))
