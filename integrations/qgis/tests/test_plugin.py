"""Each answer is held against the library's own, on the same data."""

import json
import re
import signal
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import mitlp_opt as mo

EAST, NORTH, UTM = 447_000, 4_636_000, "EPSG:32616"
FEET = "EPSG:3435"
MEDIAN, COVERAGE, MARKET = 0, 1, 5


def places(xy, **columns):
    points = shapely.points(np.add(xy, (EAST, NORTH)))
    return geopandas.GeoDataFrame(columns, geometry=points, crs=UTM)


HOMES = places(
    [(0, 20), (1000, 20), (2000, 20), (2020, 1000), (2020, 2000), (20, 2000)],
    code=["007", "a,b", "=c", "Plaça", "e", "f"],
    Residents=[10, 20, 30, 40, 50, 60],
    ward=["south"] * 3 + ["north"] * 3,
    # The command alone would take these for its own columns, or ask what they are.
    count=[1000] * 6,
    POP2000=range(6),
    date=["2020-01-01", "2020-01-02"] * 3,
)
PLOTS = places(
    [(500, 0), (2000, 500), (1000, 2000)],
    code=["p", "q, r", "s"],
    beds=[100, 120, 100],
    status=["existing", "planned", "planned"],
    plot=["x", "y", "y"],
)
CLINICS = places([(0, 0), (100, 0)], code=["old", "spare"], category=["clinic", "hospital"])
PEOPLE = HOMES[["geometry", "ward"]].assign(id=HOMES.code, count=HOMES.Residents)
SITES = PLOTS[["geometry", "plot"]].assign(id=PLOTS.code, capacity=PLOTS.beds)
EXISTING = CLINICS[["geometry"]].assign(id=CLINICS.code)


@pytest.fixture
def given(tmp_path):
    """Each layer is in another system and format."""
    HOMES.to_crs(FEET).to_file(tmp_path / "homes é.gpkg")
    PLOTS.to_crs("EPSG:3857").to_file(tmp_path / "plots.shp")
    CLINICS.to_crs("EPSG:4326").to_file(tmp_path / "clinics.geojson")
    return {
        "DEMAND": tmp_path / "homes é.gpkg",
        "DEMAND_ID": "code",
        "DEMAND_COUNT": "Residents",
        "CANDIDATES": tmp_path / "plots.shp",
        "CANDIDATES_ID": "code",
        "CANDIDATES_CAPACITY": "beds",
        "FACILITIES": tmp_path / "clinics.geojson",
        "FACILITIES_ID": "code",
        "OUTPUT": tmp_path / "my plan.gpkg",
    }


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    """Covering even ground takes hours to prove."""
    path = tmp_path_factory.mktemp("hard") / "hard.gpkg"
    places(np.random.default_rng(0).random((3000, 2)) * 10_000).to_file(path)
    return path


def finished(process, status=0):
    log = process.communicate(timeout=600)[0]
    assert process.returncode == status and "Traceback" not in log, log
    assert status or "ERROR" not in log, log
    return log


def table(given, name):
    return geopandas.read_file(given["OUTPUT"], layer=name)


def figure(given, name):
    return table(given, "summary").set_index("name").number[name]


def without(given, *layers):
    return {name: it for name, it in given.items() if not name.startswith(layers)}


def test_choosing_by_straight_lines(qgis, given, tmp_path):
    files = {"REPORT": tmp_path / "report.html", "WORKBOOK": tmp_path / "plan.xlsx"}
    asked = {"K": 2, "CLOSE": 1, "BY": "ward", "MEASURE": 1, "SPEED": 4}
    log = finished(
        qgis.process("choosesites", **given, **files, **asked, FLAGS="--quota 'plot=:1'")
    )
    town = mo.load(PEOPLE, candidates=SITES, facilities=EXISTING, speed=4)
    query = {"k": 2, "close": 1, "by": "ward", "quota": {"plot": [None, 1]}}
    expected = mo.solve(town, goal="median", **query)
    assert figure(given, "objective") == pytest.approx(expected.objective, rel=1e-4)
    for name, column in ("sites", "id"), ("closed", "id"), ("assignments", "customer"):
        assert table(given, name)[column].tolist() == getattr(expected, name)[column].tolist()
    assert table(given, "groups").people.tolist() == [150, 60]
    assert table(given, "sites").to_crs(UTM).distance(PLOTS.union_all()).max() < 1
    assert {"sites", "assignments"} <= {*table(given, "layer_styles").f_table_name}
    assert "homes é" in files["REPORT"].read_text() and "straight lines" in log
    assert "only passes on" in log and not re.search("WARNING.*only passes on", log)
    assert len(pd.read_excel(files["WORKBOOK"], "assignments", engine="calamine")) == 6
    inherited = qgis.inherited.read_text().splitlines()
    leaked = [it for it in inherited if it.startswith(("PYTHON", "PROJ", "GDAL", "QGIS", "QT"))]
    assert leaked == ["PYTHONIOENCODING=utf-8"]


def test_assessing_on_a_layer_of_roads(qgis, given, tmp_path):
    corners = np.add([(0, 0), (2000, 0), (2000, 2000), (0, 2000)], (EAST, NORTH))
    lines = [shapely.LineString(corners[i : i + 2]) for i in range(3)]
    roads = geopandas.GeoDataFrame({"kmh": [60, 30, 10]}, geometry=lines, crs=UTM)
    roads.assign(Shape_Leng=6561.7).to_crs(FEET).to_file(tmp_path / "roads.shp")
    asked = {"ROADS": tmp_path / "roads.shp", "ROADS_SPEED": "kmh", "MEASURE": 1}
    given = without(given, "CANDIDATES")
    finished(qgis.process("assessnetwork", **given, **asked, GOAL=COVERAGE, WITHIN=7))
    assert figure(given, "served") == 150 and table(given, "sites").empty
    assert table(given, "unserved").customer.tolist() == ["f"]
    assert figure(given, "worst_travel") == pytest.approx(1.9 + 4 + 0.08, abs=0.03)


def test_choosing_by_a_matrix(qgis, given, tmp_path):
    pairs = pd.MultiIndex.from_product([HOMES.code, PLOTS.code], names=["origin", "goal"])
    seconds = np.random.default_rng(1).integers(60, 900, len(pairs))
    pairs = geopandas.GeoDataFrame(
        pairs.to_frame(index=False).assign(cost=seconds), geometry=[None] * len(pairs), crs=UTM
    )
    pairs.to_file(tmp_path / "od.gpkg", geometry_type="Point")
    matrix = {"MATRIX_CUSTOMER": "origin", "MATRIX_SITE": "goal", "MATRIX_TRAVEL": "cost"}
    given = without(given, "FACILITIES", "CANDIDATES_CAPACITY")
    finished(
        qgis.process(
            "choosesites", **given, **matrix, MATRIX=tmp_path / "od.gpkg", TRAVEL_UNIT=1, K=1
        )
    )
    totals = HOMES.Residents.to_numpy() @ seconds.reshape(6, 3) / 60
    assert table(given, "sites").id.tolist() == [PLOTS.code[totals.argmin()]]
    assert figure(given, "objective") == pytest.approx(totals.min())
    assert table(given, "assignments").is_valid.all()


def test_scoring_holds_my_sites_against_the_candidates(qgis, given, tmp_path):
    PLOTS[1:2].to_file(tmp_path / "mine.gpkg")
    given = without(given, "CANDIDATES_CAPACITY")
    finished(qgis.process("scoresites", **given, OWN=tmp_path / "mine.gpkg", OWN_ID="code"))
    town = mo.load(PEOPLE, candidates=SITES.drop(columns="capacity"), facilities=EXISTING)
    expected = mo.score(town, ["q, r"], goal="median")
    assert expected.bound < 0.99 * expected.objective
    for name in "objective", "bound":
        assert figure(given, name) == pytest.approx(getattr(expected, name), rel=1e-4)


def test_whole_customers(qgis, given):
    given = without(given, "FACILITIES", "CANDIDATES_CAPACITY")
    finished(qgis.process("choosesites", **given, K=3, CAPACITY=70, WHOLE="true"))
    assert table(given, "assignments").customer.is_unique
    assert table(given, "sites").served.tolist() == [70, 70, 70]


def test_market_share(qgis, given):
    given = without(given, "CANDIDATES_CAPACITY")
    asked = {"GOAL": MARKET, "K": 1, "CANDIDATES_ATTRACTION": "beds", "FLAGS": "--beta 1"}
    finished(qgis.process("choosesites", **given, **asked))
    sites = SITES.rename(columns={"capacity": "attraction"})
    expected = mo.solve(
        mo.load(PEOPLE, candidates=sites, facilities=EXISTING), goal="market", k=1, beta=1
    )
    assert figure(given, "market_share") == pytest.approx(expected.market_share, rel=1e-4)
    assert len(table(given, "won")) == len(expected.rows("won"))


def test_an_interrupt_keeps_the_best_plan(qgis, hard, tmp_path):
    given = {"DEMAND": hard, "OUTPUT": tmp_path / "plan.gpkg"}
    process = qgis.process("choosesites", **given, GOAL=COVERAGE, WITHIN=900, K=40, TIME_LIMIT=300)
    assert any("best" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)  # to QGIS alone
    assert "Stopped on request" in finished(process)
    assert len(table(given, "sites")) == 40


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"has_command": False}, 'pip install ".[geo]"'),
        ({"K": 9}, "number of candidate sites is 3"),
        ({"K": 1, "WITHIN": 5}, "infeasible"),
        ({"K": 1, "MEASURE": 1}, "minutes need a speed"),
    ],
)
def test_a_failure_says_why(qgis, given, changes, message):
    assert message in finished(qgis.process("choosesites", **given, **changes), 1)


def test_the_plan_never_replaces_an_input(qgis, given):
    before = given["DEMAND"].read_bytes()
    process = qgis.process("choosesites", **given | {"OUTPUT": given["DEMAND"]}, K=1)
    assert "would replace" in finished(process, 1) and given["DEMAND"].read_bytes() == before


def test_the_dialog_takes_a_projects_layers_and_adds_styled_ones_even_after_cancel(
    qgis, hard, tmp_path
):
    script, target = Path(__file__).with_name("in_the_dialog.py"), tmp_path / "found.json"
    finished(qgis.start("python", script, qgis.command, hard, target, has_command=False))
    found = json.loads(target.read_text())
    scored, cancelled = found["scored"], found["cancelled"]
    assert list(scored) == ["New sites", "Who goes where", "Catchments", "Summary"]
    (site,) = scored["New sites"]["rows"]
    assert (site["label"], site["served"]) == ("Plaça", 70)
    assert "travel (metres)" in scored["Who goes where"]["aliases"]
    assert scored["Catchments"]["coloured"] and scored["New sites"]["labelled"]
    assert len(cancelled["New sites"]["rows"]) == 40 and cancelled["New sites"]["coloured"]
    assert {it["name"]: it["text"] for it in cancelled["Summary"]["rows"]}["cut_short"] == "stop"
    assert len(found["reports"]) == 2
