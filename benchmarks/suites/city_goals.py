"""The goals in travel at the scale of New York."""

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import figure, memory, percent, seconds, table, verdict, within
from benchmarks.process import baseline

_GAP = 0.005
_LOADING_AND_SCORING = 10  # seconds that a limit on solving leaves for the rest of the process
_RADII = (2000, 5000, 10_000)
_MOST_SLOWER = 1.2  # for counting the stretch off the road


def taxi(bench: Bench, candidates: int | None, seed: int = 0):
    """The file of the taxi trips and the chargers, as `jobs.new_york.taxi` describes it."""
    return drawn(bench, "new_york.taxi", candidates=candidates, seed=seed)


def residents(bench: Bench, points: int, candidates: int, seed: int = 0):
    return drawn(bench, "new_york.residents", points=points, candidates=candidates, seed=seed)


def drawn(bench: Bench, job: str, **arguments):
    """Makes the instance file that `job` writes from the data of New York."""

    def make() -> str:
        inputs.data_file(bench, "new-york")
        name = "-".join(map(str, (job.split(".")[1], *arguments.values())))
        path = str(bench.cities / name / "instance.json")
        bench.prepare(job, data=str(bench.data), target=path, **arguments)
        return path

    return make


def solve_goals(bench: Bench) -> str:
    sites, points, candidates = (300, 20_000, 200) if bench.quick else (5000, 1_000_000, 2000)
    chargers = {"goal": "coverage", "within": 500, "k": 40}
    beside = {"no chargers": False, "beside the chargers": True}
    rows = []

    def add(case: str, path, limit: int, gigabytes: int, proves: bool = True, **query) -> None:
        options = {"gap": _GAP, "time_limit": limit - _LOADING_AND_SCORING, **query}
        run = bench.run(case, US, "new_york.solve", 2 * limit, path=path, **options)
        is_met = within(run, seconds=limit, gigabytes=gigabytes, gap=_GAP if proves else 1)
        aim = percent(_GAP) if proves else "a plan and a bound"
        figures = (figure(run.get(key)) for key in ("before", "objective"))
        rows.append(
            [
                *(case, *figures, percent(run.get("gap")), seconds(run), memory(run)),
                *(f"{aim} in {limit} s, {gigabytes} GB", verdict(is_met, run)),
            ]
        )

    # The last seed played no part in tuning.
    for seed in (0,) if bench.quick else (0, 7):
        for label, existing in beside.items():
            case = f"taxi, {sites:,} candidates, {label}, seed {seed}"
            add(case, taxi(bench, sites, seed), 30, 2, existing=existing, **chargers)
    for label, existing in {} if bench.quick else beside.items():
        case = f"taxi, every node, {label}"
        add(case, taxi(bench, None), 300, 6, proves=False, existing=existing, **chargers)
    path = residents(bench, points, candidates, seed=7)
    add(f"{points:,} points, median", path, 60, 4, goal="median", k=50)
    for radius in _RADII[: 1 if bench.quick else None]:
        case = f"{points:,} points, coverage within {radius:,} m"
        add(case, path, 60, 4, goal="coverage", within=radius, k=50)
    return table(
        ["Case", "Before", "Objective", "Proved gap", "Time", "Memory", "Target", ""], rows
    )


def off_road(bench: Bench) -> str:
    """The baseline is the checkout `MITLP_BASELINE`, or else this one with no stretches."""
    points, candidates = (30_000, 200) if bench.quick else (1_000_000, 2000)
    path, rows = residents(bench, points, candidates, seed=7), []
    source = (checkout := baseline()) and str(checkout / "src")
    name, earlier = ("baseline", {"source": source}) if source else ("off_road false", {})
    questions = {"median": {"goal": "median"}}
    for radius in _RADII:
        questions[f"coverage within {radius:,} m"] = {"goal": "coverage", "within": radius}
    for label, query in questions.items():
        case, job = f"{points:,} points off the road, {label}", "off_road.load_and_solve"
        options = {"path": path, "k": 50, "gap": _GAP, "time_limit": 240, **query}
        without = bench.run(case, name, job, 300, off_road=bool(source), **earlier, **options)
        run = bench.run(case, US, job, 300, off_road=True, **options)
        times = [it.get("cpu_seconds") for it in (without, run)]
        ratio = times[1] / times[0] if all(times) else None
        are_proved = all(within(it, gap=_GAP) for it in (without, run))
        rows.append(
            [
                *(label, *(figure(it.get("objective")) for it in (without, run))),
                *(*(figure(it, "s") for it in times), figure(ratio), f"{_MOST_SLOWER:g}"),
                verdict(are_proved and ratio is not None and ratio <= _MOST_SLOWER, without, run),
            ]
        )
    header = ["Case", f"Objective, {name}", "Objective", f"CPU time, {name}", "CPU time"]
    return table([*header, "Ratio", "Target", ""], rows)
