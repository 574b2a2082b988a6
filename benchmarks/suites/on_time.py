"""Whether every shape of problem ends on time with a sensible plan, and the hardest such runs."""

from itertools import product

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import figure, finished, memory, percent, seconds, table, verdict, within

GOALS = ("paper", "coverage", "median", "center", "fewest")
_LIMITS, _DEMANDS = ("none", "capacities", "bays"), ("points", "trips", "dates")
_SIZES = ((4000, 300, 20), (40_000, 1000, 40))  # customers, candidates and k
_SECONDS, _GREEDY_FROM = (2, 10, 60), 10
_SEED = 11


def chicago(bench: Bench, goal: str, limit: str, demand: str, customers, candidates, k):
    def make() -> str:
        inputs.data_file(bench, "chicago-gps")
        shape = {"goal": goal, "limit": limit, "demand": demand, "customers": customers}
        shape |= {"candidates": candidates, "k": k, "seed": _SEED}
        path = bench.cities / "-".join(map(str, ("chicago", *shape.values()))) / "instance.json"
        if not path.exists():
            bench.prepare("on_time.write", data=str(bench.data), target=str(path), **shape)
        return str(path)

    return make


def every_shape(bench: Bench) -> str:
    """A shape that ends well before a limit is not run again with a longer one."""
    rows = []
    sizes = ((400, 30, 5),) if bench.quick else _SIZES
    for size, goal, limit, demand in product(sizes, GOALS, _LIMITS, _DEMANDS):
        if (goal, demand) == ("paper", "points"):  # the paper's model needs trips
            continue
        case = f"{goal} {limit} {demand} {size[0]}"
        path = chicago(bench, goal, limit, demand, *size)
        greedy = bench.run(case, "greedy", "on_time.greedy", 300, path=path)
        runs, cells, is_met = [], [], finished(greedy)
        for limit_seconds in _SECONDS[: 1 if bench.quick else None]:
            name, cap = f"{case} limit={limit_seconds}", 2 * limit_seconds + 60
            run = bench.run(name, US, "on_time.solve", cap, path=path, time_limit=limit_seconds)
            runs.append(run)
            cells.append(f"{seconds(run, 'solve_seconds')}, {_gap(run)}")
            is_met &= within(run, solve_seconds=limit_seconds + max(2, 0.1 * limit_seconds))
            is_last = run.get("status") == "optimal" and within(
                run, solve_seconds=limit_seconds / 2
            )
            if limit_seconds >= _GREEDY_FROM or is_last:
                is_met &= _is_no_worse(goal, run, greedy)
            if is_last:
                break
        from_ten = runs[min(1, len(runs) - 1)]
        cells += ["-"] * (len(_SECONDS) - len(cells))
        plans = figure(from_ten.get("objective")), figure(greedy.get("objective"))
        rows.append([case, *cells, *plans, verdict(is_met, greedy, *runs)])
    header = [f"Time and gap, limit {it} s" for it in _SECONDS]
    return table(["Shape", *header, "Plan at 10 s", "Greedy", "On time, and no worse"], rows)


def _gap(run: dict) -> str:
    return "no plan" if finished(run) and run["objective"] is None else percent(run.get("gap"))


def _is_no_worse(goal: str, run: dict, greedy: dict) -> bool:
    ours, plain = run.get("objective"), greedy.get("objective")
    if ours is None or plain is None:
        return ours is not None
    lead = ours - plain if goal in ("paper", "coverage") else plain - ours
    return lead >= -1e-9 * abs(plain)


def hard_runs(bench: Bench) -> str:
    def new_york(sites: str | None):
        def make() -> str:
            inputs.data_file(bench, "new-york")
            path = str(bench.cities / f"new-york-chargers-{sites}" / "instance.json")
            arguments = {"data": str(bench.data), "target": path, "sites": sites, "seed": _SEED}
            bench.prepare("bays.chargers", **arguments)
            return path

        return make

    lots, few = new_york("lots.csv"), {"share": 0.03, "demand_seed": _SEED}
    median = chicago(bench, "median", "bays", "points", 20_000, 300, 40)
    center = chicago(bench, "center", "capacities", "points", 30_000, 1500, 60)
    cases = [
        ("New York, 1,500 lots, linear decay", lots, 20, 0.05, {"decay": "linear"}),
        ("New York, 1,500 lots, linear decay", lots, 60, 0.02, {"decay": "linear"}),
        ("New York, 3% of trips, 2,000 candidates", new_york("candidates.csv"), 60, 1, few),
        ("New York, 3% of trips, every node", new_york(None), 60, 1, few),
        ("`median` with bays, 20,000 by 300", median, 60, 0.01, {}),
        ("`center` with capacities, 30,000 by 1,500", center, 60, 0.05, {}),
    ]
    rows = []
    for case, path, limit, gap, query in cases[-2 if bench.quick else 0 :]:
        options = {"path": path, "time_limit": 2 if bench.quick else limit, "seed": _SEED, **query}
        run = bench.run(f"{case} limit={limit}", US, "on_time.solve", 2 * limit + 60, **options)
        met = verdict(within(run, gap=gap, gigabytes=6, solve_seconds=1.1 * limit), run)
        target = f"{percent(gap) if gap < 1 else 'a proved gap'} in {limit} s"
        figures = figure(run.get("objective")), _gap(run), seconds(run, "solve_seconds")
        rows.append([case, *figures, memory(run), target, met])
    return table(["Case", "Objective", "Proved gap", "Solving", "Memory", "Target", ""], rows)
