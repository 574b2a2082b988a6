"""Roads that lead to the places along them, and are no way through."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from mitlp_opt.city.network import build_network
from mitlp_opt.core.arrays import Indices, Mask
from mitlp_opt.instance.positions import Frame
from mitlp_opt.sources.importing.streets import Streets, node_table
from mitlp_opt.sources.importing.ways import Roads

_SHORT_OF_HALF = 0.499  # so that the two dead ends are two places
_NEXT_TO_NOTHING = 1e-9  # metres; to SciPy, a length of 0 may be no road


def without_through_traffic(streets: Streets) -> tuple[Streets, int]:
    """The streets, and the number of roads that were cut.

    Each place behind a sign is reached from the nearest junction with the public roads. A road
    between the places of two such junctions becomes two dead ends, so that no route passes.
    """
    roads, piece = streets.roads, streets.piece
    if not roads.traits.is_local.any():
        return streets, 0
    public = replace(streets, roads=roads.take(~roads.traits.is_local)).piece
    is_joined = piece[roads.tail] == piece[roads.head]
    # The main network of each piece is the largest part that needs no local road.
    order = np.lexsort((public, -np.bincount(public)[public], piece))
    main = public[order[np.unique(piece[order], return_index=True)[1]]]
    is_main = public == main[piece]

    # Public streets behind a local road stay whole, so each such part counts as one place.
    first = np.unique(public, return_index=True)[1][public]
    place = np.where(is_main, np.arange(len(piece)), first).astype(np.int32)
    tail, head = place[roads.tail], place[roads.head]
    cost = roads.length[is_joined] + _NEXT_TO_NOTHING
    arcs = build_network(len(piece), tail[is_joined], head[is_joined], cost).forward
    graph = csr_array((arcs.length, arcs.head, arcs.start), (len(piece), len(piece)))
    entrance = dijkstra(graph, False, np.flatnonzero(is_main), True, min_only=True)[2]
    is_public = is_main[roads.tail] & is_main[roads.head] & ~roads.traits.is_local
    cut = is_joined & ~is_public & (entrance[tail] != entrance[head])
    streets = _with_dead_ends(streets, cut)

    # Those whom a cut has shut in, on a one-way street, leave as they came.
    roads, after = streets.roads, streets.piece
    was_joined = np.append(is_joined[~cut], np.ones(2 * cut.sum(), np.bool_))
    is_shut_in = was_joined & (after[roads.tail] != after[roads.head])
    return replace(streets, roads=roads._replace(oneway=roads.oneway & ~is_shut_in)), int(cut.sum())


def _with_dead_ends(streets: Streets, cut: Mask) -> Streets:
    """The roads that stay come first, then the first halves of those cut, then the second."""
    kept, gone = np.flatnonzero(~cut), np.flatnonzero(cut)
    tail, head, length, oneway, traits = streets.roads
    near, far = np.append(tail[gone], head[gone]), np.append(head[gone], tail[gone])
    given, size = streets.frame.own.values, len(near)
    values = np.vstack([given, given[near] + _SHORT_OF_HALF * (given[far] - given[near])])
    nodes = node_table(
        streets.nodes.label, _more_ids(streets, near), values, streets.frame.own.columns
    )
    frame = Frame(nodes, streets.frame.own.crs if "x" in nodes else None)
    frame.crs = streets.frame.crs

    first, second = np.split(np.arange(len(given), len(values), dtype=np.int32), 2)
    rows = np.concatenate([kept, gone, gone])
    share = np.append(np.ones(len(kept)), np.full(size, _SHORT_OF_HALF))
    parts = traits.take(rows)
    roads = Roads(
        np.concatenate([tail[kept], tail[gone], second]),
        np.concatenate([head[kept], first, head[gone]]),
        length[rows] * share,
        oneway[rows],
        parts._replace(minutes=parts.minutes * share[:, None]),
    )
    return replace(
        streets,
        nodes=nodes,
        frame=frame,
        roads=roads,
        through=np.append(streets.through, np.ones(size, np.bool_)),
        is_open_end=np.append(streets.is_open_end, np.zeros(size, np.bool_)),
    )


def _more_ids(streets: Streets, near: Indices) -> pa.Array:
    """New nodes get negative numbers, or names after the nodes from which they are reached."""
    ids, count = streets.ids, np.arange(1, len(near) + 1)
    if pa.types.is_integer(ids.type):
        numbers = np.asarray(ids, np.int64)
        return pa.array(np.append(numbers, numbers.min(initial=0) - count))
    names = [f"{name}~end.{it}" for name, it in zip(ids.take(near).to_pylist(), count, strict=True)]
    return pa.concat_arrays([ids, pa.array(names, ids.type)])
