"""Travel tables, long and wide, as routers and people write them."""

import json

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt import InputError, Instance
from mitlp_opt.cli.main import main

TRAVEL = {("A", "p"): 1, ("A", "q"): 2.5, ("B", "p"): 4, ("B", "q"): 3, ("B", "r"): 6}
ROWS = [(site, customer, travel) for (site, customer), travel in TRAVEL.items()]


def pairs(instance):
    data = instance.data
    sites = [*data.sites.ids, *(data.existing.sites.ids if data.existing else ())]
    return {
        (site, data.customers.ids[customer]): travel
        for at, site in enumerate(sites)
        for customer, travel in zip(*data.content.columns.column(at), strict=True)
    }


def long(header, row="{c},{s},{t}", end=""):
    lines = (row.format(s=s, c=c, t=t, n=ord(s), m=ord(c), sec=60 * t) for s, c, t in ROWS)
    return "\n".join([header, *lines, end])


@pytest.fixture
def load(tmp_path):
    def load(text, name="matrix.csv", **keywords):
        for key in keywords.keys() & {"counts", "candidates", "facilities"}:
            (tmp_path / f"{key}.csv").write_text(keywords[key])
            keywords[key] = tmp_path / f"{key}.csv"
        (tmp_path / name).write_text(text)
        return mo.load(tmp_path / name, **keywords)

    return load


ARCGIS = "OID,OriginOID,DestinationOID,Total_Time,Total_Distance,OriginName,DestinationName"


@pytest.mark.parametrize(
    ("text", "keywords", "measure"),
    [
        (long("customer,site,travel"), {}, None),
        (long("Customer,Site,Minutes", end="Total,,16.5"), {}, "minutes"),
        (long(",from_id,to_id,travel_time", "0,{c},{s},{t}", "0,r,A,"), {}, "minutes"),
        (long("from_id,to_id,travel_time_p25,travel_time_p50", "{c},{s},0,{t}"), {}, "minutes"),
        (long("from,to,distance_m", "{s},{c},{t}"), {"sites_in": "origins"}, "metres"),
        (long("from,to,duration", "{s},{c},{t}"), {"counts": "zone,pop\np,1\nq,2\nr,3"}, None),
        (long("from,to,duration", "{c},{s},{sec}"), {"travel_unit": "seconds"}, "minutes"),
        (long(ARCGIS, "1,{m},{n},{t},9,{c},{s}"), {}, None),
        (long("FacilityID,DemandID,Total_Minutes", "{s},{c},{t}"), {}, "minutes"),
        (long("a,b,c"), {"travel_columns": {"site": "b", "customer": "a"}}, None),
        ("site,p,q,r\nB,4,3,6\nA,1,2.5,", {}, None),
        ("customer,B,A\np,4,1\nq,3,2.5\nr,6,NA", {}, None),
        ("p,site,q,r\n4,B,3,6\n1,A,2.5,", {}, None),
        ("to_id,p,q,r\nA,1,2.5,inf\nB,4,3,6", {}, None),
        ("Drive times, 2024\n\n;A;B\np;1;4\nq;2,5;3\nr;;6", {"sites_in": "columns"}, None),
        (",p,q,r\nA,1,2.5,\nB,4,3,6", {"candidates": "name,cost\nA,1\nB,2"}, None),
        ("site,p,q,r,Total\nA,1,2.5,,3.5\nB,4,3,6,13\nTotal,5,5.5,6,16.5", {}, None),
    ],
)
def test_every_layout_gives_the_same_pairs(load, text, keywords, measure):
    instance = load(text, **keywords)
    assert pairs(instance) == pytest.approx(TRAVEL)
    assert instance.data.content.measure == measure


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        (",p,q,r\nA,1,2.5,\nB,4,3,6", {}, "--sites-in rows or --sites-in columns"),
        (",p,q\np,0,2\nq,3,0", {}, "--sites-in rows"),
        (long("from_id,to_id,travel_time", "{s},{c},{t}"), {}, "--sites-in origins"),
        (long("a,b,c"), {}, "--travel-columns site="),
        (long("customer,site,x,y", "{c},{s},{t},1"), {}, "which column holds the travel"),
        (long("customer,site,travel", end="p,A,7"), {}, "row 7: this pair already .* row 2"),
        ("site,p,q\nA,1,2\nB,-1,3", {}, "row 3, column 'p': '-1' is no travel"),
        ("site,p,q\nA,1,far\nB,1,3", {}, "row 2, column 'q'"),
        ("site,p,p\nA,1,2", {}, "two columns are headed 'p'"),
        ("0,2.5,4\n2.5,0,3\n4,3,0", {}, "needs ids"),
        (long("customer,site,travel"), {"counts": "id,count\np,1\nq,1\nR,1"}, "no customer 'R'"),
        (long("customer,site,travel"), {"counts": "id,homes\np,1"}, "no column is headed 'count'"),
        (long("customer,site,travel"), {"facilities": "id\nA\nB"}, "no candidates"),
        (long("customer,site,travel"), {"site_in": "rows"}, "Did you mean 'sites_in'"),
    ],
)
def test_what_is_in_doubt_is_refused(load, text, keywords, message):
    with pytest.raises(InputError, match=message):
        load(text, **keywords)


def test_a_place_may_have_the_name_of_a_column(load):
    assert pairs(load("customer,Depot,North\np,1,2\nq,3,4"))["Depot", "q"] == 3


def test_the_side_of_a_symmetric_matrix_does_not_matter(load):
    assert pairs(load(",q,p\np,2,0\nq,0,2"))["p", "q"] == 2


def test_lists_pick_from_a_square_matrix_in_the_direction_of_travel(load):
    text = "from_id,1,2,3\n1,0,5,6\n2,7,0,8\n3,9,4,0"
    counts = "id,count\n1,0.5\n2,3\nTotal,3.5"
    instance = load(text, counts=counts, candidates="id\n3", facilities="id,ports\n2,4", capacity=9)
    assert pairs(instance) == {("3", "1"): 6, ("3", "2"): 8, ("2", "1"): 5, ("2", "2"): 0}
    data = instance.data
    assert data.customers.counts.tolist() == [0.5, 3]
    assert [*data.sites.capacity, *data.existing.sites.bays.bays] == [9, 4]


def test_an_osrm_table_is_in_seconds_from_its_sources(load):
    places = [{"location": [7.41, 43.73]}, {"location": [7.42, 43.74]}]
    answer = {"code": "Ok", "durations": [[60, 90], [None, 30], [0, 6]], "destinations": places}
    instance = load(json.dumps(answer), "table.json")
    expected = {("1", "1"): 1, ("2", "1"): 1.5, ("2", "2"): 0.5, ("1", "3"): 0, ("2", "3"): 0.1}
    assert pairs(instance) == pytest.approx(expected)
    assert instance.data.content.measure == "minutes"
    assert instance.data.sites.position["lon"].tolist() == [7.41, 7.42]


def test_frames_and_arrays():
    frame = pd.DataFrame(ROWS, columns=["site", "customer", "travel"])
    wide = frame.pivot(index="site", columns="customer", values="travel")
    for given in (frame, frame[::-1], wide, wide.T, frame.set_index(["site", "customer"])):
        assert pairs(Instance(travel=given)) == TRAVEL
    counts, xy = pd.Series({"r": 3, "q": 0.5, "p": 1}), [[7.41, 43.73], [7.42, 43.73]]
    instance = Instance.from_travel(wide, counts=counts, existing=[True, False], xy=xy, crs=4326)
    assert pairs(instance) == TRAVEL and instance.data.sites.ids.tolist() == ["B"]
    assert instance.data.customers.counts.tolist() == [1, 0.5, 3]
    apart = instance.data.sites.xy - instance.data.existing.sites.xy
    assert np.hypot(*apart[0]) == pytest.approx(805, abs=2)
    assert np.ptp(Instance.from_matrix(wide, xy=xy, crs=4326).data.sites.xy[:, 0]) > 800
    assert pairs(Instance.from_travel([[np.inf, 2]])) == {("1", "2"): 2}


def test_a_matrix_is_solved_from_the_command_line(tmp_path, capsys):
    (tmp_path / "m.csv").write_text(long("village,place,t"))
    (tmp_path / "c.csv").write_text("id,population\np,10\nq,2\nr,1")
    flags = ["--travel-columns", "site=place", "--counts", str(tmp_path / "c.csv"), "--json"]
    assert main(["solve", str(tmp_path / "m.csv"), "--goal", "median", "-k", "2", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["objective"] == 21
