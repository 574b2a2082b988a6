"""A street map: nodes of uneven density, main roads between hubs, and sparse side streets."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import Delaunay

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.sources.generator.presets import Preset

_NODES_A_HUB = 200
_NODES_A_DISTRICT = 4_000


class StreetGrid(NamedTuple):
    xy: Floats
    activity: Floats  # by node: its share of the city's jobs and shops
    tail: Indices
    head: Indices
    length: Floats
    oneway: Mask


def make_streets(preset: Preset, rng: np.random.Generator) -> StreetGrid:
    scatter = _around_centre if preset.layout == "round" else _in_districts
    xy = _evened(scatter(preset, rng)).round(1)
    mesh = Delaunay(xy, qhull_options="QJ")  # joggled, so that no node is left out
    keys, is_short_cut = _edges(mesh)
    tail, head = np.divmod(keys, len(xy))
    straight = np.maximum(_distance(xy[tail], xy[head]), 1.0)
    is_main = np.isin(keys, _main_roads(mesh, rng))

    # A spanning tree joins everything. Loops are closed by main roads first, and last by the
    # longest sides of triangles, which would give the map slivers instead of blocks.
    weight = straight * rng.lognormal(0, 0.2, len(keys)) * np.where(is_main, 1e-3, 1)
    ends = tail.astype(np.int32), head.astype(np.int32)  # scipy before 1.17.1 takes no others
    tree = minimum_spanning_tree(coo_array((weight, ends), (len(xy), len(xy)))).tocoo()
    in_tree = np.isin(keys, _key(tree.row, tree.col, len(xy)))
    order = np.lexsort((np.where(is_short_cut, weight, rng.random(len(keys))), is_short_cut))
    order = order[np.lexsort((~is_main[order], ~in_tree[order]))]
    kept = np.sort(order[: preset.roads])

    turned = rng.random(len(kept)) < 0.5
    tail, head = np.where(turned, head[kept], tail[kept]), np.where(turned, tail[kept], head[kept])
    bend = np.where(is_main[kept], 1, rng.uniform(1, 1.15, len(kept)))
    length = np.ceil(straight[kept] * bend * 10) / 10
    wanted = ~is_main[kept] & (rng.random(len(kept)) < preset.one_way)
    oneway = _harmless_one_ways(tail, head, wanted, len(xy))
    activity = _activity(tail, head, length, is_main[kept], rng)
    return StreetGrid(xy, activity, tail.astype(np.int32), head.astype(np.int32), length, oneway)


def _distance(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.linalg.norm(a - b, axis=-1))


def _key(a: Counts, b: Counts, nodes: int) -> Counts:
    """One number for each unordered pair of nodes."""
    return np.minimum(a, b).astype(np.int64) * nodes + np.maximum(a, b)


def _radius(preset: Preset) -> float:
    return float(0.75 * preset.spacing * np.sqrt(preset.nodes))


def _around_centre(preset: Preset, rng: np.random.Generator) -> Floats:
    """The density falls exponentially with the distance from the centre."""
    radius = _radius(preset)
    angle = rng.uniform(0, 2 * np.pi, preset.nodes)
    distance = rng.gamma(2, radius / 8, preset.nodes)
    return radius + on_circles(angle, distance % radius)


def _in_districts(preset: Preset, rng: np.random.Generator) -> Floats:
    """A broad centre, districts of differing size, and a thin spread out to the edge."""
    nodes, radius = preset.nodes, _radius(preset)
    districts = max(3, nodes // _NODES_A_DISTRICT)
    share = rng.dirichlet(np.full(districts, 2.0))
    centre = _in_disc(districts, 0.85 * radius, rng)
    spread = 0.25 * radius * np.sqrt(share) * rng.uniform(0.7, 1.4, districts)
    central, suburban, rural = rng.multinomial(nodes, (0.35, 0.25, 0.4))
    district = rng.choice(districts, suburban, p=share)
    xy = np.concatenate(
        [
            rng.normal(0, 0.33 * radius, (central, 2)),
            centre[district] + spread[district, None] * rng.normal(size=(suburban, 2)),
            _in_disc(rural, radius, rng),
        ]
    )
    outside = np.linalg.norm(xy, axis=1) > radius
    xy[outside] = _in_disc(int(outside.sum()), radius, rng)
    return np.asarray(rng.permutation(xy) + radius)


def _in_disc(count: int, radius: float, rng: np.random.Generator) -> Floats:
    return on_circles(rng.uniform(0, 2 * np.pi, count), radius * np.sqrt(rng.random(count)))


def on_circles(angle: Floats, distance: Floats | float) -> Floats:
    return np.column_stack([distance * np.cos(angle), distance * np.sin(angle)])


def _evened(xy: Floats) -> Floats:
    """Move each node halfway to the middle of its neighbours: junctions seldom nearly touch."""
    start, neighbour = Delaunay(xy, qhull_options="QJ").vertex_neighbor_vertices
    middle = np.add.reduceat(xy[neighbour], start[:-1]) / np.diff(start)[:, None]
    return np.asarray((xy + middle) / 2)


def _edges(mesh: Delaunay) -> tuple[Counts, Mask]:
    """The keys of a triangulation's edges, and whether each is some triangle's longest side."""
    first = mesh.simplices
    second = np.roll(first, 1, axis=1)
    sides = _key(first, second, mesh.npoints)
    longest = _distance(mesh.points[first], mesh.points[second]).argmax(axis=1)
    keys = np.unique(sides)
    return keys, np.isin(keys, sides[np.arange(len(sides)), longest])


def _main_roads(mesh: Delaunay, rng: np.random.Generator) -> Counts:
    """The keys of the edges on nearly straight walks between neighbouring hubs."""
    nodes, xy = mesh.npoints, mesh.points
    hubs = rng.choice(nodes, max(4, nodes // _NODES_A_HUB), replace=False)
    keys, is_short_cut = _edges(Delaunay(xy[hubs], qhull_options="QJ"))
    keys = keys[~is_short_cut | (rng.random(len(keys)) < 0.4)]
    start, neighbour = mesh.vertex_neighbor_vertices
    steps = []
    for node, goal in zip(hubs[keys // len(hubs)], hubs[keys % len(hubs)], strict=True):
        while node != goal:
            around = neighbour[start[node] : start[node + 1]]
            gain = _distance(xy[node], xy[goal]) - _distance(xy[around], xy[goal])
            if gain.max() <= 0:
                break
            straightest = around[np.argmax(gain / (_distance(xy[around], xy[node]) + 1))]
            steps.append((node, straightest))
            node = straightest
    tail, head = np.array(steps, np.int64).reshape(-1, 2).T
    return _key(tail, head, nodes)


def _harmless_one_ways(tail: Counts, head: Counts, wanted: Mask, nodes: int) -> Mask:
    """Roads between strong components go back to two-way, which makes the components one."""
    arcs = np.concatenate([tail, head[~wanted]]), np.concatenate([head, tail[~wanted]])
    graph = coo_array((np.ones(len(arcs[0])), arcs), (nodes, nodes))
    component = connected_components(graph, connection="strong")[1]
    return np.asarray(wanted & (component[tail] == component[head]))


def _activity(
    tail: Counts, head: Counts, length: Floats, is_main: Mask, rng: np.random.Generator
) -> Floats:
    """Jobs and shops gather where blocks are small, and along main roads."""
    ends = np.concatenate([tail, head])
    block = np.bincount(ends, np.tile(length, 2)) / np.bincount(ends)
    on_main_road = np.bincount(ends, np.tile(is_main, 2)) > 0
    activity = (1 + on_main_road) * rng.lognormal(0, 1, len(block)) / (block + np.median(block) / 2)
    return np.asarray(activity / activity.sum())
