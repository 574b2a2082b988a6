"""Random towns with every kind of row that a changed or a prepared city must get right."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mitlp_opt.city.projection import Plane
from tests.support.bay_towns import clock

SIDE, BLOCK = 5, 300.0


class Town:
    """A grid with a node far from it, to which no road leads, and perhaps a terminal."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        ids = np.arange(SIDE**2)
        xy = BLOCK * np.column_stack([ids % SIDE, ids // SIDE]) + random.uniform(0, 40, (25, 2))
        xy = np.vstack([xy, [-2000, 0], [-100, -100]])
        nodes = pd.DataFrame({"id": range(27), "x": xy[:, 0], "y": xy[:, 1], "through": True})
        nodes.loc[26, "through"] = not self.sometimes()
        ends = [(n, n + 1) for n in ids if n % SIDE < 4] + [(n, n + SIDE) for n in ids[:-SIDE]]
        roads = pd.DataFrame([*ends, (0, 26)], columns=["from", "to"])
        roads["speed"] = random.choice([20, 50], len(roads))
        if self.sometimes():
            roads["street"] = random.choice(["High Street", "Mill Lane"], len(roads))
        self.has_dates, self.has_counts = self.sometimes(), self.sometimes()
        self.tables = {"nodes": nodes, "roads": roads, "sites": self.sites()}
        self.tables["facilities"] = self.facilities()
        self.keys = {
            "crs": "planar",
            "model": {"measure": "minutes" if seed % 4 == 3 else "metres"},
            "categories": {"Shop": {"stay_mean": 20, "stay_sd": 5, **self._limit()}},
            "query": {"category": "Shop", "k": 2},
        }
        if seed % 4 == 3 or seed % 5 == 4:
            self.keys["query"] |= {"goal": "coverage", "within": 1 if seed % 4 == 3 else 400}
        if seed % 5 == 4:
            self.tables["points"] = self._positions(15).assign(id=range(15), depart="08:00")
            return
        self.tables["trips"] = trips = self.trips(30)
        named = np.unique(trips["customer"]) if self.sometimes() else [f"c{i}" for i in range(40)]
        alone = [name for name in named if self._count(name) == 1]
        friends = np.array([random.choice(alone, 2, replace=False) for _ in range(25)])
        self.tables["friends"] = pd.DataFrame(friends, columns=["a", "b"])
        kinds = random.choice(["Shop", "Bar", "Zoo"], 20)
        self.tables["checkins"] = pd.DataFrame(
            {"customer": random.choice(named, 20), "category": kinds}
        )
        if self.sometimes(0.3):
            self.tables["customers"] = pd.DataFrame({"id": [f"c{i}" for i in range(40)], "stay": 9})

    def sometimes(self, chance=0.5):
        return self.random.random() < chance

    def sites(self, earlier=None):
        """With `earlier`, most of those stay where they were."""
        sites = self._positions(7).assign(id=[*"abcdefg"], node=None)
        sites.loc[:1, "node"] = self.random.choice(SIDE**2, 2).astype(str)
        if earlier is not None:
            stays = self.random.random(7) < 0.8
            sites.loc[stays] = earlier.loc[stays]
        return sites

    def facilities(self):
        kinds = self.random.choice(["Shop", "Cafe", "Zoo"], 3)
        return self._positions(3).assign(id=["a", "x", "y"], category=kinds, ports=1)

    def trips(self, size):
        """Few names and departures, so that one customer's trips often leave together."""
        random, rows, timed = self.random, [], self.sometimes(0.4)
        for _ in range(size):
            name, depart = f"c{random.integers(0, 40) // 2 * 2 + self.sometimes(0.1)}", 480
            depart += 5 * random.integers(2)
            row = {"customer": name, "depart": clock(depart)}
            if self.sometimes():
                row["from"], row["to"] = random.choice([*range(SIDE**2), 26], 2).astype(str)
            else:
                path = self._walk()
                row["path"] = " ".join(map(str, path))
                if timed and self.sometimes(0.2):
                    row["times"] = " ".join(clock(depart + it) for it in range(len(path)))
                elif self.sometimes(0.3):
                    row["arrive"] = clock(depart + random.integers(3, 9))
            if self.has_dates:
                row["date"] = f"2024-03-{random.integers(1, 28):02}"
            if self.has_counts:
                row |= {"count": self._count(name), "window": random.choice([0, 0, 0, 30])}
            rows.append(row)
        if size >= 20:
            rows[3] = rows[3] | {"path": None, "times": None, "from": "0", "to": "25"}
        return pd.DataFrame(rows)

    def _count(self, name):
        return 2 if self.has_counts and int(name[1:]) % 3 == 0 else 1

    def _limit(self):
        return {"bays": 1} if self.sometimes(0.3) else {"capacity": 4}

    def _positions(self, size):
        return pd.DataFrame(self.random.uniform(0, 4 * BLOCK, (size, 2)), columns=["x", "y"])

    def _walk(self):
        path = [int(self.random.integers(SIDE**2))]
        for _ in range(self.random.integers(7)):
            x, y = path[-1] % SIDE, path[-1] // SIDE
            x, y = np.clip(
                np.add([x, y], self.random.permutation([0, self.random.choice([-1, 1])])), 0, 4
            )
            path.append(int(x + SIDE * y))
        return path


def assert_same(one, other, skip=(), at="data"):
    """Records are the same to the last bit and in every type, but for the fields in `skip`."""
    assert type(one) is type(other), at
    if is_dataclass(one) or hasattr(one, "_fields"):
        for name in getattr(one, "_fields", None) or [it.name for it in fields(one)]:
            if name not in ("memo", *skip):
                assert_same(getattr(one, name), getattr(other, name), skip, f"{at}.{name}")
    elif isinstance(one, Mapping):
        assert list(one) == list(other), at
        for key in one:
            assert_same(one[key], other[key], skip, f"{at}[{key}]")
    elif isinstance(one, np.ndarray):
        np.testing.assert_array_equal(one, other, at, strict=True)
    elif isinstance(one, pa.ChunkedArray):
        assert one.to_pylist() == other.to_pylist(), at
    elif isinstance(one, Plane):
        assert vars(one) == vars(other), at
    else:
        assert one == other, at
