import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.instance.towns import journey, street, trip
from tests.support.utilities import PlainModel, instance_of, random_city


def between(customer, start, end):
    keys = ("from_x", "from_y", "to_x", "to_y")
    return {"customer": customer, "depart": "07:00", **dict(zip(keys, start + end, strict=True))}


@pytest.fixture(scope="module")
def ragged():
    """A street from a to e, a one-way road on to `end`, and a far village of p and q."""
    places = {**{name: (100 * i, 0) for i, name in enumerate("abcde")}, "end": (500, 0)}
    places |= {"p": (0, 9000), "q": (100, 9000)}
    roads = [{"from": a, "to": b} for a, b in ("ab", "bc", "cd", "de", "pq")]
    trips = [between(f"u{i:02}", (0, i), (400, 0)) for i in range(21)]
    trips += [between("lost", (0, 0), (400, 700)), journey("cut", "a", "p")]
    trips += [trip("villager", "p q", "08:15"), journey("u00", "a", "end")]
    return street(
        nodes=[{"id": name, "x": x, "y": y} for name, (x, y) in places.items()],
        roads=[*roads, {"from": "e", "to": "end", "oneway": True}],
        trips=trips,
        customers=[{"id": it} for it in {row["customer"] for row in trips}] + [{"id": "idle"}],
        sites=[{"id": "mid", "x": 150, "y": 30}, {"id": "dead", "node": "end"}],
        categories={"VCS": {"bays": 1, "hours": 10}},
    )


def test_sizes_are_those_of_the_tables_before_any_road_is_split(ragged):
    sizes = mo.check(ragged).sizes
    assert (sizes["nodes"], sizes["roads"], sizes["one_way_roads"]) == (8, 6, 1)
    assert (sizes["trips"], sizes["trips_left_out"], sizes["customers"]) == (23, 2, 25)


def test_snap_distances_name_the_farthest(ragged):
    audit = mo.check(ragged)
    distances = [*range(21), *[0] * 21]
    assert audit.trip_snaps["count"] == 42 and audit.trip_snaps["worst"] == 20
    assert audit.trip_snaps["p95"] == pytest.approx(np.percentile(distances, 95))
    farthest = {"row": 21, "customer": "u20", "end": "from", "metres": 20}
    assert audit.trip_snaps["farthest"][0] == farthest
    assert audit.site_snaps["farthest"] == [{"site": "mid", "metres": 30}]


def test_every_trip_left_out_has_its_reason(ragged):
    lost, cut = mo.check(ragged).rows("left_out")
    assert (lost["row"], lost["customer"], lost["to_metres"]) == (22, "lost", 700)
    assert lost["reason"].startswith("its end is over 500 m")
    assert (cut["row"], cut["from_metres"]) == (23, None) and "no road" in cut["reason"]


def test_islands_hold_their_sites_and_trips(ragged):
    audit = mo.check(ragged)
    counts = audit.islands[["nodes", "sites", "trips", "y"]].to_numpy().tolist()
    assert counts == [[2, 0, 1, 9000], [1, 1, 1, 0]]
    assert audit.rows("island_sites") == [{"site": "dead", "island": 2}]
    strays = audit.island_trips.to_numpy().tolist()
    assert strays == [["u00", "07:00:00", 0, 2], ["villager", "08:15:00", 1, 1]]


def test_unreachable_customers_have_their_reasons(ragged):
    reasons = dict(mo.check(ragged).unreachable[["customer", "reason"]].to_numpy())
    assert list(reasons) == ["cut", "idle", "lost", "villager"]
    assert "left out" in reasons["cut"] and "no trip" in reasons["idle"]
    assert "within reach" in reasons["villager"]
    # Nobody can come back from the dead end, so only the one who goes there can be served.
    assert len(mo.check(ragged, exclude=["mid"]).unreachable) == 24


@pytest.mark.parametrize("seed", range(20))
def test_reach_and_islands_match_the_plain_model(seed):
    city = random_city(seed, nodes=24)
    nodes = np.random.default_rng(seed).choice(list(city["graph"]), 3, replace=False).tolist()
    sites = pd.DataFrame({"id": nodes, "node": nodes, "capacity": [5, 5, seed % 2]})
    audit = mo.check(instance_of(city, sites=sites))
    reached = {name for _, name in PlainModel(city).utilities(nodes[: 2 + seed % 2])}
    assert set(audit.unreachable["customer"]) == set(city["people"]) - reached
    pieces = sorted(map(len, nx.strongly_connected_components(city["graph"])), reverse=True)
    assert audit.islands["nodes"].tolist() == pieces[1:]


def test_the_load_needs_a_category_and_k(ragged):
    assert mo.check(ragged, 2).load is None
    assert mo.check(ragged, category="vcs").load["load"] is None
    audit = mo.check(ragged, 2, category="vcs")
    assert (audit.load["places"], audit.load["load"]) == (10, 0.4)
    assert audit.load["sites_for_everyone"] is None and "a capacity of 5" in audit.load["meaning"]


def test_a_value_instance():
    values = [[1, np.nan, np.nan], [2, 3, np.nan]]
    instance = mo.Instance.from_matrix(values, capacity=[4, 6], counts=[1, 2, 7])
    audit = mo.check(instance, 1, exclude=["2"])
    assert audit.sizes == {"sites": 2, "customers": 10, "customer_ids": 3, "values": 3}
    assert audit.unreachable[["customer", "count"]].to_numpy().tolist() == [["2", 2], ["3", 7]]
    assert audit.load["load"] == 0.4 and audit.coordinates is None and audit.islands.empty
    assert "9 of 10 customers" in audit.summary["unreachable"][0]


@pytest.mark.parametrize(
    ("crs", "corner", "words"),
    [
        ("EPSG:32618", (585_000, 4_510_000), "in that system"),
        ("EPSG:2263", (990_000, 210_000), "converted from US survey foot"),
        ("EPSG:3857", (-8_235_000, 4_975_000), "out of scale"),
    ],
)
def test_it_says_how_distances_are_measured(crs, corner, words):
    nodes = [{"id": it, "x": corner[0] + 100 * i, "y": corner[1]} for i, it in enumerate("abcdez")]
    audit = mo.check(street(crs=crs, nodes=nodes))
    assert words in audit.coordinates["measured"] and crs in audit.coordinates["system"]
    assert audit.islands[["x", "y"]].iloc[0].tolist() == pytest.approx([corner[0] + 500, corner[1]])


def test_a_fault_in_the_instances_query_is_a_warning_and_one_in_the_call_an_error():
    instance = street(query={"category": "VCS", "k": 9})
    assert "k is 9" in mo.check(instance).warnings[0]
    with pytest.raises(mo.InputError, match="unknown category"):
        mo.check(instance, 2, category="Cafe")
    spaced = mo.check(instance, 2, require=["a", "b"], min_spacing=150)
    assert "There is no plan: min_spacing" in spaced.warnings[0]


def test_a_notebook_names_no_customer():
    trips = [trip("u", "a b")]
    page = mo.check(street(trips=trips, customers=[{"id": "u"}, {"id": "<b>x"}]))._repr_html_()
    assert "1 customer cannot be served" in page and "&gt;x" not in page and "<b>x" not in page


def test_the_command(fig1_path, tmp_path, capsys):
    assert main(["check", str(fig1_path), "-q"]) == 0
    out, err = capsys.readouterr()
    assert "at most 8 places for 6 customers" in out and not err
    assert main(["check", str(fig1_path), "-q", "--json", "--out", str(tmp_path / "a.json")]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document == json.loads((tmp_path / "a.json").read_text())
    assert document["sizes"]["sites"] == 4 and document["left_out"] == []
    assert main(["check", str(tmp_path / "missing.json"), "-q"]) == 2
