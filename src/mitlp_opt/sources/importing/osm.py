"""The roads and the existing facilities of an OpenStreetMap extract."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Counts, Mask, offsets
from mitlp_opt.core.checks import check_text
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.core.names import counted, suggest
from mitlp_opt.instance.positions import Frame
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.sources.importing.osm_rules import Passage, blocks, has_roadside, passage
from mitlp_opt.sources.importing.streets import Streets, Ways, node_table, roads_along

EXTENSIONS = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
CREDIT = "© OpenStreetMap contributors, ODbL"


class Extract:
    """Each kind of object has a pass of its own, so their order in the file does not matter.

    An object is valid only until the next is read.
    """

    def __init__(self, path: Path, label: str) -> None:
        self._osmium = osmium = require("osmium", "osm", f"Reading {path.name}")
        self.path, self.label = path, label
        self._store = osmium.index.create_map("flex_mem")
        self._locator = osmium.NodeLocationsForWays(self._store)
        self._locator.ignore_errors()  # a clipped extract lacks the nodes beyond its edge
        self._is_located = False

    def nodes(self, keys: Iterable[str]) -> Iterator[Any]:
        """The nodes with one of those keys. The first pass notes where every node is."""
        first = [] if self._is_located else [self._locator]
        yield from self._read("NODE", *first, self._osmium.filter.KeyFilter(*keys))
        self._is_located = True

    def ways(self, keys: Iterable[str]) -> Iterator[Any]:
        return self._read("WAY", self._osmium.filter.KeyFilter(*keys), self._locator)

    def ways_by_id(self, ids: Iterable[int]) -> Iterator[Any]:
        wanted = self._osmium.filter.IdFilter([way for way in ids if way > 0])
        return self._read("WAY", wanted, self._locator)

    def relations(self, keys: Iterable[str]) -> Iterator[Any]:
        return self._read("RELATION", self._osmium.filter.KeyFilter(*keys))

    def locations(self, nodes: Iterable[int]) -> Iterator[Any]:
        """Of those of the nodes that the file has."""
        for node in nodes:
            try:
                yield self._store.get(node)
            except (KeyError, TypeError):
                continue

    def _read(self, kind: str, *steps: Any) -> Iterator[Any]:
        osmium = self._osmium
        # By its full path, as osmium would fetch a name that starts like a web address.
        path = self.path.absolute()
        ending = next(it for it in EXTENSIONS if path.name.lower().endswith(it))
        try:
            file = osmium.io.File(str(path), ending[1:])
            objects = osmium.FileProcessor(file, getattr(osmium.osm, kind))
            for step in steps:
                objects.with_filter(step)
            yield from objects
        except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
            raise InputError(
                f"{self.label} cannot be read as OpenStreetMap data: {error}"
            ) from error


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


Tag = tuple[str, str]
_ANY = "*"
_BRAND_KEYS = ("brand", "operator", "network")


def checked_tags(given: str | Iterable[str] | None) -> list[Tag]:
    tags = []
    several = isinstance(given, Iterable) and not isinstance(given, str)
    for text in (given if several else [given]) if given else ():
        key, _, value = (part.strip() for part in check_text(text, "facility_tags").partition("="))
        if not key or not value:
            raise InputError(
                f"A facility tag is like amenity=charging_station or shop=*, not {text!r}."
            )
        tags.append((key, value))
    return tags


class _Finder:
    """Gathers the objects that have one of the tags, and every value seen under their keys."""

    def __init__(self, tags: Sequence[Tag]) -> None:
        self.tags = tags
        self.seen: dict[str, set[str]] = {key: set() for key, _ in tags}
        self.rows: dict[str, dict[str, Any]] = {}
        self.private = 0

    def take(self, kind: str, thing: Any) -> bool:
        found = None
        for key, wanted in self.tags:
            values = {it.strip() for it in thing.tags.get(key, "").split(";")} - {"", "no"}
            self.seen[key] |= values
            if values and (wanted == _ANY or wanted in values):
                found = found or (key if wanted == _ANY else wanted)
        if found and thing.tags.get("access") in ("no", "private"):
            self.private += 1
        elif found:
            brand = next(filter(None, map(thing.tags.get, _BRAND_KEYS)), None)
            name = f"{kind}/{thing.id}"
            self.rows[name] = {"id": name, "category": found, "brand": brand}
            return True
        return False


def read_osm_places(extract: Extract, tags: Sequence[Tag], ledger: Ledger) -> list[dict[str, Any]]:
    """Rows of facilities, whose category is the tag's value. An area lies amid its nodes."""
    finder = _Finder(tags)
    keys = list(finder.seen)
    outlines: dict[str, set[tuple[float, float]]] = {}
    for node in extract.nodes(keys):
        if finder.take("node", node):
            outlines[f"node/{node.id}"] = _degrees([node.location])
    for way in extract.ways(keys):
        if finder.take("way", way):
            outlines[f"way/{way.id}"] = _degrees(node.location for node in way.nodes)

    owners: dict[int, list[str]] = {}
    for relation in extract.relations(keys):
        if finder.take("relation", relation):
            name = f"relation/{relation.id}"
            members = [(member.type, member.ref) for member in relation.members]
            outlines[name] = _degrees(extract.locations(ref for it, ref in members if it == "n"))
            for kind, ref in members:
                if kind == "w":
                    owners.setdefault(ref, []).append(name)
                # A part that repeats the tag is not a second facility.
                finder.rows.pop({"n": f"node/{ref}", "w": f"way/{ref}"}.get(kind, ""), None)
    for way in extract.ways_by_id(owners) if owners else ():
        for name in owners[way.id]:
            outlines[name] |= _degrees(node.location for node in way.nodes)

    for key, value in tags:
        if value not in finder.seen[key] and (value != _ANY or not finder.seen[key]):
            ledger.warnings.append(
                f"{extract.label}: nothing is tagged {key}={value}."
                f"{suggest(value, finder.seen[key])}"
            )
    rows = []
    for name, row in finder.rows.items():
        if outlines[name]:
            lon, lat = np.mean(sorted(outlines[name]), axis=0)
            rows.append({**row, "lon": float(lon), "lat": float(lat)})
    ledger.leave_out(extract.label, finder.private, "tagged place", "closed to the public")
    ledger.leave_out(extract.label, len(finder.rows) - len(rows), "tagged place", "with no nodes")
    return rows


def _degrees(locations: Iterable[Any]) -> set[tuple[float, float]]:
    return {(location.lon, location.lat) for location in locations if location.valid()}
