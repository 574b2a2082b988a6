"""The road network, from whichever kind of source it comes."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.positions import Frame
from mitlp_opt.sources.importing import graphs
from mitlp_opt.sources.importing import osm as osm_file
from mitlp_opt.sources.importing.columns import need, need_position
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.sources.importing.osm import read_osm_streets
from mitlp_opt.sources.importing.streets import Roads, Streets
from mitlp_opt.tables.ids import IdIndex
from mitlp_opt.tables.numbers import read_flags, read_numbers


class RoadSource(NamedTuple):
    streets: Streets
    extract: osm_file.Extract | None
    is_from_osm: bool


def is_extract(sources: Sources) -> bool:
    return _ends_with(sources, osm_file.EXTENSIONS)


def read_roads(sources: Sources, travel: str, ledger: Ledger) -> RoadSource:
    source, label = sources.given["roads"], sources.label("roads")
    is_graphml = _ends_with(sources, graphs.EXTENSIONS)
    has_nodes = is_extract(sources) or is_graphml or graphs.is_graph(source)
    if has_nodes and "nodes" in sources:
        raise InputError(f"{label} has its own nodes. --nodes goes only with a table of roads.")
    if not has_nodes and "nodes" not in sources:
        raise InputError(
            f"{label} is not an OpenStreetMap extract (.osm.pbf, .osm), a graph or .graphml. "
            "A table of roads needs --nodes as well."
        )
    if is_extract(sources):
        extract = osm_file.Extract(sources.files["roads"], label)
        found = RoadSource(read_osm_streets(extract, travel, sources.crs, ledger), extract, True)
    elif has_nodes:
        graph = graphs.read_graphml(sources.files["roads"], label) if is_graphml else source
        found = RoadSource(graphs.graph_streets(graph, sources), None, graphs.is_from_osm(graph))
    else:
        found = RoadSource(_table_streets(sources), None, False)
    if not len(found.streets.arcs.head):
        raise InputError(f"{label}: no road joins two different nodes.")
    if islands := int((~found.streets.mainland).sum()):
        ledger.notes.append(
            f"{label}: no trip is snapped or matched to the {counted(islands, 'node')} on islands "
            "and one-way dead ends."
        )
    return found


def _ends_with(sources: Sources, endings: tuple[str, ...]) -> bool:
    return "roads" in sources.files and sources.files["roads"].name.lower().endswith(endings)


def _table_streets(sources: Sources) -> Streets:
    nodes, roads = sources.read("nodes"), sources.read("roads")
    need(nodes, "nodes", "id")
    need_position(nodes, "nodes")
    need(roads, "roads", "from", "to")
    index, frame = IdIndex.listed(nodes, "node"), Frame(nodes, sources.crs)
    frame.refuse_degrees(nodes, frame.own)
    tail, head = (index.rows[index.look_up(roads, end)].astype(np.int32) for end in ("from", "to"))
    if "length" in roads:
        length = read_numbers(roads, "length", least=0)
    else:
        length = np.hypot(*(frame.xy[tail] - frame.xy[head]).T)
    oneway, roadside = read_flags(roads, "oneway"), np.ones(roads.rows, np.bool_)
    return Streets(nodes, frame, Roads(tail, head, length, oneway, roadside))
