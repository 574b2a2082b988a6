"""Today's code beside an earlier release, on the same inputs in the same run."""

import math
from statistics import geometric_mean

from benchmarks.bench import US, Bench, PreparationFailed
from benchmarks.cells import disagree, figure, finished, percent, seconds, table, verdict
from benchmarks.inputs import data_file
from benchmarks.jobs.shapes import FAMILIES
from benchmarks.process import baseline
from benchmarks.suites.bays import NEAR, taxi_sample
from benchmarks.suites.city_goals import taxi

RELEASE = "release"
_SEEDS = list(
    range(201, 213)
)  # never used for tuning; branching is too much a matter of luck for fewer
_NOISE, _LEAST_SECONDS = 1.1, 0.05  # two runs of the same code differ by about so much


def side_by_side(bench: Bench) -> str:
    if (checkout := baseline()) is None and not bench.offline:
        raise PreparationFailed("set MITLP_BASELINE to a checkout of the release")

    def both(case: str, job: str, cap: float, **arguments) -> list[dict]:
        return [
            bench.run(f"beside the release, {case}", solver, job, cap, checkout=root, **arguments)
            for solver, root in ((RELEASE, checkout), (US, None))
        ]

    return f"{_shapes(bench, both)}\n\n{_cities(bench, both)}"


def _is_no_slower(old: float, new: float) -> bool:
    return new <= _NOISE * old + _LEAST_SECONDS


def _shapes(bench: Bench, both) -> str:
    rows, ratios = [], []
    for family in list(FAMILIES)[: 2 if bench.quick else None]:
        arguments = {"solver_name": US, "family": family, "seeds": _SEEDS, "time_limit": 20}
        runs = both(family, "shapes.solve_seeds", 200, **arguments)
        if not all(map(finished, runs)):
            continue
        pairs = list(zip(*(run["answers"] for run in runs), strict=True))
        are_same = not any(disagree(bench, family, pair) for pair in pairs) and all(
            math.isclose(old["objective"], new["objective"], rel_tol=2e-6) for old, new in pairs
        )
        old, new = (sum(it["seconds"] for it in run["answers"]) for run in runs)
        ratios.append(new / old)
        times = figure(old, "s"), figure(new, "s"), figure(new / old)
        rows.append([family, *times, verdict(are_same and _is_no_slower(old, new), *runs)])
    header = ["Family, twelve seeds", "Release", "Today", "Ratio", "Same optima, no slower"]
    mean = figure(geometric_mean(ratios) if ratios else None)
    return f"{table(header, rows)}\n\nThe geometric mean of the ratios is {mean}."


def _cities(bench: Bench, both) -> str:
    def new_york(name: str):
        return lambda: str(data_file(bench, f"new-york/{name}.json"))

    few, many = (
        taxi_sample(bench, 600, 60, 11, {"bays": 2}),
        taxi_sample(bench, 8000, 2000, 11, {"bays": 8}),
    )
    covering = {"goal": "coverage", "within": 500, "k": 40, "existing": False}
    cases = {
        "Bays, 600 trips and 60 sites": (few, 0.02, {"k": 8, **NEAR}),
        "Bays, 8,000 trips and 2,000 sites": (many, 0.02, {"k": 40, **NEAR}),
        "New York, check-ins, `paper`": (new_york("foursquare"), 0.001, {}),
        "New York, taxis, `paper`": (new_york("taxi"), 0.001, {}),
        "New York, taxis, `coverage`": (taxi(bench, 5000, 7), 0.005, covering),
    }
    rows = []
    for case, (path, gap, query) in list(cases.items())[: 1 if bench.quick else None]:
        runs = both(case, "bays.solve", 150, path=path, gap=gap, **query)
        old, new = (run.get("solve_seconds", math.inf) for run in runs)
        is_met = not disagree(bench, case, runs) and _is_no_slower(old, new)
        times = (
            *(seconds(run, "solve_seconds") for run in runs),
            figure(new / old if new < math.inf else None),
        )
        gaps = (percent(run.get("gap")) for run in runs)
        rows.append([f"{case}, to {percent(gap)}", *times, *gaps, verdict(is_met, *runs)])
    header = ["Solving", "Release", "Today", "Ratio", "Gap, release", "Gap, today", "No slower"]
    return table(header, rows)
