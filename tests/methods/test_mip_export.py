import json
import subprocess
from dataclasses import replace

import highspy
import numpy as np
import pulp
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.mip.export import export_mip, ids_path
from mitlp_opt.methods.mip.method import solve_mip
from mitlp_opt.problem.goal import Headcount
from mitlp_opt.problem.problem import Options
from tests.support import bays, covering
from tests.support.problems import enumerated_optimum, problem_from, random_problem


def solved(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    highs.run()
    return highs


@pytest.mark.parametrize(("name", "sign"), [("model.lp", 1), ("model.mps", -1)])
def test_the_file_has_the_same_optimum(tmp_path, name, sign):
    for seed in range(60):
        problem = random_problem(seed)
        export_mip(problem, tmp_path / name, Control())
        highs, optimum = solved(tmp_path / name), enumerated_optimum(problem)
        if optimum is None:
            assert highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible
        else:
            assert sign * highs.getObjectiveValue() == pytest.approx(optimum, abs=1e-5)


@pytest.mark.parametrize(("name", "sign"), [("model.lp", 1), ("model.mps", -1)])
def test_the_bundled_cbc_finds_the_optimum_with_no_options(tmp_path, name, sign):
    for seed in range(12):
        problem = random_problem(seed)
        if (optimum := enumerated_optimum(problem)) is not None:
            export_mip(problem, tmp_path / name, Control())
            command = [pulp.PULP_CBC_CMD.pulp_cbc_path, name, "solve", "solution", "found.txt"]
            subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
            words = (tmp_path / "found.txt").read_text().split()
            assert words[0] == "Optimal"
            assert sign * float(words[4]) == pytest.approx(optimum, abs=1e-5)


@pytest.mark.parametrize("name", ["model.lp", "model.mps"])
def test_any_id_is_harmless_and_can_be_looked_up(tmp_path, name):
    ids = np.array(["a + b <= 3\nEnd", "café *\\"], object)
    problem = replace(problem_from([[1, 1], [2, 3]], 1), site_ids=ids)
    export_mip(problem, tmp_path / name, Control())
    highs = solved(tmp_path / name)
    values = dict(zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True))
    assert {name for name in values if values[name] > 0.5} == {"open_1", "serve_1_0", "serve_1_1"}
    assert json.loads(ids_path(tmp_path / name).read_text())["sites"] == ids.tolist()


def test_another_extension_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.lp or \.mps"):
        export_mip(random_problem(0), tmp_path / "model.txt", Control())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("goal", ["coverage", "median", "center", "fewest"])
def test_a_goal_is_written_in_its_own_unit_and_direction(tmp_path, goal):
    for seed in range(16):
        problem = replace(covering.random_problem(seed, goal), headcount=Headcount(100, 2))
        path = tmp_path / f"model.{'lp' if seed % 4 else 'mps'}"
        optimum = covering.enumerated_optimum(problem)
        export_mip(problem, path, Control())
        highs, direction = solved(path), json.loads(ids_path(path).read_text())["objective"]
        assert direction.startswith("max") == (goal == "coverage" and path.suffix == ".lp")
        if optimum is None:
            assert highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible
        else:
            found = highs.getObjectiveValue() * (-1 if "minus" in direction else 1)
            assert found == pytest.approx(problem.stated(optimum), abs=1e-5)


def test_bays_are_written_and_solved_as_cp_sat_solves_them(tmp_path):
    for seed in range(25):
        problem = bays.random_problem(seed, sites=4, customers=9)
        optimum, outcome = bays.plain_optimum(problem), solve_mip(problem, Options(), Control())
        export_mip(problem, tmp_path / "model.lp", Control())
        highs = solved(tmp_path / "model.lp")
        if optimum is None:
            assert outcome.infeasible
            assert highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible
        else:
            found = bays.checked_value(problem, outcome.plan)
            assert [found, outcome.bound, highs.getObjectiveValue()] == pytest.approx([optimum] * 3)
