"""Very many points, each a customer and a candidate."""

import threading
from pathlib import Path

import numpy as np
import pandas as pd

import mitlp_opt as mo
from benchmarks.jobs.ours import _job

SHAPES = ("country", "coast")
_METRES_A_DEGREE = 111_195
_SIDE_A_RADIUS = 1.8
_IN_TOWNS, _POINTS_A_TOWN = 0.6, 500


def made_up_points(size=1_000_000, seed=0, shape="country") -> pd.DataFrame:
    """`lon`, `lat` and `count`. Towns follow Zipf's law, and the countryside is patchy.

    A `country` is a square of 1,000 km. A `coast` is a winding strip, 3,000 km long and across the
    180th meridian, which is the emptier the farther inland it is.
    """
    assert shape in SHAPES, f"the shapes are {SHAPES}"
    random = np.random.default_rng(seed)

    def anywhere(number):
        along, across = random.random((2, number))
        if shape == "country":
            return 1e6 * np.column_stack([along - 0.5, across - 0.5])
        inland = 2e5 * np.sin(9 * along) - 8e4 * np.log1p(-across)
        return np.column_stack([3e6 * (along - 0.5), inland])

    in_towns, towns = int(_IN_TOWNS * size), max(1, size // _POINTS_A_TOWN)
    share = 1 / np.arange(1, towns + 1)
    town = random.choice(towns, in_towns, p=share / share.sum())
    radius = 12_000 * np.sqrt(share)
    urban = anywhere(towns)[town] + radius[town, None] * random.normal(size=(in_towns, 2))
    districts = anywhere(towns)[random.integers(towns, size=size - in_towns)]
    rural = districts + random.normal(0, 15_000, districts.shape)
    east, north = np.vstack([urban, rural]).T / _METRES_A_DEGREE
    lon, lat = (25, -8) if shape == "country" else (176, -35)
    lon = (lon + east / np.cos(np.radians(lat + north)) + 180) % 360 - 180
    typical = np.repeat([120, 30], [in_towns, size - in_towns])
    count = np.ceil(typical * random.lognormal(0, 1, size)).astype(np.int64)
    points = pd.DataFrame({"lon": lon.round(6), "lat": (lat + north).round(6), "count": count})
    return points.iloc[random.permutation(size)].reset_index(drop=True)


def radius_to_cover(points: pd.DataFrame, k: int, share=0.8) -> float:
    """In metres, to two digits: about that at which `k` good sites cover `share` of the people.

    It uses no solver. The `k` fullest squares of a grid hold that share, where a square has about
    the area of a disc.
    """
    lon, lat = np.radians(points[["lon", "lat"]].to_numpy()).T
    east = ((lon - lon[0] + np.pi) % (2 * np.pi) - np.pi) * np.cos(lat)
    xy, people = np.degrees([east, lat]) * _METRES_A_DEGREE, points["count"].to_numpy()
    low, high = 10.0, 1e6
    while high > 1.01 * low:
        radius = np.sqrt(low * high)
        x, y = np.floor(xy / (_SIDE_A_RADIUS * radius))
        held = np.sort(np.bincount(pd.factorize(x * 2**26 + y)[0], people))[-k:].sum()
        low, high = (radius, high) if held < share * people.sum() else (low, radius)
    return float(f"{high:.2g}")


def write(log, path, size, seed, shape):
    draft = Path(path).with_suffix(".draft")
    draft.parent.mkdir(parents=True, exist_ok=True)
    made_up_points(size, seed, shape).to_parquet(draft)
    draft.replace(path)


def radius(log, path, k):
    log.note(within=radius_to_cover(pd.read_parquet(path), k))


@_job
def solve(log, path, good_enough=None, **options):
    """Stops as soon as the objective is `good_enough`, if that is given, and notes when it was."""
    instance, stop = mo.load(path, threads=log.threads), threading.Event()
    log.note(load_seconds=log.seconds, within=options.get("within"))

    def follow(found):
        if None in (good_enough, found.objective) or found.objective < good_enough:
            return
        if not stop.is_set():
            log.note(to_good_enough=log.seconds)
        stop.set()

    result = mo.solve(instance, threads=log.threads, progress=follow, stop=stop, **options)
    follow(result)
    log.note(objective=result.objective, bound=result.bound, gap=result.gap)
    log.note(served_share=result.served / result.customers)
