"""Prepared cities, and changed copies against fresh loads."""

import sys
import time
from pathlib import Path

from benchmarks.jobs.variants import save, with_full_paths

_NUDGE = 40  # metres


def command(log, path, category, k):
    """`mitlp-opt solve`, in this process, so that the end of loading can be noted."""
    from mitlp_opt.cli.main import program
    from mitlp_opt.cli.session import Session

    load, deliver = Session.load, Session.deliver_plan

    def timed_load(session, file):
        instance = load(session, file)
        log.note(load_seconds=log.seconds)
        return instance

    def noted_delivery(session, result):
        log.trace(result.objective, result.bound)
        return deliver(session, result)

    Session.load, Session.deliver_plan = timed_load, noted_delivery
    sys.argv[1:] = ["solve", path, "--category", category, f"-k{k}", f"--threads={log.threads}"]
    if status := program():
        raise RuntimeError(f"the command ended with status {status}")


def write_changes(log, path, folder, candidates, seed=0):
    """The city with listed candidates, then with one of them moved, and with 1% more trips.

    Candidates lie beside nodes that are drawn by the trips that pass them, so they split roads.
    The added trips are those of a random 1% of the rows, made by new customers.
    """
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv, parquet

    import mitlp_opt as mo

    folder, document, random = Path(folder), with_full_paths(path), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    data = mo.load(path, threads=log.threads).data
    passing = np.diff(data.content.visits.start)
    nodes = random.choice(len(passing), candidates + 1, replace=False, p=passing / passing.sum())
    xy = data.content.xy[nodes] + random.uniform(-_NUDGE, _NUDGE, (len(nodes), 2))
    given, ids = data.sites.plane.as_given(xy), [f"s{i}" for i in range(candidates)]
    for name, rows in (("sites", given[:-1]), ("moved", np.vstack([given[-1], given[1:-1]]))):
        table = pa.table({"id": ids, **dict(zip(data.sites.position, rows.T.copy(), strict=True))})
        parquet.write_table(table, folder / f"{name}.parquet")

    is_parquet = document["trips"].endswith(".parquet")
    as_text = csv.ConvertOptions(column_types={"depart": pa.string()})
    trips = document["trips"]
    table = parquet.read_table(trips) if is_parquet else csv.read_csv(trips, None, None, as_text)
    more = table.take(random.choice(len(table), len(table) // 100, replace=False))
    names = pa.array([f"new{i}" for i in range(len(more))])
    more = more.set_column(more.column_names.index("customer"), "customer", names)
    parquet.write_table(more, folder / "more.parquet")
    document["sites"] = "sites.parquet"
    save(folder / "first.json", document)
    save(folder / "moved.json", document | {"sites": "moved.parquet"})
    save(folder / "more.json", document | {"trips": [trips, "more.parquet"]})


def fresh(log, path, **options):
    """A small city goes first, so that the libraries and the kernels are loaded, as for a copy."""
    import pyproj  # noqa: F401

    import mitlp_opt as mo

    mo.solve(mo.generate("small").instance(), method="local-search")
    _time(log, "", lambda: mo.load(path, threads=log.threads), mo.solve, options)


def changed(log, folder, **options):
    """Each change is to the first city, and starts from its plan."""
    import mitlp_opt as mo

    folder, threads = Path(folder), log.threads
    city = mo.load(folder / "first.json", threads=threads)
    options["start"] = mo.solve(city, threads=threads, **options)
    for name, change in (("moved", city.with_sites), ("more", city.with_trips)):
        table = folder / f"{name}.parquet"
        _time(log, f"{name}_", lambda c=change, t=table: c(t, threads=threads), mo.solve, options)


def _time(log, prefix, make, solve, options):
    """The middle of three runs. The first may pay several times over for memory that is new."""
    from mitlp_opt.core.jit import watch_compiler

    def run():
        began = time.perf_counter()
        instance = make()
        made = time.perf_counter()
        result = solve(instance, threads=log.threads, **options)
        facts = {"making": made - began, "both": time.perf_counter() - began}
        return facts | {"objective": result.objective, "bound": result.bound}

    with watch_compiler(lambda: log.note(compiled=True), lambda: None):
        runs = [run() for _ in range(3)]
    facts = sorted(runs, key=lambda it: it["both"])[1] | {"first": runs[0]["both"]}
    log.note(**{prefix + name: value for name, value in facts.items()})
