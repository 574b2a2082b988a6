"""Today's network at the scale of New York: assessing it, closing and moving."""

from benchmarks.bench import US, Bench
from benchmarks.cells import figure, memory, percent, seconds, table, verdict, within
from benchmarks.suites.city_goals import drawn

_GAP, _SECONDS, _GIGABYTES = 0.02, 30, 2
_LOADING_AND_SCORING = 10  # seconds that a limit on solving leaves for the rest of the process
_SECONDS_TO_ASSESS = 10


def assess_and_change(bench: Bench) -> str:
    points, facilities = (20_000, 50) if bench.quick else (1_000_000, 500)
    rows = []

    def add(case: str, run: dict, is_met: bool, target: str) -> None:
        figures = (figure(run.get(key)) for key in ("before", "objective"))
        cells = percent(run.get("gap")), seconds(run), memory(run), target, verdict(is_met, run)
        rows.append([case, *figures, *cells])

    options = {"goal": "coverage", "within": 500, "gap": _GAP}
    options["time_limit"] = _SECONDS - _LOADING_AND_SCORING
    for key, count in (("close", 800), ("move", 40))[: 1 if bench.quick else None]:
        case, path = f"chargers, {key} {count}", drawn(bench, "network.chargers")
        run = bench.run(
            case, US, "network.solve", 2 * _SECONDS, path=path, **options, **{key: count}
        )
        is_met = within(run, seconds=_SECONDS, gigabytes=_GIGABYTES, gap=_GAP)
        add(case, run, is_met, f"{percent(_GAP)} in {_SECONDS} s, {_GIGABYTES} GB")
    path = drawn(bench, "network.clinics", points=points, facilities=facilities, seed=7)
    for label, goal in (
        ("coverage within 5,000 m", {"goal": "coverage", "within": 5000}),
        ("median", {"goal": "median"}),
    ):
        case = f"assess {points:,} points, {facilities} facilities, {label}"
        run = bench.run(case, US, "network.solve", 120, path=path, k=0, **goal)
        is_met = within(run, seconds=_SECONDS_TO_ASSESS) and run.get("losses") == facilities
        add(case, run, is_met, f"every loss in {_SECONDS_TO_ASSESS} s")
    header = ["Case", "Before", "Objective", "Proved gap", "Time", "Memory", "Target", ""]
    return table(header, rows)
