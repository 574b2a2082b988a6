"""Travel tables, long and wide, as routers and people write them."""

import json
import re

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
        ("site,p,q,r\nA,1,2.5,1.79769313486232E+308\nB,4,3,6", {}, None),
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
        (long("customer,site,travel"), {"counts": "id,homes\np,1"}, "counts:count=.homes"),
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


COUNTS = {"p": 10, "q": 20, "r": 10}
WIDE = {"id": "pqr", "n": [10, 20, 10], "A": [1, 2.5, ""], "B": [4, 3, 6], "oid": [1, 2, 3]}
WIDE |= {"lon": [7.41, 7.42, 7.43], "lat": [43.7] * 3, "note": ["ford", "", "2 gates"]}


def weighted(header, row):
    lines = (row.format(s=s, c=c, t=t, n=COUNTS[c], cap=ord(s)) for s, c, t in ROWS)
    return "\n".join([header, *lines])


def wide(header, keys):
    rows = zip(*(WIDE[key] for key in keys.split()), strict=True)
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        (weighted("facility_id,demand_id,demand,distance", "{s},{c},{n},{t}"), {}),
        (weighted("distance,name,DestinationName,demand", "{t},{s},{c},{n}"), {}),
        (weighted("origin,destination,Population,time", "{s},{c},{n},{t}"), {}),
        (weighted("weight,customer,site,minutes", "{n},{c},{s},{t}"), {}),
        (weighted("site,customer,t,flow", "{s},{c},{t},{n}"), {}),
        (
            weighted("site,customer,travel,POP20", "{s},{c},{t},{n}"),
            {"columns": {"travel": {"count": "POP20"}}},
        ),
        (
            weighted("site,customer,travel,demand", "{s},{c},{t},{n}"),
            {"counts": "OBJECTID,ID,NAME,HOUSEHOLDS,POP\n1,7,p,1,10\n2,8,q,1,20\n3,9,r,1,10"},
        ),
        (
            long("site,customer,travel", "{s},{c},{t}"),
            {
                "counts": "OBJECTID,NAME,n_patients\n1,p,10\n2,q,20\n3,r,10",
                "columns": {"counts": {"count": "n_patients"}},
            },
        ),
        (
            long("", "{s},{c},{t}").strip(),
            {
                "counts": "p,10\nq,20\nr,10",
                "columns": {
                    "travel": {"site": 1, "customer": 2, "travel": 3},
                    "counts": {"id": 1, "count": 2},
                },
            },
        ),
        (wide("village,population,A,B", "id n A B"), {}),
        (wide("village,A,B", "id A B"), {"counts": ",population\np,10\nq,20\nr,10"}),
        (wide("Name,A,B,Demand", "id A B n"), {}),
        (wide("village,Longitude,Latitude,people,A,B", "id lon lat n A B"), {}),
        (wide("village,X,Y,A,weight,B", "id lon lat A n B"), {}),
        (wide("OBJECTID,NAME,pop,A,B,Remarks", "oid id n A B note"), {}),
        (wide("Bemerkung,A,B,Dorf,count", "note A B id n"), {}),
        (wide("zone,area_km2,count,A,B", "id lon n A B"), {"sites_in": "columns"}),
        (wide("village,POP2000,A,B", "id n A B"), {"columns": {"travel": {"count": "POP2000"}}}),
        ("site,p,q,r\nA,1,2.5,\nB,4,3,6\nDemand,10,20,10", {}),
    ],
)
def test_a_count_is_never_lost_or_taken_for_a_place(load, text, keywords):
    instance = load(text, **keywords)
    assert pairs(instance) == TRAVEL
    assert instance.data.customers.counts.tolist() == list(COUNTS.values())


@pytest.mark.parametrize(
    "text",
    [
        wide("village,lon,lat,A,B", "id lon lat A B"),
        wide(",village,A,B,notes", "oid id A B note"),
        wide("village,POINT_X,POINT_Y,A,B", "id lon lat A B"),
        wide("village,Lat (N),Long (E),A,B", "id lat lon A B"),
        "village,A,B,Average\np,1,4,2.5\nq,2.5,3,2.75\nr,,6,6",
        wide("A,B,village", "A B id"),
        long("site,demand,travel", "{s},{c},{t}"),
        long("site,customer,weight", "{s},{c},{t}"),
    ],
)
def test_other_columns_leave_the_pairs_as_they_are(load, text):
    instance = load(text)
    assert pairs(instance) == TRAVEL and instance.data.customers.counts.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "text",
    [
        weighted("site,customer,travel,capacity", "{s},{c},{t},{cap}"),
        ",p,q,r,Capacity\nA,1,2.5,,65\nB,4,3,6,66",
    ],
)
def test_a_capacity_in_the_matrix_is_the_sites(load, text):
    instance = load(text)
    assert pairs(instance) == TRAVEL and instance.data.sites.capacity.tolist() == [65, 66]


@pytest.mark.parametrize("name", ["Area", "Max", "Rent", "Notes", "Zip"])
def test_a_site_named_like_a_statistic_is_never_dropped(load, tmp_path, name):
    cells = "\np,4,9,3\nq,7,2,8.5\nr,5,6,1"
    every = sorted(["Hill", "Port", name])
    assert load(f"village,Hill,{name},Port{cells}").data.sites.ids.tolist() == every
    last = f"village,Hill,Port,{name}{cells}"
    with pytest.raises(InputError, match=f"'{name}' look like travel.*--candidates"):
        load(last)
    for listed in (every, ["Hill", "Port"]):
        assert load(last, candidates="\n".join(["id", *listed])).data.sites.ids.tolist() == listed
    (tmp_path / "saved.json").write_text(json.dumps({"format": 1, "travel": "matrix.csv"}))
    assert mo.load(tmp_path / "saved.json").data.sites.ids.tolist() == every


def test_a_true_summary_or_a_statistic_out_of_scale_is_no_site(load):
    data = load("village,Hill,Port,Max,Area\np,4,9,9,310\nq,7,2,7,95\nr,5,6,6,120").data
    assert data.sites.ids.tolist() == ["Hill", "Port"]
    assert any("'Max'" in str(it) and "'Area'" in str(it) for it in data.warnings)


@pytest.mark.parametrize(
    "sites",
    [
        *("X,Y,Z", "N,S,E", "N1,N2,S1", "Poplar,Madrid,Costa", "Area 1,School 2,Reno"),
        *(
            "Existing,New,Town",
            "Demand 1,Demand 2,Demand 10",
            "Long Beach,Site X,Site Y",
            "Long,Hill,Court",
        ),
    ],
)
def test_places_that_look_like_columns_stay_places(load, sites):
    instance = load(f"village,{sites}\np,1,2,3\nq,4,5,6")
    assert instance.data.sites.ids.tolist() == sorted(sites.split(","))
    rows = load("site,p,q\n" + "\n".join(f"{it},4,5" for it in sites.split(",")))
    assert rows.data.sites.ids.tolist() == sorted(sites.split(","))


def test_a_list_settles_that_a_header_is_a_place(load):
    instance = load("village,Weight,North\np,1,2\nq,4,5", candidates="id\nWeight\nNorth")
    assert pairs(instance)["Weight", "q"] == 4


def test_what_was_not_read_is_listed(load):
    text = weighted("site,customer,travel,mode", "{s},{c},{t},car")
    instance = load(text, counts="id,count,parish\np,1,x\nq,1,x\nr,1,y")
    assert set(instance.warnings) == {
        "travel (matrix.csv): did not read 'mode'.",
        "customers (counts.csv): only passes on to results 'parish'.",
    }


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        (weighted("site,customer,travel,demand", "{s},{c},{t},{t}"), {}, "travel:count=\\."),
        (weighted("site,customer,travel,n_patients", "{s},{c},{t},{n}"), {}, 'count="n_patients"'),
        (weighted("site,customer,travel,max_capacity", "{s},{c},{t},{cap}"), {}, "be the capacity"),
        (weighted("site,customer,travel,min_size", "{s},{c},{t},{cap}"), {}, "travel:min_load="),
        (weighted("site,customer,travel,status", "{s},{c},{t},existing"), {}, 'existing="status"'),
        (weighted("site,customer,population", "{s},{c},{n}"), {}, "which column holds the travel"),
        (wide("village,POP2000,A,B", "id n A B"), {}, 'travel:count="POP2000"'),
        (wide("site,population,A,B", "id n A B"), {}, "not give one for each customer"),
        (wide("village,population", "id n"), {}, "table of places"),
        (wide("name,x,y", "id lon lat"), {"sites_in": "columns"}, "table of places"),
        (wide("id,lon,lat,population,wells,goats", "id lon lat n oid B"), {}, "table of places"),
        (
            wide("Village,Lon,Lat,Elevation,Wells,Goats", "id lon lat n oid B"),
            {},
            "table of places",
        ),
        (wide("Gemeinde,Name,A,B", "oid id A B"), {}, 'travel:id="Gemeinde"'),
        ("A,71,71,3\nB,4,3,6", {}, "has no header"),
        ("71,12,71\n4,3,6", {}, "has no header"),
        ("A,7,2,3\nB,4,3,6", {"sites_in": "rows"}, "first row holds travel"),
        (long("customer,site,travel"), {"candidates": "A\nB"}, "has no header, since 'A'"),
        ("site,1,2,3\nA,4,3,6", {"counts": "OBJECTID,Ward,pop\n1,3,1\n2,1,1\n3,2,1"}, "both be"),
    ],
)
def test_what_would_give_a_wrong_plan_is_refused(load, text, keywords, message):
    with pytest.raises(InputError, match=message):
        load(text, **keywords)


@pytest.mark.parametrize(
    "mark", ["999", "9999", "99999.9", "1000000", "2147483647", "4294967.295", "3.4e+38", "-1"]
)
def test_a_number_for_no_route_is_refused_until_it_is_named(load, mark):
    for text in (
        f"site,p,q,r\nA,1,2.5,{mark}\nB,4,3,6",
        long("site,customer,t", "{s},{c},{t}", f"A,r,{mark}"),
    ):
        with pytest.raises(InputError, match=f"row .*--no-route.{re.escape(mark)}"):
            load(text)
        assert pairs(load(text, no_route=mark)) == TRAVEL


def test_a_number_for_no_route_is_told_from_a_long_travel(load):
    assert pairs(load("site,p,q\nA,1,9999", no_route="none"))["A", "q"] == 9999
    assert pairs(load("site,p,q,r\nA,9999,9980,700"))["A", "p"] == 9999
    with pytest.raises(InputError, match="9999 seems to stand for no route"):
        load("site,p,q,r\nA,9999,12400,9999\nB,700,9999,8000")
    with pytest.raises(InputError, match="9999 seems to stand for no route"):
        Instance.from_travel([[1, 9999]])
    assert pairs(Instance.from_travel([[1, 9999]], no_route=9999)) == {("1", "1"): 1}


@pytest.mark.parametrize(
    ("header", "measure", "factor"),
    [
        ("duration_s", "minutes", 1 / 60),
        ("Time (seconds)", "minutes", 1 / 60),
        ("time_h", "minutes", 60),
        ("Total_Miles", "metres", 1609.344),
        ("Total_Kilometers", "metres", 1000),
        ("dist_km", "metres", 1000),
        ("Length [ft]", "metres", 0.3048),
        ("durations", None, 1),
    ],
)
def test_a_header_states_the_unit(load, header, measure, factor):
    for text in (long(f"customer,site,{header}"), f"{header},p,q,r\nA,1,2.5,\nB,4,3,6"):
        instance = load(text, sites_in="rows")
        assert pairs(instance) == pytest.approx({at: it * factor for at, it in TRAVEL.items()})
        assert instance.data.content.measure == measure


@pytest.mark.parametrize("header", ["Total_Time", "time", "duration", "distance"])
def test_bays_ask_for_the_unit(load, header):
    text = long(f"customer,site,{header}")
    beside = {
        "counts": "id,count,depart,stay\np,1,08:00,5\nq,1,08:00,5\nr,1,08:00,5",
        "candidates": "id,bays\nA,1\nB,1",
    }
    with pytest.raises(InputError, match="--travel-unit"):
        mo.solve(load(text, **beside), 1, goal="coverage", within=9)
    timed = load(text, **beside, travel_unit="minutes")
    assert mo.solve(timed, 1, goal="coverage", within=9).objective == 1


ENDS = [{"lon": 7.41, "lat": 43.73}, {"lon": 7.42, "lat": 43.73}]
CELLS = [[{"time": 90, "distance": 2.5}, {"time": None, "distance": None}]] * 2


@pytest.mark.parametrize(
    ("answer", "keywords", "travel"),
    [
        ({"distances": [[2.5, None]] * 2, "metadata": {"query": {"units": "km"}}}, {}, 2500),
        ({"metadata": {"query": {"units": "km"}}, "durations": [[90, None]] * 2}, {}, 1.5),
        ({"sources_to_targets": CELLS, "targets": ENDS, "units": "kilometers"}, {}, 1.5),
        (
            {"units": "miles", "sources_to_targets": CELLS, "targets": [ENDS]},
            {"travel_columns": {"travel": "distances"}},
            2.5 * 1609.344,
        ),
        ({"warnings": [], "sources_to_targets": {"distances": [[2.5, None]] * 2}}, {}, 2500),
        ({"durations": [[90, 214748364.7]] * 2}, {"no_route": 214748364.7}, 1.5),
    ],
)
def test_other_routers_answers_are_in_their_stated_unit(load, answer, keywords, travel):
    found = pairs(load(json.dumps(answer), "answer.json", **keywords))
    assert found == pytest.approx({("1", "1"): travel, ("1", "2"): travel})


def test_a_distance_just_below_0_is_the_straight_line(load):
    places = [{"location": [7.41, 43.73]}, {"location": [7.4101, 43.73]}]
    answer = {"code": "Ok", "distances": [[0, -8.7], [9, 0]]}
    instance = load(json.dumps(answer | {"sources": places, "destinations": places}), "t.json")
    assert pairs(instance)["2", "1"] == pytest.approx(8.06, abs=0.01)
    assert "row 1, column 2: took -8.7 as the straight line" in instance.warnings[0]
    assert pairs(load(json.dumps(answer), "t.json"))["2", "1"] == 0
    with pytest.raises(InputError, match="row 2, column 1: '-5000' is no travel"):
        load(json.dumps({"distances": [[0, 1], [-5000, 0]]}), "t.json")


@pytest.mark.parametrize(
    "counts",
    ['id,population\np,"1,421"\nq,95\nr,"12,500"', "id;weight\np;1.421\nq;95\nr;12.500"],
)
def test_people_come_in_thousands(load, counts):
    instance = load(long("customer,site,travel"), counts=counts)
    assert instance.data.customers.counts.tolist() == [1421, 95, 12500]


@pytest.mark.parametrize(
    ("beside", "message"),
    [
        ({"counts": "id;weight\np;1.421\nq;2\nr;1.125"}, "is ambiguous"),
        ({"counts": 'id,count\np,"1,421"\nq,2000\nr,1'}, "is ambiguous"),
        ({"candidates": "id,capacity\n"}, "has no rows"),
    ],
)
def test_a_list_in_doubt_is_refused(load, beside, message):
    with pytest.raises(InputError, match=message):
        load(long("customer,site,travel"), **beside)


def wide(header, *rows):
    return "\n".join([header, *(",".join(map(str, (f"v{at}", *it))) for at, it in enumerate(rows))])


@pytest.mark.parametrize(
    ("header", "scale"),
    [
        *((it, 1) for it in ("Patients per week", "Annual demand (t)", "Families", "Bevölkerung")),
        ("under5", 100),
        ("Goats", 0.01),
    ],
)
def test_a_count_of_any_name_is_no_site(load, header, scale):
    rows = [(500 * scale, 500, 900), (200 * scale, 700, 100), (700 * scale, 100, 800)]
    text = wide(f"village,{header},Ordino,Encamp", *rows)
    with pytest.raises(InputError, match=re.escape(f'travel:count="{header}"')):
        load(text)
    data = load(text, columns={"travel": {"count": header}}).data
    assert data.sites.ids.tolist() == ["Encamp", "Ordino"]
    assert data.customers.counts.tolist() == [it[0] for it in rows]


def test_statistics_beside_positions_are_told_from_travel(load):
    random = np.random.default_rng(0)
    xy, statistics = random.random((30, 2)), random.integers(90, size=(30, 2))
    travel = np.column_stack([60 * np.hypot(*(xy - it).T) for it in ((0.2, 0.3), (1.5, 0))])
    for header, cells, rows in (("Wells,Goats", statistics, 3), ("Altura,Ganado", statistics, 30)):
        text = wide(f"Village,Lon,Lat,{header}", *np.hstack([xy, cells])[:rows])
        with pytest.raises(InputError, match="table of places and no matrix"):
            load(text, travel_unit="minutes")
        assert len(load(text, sites_in="columns").data.sites.ids) == 2
    real = load(wide("Village,Lon,Lat,Encamp,Ordino", *np.hstack([xy, travel.round()])))
    assert real.data.sites.ids.tolist() == ["Encamp", "Ordino"]


@pytest.mark.parametrize(
    ("text", "costs"),
    [
        ("id,cost\nA,$1250.5\nB,$900", [1250.5, 900]),
        ('id,cost\nA,"$1,250"\nB,900', [1250, 900]),
        ("id;cost\nA;1.250,50 €\nB;900,00 €", [1250.5, 900]),
        ("id,cost\nA,CHF 1'250\nB,CHF 900", [1250, 900]),
    ],
)
def test_a_cost_may_name_its_one_currency(load, text, costs):
    assert load(long("customer,site,travel"), candidates=text).data.sites.cost.tolist() == costs
    with pytest.raises(InputError, match="one currency"):
        load(long("customer,site,travel"), candidates="id,cost\nA,$5\nB,€6")


@pytest.mark.parametrize(
    ("text", "travel", "warning"),
    [
        ("site,customer,km\nA,p,1\nB,p,2", [1, 2], '"travel_unit": "km"'),
        ("site,customer,travel\nA,p,9999\nB,p,2000", [9999, 2000], "--no-route none"),
        ("site,customer,minutes,households\nA,p,1,7\nB,p,2,7", [1, 2], "households"),
    ],
)
def test_an_instance_file_keeps_the_meaning_of_its_numbers(load, tmp_path, text, travel, warning):
    (tmp_path / "t.csv").write_text(text)
    document = {"format": 1, "travel": "t.csv", "customers": [{"id": "p", "count": 4}]}
    instance = load(json.dumps(document), "instance.json")
    assert list(pairs(instance).values()) == travel and instance.data.customers.counts == [4]
    assert any(warning in it for it in instance.warnings)
