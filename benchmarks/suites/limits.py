"""How soon the command answers, and how well a time limit holds."""

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import figure, finished, percent, seconds, table, verdict, within
from benchmarks.process import ROOT


def startup(bench: Bench) -> str:
    path = str(ROOT / "instances" / "fig1.json")
    rows = []
    for case, limit in (("first run", 30), ("compiled", 2))[bench.quick :]:
        run = bench.run(
            *(f"fig1 {case}", US, "command.solve", 180), path=path, is_first=case == "first run"
        )
        met = verdict(within(run, command_seconds=limit), run)
        rows.append([case, seconds(run, "command_seconds"), f"{limit} s", met])
    return table(["`mitlp-opt solve instances/fig1.json`", "Time", "Target", ""], rows)


def time_limit(bench: Bench) -> str:
    rows = []
    for name, method, limit, arguments in _limited_cases(bench):
        run = bench.run(
            *(f"{name} {method} limit={limit}", US, "ours.solve", limit + 120),
            method=method,
            time_limit=limit,
            **arguments,
        )
        allowed = limit + max(2, 0.1 * limit)
        over = max(0, run["solve_seconds"] - limit) if finished(run) else None
        rows.append(
            [
                *(name, f"`{method}`", f"{limit} s", seconds(run, "solve_seconds")),
                *(figure(over, "s"), run.get("status", "-"), percent(run.get("gap"))),
                verdict(within(run, solve_seconds=allowed), run),
            ]
        )
    header = ["Case", "Method", "Limit", "Solving", "Over by", "Status", "Proved gap"]
    return table([*header, "Within 10% or 2 s"], rows)


def _limited_cases(bench: Bench) -> list[tuple[str, str, float, dict]]:
    def city(preset: str, method: str, limit: float):
        return f"{preset} (synthetic)", method, limit, {"path": inputs.city(bench, preset)}

    def published(file: str, limit: float, **settings):
        name = " ".join([file.split("/")[-1], *(f"{key}={it}" for key, it in settings.items())])
        path = lambda: str(inputs.data_file(bench, file))  # noqa: E731
        return name, "exact", limit, {"path": path, **settings}

    cases = [city("crowded", "exact", 1), city("crowded", "mip", 3)]
    if bench.quick:
        return cases
    return [
        *cases,
        published("orlib/cap/capc.txt", 3, capacity=5000),
        published("tsplib/rl5934.tsp", 5, k=200),
        city("beijing", "exact", 1),
        city("beijing-crowded", "exact", 3),
        city("beijing-crowded", "exact", 20),
        city("beijing-crowded", "local-search", 5),
    ]
