"""The roads and the tagged places of an OpenStreetMap extract."""

import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Counts, Floats, Mask, offsets
from mitlp_opt.core.checks import check_text
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, real_name, suggest
from mitlp_opt.instance.positions import Frame
from mitlp_opt.sources.importing.columns import ROAD_TAGS
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.sources.importing.osm_files import UNITS_A_DEGREE, Extract, is_absent
from mitlp_opt.sources.importing.profiles import is_public_place, no_roadside
from mitlp_opt.sources.importing.road_attributes import note_closed
from mitlp_opt.sources.importing.streets import Streets, node_table
from mitlp_opt.sources.importing.ways import Stopping, Traits, Ways, along_traffic

CREDIT = "© OpenStreetMap contributors, ODbL"

_ANY = "*"
_KEYS = {*ROAD_TAGS, "oneway"}
_BAYS = re.compile("[1-9][0-9]{0,2}")
_EXAMPLES = {
    "facility": "amenity=charging_station or shop=*",
    "site": "amenity=parking, or amenity=parking,name=*,parking!=underground",
}
_BRAND_KEYS = ("brand", "operator", "network")
# A dead end stops a few centimetres short of its barrier, so that its two sides are two places.
_SET_BACK = 8  # in OpenStreetMap's units


class Tag(NamedTuple):
    key: str
    value: str
    also: tuple[tuple[str, str, bool], ...] = ()  # keys and values, each to be there or not


# A row for a place, from its tags and from the value by which it was found.
Describe = Callable[[Any, str], dict[str, Any]]


class _Highways(NamedTuple):
    steps: Counts  # rows of node id, longitude and latitude; one-way roads run forward
    way: Counts  # by step
    oneway: Mask
    traits: Traits


def read_osm_streets(
    extract: Extract, options: ImportOptions, crs: str | None, ledger: Ledger
) -> Streets:
    stops = options.profile.is_stopped_by
    barriers = [it.id for it in extract.nodes(["barrier"]) if stops(dict(it.tags))]
    found = _read_highways(extract, options, ledger)
    absent, blocked = is_absent(found.steps), np.isin(found.steps[:, 0], barriers)
    for cut, cause in ((absent, "where the extract lacks nodes"), (blocked, "at a barrier")):
        if cut.any():
            ways = counted(len(np.unique(found.way[cut])), "way")
            ledger.notes.append(f"{extract.label}: cut {ways} {cause}.")
    steps, way, run = _cut_into_runs(found, absent, blocked)
    if not len(steps):
        raise InputError(f"{extract.label} has no roads on which to {options.travel}.")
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


def _read_highways(extract: Extract, options: ImportOptions, ledger: Ledger) -> _Highways:
    numbers, lengths, passages, roadside, names = array("q"), [], [], [], []
    is_open = []
    passage_of = cache(lambda tags: options.profile.passage(dict(tags)))
    for way in extract.ways(["highway"]):
        tags = dict(way.tags)
        passage = passage_of(tuple(it for it in tags.items() if it[0] in _KEYS))
        is_open.append(bool(passage.forward or passage.backward))
        if not is_open[-1]:
            continue
        nodes = list(way.nodes)[:: 1 if passage.forward else -1]
        for node in nodes:
            location = node.location
            numbers.extend((node.ref, location.x, location.y))
        lengths.append(len(nodes))
        passages.append(passage)
        names.append(real_name(tags.get("name")) or tags.get("ref"))
        roadside.append(not no_roadside(tags))
    note_closed(extract.label, np.array(is_open, np.bool_), "way", options, ledger)
    found = np.array(passages, np.float64).reshape(-1, 3)
    _, oneway, speed = along_traffic(found[:, :2])
    steps = np.array(numbers, np.int64).reshape(-1, 3)
    is_new = steps[:, 0] < 0
    steps[is_new] = extract.points(steps[is_new, 0].tolist())
    traits = Traits.plain(len(lengths))._replace(
        stopping=np.where(roadside, Stopping.ANYWHERE, Stopping.NOWHERE).astype(np.int32),
        speed=speed,
        is_local=found[:, 2] > 0,
        street=np.array(names, object),
    )
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return _Highways(steps, owner, oneway, traits)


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


def checked_tags(given: str | Iterable[str] | None, noun: str) -> list[Tag]:
    """Those of a `facility` or a `site`. A site's may be narrowed by more, after commas."""
    tags = []
    several = isinstance(given, Iterable) and not isinstance(given, str)
    for text in (given if several else [given]) if given else ():
        whole, terms = check_text(text, f"{noun}_tags"), []
        for term in re.split(r",(?=[^,]*=)", whole) if noun == "site" else [whole]:
            key, _, value = (part.strip() for part in term.partition("="))
            terms.append((key.removesuffix("!").strip(), value, not key.endswith("!")))
        if not all(key and value for key, value, _ in terms) or not terms[0][2]:
            raise InputError(f"A {noun} tag is like {_EXAMPLES[noun]}, not {text!r}.")
        tags.append(Tag(*terms[0][:2], tuple(terms[1:])))
    return tags


def as_facility(tags: Any, category: str) -> dict[str, Any]:
    row = {"category": category, "brand": next(filter(None, map(tags.get, _BRAND_KEYS)), None)}
    # A charger's `capacity` is the cars that can charge at once. Elsewhere it may be beds.
    bays = tags.get("capacity", "").strip()
    if tags.get("amenity") == "charging_station" and _BAYS.fullmatch(bays):
        row["bays"] = int(bays)
    return row


def as_site(tags: Any, kind: str) -> dict[str, Any]:
    """What tells whether one could build there. A car park's `capacity` limits no plan."""
    is_below = "underground" in (tags.get("parking"), tags.get("location"))
    is_below |= any(re.fullmatch(r"-\d+(;-\d+)*", tags.get(key, "")) for key in ("layer", "level"))
    row = {"kind": kind, "underground": is_below, "spaces": tags.get("capacity")}
    return row | {key: tags.get(key) for key in ("operator", "access")}


def _values(tags: Any, key: str) -> set[str]:
    return {it.strip() for it in tags.get(key, "").split(";")} - {""}


def _has(tags: Any, key: str, value: str) -> bool:
    return bool(_values(tags, key) - {"no"}) if value == _ANY else value in _values(tags, key)


class _Finder:
    """Gathers the objects that have one of the tags, and every value seen under their keys."""

    def __init__(self, tags: Sequence[Tag], describe: Describe) -> None:
        self.tags, self.describe = tags, describe
        self.seen: dict[str, set[str]] = {tag.key: set() for tag in tags}
        self.rows: dict[str, dict[str, Any]] = {}
        self.private = 0

    def take(self, kind: str, thing: Any) -> bool:
        found = None
        for key, wanted, also in self.tags:
            values = _values(thing.tags, key) - {"no"}
            self.seen[key] |= values
            fits = all(_has(thing.tags, *tag) == is_wanted for *tag, is_wanted in also)
            if fits and values and (wanted == _ANY or wanted in values):
                found = found or (key if wanted == _ANY else wanted)
        if found and not is_public_place(dict(thing.tags)):
            self.private += 1
        elif found:
            name, details = f"{kind}/{thing.id}", self.describe(thing.tags, found)
            self.rows[name] = {"id": name, "name": real_name(thing.tags.get("name")), **details}
            return True
        return False


def read_osm_places(
    extract: Extract, tags: Sequence[Tag], describe: Describe, ledger: Ledger
) -> list[dict[str, Any]]:
    """A row for each place that is open to the public. An area lies amid its nodes."""
    finder = _Finder(tags, describe)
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
                # A part that repeats the tag is not a second place.
                finder.rows.pop({"n": f"node/{ref}", "w": f"way/{ref}"}.get(kind, ""), None)
    for way in extract.ways_by_id(owners) if owners else ():
        for name in owners[way.id]:
            outlines[name] += [node.ref for node in way.nodes]

    for key, value, _ in tags:
        if value not in finder.seen[key] and (value != _ANY or not finder.seen[key]):
            ledger.warnings.append(
                Finding(
                    "nothing_tagged",
                    "{label}: nothing is tagged {tag}.{hint}",
                    "The map has no place of a kind that was sought, so sites or rivals may "
                    "be missing.",
                    private={
                        "label": extract.label,
                        "tag": f"{key}={value}",
                        "hint": suggest(value, finder.seen[key]),
                    },
                )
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
