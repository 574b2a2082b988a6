"""Twenty resamples of a sample of the taxi trips."""

from benchmarks.bench import US, Bench
from benchmarks.cells import memory, percent, seconds, table, verdict, within
from benchmarks.suites.bays import taxi_sample

_TARGET = 120  # seconds
_SEED = 7  # of the trips and the candidates; it played no part in tuning
_NEAR = {"goal": "coverage", "within": 500}
# With the built-in capacity of 50, nearly any 40 sites are full, and so equally good.
_CASES = {
    "paper, capacity 200": ({"capacity": 200}, {}),
    "coverage within 500 m": ({"capacity": 8000}, _NEAR),
    "coverage within 500 m, 2 bays": ({"bays": 2}, _NEAR),
}


def resamples(bench: Bench) -> str:
    trips, candidates, k, samples = (500, 100, 5, 4) if bench.quick else (8000, 2000, 40, 20)
    rows = []
    for case, (limits, query) in _CASES.items():
        path = taxi_sample(bench, trips, candidates, _SEED, limits)
        options = {"path": path, "k": k, "samples": samples, **query}
        run = bench.run(case, US, "stability.resample", 3 * _TARGET, **options)
        firm = f"{run['firm']} of {run['sites']}" if "firm" in run else ""
        shares = (run.get(it) for it in ("mean_share_lost", "mean_share_lost_at_most", "gap"))
        is_met = within(run, seconds=_TARGET) and run.get("solved") == samples
        rows.append(
            [case, firm, *map(percent, shares), seconds(run), memory(run), verdict(is_met, run)]
        )
    size = f"{samples} resamples of {trips:,} trips, {candidates:,} candidates, k = {k}"
    header = [size, "Firm", "Mean loss", "At most", "Widest gap", "Time", "Memory"]
    return table([*header, f"In {_TARGET} s"], rows)
