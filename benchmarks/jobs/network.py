"""Networks that exist on the roads of New York, to be assessed, closed or moved."""

from pathlib import Path

import pyarrow as pa
from pyarrow import csv

import mitlp_opt as mo
from benchmarks.jobs.new_york import homes_and_nodes, write_instance
from mitlp_opt.core.jit import watch_compiler


def chargers(log, data, target):
    """The taxi trips, the chargers without their ports, and the listed candidates."""
    folder = Path(data) / "new-york"
    tables = {"trips": str(folder / "taxi_trips.csv.gz"), "sites": str(folder / "candidates.csv")}
    tables["facilities"] = csv.read_csv(folder / "chargers.csv").drop_columns("ports")
    write_instance(folder, target, tables)


def clinics(log, data, target, points, facilities, seed):
    """The points of `new_york.residents`, with facilities in place of its candidates."""
    folder = Path(data) / "new-york"
    homes, nodes = homes_and_nodes(folder, points, facilities, seed)
    kinds = pa.array(["clinic"] * facilities)
    tables = {"points": homes, "facilities": nodes.append_column("category", kinds)}
    write_instance(folder, target, tables)


def solve(log, path, **options):
    with watch_compiler(lambda: log.note(compiled=True), lambda: None):
        result = mo.solve(path, threads=log.threads, **options)
    figures = {key: getattr(result, key) for key in ("before", "objective", "gap", "worse_off")}
    log.note(**figures, losses=int(result.existing["loss"].count()), stay=len(result.existing))
