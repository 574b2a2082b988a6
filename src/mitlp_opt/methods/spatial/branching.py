"""Branch and bound in one region, on whether a disc holds an open site.

Closing one site among thousands only moves its share next door. A disc that holds half a share
divides the plans far better. That some site of a disc opens is said by one more customer, whom
only those sites can serve.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from mitlp_opt.core.arrays import Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, InnerControl
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.relaxation import Relaxation
from mitlp_opt.methods.branching.tree import Pacing, Tree
from mitlp_opt.methods.spatial.relaxation import ENTRANTS_A_SITE, NEAR_THE_RENT, next_core
from mitlp_opt.methods.spatial.rows import Rows
from mitlp_opt.methods.spatial.steps import Point, Program, take_steps

_DOUBT = 0.05  # a share this far from 0 and from 1 is undecided
_STEPS_A_ROUND, _MOST_ROUNDS = 100, 12
_STALL = 0.03  # a node's bound has settled once it may gain less than this share of its gap
_MOST_IN_A_DISC = 0.75  # of a share
_DISCS_OFFERED = 3
_LEAF_DESCENTS = 3
_DISC_SCALE = 0.3  # of the rent: about how far the price of a disc may have to move
_EFFORT_OF_A_ROUND = 100_000  # in pairs, for the work outside the kernels


class Region(NamedTuple):
    """Its sites open for their `part` of the rent. Only the whole problem has a `k`."""

    sites: Indices
    place: Floats
    part: Floats
    rows: Rows
    weight: Floats
    limit: Floats
    scale: Floats
    point: Point
    k: int | None


@dataclass
class Node:
    """The tree maximises, so its figures are minus the cost."""

    allowed: Mask
    discs: tuple[Indices, ...]  # each has an open site
    point: Point  # the discs' prices follow the customers'
    bound: float
    value: float = math.inf
    slack: Floats = field(default_factory=lambda: np.empty(0))  # by site: its rent less its worth
    choices: dict[int, Indices] = field(default_factory=dict)  # the discs to branch on, by centre

    @property
    def nbytes(self) -> int:
        return self.point.price.nbytes + 3 * self.slack.nbytes


class _Silent(InnerControl):
    """A region is searched in a thread of its own, from which nothing may be reported."""

    def report(self, stage: str, fraction: float | None = None) -> None:
        pass


class RegionSearch(Relaxation[Node]):
    """It is also the pruner's incumbent."""

    noise = 0.0
    worst = -math.inf

    def __init__(self, region: Region, is_open: Mask, control: Control) -> None:
        """`is_open` is the first plan."""
        self._region, self._control, self._effort = region, _Silent(control), 0
        self.scale, self.value, self.is_open = region.point.rent, -math.inf, is_open
        self._offer(is_open)
        self.pruner = Pruner(self, 0.0, self._control)
        root = Node(np.ones(len(region.sites), np.bool_), (), region.point, math.inf)
        self._price(root, region.rows, region.weight)
        self.pruner.note(root.bound, "branching")
        self._root = root
        self._steps: Iterator[None] | None = None

    @property
    def bound(self) -> float:
        return self.pruner.bound

    @property
    def room(self) -> float:
        """How far the bound could still move."""
        return self.bound - self.value

    @property
    def own_sites(self) -> Indices:
        return self._region.sites[self.is_open & (self._region.part > 0.5)]

    def advance(self) -> None:
        """Take both sides of one more branch."""
        if self._steps is None:
            self._steps = Tree(
                self._root, len(self.is_open), self, self.pruner, Pacing(), self._control
            ).steps()
        for _ in itertools.islice(self._steps, 2):
            pass

    @property
    def effort(self) -> int:
        return self._effort

    def narrow(self, node: Node) -> Node:
        """Rule out the sites whose opening would cost more than the node has to gain."""
        is_out = node.allowed & (node.value - node.slack <= self.pruner.cutoff)
        self.pruner.prune(node.value - node.slack[is_out].min(initial=np.inf))
        node.allowed = node.allowed & ~is_out
        return node

    def undecided(self, node: Node) -> tuple[Indices, Floats]:
        """The centres of wide discs that hold about half a share."""
        share, place = node.point.share * node.allowed, self._region.place
        support = where(share > _DOUBT / 10)
        centres = where((share > _DOUBT) & (share < 1 - _DOUBT))
        if not len(centres):
            return centres, np.empty(0)
        each, distance = np.arange(len(centres)), cdist(place[centres], place[support])
        order = np.lexsort((support != centres[:, None], distance))
        distance, held = (
            np.take_along_axis(distance, order, 1),
            share[support][order].cumsum(axis=1),
        )
        last = ((held <= _MOST_IN_A_DISC).sum(axis=1) - 1).clip(0)
        radius = (
            distance[each, last] + distance[each, (last + 1).clip(None, len(support) - 1)]
        ) / 2
        spacing = distance[each, (held < 2).sum(axis=1).clip(None, len(support) - 1)]
        inside = held[each, last]
        score = inside * (1 - inside) * (radius / spacing.clip(1e-300) + 0.01) ** 2
        score *= self._region.part[centres].clip(0) ** 4  # at the border, little is at stake
        best = np.argsort(-score)[:_DISCS_OFFERED]
        for centre, reach in zip(centres[best].tolist(), radius[best], strict=True):
            is_inside = np.linalg.norm(place - place[centre], axis=1) < reach
            is_inside[centre] = True
            node.choices[centre] = where(is_inside & node.allowed)
        return centres[best], inside[best]

    def child(self, parent: Node, site: int, is_open: bool) -> Node | None:
        """Some site opens in the disc round `site`, or none does."""
        disc, (share, price, rent) = parent.choices[site], parent.point
        allowed, discs = parent.allowed.copy(), parent.discs
        if is_open:
            discs, price = (*discs, disc), np.append(price, 0.0)
        else:
            allowed[disc] = False
        if not all(allowed[it].any() for it in discs):
            return None
        node = Node(allowed, discs, Point(share * allowed, price, rent), parent.bound)
        node.slack = parent.slack
        self._descend(node)
        self._offer(node.point.share > 0.5)
        return node

    def _descend(self, node: Node) -> None:
        region, allowed, last = self._region, node.allowed, node.point
        # A disc is one more customer, whom its sites serve for nothing, and who has no limit.
        more = [
            Rows(0, np.array([0, len(it)]), it, np.zeros(len(it), np.float32)) for it in node.discs
        ]
        rows, ones = Rows.joined([region.rows, *more]), np.ones(len(more))
        weight, limit = np.append(region.weight, ones), np.append(region.limit, np.inf * ones)
        scale = np.append(region.scale, _DISC_SCALE * last.rent * ones)
        room = np.full(len(allowed), ENTRANTS_A_SITE * (1 + last.share.sum()) / len(allowed))
        core = allowed & (node.slack < NEAR_THE_RENT / 3 * last.rent * region.part)
        for _ in range(_MOST_ROUNDS):
            before, profit = node.value, np.where(allowed, -node.slack, -np.inf)
            core = next_core(core, node.point.share, profit, last.rent * region.part, room)
            sites, chunk = where(core), rows.of_sites(core)
            fixed = np.zeros(len(sites), np.bool_)
            program = Program(
                sites, [chunk], weight, limit, scale, fixed, region.k, region.part[sites]
            )
            last, node.point = take_steps(program, last, _STEPS_A_ROUND, self._control)
            self._effort += _STEPS_A_ROUND * chunk.pairs + 3 * rows.pairs + _EFFORT_OF_A_ROUND
            self._price(node, rows, weight)
            unpaid = -node.slack[allowed & (node.point.share < 0.9)].clip(None, 0).sum()
            is_settled = abs(before - node.value) + unpaid < _STALL * (node.value - self.value)
            if is_settled or node.bound <= self.pruner.cutoff:
                return

    def settle(self, leaf: Node) -> float:
        for _ in range(_LEAF_DESCENTS):
            self._offer(leaf.point.share > 0.5)
            if leaf.bound > self.pruner.cutoff:
                self._descend(leaf)
        return leaf.bound

    def _price(self, node: Node, rows: Rows, weight: Floats) -> None:
        """The Lagrangian bound at the node's prices, in which every site that pays is open."""
        _, price, rent = node.point
        node.slack = rent * self._region.part - rows.worths(weight, price, len(node.allowed))
        node.value = -float(weight @ price + node.slack[node.allowed].clip(None, 0).sum())
        node.value += (self._region.k or 0) * rent
        node.bound = min(node.bound, node.value)

    def _offer(self, is_open: Mask) -> None:
        region = self._region
        cost = region.weight @ region.rows.least_costs(is_open, region.limit)
        rents = 0.0 if region.k else region.point.rent * region.part[is_open].sum()
        if (value := -float(cost + rents)) > self.value and is_open.sum() <= (region.k or np.inf):
            self.value, self.is_open = value, is_open
