"""Questions on a matrix of travel, and their answers by enumeration and linear programs."""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from mitlp_opt.problem.goals import goals_that

# A market has its own enumeration.
ASSIGNED_GOALS = goals_that(lambda goal: goal.is_by_travel and not goal.has_rivals)
TOLERANCE = 1e-7


class Answer(NamedTuple):
    """For one choice of sites. `objective` is None if they cannot meet the goal."""

    objective: float | None
    served: float
    travel: float


@dataclass
class Question:
    """The rows of `travel` are the candidates and then the existing facilities."""

    travel: np.ndarray  # inf where there is no way
    counts: np.ndarray
    capacity: np.ndarray  # inf for no limit
    site_ids: list  # of the candidates
    xy: np.ndarray
    cost: np.ndarray
    query: dict = field(default_factory=dict)
    day: np.ndarray | None = None  # by column. A capacity then holds on each day

    @property
    def goal(self):
        return self.query["goal"]

    @property
    def people(self):
        return self.counts * self.query.get("share", 1)

    def choices(self):
        query, ids = self.query, self.site_ids
        sizes = [query["k"]] if "k" in query else range(query.get("max_k", len(ids)) + 1)
        for size in sizes:
            for sites in itertools.combinations(range(len(ids)), size):
                names = {ids[site] for site in sites}
                apart = [math.dist(*self.xy[[a, b]]) for a, b in itertools.combinations(sites, 2)]
                if (
                    names >= set(query.get("require", ()))
                    and not names & set(query.get("exclude", ()))
                    and self.cost[list(sites)].sum() <= query.get("budget", math.inf)
                    and min(apart, default=math.inf) >= query.get("min_spacing", 0)
                ):
                    yield sites

    def best(self):
        """The optimum, or None."""
        objectives = (self.answer(sites, shortest=False).objective for sites in self.choices())
        feasible = (each for each in objectives if each is not None)
        if self.goal == "fewest":  # the choices come by size
            return next(feasible, None)
        return (max if self.goal == "coverage" else min)(feasible, default=None)

    def answer(self, sites, shortest=True):
        existing = range(len(self.site_ids), len(self.travel))
        rows = [*sites, *(existing if self.query.get("existing", True) else ())]
        travel, capacity, everyone = self.travel[rows], self.capacity[rows], self.people.sum()
        within = self.query.get("within", 1e18)
        usable = travel <= within + 1e-6
        is_linear = self.query.get("decay") == "linear"
        must_serve_all = self.goal in ("median", "center", "cost") or self.query.get("serve_all")

        def most(usable, value, shortest=False):
            return _transport(travel, usable, value, self.people, capacity, self.day, shortest)

        ones = np.ones_like(travel)
        served, _, total = most(usable, ones, shortest or must_serve_all)
        target = 1 if must_serve_all else self.query.get("target", self.goal == "fewest")
        if served < target * everyone - TOLERANCE:
            return Answer(None, served, total)
        if self.goal == "center":
            for worst in np.unique(travel[usable & (travel >= travel.min(axis=0).max())]):
                if most(travel <= worst, ones)[0] >= everyone - TOLERANCE:
                    return Answer(worst, served, most(travel <= worst, ones, shortest)[2])
        if "beta" in self.query:
            # Each person is worth so much more that as many are served as can be.
            lift = (len(rows) + 1) * bool(must_serve_all)
            worth, served, total = most(usable, np.exp(-self.query["beta"] * travel) + lift)
            return Answer(worth - lift * served, served, total)
        if is_linear and must_serve_all:
            return Answer(served - total / within, served, total)
        if is_linear:
            return Answer(*most(usable, np.maximum(0, 1 - travel / within), shortest))
        if self.goal == "cost":
            price = self.query.get("travel_cost", 1)
            return Answer(self.cost[list(sites)].sum() + price * total, served, total)
        objective = {"coverage": served, "median": total, "fewest": len(sites)}[self.goal]
        return Answer(objective, served, total)


def _transport(travel, usable, value, people, capacity, day, shortest):
    """The greatest value, with the number served and the travel, which may be made the least."""
    site, customer = np.nonzero(usable & (value > 1e-9))
    if not len(site):
        return 0.0, 0.0, 0.0
    length, worth = travel[site, customer], value[site, customer]
    if day is not None:  # people are counted per day, so each day has its share of the places
        days = day.max() + 1
        site, capacity = site * days + day[customer], np.repeat(capacity / days, days)
    if (capacity >= people.sum()).all():
        nearest = np.lexsort((length, customer))
        nearest = nearest[np.unique(customer[nearest], return_index=True)[1]]
        amount = np.zeros(len(site))
        amount[nearest] = people[customer[nearest]]
    else:
        rows = np.vstack([np.eye(len(people))[:, customer], np.eye(len(capacity))[:, site]])
        limits = np.append(people, np.minimum(capacity, people.sum()))
        amount = linprog(-worth, rows, limits).x
        if shortest:
            amount = linprog(length, np.vstack([rows, -worth]), [*limits, -worth @ amount]).x
    return worth @ amount, amount.sum(), length @ amount


def random_query(random, goal, question):
    """The goal's keys, with constraints mixed in."""
    ids, travel = question.site_ids, question.travel
    lengths = np.append(travel[np.isfinite(travel) & (travel > 0)], 1.0)

    def sometimes(chance):
        return random.random() < chance

    query = {"goal": goal}
    if goal in ("coverage", "fewest") or sometimes(0.2):
        share = random.uniform(0.15, 0.6) if goal == "coverage" else random.uniform(0.5, 0.95)
        query["within"] = float(np.quantile(lengths, share, method="lower"))
    if goal == "coverage" and sometimes(0.5):
        query["decay"] = "linear"
    elif goal == "coverage" and sometimes(0.4):
        query |= {"decay": "exponential", "beta": float(random.uniform(0.3, 3) / lengths.max())}
        if sometimes(0.5):
            del query["within"]
    if goal == "coverage" and sometimes(0.1):
        query["serve_all"] = True
    if goal == "fewest" and sometimes(0.6):
        query["target"] = float(random.choice([0.5, 0.7, 0.9]))
    if goal == "cost" and sometimes(0.9):  # at such a price, some sites pay and others do not
        query["travel_cost"] = float(random.choice([0, 0.1, 0.4, 1.5]) / lengths.mean())
    if goal != "fewest" and (goal != "cost" or sometimes(0.4)):
        query["k" if sometimes(0.7) else "max_k"] = int(random.integers(1, 4))
    required, excluded = random.choice(ids, 2, replace=False).tolist()
    extras = {
        "require": [required],
        "exclude": [excluded],
        "budget": int(random.integers(4, 12)),
        "min_spacing": float(0.999 * np.median(np.hypot(*(question.xy[1:] - question.xy[0]).T))),
        "share": float(random.choice([0.03, 0.5, 0.75])),
        "existing": False,
    }
    return query | {key: value for key, value in extras.items() if sometimes(0.2)}
