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
