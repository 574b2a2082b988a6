"""Real trips on the roads of New York, with every node a candidate."""

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import (
    disagree,
    exactly,
    figure,
    memory,
    percent,
    seconds,
    table,
    verdict,
    within,
)
from benchmarks.worker import relative_gap

_TARGETS = {"foursquare": (20, 2), "taxi": (60, 4)}  # seconds of solving, and gigabytes
_SWITCHES = {"pick": "best", "assign": "exact"}


def solve_and_compare(bench: Bench) -> str:
    solved, compared = [], []
    for name, (limit, gigabytes) in list(_TARGETS.items())[: 1 if bench.quick else None]:
        path = str(inputs.data_file(bench, f"new-york/{name}.json"))
        run = bench.run(
            f"{name} solve", US, "ours.solve", 180, path=path, time_limit=limit, gap=1e-3
        )
        is_met = within(run, solve_seconds=limit, gigabytes=gigabytes, gap=1e-3)
        solved.append(
            [
                *(name, seconds(run, "load_seconds"), seconds(run, "solve_seconds")),
                *(percent(run.get("gap")), memory(run), f"0.1% in {limit} s, {gigabytes} GB"),
                verdict(is_met, run),
            ]
        )
        if bench.quick:
            name, path = "small", inputs.city(bench, "small")
        gaps = bench.run(f"{name} gap", US, "ours.gap", 600, path=path, time_limit=limit)
        rows = gaps.get("rows", [])
        rows = [*rows, *_switched_forest(bench, name, path, rows)]
        disagree(bench, name, rows if bench.quick else [run, *rows])
        compared += [
            [
                *(name, row["k"], f"`{row['method']}`", exactly(row["objective"])),
                *(figure(row["served"]), percent(row["gap"]), figure(row["seconds"], "s")),
            ]
            for row in rows
        ] or [[name, *["-"] * 5, seconds(gaps)]]
    header = ["Instance", "Loading", "Solving", "Proved gap", "Memory", "Target", ""]
    methods = ["Instance", "k", "Method", "Objective", "Served", "Gap to the bound", "Time"]
    return table(header, solved) + "\n\n" + table(methods, compared)


def _switched_forest(bench: Bench, name: str, path: str, others: list[dict]) -> list[dict]:
    """The forest with a better query and assignment, against the same bound as the `others`."""
    run = bench.run(
        f"{name} switched forest",
        US,
        "ours.heuristic",
        180,
        path=path,
        method="forest",
        **_SWITCHES,
    )
    if not others or run.get("objective") is None:
        return []
    flags = " ".join(f"--{switch} {choice}" for switch, choice in _SWITCHES.items())
    bound = others[0]["bound"]
    gap = None if bound is None else relative_gap(run["objective"], bound)
    row = {"k": others[0]["k"], "method": f"forest {flags}", "seconds": run["solve_seconds"]}
    return [run | row | {"gap": gap}]


def spaced(bench: Bench) -> str:
    name, rows = "small" if bench.quick else "taxi", []
    if bench.quick:
        path = inputs.city(bench, name)
    else:
        path = str(inputs.data_file(bench, "new-york/taxi.json"))
    for gap in (1e-2,) if bench.quick else (1e-2, 1e-3):
        options = {"required": 1 if bench.quick else 10, "min_spacing": 400, "gap": gap}
        run = bench.run(
            f"{name} spaced {gap}",
            US,
            "ours.solve_spaced",
            240,
            path=path,
            time_limit=120,
            **options,
        )
        met = verdict(within(run, solve_seconds=120, gap=1e-2), run)
        rows.append(
            [
                name,
                percent(gap),
                seconds(run, "solve_seconds"),
                percent(run.get("gap")),
                memory(run),
                met,
            ]
        )
    return table(["Instance", "Asked for", "Solving", "Proved gap", "Memory", "1% in 120 s"], rows)
