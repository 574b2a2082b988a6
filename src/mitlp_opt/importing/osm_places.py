"""Existing facilities in an OpenStreetMap extract, found by their tags."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mitlp_opt.errors import InputError
from mitlp_opt.importing.ledger import Ledger
from mitlp_opt.importing.osm_file import Extract
from mitlp_opt.instance.checks import check_text
from mitlp_opt.io.names import suggest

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
