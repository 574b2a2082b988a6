"""Lines through many points, thinned to straight roads between a few of them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, Texts
from mitlp_opt.core.errors import InputError
from mitlp_opt.sources.importing.profiles import CLOSED, USUAL

TOLERANCE = 5.0  # metres between a straight road and the line that it stands for
SPACING = 100.0  # metres between nodes, where the line has points that close


class Stopping(IntEnum):
    """Where along a way a trip can start, or a site lie."""

    NOWHERE = 0  # a motorway, a bridge or a tunnel
    AT_ENDS = 1  # some part of it is a tunnel
    WHERE_ASKED = 2  # some part is a bridge, so only its ends are offered as candidates
    ANYWHERE = 3


class Traits(NamedTuple):
    """By way or by road. Speeds and times are (n, 2), forward and back, and NaN if unknown."""

    stopping: Indices
    speed: Floats  # km/h
    minutes: Floats
    street: Texts  # None where it has no name
    is_local: Mask  # open only to those who start or end there

    @classmethod
    def plain(cls, size: int) -> "Traits":
        speed, minutes = np.full((2, size, 2), np.nan)
        stopping = np.full(size, Stopping.ANYWHERE, np.int32)
        return cls(stopping, speed, minutes, np.full(size, None, object), np.zeros(size, np.bool_))

    @property
    def has_open_ends(self) -> Mask:
        """One can stop at the ends, though perhaps not between them."""
        return np.isin(self.stopping, (Stopping.AT_ENDS, Stopping.WHERE_ASKED))

    def take(self, chosen: Counts | Mask) -> "Traits":
        return Traits._make(column[chosen] for column in self)


def along_traffic(speed: Floats) -> tuple[Mask, Mask, Floats]:
    """From the speeds of passages: which run only backward, which only one way, and their speeds
    once the first are turned round. A one-way road has its one speed on both sides.
    """
    is_closed = speed == CLOSED
    speed = np.where(is_closed, speed[:, ::-1], speed)
    return is_closed[:, 0], is_closed.any(axis=1), np.where(speed == USUAL, np.nan, speed)


class Roads(NamedTuple):
    tail: Indices
    head: Indices
    length: Floats  # metres
    oneway: Mask
    traits: Traits

    def refuse_none(self, label: str) -> None:
        if (self.tail == self.head).all():
            raise InputError(f"{label}: no road joins two different nodes.")

    def no_faster_than(self, speed: float) -> "Roads":
        least = self.length[:, None] * 0.06 / speed
        speeds, minutes = (
            np.minimum(self.traits.speed, speed),
            np.maximum(self.traits.minutes, least),
        )
        return self._replace(traits=self.traits._replace(speed=speeds, minutes=minutes))

    def take(self, chosen: Counts | Mask) -> "Roads":
        tail, head, length, oneway, traits = self
        return Roads(
            tail[chosen], head[chosen], length[chosen], oneway[chosen], traits.take(chosen)
        )


class Ways(NamedTuple):
    """The points of way w are `point[start[w]:start[w + 1]]`, and there are two at least."""

    start: Counts
    point: Indices
    oneway: Mask
    length: Floats  # NaN where it is to be measured

    def way_of_steps(self) -> Counts:
        return np.repeat(np.arange(len(self.oneway)), np.diff(self.start))

    def ends(self, chosen: Mask) -> Indices:
        """The first and the last points of some ways."""
        return self.point[np.append(self.start[:-1][chosen], self.start[1:][chosen] - 1)]


def roads_along(ways: Ways, xy: Floats, traits: Traits) -> Roads:
    """Roads between the points that are kept. Each has its part of the way's length and time."""
    line, way = xy[ways.point], ways.way_of_steps()
    first, last = ways.start[:-1], ways.start[1:] - 1
    along = np.append(0.0, np.cumsum(np.hypot(*np.diff(line, axis=0).T) * (way[1:] == way[:-1])))
    kept = np.bincount(ways.point)[ways.point] > 1
    kept[first] = kept[last] = True
    _keep_bends(line, along, kept)

    steps = np.flatnonzero(kept)
    inside = way[steps[:-1]] == way[steps[1:]]
    before, after = steps[:-1][inside], steps[1:][inside]
    owner, length = way[before], along[after] - along[before]
    measured, stated = (along[last] - along[first])[owner], ways.length[owner]
    share = np.divide(length, measured, out=1 / np.bincount(owner)[owner], where=measured > 0)
    length = np.where(np.isnan(stated), length, stated * share)
    traits = traits.take(owner)
    traits = traits._replace(minutes=traits.minutes * share[:, None])
    roads = Roads(ways.point[before], ways.point[after], length, ways.oneway[owner], traits)
    return roads.take(roads.tail != roads.head)


def _keep_bends(line: Floats, along: Floats, kept: Mask) -> None:
    """Douglas and Peucker's rule on all stretches at once, and then halving of the long ones."""
    free = np.flatnonzero(~kept)
    while len(free):
        steps = np.flatnonzero(kept)
        stretch = np.searchsorted(steps, free)
        before, after = steps[stretch - 1], steps[stretch]
        chord, offset = line[after] - line[before], line[free] - line[before]
        foot = (offset * chord).sum(1) / np.maximum((chord**2).sum(1), 1e-12)
        away = np.hypot(*(offset - foot.clip(0, 1)[:, None] * chord).T)
        middle = np.minimum(along[free] - along[before], along[after] - along[free])
        is_long = along[after] - along[before] > SPACING
        # A bend comes before any halving, and a node just beside another would halve nothing.
        halving = np.where(is_long & (middle > SPACING / 10), -1 / (1 + middle), -np.inf)
        merit = np.where(away > TOLERANCE, away, halving)
        firsts = np.flatnonzero(np.diff(stretch, prepend=-1))
        best = np.lexsort((-merit, stretch))[firsts]
        splits = np.isfinite(merit[best])
        kept[free[best[splits]]] = True
        free = free[np.repeat(splits, np.diff(firsts, append=len(free))) & ~kept[free]]
