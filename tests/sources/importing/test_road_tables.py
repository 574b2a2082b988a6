import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.sources.importing.maps import arcs, grid, paths, rows, trace
from tests.support.public_data import public_data

NODES = [
    {"node_id": it, "x_coord": x, "y_coord": y}
    for it, x, y in ((1, 0, 0), (2, 300, 0), (3, 0, 400))
]
ACROSS = [{"from": "0_0", "to": "5_3"}]


def triangle(header, *lines, **options):
    roads = pd.DataFrame([line.split(",") for line in lines], columns=header.split(","))
    return mo.import_city(roads, nodes=NODES, trips=[{"from": 2, "to": 1}], crs="planar", **options)


def graph_of(city):
    return nx.DiGraph([(*ends, {"weight": length}) for ends, length in arcs(city).items()])


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("directed", "true true true"),
        ("oneway", "FT ft B"),
        ("oneway", "F F B"),
        ("ONE_WAY", "1 yes 0"),
    ],
)
def test_directed_links_run_one_way(column, cells):
    lines = map(",".join, zip(("1,2", "2,3", "3,1"), cells.split(), strict=True))
    assert paths(triangle(f"from_node_id,to_node_id,{column}", *lines)) == ["2 3 1"]


def test_a_road_may_run_against_its_row_and_doubtful_codes_are_refused():
    for code in ("-1", "TF", "T"):
        assert paths(triangle("from,to,oneway", f"2,1,{code}", "2,3,B", "3,1,")) == ["2 3 1"]
    with pytest.raises(mo.InputError, match="'N' may mean that the road is closed"):
        triangle("from,to,oneway", "1,2,FT", "2,3,N")
    with pytest.raises(mo.InputError, match="'trafdir' may be the oneway"):
        triangle("from,to,trafdir", "1,2,FT", "2,3,TW")


def test_a_table_that_lists_most_roads_both_ways_must_say_what_it_means():
    lines = ("1,2", "2,3", "3,2", "3,1", "1,3")
    with pytest.raises(mo.InputError, match=r"1 in one only.*--directed.*--no-directed"):
        triangle("from,to", *lines)
    assert paths(triangle("from,to", *lines, directed=True)) == ["2 3 1"]
    assert paths(triangle("from,to", *lines, directed=False)) == ["2 1"]
    assert arcs(triangle("from,to,length", "1,2,300", "2,1,350")) == {(1, 2): 300, (2, 1): 350}


@pytest.mark.parametrize(("unit", "metres"), [("km", 1000), ("ft", 0.3048), ("mi", 1609.344)])
def test_the_unit_of_lengths_is_asked_for_and_then_converted(unit, metres, tmp_path):
    lines = (f"1,2,{330 / metres}", f"2,3,{700 / metres}")
    with pytest.raises(mo.InputError, match=f"--length-unit {unit}"):
        triangle("from,to,length", *lines)
    path = triangle("from,to,length", *lines, length_unit=unit).write(tmp_path)
    assert mo.load(path).data.content.trips.along[-1] == pytest.approx(330)


def test_stated_metres_hold_on_loading_and_a_likely_length_is_not_ignored(tmp_path):
    path = triangle("from,to,length", "1,2,990", length_unit="m").write(tmp_path)
    assert mo.load(path).data.content.trips.along[-1] == 990
    with pytest.raises(mo.InputError, match="'length_km' may be the length"):
        triangle("from,to,length_km", "1,2,0.4")


@pytest.mark.parametrize(
    ("column", "cell", "minutes"),
    [
        ("minutes", "2", 2),
        ("seconds", "30", 0.5),
        ("speed", "36", 0.5),
        ("free_speed", "36", 0.5),
        ("speed_mph", "10", 18 / 16.09344),
        ("maxspeed", "10 mph", 18 / 16.09344),
        ("speed", "", 18 / 25),
    ],
)
def test_times_and_speeds_of_a_table(column, cell, minutes):
    city = triangle(f"from,to,{column}", f"1,2,{cell}", measure="minutes")
    assert city.instance().data.content.trips.along[-1] == pytest.approx(minutes)


def test_a_time_or_speed_of_unknown_unit_matters_only_under_minutes():
    feet = {"length_unit": "ft"}
    for header, cells, options in (("travel_time", "5", {}), ("length,free_speed", "990,30", feet)):
        assert paths(triangle(f"from,to,{header}", f"1,2,{cells}", **options)) == ["2 1"]
        with pytest.raises(mo.InputError, match=r"the unit of .* is not known. Add --columns"):
            triangle(f"from,to,{header}", f"1,2,{cells}", measure="minutes", **options)


def test_a_few_dirty_roads_and_nodes_are_left_out_and_many_are_refused():
    town = grid()
    town["nodes"].loc[len(town["nodes"])] = ["lost", np.nan, 0]
    town["nodes"].loc[len(town["nodes"])] = ["Total", 12000, 7200]
    town["roads"].loc[len(town["roads"])] = ["0_0", "lost"]
    town["roads"].loc[len(town["roads"])] = [None, "0_0"]
    assert mo.import_city(**town, trips=ACROSS).left_out == {
        "nodes holding the columns' totals": 1,
        "nodes with no position": 1,
        "roads with a blank end": 1,
        "roads to a node that is not listed": 1,
    }
    town["roads"].loc[:9, "to"] = "0-1"
    with pytest.raises(mo.InputError, match=r"over a tenth.*there is no node '0-1'"):
        mo.import_city(**town, trips=ACROSS)


@pytest.mark.parametrize("nodes", [NODES, None])
def test_a_header_alone_is_refused_for_that(tmp_path, nodes):
    (tmp_path / "roads.csv").write_text("from,to,length\n")
    with pytest.raises(mo.InputError, match=r"roads.csv\) has no rows"):
        mo.import_city(tmp_path / "roads.csv", nodes=nodes, trips=[{"from": 2, "to": 1}])


def test_a_country_in_degrees_is_not_taken_for_metres():
    nodes = [{"id": 1, "x": 2.35, "y": 48.85}, {"id": 2, "x": 5.37, "y": 43.29}]
    roads = [{"from": 1, "to": 2}]
    with pytest.raises(mo.InputError, match=r"look like degrees.*--crs EPSG:4326"):
        mo.import_city(roads, nodes=nodes, trips=roads)


def test_a_site_beside_an_island_joins_the_street():
    town = grid()
    town["nodes"] = pd.concat(
        [town["nodes"], pd.DataFrame({"id": ["p", "q"], "x": 90, "y": [40, 60]})]
    )
    town["roads"].loc[len(town["roads"])] = ["p", "q"]
    city = mo.import_city(**town, trips=ACROSS, sites=[{"id": "s", "x": 90, "y": 45}])
    assert rows(city, "sites") == [
        {"id": "s", "x": 90, "y": 0, "moved_east": 0, "moved_north": -45}
    ]


def test_sparse_fixes_are_joined_by_the_quickest_road():
    pytest.importorskip("fastmm")
    town = grid()
    is_slow = town["roads"]["from"].eq("2_0") & town["roads"]["to"].eq("3_0")
    town["roads"]["speed"] = np.where(is_slow, 2, 50)
    log = trace([(10, 0), (990, 0)])
    log = log[(log["x"] < 330) | (log["x"] > 690)]
    assert paths(mo.import_city(**town, traces=log)) == ["0_0 1_0 2_0 3_0 4_0 5_0"]
    quickest = mo.import_city(**town, traces=log, measure="minutes")
    assert paths(quickest) == ["0_0 1_0 2_0 2_1 3_1 3_0 4_0 5_0"]


TNTP = {
    "net": "<NUMBER OF LINKS> 8\n<FIRST THRU NODE> 3\n<END OF METADATA>\n~ init term ... ;\n"
    + "".join(
        f"\t{a}\t{b}\t9\t{length}\t{length / 100}\t0.15\t4\t0\t0\t1\t;\n"
        for *ends, length in ((1, 3, 0), (1, 4, 0), (3, 4, 600), (2, 4, 0))
        for a, b in (ends, ends[::-1])
    ),
    "node": "Node X Y ;\n1 0.3 0.1 ;\n2 0.7 0 ;\n3 0 0 ;\n4 0.6 0 ;\n",
    "trips": "<TOTAL OD FLOW> 12\nOrigin 1\n 1 : 2.0; 2 : 4.0;\n\nOrigin\t3\n2:6.0;",
}


def tntp_files(folder, **changes):
    for name, text in (TNTP | changes).items():
        (folder / f"{name}.tntp").write_text(text)
    names = {"roads": "net", "nodes": "node", "flows": "trips"}
    return {key: folder / f"{name}.tntp" for key, name in names.items()}


def test_tntp_files_import_from_the_command_line(tmp_path):
    files = tntp_files(tmp_path)
    flags = ["--nodes", files["nodes"], "--flows", files["flows"], "--measure", "minutes"]
    assert not main(["import", *map(str, [files["roads"], *flags, "--out", tmp_path / "city"])])
    data = mo.load(tmp_path / "city" / "instance.json").data
    trips = data.content.trips
    found = zip(
        data.customers.counts[trips.customer], trips.along[trips.start[1:] - 1], strict=True
    )
    assert sorted(found) == [(2, 0), (4, 0), (6, 6)]
    assert (data.sites.ids.tolist(), data.sites.xy[:, 0].tolist()) == (["3", "4"], [0, 600])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"net": TNTP["net"].replace("> 8", "> 9")}, "has 8 of its 9 links"),
        ({"net": TNTP["trips"]}, "line 2: 'Origin 1' is not a TNTP link"),
        ({"trips": TNTP["net"]}, "line 5: .* is not part of a TNTP trip table"),
        ({"trips": TNTP["trips"][:-6]}, "TOTAL OD FLOW> is 12.0. Is it cut off"),
    ],
)
def test_broken_tntp_files_are_named(tmp_path, changes, message):
    with pytest.raises(mo.InputError, match=message):
        mo.import_city(**tntp_files(tmp_path, **changes))


def published(name):
    kinds = {"roads": "net", "nodes": "node", "flows": "trips"}
    files = {key: public_data(f"tntp/{name}_{kind}.tntp") for key, kind in kinds.items()}
    lines = files["roads"].read_text().splitlines()
    links = [line.split()[:5] for line in lines if line.strip()[:1].isdigit()]
    return files, pd.DataFrame(links, columns=["a", "b", "capacity", "length", "minutes"])


def test_sioux_falls_as_gmns_has_the_distances_of_its_source(tmp_path):
    files, links = published("SiouxFalls")
    names = {"a": "from_node_id", "b": "to_node_id"}
    links.rename(columns=names).assign(directed=True).to_csv(tmp_path / "link.csv", index=False)
    nodes = pd.read_csv(files["nodes"], sep="\t").iloc[:, :3]
    nodes.set_axis(["node_id", "x_coord", "y_coord"], axis=1).to_csv(tmp_path / "node.csv")
    gmns = files | {"roads": tmp_path / "link.csv", "nodes": tmp_path / "node.csv"}
    source = nx.DiGraph()
    source.add_weighted_edges_from(zip(links.a, links.b, links.length.astype(float), strict=True))
    expected = nx.floyd_warshall_numpy(source, sorted(source)) * 1609.344
    for given in (files, gmns):
        with pytest.raises(mo.InputError, match="--length-unit"):
            mo.import_city(**given)
        found = graph_of(mo.import_city(**given, length_unit="mi"))
        assert nx.floyd_warshall_numpy(found, sorted(found, key=str)) == pytest.approx(expected)


@pytest.mark.parametrize(("measure", "column"), [("metres", "length"), ("minutes", "minutes")])
def test_no_route_in_friedrichshain_passes_a_centroid(measure, column):
    files, links = published("friedrichshain-center")
    city = mo.import_city(**files, measure=measure)
    source = nx.DiGraph()
    source.add_weighted_edges_from(zip(links.a, links.b, links[column].astype(float), strict=True))
    least = {}
    for zone in map(str, range(1, 24)):
        allowed = [(a, b) for a, b in source.edges if a == zone or int(a) >= 24]
        least[zone] = nx.single_source_dijkstra_path_length(source.edge_subgraph(allowed), zone)
    routes = [path.split() for path in paths(city)]
    assert len(routes) > 400 and min(map(int, city.instance().data.sites.ids)) == 24
    for route in routes:
        assert min(map(int, route[1:-1])) >= 24
        assert nx.path_weight(source, route, "weight") == pytest.approx(least[route[0]][route[-1]])
