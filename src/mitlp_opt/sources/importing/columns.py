"""The columns of each input, and the headers by which they are found."""

from collections.abc import Mapping

from mitlp_opt.instance import names
from mitlp_opt.instance.names import PLACE, POSITION, SHAPE, Columns
from mitlp_opt.instance.reader import has_pair, missing
from mitlp_opt.tables.table import Table

_END_WORDS = {
    "from": ("origin", "start", "pickup"),
    "to": ("destination", "dest", "end", "dropoff"),
}
_ENDS: Columns = {
    f"{end}_{axis}": tuple(
        f"{word}_{name}" for word in (end, *words) for name in (axis, *POSITION[axis])
    )[1:]
    for end, words in _END_WORDS.items()
    for axis in POSITION
}
_ROUTE: Columns = {
    "from": ("origin", "from_zone", "origin_zone"),
    "to": ("destination", "to_zone", "destination_zone"),
    **_ENDS,
    "geometry": (*SHAPE["geometry"], "line", "linestring", "polyline", "route"),
    "depart": names.DEPART,
    "arrive": ("arrival", "arrival_time", "end_time", "ended_at", "dropoff_datetime"),
    **dict.fromkeys(("hour", "date", "window", "stay"), ()),
}
_WHO = tuple(
    f"{word}{suffix}" for word in ("user", "person", "vehicle", "device") for suffix in ("", "_id")
)
_PERSON: Columns = {"customer": ("customer_id", *_WHO)}
_LOG: Columns = {**_PERSON, "time": ("timestamp", "datetime"), "date": (), **PLACE}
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
# BBBike's shapefiles and Overture have OpenStreetMap's classes under such headers.
OTHER_CLASSES = ("type", "class", "road_type", "road_class", "subclass", "tag_highway")

COLUMNS: Mapping[str, Columns] = {
    "nodes": {
        "id": ("osmid", "node_id"),
        **PLACE,
        "x": (*POSITION["x"], "x_coord"),
        "y": (*POSITION["y"], "y_coord"),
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
        **dict.fromkeys(OTHER_CLASSES, ()),
        "other_tags": ("all_tags", "tags"),
        "osmid": ("@id",),
        "street": ("name",),
        **SHAPE,
    },
    "trips": {**_PERSON, "path": (), **_ROUTE, "count": ("flow",)},
    "flows": {**_ROUTE, "flow": ("count", "trips")},
    "points": {**names.POINTS, "name": ()},
    "zones": {"id": ("zone", "zone_id"), **PLACE},
    "traces": {**_LOG, "customer": (*_PERSON["customer"], "track_fid")},
    "checkins": {
        **_LOG,
        "category": ("venue_category",),
        "facility": ("venue", "venue_id"),
        "brand": (),
        "count": (),
    },
    "friends": {"a": _WHO[:4], "b": ("friend", "friend_id")},
    "sites": {**names.SITES, "name": ()},
    "facilities": {**names.FACILITIES, "name": ()},
}


def need(table: Table, name: str, *columns: str) -> None:
    for column in columns:
        if column not in table:
            raise missing(table, name, column)


def need_position(table: Table, name: str) -> None:
    if not has_pair(table):
        absent = "lat" if "lon" in table else "lon"
        raise missing(table, name, absent, "columns lon and lat, or x and y")
