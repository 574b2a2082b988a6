import json
import re

import pytest

import mitlp_opt as mo
from mitlp_opt.research.studies.spec import read_spec

TINY = {"generate": {"preset": "tiny"}}


def test_a_grid_multiplies_its_axes_and_inherits_the_top_level():
    cases = read_spec(
        {
            "instances": {"generate": {"preset": "tiny", "sites": [4, 6], "rivals": [1, 2, 3, 4]}},
            "methods": ["exact", {"method": "forest", "pick": "best"}],
            "seeds": 3,
            "grids": {"a": {"k": [1, 2]}, "b": {"seeds": [7], "categories": ["BSP", "LFR"]}},
        }
    )
    assert [case.grid for case in cases] == ["a"] * 12 + ["b"] * 4
    assert {case.source.name for case in cases} == {"tiny sites=4", "tiny sites=6"}
    assert {case.seed for case in cases[:12]} == {0, 1, 2}
    assert {case.seed for case in cases[12:]} == {7}
    assert [variant.name for variant in cases[0].variants] == ["exact", "forest pick=best"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sedes": 2}, "Did you mean 'seeds'?"),
        ({"grids": {"a": {"load": 1}}}, "Did you mean 'loads'?"),
        ({"methods": ["forrest"]}, "Did you mean 'forest'?"),
        ({"methods": [{"method": "forest", "leafs": "exact"}]}, "Did you mean 'leaves'?"),
        ({"methods": [{"method": "forest", "pick": "bset"}]}, "Did you mean 'best'?"),
        ({"methods": [{"method": "exact", "pick": "best"}]}, "does not apply"),
        ({"methods": [{"without": "timeing"}]}, "Did you mean 'timing'?"),
        ({"methods": ["exact", {"method": "exact"}]}, "appears twice"),
        ({"models": {"service_rewards": 0}}, "Did you mean 'service_reward'?"),
        ({"instances": {"generate": {"custmers": 5}}}, "Did you mean 'customers'?"),
        ({"instances": {"name": "a"}}, 'either "file" or "generate"'),
        ({"instances": {**TINY, "sample": {}}}, 'needs a "file"'),
        ({"instances": "$MITLP_DATA/a.json"}, "MITLP_DATA, which is not set"),
        ({"instances": "no-such.json"}, "Cannot read no-such.json"),
        ({"loads": [0]}, "above 0"),
        ({"k": []}, "k is empty"),
        ({"seeds": [1, 1]}, "appears twice"),
        ({"seeds": 10**9}, "at most 1,000,000 runs"),
        ({"budget": -1}, "budget must be at least 0"),
        ({"max_k": 2, "k": 2}, "max_k cannot stand beside k"),
        ({"solver": "scip"}, "only to `mip`"),
        ({"methods": {"method": "forest", "gap": 0.1}}, "does not apply to forest"),
        ({"methods": "mine:greedy"}, "runs no code"),
        ({"format": 2}, "reads only format 1"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_is_written(change, message, tmp_path, monkeypatch):
    monkeypatch.delenv("MITLP_DATA", raising=False)
    with pytest.raises(mo.InputError, match=re.escape(message)):
        mo.study({"instances": TINY} | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_shipped_specs_are_valid_and_the_full_one_covers_its_ground(fig1_path, monkeypatch):
    monkeypatch.setenv("MITLP_DATA", "data")
    folder = fig1_path.parents[1] / "studies"
    assert all(case.source.generate for case in read_spec(folder / "quick.json"))
    cases = read_spec(folder / "full.json")
    assert len(cases) >= 500
    assert {0.01, 1.2} <= {case.load for case in cases}
    assert {"LFR", "BSP", "CUSH", "VCS"} <= {case.category for case in cases}
    models = {(case.model.get("peers", "passing"), case.model["service_reward"]) for case in cases}
    assert len(models) == 4


def test_folders_and_patterns_stand_for_the_instances_in_them(tmp_path):
    for name in ("a.json", "b/instance.json", "c/instance.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('{"format": 1, "values": "values.csv"}')
    (tmp_path / "pmed.txt").write_text("2 1 1\n1 2 5\n")
    (tmp_path / "values.csv").write_text("site,customer,value\n")
    (tmp_path / "plan.json").write_text('{"objective": 1, "sites": []}')

    def names(instances):
        (tmp_path / "spec.json").write_text(json.dumps({"instances": instances}))
        return [case.source.name for case in read_spec(tmp_path / "spec.json")]

    assert names(".") == ["a", "b", "c", "pmed"]
    assert names("*/instance.json") == ["b", "c"]
    assert names(["b", str(tmp_path / "*.json")]) == ["b", "a"]
    with pytest.raises(mo.InputError, match=r"\*\.tsp holds no instance"):
        names("*.tsp")
