"""What users stored with the release 53a2c6b opens whole. Never write `files/goals/` again."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.released.test_stored_files import FILES

GOALS = FILES / "goals"
NAMES = ("coverage", "median", "center", "fewest", "bays")


@pytest.fixture
def town(tmp_path):
    return shutil.copytree(GOALS / "town", tmp_path / "town") / "instance.json"


def stored(name):
    return json.loads((GOALS / f"{name}.json").read_text())


def answer(instance, name):
    asked = {key: stored(name)[key] for key in ("goal", "within", "category")}
    return mo.solve(instance, None if name == "fewest" else 2, gap=0, **asked)


@pytest.mark.parametrize("name", NAMES)
def test_an_imported_city_of_points_gives_the_same_objective_without_stretches(town, name):
    result = answer(mo.load(town).with_model(off_road=False), name)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(stored(name)["objective"], rel=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_a_result_can_be_explained_and_compared(town, name, capsys):
    plan, old = GOALS / f"{name}.json", stored(name)
    site = old["sites"][0]["id"]
    assert main(["explain", str(town), "--plan", str(plan), "--site", site]) == 0
    assert site in capsys.readouterr().out
    assert main(["compare", str(plan), str(plan)]) == 0
    assert site in capsys.readouterr().out


def test_its_points_get_their_stretch_and_an_old_result_is_known_to_lack_it(town):
    instance = mo.load(town)
    assert mo.check(instance).point_snaps["stretches"] >= 12
    result = answer(instance, "median")
    assert result.objective > 1.1 * stored("median")["objective"]
    assert "off_road" in " ".join(mo.compare(GOALS / "median.json", result).warnings)


def test_a_prepared_folder_answers_as_its_tables_do_and_can_be_prepared_again(town):
    (prepared,) = town.parent.glob("*.mitlp-prepared")
    as_stored = answer(town, "median").assignments
    assert mo.prepare(town) == prepared
    assert answer(town, "median").assignments.equals(as_stored)
    prepared.unlink()
    assert answer(town, "median").assignments.equals(as_stored)


def test_a_study_runs_again_what_it_measured_without_stretches(tmp_path, monkeypatch):
    monkeypatch.setattr("mitlp_opt.research.studies.plots.write_plots", lambda *_: [])
    folder = shutil.copytree(GOALS, tmp_path / "goals")
    with ThreadPoolExecutor(1) as pool:
        runs = [mo.study(folder / "study.json", folder / "study", executor=pool) for _ in "ab"]
    assert [it.reused for it in runs] == [0, 1]
