"""Runs the New York experiment, and rewrites its tables and its plot in studies/RESULTS.md.

    python studies/predictions.py FOLDER

FOLDER keeps the finished jobs, so a second call resumes. The data is found through MITLP_DATA.
docs/findings.md and the table of the slower methods are not rewritten: check them against the rest.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from findings import IMAGES, PAGE, table
from PIL import Image

import mitlp_opt as mo
from mitlp_opt.research.baselines import GRIDS
from mitlp_opt.research.evaluation.defaults import CONTROLS, INTENSITY
from mitlp_opt.research.evaluation.plots import write_curves
from mitlp_opt.research.evaluation.sheets import mean_interval

METHODS = [INTENSITY, "api", "serm", "netclus", "netclus-clustered", *CONTROLS]
VENUES = ["Coffee Shop", "Bar", "Gym", "American Restaurant"]
# Each column of the tables: its instance, categories, protocol and repeats.
CASES = {
    "Venues": ("foursquare.json", VENUES, "held-out", 10),
    "Chargers": ("taxi.json", ["VCS"], "held-out", 10),
    "Chargers by date": ("taxi.json", ["VCS"], "by-date", 1),
}
REPEATS_OF_THE_SLOWER = 5


def evaluations(folder: Path, methods: list[str]) -> Iterator[tuple[str, mo.Evaluation]]:
    # Tuning `serm` would train three networks for each split, so it keeps its default. That
    # holds only in this process, which therefore runs the jobs itself.
    GRIDS["serm"] = GRIDS["serm"][:1]
    for name, (file, categories, protocol, repeats) in CASES.items():
        print(name, file=sys.stderr)
        city = Path(os.environ["MITLP_DATA"]) / "new-york" / file
        design = {"category": categories, "protocols": protocol, "repeats": repeats, "folds": 1}
        with ThreadPoolExecutor(1) as pool:
            yield name, mo.evaluate(city, **design, methods=methods, resume=folder, executor=pool)


def spread(values: pd.Series, sign: str = "") -> str:
    """In percent, with half the width of the 95% interval if there are several values."""
    if values.empty:
        return "-"
    mean, half = mean_interval((100 * values).tolist())
    return f"{round(mean, 1) + 0.0:{sign}.1f}" + ("" if half is None else f" ± {half:.1f}")


def named(method: str) -> str:
    return f"`{method}`" + (" (control)" if method in CONTROLS else "")


def by_repeat(runs: pd.DataFrame, case: str, **chosen: object) -> pd.Series:
    """Each repeat's mean precision over the categories and k."""
    for column, wanted in {"case": case, "without": "", **chosen}.items():
        runs = runs[runs[column] == wanted]
    return runs.groupby("repeat")["precision"].mean()


def overall(runs: pd.DataFrame) -> str:
    lines = [
        [named(method), *(spread(by_repeat(runs, case, method=method)) for case in CASES)]
        for method in METHODS
    ]
    return table(["Precision, %", *CASES], lines)


def margins(runs: pd.DataFrame) -> str:
    def lead(case: str, other: str) -> str:
        margin = by_repeat(runs, case, method=INTENSITY) - by_repeat(runs, case, method=other)
        return spread(margin.dropna(), "+")

    lines = [[named(other), *(lead(case, other) for case in CASES)] for other in METHODS[1:]]
    return table(["Lead of `intensity` over", *CASES], lines)


def by_category(runs: pd.DataFrame) -> str:
    def cells(category: str) -> Iterator[str]:
        for method in METHODS:
            yield f"{100 * by_repeat(runs, 'Venues', method=method, category=category).mean():.1f}"

    header = ["Precision, %", *(f"`{method}`" for method in METHODS)]
    return table(header, [[category, *cells(category)] for category in VENUES])


def ablations(runs: pd.DataFrame) -> str:
    def change(case: str, group: str) -> str:
        whole = by_repeat(runs, case, method=INTENSITY, k=runs["k"].min())
        return spread((by_repeat(runs, case, without=group) - whole).dropna(), "+")

    groups = [group for group in runs["without"].unique() if group]
    lines = [[f"`{group}`", *(change(case, group) for case in CASES)] for group in groups]
    return table(["Change without", *CASES], lines)


def first_repeats(runs: pd.DataFrame) -> str:
    runs = runs[runs["repeat"] < REPEATS_OF_THE_SLOWER]
    lines = [
        [named(method), *(spread(by_repeat(runs, case, method=method)) for case in CASES)]
        for method in (INTENSITY, "serm", "facility-density")
    ]
    return table(["Precision, %", *CASES], lines)


def write_plot(summary: pd.DataFrame) -> None:
    shown = summary[summary["case"].isin(["Venues", "Chargers"])].astype(object)
    rows = shown.where(shown.notna(), None).to_dict("records")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "precision-by-k.png"
        write_curves(rows, "New York", path, ["precision"])
        with Image.open(path) as image:  # a palette makes the file a third of the size
            small = image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    small.save(IMAGES / path.name, optimize=True)


def main(folder: Path) -> None:
    done = dict(evaluations(folder, METHODS))
    summary, runs = (
        pd.concat([getattr(it, name).assign(case=case) for case, it in done.items()])
        for name in ("summary", "runs")
    )
    runs, page = runs.fillna({"without": ""}), PAGE.read_text()
    for section in overall, margins, by_category, ablations, first_repeats:
        start, end = (f"<!-- {section.__name__}:{mark} -->" for mark in ("start", "end"))
        head, rest = page.split(start)
        page = f"{head}{start}\n{section(runs)}\n{rest[rest.index(end) :]}"
    PAGE.write_text(page)
    write_plot(summary.replace({"category": {"VCS": "Chargers"}}))


if __name__ == "__main__":
    if len(sys.argv) != 2 or "MITLP_DATA" not in os.environ:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
