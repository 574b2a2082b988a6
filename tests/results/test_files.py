import copy
import csv
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import fromstring

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.core.findings import Finding
from mitlp_opt.results.layers import COLOURS
from tests.results.towns import FIG1, HOSTILE, fig1_with, hostile_result, values


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = [{"site": "a", "customer": "u", "value": 1}]
    (tmp_path / "bare.json").write_text(json.dumps({"format": 1, "values": pairs}))
    return tmp_path


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["solve", FIG1, "--out", "a.GeoJSON"], "planar, with no place on Earth. Set its `crs`"),
        (["solve", FIG1, "--assignments", "a.geojson"], "planar"),
        (["solve", "bare.json", "--out", "a.png"], "no positions"),
        (["score", "bare.json", "--sites", "a", "--out", "a.geojson"], "no positions"),
        (["solve", "bare.json", "--assignments", "a.geojson"], "has no trips"),
        (["solve", FIG1, "--assignments", "a.html"], ".csv or .geojson"),
        (["solve", FIG1, "--table", "unserved", "a.geojson"], "planar"),
        (["solve", FIG1, "--table", "unserved", "a.png"], ".csv or .geojson"),
        (["solve", FIG1, "--table", "turned_away", "a.geojson"], "table of hours"),
        (["solve", FIG1, "--table", "unsreved", "a.csv"], "unserved"),
        (["solve", FIG1, "--table", "unserved", "a.csv", "--out", "a.csv"], "twice"),
        (["gap", FIG1, "--out", "a.html"], ".json or .csv"),
    ],
)
def test_what_cannot_be_written_is_refused_before_solving(folder, capsys, words, message):
    # Solving would fail first, on the k or the category.
    assert main([*map(str, words), "--category", "unknown"]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == ["bare.json"]


def test_commands_write_pages_and_pictures_with_the_credit(folder):
    assert main(["forest", "build", str(FIG1), "--out", "f.forest"]) == 0
    for command in (["forest", "query", "f.forest"], ["score", "--sites", "l1"]):
        assert main([*command, str(FIG1), "--out", "a.HTML"]) == 0
        assert "A reconstruction of Figure 1" in (folder / "a.HTML").read_text("utf-8")
    assert main(["solve", str(FIG1), "-k", "1", "--serve-all", "--out", "none.png"]) == 1
    assert imread(folder / "none.png").shape[:2] == (1290, 1800)


def test_the_command_writes_the_other_tables(folder):
    tables = ["--table", "unserved", "left.csv", "--table", "existing", "today.csv"]
    assert main(["solve", str(FIG1), "-k", "1", *tables]) == 0
    left, today = (it.read_text("utf-8-sig").splitlines() for it in map(Path, tables[2::3]))
    expected = mo.solve(FIG1, 1).unserved["customer"].tolist()
    assert [row["customer"] for row in csv.DictReader(left)] == expected != []
    assert "served" in next(csv.reader(today))


def test_json_and_csv_import_nothing_that_draws(folder):
    words = ["-X", "importtime", "-m", "mitlp_opt", "solve", FIG1, "--out", "a.csv"]
    imports = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    assert "results.scene" in imports.stderr
    assert not any(name in imports.stderr for name in ("matplotlib", "results.layers", "geopandas"))


def test_the_picture_marks_the_sites_where_they_are_and_has_a_true_scale(tmp_path):
    result = mo.solve(fig1_with(synthetic=True, description="© Someone"))
    settings = dict(matplotlib.rcParams)
    result.write(tmp_path / "map.png")
    assert dict(matplotlib.rcParams) == settings
    figure, pixels = result.to_figure(), imread(tmp_path / "map.png")[::-1]
    figure.set_dpi(150)
    (axes,) = figure.axes
    for x, y in axes.transData.transform(result.sites[["x", "y"]].to_numpy()).astype(int):
        assert pixels[y, x + 10, :3] == pytest.approx(to_rgb(COLOURS["site"]), abs=0.01)
    assert (np.ptp(axes.lines[-1].get_xdata()), axes.texts[-1].get_text()) == (500, "500 m")
    texts = {text.get_text() for text in figure.texts}
    assert {"instance (synthetic)", "© Someone", "l2", "l4"} <= texts


@pytest.mark.filterwarnings("error")
def test_users_words_stay_text_in_pictures_spreadsheets_and_notebooks(tmp_path):
    result = hostile_result()
    result.write(tmp_path / "map.png")
    assert any(text.get_text().startswith("$x$ \\frac{") for text in result.to_figure().texts)
    result.write(tmp_path / "sites.csv")
    with (tmp_path / "sites.csv").open(encoding="utf-8-sig") as file:
        assert {row["id"] for row in csv.DictReader(file)} == {*HOSTILE[:3], "'=1+1"}
    cell = fromstring(result._repr_html_())
    assert not {"script", "img"} & {element.tag for element in cell.iter()}
    assert HOSTILE[1] in [element.text for element in cell.iter("td")]


@pytest.mark.parametrize("name", ["a.html", "a.png", "a.geojson"])
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, name):
    def fail(*_):
        raise OSError(28, "No space left on device")

    result = mo.solve(fig1_with(on_earth=True))
    (tmp_path / name).write_text("old")
    monkeypatch.setattr("pathlib.Path.replace", fail)
    with pytest.raises(mo.InputError, match="No space"):
        result.write(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_notebook_shows_a_bounded_part(fig1):
    result = mo.solve(mo.Instance.from_matrix(np.eye(60), name="x" * 10**5), 60)
    warnings = tuple(Finding("long", "{text}", text=f"{i}" * 10**4) for i in range(99))
    text = replace(result, warnings=warnings)._repr_html_()
    assert len(text) < 7000 and "50 more are in" in text and "94 more are in" in text
    assert repr(mo.solve(fig1)).startswith("<Result of exact on 'fig1': optimal, 2 sites, ")
    comparison = mo.gap(fig1_with(name="<b>", synthetic=True), 3, methods=["forest"])
    cells = [cell.text for cell in fromstring(comparison._repr_html_()).iter("td")]
    assert {"<b> (synthetic)", "forest", "0%", "0.55%"} <= set(cells)
    assert repr(comparison) == "<Comparison: 2 rows, 0 warnings>"
    assert "No plan can meet" in mo.solve(values(), 1, serve_all=True)._repr_html_()


def test_a_pickled_result_leaves_its_city_behind(tmp_path):
    instance = fig1_with(on_earth=True)
    result = mo.solve(instance)
    assert b"City" in pickle.dumps(instance) and b"City" not in pickle.dumps(result)
    assert copy.deepcopy(result)._scene is result._scene
    rebuild, arguments = result._scene.__reduce__()
    arrived = replace(result, _scene=rebuild(*arguments))
    arrived.write(tmp_path / "a.geojson")
    assert arrived.to_dict() == result.to_dict() and arrived._repr_html_() == result._repr_html_()
    with pytest.raises(mo.InputError, match="leaves its instance behind"):
        arrived.write(tmp_path / "a.html")


def test_the_picture_names_the_constraints_of_its_proof():
    figure = mo.solve(fig1_with(), 2, exclude=["l2"], min_spacing=400).to_figure()
    standing = "Proved optimal (1 excluded, sites 400 m apart). Score"
    assert any(text.get_text().startswith(standing) for text in figure.texts)


def test_candidates_are_not_drawn_where_nearly_every_node_is_one():
    nodes = json.loads(FIG1.read_text())["nodes"]
    for count, is_drawn in ((4, True), (len(nodes) - 1, False)):
        sites = [{"id": node["id"], "node": node["id"]} for node in nodes[:count]]
        (key,) = mo.solve(fig1_with(sites=sites), 1).to_figure().legends
        assert any("Candidate" in text.get_text() for text in key.get_texts()) == is_drawn


@pytest.mark.parametrize("bays", [{"bays": 1, "hours": 12}, {"min_bays": 1, "max_bays": 2}])
def test_the_report_leads_with_first_come_and_gives_the_best_case(tmp_path, bays):
    city = fig1_with(sites=[{"id": "a", "node": "a1"}], categories={"VCS": bays})
    result = mo.solve(city, 1, category="VCS")
    result.write(tmp_path / "a.html")
    page, cell = (tmp_path / "a.html").read_text("utf-8"), result._repr_html_()
    assert f"People served, at best</dt><dd>{result.served}<" in page
    assert f"First come, first served</dt><dd>{result.first_come}<" in page
    first = f"This plan serves {result.first_come} of 6 people first come, first served"
    assert f"{first}; at best it serves {result.served} and scores" in cell
