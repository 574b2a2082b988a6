"""A synthetic region of towns and countryside, with a floor for each of its districts."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import mitlp_opt as mo

_SIDE = 100_000  # metres
_TOWNS, _DISTRICTS, _RURAL = 60, 100, 0.25
QUERY = {"goal": "coverage", "within": 7_500, "k": 50, "by": "district"}


def region(points, candidates, seed):
    """Half of the candidates are at homes, and the others anywhere."""
    rng = np.random.default_rng(seed)
    size = 1 / np.arange(3, _TOWNS + 3)
    town = rng.choice(_TOWNS, points, p=size / size.sum())
    spread = 0.08 * np.sqrt(size[town, None])
    homes = rng.random((_TOWNS, 2))[town] + spread * rng.normal(size=(points, 2))
    is_rural = (rng.random(points) < _RURAL) | ((homes < 0) | (homes > 1)).any(axis=1)
    homes[is_rural] = rng.random((is_rural.sum(), 2))
    district = KDTree(homes[:_DISTRICTS]).query(homes)[1]
    places = np.vstack([homes[-candidates // 2 :], rng.random((candidates // 2, 2))])
    people = {"count": rng.integers(1, 6, points), "district": district}
    return mo.Instance(
        points=pd.DataFrame(_SIDE * homes, columns=["x", "y"]).assign(**people),
        sites=pd.DataFrame(_SIDE * places, columns=["x", "y"]),
        synthetic=True,
    )


def solve(log, points, candidates, seed, floor, gap, time_limit):
    options = {"gap": gap, "time_limit": time_limit, "threads": log.threads, **QUERY}
    result = mo.solve(region(points, candidates, seed), floor=floor, **options)
    if result.has_plan:
        lowest = float(result.groups["share"].min())
        log.note(gap=result.gap, covered=result.served / result.customers, lowest=lowest)
