import json
import re

import pytest

import mitlp_opt as mo
from mitlp_opt.cli import console
from mitlp_opt.cli.main import main
from mitlp_opt.core.control import COMPILING, Progress


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return main([*map(str, words), "--quiet"]), *capsys.readouterr()

    return run


@pytest.fixture
def values_path(tmp_path):
    (tmp_path / "values.csv").write_text("site,customer,value\na,u,1\nb,v,2\n")
    path = tmp_path / "case.json"
    path.write_text(json.dumps({"format": 1, "values": "values.csv", "query": {"k": 1}}))
    return path


def test_solve_shows_the_worked_example(run, fig1_path):
    status, out, err = run("solve", fig1_path)
    assert (status, err) == (0, "")
    assert re.search(r"^l2 .* u1, u3, u4$", out, re.M) and re.search(
        r"^l4 .* u2, u5, u6$", out, re.M
    )
    assert "proved optimal" in out and "10.146021" in out and "6 of 6 (100%)" in out


def test_json_and_files_agree(run, fig1_path, tmp_path):
    files = ["--out", "a.json", "--out", "a.csv", "--assignments", "b.csv"]
    _, out, _ = run("solve", fig1_path, "-k", 1, "--exclude", "l2,l3", "--json", *files)
    assert json.loads(out) == json.loads((tmp_path / "a.json").read_text())
    assert (tmp_path / "a.csv").read_text().splitlines()[1].startswith('"l4",4.42379')
    assert len((tmp_path / "b.csv").read_text().splitlines()) == 1 + json.loads(out)["served"]


def test_no_plan_is_status_one(run, values_path):
    status, out, _ = run("solve", values_path, "--serve-all")
    assert status == 1 and "infeasible: serve_all cannot hold" in out
    assert run("gap", values_path, "--serve-all")[0] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method", "exakt"], "Did you mean 'exact'"),
        (["--time-limit", "nan"], "time_limit"),
        (["-k", "9"], "k is 9"),
        (["--capacity", "9"], "OR-Library"),
        (["--out", "plan.pdf"], ".json, .csv, .xlsx, .gpkg, .geojson, .png or .html"),
        (["--out", "nowhere/plan.json"], "no folder"),
        (["--out", "case.json"], "part of the input"),
        (["--out", "./values.csv"], "part of the input"),
        (["--out", "a.csv", "--assignments", "a.csv"], "twice"),
    ],
)
def test_bad_input_is_status_two_and_writes_nothing(run, values_path, tmp_path, words, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, err = run("solve", values_path, *words)
    assert (status, out) == (2, "") and message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("command", [["solve"], ["gap"], ["forest", "show"]])
def test_a_missing_file_is_status_two(run, command):
    status, _, err = run(*command, "absent.json")
    assert status == 2 and "absent.json" in err


def test_lack_of_memory_is_a_message(run, values_path, monkeypatch):
    def exhaust(*_, **__):
        raise MemoryError

    monkeypatch.setattr("mitlp_opt.planning.solve.build_problem", exhaust)
    status, _, err = run("solve", values_path)
    assert status == 2 and "out of memory" in err


def test_ids_are_never_markup(run, tmp_path):
    values = [{"site": "[bold]a,b[/]", "customer": "\x1b[2Jx", "value": 1}]
    (tmp_path / "odd.json").write_text(json.dumps({"format": 1, "values": values}))
    _, out, _ = run("score", "odd.json", "--sites", '"[bold]a,b[/]"')
    assert "[bold]a,b[/]" in out and r"\x1b[2Jx" in out and "\x1b" not in out


def test_gap_prints_a_row_for_each_method_and_k(run, fig1_path, tmp_path):
    _, out, _ = run("gap", fig1_path, "-k", "2,3", "--methods", "forest", "--out", "gap.csv")
    assert re.search(r"fig1 +3 +forest +feasible +10\.201577 .* 0\.55% +0\.55% +0% ", out)
    assert len((tmp_path / "gap.csv").read_text().splitlines()) == 5
    rows = json.loads(run("gap", fig1_path, fig1_path, "--json")[1])["rows"]
    assert [row["k"] for row in rows] == [2] * 16


def test_export_writes_a_model_and_its_ids(run, fig1_path, tmp_path):
    assert run("export", fig1_path, "--out", "m.lp")[0] == 0
    assert "sites: open_0 + open_1 + open_2 + open_3 = 2" in (tmp_path / "m.lp").read_text()
    assert json.loads((tmp_path / "m.lp.ids.json").read_text())["sites"][1] == "l2"


def test_a_saved_forest_answers_any_k(run, fig1_path):
    assert run("forest", "build", fig1_path, "--out", "f.forest")[0] == 0
    result = json.loads(run("forest", "query", "f.forest", fig1_path, "-k", 3, "--json")[1])
    assert sorted(site["id"] for site in result["sites"]) == ["l1", "l2", "l4"]
    assert result["objective"] == pytest.approx(10.201577, abs=1e-6)
    for source in ("f.forest", fig1_path):
        assert "l2(l2(l1, l2), l4(l3, l4))" in run("forest", "show", source)[1]


def test_a_forest_is_refused_for_another_instance(run, fig1_path, tmp_path):
    run("forest", "build", fig1_path, "--out", "f.forest")
    changed = json.loads(fig1_path.read_text())
    changed["model"]["reach"] = 3000
    (tmp_path / "other.json").write_text(json.dumps(changed))
    status, _, err = run("forest", "query", "f.forest", "other.json")
    assert status == 2 and "built" in err


def test_a_generated_city_is_called_synthetic_everywhere(run):
    city = "city/instance.json"
    for words in [
        ["generate", "--list"],
        ["generate", "tiny", "--customers", 20, "--out", "city"],
        ["solve", city],
        ["gap", city],
        ["score", city, "--sites", "first"],
        ["export", city, "--out", "m.mps"],
        ["forest", "build", city, "--out", "f.forest"],
        ["forest", "show", "f.forest"],
        ["forest", "query", "f.forest", city],
    ]:
        if "first" in words:
            words[-1] = mo.load(city).data.sites.ids[0]
        status, out, _ = run(*words)
        assert status == 0 and "synthetic" in out, words
    assert mo.solve(city).customers == 20


def test_progress_gives_the_gap():
    text = console.progress_text(Progress("searching", 1.0, 0.5, 99.0, 100.0, gap=0.01))
    assert text == "searching 50%, gap 1%, best 99.000000, bound 100.000000"


def test_compiling_is_said_once(capsys):
    with console.Console(quiet=False) as shown:
        for _ in range(3):
            shown.on_progress(Progress(COMPILING, 0.0))
    out, err = capsys.readouterr()
    assert out == "" and err.count("compiling") == 1


def test_explain_recalls_the_settings_of_a_saved_plan(run, tmp_path, fig1_path):
    settings = {"settings_format": 1, "model": {"utility_weights": [0.8, 0.1, 0.1]}}
    (tmp_path / "own.json").write_text(json.dumps(settings))
    run("solve", fig1_path, "--settings", "own.json", "--out", "plan.json")
    plan = json.loads((tmp_path / "plan.json").read_text())
    explain = "explain", fig1_path, "--site", "l1", "--plan", "plan.json", "--json"
    assert json.loads(run(*explain)[1])["objective"] == pytest.approx(plan["objective"])

    del plan["model"]  # as in the results of the first release
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    status, _, error = run(*explain)
    assert status == 2 and "--settings" in error
    assert run(*explain, "--settings", "own.json")[0] == 0
