"""The roads and the existing facilities of an OpenStreetMap extract."""

import re
from array import array
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Counts, Floats, Mask, offsets
from mitlp_opt.core.checks import check_text
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted, suggest
from mitlp_opt.instance.positions import Frame
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.sources.importing.osm_files import UNITS_A_DEGREE, Extract, is_absent
from mitlp_opt.sources.importing.osm_rules import (
    Passage,
    blocks,
    has_roadside,
    is_public_place,
    passage,
)
from mitlp_opt.sources.importing.osm_speeds import way_speeds
from mitlp_opt.sources.importing.streets import Streets, node_table
from mitlp_opt.sources.importing.ways import Stopping, Traits, Ways

CREDIT = "© OpenStreetMap contributors, ODbL"

Tag = tuple[str, str]

_ANY = "*"
_BAYS = re.compile("[1-9][0-9]{0,2}")
_BRAND_KEYS = ("brand", "operator", "network")
# A dead end stops a few centimetres short of its barrier, so that its two sides are two places.
_SET_BACK = 8  # in OpenStreetMap's units


class _Highways(NamedTuple):
    steps: Counts  # rows of node id, longitude and latitude; one-way roads run forward
    way: Counts  # by step
    oneway: Mask
    traits: Traits


def read_osm_streets(extract: Extract, travel: str, crs: str | None, ledger: Ledger) -> Streets:
    barriers = [it.id for it in extract.nodes(["barrier"]) if blocks(it.tags, travel)]
    found = _read_highways(extract, travel, ledger)
    absent, blocked = is_absent(found.steps), np.isin(found.steps[:, 0], barriers)
    for cut, cause in ((absent, "where the extract lacks nodes"), (blocked, "at a barrier")):
        if cut.any():
            ways = counted(len(np.unique(found.way[cut])), "way")
            ledger.notes.append(f"{extract.label}: cut {ways} {cause}.")
    steps, way, run = _cut_into_runs(found, absent, blocked)
    if not len(steps):
        raise InputError(f"{extract.label} has no roads on which to {travel}.")
    start = offsets(np.unique(run, return_counts=True)[1])
    ids, first, point = np.unique(steps[:, 0], return_index=True, return_inverse=True)
    owner = way[start[:-1]]
    lines = Ways(start, point.astype(np.int32), found.oneway[owner], np.full(len(owner), np.nan))

    degrees = steps[first, 1:] / UNITS_A_DEGREE
    nodes = node_table(extract.label, pa.array(ids), degrees, ("lon", "lat"))
    streets = Streets.along_ways(nodes, Frame(nodes, crs), lines, found.traits.take(owner))
    why = "on islands and one-way dead ends"
    ledger.leave_out(extract.label, int((~streets.mainland).sum()), "node", why)
    return streets.only(streets.mainland)


def _read_highways(extract: Extract, travel: str, ledger: Ledger) -> _Highways:
    numbers, lengths, oneway, roadside, speeds, closed = array("q"), [], [], [], [], 0
    names = []
    for way in extract.ways(["highway"]):
        tags = way.tags
        allowed = passage(tags, travel)
        closed += allowed is Passage.CLOSED
        if allowed in (Passage.NONE, Passage.CLOSED):
            continue
        order = -1 if allowed is Passage.BACKWARD else 1
        nodes = list(way.nodes)[::order]
        for node in nodes:
            location = node.location
            numbers.extend((node.ref, location.x, location.y))
        lengths.append(len(nodes))
        oneway.append(allowed is not Passage.BOTH)
        names.append(tags.get("name") or tags.get("ref"))
        roadside.append(has_roadside(tags))
        speeds.append(way_speeds(tags)[::order] if travel == "drive" else (np.nan, np.nan))
    if closed:
        who = "cars" if travel == "drive" else "walkers"
        ledger.notes.append(
            f"{extract.label}: passed over {counted(closed, 'way')} not open to {who}."
        )
    steps = np.array(numbers, np.int64).reshape(-1, 3)
    is_new = steps[:, 0] < 0
    steps[is_new] = extract.points(steps[is_new, 0].tolist())
    traits = Traits.plain(len(lengths))._replace(
        stopping=np.where(roadside, Stopping.ANYWHERE, Stopping.NOWHERE).astype(np.int32),
        speed=np.array(speeds, np.float64).reshape(-1, 2),
        street=np.array(names, object),
    )
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return _Highways(steps, owner, np.array(oneway, np.bool_), traits)


def _cut_into_runs(found: _Highways, absent: Mask, blocked: Mask) -> tuple[Counts, Counts, Counts]:
    """The steps that remain, with the way and the unbroken run of each.

    Every run that meets a barrier ends there, at a node of its own. The first keeps the barrier's
    id, and the others get negative ones.
    """
    # A barrier is the end of one run and the start of the next.
    twice = np.repeat(np.arange(len(blocked)), 1 + blocked)
    steps, way, absent, blocked = (
        found.steps[twice],
        found.way[twice],
        absent[twice],
        blocked[twice],
    )
    is_second = np.diff(twice, prepend=-1) == 0
    run = np.cumsum(absent | is_second | (np.diff(way, prepend=-1) != 0))
    usable = ~absent & (np.bincount(run, ~absent)[run] > 1)  # a run of one node is no road

    ends = np.flatnonzero(blocked & usable)
    towards = steps[np.where(is_second[ends], ends + 1, ends - 1), 1:] - steps[ends, 1:]
    share = np.minimum(_SET_BACK / np.maximum(np.hypot(*towards.T), 1), 1 / 3)
    steps[ends, 1:] += np.rint(towards * share[:, None]).astype(np.int64)
    renamed = np.delete(ends, np.unique(steps[ends, 0], return_index=True)[1])
    steps[renamed, 0] = steps[:, 0].min(initial=0) - 1 - np.arange(len(renamed))
    return steps[usable], way[usable], run[usable]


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
        if found and not is_public_place(thing.tags):
            self.private += 1
        elif found:
            brand = next(filter(None, map(thing.tags.get, _BRAND_KEYS)), None)
            name = f"{kind}/{thing.id}"
            self.rows[name] = {"id": name, "category": found, "brand": brand}
            self.rows[name]["name"] = thing.tags.get("name")
            # A charger's `capacity` is the cars that can charge at once. Elsewhere it may be beds.
            bays = thing.tags.get("capacity", "").strip()
            if thing.tags.get("amenity") == "charging_station" and _BAYS.fullmatch(bays):
                self.rows[name]["bays"] = int(bays)
            return True
        return False


def read_osm_places(extract: Extract, tags: Sequence[Tag], ledger: Ledger) -> list[dict[str, Any]]:
    """Rows of facilities, whose category is the tag's value. An area lies amid its nodes."""
    finder = _Finder(tags)
    keys = list(finder.seen)
    outlines: dict[str, list[int]] = {}  # the nodes of each place
    for node in extract.nodes(keys):
        if finder.take("node", node):
            outlines[f"node/{node.id}"] = [node.id]
    for way in extract.ways(keys):
        if finder.take("way", way):
            outlines[f"way/{way.id}"] = [node.ref for node in way.nodes]

    owners: dict[int, list[str]] = {}
    for relation in extract.relations(keys):
        if finder.take("relation", relation):
            name = f"relation/{relation.id}"
            members = [(member.type, member.ref) for member in relation.members]
            outlines[name] = [ref for kind, ref in members if kind == "n"]
            for kind, ref in members:
                if kind == "w":
                    owners.setdefault(ref, []).append(name)
                # A part that repeats the tag is not a second facility.
                finder.rows.pop({"n": f"node/{ref}", "w": f"way/{ref}"}.get(kind, ""), None)
    for way in extract.ways_by_id(owners) if owners else ():
        for name in owners[way.id]:
            outlines[name] += [node.ref for node in way.nodes]

    for key, value in tags:
        if value not in finder.seen[key] and (value != _ANY or not finder.seen[key]):
            ledger.warnings.append(
                f"{extract.label}: nothing is tagged {key}={value}."
                f"{suggest(value, finder.seen[key])}"
            )
    rows = []
    for name, row in finder.rows.items():
        if len(outline := _degrees(extract.points(outlines[name]))):
            lon, lat = outline.mean(0)
            rows.append({**row, "lon": float(lon), "lat": float(lat)})
    ledger.leave_out(extract.label, finder.private, "tagged place", "closed to the public")
    ledger.leave_out(extract.label, len(finder.rows) - len(rows), "tagged place", "with no nodes")
    return rows


def _degrees(points: Counts) -> Floats:
    """Each position once, as a closed way repeats its first."""
    return np.unique(points[~is_absent(points), 1:], axis=0) / UNITS_A_DEGREE
