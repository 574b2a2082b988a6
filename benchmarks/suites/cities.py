"""Synthetic cities of the paper's size."""

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import (
    NOTHING,
    disagree,
    figure,
    finished,
    memory,
    percent,
    seconds,
    table,
    verdict,
    within,
)
from benchmarks.worker import relative_gap

CATEGORIES = ("LFR", "BSP", "CUSH", "VCS")


def _scope(bench: Bench):
    """The cities, categories and values of k."""
    if bench.quick:
        return ("small",), CATEGORIES[-1:], (2, 5)
    return ("beijing", "shanghai"), CATEGORIES, (20, 50, 80, 100)


def _solve(bench: Bench, city: str, category: str, k: int, borrow: bool = False) -> dict:
    return bench.run(
        *(f"{city} {category} k={k}", US, "ours.solve", 240),
        beside=inputs.reading_time(bench, city),
        path=inputs.city(bench, city),
        category=category,
        k=k,
        borrow=borrow,
        time_limit=120,
    )


def _build(bench: Bench, city: str, category: str, ks) -> dict:
    return bench.run(
        *(f"{city} {category} forest", US, "ours.forest", 900),
        beside=inputs.reading_time(bench, city),
        path=inputs.relocated_city(bench, city, is_prepared=True),
        category=category,
        ks=ks,
    )


def _in_r(run: dict, key: str) -> float | None:
    return run[key] / run["R"] if finished(run) else None


def generator(bench: Bench) -> str:
    rows = []
    for city in _scope(bench)[0]:
        folder = str(bench.cities / city)  # where the other suites will look for it
        run = bench.run(f"{city} generate", US, "ours.generate", 400, preset=city, folder=folder)
        met = verdict(within(run, seconds=300), run)
        rows.append([city, figure(run.get("visits")), seconds(run), memory(run), met])
    return table(["Synthetic city", "Node visits", "Time", "Memory", "5 minutes"], rows)


def exact(bench: Bench) -> str:
    cities, categories, ks = _scope(bench)
    rows = []
    for city in cities:
        for category in categories:
            for k in ks:
                run = _solve(bench, city, category, k)
                met = within(run, seconds=50 * run.get("R", 0), gigabytes=6, gap=1e-6)
                rows.append(
                    [
                        *(city, category, k, percent(run.get("gap")), seconds(run)),
                        *(figure(run.get("load_seconds"), "s"), figure(run.get("R"), "s")),
                        *(figure(_in_r(run, "seconds"), "R"), memory(run), verdict(met, run)),
                    ]
                )
    header = ["Synthetic city", "Category", "k", "Proved gap", "Time", "Of which loading", "R"]
    return table([*header, "Time in R", "Memory", "Optimum in 50 R, 6 GB"], rows)


def forest(bench: Bench) -> str:
    cities, categories, ks = _scope(bench)
    rows = []
    for city in cities:
        for category in categories:
            run = _build(bench, city, category, ks)
            gaps = []
            for k in ks:
                best = _solve(bench, city, category, k, borrow=True)
                objective = run.get(f"objective_{k}")
                disagree(bench, f"{city} {category} k={k}", [best, {"objective": objective}])
                is_known = None not in (objective, best.get("bound"))
                gaps.append(percent(relative_gap(objective, best["bound"]) if is_known else None))
            in_r, gigabytes = (100, 4) if city == "beijing" else (500, 8)
            met = within(run, built=in_r * run.get("R", 0), gigabytes=gigabytes, pick_ms=10)
            rows.append(
                [
                    *(city, category, seconds(run, "built"), figure(_in_r(run, "built"), "R")),
                    *(memory(run), figure(run.get("pick_ms"), "ms"), *gaps),
                    *(f"{in_r} R, {gigabytes} GB, 10 ms", verdict(met, run)),
                ]
            )
    header = ["Synthetic city", "Category", "Built in", "In R", "Memory", "Slowest pick"]
    return table([*header, *(f"Gap, k = {k}" for k in ks), "Target", "Met"], rows)


def growth(bench: Bench) -> str:
    _, _, ks = _scope(bench)
    small, large = ("tiny", "small") if bench.quick else ("beijing-tenth", "beijing")
    small_k = max(1, ks[-1] // 10)
    pairs = {
        f"`exact`, VCS, k = {small_k} and {ks[-1]}": (
            "seconds",
            _solve(bench, small, "VCS", small_k),
            _solve(bench, large, "VCS", ks[-1]),
        ),
        "forest, VCS": (
            "built",
            _build(bench, small, "VCS", [small_k]),
            _build(bench, large, "VCS", ks),
        ),
    }
    rows = []
    for work, (key, part, whole) in pairs.items():
        both = finished(part) and finished(whole)
        slower = whole[key] / part[key] if both else None
        larger = whole["gigabytes"] / part["gigabytes"] if both else None
        rows.append(
            [
                work,
                *(f"{seconds(run, key)}, {memory(run)}" for run in (part, whole)),
                *(figure(slower), figure(larger)),
                verdict(both and slower <= 15 and larger <= 12, part, whole),
            ]
        )
    header = ["Work", f"{small} (synthetic)", f"{large} (synthetic)", "Time ratio", "Memory ratio"]
    return table([*header, "15 and 12 times"], rows) + "\n\n" + _threads(bench, large)


def _threads(bench: Bench, city: str) -> str:
    run = bench.run(f"{city} threads", US, "kernels.columns", 300, path=inputs.city(bench, city))
    speed_up = run["one"] / run["two"] if finished(run) else None
    row = [
        *(city, figure(run.get("pairs")), seconds(run, "one"), seconds(run, "two")),
        figure(speed_up),
        {True: "yes", False: "**no**"}.get(run.get("same"), NOTHING),
        verdict(finished(run) and run["same"] and speed_up >= 1.7, run),
    ]
    header = ["Columns of synthetic", "Pairs", "One thread", "Two threads", "Speed-up"]
    return table([*header, "Same result", "1.7 times"], [row])
