"""Seeded synthetic cities."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Counts, Indices
from mitlp_opt.core.checks import check_seed
from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import require_memory
from mitlp_opt.instance.instance import Instance
from mitlp_opt.sources.generator import people
from mitlp_opt.sources.generator.people import route_commutes
from mitlp_opt.sources.generator.presets import (
    CATEGORIES,
    PRESETS,
    Preset,
    resolve_preset,
)
from mitlp_opt.sources.generator.streets import StreetGrid, make_streets
from mitlp_opt.tables.folder import FolderKind

SIGNATURE = "Synthetic city from the mitlp-opt generator"
_TABLES = ("nodes", "roads", "sites", "trips", "friends", "checkins", "facilities")
_FOLDER = FolderKind("a generated city", SIGNATURE, _TABLES)

check_folder = _FOLDER.check
write_folder = _FOLDER.write


_BRAND_SHARES = {"Alder": 0.4, "Birch": 0.25, "Cedar": 0.15, "Damson": 0.1, "Elm": 0.1}


@dataclass(frozen=True)
class GeneratedCity:
    """`header` is the instance file without its tables."""

    preset: Preset
    header: Mapping[str, Any]
    tables: Mapping[str, pa.Table]

    def write(self, directory: str | Path) -> Path:
        """Write Parquet tables and an instance file, and return the path of that file."""
        return write_folder(Path(directory).expanduser(), self.header, self.tables)

    def instance(self) -> Instance:
        frames = {name: table.to_pandas() for name, table in self.tables.items()}
        options = {key: value for key, value in self.header.items() if key != "format"}
        return Instance(**frames, **options)


def generate_city(
    preset: str = "small",
    *,
    seed: int = 0,
    progress: Callable[[Progress], None] | None = None,
    **overrides: Any,
) -> GeneratedCity:
    """The city of a preset. `overrides` are fields of `Preset`."""
    size = resolve_preset(preset, overrides)
    seed = check_seed(seed)
    _require_room(size)
    # A stream for each part, so that changing the sites, say, leaves the rest of the city alone.
    for_streets, for_commutes, for_friends, for_checkins, for_rivals, for_sites = (
        np.random.default_rng(seed).spawn(6)
    )
    with Control(progress=progress) as control:
        control.report("laying out streets")
        streets = make_streets(size, for_streets)
        commutes = people.make_commutes(size, streets, for_commutes)
        control.report("making friendships")
        a, b = people.make_friendships(size.friendships, streets.xy[commutes.home], for_friends)
        customer, category = people.make_checkins(size, for_checkins)
        tables = {
            "nodes": {"id": _ids(size.nodes), "x": streets.xy[:, 0], "y": streets.xy[:, 1]},
            "roads": {
                "from": streets.tail,
                "to": streets.head,
                "length": streets.length,
                "oneway": streets.oneway,
            },
            "sites": _sites(size, for_sites),
            "trips": _trips(streets, commutes, control),
            "friends": {"a": a, "b": b},
            "checkins": {
                "customer": customer,
                "category": pa.array(people.CHECKIN_CATEGORIES).take(category),
            },
            "facilities": _rivals(size, streets, for_rivals),
        }
    filled = {name: table for name in tables if len(table := pa.table(tables[name]))}
    return GeneratedCity(size, _header(preset, size, seed), filled)


def _require_room(size: Preset) -> None:
    steps_a_trip = 2 + min(1.5 * size.trip_length / size.spacing, 2 * math.sqrt(size.nodes))
    steps = size.customers * steps_a_trip
    ranks_all_pairs = 8 * size.friendships > math.comb(size.customers, 2)
    needed = (
        1_500 * size.nodes
        + 300 * size.customers
        + 16 * steps
        + (48 * math.comb(size.customers, 2) if ranks_all_pairs else 80 * size.friendships)
        + 40 * size.checkins
        + 100 * sum(size.rivals)
    )
    way_round = "Lower `nodes`, `customers`, `friendships` or `checkins`."
    require_memory(needed, "Generating this city", way_round)
    if steps >= 2**31:
        raise InputError(f"The trips would visit over {2**31:,} nodes in all. {way_round}")


def _header(name: str, size: Preset, seed: int) -> dict[str, Any]:
    changes = "".join(
        f", {field.name} {getattr(size, field.name)}"
        for field in fields(size)
        if getattr(size, field.name) != getattr(PRESETS[name], field.name)
    )
    return {
        "format": 1,
        "name": name,
        "description": f"{SIGNATURE}: preset {name}, seed {seed}{changes}.",
        "synthetic": True,
        "crs": "planar",
        "query": {"category": size.category, "k": size.k},
    }


def _ids(count: int) -> Indices:
    return np.arange(count, dtype=np.int32)


def _sites(size: Preset, rng: np.random.Generator) -> dict[str, Any]:
    """No columns if every node is a candidate with its category's capacity."""
    if size.sites is None and size.capacity is None:
        return {}
    node = np.sort(rng.permutation(_ids(size.nodes))[: size.sites])
    capacity = {} if size.capacity is None else {"capacity": np.full(len(node), size.capacity)}
    return {"id": node, "node": node, **capacity}


def _trips(streets: StreetGrid, commutes: people.Commutes, control: Control) -> dict[str, Any]:
    start, node, length = route_commutes(streets, commutes, control)
    duration = np.clip(np.ceil(length / commutes.speed), 1, people.SECONDS_A_DAY - 1)
    return {
        "customer": _ids(len(length)),
        "depart": _clock(commutes.depart),
        "arrive": _clock(commutes.depart + duration.astype(np.int64)),
        "path": pa.ListArray.from_arrays(pa.array(start, pa.int32()), node),
    }


def _clock(seconds: Counts) -> pa.Array:
    of_day = (seconds % people.SECONDS_A_DAY).astype(np.int32)
    return pa.array(of_day, pa.time32("s")).cast(pa.string())


def _rivals(size: Preset, streets: StreetGrid, rng: np.random.Generator) -> dict[str, Any]:
    count = sum(size.rivals)
    node = rng.choice(size.nodes, count, p=streets.activity)
    xy = (streets.xy[node] + rng.normal(0, size.spacing / 6, (count, 2))).round(1)
    brand = rng.choice(len(_BRAND_SHARES), count, p=list(_BRAND_SHARES.values()))
    return {
        "id": _ids(count),
        "x": xy[:, 0],
        "y": xy[:, 1],
        "category": pa.array(CATEGORIES).take(np.repeat(_ids(len(CATEGORIES)), size.rivals)),
        "brand": pa.array(list(_BRAND_SHARES)).take(brand),
    }
