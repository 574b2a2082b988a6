"""The group that one site keeps of the customers it is offered, with served peers."""

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.demand.paper.peers import served_peers
from mitlp_opt.methods.served.greedy import fill
from mitlp_opt.methods.served.groups import GroupSearch, check_customers
from mitlp_opt.methods.served.seating import Seating
from mitlp_opt.problem.problem import Problem


def best_subset(
    problem: Problem, site: int, customers: Indices, *, exact: bool
) -> tuple[Indices, Floats]:
    """The kept ones of the distinct `customers`, in rising order, and their true values.

    Under `serve_all` the site keeps as many as it can. `exact` gives the group of greatest value,
    or raises `InputError` past the limits of `served.groups`.
    """
    peers = served_peers(problem)
    terms, whole = peers.terms, peers.catchment(int(site))
    catchment = whole.only(whole.find(np.sort(customers))[0])
    capacity = int(problem.capacity[site])

    # If those on route fill every place that someone off route could hope for, they are the answer.
    value = terms.values(catchment.base)
    at_best = value + catchment.off_route * (terms.scale * terms.friends_weight + 1e-12)
    leaders = np.sort(np.argsort(-at_best, kind="stable")[:capacity])
    if terms.scale > 0 and not catchment.off_route[leaders].any():
        return catchment.customer[leaders], value[leaders]

    if exact:
        check_customers(catchment)
        search = GroupSearch(terms, catchment, capacity)
        group = search.best(np.zeros(len(value)), search.most * problem.serve_all)[0][-1]
        return group, peers.values(site, group)
    seating = Seating.empty(np.array([site], np.int32), np.array([capacity]), [catchment])
    fill(terms, seating, problem.serve_all, None)
    kept = seating.assignment(terms)
    return kept.customer, kept.value
