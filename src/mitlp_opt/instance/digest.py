"""Digests that tell whether saved work was done on the same instance.

Studies and evaluations store these, so a recipe must keep giving what it gave. A saved forest must
also be recognised on another machine, and so uses the more tolerant `fingerprint`.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.areas import named_files
from mitlp_opt.instance.data import Distances, InstanceData, Sites
from mitlp_opt.instance.groups import own_column
from mitlp_opt.instance.names import MARKET
from mitlp_opt.instance.query import Query, merge_query
from mitlp_opt.instance.schema import TABLE_NAMES
from mitlp_opt.tables.document import read_document
from mitlp_opt.tables.layers import with_companions
from mitlp_opt.tables.read import paths_of
from mitlp_opt.version import RUNS_VERSION

# The fields that these records had when their digests were first stored. Any other field counts
# only where it is set, so that adding one leaves stored work valid.
_FIRST_FIELDS = {
    "Category": "name capacity stay_mean stay_sd bays hours",
    "City": (
        "network xy trips visits site_node stay friends checkins facilities category_keys intake"
    ),
    "Customers": "ids counts",
    "Facilities": "xy category brand",
    "Query": (
        "category k max_k serve_all require exclude only_in avoid budget min_spacing goal within "
        "decay target share existing total_bays days demand_seed"
    ),
    "Settings": (
        "utility_weights social_weights popularity_weights brand_weights smoothing service_reward "
        "speed reach min_detour competition_radius dpln peers detour_scale max_snap stay_seed"
    ),
    "Sites": "ids capacity bonus xy position plane cost",
    "Trips": "start customer depart speed node along leg_start elapsed",
}


def instance_digest(data: InstanceData) -> str:
    """Of all that can change an answer. The name, the notes and the warnings play no part."""
    content: object = data.content
    if isinstance(content, City):
        content = replace(content, intake=None)
    elif isinstance(content, Distances):
        content = _as_columns(content, data.sites)
    sites = replace(data.sites, plane=None)
    parts = [sites, data.customers, content, data.settings, data.categories, data.query]
    if data.existing is not None:
        parts.append(replace(data.existing, sites=replace(data.existing.sites, plane=None)))
    if sites.bays or (data.existing and data.existing.sites.bays):
        parts.append({key: it.has_built_in_capacity for key, it in data.categories.items()})
    if columns := columns_digest(data, {*MARKET, *named_columns(vars(data.query))}):
        parts.append(columns)
    return digest(*parts)


def named_columns(query: Mapping[str, Any]) -> set[str]:
    """Those of the user's own that these keys of a query read."""
    asked = merge_query(Query(), **{key: query.get(key) for key in ("quota", "by", "own")})
    headers = [asked.by, asked.own and "brand", *(column for column, _, _ in asked.quota)]
    return set(filter(None, headers))


def columns_digest(data: InstanceData, headers: Collection[str]) -> str:
    """Of some of the user's own columns, in any table. It is "" if no table has one."""
    tables = data.sites, data.existing and data.existing.sites, data.customers
    found = [
        (number, header, ascii(cells.to_pylist()))
        for number, table in enumerate(tables)
        for header in sorted(headers)
        if table and (cells := own_column(table.others, header)) is not None
    ]
    return digest(*found) if found else ""


def _as_columns(distances: Distances, sites: Sites) -> Iterator[bytes]:
    """The chunks of the whole table as `Columns`, which is what stored digests were made from."""
    everyone = np.arange(len(distances.homes), dtype=np.int32)
    edges = len(everyone) * np.arange(len(sites.ids) + 1)
    shape = f"[({edges[-1]},)".encode()
    yield from (b"(4", *_chunks(edges[:-1]), *_chunks(edges[1:]), shape)
    yield from [everyone.tobytes()] * len(sites.ids)
    yield shape
    yield from (values.tobytes() for values in distances.columns(sites))


def file_digest(file: Path) -> str:
    """Of the bytes of an instance's file and tables, for a caller that may not need to load it."""
    document = read_document(file) if file.suffix.lower() == ".json" else {}
    paths = [path for table in TABLE_NAMES for path in table_paths(file, document.get(table))]
    paths = [it for path in paths for it in with_companions(path)]
    paths += named_files(document.get("query"), file.parent)
    whole = hashlib.sha256()
    for path in (file, *paths):
        path = path.expanduser()
        inside = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else None
        try:
            for part in [path] if inside is None else inside:
                if inside is not None:  # in a partitioned table, folder names hold values
                    whole.update(ascii(part.relative_to(path).as_posix()).encode())
                with part.open("rb") as content:
                    whole.update(hashlib.file_digest(content, "sha256").digest())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    return whole.hexdigest()


def table_paths(file: Path, table: object) -> list[Path]:
    """The files or folders that an entry of an instance's `file` names."""
    return [file.parent / str(path).replace("\\", "/") for path in paths_of(table)]


def digest(*parts: object) -> str:
    """Of `RUNS_VERSION` and of records, mappings, tuples, arrays and plain values."""
    whole = hashlib.sha256(RUNS_VERSION.encode())
    for chunk in _chunks(parts):
        whole.update(chunk)
    return whole.hexdigest()


def _chunks(part: object) -> Iterator[bytes]:
    if is_dataclass(part):
        part = _counted_fields(part, {it.name: it.default for it in fields(part) if it.compare})
    elif names := getattr(part, "_fields", None):
        part = _counted_fields(part, dict.fromkeys(names) | getattr(part, "_field_defaults", {}))
    if isinstance(part, Mapping):
        part = tuple(sorted(part.items()))
    if isinstance(part, tuple):
        yield f"({len(part)}".encode()
        for each in part:
            yield from _chunks(each)
    elif isinstance(part, Iterator):
        yield from part
    elif isinstance(part, np.ndarray):
        yield f"[{part.shape}".encode()
        yield ascii(part.tolist()).encode() if part.dtype == object else part.tobytes()
    else:
        yield f"{part!a},".encode()


def _counted_fields(record: object, defaults: Mapping[str, Any]) -> tuple[object, ...]:
    values = {name: getattr(record, name) for name in defaults}
    first = _FIRST_FIELDS.get(type(record).__name__, " ".join(values)).split()
    later = [it for it in values.items() if it[0] not in first and _is_set(it[1], defaults[it[0]])]
    return *(values[name] for name in first), *later


def _is_set(value: object, default: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.size > 0
    return value is not None and value != default
