import json
from pathlib import Path

import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.methods.forest.storage import load_forest

USUAL = {
    "leaves": "greedy",
    "merges": "greedy",
    "pairing": "falling",
    "rank_by": "value",
    "pick": "level",
    "assign": "greedy",
}
# Greedy gives the first customer to the first site, and so leaves the second customer out.
TRAP = {"values": [[3, 2], [2, float("nan")]], "capacity": 1}


def test_a_result_records_the_switches_as_they_ran(fig1):
    result = mo.solve(fig1, method="forest-exact", leaves="greedy", pick="best")
    changes = {"merges": "exact", "pick": "best", "assign": "exact"}
    assert result.switches == result.to_dict()["switches"] == USUAL | changes
    assert mo.solve(fig1, method="kmedoids").switches == {"rank_by": "value"}
    assert mo.solve(fig1).switches == {}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"leaves": "exact"}, "`leaves` does not apply to exact"),
        ({"method": "kmedoids", "assign": "greedy"}, "methods: forest, forest-exact"),
        ({"method": "mip", "rank_by": "value"}, "methods: kmedoids, forest"),
        ({"method": "forest", "pairing": "matchin"}, "Did you mean 'matching'"),
        ({"method": "forest", "pick": True}, "unknown pick True"),
    ],
)
def test_a_switch_out_of_place_is_refused(fig1, keywords, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(fig1, **keywords)


def test_gap_switches_the_methods_that_have_the_step():
    instance = mo.Instance.from_matrix(**TRAP)
    rows = mo.gap(instance, 2, methods=["kmedoids", "forest"], assign="exact").records
    assert [(row.method, row.assign, row.objective) for row in rows] == [
        ("exact", None, 4),
        ("kmedoids", None, 3),
        ("forest", "exact", 4),
    ]
    with pytest.raises(mo.InputError, match="does not apply to exact or kmedoids"):
        mo.gap(instance, 2, methods=["kmedoids"], assign="exact")


def test_a_saved_forest_keeps_its_switches_and_a_query_adds_its_own(tmp_path):
    instance, path = mo.Instance.from_matrix(**TRAP), tmp_path / "trap.forest"
    built = {"leaves": "exact", "pairing": "matching"}
    mo.build_forest(instance, **built).save(path)
    assert mo.load_forest(path).pick(2, pick="best") == ["1", "2"]
    result = mo.query_forest(path, instance, 2)
    assert (result.method, result.switches, result.objective) == ("forest", USUAL | built, 3)
    assert mo.query_forest(path, instance, 2, assign="exact").objective == 4


def test_an_early_file_has_the_switches_of_its_method():
    forest = load_forest(
        Path(__file__).parents[1] / "methods" / "forest" / "fixtures" / "city-v1.forest"
    )
    effort = "exact" if forest.exact else "greedy"
    assert list(forest.switches.given().values()) == [effort, effort, "falling", "value"]


def test_the_flags_reach_the_library(fig1_path, tmp_path, capsys):
    def run(*words):
        return main([*map(str, words), "--quiet"]), *capsys.readouterr()

    _, out, _ = run("solve", fig1_path, "--method", "forest", "--pick", "best")
    assert "method forest (pick best)" in out
    assert "forest (leaves exact)" in run("gap", fig1_path, "--leaves", "exact")[1]
    status, _, err = run("solve", "absent.json", "--merges", "exact")
    assert status == 2 and "`merges` does not apply" in err

    path = tmp_path / "fig1.forest"
    _, out, _ = run("forest", "build", fig1_path, "--pairing", "matching", "--out", path)
    assert "method forest (pairing matching)" in out
    _, out, _ = run("forest", "query", path, fig1_path, "--assign", "exact", "--json")
    assert json.loads(out)["switches"] == USUAL | {"pairing": "matching", "assign": "exact"}
    assert run("forest", "show", path, "--leaves", "exact")[0] == 2
