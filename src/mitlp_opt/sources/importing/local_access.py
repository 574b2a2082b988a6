"""Roads that lead to the places along them, and are no way through."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mitlp_opt.core.arrays import Floats, Indices, Mask, where
from mitlp_opt.instance.positions import Frame
from mitlp_opt.sources.importing.streets import Streets, node_table
from mitlp_opt.sources.importing.ways import Roads


def without_through_traffic(streets: Streets) -> Streets:
    """The streets with `access_only` on the nodes behind a sign, where a route could pass."""
    given, roads, piece = streets, streets.roads, streets.piece
    if not roads.traits.is_local.any():
        return streets
    public = replace(streets, roads=roads.take(~roads.traits.is_local)).piece
    # The main network of each piece is the largest part that needs no local road.
    order = np.lexsort((public, -np.bincount(public)[public], piece))
    main = public[order[np.unique(piece[order], return_index=True)[1]]]
    is_main = (public == main[piece]) & streets.mainland & streets.through

    # A local road between two public junctions needs a node of its own to bear the mark.
    is_bare = is_main[roads.tail] & is_main[roads.head] & (roads.tail != roads.head)
    is_bare &= roads.traits.is_local & (piece[roads.tail] == piece[roads.head])
    if is_bare.any():
        streets = _halved(streets, is_bare)
    streets = _joined_across(streets, is_main)
    roads, size = streets.roads, len(streets.xy)
    ends = np.stack([roads.tail, roads.head])
    area, is_exit = _areas(streets, is_main)
    exits, of_area = ends[is_exit], area[ends[::-1][is_exit]]

    def how_many(by_exit: Indices) -> Indices:
        pairs = np.unique(np.stack([of_area, by_exit]), axis=1)
        return np.bincount(pairs[0], minlength=size).astype(np.int32)[area]

    # An area with one exit is no short cut, and the only link between two pieces must stay open.
    marked = (how_many(exits) > 1) & (how_many(piece[exits]) == 1)
    marked &= np.isin(area, area[ends[:, roads.traits.is_local]])
    if not marked.any():
        return given
    return replace(streets, access_only=marked, added=_added(given, roads, is_bare))


def _added(given: Streets, now: Roads, is_halved: Mask) -> dict[tuple[int, int], list[int]]:
    """As in `Streets`. Each road has kept its row, and the second halves follow."""
    was, size, added = given.roads, len(given.xy), {}
    rows = len(was.tail)
    passed = np.column_stack([now.tail[:rows], now.head[:rows], np.full(rows, -1)])
    passed[is_halved, 2] = now.head[rows : rows + is_halved.sum()]
    for row in np.flatnonzero((passed >= size).any(1)):
        ends, nodes = (int(was.tail[row]), int(was.head[row])), passed[row][passed[row] >= size]
        added[ends] = nodes.tolist()
        if not was.oneway[row]:
            added[ends[1], ends[0]] = nodes[::-1].tolist()
    return added


def _areas(streets: Streets, is_main: Mask) -> tuple[Indices, Mask]:
    """By node, its part of what is off the main network; and by end of a road, if it is an exit."""
    ends, size = np.stack([streets.roads.tail, streets.roads.head]), len(streets.xy)
    on_main = np.append(is_main, np.zeros(size - len(is_main), np.bool_))[ends]
    inner = ends[:, ~on_main.any(0)]
    graph = coo_array((np.ones(inner.shape[1]), tuple(inner)), (size, size))
    return connected_components(graph, directed=False)[1], on_main & ~on_main[::-1]


def _halved(streets: Streets, chosen: Mask) -> Streets:
    """Those roads with a node in the middle."""
    gone, (tail, head, *_) = where(chosen), streets.roads
    middle = len(streets.xy) + np.arange(len(gone), dtype=np.int32)
    ends = np.stack([np.append(tail, middle), np.append(head, head[gone])])
    ends[1, gone] = middle
    share = np.append(np.where(chosen, 0.5, 1), np.full(len(gone), 0.5))
    return _extended(streets, np.stack([tail[gone], head[gone]]), gone, ends, share)


def _joined_across(streets: Streets, is_main: Mask) -> Streets:
    """Local roads that meet at a public junction get a node of their own there.

    They are then one area, and a road of no length is its exit.
    """
    roads, (area, is_exit) = streets.roads, _areas(streets, is_main)
    ends, is_exit = np.stack([roads.tail, roads.head]), is_exit & roads.traits.is_local
    moves = is_exit & (np.bincount(ends[is_exit], minlength=len(area)) > 1)[ends]
    if not moves.any():
        return streets
    junction, first, which = np.unique(ends[moves], return_index=True, return_inverse=True)
    twin = len(area) + np.arange(len(junction), dtype=np.int32)
    ends[moves] = twin[which]
    ends, like = np.hstack([ends, [junction, twin]]), np.nonzero(moves)[1][first].astype(np.int32)
    share = np.append(np.ones(len(roads.tail)), np.zeros(len(twin)))
    return _extended(streets, np.stack([junction, junction]), like, ends, share)


def _extended(
    streets: Streets, between: Indices, like: Indices, ends: Indices, share: Floats
) -> Streets:
    """With a node halfway `between` each pair, and a further road `like` each of those.

    All roads then have these `ends`, and this `share` of their length.
    """
    given, size = streets.frame.own.values, len(like)
    values, ids = np.vstack([given, given[between].mean(0)]), _more_ids(streets, between[0])
    nodes = node_table(streets.nodes.label, ids, values, streets.frame.own.columns)
    frame = Frame(nodes, streets.frame.own.crs if "x" in nodes else None)
    frame.crs = streets.frame.crs
    *_, length, oneway, traits = streets.roads
    rows = np.append(np.arange(len(length)), like).astype(np.int64)
    traits = traits.take(rows)
    traits = traits._replace(minutes=traits.minutes * share[:, None])
    return replace(
        streets,
        nodes=nodes,
        frame=frame,
        roads=Roads(ends[0], ends[1], length[rows] * share, oneway[rows] & (share > 0), traits),
        through=np.append(streets.through, np.ones(size, np.bool_)),
        is_open_end=np.append(streets.is_open_end, np.zeros(size, np.bool_)),
    )


def _more_ids(streets: Streets, near: Indices) -> pa.Array:
    """New nodes get negative numbers, or names after the nodes `near` them."""
    ids, count = streets.ids, np.arange(1, len(near) + 1)
    if pa.types.is_integer(ids.type):
        numbers = np.asarray(ids, np.int64)
        return pa.array(np.append(numbers, numbers.min(initial=0) - count))
    stems = ids.take(near).to_pylist()
    names = [f"{name}~local.{len(ids) + it}" for name, it in zip(stems, count, strict=True)]
    return pa.concat_arrays([ids, pa.array(names, ids.type)])
