"""The road network, from whichever kind of source it comes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.city.projection import LON_LAT, PLANAR
from mitlp_opt.core.arrays import Floats, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.lengths import (
    length_ratios,
    lies_on_a_grid,
    refuse_other_unit,
    refuse_shortness,
    refuse_winding,
)
from mitlp_opt.instance.positions import Frame, position_columns
from mitlp_opt.instance.roads import read_through
from mitlp_opt.sources.importing import graphs, tntp
from mitlp_opt.sources.importing.centrelines import centreline_streets, measure_lines
from mitlp_opt.sources.importing.columns import need, need_position
from mitlp_opt.sources.importing.dirty_rows import UsableRows
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.local_access import without_through_traffic
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.sources.importing.osm import read_osm_streets
from mitlp_opt.sources.importing.osm_files import Extract, is_osm_file
from mitlp_opt.sources.importing.road_attributes import (
    Links,
    read_directions,
    read_lengths,
    read_open_roads,
)
from mitlp_opt.sources.importing.road_tags import with_plain_columns
from mitlp_opt.sources.importing.streets import Streets, node_table, refuse_degrees
from mitlp_opt.sources.importing.ways import Roads
from mitlp_opt.tables.ids import MISSING, IdIndex, id_cells, read_labels
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table, header_key
from mitlp_opt.tables.totals import says_total

_UNIT_FLAG = "--length-unit {}"
_TO_SCALE = (0.8, 2.0)  # lengths as multiples of the straight line, on a map in metres


class RoadSource(NamedTuple):
    streets: Streets
    extract: Extract | None
    is_from_osm: bool


def is_extract(sources: Sources) -> bool:
    return "roads" in sources.files and is_osm_file(sources.files["roads"])


def read_roads(sources: Sources, options: ImportOptions) -> RoadSource:
    source, label = sources.given["roads"], sources.label("roads")
    path = sources.files.get("roads")
    is_graphml = path is not None and path.name.lower().endswith(graphs.EXTENSIONS)
    is_osm, is_graph = is_extract(sources), is_graphml or graphs.is_graph(source)
    if (is_osm or is_graph) and "nodes" in sources:
        raise InputError(f"{label} has its own nodes. --nodes goes only with a table of roads.")
    if (is_osm or is_graph) and options.directed is not None:
        raise InputError(f"{label} has its own directions. --directed is for tables and lines.")
    if (is_osm or is_graph) and isinstance(source, list):
        raise InputError(f"{label}: give one extract or graph, not several.")
    extract, is_from_osm = None, is_osm
    if path is not None and is_osm:
        if options.length_unit not in (None, "m"):
            raise InputError(f"{label} is measured on the map, so it takes no --length-unit.")
        extract = Extract(path, label)
        streets = read_osm_streets(extract, options, sources.crs, sources.ledger)
    elif is_graph:
        graph = source if path is None else graphs.read_graphml(path, label)
        streets = graphs.graph_streets(graph, sources, options)
        is_from_osm = graphs.is_from_osm(graph)
    else:
        streets = _table_streets(sources, options)
    if not is_osm and options.length_unit is None:
        ratios = _length_ratios(streets)
        refuse_other_unit(label, ratios, _UNIT_FLAG, suspects_feet=True)
        refuse_shortness(label, ratios, _UNIT_FLAG)
        if not tntp.is_tntp(source):  # its x and y are a drawing, of any scale
            refuse_winding(label, ratios, _UNIT_FLAG)
    if tntp.is_tntp(source):
        streets = _drawn_to_scale(streets, sources)
    elif not sources.crs and streets.frame.own.crs == PLANAR and lies_on_a_grid(streets.xy):
        raise InputError(
            f"{label}: x and y seem to be in a map's coordinate system, which may count feet or "
            "stretch distances, as Web Mercator does. Name it, as in --crs EPSG:3857, or add "
            "--crs planar if they are true metres."
        )
    streets = without_through_traffic(streets)
    if streets.access_only is not None:
        local = counted(int(streets.access_only.sum()), "node")
        sources.ledger.notes.append(f"{label}: only local traffic may pass {local}.")
    if options.speed is not None:
        streets = replace(streets, roads=streets.roads.no_faster_than(options.speed))
    if options.measure == "minutes":
        streets = replace(streets, usual_speed=options.profile.speed)
        _note_speeds(streets, sources, options)
    if islands := int((~streets.mainland).sum()):
        sources.ledger.notes.append(
            f"{label}: no trip is snapped or matched to the {counted(islands, 'node')} on islands "
            "and one-way dead ends."
        )
    return RoadSource(streets, extract, is_from_osm)


def _table_streets(sources: Sources, options: ImportOptions) -> Streets:
    roads, shapes = sources.load_roads()
    # Lines are measured, so no other column is in doubt as their length.
    measured = {} if shapes is None else {"length": pa.chunked_array([pa.nulls(roads.rows)])}
    sources.account_for(replace(roads, columns=measured | roads.columns), "roads")
    roads = with_plain_columns(roads)
    if "nodes" not in sources:
        if shapes is None:
            raise InputError(
                f"{roads.label} is not an OpenStreetMap extract (.osm.pbf, .osm), a graph or a "
                "layer of lines. A table of roads needs --nodes as well."
            )
        return centreline_streets(roads, shapes, sources, options)

    need(roads, "roads", "from", "to")
    nodes, frame = _read_nodes(sources, roads)
    index, rows = IdIndex.listed(nodes, "node"), UsableRows(sources.ledger, roads, "road")
    rows.leave_out_blank("with a blank end", "from", "to")
    ends = np.stack([index.find(id_cells(rows.table, end)) for end in ("from", "to")])
    if (unknown := (ends == MISSING).any(0)).any():
        row = int(unknown.argmax())
        cell = rows.table.column("from" if ends[0, row] == MISSING else "to")[row].as_py()
        hint = f"In {nodes.label}, {index.unknown(cell)}"
        rows.leave_out(unknown, "to a node that is not listed", hint)
    roads, ends = rows.table, index.rows[ends[:, ~unknown]].astype(np.int32)
    direction = read_directions(roads, options, ends[0], ends[1], sources.ledger)
    length = read_lengths(roads, options)
    if shapes is not None and np.isnan(length).any():
        along = measure_lines(shapes, frame, roads.label)[rows.index]
        length = np.where(np.isnan(length), along, length)
    length = np.where(np.isnan(length), np.hypot(*np.subtract(*frame.xy[ends]).T), length)
    links = Links(ends[0], ends[1], length)
    is_open, is_turned, oneway, traits = read_open_roads(
        roads, links, direction, options, sources.ledger
    )
    is_open_end, is_kept = np.zeros(nodes.rows, np.bool_), np.ones(nodes.rows, np.bool_)
    is_kept[ends] = False
    ends = np.where(is_turned, ends[::-1, is_open], ends[:, is_open])
    is_kept[ends] = is_open_end[ends[:, traits.has_open_ends]] = True
    found = Roads(ends[0], ends[1], length[is_open], oneway, traits)
    found.refuse_none(roads.label)
    return Streets(nodes, frame, found, _through(nodes, sources), is_open_end).only(is_kept)


def _read_nodes(sources: Sources, roads: Table) -> tuple[Table, Frame]:
    nodes = sources.read("nodes")
    need(nodes, "nodes", "id")
    need_position(nodes, "nodes")
    rows = UsableRows(sources.ledger, nodes, "node")
    rows.leave_out_blank("with no id", "id")
    rows.leave_out(_is_total(rows.table, roads), "holding the columns' totals")
    nodes = rows.leave_out_blank("with no position", *position_columns(nodes, sources.crs))
    frame = Frame(nodes, sources.crs)
    # GMNS and TNTP have no other columns for longitudes and latitudes.
    may_be_degrees = header_key(nodes.written.get("x", "")) == header_key("x_coord")
    if may_be_degrees and sources.crs is None and frame.suspects_degrees(frame.own):
        sources.ledger.notes.append(f"{nodes.label}: read x and y as longitude and latitude.")
        names = {"x": "lon", "y": "lat"}
        nodes = replace(
            nodes, columns={names.get(key, key): it for key, it in nodes.columns.items()}
        )
        frame = Frame(nodes, None)
        frame.crs = LON_LAT
    refuse_degrees(frame, nodes, frame.own)
    return nodes, frame


def _is_total(nodes: Table, roads: Table) -> Mask:
    """A spreadsheet's last row of sums would be a candidate far from the others."""
    found, last = np.zeros(nodes.rows, np.bool_), str(nodes.column("id")[-1])
    if says_total(last):
        found[-1] = all(last not in read_labels(roads, end)[1] for end in ("from", "to"))
    return found


def _through(nodes: Table, sources: Sources) -> Mask:
    through = read_through(nodes)
    if "node_type" in nodes:
        place, kinds = read_labels(nodes, "node_type")
        is_centroid = np.array([kind.casefold() == "centroid" for kind in kinds])[place]
        through &= ~is_centroid | nodes.filled("through")
    if tntp.is_tntp(sources.given["roads"]):
        first = tntp.first_through_node(sources.files["roads"], sources.label("roads"))
        through &= read_numbers(nodes, "id") >= first
    if closed := int((~through).sum()):
        sources.ledger.notes.append(
            f"{nodes.label}: routes may start or end at {counted(closed, 'node')}, but not pass."
        )
    return through


def _length_ratios(streets: Streets) -> Floats:
    tail, head, length, *_ = streets.roads
    return length_ratios(length, np.hypot(*(streets.xy[tail] - streets.xy[head]).T))


def _drawn_to_scale(streets: Streets, sources: Sources) -> Streets:
    """TNTP's coordinates are a drawing in no stated unit, but radii and spacings are metres."""
    ratios = _length_ratios(streets)
    if sources.crs or streets.frame.own.crs != PLANAR or not len(ratios):
        return streets
    if _TO_SCALE[0] <= (scale := float(np.median(ratios))) <= _TO_SCALE[1]:
        return streets
    sources.ledger.notes.append(
        f"{sources.label('nodes')}: multiplied every x and y by {scale:.6g}, to fit the lengths."
    )
    nodes = node_table(streets.nodes.label, streets.ids, streets.xy * scale, ("x", "y"))
    return replace(streets, nodes=nodes, frame=Frame(nodes, None), scale=scale)


def _note_speeds(streets: Streets, sources: Sources, options: ImportOptions) -> None:
    """The typical speed shows the reader at once if times are in another unit."""
    _, _, length, _, traits = streets.roads
    label, minutes = sources.label("roads"), traits.minutes[:, 0]
    if (timed := (minutes > 0) & (length > 0)).any():
        typical = float(np.median(length[timed] * 0.06 / minutes[timed]))
        sources.ledger.notes.append(
            f"{label}: by its minutes, a typical road is {typical:.3g} km/h."
        )
    if unknown := int((np.isnan(minutes) & np.isnan(traits.speed[:, 0])).sum()):
        usual = options.profile.speed
        sources.ledger.notes.append(
            f"{label}: took {counted(unknown, 'road')} with no speed at {usual:g} km/h."
        )
