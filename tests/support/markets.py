"""Small markets on a matrix of travel, and their answers by enumeration."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

import mitlp_opt as mo


@dataclass
class Town:
    """The rows of `travel` are the candidates and then the facilities. inf is no way."""

    travel: np.ndarray
    counts: np.ndarray
    sites: pd.DataFrame
    facilities: pd.DataFrame
    query: dict

    def instance(self):
        ids = np.append(self.sites["id"], self.facilities["id"])
        people = np.array([f"c{at:03}" for at in range(len(self.counts))])
        site, customer = np.nonzero(np.isfinite(self.travel))
        travel = {"site": ids[site], "customer": people[customer]}
        return mo.Instance(
            travel=pd.DataFrame(travel | {"travel": self.travel[site, customer]}),
            customers=pd.DataFrame({"id": people, "count": self.counts}),
            sites=self.sites,
            facilities=self.facilities if len(self.facilities) else None,
            travel_unit="minutes",
        )

    @property
    def ids(self):
        return [*self.sites["id"], *self.facilities["id"]]

    @property
    def today(self):
        return list(range(len(self.sites), len(self.travel)))

    @property
    def is_ours(self):
        stores = self.facilities
        is_own = (stores["own"] == "yes") | (stores["brand"] == self.query.get("own"))
        return np.append(np.ones(len(self.sites), bool), is_own)

    def utilities(self):
        """By site and customer, with a last row for going nowhere."""
        query, outside = self.query, self.query.get("outside", math.inf)
        travel = np.where(self.travel <= query.get("within", math.inf), self.travel, math.inf)
        travel = np.vstack([travel, np.full(len(self.counts), outside)])
        if query.get("decay") != "exponential":
            travel = np.log(np.maximum(travel, query.get("min_travel", 1)))
        size = [*self.sites["attraction"], *self.facilities["attraction"], 1.0]
        return np.log(size)[:, None] - query.get("beta", 2) * travel

    def chances(self, opened, utilities=None):
        """By site, with going nowhere last, and by customer."""
        utilities = self.utilities() if utilities is None else utilities
        rows, chances = [*opened, -1], np.zeros(utilities.shape)
        utilities = utilities[rows]
        utilities[-1, np.isinf(utilities).all(axis=0)] = 0
        chances[rows] = softmax(utilities, axis=0)
        return chances

    def served(self, opened):
        return self.chances(opened)[:-1] @ self.counts

    def won(self, opened):
        return self.served(opened)[self.is_ours].sum()

    def plans(self):
        query, ids, is_ours = self.query, np.array(self.ids), self.is_ours
        xy, cost = self.sites[["x", "y"]].to_numpy(), self.sites["cost"].to_numpy()
        zone = np.append(self.sites["zone"], self.facilities["zone"])
        low, high = query.get("quota", {}).get("zone", (0, None))
        sizes = [query["k"]] if "k" in query else range(query.get("max_k", len(xy)) + 1)
        ours = [site for site in self.today if is_ours[site]]
        for size, moved in itertools.product(sizes, range(query.get("move", 0) + 1)):
            for new, closed in itertools.product(
                itertools.combinations(range(len(xy)), size + moved),
                itertools.combinations(ours, query.get("close", 0) + moved),
            ):
                opened = [*new, *(site for site in self.today if site not in closed)]
                apart = [math.dist(xy[a], xy[b]) for a, b in itertools.combinations(new, 2)]
                there = [np.sum(is_ours[opened] & (zone[opened] == it)) for it in {*zone[is_ours]}]
                if (
                    set(ids[opened]) >= set(query.get("require", ()))
                    and not set(ids[opened]) & set(query.get("exclude", ()))
                    and cost[list(new)].sum() <= query.get("budget", math.inf)
                    and min(apart, default=math.inf) >= query.get("min_spacing", 0)
                    and low <= min(there) <= max(there) <= (high or math.inf)
                ):
                    yield size, opened

    def best(self):
        """The most customers, or the fewest new sites that reach the target. None if no plan."""
        utilities, is_ours = self.utilities(), np.append(self.is_ours, False)
        found = (
            (size, self.chances(opened, utilities)[is_ours].sum(axis=0) @ self.counts)
            for size, opened in self.plans()
        )
        if "target" not in self.query:
            return max((won for _, won in found), default=None)
        needed = self.query["target"] * self.counts.sum() * (1 - 1e-12)
        return next((size for size, won in found if won >= needed), None)

    def opened_by(self, result):
        names = [*result.sites["id"], *result.existing["id"]]
        return [self.ids.index(name) for name in names]


def random_town(seed, sites=9, customers=40, *, with_rules=True):
    random = np.random.default_rng(seed)

    def sometimes(chance):
        return random.random() < chance

    stores = int(random.integers(0 if sometimes(0.15) else 2, 7))
    xy, homes = random.uniform(0, 30, (sites + stores, 2)), random.uniform(0, 30, (customers, 2))
    travel = np.linalg.norm(xy[:, None] - homes, axis=2).round(1 if sometimes(0.7) else -1)
    travel[1:, 1:][random.random((sites + stores - 1, customers - 1)) < 0.1 * (seed % 4)] = np.inf
    places = pd.DataFrame(xy * 100, columns=["x", "y"]).assign(
        id=[f"s{at:02}" for at in range(sites)] + [f"t{at}" for at in range(stores)],
        attraction=random.lognormal(0, random.choice([0, 1, 3]), len(xy)),
        zone=random.choice(["east", "west", "north"], len(xy)),
    )
    brand = random.choice(["Ours", "Aldo", "Bix"], stores)
    facilities = places[sites:].assign(brand=brand, own=random.choice(["yes", "no", ""], stores))
    query = {"goal": "market", "k": int(random.integers(1, 5))}
    if sometimes(0.5):
        query |= {"decay": "exponential", "beta": float(random.choice([0.05, 0.3, 1, 20]))}
    elif sometimes(0.6):
        query |= {"beta": float(random.choice([0.5, 1, 3, 150])), "min_travel": 2}
    if sometimes(0.4):
        query["within"] = float(random.uniform(6, 20))
    if sometimes(0.4):
        query["outside"] = float(random.uniform(0, 15))
    if "Ours" in brand and sometimes(0.6):
        query["own"] = "Ours"
    counts = random.integers(1, 60, customers) / (8 if sometimes(0.3) else 1)
    candidates = places[:sites].assign(cost=random.integers(1, 10, sites))
    town = Town(travel, counts, candidates, facilities, query)
    if with_rules:
        _add_rules(town, random, sometimes)
    return town


def _add_rules(town, random, sometimes):
    query, ours = town.query, [town.ids[site] for site in town.today if town.is_ours[site]]
    first, second = random.permutation(town.sites["id"])[:2]
    if sometimes(0.2):
        query["require"] = [first]
    if sometimes(0.2):
        query["exclude"] = [second]
    if sometimes(0.3):
        query["budget"] = int(random.integers(4, 20))
    if sometimes(0.25):
        query["min_spacing"] = float(random.uniform(500, 1500))
    if sometimes(0.25):
        query["quota"] = {"zone": [(1, None), (0, 2), (1, 2)][random.integers(3)]}
    if ours and sometimes(0.3):
        query["close"] = int(random.integers(1, len(ours) + 1))
    if ours and sometimes(0.3):
        query["move"] = int(random.integers(1, 3))
    if len(ours) > query.get("close", len(ours)) and sometimes(0.3):
        query["require"] = [*query.get("require", ()), ours[0]]
    if sometimes(0.2):
        query["max_k"] = query.pop("k")
    elif sometimes(0.2):
        query["target"] = float(random.choice([0.2, 0.5, 0.7, 0.9, 1]))
        del query["k"]
