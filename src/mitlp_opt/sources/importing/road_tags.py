"""The columns of a table of roads, a layer of lines or a graph's edges, as OpenStreetMap's tags."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Counts, Indices, Mask
from mitlp_opt.sources.importing.columns import OTHER_CLASSES, ROAD_TAGS
from mitlp_opt.sources.importing.profiles import NEVER_ROADS, ROADS, Profile
from mitlp_opt.tables.ids import read_labels
from mitlp_opt.tables.table import Table

_BLANKS = {"", "nan", "null", "na", "n/a", "<na>"}
_MOST = 0.75
_FLAGS = {"true": "yes", "false": "no"}
_KEYS = {*ROAD_TAGS, "oneway"}
_PAIR = re.compile(r'"([^"]+)"\s*(?:=>|:)\s*"((?:[^"\\]|\\.)*)"')  # in hstore or JSON
# The classes of Geofabrik and GMNS that OpenStreetMap calls by other names.
_CLASSES = {
    **{"unknown": "road", "freeway": "motorway", "bikeway": "cycleway"},
    **dict.fromkeys(("sidewalk", "crosswalk"), "footway"),
}
# GMNS leaves the names of uses to each network. These are the ones in its examples and tools.
_USES = {
    "motorcar": {"auto", "car", "sov", "drive"},
    "foot": {"walk", "ped", "pedestrian", "foot"},
    "bicycle": {"bike", "bicycle"},
}
_KNOWN_USES = re.compile(
    "|".join(use for uses in _USES.values() for use in sorted(uses))
    + r"|hov\d?\+?|bus|truck|taxi|transit|rail(way)?|aeroway|parking|shoulder|none"
)


def with_plain_columns(table: Table) -> Table:
    """GDAL's `other_tags` become columns, and the words for a blank become blanks."""
    columns = dict(table.columns)
    for name in columns.keys() & {"length", "directed", "oneway", "free_speed"}:
        if not pa.types.is_floating(columns[name].type):
            place, labels = read_labels(table, name)
            if (is_blank := np.isin(np.char.lower(labels), [*_BLANKS])[place]).any():
                columns[name] = columns[name].take(pa.array(np.arange(table.rows), mask=is_blank))
    if "other_tags" in table:
        place, labels = read_labels(table, "other_tags")
        tags = [dict(_PAIR.findall(label)) for label in labels]
        for key in (_KEYS & set().union(*tags, ["oneway"])) - columns.keys():
            cells = pa.array([it.get(key) for it in tags], pa.large_string())
            columns[key] = pa.chunked_array([cells.take(place)])
    others = OTHER_CLASSES if columns.keys().isdisjoint(("highway", "facility_type")) else ()
    if other := next((it for it in others if _has_osm_classes(table, it)), None):
        columns["highway"] = columns[other]
    return replace(table, columns=columns)


def cell_values(cell: str) -> list[str]:
    """An edge that OSMnx joined from several ways lists their values, or has that list's text."""
    text = cell.casefold()
    if not text.startswith("["):
        return [] if text in _BLANKS else [text]
    # Among lists, a plain text such as `30 mph` was read as a list of its words.
    text = re.sub(r",\s*(mph|km/h|knots)", r" \1", re.sub(r"""[\[\]'"]""", "", text))
    return [value for value in map(str.strip, text.split(",")) if value not in _BLANKS]


def kinds_of_road(
    table: Table, profile: Profile, stated: dict[str, tuple[Indices, list[str]]]
) -> tuple[Counts, list[list[dict[str, str]]]]:
    """Each row's kind, and the tags of each kind's parts. `stated` adds labels to the columns'."""
    names = (*ROAD_TAGS, "facility_type", "allowed_uses")
    columns = {name: read_labels(table, name) for name in names if name in table} | stated
    if "allowed_uses" in table:
        _refuse_unknown_uses(table, profile)
    columns["osmid"] = _is_from_osm(table).astype(np.int32), ["", "yes"]
    kind, first = np.zeros(table.rows, np.int64), np.zeros(1, np.int64)
    for place, labels in columns.values():
        if len(labels) > 1:
            _, first, kind = np.unique(kind * len(labels) + place, True, True)
    cells = ({name: labels[at[row]] for name, (at, labels) in columns.items()} for row in first)
    return kind, [_parts(it) for it in cells]


def _is_from_osm(table: Table) -> Mask:
    """The rows that are OpenStreetMap's ways, unless their classes were put in other words."""
    return (table.filled("osmid") | ("other_tags" in table)) & _has_osm_classes(table, "highway")


def _has_osm_classes(table: Table, column: str) -> bool:
    if not (filled := table.filled(column)).any():
        return False
    place, labels = read_labels(table, column)
    is_known = np.array([bool({*cell_values(it)} & (ROADS | NEVER_ROADS)) for it in labels])
    return bool(is_known[place[filled]].mean() >= _MOST)


def _parts(cells: dict[str, str]) -> list[dict[str, str]]:
    """Lists do not say which values go together, so each value is in one part at least."""
    uses = _uses(cells.pop("allowed_uses", ""))
    values = {key: found for key, cell in cells.items() if (found := cell_values(cell))}
    classes = values.pop("highway", None) or values.pop("facility_type", [])
    if classes := [it.strip() for cell in classes for it in re.split("[;,|]", cell)]:
        values["highway"] = classes
    parts = []
    for part in range(max(map(len, values.values()), default=1)):
        chosen = {key: each[part % len(each)] for key, each in values.items()}
        tags = {key: _FLAGS.get(value, value) for key, value in chosen.items()}
        highway, _, grade = tags.pop("highway", "").partition("_grade")
        highway = _CLASSES.get(highway, highway)
        if grade:
            tags["tracktype"] = f"grade{grade}"
        # OpenStreetMap's lines are also rivers and walls, but a user's own classes are all roads.
        if highway in ROADS or highway in NEVER_ROADS or "osmid" in tags:
            tags["highway"] = highway
        if uses:
            tags |= {key: "yes" if uses & {"all", *its} else "no" for key, its in _USES.items()}
        parts.append(tags)
    return parts


def _uses(cell: str) -> set[str]:
    return set(re.findall(r"[\w+/]+", cell.casefold())) - _BLANKS


def _refuse_unknown_uses(table: Table, profile: Profile) -> None:
    place, labels = read_labels(table, "allowed_uses")
    own = _USES[profile.access[0]] | {"all"}
    is_doubtful = [
        not uses & own and not all(map(_KNOWN_USES.fullmatch, uses)) for uses in map(_uses, labels)
    ]
    problem = (
        f"may or may not admit {profile.who}. Write auto, bike, walk or all, or open every road "
        "with --columns roads:allowed_uses=."
    )
    table.refuse(np.array(is_doubtful)[place], "allowed_uses", problem)
