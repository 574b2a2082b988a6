"""A matched walk, rid of what noise adds to it."""

import numpy as np

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.importing.matching import Piece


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
