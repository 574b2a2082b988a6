"""A million points in a hundred districts, with a floor for each."""

from benchmarks.bench import US, Bench
from benchmarks.cells import memory, percent, seconds, table, verdict, within

_SEED = 101  # never used for tuning
_FLOORS, _GAP, _SECONDS, _GIGABYTES = (0.6, 0.7), 0.01, 60, 4
_SECONDS_TO_LOAD = 6


def every_district(bench: Bench) -> str:
    points, candidates = (5000, 500) if bench.quick else (1_000_000, 2000)
    asked = {"points": points, "candidates": candidates, "seed": _SEED, "gap": _GAP}
    asked["time_limit"] = 2 if bench.quick else _SECONDS - _SECONDS_TO_LOAD
    runs = {
        floor: bench.run(f"floor {floor} {points}", US, "floors.solve", 120, floor=floor, **asked)
        for floor in (0, *_FLOORS)
    }
    rows = []
    for floor, run in runs.items():
        binds = runs[0].get("lowest", 1) < floor
        is_met = binds and within(run, gap=_GAP, seconds=_SECONDS, gigabytes=_GIGABYTES)
        figures = [percent(run.get(name)) for name in ("covered", "lowest", "gap")]
        judged = [f"1% in {_SECONDS} s, {_GIGABYTES} GB", verdict(is_met, run, runs[0])]
        label = f"{floor:.0%}" if floor else "none"
        rows.append([label, *figures, seconds(run), memory(run), *(judged if floor else ["", ""])])
    header = ["Floor", "Covered", "Lowest district", "Gap", "Time", "Memory", "Target", ""]
    return table(header, rows)
