"""Served peers: proofs on small towns by three routes, and bounds on New York."""

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.cells import disagree, exactly, memory, percent, seconds, table

_TOWNS = [(8, 24, 4, 3), (8, 24, 8, 3), (20, 60, 8, 6), (40, 150, 10, 12)]
_TOWN_LIMIT, _CITY_LIMIT = 10, 20


def prove_and_bound(bench: Bench) -> str:
    towns, cities = [], []
    for town in _TOWNS[: 1 if bench.quick else None]:
        case = "served " + "-".join(map(str, town))
        sizes = dict(zip(("sites", "customers", "capacity", "k"), town, strict=True))
        given = {"sizes": sizes, "time_limit": 2 if bench.quick else _TOWN_LIMIT}
        runs = [
            bench.run(case, "exact", "served.solve", 90, **given),
            bench.run(case, "mip", "served.solve", 90, method="mip", **given),
            bench.run(case, "CP-SAT", "served.cp_sat", 60, **given),
        ]
        disagree(bench, case, runs)
        towns.append([*town, *map(_proof, runs)])
    for name in () if bench.quick else ("foursquare", "taxi"):
        path = str(inputs.data_file(bench, f"new-york/{name}.json"))
        run = bench.run(
            f"served {name}", "exact", "served.solve", 120, path=path, time_limit=_CITY_LIMIT
        )
        found = exactly(run.get("objective")), percent(run.get("gap"))
        cities.append([name, seconds(run, "solve_seconds"), *found, memory(run)])
    header = ["Sites", "Customers", "Capacity", "k", "`exact`", "`mip`", "CP-SAT"]
    city_header = ["New York", "Solving", "Objective", "Proved gap", "Memory"]
    return table(header, towns) + "\n\n" + table(city_header, cities)


def _proof(run: dict) -> str:
    if run.get("refused"):
        return "too many groups"
    time, gap = seconds(run, "solve_seconds"), run.get("gap")
    if gap is None:
        return f"no plan, {time}" if "solve_seconds" in run else time
    return f"proved in {time}" if gap <= 1e-6 else f"gap {percent(gap)} after {time}"
