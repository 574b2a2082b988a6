"""Calls to fastmm, for a worker process, since it prints its log and keeps Python's lock."""

from pathlib import Path
from typing import Any

import numpy as np


def match_trips(folder: Path, first: int, end: int) -> dict[str, Any]:
    """Match the trips `first:end` of the `task.npz` in `folder`, which also keeps the routes."""
    import fastmm

    with np.load(folder / "task.npz") as file:
        task = dict(file)
    network = fastmm.Network()
    ends = zip(task["tail"].tolist(), task["head"].tolist(), task["lines"].tolist(), strict=True)
    for arc, (tail, head, line) in enumerate(ends):
        network.add_edge(arc, tail, head, [tuple(point) for point in line])
    network.finalize()
    matcher = fastmm.FastMapMatch(
        network,
        fastmm.TransitionMode.SHORTEST,
        max_distance_between_candidates=float(task["reach"]),
        cache_dir=str(folder),
    )
    start, xy = task["start"], task["xy"]
    arcs: list[int] = []
    pieces, step, offset = [], np.full(len(xy), -1), np.zeros(len(xy))
    for trip in range(first, end):
        points = [tuple(point) for point in xy[start[trip] : start[trip + 1]].tolist()]
        result = matcher.match(
            fastmm.Trajectory.from_xy_tuples(points),
            max_candidates=int(task["candidates"]),
            candidate_search_radius=float(task["radius"]),
            gps_error=float(task["error"]),
        )
        for part in result.subtrajectories:
            if part.error_code == fastmm.MatchErrorCode.SUCCESS and (segments := part.segments):
                fixes = slice(start[trip] + part.start_index, start[trip] + part.end_index + 1)
                if len(segments) == fixes.stop - fixes.start - 1:
                    step[fixes], offset[fixes] = _follow(segments, arcs)
                    pieces.append((fixes.start, fixes.stop))
    mine = slice(start[first], start[end])
    return {
        "arcs": np.array(arcs, np.int64),
        "pieces": np.array(pieces, np.int64).reshape(-1, 2),
        "step": step[mine],
        "offset": offset[mine],
    }


def _follow(segments: list[Any], arcs: list[int]) -> tuple[list[int], list[float]]:
    """Add a piece's arcs. Returns each fix's place among `arcs`, and how far along it lies."""
    step, offset = [len(arcs)], [segments[0].p0.offset_from_start_of_edge]
    arcs.append(segments[0].edges[0].edge_id)
    for segment in segments:  # each starts on the arc where the last ended
        arcs += [edge.edge_id for edge in segment.edges[1:]]
        step.append(len(arcs) - 1)
        offset.append(segment.p1.offset_from_start_of_edge)
    return step, offset
