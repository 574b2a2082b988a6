"""A few points are placed among the roads around them, just as they would be among all."""

import numpy as np
import pytest

from mitlp_opt.city import snapping
from mitlp_opt.city.network import build_network


@pytest.mark.parametrize("seed", range(8))
def test_the_places_equal_those_of_the_whole_search(seed, monkeypatch):
    random, side = np.random.default_rng(seed), 40
    node = np.arange(side**2, dtype=np.int32)
    xy = 100.0 * np.column_stack([node % side, node // side]) + random.uniform(0, 60, (side**2, 2))
    tail = np.append(node[:-side], node[node % side < side - 1])
    head = np.append(node[side:], node[node % side > 0])
    is_long = random.random(len(tail)) < 0.003
    head[is_long] = random.choice(node, is_long.sum())
    kept = is_long | (np.hypot(*(xy[tail] - 2000).T) > 700)  # round a lake
    roads = build_network(len(xy), tail[kept], head[kept], np.ones(kept.sum())).forward
    points = np.vstack([random.uniform(-600, 4600, (30, 2)), xy[random.choice(node, 5)]])
    places, distance = snapping.nearest_roads(xy, roads, points, 500)
    monkeypatch.setattr(snapping, "_ROADS_A_POINT", len(tail))
    expected, away = snapping.nearest_roads(xy, roads, points, 500)
    np.testing.assert_array_equal(np.column_stack([*places, distance]).T, [*expected, away])
