"""The towns, villages and water of an OpenStreetMap extract, as the table `basemap`."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mitlp_opt.city.basemap import PLACE_KINDS
from mitlp_opt.core.names import real_name
from mitlp_opt.sources.importing.osm_files import UNITS_A_DEGREE, Extract, is_absent
from mitlp_opt.tables.parquet import MADE_BY

_WATER = {
    ("natural", "water"): "lake",
    ("waterway", "riverbank"): "lake",
    ("landuse", "reservoir"): "lake",
    ("natural", "coastline"): "river",  # the sea has no outline, so only its shore is drawn
    ("waterway", "river"): "river",
    ("waterway", "canal"): "river",
    ("waterway", "stream"): "stream",
}
_KEYS = sorted({key for key, _ in _WATER})


def read_osm_basemap(extract: Extract) -> pa.Table | None:
    """Places of one kind stand in the order of their populations, which is that of their labels."""
    places = []
    for node in extract.nodes(["place"]):
        kind, name = node.tags["place"], real_name(node.tags.get("name"))
        if name and kind in PLACE_KINDS and node.location.valid():
            people = int(it) if (it := node.tags.get("population", "")).isdecimal() else 0
            places.append((-people, name, kind, node.location.x, node.location.y))
    places.sort()
    kinds, names = [it[2] for it in places], [it[1] for it in places]
    lines = [np.array([it[3:]]) for it in places]
    for kind, nodes in _water(extract):
        points = extract.points(nodes)
        is_cut = is_absent(points)
        is_open = is_cut.any() or nodes[0] != nodes[-1]
        for run in np.split(points, np.flatnonzero(is_cut)):
            if len(run := run[~is_absent(run), 1:]) > 1:
                kinds.append("river" if is_open and kind in ("lake", "island") else kind)
                lines.append(run)
    if not lines:
        return None
    line = np.repeat(np.arange(len(lines)), [*map(len, lines)])
    lon, lat = np.concatenate(lines).T / UNITS_A_DEGREE
    name = pa.array(names, pa.string()).take(pa.array(line, mask=line >= len(names)))
    columns = {"kind": pa.array(kinds).take(line), "name": name, "line": line}
    return pa.table(columns | {"lon": lon, "lat": lat}, metadata={MADE_BY: b""})


def _water(extract: Extract) -> Iterator[tuple[str, list[int]]]:
    """Each line or ring, with its kind and its nodes."""

    def kind_of(tags: dict[str, str]) -> str | None:
        is_covered = tags.get("tunnel", "no") != "no"
        return None if is_covered else next(filter(None, map(_WATER.get, tags.items())), None)

    shores: dict[int, str] = {}
    for relation in extract.relations(_KEYS):
        if kind_of(dict(relation.tags)) == "lake":
            ways = (it for it in relation.members if it.type == "w")
            shores |= {it.ref: "island" if it.role == "inner" else "lake" for it in ways}
    for way in extract.ways(_KEYS):
        if (kind := kind_of(dict(way.tags))) and way.id not in shores and len(way.nodes):
            yield kind, [node.ref for node in way.nodes]
    pieces: dict[str, list[list[int]]] = defaultdict(list)
    for way in extract.ways_by_id(shores) if shores else ():
        pieces[shores[way.id]] += [[node.ref for node in way.nodes]] if len(way.nodes) else []
    for kind, found in pieces.items():
        yield from ((kind, ring) for ring in _joined(found))


def _joined(pieces: list[list[int]]) -> Iterator[list[int]]:
    """End to end, since the shore of a large lake comes as many ways, in any direction."""
    at_end = defaultdict(list)
    for piece in pieces:
        at_end[piece[0]].append(piece)
        at_end[piece[-1]].append(piece)
    for piece in pieces:
        ring = piece.copy()
        piece.clear()
        while ring and ring[0] != ring[-1] and (more := next(filter(None, at_end[ring[-1]]), None)):
            ring += more[1:] if more[0] == ring[-1] else more[-2::-1]
            more.clear()
        if ring:
            yield ring
