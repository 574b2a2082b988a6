"""What a forest depends on, part by part, in a form that outlasts versions and machines.

Saved forests hold these strings, so the recipes must never change. They rest on the content alone:
not on how nodes are numbered, nor on the order within a list of roads, friends or values. Whole
numbers and text are hashed. Lengths and times may differ in their last bits from one machine to
the next, so they are summed with scrambled weights instead, and compared with a tolerance.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.city import City, Trips
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.control import spans
from mitlp_opt.instance.areas import AREA_KEYS
from mitlp_opt.instance.data import Distances, InstanceData
from mitlp_opt.instance.limits import bays_of
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category, Settings, name_key

Keys = NDArray[np.uint64]

_APPROXIMATELY = " ~"
_TOLERANCE = 1e-3
_NODE_KEY_RADIUS = 12
_ROWS_A_CHUNK = 4096
_SHOWN_EXCLUSIONS = 5
# These keys of the query have a recipe of their own, or cannot change a forest. Any other counts.
_KEYS_SET_APART = (
    "category",
    "serve_all",
    "exclude",
    *AREA_KEYS,
    "k",
    "max_k",
    "require",
    "budget",
    "min_spacing",
    "total_bays",
    "days",
    "demand_seed",
)
# Parts that are named in a message, but whose digests would tell the reader nothing.
_TABLES = (
    "sites",
    "customers",
    "values",
    "roads",
    "trips",
    "friends",
    "check-ins",
    "facilities",
    "dates",
)


def fingerprint(data: InstanceData, query: Query, category: Category | None) -> dict[str, str]:
    """Parts left at their defaults are absent, so that new settings leave old forests valid."""
    sites, customers = data.sites, data.customers
    counts = customers.counts if customers.counts.dtype.kind == "i" else _bits(customers.counts)
    parts = {
        "sites": _digest(_text(sites.ids), sites.capacity, _bits(sites.bonus)),
        "customers": _digest(_text(customers.ids), counts),
    }
    if sites.bays:
        parts["sites"] = _digest(parts["sites"].encode(), *(_bits(it) for it in sites.bays))
    centre = np.zeros(2) if sites.xy is None else sites.xy.mean(axis=0)
    if sites.xy is not None:
        parts["sites"] += _sketch(_serial(sites.xy.size), (sites.xy - centre).ravel())
    if isinstance(data.content, Columns):
        values = data.content
        site = np.repeat(_serial(len(values.start)), values.lengths)
        parts["values"] = _digest(np.array([_pairs_key(site, values.customer, values.value)]))
    elif isinstance(data.content, Distances):
        everyone = np.arange(len(customers.ids), dtype=np.int32)
        columns = zip(_serial(len(sites.ids)), data.content.columns(sites), strict=True)
        keys = np.array([_pairs_key(site, everyone, values) for site, values in columns])
        parts["values"] = _digest(keys.sum(keepdims=True))
    else:
        assert isinstance(data.content, City)  # forests are for the paper's model
        parts |= _city_parts(data.content, centre)
        parts["customers"] += _sketch(_serial(len(customers.ids)), np.nan_to_num(data.content.stay))
        defaults = asdict(Settings())
        for name, value in asdict(data.settings).items():
            if value != defaults[name] and not name.startswith("off_road"):  # only goals use them
                parts[f"`{name}`"] = _setting_text(value)
    if category:
        mean, deviation = category.stay_mean or 0, category.stay_sd
        parts["the category"] = (
            f"{name_key(category.name)} (capacity {category.capacity}, "
            f"stay {mean:.12g} ± {deviation:.12g})"
        )
        # With `hours`, the capacity above stands for the bays.
        stated = () if category.hours and category.bays else ("bays", "hours")
        for name in ("min_bays", "max_bays", "open", *stated):
            if (value := getattr(category, name)) is not None:
                parts[f"`{name}`"] = _setting_text(value)
        day = data.content.trips.day if isinstance(data.content, City) else np.empty(0, np.int32)
        if day.any() and bays_of(sites, category).has_limits:
            parts["dates"] = _digest(day)
    if query.serve_all:
        parts["`serve_all`"] = "true"
    if excluded := sorted(set(query.exclude)):
        parts["`exclude`"] = json.dumps(excluded[:_SHOWN_EXCLUSIONS], ensure_ascii=False)
        if (more := len(excluded) - _SHOWN_EXCLUSIONS) > 0:
            parts["`exclude`"] += f" and {more} more (digest {_digest(_text(excluded))})"
    for key in AREA_KEYS:
        if areas := getattr(query, key):
            parts[f"`{key}`"] = f"the polygons {', '.join(sorted(it.digest for it in areas))}"
    for name, value in query.given().items():
        if name not in (*_KEYS_SET_APART, "by"):
            parts[f"`{name}`"] = _setting_text(value)
    return parts


def differences(saved: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    """A phrase for each part in which two fingerprints differ."""
    phrases = []
    for name in {**saved, **current}:
        was, now = saved.get(name, "not set"), current.get(name, "not set")
        if name in _TABLES and not _agree(was, now):
            phrases.append(f"the {name} differ")
        elif name not in _TABLES and was != now:
            phrases.append(f"{name} was {was} and is now {now}")
    return phrases


def _agree(saved: str, current: str) -> bool:
    (was, *old), (now, *new) = saved.split(_APPROXIMATELY), current.split(_APPROXIMATELY)
    if was != now or len(old) != len(new):
        return False
    return all(abs(float(a) - float(b)) <= _TOLERANCE for a, b in zip(old, new, strict=True))


def _pairs_key(site: Keys, customer: Indices, value: Floats) -> np.uint64:
    return np.uint64(_scramble(_scramble(site + customer.astype(np.uint64)) + _bits(value)).sum())


def _city_parts(city: City, centre: Floats) -> dict[str, str]:
    node_key = _node_keys(city)
    if city.access_only is not None:
        node_key = node_key + city.access_only
    start, head, length = city.network.forward
    road_key = _scramble(np.repeat(_scramble(node_key), np.diff(start)) + node_key[head])
    customer_key = _serial(len(city.stay))
    friend_sums = _row_sums(city.friends.start, city.friends.friend, customer_key)
    category_key = _name_keys(city.category_keys)
    checkins, facilities = city.checkins, city.facilities
    checkin_key = _scramble(customer_key[checkins.customer] + category_key[checkins.category])
    kind = _scramble(_scramble(category_key[facilities.category]) + _name_keys(facilities.brand))
    x, y = (facilities.xy - centre).T
    return {
        "roads": _digest(road_key.sum(keepdims=True)) + _sketch(road_key, length),
        "trips": _trips_part(city.trips, node_key),
        "friends": _digest(friend_sums),
        "check-ins": _digest() + _sketch(checkin_key, checkins.total),
        # Facilities of one kind share a weight, so plain sums would miss two opposite moves.
        "facilities": _digest(kind.sum(keepdims=True))
        + "".join(_sketch(kind, numbers) for numbers in (x, y, 100 * np.sin((x + 2 * y) / 100))),
    }


def _trips_part(trips: Trips, node_key: Keys) -> str:
    trip_key = _serial(len(trips.customer))
    part = _digest(trips.start, trips.customer, _row_sums(trips.start, trips.node, node_key))
    # In seconds and metres an hour, so that the least real change is well above the tolerance.
    part += _sketch(trip_key, 60 * trips.depart) + _sketch(trip_key, 60 * trips.speed)
    if len(trips.elapsed):
        part += _sketch(trip_key, 60 * np.add.reduceat(trips.elapsed, trips.start[:-1]))
    if len(trips.window):
        part += _sketch(trip_key, 60 * trips.window)
    return part


def _node_keys(city: City) -> Keys:
    """A key for each node that its number plays no part in: from the sites and trips around it."""
    forward, backward = city.network
    key = np.zeros(len(forward.start) - 1, np.uint64)
    np.add.at(key, city.site_node, _serial(len(city.site_node)))
    first_nodes = city.trips.node[city.trips.start[:-1]]
    np.add.at(key, first_nodes, _scramble(_serial(len(first_nodes))))
    for _ in range(_NODE_KEY_RADIUS):
        ahead = _row_sums(forward.start, forward.head, key)
        behind = _row_sums(backward.start, backward.head, key)
        key = _scramble(_scramble(_scramble(key) + ahead) + behind)
    return key


def _row_sums(start: Counts, member: Indices, key: Keys) -> Keys:
    """For each row of a list of lists, the wrapping sum of its members' keys."""
    sums = np.zeros(len(start) - 1, np.uint64)
    for rows in spans(len(sums), _ROWS_A_CHUNK):
        edges = start[rows.start : rows.stop + 1]
        running = np.zeros(edges[-1] - edges[0] + 1, np.uint64)
        np.cumsum(key.take(member[edges[0] : edges[-1]]), out=running[1:])
        sums[rows] = np.diff(running[edges - edges[0]])
    return sums


def _scramble(keys: Keys) -> Keys:
    """One step of SplitMix64."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def _serial(count: int) -> Keys:
    return _scramble(np.arange(count, dtype=np.uint64))


def _name_keys(names: Iterable[str]) -> Keys:
    return np.array([int(_digest(_text([name_key(name)])), 16) for name in names], np.uint64)


def _sketch(keys: Keys, numbers: Floats) -> str:
    """The sum of `numbers`, each with a weight between 1 and 2 and a sign that its key picks."""
    weight = (1 + (keys >> np.uint64(44)) / 2.0**20) * np.where(keys & np.uint64(1), -1, 1)
    return f"{_APPROXIMATELY}{np.sum(weight * numbers):.6f}"


def _digest(*parts: bytes | NDArray[np.integer]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else part.astype("<u8").tobytes()
        digest.update(len(content).to_bytes(8, "little") + content)
    return digest.hexdigest()[:16]


def _text(names: Iterable[str]) -> bytes:
    return json.dumps(list(names)).encode()


def _bits(numbers: Floats) -> Keys:
    """For numbers that are given and not computed, and so count to the last bit."""
    return (numbers + 0.0).view(np.uint64)  # adding zero makes -0.0 into 0.0


def _setting_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{k}: {_setting_text(v)}" for k, v in sorted(value.items())) + "}"
    if isinstance(value, tuple | list):
        return "[" + ", ".join(map(_setting_text, value)) + "]"
    return f"{value:.12g}" if isinstance(value, float) else str(value)
