"""GPS traces: the time for those of Chicago, and the accuracy on known routes."""

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import percent, seconds, table, verdict, within

_IMPORT_SECONDS = 60
_RECOVERED = 0.95
_LOGS = ((10, 5), (20, 5), (10, 30), (30, 15), (10, 60))  # noise in metres, and seconds apart


def match_traces(bench: Bench) -> str:
    folder = str(inputs.data_file(bench, "chicago-gps"))
    run = bench.run("chicago import", US, "importing.chicago", 300, folder=folder)
    real = [
        f"{run.get('traces_matched', '-')} of {run.get('traces', '-')}",
        *(percent(run.get("share_matched")), seconds(run, "import_seconds")),
        *(seconds(run, "solve_seconds"), percent(run.get("gap")), f"{_IMPORT_SECONDS} s"),
        verdict(within(run, import_seconds=_IMPORT_SECONDS), run),
    ]
    known = []
    for noise, every in _LOGS[: 1 if bench.quick else None]:
        case = f"known routes {noise} m {every} s"
        run = bench.run(case, US, "importing.known_routes", 120, noise=noise, every=every)
        known.append(
            [
                *(f"{noise} m", f"{every} s", percent(run.get("recovered"))),
                *(percent(run.get("correct")), f"{_RECOVERED:.0%}"),
                verdict(run.get("recovered", 0) >= _RECOVERED, run),
            ]
        )
    header = ["Chicago's traces", "Points matched", "Import", "Solving", "Proved gap", "Target", ""]
    accuracy = ["Noise", "A point every", "Length recovered", "Found length that is true", "Target"]
    return table(header, [real]) + "\n\n" + table([*accuracy, ""], known)
