from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from mitlp_opt.core.errors import InputError
from mitlp_opt.sources.generator.city import generate_city
from mitlp_opt.sources.generator.presets import CATEGORIES, PRESETS, resolve_preset


@pytest.fixture(scope="module")
def city():
    return generate_city("crowded")


def frame(city, table):
    return city.tables[table].to_pandas()


def graph_of(city):
    graph = nx.DiGraph()
    graph.add_nodes_from(frame(city, "nodes")["id"])
    for tail, head, length, oneway in frame(city, "roads").itertuples(index=False):
        graph.add_edge(tail, head, length=length)
        if not oneway:
            graph.add_edge(head, tail, length=length)
    return graph


def distinct_pairs(table):
    pairs = {frozenset(pair) for pair in table.to_pandas().iloc[:, :2].to_numpy().tolist()}
    return {pair for pair in pairs if len(pair) == 2}


def minutes(clock):
    return np.array([60 * int(text[:2]) + int(text[3:5]) + int(text[6:]) / 60 for text in clock])


def test_every_count_is_exact(city):
    assert {name: len(table) for name, table in city.tables.items()} == {
        "nodes": 4000,
        "roads": 5280,
        "sites": 200,
        "trips": 2000,
        "friends": 20_000,
        "checkins": 20_000,
        "facilities": 54,
    }
    assert len(distinct_pairs(city.tables["roads"])) == 5280
    assert len(distinct_pairs(city.tables["friends"])) == 20_000
    rivals = frame(city, "facilities")["category"].value_counts()
    assert [rivals[name] for name in CATEGORIES] == [6, 12, 16, 20]
    assert city.preset.k * frame(city, "sites")["capacity"].max() == 0.8 * 2000


def test_the_large_presets_have_the_papers_counts():
    def counts(name):
        it = PRESETS[name]
        return it.nodes, it.roads, it.customers, it.checkins, it.friendships, *it.rivals

    assert counts("beijing") == (171186, 226237, 412032, 4068215, 22139861, 245, 499, 686, 869)
    assert counts("shanghai") == (333766, 440922, 230303, 1233700, 13687459, 313, 460, 535, 868)
    assert counts("beijing-tenth") == pytest.approx(np.array(counts("beijing")) / 10, abs=0.51)
    assert replace(PRESETS["beijing-crowded"], sites=None, capacity=None) == PRESETS["beijing"]
    assert counts("beijing-round") == counts("beijing")
    million = resolve_preset("beijing-crowded", {"customers": 10**6, "capacity": 5000})
    assert million == PRESETS["beijing-million"]


def test_the_seed_decides_the_city():
    assert generate_city("tiny", seed=3).tables == generate_city("tiny", seed=3).tables
    assert generate_city("tiny", seed=3).tables != generate_city("tiny", seed=4).tables


def test_other_sites_leave_the_rest_of_the_city_alone():
    plain, changed = generate_city("tiny").tables, generate_city("tiny", sites=9, capacity=2).tables
    assert [name for name in plain if plain[name] != changed[name]] == ["sites"]


def test_trips_are_shortest_paths_at_plausible_speeds(city):
    graph, trips = graph_of(city), frame(city, "trips").head(40)
    lengths = np.array([nx.path_weight(graph, list(path), "length") for path in trips["path"]])
    shortest = [nx.dijkstra_path_length(graph, p[0], p[-1], "length") for p in trips["path"]]
    assert lengths == pytest.approx(shortest, abs=0.01)
    speed = 0.06 * lengths / ((minutes(trips["arrive"]) - minutes(trips["depart"])) % 1440)
    assert 12 < speed.min() < speed.max() < 55


def test_departures_peak_twice_a_day(city):
    by_hour = np.bincount((minutes(frame(city, "trips")["depart"]) // 60).astype(int))
    assert set(np.argsort(by_hour)[-4:]) == {7, 8, 17, 18}


def test_density_is_uneven_and_roads_are_no_shorter_than_a_straight_line(city):
    xy, roads = frame(city, "nodes")[["x", "y"]].to_numpy(), frame(city, "roads")
    straight = np.linalg.norm(xy[roads["from"]] - xy[roads["to"]], axis=1)
    assert (roads["length"] >= straight - 1e-9).all()
    assert np.percentile(straight, 90) > 3 * np.percentile(straight, 10)
    assert 0.05 < roads["oneway"].mean() < 0.15


def test_friendships_are_heavy_tailed_and_partly_local(city):
    a, b = frame(city, "friends").to_numpy().T
    degree = np.bincount(np.concatenate([a, b]))
    assert degree.max() > 10 * np.median(degree)
    xy, trips = frame(city, "nodes")[["x", "y"]].to_numpy(), frame(city, "trips")
    home = xy[[path[0] for path in trips["path"]]]
    in_the_morning = minutes(trips["depart"]) < 600  # these trips start at home
    a, b = (end[in_the_morning[a] & in_the_morning[b]] for end in (a, b))
    strangers = np.random.default_rng(0).permutation(b)
    apart = [np.median(np.linalg.norm(home[a] - home[other], axis=1)) for other in (b, strangers)]
    assert 0.3 < apart[0] / apart[1] < 0.9


@pytest.mark.parametrize("seed", range(30))
def test_odd_sizes_are_exact_and_strongly_connected(seed):
    rng = np.random.default_rng(seed)
    nodes, customers = int(rng.choice([4, 5, 12, 80])), int(rng.choice([1, 2, 9, 40]))
    roads = int(rng.choice([nodes - 1, nodes, 2 * nodes - 3]))
    friendships = int(rng.choice([0, 0.12, 0.5, 1]) * customers * (customers - 1) / 2)
    sizes = {"nodes": nodes, "roads": roads, "customers": customers, "friendships": friendships}
    sizes["layout"] = "round" if seed % 5 < 2 else "districts"
    city = generate_city("tiny", seed=seed, one_way=seed % 2, rivals=seed % 3, **sizes)
    assert len(distinct_pairs(city.tables["roads"])) == roads
    assert nx.is_strongly_connected(graph_of(city))
    assert len(city.tables["trips"]) == customers
    assert friendships == 0 or len(distinct_pairs(city.tables["friends"])) == friendships


def test_a_round_city_has_one_dense_centre_and_trips_of_one_length_in_all_directions():
    city = generate_city("crowded", layout="round", trip_length=500, friendships=0)
    xy = frame(city, "nodes")[["x", "y"]].to_numpy()
    from_centre = np.linalg.norm(xy - xy.mean(axis=0), axis=1)
    assert np.mean(from_centre < from_centre.max() / 3) > 0.7  # in a ninth of the area
    ways = np.array([xy[path[-1]] - xy[path[0]] for path in frame(city, "trips")["path"]])
    assert np.quantile(np.hypot(*ways.T), [0.1, 0.9]) == pytest.approx([500, 500], rel=0.2)
    by_direction, _ = np.histogram(np.arctan2(*ways.T), 8)
    assert by_direction == pytest.approx([len(ways) / 8] * 8, rel=0.25)


def test_dependent_counts_follow_an_override():
    size = resolve_preset("small", {"nodes": 2000, "customers": 100, "sites": 3, "category": "lfr"})
    assert (size.roads, size.friendships, size.checkins) == (2640, 500, 1000)
    assert (size.k, size.category) == (3, "LFR")


def test_progress_names_the_stages():
    stages = []
    generate_city("tiny", progress=lambda progress: stages.append(progress.stage))
    assert {"laying out streets", "making friendships", "routing trips"} <= set(stages)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "bejing"}, "Did you mean 'beijing'"),
        ({"customer": 5}, "Did you mean 'customers'"),
        ({"nodes": 3}, "nodes must be from 4"),
        ({"nodes": 50.5}, "whole number"),
        ({"k": True}, "whole number"),
        ({"seed": -1}, "seed must"),
        ({"roads": 10}, "from 999 to 1,997"),
        ({"sites": 1001}, "only 1,000 nodes"),
        ({"k": 51}, "only 50 sites"),
        ({"customers": 4, "friendships": 7}, "only 6 pairs"),
        ({"capacity": 0}, "capacity must"),
        ({"one_way": float("nan")}, "one_way must"),
        ({"rivals": (1, 2)}, "`rivals`"),
        ({"layout": "rund"}, "Did you mean 'round'"),
        ({"category": "cafe"}, "Unknown category"),
        ({"nodes": 10**9, "customers": 10**8}, "GB of memory"),
    ],
)
def test_impossible_cities_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        generate_city(**arguments)
