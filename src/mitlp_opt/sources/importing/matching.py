"""Map matching by fastmm, and the matched walk rid of what noise adds to it."""

import math
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, wait
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mitlp_opt.city.network import tails
from mitlp_opt.city.snapping import NodeFinder
from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.control import POLL_SECONDS, Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.executors import LocalWorkers
from mitlp_opt.core.memory import available_bytes, require_memory
from mitlp_opt.sources.importing.match_worker import match_trips
from mitlp_opt.sources.importing.streets import Streets

_SEARCH = 10.0  # in GPS errors; among tall buildings a whole trace can be far off its road
WHERE_IT_RUNS = "on Python 3.11 or 3.12 and not on ARM Linux"  # fastmm has no other wheels

# fastmm punishes a detour only by its ratio to the straight line. Doubting the fixes more than
# they deserve makes up for that.
_DOUBT = 2.5
_CANDIDATES = 32
_LEAST_ROAD = 1e-3  # metres; a road needs a direction
_REACH = (400.0, 4000.0)  # metres of road between two fixes that are matched together
_MOST_ROUTES = 20_000_000
_ROUTE_BYTES = 100
_FIXES_A_PROCESS = 20_000  # fewer do not repay its start


class Piece(NamedTuple):
    """A run of fixes, and the unbroken walk that they were matched to."""

    fixes: slice
    node: Indices
    along: Floats  # by node, in straight lines
    at: Floats  # by fix: its place along the walk


def match(
    streets: Streets, start: Counts, xy: Floats, gps_error: float, control: Control
) -> Iterator[Piece]:
    """The fixes of trip t are `xy[start[t]:start[t + 1]]`. Some may be in no piece."""
    steps = np.delete(np.hypot(*np.diff(xy, axis=0).T), start[1:-1] - 1)
    radius, stride = _SEARCH * gps_error, float(np.quantile(steps, 0.95)) if len(steps) else 0.0
    near = _arcs_near(streets, xy, radius + min(stride, _REACH[1] / 4))
    if not len(near):
        return
    every_tail, every_head = tails(streets.arcs), streets.arcs.head
    tail, head = every_tail[near], every_head[near]
    lines = np.stack([streets.xy[tail], streets.xy[head]], axis=1)
    lines[(lines[:, 0] == lines[:, 1]).all(1), 1] += _LEAST_ROAD
    length = np.hypot(*(lines[:, 1] - lines[:, 0]).T)
    reach, routes = _affordable_reach(streets.xy[np.unique(tail)], 3 * stride)
    reach = max(reach, float(length.min()) + 1)  # fastmm refuses an empty table
    needed = routes * _ROUTE_BYTES
    require_memory(needed, "Matching the traces", "Use the roads of a smaller area.")
    processes = min(control.threads, math.ceil(len(xy) / _FIXES_A_PROCESS))
    processes = max(1, min(processes, int(available_bytes() / 2 / needed)))
    cuts = np.unique(np.searchsorted(start, np.linspace(0, len(xy), processes + 1))).tolist()

    control.report("matching traces")
    with tempfile.TemporaryDirectory(prefix="mitlp-opt-") as name, LocalWorkers(processes) as pool:
        folder = Path(name)
        np.savez(
            folder / "task.npz",
            tail=tail,
            head=head,
            lines=lines,
            start=start,
            xy=xy,
            reach=math.ceil(reach),
            radius=radius,
            error=_DOUBT * gps_error,
            candidates=_CANDIDATES,
        )
        if len(cuts) > 2:
            _run(pool, folder, [(0, 0)], control)  # makes the table of routes, for all to read
        jobs = list(pairwise(cuts))
        found = _run(pool, folder, jobs, control)
    straight = np.hypot(*(streets.xy[every_head] - streets.xy[every_tail]).T)
    straight[straight == 0] = _LEAST_ROAD
    for (first_trip, _), part in zip(jobs, found, strict=True):
        walk, place = near[part["arcs"]], part["step"]
        if streets.usual_speed is not None:
            walk, place = _by_quickest_roads(streets, walk, place, control)
        for first, end in part["pieces"].tolist():
            fixes = slice(first - start[first_trip], end - start[first_trip])
            step = place[fixes]
            arcs = walk[step[0] : step[-1] + 1]
            along = np.append(0.0, np.cumsum(straight[arcs]))
            at = along[step - step[0]] + part["offset"][fixes]
            node = np.append(every_tail[arcs[0]], every_head[arcs])
            yield Piece(slice(first, end), node, along, at)


def _by_quickest_roads(
    streets: Streets, walk: Counts, place: Counts, control: Control
) -> tuple[Counts, Counts]:
    """The walk's arcs, and each fix's place among them, with the quickest way between fixes.

    Which road a fix lies on is a matter of distance. fastmm's own mode for time would draw fixes
    to whichever nearby road has the speed that it expects.
    """
    held = np.unique(place[place >= 0])
    has_gap = np.diff(held) > 1
    before, after = held[:-1][has_gap], held[1:][has_gap]
    source, target = streets.arcs.head[walk[before]], tails(streets.arcs)[walk[after]]
    start, node = streets.routes(source, target, control)
    added = np.zeros(len(held), np.int64)
    added[1:][has_gap] = np.diff(start) - 1
    arcs = np.delete(streets.find_arcs(node[:-1], node[1:]), start[1:-1] - 1)
    moved = np.append(np.arange(len(held)) + np.cumsum(added), -1)
    new_walk = np.insert(walk[held], np.repeat(np.arange(len(held)), added), arcs)
    return new_walk, moved[np.where(place >= 0, np.searchsorted(held, place), -1)]


def _arcs_near(streets: Streets, xy: Floats, margin: float) -> Counts:
    """Only these need routes, which spares a large map with few traces."""
    tail, head = tails(streets.arcs), streets.arcs.head
    origin, end = streets.xy[tail], streets.xy[head]
    half = np.hypot(*(end - origin).T) / 2
    near = NodeFinder(xy).nearest((origin + end) / 2)[1] <= half + margin
    usable = streets.mainland & streets.through
    return np.flatnonzero(near & usable[tail] & usable[head])


def _affordable_reach(nodes: Floats, wanted: float) -> tuple[float, float]:
    """The table has a route from each node to all within reach. Returns the reach, and how many."""
    tree, sample = KDTree(nodes), nodes[:: len(nodes) // 500 + 1]
    reach = float(np.clip(wanted, *_REACH))
    while True:
        # Roads wind, so they reach less far than a straight line.
        routes = len(nodes) * tree.query_ball_point(sample, 0.8 * reach, return_length=True).mean()
        if routes <= _MOST_ROUTES or reach < _REACH[0] / 4:
            return reach, float(routes)
        reach *= 0.85


def _run(
    pool: Executor, folder: Path, jobs: list[tuple[int, int]], control: Control
) -> list[dict[str, Counts]]:
    running = [pool.submit(match_trips, folder, *trips) for trips in jobs]
    while wait(running, POLL_SECONDS).not_done:
        control.check()
    try:
        return [job.result() for job in running]
    except RuntimeError as error:
        raise InputError(
            f"The map matcher fastmm failed: {error}. If memory ran out, use a smaller area."
        ) from error


def timed_nodes(piece: Piece, seconds: Floats, noise: float) -> tuple[Indices, Floats]:
    """The nodes from the one nearest the first fix to the one nearest the last, and their times.

    A turn into a street and back is dropped if no fix lies more than `noise` metres up it.
    """
    node, along, at = piece.node, piece.along, np.maximum.accumulate(piece.at)
    kept = np.ones(len(node), np.bool_)
    kept[0] = at[0] < along[1] / 2
    kept[-1] = at[-1] >= (along[-2] + along[-1]) / 2
    for tip in (np.flatnonzero(node[:-2] == node[2:]) + 1).tolist():
        depth = 1
        while (
            depth < min(tip, len(node) - 1 - tip) and node[tip - depth - 1] == node[tip + depth + 1]
        ):
            depth += 1
        turn, base = along[tip], along[tip - depth]
        beside = np.searchsorted(at, turn)
        farthest = turn - base - np.abs(at[max(beside - 1, 0) : beside + 1] - turn).min()
        if farthest < noise and kept[tip - depth : tip + depth + 1].all():
            kept[tip - depth + 1 : tip + depth + 1] = False
    return node[kept], np.interp(along[kept], at, seconds)
