"""Instances with bays, and mitlp-opt's runs on them."""

from pathlib import Path

import numpy as np
from pyarrow import csv

import mitlp_opt as mo
from benchmarks.jobs.new_york import busy_nodes, write_instance
from mitlp_opt.core.jit import watch_compiler

_FIGURES = ("before", "objective", "bound", "gap", "status", "served", "first_come", "added_bays")


def taxi(log, data, target, trips, candidates, seed, bays, hours=None, chargers=False):
    """A seeded sample of the taxi trips, of those that depart within `hours` if that is given."""
    folder = Path(data) / "new-york"
    table = csv.read_csv(folder / "taxi_trips.csv.gz")
    hour = np.array([time.hour for time in table["depart"].to_pylist()])
    rows = np.flatnonzero((hour >= hours[0]) & (hour < hours[1])) if hours else np.arange(len(hour))
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:trips])
    tables = {"trips": table.take(rows), "sites": busy_nodes(folder, candidates, seed)}
    if chargers:
        tables["facilities"] = str(folder / "chargers.csv")
    categories = {"VCS": {"stay_mean": 60, "stay_sd": 15, **bays}}
    write_instance(folder, target, tables, categories=categories, query={"category": "VCS"})


def chargers(log, data, target, sites, seed):
    """The recipe's question: 40 sites with 300 bays, beside New York's stations."""
    folder = Path(data) / "new-york"
    files = {"trips": "taxi_trips.csv.gz", "facilities": "chargers.csv", "sites": sites}
    tables = {name: str(folder / file) for name, file in files.items() if file}
    category = {"min_bays": 4, "max_bays": 12, "stay_mean": 60, "stay_sd": 15}
    query = {"category": "VCS", "goal": "coverage", "within": 500, "k": 40, "total_bays": 300}
    keys = {"categories": {"VCS": category}, "query": query, "model": {"stay_seed": seed}}
    write_instance(folder, target, tables, **keys)


def export(log, path, target, query):
    mo.export(path, target, **query)


def solve(log, path, against_mip=False, **options):
    with watch_compiler(lambda: log.note(compiled=True), lambda: None):
        instance = mo.load(path, threads=log.threads)
        started = log.seconds
        result = mo.solve(instance, threads=log.threads, **options)
    log.note(solve_seconds=log.seconds - started)
    log.note(**{key: getattr(result, key) for key in _FIGURES})
    if against_mip:
        plain = mo.solve(instance, method="mip", threads=log.threads, **options)
        log.note(mip_objective=plain.objective, mip_status=plain.status)


def compare(log, path, **options):
    log.note(rows=mo.gap(path, threads=log.threads, **options).to_dict()["rows"])
