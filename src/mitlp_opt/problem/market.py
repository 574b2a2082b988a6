"""A market: nobody is assigned, and people divide among the open sites by their pulls.

Pulls are held as logarithms until they are divided, so that they may differ by any factor.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices, Mask, Texts, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import LANES, kernel
from mitlp_opt.problem.columns import ColumnSource, sites_at_once
from mitlp_opt.problem.problem import Allocation, Assignment, Problem

NO_PULL = -math.inf
_SURE = 40.0  # a pull that is greater by this logarithm wins everyone, to the last digit


@dataclass(frozen=True, eq=False)
class Market(Allocation):
    """A plan has a row for each customer whom a site of ours pulls.

    It names the site that pulls most. Its amount is the whole count, and its value our share.
    """

    lift: Floats  # by site: the logarithm of its attraction
    is_rival: Mask
    brand: Texts  # by site; "" for none
    outside: Floats  # by customer: the pull of going nowhere
    rivalry: Floats  # that, and the pulls of all rivals
    place: Floats | None  # by customer: coordinates, by which those who choose alike are near
    kept: dict[str, Any] = field(default_factory=dict)  # what one search leaves for the next

    name, words = "market", "`goal: market`"
    reductions = frozenset()
    is_shared = True

    def rivals(self, problem: Problem) -> Mask:
        return self.is_rival

    def ours(self, sites: Indices) -> Indices:
        return sites[~self.is_rival[sites]]


def market_of(problem: Problem) -> Market:
    assert isinstance(problem.allocation, Market)
    return problem.allocation


def site_chunks(sites: Indices, customers: int) -> list[Indices]:
    return [sites[span] for span in spans(len(sites), max(LANES, sites_at_once(customers)))]


class Pulls(NamedTuple):
    """By customer, of some sites. The strongest is kept apart, or it would drown the others."""

    site: Indices  # the strongest, or -1
    first: Floats
    second: Floats
    others: Floats  # all but the strongest, as a multiple of the second

    @classmethod
    def of(
        cls, source: ColumnSource, lift: Floats, sites: Indices, customers: int, control: Control
    ) -> "Pulls":
        first, second = np.full((2, customers), NO_PULL)
        pulls = cls(np.full(customers, -1, np.int32), first, second, np.zeros(customers))
        chunks = site_chunks(sites, customers)
        for chunk, columns in zip(chunks, control.map(source.values, chunks), strict=True):
            _add_pulls(chunk, columns, lift, pulls)
        return pulls

    @property
    def rest(self) -> Floats:
        """Of all but the strongest."""
        return np.asarray(self.second + np.log(np.maximum(self.others, 1)))

    @property
    def total(self) -> Floats:
        return np.asarray(np.logaddexp(self.first, self.rest))


@kernel
def _add_pulls(sites: Indices, columns: Columns, lift: Floats, pulls: Pulls) -> None:
    strongest, first, second, others = pulls
    for i, site in enumerate(sites):
        for pair in range(columns.start[i], columns.end[i]):
            who, pull = np.uint32(columns.customer[pair]), columns.value[pair] + lift[site]
            if pull > first[who]:
                pull, first[who], strongest[who] = first[who], pull, site
            if pull > second[who]:
                others[who], second[who] = others[who] * math.exp(second[who] - pull) + 1, pull
            elif pull > NO_PULL:
                others[who] += math.exp(pull - second[who])


def pulls_of(problem: Problem, sites: Indices, control: Control) -> Pulls:
    return Pulls.of(problem.source, market_of(problem).lift, sites, len(problem.counts), control)


def part(pull: Floats, whole: Floats) -> Floats:
    """The ratio of two pulls. It is 0 where there is no whole."""
    return np.asarray(np.exp(pull - np.where(whole > NO_PULL, whole, np.inf)))


def share_out(problem: Problem, sites: Indices, control: Control) -> Assignment:
    market = market_of(problem)
    pulls = pulls_of(problem, market.ours(sites), control)
    who, ours = where((pulls.site >= 0) & (problem.counts > 0)), pulls.total
    share = part(ours, np.logaddexp(ours, market.rivalry))
    return Assignment(pulls.site[who], who, problem.counts[who], share[who])


def flows(
    problem: Problem, sites: Indices, whole: Floats, control: Control, *, with_travel: bool = False
) -> Iterator[tuple[int, Indices, Floats, Floats]]:
    """Each site in turn, with its customers, its parts of their `whole` pulls, and their travel."""
    lift, whole = market_of(problem).lift, np.where(whole > NO_PULL, whole, np.inf)

    def divide(chunk: Indices) -> tuple[Columns, Floats]:
        if not with_travel:
            return ratios(problem.source.values(chunk), lift[chunk], whole), np.empty(0)
        columns, _, stops = problem.source.details(chunk)
        assert stops is not None
        return ratios(columns, lift[chunk], whole), stops.travel

    chunks = site_chunks(sites, len(whole))
    for chunk, (columns, travel) in zip(chunks, control.map(divide, chunks), strict=True):
        for i, site in enumerate(chunk.tolist()):
            yield site, *columns.column(i), travel[columns.start[i] : columns.end[i]]


def ratios(columns: Columns, lift: Floats, whole: Floats) -> Columns:
    """Fresh columns of values, turned in place into each pull as a multiple of `whole`."""
    _subtract(columns, lift, whole)
    np.exp(columns.value, out=columns.value)
    return columns


@kernel
def _subtract(columns: Columns, lift: Floats, whole: Floats) -> None:
    for i in range(len(lift)):
        for pair in range(columns.start[i], columns.end[i]):
            ratio = columns.value[pair] + lift[i] - whole[np.uint32(columns.customer[pair])]
            columns.value[pair] = min(ratio, _SURE)


class Takings(NamedTuple):
    """What our open sites win. The arrays by site cover all the problem's, and are in its units."""

    # By customer.
    site: Indices  # ours that pulls most, or -1
    total: Floats  # the pull of everything, ours or not
    share: Floats
    travel: Floats  # the mean of those who choose us
    # By site.
    won: Floats
    site_travel: Floats  # the sum of theirs
    loss: Floats  # how many fewer would choose us without the site

    @classmethod
    def of(cls, problem: Problem, sites: Indices, control: Control) -> "Takings":
        market, counts = market_of(problem), problem.counts
        pulls = pulls_of(problem, sites := market.ours(sites), control)
        total = np.logaddexp(ours := pulls.total, market.rivalry)
        share, theirs = part(ours, total), part(market.rivalry, total)
        without_first = np.logaddexp(pulls.rest, market.rivalry)
        kept_from_us = np.where(without_first > NO_PULL, part(market.rivalry, without_first), 1)
        travel, (won, site_travel, loss) = np.zeros(len(counts)), np.zeros((3, len(market.lift)))
        for site, who, of_ours, way in flows(problem, sites, ours, control, with_travel=True):
            travel[who] += of_ours * way
            chance = of_ours * share[who]
            people = chance * counts[who]
            # Only the strongest site can have over half, so that 1 - chance would lose digits.
            leaving = theirs[who] / np.maximum(1 - chance, 0.5)
            leaving = np.where(pulls.site[who] == site, kept_from_us[who], leaving)
            won[site], site_travel[site], loss[site] = people.sum(), people @ way, people @ leaving
        return cls(pulls.site, total, share, travel, won, site_travel, loss)
