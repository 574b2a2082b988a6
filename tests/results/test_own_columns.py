"""The user's own columns, and the streets' names, come through to results."""

import json

import networkx as nx
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.plan_text import result_text
from mitlp_opt.instance.digest import instance_digest
from mitlp_opt.results.notices import UNCHECKED_SITES
from tests.results.towns import EAST, NORTH, UTM, high_street, values

SITES = pd.DataFrame(
    {
        "id": [10, 3],
        "node": [1, 3],
        "Name": ["Depot", "=Old school"],
        "postcode": [None, "007"],
        "value": ["low", "high"],
        "cls": ["#N/A", "b"],
    }
)
OWN = {"name": "=Old school", "postcode": "007", "given_value": "high", "cls": "b"}


@pytest.mark.parametrize("kind", ["frame", "rows", "csv", "parquet"])
def test_other_columns_come_through_as_they_were_written(tmp_path, kind):
    sites = {"frame": SITES, "rows": SITES.to_dict("records")}.get(kind, tmp_path / f"s.{kind}")
    if kind in ("csv", "parquet"):
        getattr(SITES, f"to_{kind}")(sites)
    instance = high_street(sites=sites)
    result = mo.solve(instance)
    result.write(tmp_path / "a.geojson")
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    for row in (result.to_dict()["sites"][0], feature["properties"], result.sites.iloc[0]):
        assert {name: row[name] for name in OWN} == OWN
        assert (row["id"], row["value"], row["street"]) == ("3", 30, "High <b>Street")
    assert list(result.sites)[-5:] == ["street", *OWN]
    assert result.existing["operator"].tolist() == ["Town"]
    bare = high_street(sites=SITES[["id", "node"]])
    assert instance_digest(instance.data) == instance_digest(bare.data)


def test_numbers_stay_numbers_and_odd_cells_do_no_harm(tmp_path):
    odd = {"rent": [float("inf"), 9.5], "floor": [1, 2], "since": pd.Timestamp("2020-01-02")}
    odd |= {"tags": [["a"], {"b": 1}], "photo": b"\xff", "lift": [None, True]}
    result = mo.solve(high_street(sites=SITES[["id", "node"]].assign(**odd)), 2)
    result.write(tmp_path / "a.json")
    best, other = json.loads((tmp_path / "a.json").read_text())["sites"]
    assert (best["rent"], best["floor"], best["lift"], other["rent"]) == (9.5, 2, True, None)
    assert best["since"].startswith("2020-01-02") and "photo" not in best


def test_a_result_joins_to_a_frame_with_integer_ids():
    result = mo.solve(high_street(sites=SITES))
    renamed = SITES.rename(columns={"id": "plot"})
    for joined in (
        result.join(SITES),
        result.join(renamed, "plot"),
        result.join(SITES.set_index("id")),
    ):
        assert joined["chosen"].tolist() == [False, True]
        assert joined["served"].tolist() == joined["plan_value"].astype("Int64").tolist()
        assert joined["served"].iloc[1] == 30 and joined["value"].tolist() == ["low", "high"]
        assert "street" in joined and not {"name", "given_value", "plan_postcode"} & set(joined)
    assert result.join(SITES)["id"].equals(SITES["id"]) and "chosen" not in SITES
    with pytest.raises(mo.InputError, match="none of the ids 3"):
        result.join(renamed)


def test_an_import_keeps_other_columns_and_the_streets_of_a_graph(tmp_path):
    graph = nx.Graph(crs=UTM)
    graph.add_nodes_from((i, {"x": EAST + 500 * i, "y": NORTH}) for i in range(4))
    names = ["Mill Lane", ["Long Acre", "Strand"], "['Quay Side', 'Dock']"]
    graph.add_edges_from((i, i + 1, {"name": name}) for i, name in enumerate(names))
    sites = [
        {"id": i, "x": EAST + 250 + 500 * i, "y": NORTH + 9, "name": "Lot", "zip": f"0{i}"}
        | {"capacity": 1}
        for i in range(3)
    ]
    city = mo.import_city(
        graph,
        points=[{"id": "p", "node": 0, "count": 8}],
        sites=sites,
        facilities=[{"node": 3, "opened": "May"}],
        columns={"sites": {"capacity": ""}},
    )
    result = mo.solve(mo.load(city.write(tmp_path / "city")), 3, goal="median")
    table = result.sites.sort_values("id")
    assert table["street"].tolist() == ["Mill Lane", "Long Acre", "Quay Side"]
    assert table["zip"].tolist() == ["00", "01", "02"] and set(table["name"]) == {"Lot"}
    assert table["given_capacity"].tolist() == [1] * 3 and table["served"].iloc[0] == 8
    assert result.existing["opened"].tolist() == ["May"]


def test_sites_that_nobody_listed_are_called_unchecked(tmp_path):
    result = mo.solve(high_street(sites=None))
    result.write(tmp_path / "a.html")
    for output in ((tmp_path / "a.html").read_text("utf-8"), result._repr_html_()):
        assert UNCHECKED_SITES in output
    firmness = mo.stability(high_street(sites=None), plan=result, samples=1)
    for answer in (result, mo.compare(result.to_dict(), result), firmness):
        assert UNCHECKED_SITES in answer.warnings
        assert UNCHECKED_SITES in " ".join(it.get_text() for it in answer.to_figure().texts)
    for other in (high_street(), high_street(sites=None, synthetic=True), values()):
        assert UNCHECKED_SITES not in mo.solve(other, 1).warnings


def test_a_cost_comes_through_with_no_budget(tmp_path):
    result = mo.solve(high_street(sites=SITES.assign(cost=[None, 1250.5])), 2)
    assert [it["cost"] for it in result.rows("sites")] == [1250.5, None]
    assert result.cost is None and result.rows("existing")[0]["cost"] is None
    result.write(tmp_path / "a.html")
    assert ">1,250.5</td>" in (tmp_path / "a.html").read_text("utf-8")
    assert "1,250.5" in result_text(result)
    assert "cost" not in mo.solve(high_street()).sites


def test_customers_keep_their_own_columns_whether_or_not_they_are_served(tmp_path):
    own = {"name": ["Near", "Far"], "reason": ["a", "b"], "capacity": ["c", "d"]}
    points = pd.DataFrame({"id": ["n", "f"], "x": [0, 900], "y": 0, "count": 9, **own})
    town = mo.Instance(points=points, sites=[{"id": "s", "x": 0, "y": 0}])
    result = mo.solve(town, 1, goal="coverage", within=100)
    (served,), (left,) = result.rows("assignments"), result.rows("unserved")
    assert (served["name"], served["given_capacity"]) == ("Near", "c")
    assert (left["name"], left["reason"], left["given_reason"]) == ("Far", "out of reach", "b")
