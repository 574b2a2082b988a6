"""The columns of each input, and the headers by which they are found."""

from collections.abc import Mapping
from dataclasses import replace

from mitlp_opt.core.checks import check_keys, check_text
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few, suggest
from mitlp_opt.instance.schema import BAY_COLUMNS, PLACES, POPULATION
from mitlp_opt.tables.table import Table, header_key, plain_cells

# Each column, with the other headers that are taken for it if none has its own name.
Columns = Mapping[str, tuple[str, ...]]

_POSITION: Columns = {"lon": ("long",), "lat": (), "x": ("easting",), "y": ("northing",)}
_SHAPE: Columns = {"geometry": ("geom", "the_geom", "wkt", "shape", "coordinates")}
_PLACE: Columns = {**_POSITION, **_SHAPE}
_END_WORDS = {
    "from": ("origin", "start", "pickup"),
    "to": ("destination", "dest", "end", "dropoff"),
}
_ENDS: Columns = {
    f"{end}_{axis}": tuple(
        f"{word}_{name}" for word in (end, *words) for name in (axis, *_POSITION[axis])
    )[1:]
    for end, words in _END_WORDS.items()
    for axis in _POSITION
}
_ROUTE: Columns = {
    "from": ("origin", "from_zone", "origin_zone"),
    "to": ("destination", "to_zone", "destination_zone"),
    **_ENDS,
    "geometry": (*_SHAPE["geometry"], "line", "linestring", "polyline", "route"),
    "depart": ("departure", "departure_time", "start_time", "started_at", "pickup_datetime"),
    "arrive": ("arrival", "arrival_time", "end_time", "ended_at", "dropoff_datetime"),
    **dict.fromkeys(("hour", "date", "window", "stay"), ()),
}
_LIMITS: Columns = dict.fromkeys(("capacity", *BAY_COLUMNS), ())
_WHO = tuple(
    f"{word}{suffix}" for word in ("user", "person", "vehicle", "device") for suffix in ("", "_id")
)
_PERSON: Columns = {"customer": ("customer_id", *_WHO)}
_LOG: Columns = {**_PERSON, "time": ("timestamp", "datetime"), "date": (), **_PLACE}
# The keys of OpenStreetMap that say who may use a road, which way and how fast.
ROAD_TAGS = (
    *("highway", "service", "area", "motorroad", "junction", "bridge", "tunnel"),
    *("surface", "smoothness", "tracktype", "impassable", "status"),
    *("cycleway", "cycleway:left", "cycleway:right"),
    *("maxspeed:type", "zone:maxspeed", "source:maxspeed", "zone:traffic"),
    *(
        form
        for key in ("motorcar", "motor_vehicle", "vehicle", "bicycle", "foot")
        for form in (key, f"{key}:forward", f"{key}:backward", f"oneway:{key}")
    ),
    *(key + side for key in ("access", "maxspeed") for side in ("", ":forward", ":backward")),
)

COLUMNS: Mapping[str, Columns] = {
    "nodes": {
        "id": ("osmid", "node_id"),
        **_PLACE,
        "x": (*_POSITION["x"], "x_coord"),
        "y": (*_POSITION["y"], "y_coord"),
        "through": (),
        "node_type": (),
    },
    "roads": {
        "from": ("u", "source", "from_node", "from_node_id", "init_node"),
        "to": ("v", "target", "to_node", "to_node_id", "term_node"),
        "length": ("length_m",),
        **dict.fromkeys(("oneway", "directed", "seconds", "travel_time"), ()),
        "minutes": ("free_flow_time",),
        "speed": ("speed_kph", "speed_kmh"),
        **dict.fromkeys(("speed_mph", "free_speed", "allowed_uses", "reversed"), ()),
        **{key: (key.replace(":", "_"),) if ":" in key else () for key in ROAD_TAGS},
        "highway": ("fclass",),
        "motor_vehicle": ("motor_vehi",),  # as a shapefile cuts it
        "facility_type": ("link_type_name",),
        "other_tags": ("all_tags", "tags"),
        "osmid": ("@id",),
        "street": ("name",),
        **_SHAPE,
    },
    "trips": {**_PERSON, "path": (), **_ROUTE, "count": ("flow",)},
    "flows": {**_ROUTE, "flow": ("count", "trips")},
    "points": {
        "id": ("point", "point_id"),
        "name": (),
        "node": (),
        **_PLACE,
        "count": (*POPULATION, "demand"),
        **{column: _ROUTE[column] for column in ("depart", "date", "window", "stay")},
    },
    "zones": {"id": ("zone", "zone_id"), **_PLACE},
    "traces": {**_LOG, "customer": (*_PERSON["customer"], "track_fid")},
    "checkins": {
        **_LOG,
        "category": ("venue_category",),
        "facility": ("venue", "venue_id"),
        "brand": (),
        "count": (),
    },
    "friends": {"a": _WHO[:4], "b": ("friend", "friend_id")},
    "sites": {
        "id": ("site", "site_id"),
        "name": (),
        "node": (),
        **_PLACE,
        "cost": (),
        **_LIMITS,
    },
    "facilities": {
        "id": ("facility", "venue", "venue_id"),
        **_PLACE,
        "category": (),
        "brand": (),
        "name": (),
        "node": (),
        **_LIMITS,
        "bays": ("ports", "plugs"),
    },
}


def checked_mapping(given: object) -> dict[str, dict[str, str]]:
    """For each input, the header or the position of some of its columns. "" turns one off."""
    return {
        name: {
            column: str(header)
            if type(header) is int
            else check_text(header, f"columns: {name}: {column}")
            for column, header in check_keys(headers, f"columns: {name}", COLUMNS[name]).items()
        }
        for name, headers in check_keys(given, "columns", COLUMNS).items()
    }


def wanted_headers(name: str, mapping: Mapping[str, str]) -> dict[str, list[str]]:
    """For each column of an input, the keys of the headers that may hold it, the best first."""
    taken = set(map(header_key, mapping.values()))
    wanted = {}
    for column, others in COLUMNS[name].items():
        if column in mapping:
            wanted[column] = [header_key(mapping[column])] if mapping[column] else []
        else:
            wanted[column] = [key for key in map(header_key, (column, *others)) if key not in taken]
    # Mapped positions must win over the other kind, which the table may have as well.
    for prefix in ("", "from_", "to_"):
        for pair, other in ((("x", "y"), ("lon", "lat")), (("lon", "lat"), ("x", "y"))):
            if any(mapping.get(prefix + axis) for axis in pair):
                wanted |= {prefix + axis: [] for axis in other if prefix + axis not in mapping}
    return wanted


def renamed(table: Table, name: str, mapping: Mapping[str, str]) -> Table:
    """A table that was read by the keys of its headers, under the names of its columns."""
    as_written = {header_key(header): header for header in table.headers}
    chosen = {}
    for column, keys in wanted_headers(name, mapping).items():
        found = [key for key in keys if key in table]
        if mapping.get(column) and not found:
            raise InputError(
                f"{table.label}: there is no column {mapping[column]!r}, which was given for "
                f"{column}.{suggest(mapping[column], filter(None, table.headers))}"
            )
        if len(found) > 1 and found[0] != header_key(column):
            one, two = (as_written.get(key, key) for key in found[:2])
            raise InputError(
                f"{table.label}: {one!r} and {two!r} could both be the column {column}. "
                f'Choose one, as in --columns {name}:{column}="{one}".'
            )
        if found:
            chosen[column] = found[0]
    spare = table.columns.keys() - chosen.values() if name in PLACES else set()
    return replace(
        table,
        others={as_written.get(key, key): plain_cells(table.columns[key]) for key in sorted(spare)}
        | dict(table.others),
        columns={column: table.columns[key] for column, key in chosen.items()},
        omitted={column: table.omitted[key] for column, key in chosen.items() if table.omitted},
        written={column: as_written.get(key, key) for column, key in chosen.items()},
    )


def missing(table: Table, name: str, column: str, what: str | None = None) -> InputError:
    """The error for an input without a column that it needs."""
    headers = first_few([repr(header) for header in table.headers if header], most=20)
    return InputError(
        f"{table.label} needs {what or f'a column {column}'}. It has {headers or 'no headers'}. "
        f'Say which is which, as in --columns {name}:{column}="HEADER".'
    )


def need(table: Table, name: str, *columns: str) -> None:
    for column in columns:
        if column not in table:
            raise missing(table, name, column)


def has_pair(table: Table, prefix: str = "") -> bool:
    pairs = (("lon", "lat"), ("x", "y"))
    return any(all(prefix + axis in table for axis in pair) for pair in pairs)


def need_position(table: Table, name: str) -> None:
    if not has_pair(table):
        absent = "lat" if "lon" in table else "lon"
        raise missing(table, name, absent, "columns lon and lat, or x and y")
