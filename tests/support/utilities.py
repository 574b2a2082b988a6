"""The model written plainly on networkx, and small random cities to hold the kernels against it."""

import math
from itertools import accumulate, pairwise

import networkx as nx
import numpy as np
import pandas as pd

from mitlp_opt.instance.instance import Instance

DAY = 1440
DEFAULTS = {
    "utility_weights": (1 / 3, 1 / 3, 1 / 3),
    "social_weights": (1 / 3, 1 / 3, 1 / 3),
    "smoothing": (1, 1, 1),
    "reach": 1000,
    "min_detour": 10,
    "dpln": (0.63, 0.59),
    "speed": 25,
    "detour_scale": "reach",
}


def random_city(seed, nodes=14, customers=9):
    """Plain data: a directed graph with many equal lengths, and trips that wander and turn back."""
    rng = np.random.default_rng(seed)
    graph = nx.DiGraph()
    graph.add_nodes_from(f"n{i:02}" for i in range(nodes))
    names = list(graph)
    for _ in range(int(1.7 * nodes)):
        a, b = rng.choice(names, 2, replace=False).tolist()
        length = float(100 * rng.integers(1, 5) if seed % 2 else rng.uniform(2, 450))
        graph.add_edge(a, b, length=length)
        if rng.random() < 0.65:
            graph.add_edge(b, a, length=length)

    timed = rng.random() < 0.3
    people, trips = {}, []
    for i in range(customers):
        name = f"u{i:02}"
        people[name] = {"stay": float(rng.choice([5, 60, 400, 1440])), "count": 1}
        for depart in rng.choice([0, 420, 425, 440, 1435], rng.integers(1, 4), replace=False):
            path = [str(rng.choice(names))]
            while graph[path[-1]] and rng.random() < 0.75:
                path.append(str(rng.choice(list(graph[path[-1]]))))
            trip = {"customer": name, "path": path, "depart": int(depart)}
            if timed and rng.random() < 0.5:
                trip["times"] = [
                    int(depart),
                    *(depart + rng.integers(0, 9, len(path) - 1).cumsum()),
                ]
            elif rng.random() < 0.6:
                trip["minutes"] = int(rng.integers(0, 30))
            trips.append(trip)
    single = list(people)[:-2]
    for name in list(people)[-2:]:
        people[name]["count"] = int(rng.integers(1, 5))
    model = {
        "utility_weights": rng.dirichlet([2, 2, 2]).tolist(),
        "social_weights": rng.dirichlet([2, 2, 2]).tolist(),
        "smoothing": rng.uniform(1, 3, 3).tolist(),
        "reach": int(rng.choice([200, 500, 5000])),
        "min_detour": int(rng.choice([10, 150])),
        "detour_scale": str(rng.choice(["reach", "observed"])),
    }
    return {
        "graph": graph,
        "people": people,
        "trips": trips,
        "friends": [rng.choice(single, 2, replace=False).tolist() for _ in range(customers)],
        "checkins": [
            (
                str(rng.choice(list(people))),
                str(rng.choice(["VCS", "LFR"])),
                int(rng.integers(1, 4)),
            )
            for _ in range(customers)
        ],
        "model": model,
    }


def clock(minutes):
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def instance_of(city, **more):
    graph, trips = city["graph"], city["trips"]
    tables = {
        "nodes": [{"id": name, "x": 300 * i, "y": 200 * (i % 3)} for i, name in enumerate(graph)],
        "roads": [
            {"from": a, "to": b, "length": length, "oneway": True}
            for a, b, length in graph.edges(data="length")
        ],
        "customers": [{"id": name, **person} for name, person in city["people"].items()],
        "trips": [
            {
                "customer": trip["customer"],
                "path": trip["path"],
                "depart": clock(trip["depart"]),
                "arrive": clock(trip["depart"] + trip["minutes"]) if "minutes" in trip else None,
                "times": [clock(time) for time in trip["times"]] if "times" in trip else None,
            }
            for trip in trips
        ],
        "friends": [{"a": a, "b": b} for a, b in city["friends"]],
        "checkins": [{"customer": u, "category": c, "count": n} for u, c, n in city["checkins"]],
    }
    frames = {name: pd.DataFrame(rows) for name, rows in tables.items()}
    return Instance(crs="planar", length_unit="m", model=city["model"], **(frames | more))


class PlainModel:
    """Utilities for the category VCS, with every node a site."""

    def __init__(self, city):
        self.city = city
        self.settings = DEFAULTS | city["model"]
        self.distance = dict(nx.all_pairs_dijkstra_path_length(city["graph"], weight="length"))
        self.friends = nx.Graph(city["friends"])
        self.friends.add_nodes_from(city["people"])
        self.trips = [
            self.measure(trip) for trip in sorted(city["trips"], key=lambda t: t["depart"])
        ]
        self.longest = max(trip["along"][-1] for trip in self.trips)

    def measure(self, trip):
        path, graph = trip["path"], self.city["graph"]
        along = [0, *accumulate(graph[a][b]["length"] for a, b in pairwise(path))]
        minutes = trip["times"][-1] - trip["depart"] if "times" in trip else trip.get("minutes")
        speed = along[-1] / minutes if minutes and along[-1] else self.settings["speed"] * 1000 / 60
        times = trip.get("times", [trip["depart"] + length / speed for length in along])
        legs, first = [], 0
        while not legs or first < len(path) - 1:
            last = min(first + 1, len(path) - 1)
            while last + 1 < len(path) and (
                along[last + 1] - along[first] - self.distance[path[first]][path[last + 1]]
                <= self.settings["min_detour"]
            ):
                last += 1
            legs.append(range(first, last + 1))
            first = last
        return trip | {"along": along, "speed": speed, "times": times, "legs": legs}

    def best_visit(self, site, customer):
        """(distance from the trip's nearer end, arrival), or None if off route."""
        visits = [
            (min(along, trip["along"][-1] - along), time)
            for trip in self.trips
            if trip["customer"] == customer
            for node, along, time in zip(trip["path"], trip["along"], trip["times"], strict=True)
            if node == site
        ]
        return min(visits, key=lambda visit: round(visit[0], 6), default=None)

    def least_detour(self, site, customer):
        """(detour, arrival), or None if out of reach."""
        reach, by_trip = self.settings["reach"], []
        for trip in (trip for trip in self.trips if trip["customer"] == customer):
            path, along, ways = trip["path"], trip["along"], []
            for leg in trip["legs"]:
                for i, j in ((i, j) for i in leg for j in leg if i <= j):
                    there = self.distance[path[i]].get(site, math.inf)
                    back = self.distance[site].get(path[j], math.inf)
                    if there <= reach and back <= reach:
                        arrival = trip["times"][i] + there / trip["speed"]
                        ways.append((there + back - (along[j] - along[i]), i, arrival))
            if ways:
                least = min(ways)[0]
                _, arrival = max(way[1:] for way in ways if way[0] <= least + 1e-3)
                by_trip.append((max(least, self.settings["min_detour"]), arrival))
        if not by_trip:
            return None
        least = min(by_trip)[0]
        return least, next(arrival for detour, arrival in by_trip if detour <= least + 1e-3)

    def social(self, customer, peers):
        people, (lambda_l, lambda_c, _) = self.city["people"], self.settings["smoothing"]
        crowd = sum(people[peer]["count"] for peer in peers)
        known = (len(set(self.friends[customer]) & set(peers)) + 1) / (crowd + lambda_l)
        own = [(category, n) for who, category, n in self.city["checkins"] if who == customer]
        taste = sum(n for c, n in own if c == "VCS") / (sum(n for _, n in own) + lambda_c)
        degrees = dict(self.friends.degree)
        low, high, (a, b) = min(degrees.values()), max(degrees.values()), self.settings["dpln"]
        fame = a * b / (a + b) * (degrees[customer] - low) / (high - low) if high > low else 0
        return np.dot(self.settings["social_weights"], [known, taste, fame])

    def conflict(self, customer, arrival, peers):
        people = self.city["people"]
        start, overlap = arrival % DAY, 0
        for peer, time in peers.items():
            for other in (time % DAY + days * DAY for days in (-1, 0, 1)):
                end = min(start + people[customer]["stay"], other + people[peer]["stay"])
                overlap += people[peer]["count"] * max(0, end - max(start, other))
        crowd = sum(people[peer]["count"] for peer in peers)
        longest_stay = max(person["stay"] for person in people.values())
        return (overlap / longest_stay + 1) / (crowd + self.settings["smoothing"][2])

    def utilities(self, sites=None):
        """{(site, customer): utility}"""
        alpha, beta, gamma = self.settings["utility_weights"]
        utilities, off_route = {}, []
        for site in sites or self.city["graph"]:
            visits = {name: self.best_visit(site, name) for name in self.city["people"]}
            peers = {name: visit[1] for name, visit in visits.items() if visit}
            for name, visit in visits.items():
                if visit:
                    utilities[site, name] = 1 - alpha * visit[0] / (self.longest or 1)
                elif way := self.least_detour(site, name):
                    others = beta * self.social(name, peers)
                    others -= gamma * self.conflict(name, way[1], peers)
                    off_route.append((site, name, way[0], others))
        low, high = self.settings["min_detour"], 2 * self.settings["reach"]
        if self.settings["detour_scale"] == "observed" and off_route:
            low, high = min(row[2] for row in off_route), max(row[2] for row in off_route)
        for site, name, detour, others in off_route:
            scaled = math.log(detour / low) / math.log(high / low) if high > low + 1e-3 else 0
            utilities[site, name] = others - alpha * scaled
        return utilities
