"""The tree by itself, against enumeration, with the least that a relaxation must supply."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.relaxation import Relaxation
from mitlp_opt.methods.branching.tree import Decision, Pacing, PseudoCosts, Tree

SITES, K = 8, 3


class Node(NamedTuple):
    opened: tuple
    free: tuple
    bound: float
    value: float
    nbytes: int = 100


class Toy(Relaxation):
    """Open `K` sites, and each customer takes their best. The bound opens every undecided one."""

    def __init__(self, values):
        self.values = values
        self.value, self.noise, self.worst, self.scale = -math.inf, 1e-12, 0.0, 1.0  # the incumbent

    def worth(self, sites):
        return float(self.values[list(sites)].max(axis=0).sum())

    def node(self, opened, free):
        if len(opened) + len(free) < K:
            return None
        free = free if len(opened) < K else ()
        return Node(opened, free, *[self.worth(opened + free)] * 2)

    def undecided(self, node):
        return np.array(node.free, np.int32), np.full(len(node.free), 0.5)

    def child(self, parent, site, is_open):
        free = tuple(other for other in parent.free if other != site)
        return self.node(parent.opened + (site,) * is_open, free)

    def settle(self, leaf):
        self.value = max(self.value, self.worth(leaf.opened))
        return -math.inf


def values_of(seed):
    return np.random.default_rng(seed).random((SITES, 12))


def optimum_of(toy):
    return max(map(toy.worth, itertools.combinations(range(SITES), K)))


def searched(toy, gap=0.0, step=0.0, **pacing):
    """The last bound, after a check of the bound at every pause."""
    toy.pruner = pruner = Pruner(toy, gap, control := Control())
    pruner.step, root = step, toy.node((), tuple(range(SITES)))
    tree = Tree(root, SITES, toy, pruner, Pacing(**pacing), control)
    bounds = [control.bound for _ in tree.steps()]
    assert pruner.finished and bounds == sorted(bounds, reverse=True)
    assert bounds[-1] == pruner.bound >= optimum_of(toy)
    return pruner.bound


@pytest.mark.parametrize("leaves_wait", [False, True])
@pytest.mark.parametrize("memory", [10**6, 200, 0])
@pytest.mark.seeds(range(8))
def test_the_optimum_is_proved_in_any_order(seed, memory, leaves_wait):
    toy = Toy(values_of(seed))
    bound = searched(toy, most_queued_bytes=memory, leaves_wait=leaves_wait)
    assert bound == toy.value == optimum_of(toy)


@pytest.mark.seeds(range(8))
def test_what_a_gap_prunes_stays_in_the_bound(seed):
    toy = Toy(values_of(seed))
    assert toy.value <= searched(toy, gap=0.1, most_queued_bytes=0) <= 1.1 * toy.value


@pytest.mark.seeds(range(8))
def test_a_bound_less_than_a_whole_step_above_the_plan_proves_it(seed):
    class Loose(Toy):
        def node(self, opened, free):
            return (node := super().node(opened, free)) and node._replace(bound=node.bound + 4.9)

    toy = Loose(5.0 * np.round(9 * values_of(seed)))
    assert searched(toy, step=5.0) == toy.value == optimum_of(toy)


@pytest.mark.seeds(range(8))
def test_a_leaf_whose_assignment_is_not_proved_keeps_its_bound(seed):
    class Unsure(Toy):
        def settle(self, leaf):
            self.value = max(self.value, 0.9 * self.worth(leaf.opened))
            return leaf.bound

    toy = Unsure(values_of(seed))
    assert searched(toy, leaves_wait=True) == optimum_of(toy) > toy.value


def test_a_search_that_finds_no_plan_proves_that_there_is_none():
    toy = Toy(values_of(0))
    toy.settle = lambda leaf: -math.inf
    pruner = Pruner(toy, 0.0, Control())
    Tree(toy.node((), tuple(range(SITES))), SITES, toy, pruner, Pacing(), Control()).run()
    assert pruner.bound == -math.inf


def test_other_means_are_tried_as_the_branches_grow_fourfold_and_can_end_the_search():
    class Helped(Toy):
        def close_residual(self, root, branches):
            tried.append(branches)
            if branches == 16:
                self.value = optimum_of(self)
                self.pruner.note(self.value, "branching")
            return iter(())

    tried, toy = [], Helped(values_of(0))
    assert searched(toy, first_residual_after=1) == optimum_of(toy)
    assert tried == [1, 4, 16]


def test_dives_that_find_nothing_get_rarer():
    class Diving(Toy):
        effort = 0

        def child(self, *decision):
            self.effort += 1
            return super().child(*decision)

        def dive(self, root, node):
            began.append(self.effort)
            self.effort += 1

    began = []
    searched(Diving(np.eye(SITES)), first_dive_after=0, between_dives=(1, 9))
    between = np.diff(began) - 1
    assert began[0] == 0 and between[0] < 9 and len(between) > 8
    assert (between[:8] >= np.arange(2, 10)).all()


def test_the_site_that_lowered_the_bound_most_on_both_sides_is_branched_on():
    costs, sites = PseudoCosts(3), np.arange(3)
    assert costs.best(sites, np.array([0.9, 0.4, 0.0]))[0].site == 1
    for site, drops in enumerate([(5, 5), (9, 0), (1, 1)]):
        for is_open, drop in enumerate(drops):
            costs.record(Decision(site, bool(is_open), 0.5), drop)
    assert costs.best(sites, np.full(3, 0.5)) == ((0, False, 0.5), (0, True, 0.5))
