"""The paper's methods written out plainly, on a dense matrix, one unit of demand at a time."""

import copy
import functools
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

from mitlp_opt import generate
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.methods.assignment import flow, greedy, pairs
from mitlp_opt.methods.forest import bounds, candidates, pairing
from mitlp_opt.methods.forest.forest import tree_text
from mitlp_opt.methods.served.subsets import best_subset
from mitlp_opt.problem import cache
from mitlp_opt.problem.columns import WrappedSource
from tests.support.problems import matrix_of, random_problem


def heuristic_problem(seed, most_sites=14, most_customers=30):
    """A random problem with only the constraints that the paper's methods take."""
    problem = random_problem(seed, most_sites, most_customers)
    rng = np.random.default_rng([seed, 1])
    sites = len(problem.site_ids)
    xy = rng.integers(0, 5, (sites, 2)) * 100.0 if rng.random() < 0.5 else None
    problem = replace(problem, xy=xy, exactly_k=True, required=np.zeros(sites, bool))
    if rng.random() < 0.5:  # sparse columns, so that serving is often one-sided
        columns = problem.values(np.arange(sites, dtype=np.int32))
        kept = rng.random(len(columns.value)) < 0.4
        lengths = np.bincount(np.repeat(np.arange(sites), columns.lengths)[kept], minlength=sites)
        columns = columns.packed(lengths, columns.customer[kept], columns.value[kept])
        problem = replace(problem, source=type(problem.source)(columns, len(problem.counts)))
    return with_reward(problem, 0.75) if rng.random() < 0.5 else problem


def with_reward(problem, reward):
    """The same values, of which `reward` is for serving at all and so is no popularity."""
    source = copy.copy(problem.source)
    source.base_value = reward
    return replace(problem, source=source)


class SinglePairs(WrappedSource):
    """Values single pairs as a city does, and calls some customers near who are not."""

    def __init__(self, problem):
        super().__init__(problem.source)
        self._values = matrix_of(problem)

    def pair_source(self):
        return self

    def customers_near(self, sites):
        near = ~np.isnan(self._values[sites]).all(axis=0)
        near[sites.sum() % 5 :: 5] = True
        return np.flatnonzero(near).astype(np.int32)

    def pair_values(self, sites, start, customers):
        return self._values[np.repeat(sites, np.diff(start)), customers]


def with_single_pairs(problem):
    return replace(problem, source=SinglePairs(problem))


def shrink_limits(monkeypatch, seed):
    """Make every internal list tiny, so that small problems take the paths that cities do."""
    rng = np.random.default_rng([seed, 2])
    for module, name, sizes in [
        (pairs, "_FEW_SITES", [0, 0, 3]),
        (pairs, "_PAIRS_A_CHUNK", [1, 20]),
        (greedy, "_PAIRS_A_BAND", [1, 5]),
        (flow, "_SHORTEST_LIST", [1, 2]),
        (flow, "_CHEAP_ARCS", [0]),
        (flow, "_GROWTH", [2]),
        (cache, "MOST_BYTES", [0, 2000]),
        (candidates, "_BOUNDS_AT_ONCE", [1, 30]),
        (candidates, "_SITES_A_SCAN", [3]),
        (candidates, "_SITES_A_CHUNK", [1]),
        (pairing, "_MOST_OFFERS", [1, 25]),
        (pairing, "_ROOTS_A_CHUNK", [1, 3]),
        (pairing, "_LOOKS_A_CHUNK", [1, 4]),
        (pairing, "_FEWEST_IN_LINE", [1, 3]),
        (pairing, "_SHORTLISTS", [(1,), (2, 5), (4, 100)]),
        (bounds, "_MOST_CELLS", [1, 4, 100]),
        (bounds, "_CELLS_A_CHUNK", [1, 3]),
    ]:
        monkeypatch.setattr(module, name, sizes[rng.integers(len(sizes))])


def groups_of(assignment):
    """site → its customers in rising order, each as often as they are served there."""
    groups = {}
    for site, customer, amount, _ in zip(*assignment, strict=True):
        groups.setdefault(int(site), []).extend([int(customer)] * amount)
    return {site: sorted(group) for site, group in groups.items()}


@dataclass(eq=False)
class Node:
    label: int
    customers: list
    value: float
    score: float
    children: tuple = ()


class Plain:
    def __init__(self, problem, rank_by="value"):
        self.problem = problem
        self.values = matrix_of(problem)
        self.candidates = np.flatnonzero(problem.allowed).tolist()
        self.everyone = np.repeat(np.arange(len(problem.counts)), problem.counts).tolist()
        self.shift = max(0, -problem.source.floor) if problem.serve_all else 0
        if rank_by == "popularity":
            self.shift -= problem.source.base_value

    def reaches(self, site, customer):
        return not math.isnan(self.values[site, customer])

    def would_serve(self, site, customer):
        gains = self.problem.serve_all or self.values[site, customer] > 0
        return self.reaches(site, customer) and gains

    def assign(self, sites):
        ranked = sorted(
            (-self.values[site, customer], site, unit)
            for site in sites
            for unit, customer in enumerate(self.everyone)
            if self.would_serve(site, customer)
        )
        groups, served = {}, set()
        for _, site, unit in ranked:
            if unit not in served and len(groups.get(site, [])) < self.problem.capacity[site]:
                groups.setdefault(int(site), []).append(self.everyone[unit])
                served.add(unit)
        return {site: sorted(group) for site, group in groups.items()}

    def node(self, site, customers, children=()):
        """The site with its best subset of the customers."""
        usable = [customer for customer in customers if self.would_serve(site, customer)]
        usable.sort(key=lambda customer: (-self.values[site, customer], customer))
        return self.serving(site, usable[: self.problem.capacity[site]], children)

    def earned(self, site, group):
        return sum(self.values[site, group])

    def serving(self, site, group, children=()):
        value = self.problem.bonus[site] + self.earned(site, group)
        return Node(site, group, value, round(value + self.shift * len(group), 9), children)

    def leaves(self, groups=None):
        groups = self.assign(self.candidates) if groups is None else groups
        return [self.serving(site, groups[site]) for site in sorted(groups)]

    def may_merge(self, a, b, delta):
        xy, capacity = self.problem.xy, self.problem.capacity
        return (
            (xy is None or math.dist(xy[a.label], xy[b.label]) <= delta + 1e-6)
            and any(len(node.customers) < capacity[node.label] for node in (a, b))
            and any(self.reaches(x.label, c) for x, y in [(a, b), (b, a)] for c in y.customers)
        )

    def forest(self, groups=None, pairing="falling"):
        """The roots. `groups` replaces the greedy leaves."""
        roots, xy = self.leaves(groups), self.problem.xy
        points = [] if xy is None else xy[self.candidates]
        delta = max((math.dist(p, q) for p in points for q in points), default=0) / 2
        while True:
            merges = []
            for a, b in itertools.combinations(roots, 2):
                if self.may_merge(a, b, delta):
                    both = [self.node(x.label, a.customers + b.customers, (a, b)) for x in (a, b)]
                    parent, other = sorted(both, key=_rank)
                    merges.append((_rank(parent), other.label, parent))
            if not merges:
                return sorted(roots, key=_rank)
            parents, in_line = [], [parent for *_, parent in sorted(merges)]
            if pairing == "matching":
                in_line = [*best_matching(roots, in_line), *in_line]
            for parent in in_line:
                if all(child in roots for child in parent.children):
                    roots = [root for root in roots if root not in parent.children]
                    parents.append(parent)
            roots = sorted(roots + parents, key=lambda root: root.label)

    def pick(self, roots, k, pick="level"):
        """The sites for k, and what their nodes claim."""
        above, level = [], roots
        while len(level) < k and any(node.children for node in level):
            above, level = level, [child for node in level for child in node.children or [node]]
        nodes, best = above + level if len(level) > k else level, {}
        for node in sorted(all_nodes(roots) if pick == "best" else nodes, key=_rank):
            best.setdefault(node.label, node)
        nodes = list(best.values())[:k]
        return self.fill([node.label for node in nodes], k), sum(node.value for node in nodes)

    def fill(self, sites, k):
        alone = [self.node(site, self.everyone) for site in self.candidates if site not in sites]
        return sorted(sites + [node.label for node in sorted(alone, key=_rank)][: k - len(sites)])

    def kmedoids(self):
        """The best plan seen, as sites and groups; None if each stranded someone."""
        k = self.problem.k
        medoids = self.fill([leaf.label for leaf in sorted(self.leaves(), key=_rank)][:k], k)
        seen, plans = [], []
        while medoids not in seen:
            seen.append(medoids)
            groups = self.assign(medoids)
            nodes = [self.serving(site, groups.get(site, [])) for site in medoids]
            served = sum(map(len, groups.values()))
            if served == len(self.everyone) or not self.problem.serve_all:
                score = round(sum(node.value for node in nodes) + self.shift * served, 9)
                plans.append((score, medoids, groups))
            moved = list(medoids)
            for i, node in enumerate(nodes):
                rivals = [self.node(s, node.customers) for s in self.candidates if s not in moved]
                own = self.node(node.label, node.customers)
                best = min(rivals, key=_rank, default=own)
                moved[i] = best.label if best.score > own.score else own.label
            medoids = sorted(moved)
        return max(plans, key=lambda plan: plan[0])[1:] if plans else None

    def text(self, node):
        children = f"({', '.join(map(self.text, node.children))})" if node.children else ""
        return self.problem.site_ids[node.label] + children


class PlainServed(Plain):
    """With served peers. Every group is valued from scratch."""

    def __init__(self, problem, rank_by="value", merges="greedy"):
        super().__init__(problem, rank_by)
        self.merges = merges
        self.worth = functools.cache(lambda site, group: problem.peers.values(site, list(group)))

    def earned(self, site, group):
        return self.worth(site, tuple(sorted(group))).sum()

    def assign(self, sites, customers=None):
        free = set(self.everyone if customers is None else customers)
        groups = {site: [] for site in sites}
        while True:
            steps = []
            for site, customer in itertools.product(sites, free):
                group = groups[site]
                if self.reaches(site, customer) and len(group) < self.problem.capacity[site]:
                    joined = sorted([*group, customer])
                    rise = self.earned(site, joined) - self.earned(site, group)
                    if rise > 1e-12 or self.problem.serve_all:
                        value = self.worth(site, tuple(joined))[joined.index(customer)]
                        steps.append((-value, site, customer))
            if not steps:
                return {site: sorted(group) for site, group in groups.items() if group}
            _, site, customer = min(steps)
            groups[site].append(customer)
            free.remove(customer)

    def node(self, site, customers, children=()):
        if self.merges == "greedy":
            return self.serving(site, self.assign([site], customers).get(site, []), children)
        usable = sorted(customer for customer in customers if self.reaches(site, customer))
        most = min(len(usable), self.problem.capacity[site])
        sizes = [most] if self.problem.serve_all else range(most + 1)
        groups = [group for size in sizes for group in itertools.combinations(usable, size)]
        most_earned = max(self.earned(site, group) for group in groups)
        best = [list(group) for group in groups if self.earned(site, group) > most_earned - 1e-10]
        if len(best) > 1:  # no rule settles a tie, so follow the fast code if it has one of them
            theirs = best_subset(self.problem, site, np.array(usable, np.int32), exact=True)[0]
            best = [group for group in best if group == theirs.tolist()]
        return self.serving(site, best[0], children)


def served_problem(seed):
    """A small city with served peers, under the constraints that the paper's methods take."""
    rng = np.random.default_rng([seed, 3])
    sizes = {"nodes": 36, "customers": 12, "friendships": 20, "checkins": 30, "sites": 7}
    data = generate("small", seed=seed, k=1, trip_length=200, **sizes).instance().data
    reward = float(rng.choice([0, 0.3, 1]))
    reach = float(rng.choice([200, 400, 1000]))
    settings = replace(data.settings, peers="served", service_reward=reward, reach=reach)
    if seed % 4:  # peers weigh so much that greedy often misses the best group
        settings = replace(settings, utility_weights=(0.1, 0.6, 0.3), social_weights=(0.9, 0.1, 0))
    problem = build_problem(replace(data, settings=settings), data.query, Control())
    return replace(
        problem,
        k=int(rng.integers(1, 7)),
        capacity=rng.integers(1, 7, 7),
        serve_all=bool(rng.random() < 0.25),
    )


def all_nodes(nodes):
    return [each for node in nodes for each in [node, *all_nodes(node.children)]]


def best_matching(roots, parents):
    """Of all ways to pair the roots, the first with the greatest sum of positive scores."""
    parent_of = {parent.children: parent for parent in parents if parent.score > 0}

    @functools.cache
    def best(free):
        if not free:
            return 0, ()
        first, rest, ways = free[0], free[1:], []
        for other in rest:
            if parent := parent_of.get((first, other)):
                total, chosen = best(tuple(root for root in rest if root is not other))
                ways.append((total + round(parent.score * 1e9), (parent, *chosen)))
        return max([*ways, best(rest)], key=lambda way: way[0])

    return best(tuple(roots))[1]


def assert_same_forest(forest, plain, roots, seed):
    assert tree_text(forest) == [plain.text(root) for root in roots], seed
    nodes = sorted(all_nodes(roots), key=_rank)
    assert forest.label.tolist() == [node.label for node in nodes], seed
    assert forest.served.tolist() == [len(node.customers) for node in nodes], seed
    assert forest.value == pytest.approx([node.value for node in nodes], abs=1e-9), seed


def _rank(node):
    return -node.score, node.label
