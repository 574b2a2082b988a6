"""Served peers written plainly: a group's utilities, and the optimum by trying every group."""

import math
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.query import Query, merge_query
from tests.support.problems import keeps_the_rules
from tests.support.utilities import PlainModel, instance_of, random_city


class PlainServed:
    """A random city with a few sites. Sites and customers go by their numbers."""

    def __init__(self, seed, sites=4, customers=7):
        rng = np.random.default_rng(seed)
        city = random_city(seed, nodes=18, customers=customers)
        for person in city["people"].values():
            person["count"] = 1
        city["model"] |= {"peers": "served", "detour_scale": "reach"}
        city["model"] |= {"reach": 5000 if seed % 4 else 500, "service_reward": seed % 3 / 2}
        self.reward = city["model"]["service_reward"]
        self.sites = sorted(rng.choice(list(city["graph"]), sites, replace=False).tolist())
        self.names = list(city["people"])
        self.capacity = rng.integers(seed % 5 > 0, 6, sites).tolist()
        table = pd.DataFrame({"id": self.sites, "node": self.sites, "capacity": self.capacity})
        rivals = pd.DataFrame({"x": rng.uniform(0, 5000, 2), "y": 100, "category": "VCS"})
        self.instance = instance_of(city, sites=table, facilities=rivals)
        self.model = model = PlainModel(city)
        self.visit, self.way = cache(model.best_visit), cache(model.least_detour)
        self.utilities = cache(self.utilities)

    def problem(self, **query):
        query = merge_query(Query("VCS"), **(query or {"k": 1}))
        return build_problem(self.instance.data, query, Control())

    def reachable(self, site):
        node = self.sites[site]
        return [
            i for i, name in enumerate(self.names) if self.visit(node, name) or self.way(node, name)
        ]

    def utilities(self, site, group):
        model, node = self.model, self.sites[site]
        alpha, beta, gamma = model.settings["utility_weights"]
        low, high = model.settings["min_detour"], 2 * model.settings["reach"]
        names = [self.names[i] for i in group]
        arrival = {name: (self.visit(node, name) or self.way(node, name))[1] for name in names}

        def utility(name):
            if visit := self.visit(node, name):
                return 1 - alpha * visit[0] / (model.longest or 1)
            peers = {other: time for other, time in arrival.items() if other != name}
            return (
                beta * model.social(name, peers)
                - gamma * model.conflict(name, arrival[name], peers)
                - alpha * math.log(self.way(node, name)[0] / low) / math.log(high / low)
            )

        return [utility(name) for name in names]

    def value(self, site, group):
        return (sum(self.utilities(site, tuple(sorted(group)))) + self.reward * len(group)) / 2

    def groups(self, site):
        near = self.reachable(site)
        return [it for size in range(self.capacity[site] + 1) for it in combinations(near, size)]

    def best_by_served(self, sites):
        """The greatest value at `sites` for each number of customers served."""
        best = {frozenset(): 0.0}
        for site in sites:
            before, best = best, {}
            for group in self.groups(site):
                value = self.value(site, group)
                for used, total in before.items():
                    if used.isdisjoint(group):
                        both = used.union(group)
                        best[both] = max(best.get(both, -math.inf), total + value)
        return {len(used): best[used] for used in sorted(best, key=best.get)}

    def optimum(self, problem):
        best = -math.inf
        for size in range(problem.k * problem.exactly_k, problem.k + 1):
            for sites in map(list, combinations(np.flatnonzero(problem.allowed).tolist(), size)):
                has_required = problem.required[sites].sum() == problem.required.sum()
                if has_required and keeps_the_rules(problem, sites):
                    for served, value in self.best_by_served(sites).items():
                        if served == len(self.names) or not problem.serve_all:
                            best = max(best, value + problem.bonus[sites].sum())
        return best

    def greedy(self, sites, serve_all, offered=None):
        groups = dict.fromkeys(sites, ())
        free = set(range(len(self.names)) if offered is None else offered)
        while True:
            moves = [
                (-round(self.utilities(site, (*group, new))[-1], 11), site, new)
                for site, group in groups.items()
                for new in free.intersection(self.reachable(site))
                if len(group) < self.capacity[site]
                if serve_all or self.value(site, (*group, new)) > self.value(site, group) + 1e-12
            ]
            if not moves:
                return {(site, customer) for site in sites for customer in groups[site]}
            _, site, new = min(moves)
            groups[site] += (new,)
            free.remove(new)
