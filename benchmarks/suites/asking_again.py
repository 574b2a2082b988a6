"""The second question of a city: prepared, or changed a little."""

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import disagree, figure, finished, memory, seconds, table, verdict, within

# Preparing also stores the first pairs for the instance's own category, which is VCS.
_QUESTIONS = (("VCS", 100), ("LFR", 20), ("BSP", 50))


def prepared(bench: Bench) -> str:
    rows = []
    for city in ("small",) if bench.quick else ("beijing", "shanghai"):
        for is_prepared, questions in ((True, _QUESTIONS), (False, _QUESTIONS[:2])):
            for category, k in questions:
                k = min(k, 5) if bench.quick else k
                run = bench.run(
                    f"{city} {category} k={k} {'prepared' if is_prepared else 'not prepared'}",
                    *(US, "asking_again.command", 120),
                    beside=inputs.reading_time(bench, city),
                    path=inputs.relocated_city(bench, city, is_prepared),
                    category=category,
                    k=k,
                )
                unit, most = run.get("R", 0), 8 if is_prepared else 15
                whole, loading = (
                    figure(run[key] / unit if finished(run) else None, "R")
                    for key in ("seconds", "load_seconds")
                )
                is_quick = verdict(within(run, seconds=most * unit, gap=1e-6), run)
                loads = verdict(within(run, load_seconds=2 * unit), run) if is_prepared else "-"
                rows.append(
                    [
                        *(city, "yes" if is_prepared else "no", category, k, seconds(run)),
                        *(figure(run.get("R"), "s"), whole, f"{most} R: {is_quick}"),
                        *(loading, loads, memory(run)),
                    ]
                )
    header = ["Synthetic city", "Prepared", "Category", "k", "Time", "R", "Time in R", "Target"]
    return table([*header, "Of which loading", "2 R", "Memory"], rows)


def changed(bench: Bench) -> str:
    if bench.quick:
        cases = [("small (synthetic)", inputs.city(bench, "small"), 30, {"k": 3})]
    else:
        taxi = str(inputs.data_file(bench, "new-york/taxi.json"))
        cases = [
            ("New York taxi", lambda: taxi, 1000, {"k": 20, "gap": 1e-3}),
            ("beijing (synthetic)", inputs.city(bench, "beijing"), 1000, {"k": 20, "gap": 1e-3}),
        ]
    rows = [row for case in cases for row in _changes(bench, *case)]
    header = ["City", "Change", "Fresh load", "With its solve", "The copy", "With its solve"]
    return table([*header, "Share", "A tenth", "First runs: fresh, copy"], rows)


def _changes(bench: Bench, city: str, source, candidates: int, options: dict):
    folder = bench.results / "changes" / city.split()[0].lower()

    def written(name: str = ""):
        def make() -> str:
            files = {"path": source(), "folder": str(folder)}
            bench.prepare("asking_again.write_changes", candidates=candidates, **files)
            return str(folder / name)

        return make

    copies = bench.run(
        f"{city} changed", US, "asking_again.changed", 240, folder=written(), **options
    )
    for name, words in (("moved", "one candidate moved"), ("more", "1% more trips")):
        path = written(f"{name}.json")
        fresh = bench.run(
            f"{city} {name} fresh", US, "asking_again.fresh", 240, path=path, **options
        )
        copy = {key: copies.get(f"{name}_{key}") for key in ("objective", "bound", "both")}
        disagree(bench, f"{city}, {words}", [fresh, copy])
        share = copy["both"] / fresh["both"] if finished(copies) and finished(fresh) else None
        yield [
            *(city, words, seconds(fresh, "making"), seconds(fresh, "both")),
            *(seconds(copies, f"{name}_making"), seconds(copies, f"{name}_both"), figure(share)),
            verdict(share is not None and share <= 0.1, copies, fresh),
            f"{seconds(fresh, 'first')}, {seconds(copies, f'{name}_first')}",
        ]
