"""The nearest place on a road, held against shapely."""

import numpy as np
import pytest

from mitlp_opt.city.network import build_network
from mitlp_opt.city.snapping import nearest_roads

shapely = pytest.importorskip("shapely")


@pytest.mark.parametrize("seed", range(8))
def test_each_point_gets_its_nearest_place(seed):
    random, side = np.random.default_rng(seed), [2, 3, 17, 40][seed % 4]
    node = np.arange(side**2, dtype=np.int32)
    xy = 100.0 * np.column_stack([node % side, node // side])
    xy += random.uniform(0, 60, xy.shape) * (seed > 3)  # a true grid has many ties
    tail = np.append(node[:-side], node[node % side < side - 1])
    head = np.append(node[side:], node[node % side > 0])
    is_long = random.random(len(tail)) < 0.003
    head[is_long] = random.choice(node, is_long.sum())
    kept = (tail != head) & (is_long | (np.hypot(*(xy[tail] - 2000).T) > 700))  # round a lake
    roads = build_network(len(xy), tail[kept], head[kept], np.ones(kept.sum())).forward
    points = np.vstack([random.uniform(-600, 4600, (200, 2)), xy[random.choice(node, 5)]])
    (low, high, fraction), distance = nearest_roads(xy, roads, points)
    lines = shapely.multilinestrings(np.stack([xy[tail[kept]], xy[head[kept]]], axis=1))
    place = xy[low] + fraction[:, None] * (xy[high] - xy[low])
    assert distance == pytest.approx(shapely.distance(shapely.points(points), lines))
    assert np.hypot(*(place - points).T) == pytest.approx(distance, abs=1e-3)
    assert shapely.distance(shapely.points(place), lines).max() < 1e-6


def test_of_equally_near_roads_that_of_the_lowest_nodes_wins_in_any_order_of_points():
    xy = np.array([[x, y] for y in range(0, 2000, 100) for x in (0, 100)], float)
    left = np.arange(0, len(xy), 2, dtype=np.int32)
    roads = build_network(len(xy), left, left + 1, np.ones(len(left))).forward
    rungs = np.random.default_rng(0).permutation(len(left) - 1)
    places, _ = nearest_roads(xy, roads, xy[left[rungs]] + 50)
    assert places.low.tolist() == left[rungs].tolist()
