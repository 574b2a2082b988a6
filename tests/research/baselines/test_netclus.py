import math

import networkx as nx
import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.geometry import TripGeometry
from mitlp_opt.methods.netclus import coverage as greedy
from mitlp_opt.methods.netclus.clusters import cluster_nodes, radius_for
from mitlp_opt.methods.netclus.method import cover_trips
from tests.instance.towns import street, trip
from tests.research.baselines.cases import evidence_of
from tests.support.utilities import PlainModel, instance_of, random_city

both = pytest.mark.parametrize("method", ["netclus", "netclus-clustered"])
NAN = np.nan


def plain_greedy(covers, weights, k):
    chosen, covered, left = [], set(), sorted(covers)
    while left and len(chosen) < k:
        gain = {site: sum(weights[t] for t in covers[site] - covered) for site in left}
        best = max(left, key=gain.get)
        if not gain[best] and covered:
            covered = set()
            continue
        chosen.append(best)
        left.remove(best)
        covered |= covers[best]
    return chosen


def plain_covers(model, sites, threshold):
    def detour(trip, site):
        path, along = trip["path"], trip["along"]
        ways = [
            (
                model.distance[path[i]].get(site, math.inf),
                model.distance[site].get(path[j], math.inf),
                i,
                j,
            )
            for leg in trip["legs"]
            for i in leg
            for j in leg
            if i <= j
        ]
        reach = model.settings["reach"]
        within = (a + b - along[j] + along[i] for a, b, i, j in ways if max(a, b) <= reach)
        return min(within, default=math.inf)

    return {
        site: {t for t, each in enumerate(model.trips) if detour(each, site) <= threshold}
        for site in sites
    }


def round_trip(model, a, b):
    return model.distance[a].get(b, math.inf) + model.distance[b].get(a, math.inf)


def plain_centres(model, nodes, radius):
    centre = {}
    while free := [node for node in nodes if node not in centre]:
        near = {a: [b for b in free if round_trip(model, a, b) <= 2 * radius] for a in free}
        best = max(free, key=lambda node: len(near[node]))
        centre |= dict.fromkeys(near[best], best)
    return centre


def plain_estimates(model, centre, sites, threshold):
    nearest = {}
    for site in sorted(sites, key=lambda site: round_trip(model, site, centre[site])):
        nearest.setdefault(centre[site], site)

    def estimate(node, site):
        chain = (node, centre[node]), (centre[node], centre[site]), (centre[site], site)
        return sum(round_trip(model, *link) for link in chain)

    return {
        site: {
            t
            for t, each in enumerate(model.trips)
            if any(estimate(node, site) <= threshold for node in each["path"])
        }
        for site in nearest.values()
    }


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("seed", range(24))
def test_the_lazy_search_equals_plain_greedy(seed, clustered, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(greedy, "_MOST_REMEMBERED", 0)
    rng = np.random.default_rng(seed)
    city = random_city(seed, nodes=30, customers=20)
    model, data = PlainModel(city), instance_of(city).data
    threshold = float(rng.choice([400, 1000, 2000] if clustered else [50, 400, 1000]))
    allowed = rng.random(30) < 0.8
    sites = data.sites.ids[allowed].tolist()
    weights = [city["people"][each["customer"]]["count"] for each in model.trips]
    expected = []
    if clustered:
        nodes = data.sites.ids[np.argsort(data.content.site_node)].tolist()
        centre = plain_centres(model, nodes, radius_for(threshold))
        found = cluster_nodes(data.content.network, radius_for(threshold), Control())
        assert {nodes[i]: nodes[j] for i, j in enumerate(found.centre)} == centre
        expected = plain_greedy(plain_estimates(model, centre, sites, threshold), weights, 30)
    rest = [site for site in sites if site not in expected]
    expected += plain_greedy(plain_covers(model, rest, threshold), weights, 30)
    streets, counts = TripGeometry(data.content, data.settings.reach), data.customers.counts
    chosen = cover_trips(
        streets, counts, allowed, len(sites), threshold, Control(), clustered=clustered
    )
    assert data.sites.ids[chosen].tolist() == expected


def test_resolutions_grow_by_a_fixed_factor_with_the_threshold():
    radii = [radius_for(threshold) for threshold in (100, 174, 175, 800)]
    assert radii == pytest.approx([25, 25, 43.75, 25 * 1.75**3])


def test_clusters_hold_when_their_lists_overflow_a_buffer():
    city = evidence_of().data.content
    clusters = cluster_nodes(city.network, 500, Control())
    blocks = np.abs(city.xy - city.xy[clusters.centre]).sum(1)
    assert clusters.round_trip == pytest.approx(2 * blocks) and blocks.max() == 500


@both
def test_the_sites_get_their_best_assignment(fig1, method):
    result = mo.solve(fig1, 2, method=method, exclude=["l2"])
    sites = result.sites["id"].tolist()
    assert "l2" not in sites and len(sites) == 2
    assert result.objective == pytest.approx(mo.score(fig1, sites).objective)


@both
def test_two_far_groups_of_trips_get_a_site_each(method):
    graph = nx.path_graph("abcde")
    instance = street(
        roads=[{"from": a, "to": b, "length": 900} for a, b in graph.edges],
        trips=[trip("u", "a b"), trip("v", "b"), trip("w", "e")],
    )
    result = mo.solve(instance, 2, category="VCS", method=method)
    assert set(result.sites["id"]) == {"b", "e"} and result.served == 3


@both
def test_in_a_value_instance_a_customer_is_covered_by_their_best_sites(method):
    # The first site is fair for everyone and best for nobody.
    values = [[8, 8, 8, 8], [9, 9, 1, NAN], [1, 1, 9, 1], [1, NAN, 1, 9]]
    instance = mo.Instance.from_matrix(values)
    result = mo.solve(instance, 2, method=method)
    assert set(result.sites["id"]) == set(instance.data.sites.ids[[1, 2]])
    assert result.objective == 28


@both
def test_constraints_are_refused_or_reported_as_by_the_papers_methods(fig1, method):
    with pytest.raises(mo.InputError, match=f"`{method}` cannot honour `require`"):
        mo.solve(fig1, method=method, require=["l1"])
    instance = mo.Instance.from_matrix([[5, 5, NAN], [4, 4, NAN], [1, 1, 1]])
    result = mo.solve(instance, 1, method=method, serve_all=True)
    assert result.status == "unknown" and "leave out 1 of 3" in " ".join(result.warnings)


@both
def test_served_peers_get_a_plan_below_the_optimum(method):
    instance = street(
        trips=[trip("u", "a b"), trip("v", "d e"), trip("w", "c")], model={"peers": "served"}
    )
    result = mo.solve(instance, 2, category="VCS", method=method)
    assert result.served == 3
    assert result.objective <= mo.solve(instance, 2, category="VCS").bound + 1e-9
