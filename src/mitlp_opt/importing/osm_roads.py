"""The driving or walking network of an OpenStreetMap extract."""

from array import array
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.arrays import Counts, Mask, offsets
from mitlp_opt.errors import InputError
from mitlp_opt.importing.ledger import Ledger
from mitlp_opt.importing.osm_file import Extract
from mitlp_opt.importing.osm_rules import Passage, blocks, has_roadside, passage
from mitlp_opt.importing.streets import Streets, node_table
from mitlp_opt.importing.ways import Ways, roads_along
from mitlp_opt.instance.positions import Frame
from mitlp_opt.io.names import counted

_UNITS_A_DEGREE = 10**7  # OpenStreetMap's fixed point; a missing node lies beyond 180 degrees


class _Highways(NamedTuple):
    steps: Counts  # rows of node id, longitude and latitude; one-way roads run forward
    way: Counts  # by step
    oneway: Mask
    roadside: Mask


def read_osm_streets(extract: Extract, travel: str, crs: str | None, ledger: Ledger) -> Streets:
    barriers = [node.id for node in extract.nodes(["barrier"]) if blocks(node.tags, travel)]
    found = _read_highways(extract, travel, ledger)
    absent = np.abs(found.steps[:, 1]) > 180 * _UNITS_A_DEGREE
    blocked = np.isin(found.steps[:, 0], barriers)
    for cut, cause in ((absent, "where the extract lacks nodes"), (blocked, "at a barrier")):
        if cut.any():
            ways = counted(len(np.unique(found.way[cut])), "way")
            ledger.notes.append(f"{extract.label}: cut {ways} {cause}.")

    # What is left of a way falls into runs, and a run of one node is no road.
    usable = ~(absent | blocked)
    run = np.cumsum(~usable | (np.diff(found.way, prepend=-1) != 0))
    usable &= np.bincount(run, usable)[run] > 1
    if not usable.any():
        raise InputError(f"{extract.label} has no roads on which to {travel}.")
    steps, way = found.steps[usable], found.way[usable]
    start = offsets(np.unique(run[usable], return_counts=True)[1])
    ids, first, point = np.unique(steps[:, 0], return_index=True, return_inverse=True)
    oneway = found.oneway[way[start[:-1]]]
    lines = Ways(start, point.astype(np.int32), oneway, np.full(len(oneway), np.nan))

    degrees = steps[first, 1:] / _UNITS_A_DEGREE
    nodes = node_table(extract.label, pa.array(ids), degrees, ("lon", "lat"))
    frame = Frame(nodes, crs)
    roads = roads_along(lines, frame.xy, found.roadside[way[start[:-1]]])
    if not len(roads.tail):
        raise InputError(f"{extract.label} has no roads on which to {travel}.")
    is_used = np.bincount(np.append(roads.tail, roads.head), minlength=len(ids)) > 0
    streets = Streets(nodes, frame, roads).only(is_used)
    why = "on islands and one-way dead ends"
    ledger.leave_out(extract.label, int((~streets.mainland).sum()), "node", why)
    return streets.only(streets.mainland)


def _read_highways(extract: Extract, travel: str, ledger: Ledger) -> _Highways:
    steps, lengths, oneway, roadside, closed = array("q"), [], [], [], 0
    for way in extract.ways(["highway"]):
        tags = way.tags
        allowed = passage(tags, travel)
        closed += allowed is Passage.CLOSED
        if allowed in (Passage.NONE, Passage.CLOSED):
            continue
        nodes = list(way.nodes)
        for node in reversed(nodes) if allowed is Passage.BACKWARD else nodes:
            location = node.location
            steps.extend((node.ref, location.x, location.y))
        lengths.append(len(nodes))
        oneway.append(allowed is not Passage.BOTH)
        roadside.append(has_roadside(tags))
    if closed:
        who = "cars" if travel == "drive" else "walkers"
        ledger.notes.append(
            f"{extract.label}: passed over {counted(closed, 'way')} not open to {who}."
        )
    return _Highways(
        np.array(steps, np.int64).reshape(-1, 3),
        np.repeat(np.arange(len(lengths)), lengths),
        np.array(oneway, np.bool_),
        np.array(roadside, np.bool_),
    )
