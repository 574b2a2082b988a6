"""The shortest road of every commute."""

import numpy as np
import routingkit_cch as rk

from mitlp_opt.arrays import Counts, Floats, Indices, offsets
from mitlp_opt.generate.people import Commutes
from mitlp_opt.generate.streets import Streets
from mitlp_opt.runtime.control import Control, spans


def route_commutes(
    streets: Streets, commutes: Commutes, control: Control
) -> tuple[Counts, Indices, Floats]:
    """Where each path starts, the nodes of all paths, and their lengths."""
    back = ~streets.oneway
    tail = np.concatenate([streets.tail, streets.head[back]]).tolist()
    head = np.concatenate([streets.head, streets.tail[back]]).tolist()
    weight = np.rint(np.concatenate([streets.length, streets.length[back]]) * 10).astype(int)
    x, y = streets.xy.T.tolist()
    cch = rk.CCH(rk.compute_order_inertial(len(x), tail, head, x, y), tail, head, False)
    metric = rk.CCHMetric(cch, weight.tolist())
    query = rk.CCHQuery(metric)
    sizes, lengths, nodes = [], [], []
    for span in spans(len(commutes.origin), 4096):
        control.report("routing trips", span.start / len(commutes.origin))
        steps: list[int] = []
        for a, b in zip(
            commutes.origin[span].tolist(), commutes.destination[span].tolist(), strict=True
        ):
            found = query.run(a, b)
            path = found.node_path
            steps += path
            sizes.append(len(path))
            lengths.append(found.distance)
            del found
        nodes.append(np.array(steps, np.int32))
    return offsets(np.array(sizes)), np.concatenate(nodes), np.array(lengths) / 10
