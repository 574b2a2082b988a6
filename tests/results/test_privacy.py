"""What is made to be passed round shows nobody. The tests read the bytes that were written."""

import base64
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.core.findings import shared_warnings
from mitlp_opt.results.occupancy import WITHHELD, day_of
from mitlp_opt.results.privacy import shown_places
from tests.results.towns import EAST, FIG1, NORTH, UTM, high_street, with_bays

NODES = [{"id": f"n{x}{y}", "x": 400 * x, "y": 400 * y} for x in range(4) for y in range(3)]
ROADS = [{"from": f"n{x}{y}", "to": f"n{x + 1}{y}"} for x in range(3) for y in range(3)]
ROADS += [{"from": f"n{x}{y}", "to": f"n{x}{y + 1}"} for x in range(4) for y in range(2)]


def town(own_trips, crowd=6, **more):
    """A crowd drives along the first street at 08:00, and zoe makes trips of her own."""
    trips = [
        {"customer": f"person-{i}", "path": "n00 n10 n20 n30", "depart": "08:00"}
        for i in range(crowd)
    ]
    trips += [{"customer": "zoe", "path": path, "depart": time} for path, time in own_trips]
    return mo.Instance(
        nodes=NODES,
        roads=ROADS,
        trips=trips,
        **{
            "crs": "EPSG:32616",
            "sites": [{"id": "shop", "node": "n10"}],
            "categories": {"cafe": {"capacity": 20, "stay_mean": 30, "stay_sd": 0}},
            "query": {"category": "cafe", "k": 1},
        }
        | more,
    )


def written(result, path, **options):
    result.write(path, **options)
    return path.read_bytes()


def payload_of(page):
    return json.loads(re.search(rb'id="data">(.*?)</script>', page)[1])


def unpacked(numbers):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(numbers["packed"])), np.uint8)
    if not len(planes):
        return [0] * numbers["length"]
    planes = planes.reshape(-1, numbers["length"]).astype(np.int64)
    folded = 256 ** np.arange(len(planes)) @ planes
    return (folded >> 1 ^ -(folded & 1)).cumsum().tolist()


def timeless(page):
    return re.sub(rb"[\d.]+ s</dd>", b"", page)


def test_no_output_changes_with_one_persons_route_or_times(tmp_path):
    """Her two days mirror each other, so the plan's figures are the same."""
    days = (
        [("n01 n11 n10", "13:37")] * 9 + [("n02", "22:00")],
        [("n21 n11 n10", "19:11")] * 9 + [("n32", "03:00")],
    )
    first, second = (mo.solve(town(trips)) for trips in days)
    assert first.served == second.served == 7
    for name in ("a.html", "a.png"):
        path = tmp_path / name
        assert timeless(written(first, path)) == timeless(written(second, path))
        pages = (timeless(written(each, path, personal=True)) for each in (first, second))
        assert len(set(pages)) == 2


@pytest.mark.parametrize(
    ("crowd", "synthetic", "roads"), [(4, False, 0), (5, False, 3), (1, True, 4)]
)
def test_a_road_needs_five_people_unless_the_city_is_synthetic(tmp_path, crowd, synthetic, roads):
    result = mo.solve(town([("n11 n10", "13:37")] * 7, crowd, synthetic=synthetic))
    page = written(result, tmp_path / "a.html")
    payload = payload_of(page)
    assert np.count_nonzero(unpacked(payload["map"]["demand"]["grades"])) == roads
    assert payload["trips"]["roads"]["values"]["length"] == roads
    assert b"zoe" not in page and b"person-" not in page


def test_a_cell_counts_people_and_not_their_trips():
    xy = np.array([[10.0, 10], [20, 20], [30, 30], [300, 10], [310, 10]])
    customer, count = np.array([0, 0, 1, 2, 3]), np.array([3, 3, 1, 4, 1])
    assert shown_places(xy, customer, count, 5).tolist() == [[375, 125]]
    assert shown_places(xy, customer, count, 1).tolist() == xy.tolist()


def test_a_day_steps_only_where_five_people_come_or_go():
    scene = mo.solve(town([("n11 n10", "13:37")]))._scene
    day = day_of(scene, np.arange(7), 5)
    assert day.curve.tolist() == [WITHHELD] * 8 + [6] + [WITHHELD] * 15
    assert (day.peak, day.peak_period) == (6, (480, 540))
    few = day_of(scene, np.arange(3, 7), 5)
    assert set(few.curve) == {WITHHELD} and (few.peak, few.peak_period) == (3, None)


def test_the_day_of_all_sites_does_not_give_away_a_small_one(tmp_path):
    sites = [{"id": "shop", "node": "n10", "capacity": 6}, {"id": "kiosk", "node": "n32"}]
    result = mo.solve(town([("n32 n22", "08:10")], sites=sites), 2)
    assert result.sites["served"].tolist() == [6, 1]
    curves = payload_of(written(result, tmp_path / "a.html"))["occupancy"]["curves"]
    both, shop, kiosk = np.reshape(unpacked(curves["values"]), (3, 24)).tolist()
    assert both == shop and set(kiosk) == {WITHHELD}


def test_warnings_and_reasons_name_nobody(tmp_path):
    stored = ["On import: ann.gpx: left out 2 trips with no road: rows 71, 72.", "New: 'ann'"]
    city = town(
        [("n11 n10", "13:37")],
        customers=[{"id": it} for it in ("zoe", "idle-ida", *(f"person-{i}" for i in range(6)))],
        friends=[{"a": "zoe", "b": "stranger-sam"}],
        warnings=stored,
    )
    planned, refused = mo.solve(city), mo.solve(city, serve_all=True)
    assert "idle-ida" in refused.reason and "stranger-sam" in " ".join(planned.warnings)
    outputs = [it._repr_html_() for it in (mo.check(city), mo.gap(city, methods=["exact"]))]
    for result in (planned, refused):
        outputs += [result._repr_html_(), *(it.get_text() for it in result.to_figure().texts)]
        outputs += [written(result, tmp_path / name).decode() for name in ("a.html", "a.geojson")]
    assert not re.findall(r"zoe|idle-ida|stranger-sam|person-|\bann\b|rows 71", " ".join(outputs))
    page = written(planned, tmp_path / "a.html").decode()
    assert "1 customer cannot be served, for lack of a trip." in page
    assert "2 technical warnings" in page
    assert b"stranger-sam" in written(planned, tmp_path / "a.html", personal=True)


def test_a_lay_reader_meets_no_commands(fig1):
    crowded = mo.solve(mo.Instance.from_matrix(np.ones((120, 120)), capacity=1), 2)
    costly = town([], sites=[{"id": "shop", "node": "n10", "cost": 9}])
    reasons = [mo.solve(costly, budget=1).reason, mo.solve(fig1, 1, serve_all=True).reason]
    lines = shared_warnings(crowded.warnings)
    assert len(lines) == len(crowded.warnings) == 2 and "technical" not in " ".join(lines)
    assert not re.findall(r"`|--|_|\bk\b", " ".join([*lines, *(it.shared for it in reasons)]))


def test_the_command_shows_customers_only_on_request(tmp_path):
    path = tmp_path / "a.html"
    for flag in ([], ["--personal"]):
        assert main(["solve", str(FIG1), "--out", str(path), *flag]) == 0
        assert (b'"u5"' in path.read_bytes()) == bool(flag)


@pytest.mark.parametrize("make", [high_street, with_bays])
def test_no_output_changes_with_where_one_unserved_person_lives(tmp_path, make):
    """The last one is out of reach at either node."""
    crowds = [(0, 40, "08:00"), (3, 30, "09:00"), (3, 30, "15:00")]
    first, second = (mo.solve(make([*crowds, (node, 1, "12:00")])) for node in (5, 6))
    for name in ("a.html", "a.png"):
        path = tmp_path / name
        assert timeless(written(first, path)) == timeless(written(second, path))
    pages = {timeless(written(it, tmp_path / "a.html", personal=True)) for it in (first, second)}
    assert len(pages) == 2 and b"person-" not in written(first, tmp_path / "a.html")


@pytest.mark.parametrize(
    ("counts", "share", "drawn"),
    [([4.9], 1, 0), ([2.5, 2.5], 1, 1), ([5], 0.1, 1), ([0.5] * 9, 1, 0)],
)
def test_fractions_of_people_add_up_to_five_before_they_are_drawn(tmp_path, counts, share, drawn):
    points = [(3, 30, "09:00"), *((6, count, "10:00") for count in counts)]
    result = mo.solve(high_street(points), share=share)
    layer = payload_of(written(result, tmp_path / "a.html"))["map"]["crowds"]
    assert layer["x"]["length"] - layer["served"] == drawn


def test_the_hour_of_a_few_who_are_turned_away_is_withheld(tmp_path):
    for late, bars in ((4, 1), (5, 2)):
        result = mo.solve(with_bays([(0, 40, "08:00"), (3, 20 + late, "19:00")]))
        assert written(result, tmp_path / "a.html").count(b'class="away"') == bars


def test_one_commuters_many_days_are_neither_a_crowd_nor_added_up(tmp_path):
    trips = [
        {"customer": "zoe", "path": "n01 n11 n10", "depart": f"2024-05-{day:02} 08:00"}
        for day in range(1, 11)
    ]
    care = {"cafe": {"bays": 3, "stay_mean": 30, "stay_sd": 0}}
    sites = [{"id": "shop", "node": "n10"}]
    city = mo.Instance(nodes=NODES, roads=ROADS, trips=trips, sites=sites, categories=care)
    result = mo.solve(city, 1, category="cafe", goal="coverage", within=100)
    shown = payload_of(written(result, tmp_path / "a.html"))
    assert shown["trips"]["roads"]["values"]["length"] == 0
    assert shown["trips"]["originsX"]["values"]["length"] == 0
    assert set(unpacked(shown["occupancy"]["curves"]["values"])) == {WITHHELD}
    whole = payload_of(written(result, tmp_path / "a.html", personal=True))
    assert max(unpacked(whole["occupancy"]["curves"]["values"])) == 1


def passed_round(result, folder):
    texts = [result._repr_html_(), *(it.get_text() for it in result.to_figure().findobj(Text))]
    texts.append(page := written(result, folder / "a.html").decode())
    texts.append(base64.b64decode(re.search('text/csv;base64,([^"]*)', page)[1]).decode())
    return " ".join([*texts, written(result, folder / "a.geojson").decode()])


def homes(size, **columns):
    names = [f"Ann {it}" for it in range(size)]
    return pd.DataFrame({"id": names, "x": EAST + 7 * np.arange(size), "y": NORTH, **columns})


@pytest.mark.parametrize("weight", [1, 120])
def test_a_site_at_a_home_does_not_bear_the_name_of_who_lives_there(tmp_path, weight):
    points = homes(9, count=weight, respondent="yes", illness="gout")
    result = mo.solve(mo.load(points, crs=UTM), 2, goal="median")
    assert result.sites["id"].str.startswith("Ann").all()
    shown = passed_round(result, tmp_path)
    assert "Site 2" in shown and not re.findall(r"Ann \d|gout", shown)
    assert b"Ann " in written(result, tmp_path / "a.html", personal=True)


def test_a_square_does_not_bear_the_name_of_one_who_lives_in_it(tmp_path):
    points = homes(61, count=[1] * 60 + [50]).assign(name=lambda it: it["id"])
    points.loc[60, ["id", "name", "x"]] = "Town", "Town", EAST + 5000
    result = mo.solve(mo.load(points, crs=UTM, cell=1000), 2, goal="median")
    shown = passed_round(result, tmp_path)
    assert '"square-1"' in shown and '"Town"' in shown and not re.findall(r"Ann \d", shown)


@pytest.mark.parametrize("by", ["id", "farm"])
def test_a_group_of_one_small_customer_is_not_named(tmp_path, by):
    points = homes(3, count=[50, 49, 20]).assign(farm=lambda it: it["id"])
    town = mo.load(points, crs=UTM, candidates=points[:1][["x", "y"]])
    shown = passed_round(mo.solve(town, 1, goal="median", by=by), tmp_path)
    assert {*re.findall(r"Ann \d", shown)} == {"Ann 0"} and "(2 small groups)" in shown


def test_no_group_tells_the_worst_travel_that_the_plan_withholds():
    points = homes(3, count=[50, 50, 1], ward=["a", "b", "b"]).assign(x=[0, 10, 9777])
    sites = [{"x": 0, "y": NORTH}, {"x": 9000, "y": NORTH}]
    result = mo.solve(mo.Instance(points=points, sites=sites), 2, goal="median", by="ward")
    assert result.worst_travel == 777 and "777" not in result._repr_html_()


def test_no_output_changes_with_a_weighted_respondents_diary(tmp_path):
    counts = [{"id": it, "count": 120} for it in ("zoe", *(f"person-{i}" for i in range(6)))]
    days = [("n01 n11 n10", "13:37"), ("n02", "22:00")], [("n21 n11 n10", "19:11")] * 2
    care = {"cafe": {"capacity": 900, "stay_mean": 30, "stay_sd": 0}}
    first, second = (mo.solve(town(it, customers=counts, categories=care)) for it in days)
    page = written(first, tmp_path / "a.html")
    assert timeless(page) == timeless(written(second, tmp_path / "a.html"))
    assert np.count_nonzero(unpacked(payload_of(page)["map"]["demand"]["grades"])) == 3


def test_a_traveller_is_never_named_whatever_their_count(tmp_path):
    result = mo.solve(town([("n11 n10", "13:37")], 0, customers=[{"id": "zoe", "count": 120}]))
    assert "zoe" not in passed_round(result, tmp_path)


@pytest.mark.parametrize("header", ["respondent", "RespondentID"])
def test_the_home_of_a_weighted_respondent_is_neither_named_nor_drawn(tmp_path, header):
    points = homes(6, count=120).rename(columns={"id": header})
    points.loc[5, "x"] += 3000
    town = mo.load(points, crs=UTM, candidates=points[:1][["x", "y"]])
    shown = payload_of(written(mo.solve(town, 1, goal="median"), tmp_path / "a.html"))
    assert shown["named"] is None and shown["map"]["crowds"]["people"] == ["600"]
