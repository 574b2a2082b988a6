"""OpenStreetMap files: extracts, and what editors and the Overpass API save."""

import bz2
import gzip
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mitlp_opt.core.arrays import Counts, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require

UNITS_A_DEGREE = 10**7  # OpenStreetMap's fixed point

_EXTENSIONS = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
_NOWHERE = 2**31 - 1  # osmium's coordinate for a node that it lacks
_KINDS = ("node", "way", "relation")
_BLOCK = 1 << 22
_OPENING = 2048  # bytes in which a file says what it is
# Osmium ignores deletions, and refuses or loses coordinates that are not in a node.
_DIALECT = (rb"action=['\"]delete", rb"visible=['\"]false", rb"<nd [^>l]*lat=", rb"<center ")

_Element = dict[str, Any]  # as in the Overpass API's JSON


def is_osm_file(path: Path) -> bool:
    name = path.name.lower()
    if not name.endswith((".json", ".xml")) or not path.is_file():
        return name.endswith(_EXTENSIONS)
    with path.open("rb") as file:
        return bool(re.search(rb'<osm\b|"elements"\s*:\s*\[', file.read(_OPENING)))


def is_absent(points: Counts) -> Mask:
    """Of rows of node id, longitude and latitude, those whose node the file lacks."""
    return np.abs(points[:, 1]) > 180 * UNITS_A_DEGREE


class Extract:
    """Each kind of object has a pass of its own, so their order in the file does not matter.

    An object is valid only until the next is read.
    """

    def __init__(self, path: Path, label: str) -> None:
        self._osmium = osmium = require("osmium", "osm", f"Reading {path.name}")
        self.label = label
        self._store = osmium.index.create_map("flex_mem")
        self._locator = osmium.NodeLocationsForWays(self._store)
        self._locator.ignore_errors()  # a clipped extract lacks the nodes beyond its edge
        self._is_located = False
        # By its full path, as osmium would fetch a name that starts like a web address.
        self._path = path.absolute()
        try:
            self._plain = _as_plain_xml(path)
        except (OSError, EOFError, ValueError, KeyError, TypeError, SyntaxError) as error:
            raise self._unreadable(error) from error

    def nodes(self, keys: Iterable[str]) -> Iterator[Any]:
        """The nodes with one of those keys. The first pass notes where every node is."""
        first = [] if self._is_located else [self._locator]
        yield from self._read("NODE", *first, self._osmium.filter.KeyFilter(*keys))
        self._is_located = True

    def ways(self, keys: Iterable[str]) -> Iterator[Any]:
        return self._read("WAY", self._osmium.filter.KeyFilter(*keys), self._locator)

    def ways_by_id(self, ids: Iterable[int]) -> Iterator[Any]:
        wanted = set(ids)
        sieve = [self._osmium.filter.IdFilter(wanted)] if min(wanted) > 0 else []
        return (way for way in self._read("WAY", *sieve, self._locator) if way.id in wanted)

    def relations(self, keys: Iterable[str]) -> Iterator[Any]:
        return self._read("RELATION", self._osmium.filter.KeyFilter(*keys))

    def points(self, nodes: Iterable[int]) -> Counts:
        """Rows of id, longitude and latitude, once `nodes` has made its first pass."""
        rows = [(node, *self._position(node)) for node in nodes]
        return np.array(rows, np.int64).reshape(-1, 3)

    def _position(self, node: int) -> tuple[int, int]:
        if node < 0:
            return self._new_nodes.get(node, (_NOWHERE, _NOWHERE))
        try:
            location = self._store.get(node)
        except KeyError:
            return _NOWHERE, _NOWHERE
        return location.x, location.y

    @cached_property
    def _new_nodes(self) -> dict[int, tuple[int, int]]:
        """Editors give negative ids to what is not uploaded yet, and osmium's store has none."""
        return {it.id: (it.location.x, it.location.y) for it in self._read("NODE") if it.id < 0}

    def _read(self, kind: str, *steps: Any) -> Iterator[Any]:
        osmium, name = self._osmium, self._path.name.lower()
        try:
            if self._plain is None:
                ending = next((it for it in _EXTENSIONS if name.endswith(it)), ".osm")
                file = osmium.io.File(str(self._path), ending[1:])
            else:
                file = osmium.io.FileBuffer(self._plain, "osm")
            objects = osmium.FileProcessor(file, getattr(osmium.osm, kind))
            for step in steps:
                objects.with_filter(step)
            yield from objects
        except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(f"{self.label} cannot be read as OpenStreetMap data: {error}")


def _as_plain_xml(path: Path) -> bytes | None:
    """What a file holds, in the form that osmium reads rightly; None if it is in that form."""
    suffix = path.suffix.lower()
    if suffix == ".pbf":
        return None
    if suffix == ".json":
        document = json.loads(path.read_bytes())
        _refuse_partial(document.get("remark"))
        return _plain_xml(document["elements"])
    opener: Any = {".gz": gzip.open, ".bz2": bz2.open}.get(suffix, open)
    with opener(path, "rb") as file:
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            if any(re.search(sign, block) for sign in (*_DIALECT, b"<remark")):
                file.seek(0)
                return _plain_xml(_xml_elements(file))
    return None


def _refuse_partial(remark: str | None) -> None:
    if remark and "error" in remark:
        raise ValueError(f"the query did not finish ({remark.strip()})")


def _xml_elements(file: Any) -> Iterator[_Element]:
    def with_shape(item: ElementTree.Element) -> _Element:
        points, centre = [it.attrib for it in item.findall("nd")], item.find("center")
        return {
            **item.attrib,
            "nodes": [it["ref"] for it in points if "ref" in it],
            "geometry": [it if "lat" in it else None for it in points],
            "center": None if centre is None else centre.attrib,
        }

    for _, item in ElementTree.iterparse(file):
        if item.tag == "remark":
            _refuse_partial(item.text)
        if item.tag in _KINDS:
            if item.get("action") != "delete" and item.get("visible") != "false":
                tags = {tag.attrib["k"]: tag.attrib["v"] for tag in item.findall("tag")}
                members = [with_shape(member) for member in item.findall("member")]
                yield {**with_shape(item), "type": item.tag, "tags": tags, "members": members}
            item.clear()


class _Objects:
    """Overpass may give an object twice, or its nodes as coordinates alone. Here each is once."""

    def __init__(self) -> None:
        self.by_kind: dict[str, dict[int, _Element]] = {kind: {} for kind in _KINDS}
        self._unnamed: dict[tuple[float, float], int] = {}
        self._new_ids = itertools.count(-(10**12), -1)

    def add(self, kind: str, number: object, element: _Element) -> None:
        found = self.by_kind[kind].setdefault(int(str(number)), {"tags": {}})
        found["tags"] |= element.get("tags", {})
        if kind == "node" and "lat" in element:
            found |= {"lat": element["lat"], "lon": element["lon"]}
        elif kind == "way":
            self._add_way(found, element)
        elif kind == "relation":
            members = element.get("members", [])
            for member in members:
                if "lat" in member or any(member.get("geometry", ())):
                    self.add(member["type"], member["ref"], member)
            found["members"] = [(member["type"], member["ref"]) for member in members]
            if element.get("center"):
                found["members"].append(("node", self._node_at(element["center"])))

    def _add_way(self, found: _Element, element: _Element) -> None:
        nodes, shape = element.get("nodes"), element.get("geometry") or []
        found["center"] = element.get("center") or found.get("center")
        if nodes:
            found["nodes"] = [int(node) for node in nodes]
            for node, point in zip(nodes, shape, strict=False):
                if point:
                    self.add("node", node, point)
        elif shape and "nodes" not in found:
            found["nodes"] = [self._node_at(it) if it else next(self._new_ids) for it in shape]

    def _node_at(self, point: _Element) -> int:
        key = float(point["lon"]), float(point["lat"])
        if key not in self._unnamed:
            self._unnamed[key] = next(self._new_ids)
            self.add("node", self._unnamed[key], point)
        return self._unnamed[key]

    def finish(self) -> None:
        """A way whose nodes are not there stands at its centre, if that is given."""
        nodes = self.by_kind["node"]
        for way in self.by_kind["way"].values():
            if way["center"] and not any(node in nodes for node in way.get("nodes", ())):
                way["nodes"] = [self._node_at(way["center"])]


def _plain_xml(elements: Iterable[_Element]) -> bytes:
    objects = _Objects()
    for element in elements:
        if element["type"] in _KINDS:
            objects.add(element["type"], element["id"], element)
    objects.finish()
    parts = [b'<osm version="0.6">']
    for kind, found in objects.by_kind.items():
        for number, entry in found.items():
            position: dict[str, str] = {
                axis: f"{float(entry[axis]):.7f}" for axis in ("lat", "lon") if axis in entry
            }
            item = ElementTree.Element(kind, position, id=str(number))
            for node in entry.get("nodes", ()):
                ElementTree.SubElement(item, "nd", ref=str(node))
            for member, ref in entry.get("members", ()):
                ElementTree.SubElement(item, "member", type=member, ref=str(ref), role="")
            for key, value in entry["tags"].items():
                ElementTree.SubElement(item, "tag", k=key, v=str(value))
            parts.append(ElementTree.tostring(item))
    return b"".join([*parts, b"</osm>"])
