"""Instances for the goals on the roads of New York, drawn from the public data by seeded rules."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import mitlp_opt as mo
from mitlp_opt.core.jit import watch_compiler

_JITTER = 0.0005  # degrees, or about 50 m


def taxi(log, data, target, candidates, seed=0):
    """The taxi trips and the chargers, with no capacities or ports.

    A node's chance of being a candidate is in proportion to the trips that pass it, so that the
    candidates compete for the same trips. With None for `candidates`, every node is one.
    """
    folder = Path(data) / "new-york"
    tables = {"trips": str(folder / "taxi_trips.csv.gz")}
    tables["facilities"] = csv.read_csv(folder / "chargers.csv").drop_columns("ports")
    if candidates:
        tables["sites"] = busy_nodes(folder, candidates, seed)
    write_instance(folder, target, tables)


def busy_nodes(folder, many, seed):
    """A `sites` table of distinct nodes, drawn by the number of taxi trips that pass them."""
    data = mo.load(folder / "taxi.json").data
    passing = np.diff(data.content.visits.start)[data.content.site_node]
    chance = passing / passing.sum()
    chosen = np.random.default_rng(seed).choice(data.sites.ids, many, replace=False, p=chance)
    return pa.table({"id": chosen, "node": chosen})


def residents(log, data, target, points, candidates, seed=0):
    folder = Path(data) / "new-york"
    homes, sites = homes_and_nodes(folder, points, candidates, seed)
    write_instance(folder, target, {"points": homes, "sites": sites})


def homes_and_nodes(folder, points, sites, seed):
    """Each point lies beside a node drawn evenly from the whole map, and so do the sites."""
    random = np.random.default_rng(seed)
    nodes = csv.read_csv(folder / "nodes.csv.gz")
    homes = nodes.take(random.integers(0, len(nodes), points))
    position = {
        axis: homes[axis].to_numpy() + random.uniform(-_JITTER, _JITTER, points)
        for axis in ("lon", "lat")
    }
    chosen = nodes["id"].take(random.choice(len(nodes), sites, replace=False))
    ids = [f"p{i}" for i in range(points)]
    return pa.table({"id": ids, **position}), pa.table({"id": chosen, "node": chosen})


def write_instance(folder, target, tables, **keys):
    """The instance file `target`, on the roads in `folder`. A table is a path or an Arrow table."""
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    files = {name: str(folder / f"{name}.csv.gz") for name in ("nodes", "roads")}
    for name, table in tables.items():
        files[name] = table if isinstance(table, str) else f"{name}.parquet"
        if not isinstance(table, str):
            parquet.write_table(table, target.parent / files[name])
    target.write_text(json.dumps({"format": 1, **files, **keys}))


def solve(log, path, **options):
    """The gap is the result's own, which under `coverage` is a share of the gain."""
    with watch_compiler(lambda: log.note(compiled=True), lambda: None):
        result = mo.solve(path, threads=log.threads, **options)
    log.note(**{key: getattr(result, key) for key in ("before", "objective", "bound", "gap")})
