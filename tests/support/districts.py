"""Tiny seeded questions with whole customers or least loads, and their answers by enumeration."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

import mitlp_opt as mo

GOALS = ("median", "coverage", "decay", "center", "fewest", "cost", "values")


def matrix_town(matrix, counts, **sites):
    """From a matrix of travel, with the columns of the sites, which count from 1."""
    site, customer = np.indices(np.shape(matrix)).reshape(2, -1) + 1
    pairs = {"site": site, "customer": customer, "travel": np.ravel(matrix)}
    return mo.Instance(
        sites=pd.DataFrame({"id": np.unique(site), **sites}),
        customers=pd.DataFrame({"id": np.unique(customer), "count": counts}),
        travel=pd.DataFrame(pairs),
    )


@dataclass
class Districts:
    """The last `old` sites exist. Under `values`, a pair is worth 12 less its travel."""

    goal: str
    travel: np.ndarray
    counts: np.ndarray
    sites: pd.DataFrame
    old: int
    query: dict

    @classmethod
    def drawn(cls, seed):
        random, goal = np.random.default_rng(seed), GOALS[seed % len(GOALS)]

        def chance(share):
            return bool(random.random() < share)

        whole, size = chance(0.75), int(random.integers(3, 6))
        counts = random.integers(1, 10, 6) if whole else random.permutation([1, 2, 3])
        travel = random.integers(0, 20, (size, len(counts))) + random.random() * chance(0.3)
        travel[1:][random.random((size - 1, len(counts))) < 0.15] = np.nan
        old = 0 if goal == "values" else int(random.choice([0, 0, 1, 2]))
        k = int(random.integers(not old, min(3, size - old) + 1))
        typical = counts.sum() / (k + old) * random.choice([1.0, 1.15, 1.4, 2.0])
        capacity = np.ceil(typical * random.uniform(0.85, 1.3, size)).astype(int)
        least = capacity * random.uniform(0.2, 0.9, size) * (chance(0.5) or not whole)
        sites = pd.DataFrame({"id": [*"ABCDE"][:size], "capacity": capacity})
        sites["min_load"], sites["cost"] = least.astype(int), random.integers(1, 30, size)
        sites["x"], sites["y"] = random.integers(1000, 1100, (2, size))
        sites["bank"] = random.choice(["left", "right"], size)
        query = {"whole": whole, "goal": {"decay": "coverage", "values": "paper"}.get(goal, goal)}
        if goal not in ("fewest", "cost"):
            query["max_k" if chance(0.3) else "k"] = k
        if goal in ("coverage", "decay", "fewest") or (goal != "values" and chance(0.2)):
            query["within"] = int(random.integers(9, 19))
        extras = {
            "decay": (goal == "decay", "linear"),
            "target": (goal == "fewest" and chance(0.5), 0.7),
            "serve_all": (goal in ("values", "coverage") and chance(0.3), True),
            "require": (k > 0 and chance(0.15), ["A"]),
            "budget": (chance(0.2), int(random.integers(15, 50))),
            "min_spacing": (chance(0.15), 40),
            "quota": (chance(0.2), {"bank": [1, None] if chance(0.5) else [None, 2]}),
            "close": (old == 2 and chance(0.5), 1),
            "move": (old > 0 and "k" in query and k < size - old and chance(0.4), 1),
        }
        query |= {key: value for key, (is_asked, value) in extras.items() if is_asked}
        return cls(goal, travel, counts, sites, old, query)

    def instance(self):
        site, customer = np.nonzero(~np.isnan(self.travel))
        pairs = pd.DataFrame({"site": self.sites.id[site].to_numpy(), "customer": customer})
        tables = {"customers": pd.DataFrame({"id": range(len(self.counts)), "count": self.counts})}
        if self.goal == "values":
            sites = self.sites.assign(bonus=-self.sites.cost / 2)
            tables["values"] = pairs.assign(value=12 - self.travel[site, customer])
        else:
            sites = self.sites.assign(existing=self.sites.index >= len(self.sites) - self.old)
            tables["travel"] = pairs.assign(minutes=self.travel[site, customer])
        return mo.Instance(sites=sites, **tables, query=self.query)

    def choices(self):
        """Each set of open sites that the query allows, as a mask."""
        query, sites, new = self.query, self.sites, len(self.sites) - self.old
        xy = sites[["x", "y"]].to_numpy()
        for is_open in map(np.array, itertools.product([False, True], repeat=len(sites))):
            opened = np.flatnonzero(is_open[:new])
            moved = self.old - is_open[new:].sum() - query.get("close", 0)
            low, high = query.get("quota", {"bank": [0, None]})["bank"]
            in_bank = [is_open[sites.bank == it].sum() for it in set(sites.bank)]
            apart = [np.hypot(*(xy[a] - xy[b])) for a, b in itertools.combinations(opened, 2)]
            if (
                0 <= moved <= query.get("move", 0)
                and len(opened) - moved == query.get("k", len(opened) - moved)
                and len(opened) <= query.get("max_k", new)
                and (is_open[0] or "require" not in query)
                and sites.cost[opened].sum() <= query.get("budget", np.inf)
                and min(apart, default=np.inf) >= query.get("min_spacing", 0)
                and (low or 0) <= min(in_bank) <= max(in_bank) <= (high or np.inf)
            ):
                yield is_open

    def best(self, choices=None):
        """The objective, or None. Where customers may be split, each person is placed alone."""
        query, size, new = self.query, len(self.sites), len(self.sites) - self.old
        parts = np.minimum(self.counts, 1) if query["whole"] else self.counts
        customer = np.repeat(np.arange(len(self.counts)), parts)
        people = self.counts[customer] // parts[customer]
        at = np.indices([size + 1] * len(customer)).reshape(len(customer), -1).T
        travel = np.vstack([self.travel, 0 * self.counts])[at, customer]
        load = np.stack([(at == site) @ people for site in range(size)], axis=1)
        needs_all = self.goal in ("median", "center", "fewest", "cost") or "serve_all" in query
        fits = (travel <= query.get("within", np.inf)).all(axis=1)
        fits &= (load <= self.sites.capacity.to_numpy()).all(axis=1)
        fits &= load.sum(axis=1) >= needs_all * query.get("target", 1) * people.sum() - 1e-9
        travel, load = travel[fits], load[fits]
        served, total = load.sum(axis=1), travel @ people
        least = self.sites.min_load.to_numpy().copy()
        least[new:] *= "close" in query or "move" in query
        found = []
        for is_open in self.choices() if choices is None else choices:
            kept = np.where(is_open, load >= least, load == 0).all(axis=1)
            cost = self.sites.cost[:new][is_open[:new]].sum()
            found += {
                "median": total,
                "coverage": served,
                "decay": served - total / query.get("within", 1),
                "center": travel.max(axis=1),
                "fewest": 0 * served + is_open[:new].sum(),
                "cost": total + cost,
                "values": 12 * served - total - cost / 2,
            }[self.goal][kept].tolist()
        return (max if self.goal in ("coverage", "decay", "values") else min)(found, default=None)
