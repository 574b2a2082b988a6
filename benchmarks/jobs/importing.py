"""Importing GPS traces: real ones for time, and made-up ones of known routes for accuracy."""

import json
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import mitlp_opt as mo

_SPEED = 10.0  # metres a second


def chicago(log, folder):
    """The whole command, as a user runs it, and then a plan for what it wrote."""
    roads, nodes, traces = (f"{folder}/{name}.csv.gz" for name in ("roads", "nodes", "traces"))
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "mitlp_opt", "import", roads, "--nodes", nodes]
        command += ["--traces", traces, "--crs", "EPSG:32616", "--timezone", "America/Chicago"]
        command += ["--plain-times", "utc"]
        command += ["--threads", str(log.threads), "--out", out, "--json"]
        started = time.perf_counter()
        account = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        log.note(import_seconds=time.perf_counter() - started)
        log.note(share_matched=account["share_matched"], **account["counts"])
        result = mo.solve(Path(out) / "instance.json", k=5, category="VCS", threads=log.threads)
    log.note(solve_seconds=result.seconds, gap=result.gap)


def known_routes(log, noise, every):
    recovered, correct = recovery(mo.generate("small", seed=1), noise, every)
    log.note(recovered=recovered, correct=correct)


def recovery(city, noise, every, seed=0):
    """The share of the true routes' length that is found, and the share of what is found that is
    true. Each trip of a generated city is logged `every` seconds, `noise` metres out on each axis.
    """
    nodes, roads = (city.tables[name].to_pandas() for name in ("nodes", "roads"))
    xy, routes = nodes[["x", "y"]].to_numpy(), city.tables["trips"]["path"].to_pylist()
    rng, logs = np.random.default_rng(seed), []
    for customer, route in enumerate(routes):
        passed = np.append(0, np.cumsum(np.hypot(*np.diff(xy[route], axis=0).T))) / _SPEED
        seconds = np.append(np.arange(0, passed[-1], every), passed[-1])
        x, y = (rng.normal(np.interp(seconds, passed, axis), noise) for axis in xy[route].T)
        time = pd.Timestamp("2024-03-05 08:00") + pd.to_timedelta(seconds, "s")
        logs.append(pd.DataFrame({"customer": customer, "time": time, "x": x, "y": y}))
    imported = mo.import_city(
        roads, nodes=nodes, traces=pd.concat(logs), crs="planar", gps_error=max(10, noise)
    )
    true = {(customer, *arc) for customer, route in enumerate(routes) for arc in pairwise(route)}
    found = {
        (int(trip["customer"]), tail, head)
        for trip in imported.tables["trips"].select(["customer", "path"]).to_pylist()
        for tail, head in pairwise(trip["path"])
    }

    def length(steps):
        _, tail, head = np.array(list(steps)).T
        return float(np.hypot(*(xy[tail] - xy[head]).T).sum())

    return length(true & found) / length(true), length(true & found) / length(found)
