"""Rewrites the tables and plots of studies/RESULTS.md from a run of studies/full.json.

    python studies/findings.py FOLDER

docs/findings.md sums them up, and is not rewritten: check it against them.
"""

import json
import math
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from PIL import Image

from mitlp_opt.research.studies.plots import write_plots
from mitlp_opt.research.studies.rows import mean_interval

ROOT = Path(__file__).parents[1]
PAGE, IMAGES = ROOT / "studies" / "RESULTS.md", ROOT / "docs" / "img"
HEURISTICS = ["local-search", "kmedoids", "forest", "forest-exact"]
LOAD_BANDS = ["1-25", "50", "80-87.5", "120-125"]
REAL_LOSS = 1e-5  # ten times the tolerance of a proof
MOST_OPEN_ROWS = 12


def table(header: list[str], lines) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def folded(section: str) -> str:
    """A long table is hidden until it is asked for."""
    rows = sum(line.startswith("|") for line in section.splitlines()) - 2
    if rows <= MOST_OPEN_ROWS:
        return section
    return f"<details>\n<summary>All {rows} rows</summary>\n\n{section}\n\n</details>\n"


def percent(value: float, digits: int = 1) -> str:
    return "-" if math.isnan(value) else f"{round(100 * value, digits) + 0.0:.{digits}f}"


def mean(rows: pd.DataFrame, column: str, digits: int = 1) -> str:
    """With half the width of its 95% interval."""
    middle, _, high = mean_interval(rows, column)
    spread = "" if math.isnan(high) else f" ± {percent(high - middle, digits)}"
    return percent(middle, digits) + spread


def of(rows: pd.DataFrame, method: str) -> pd.DataFrame:
    return rows[rows["method"] == method]


def by_grid(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    return iter(rows.groupby("grid", sort=False))


def by_load(rows: pd.DataFrame) -> Iterator[tuple[list[str], pd.DataFrame]]:
    for grid, part in by_grid(rows):
        for _, group in part.groupby("target_load"):
            yield [grid, span(100 * group["load"])], group


def span(values: pd.Series) -> str:
    ends = (f"{round(end, 1):,g}" for end in (values.min(), values.max()))
    return "-".join(dict.fromkeys(ends))


def coverage(rows: pd.DataFrame) -> str:
    sizes = ["customers", "candidates", "k", "capacity"]
    lines = []
    for grid, part in by_grid(rows):
        cases = of(part, "exact")
        open_gap = cases.loc[~cases["proved"], "gap_high"].max()
        line = [grid, cases["peers"].iloc[0], *(span(cases[size]) for size in sizes)]
        line += [span(100 * cases["load"]), cases["seed"].nunique(), len(cases)]
        line += [cases["proved"].sum(), percent(open_gap, 2), part["objective"].isna().sum()]
        lines.append(line)
    header = ["Grid", "Peers", "Customers", "Candidates", "k", "Capacity", "Load, %", "Seeds"]
    header += ["Cases", "Proved", "Widest open gap, %", "Runs without a plan"]
    cases = of(rows, "exact")
    totals = (
        f"{len(rows):,} runs on {len(cases):,} cases, {cases['proved'].sum():,} of them proved."
    )
    return f"{table(header, lines)}\n\n{totals}"


def gaps(rows: pd.DataFrame) -> str:
    lines = []
    for (peers, reward), part in rows.groupby(["peers", "service_reward"]):
        for method in HEURISTICS:
            runs = of(part, method)
            line = [peers, f"{reward:g}", f"`{method}`", percent((runs["gap"] <= 1e-6).mean(), 0)]
            for column in ("gap", "popularity_gap", "served_gap"):
                line += [mean(runs, column), percent(runs[column].max())]
            lines.append(line)
    header = ["Peers", "Reward", "Method", "Optimal in", "Objective: mean", "worst"]
    return table([*header, "Popularity: mean", "worst", "Served: mean", "worst"], lines)


def loads(rows: pd.DataFrame) -> str:
    lines = [
        [*key, f"{len(of(part, 'exact'))}", *(mean(of(part, it), "gap") for it in HEURISTICS)]
        for key, part in by_load(rows)
    ]
    return table(["Grid", "Load, %", "Cases", *(f"`{it}`" for it in HEURISTICS)], lines)


def factors(rows: pd.DataFrame) -> str:
    groups = [(grid, part) for grid, part in by_grid(rows) if grid.endswith(("sparse", "dense"))]
    groups += rows[rows["grid"] == "categories"].groupby("category", sort=False)
    lines = [[name, *(mean(of(part, it), "gap") for it in HEURISTICS)] for name, part in groups]
    return table(["Grid or category", *(f"`{it}`" for it in HEURISTICS)], lines)


def steps(rows: pd.DataFrame) -> str:
    parts = {grid: part for grid, part in by_grid(rows) if part["gain"].notna().any()}
    lines = [["`forest`'s own gap", *(mean(of(it, "forest"), "gap") for it in parts.values())]]
    for method in rows.loc[rows["gain"].notna(), "method"].unique():
        lines.append([method, *(mean(of(part, method), "gain") for part in parts.values())])
    return table(["Switch", *parts], lines)


def claimed(rows: pd.DataFrame) -> str:
    lines = []
    for (form, reward), part in rows.groupby(["peers", "service_reward"]):
        for method in ("forest", "forest-exact"):
            runs = of(part, method)
            ratio, optimum = runs["overclaim"], runs["bound"] + REAL_LOSS * runs["bound"].abs()
            line = [form, f"{reward:g}", f"`{method}`", mean(runs, "overclaim")]
            line += [percent(ratio.min()), percent(ratio.max()), len(runs)]
            lines.append([*line, (ratio > REAL_LOSS).sum(), (runs["claimed"] > optimum).sum()])
    header = ["Peers", "Reward", "Method", "Mean", "Least", "Most", "Cases"]
    return table([*header, "Above its plan", "Above the optimum"], lines)


def peers(rows: pd.DataFrame) -> str:
    lines = []
    served = rows[rows["peers"] == "served"]
    for (grid, reward), part in served.groupby(["grid", "service_reward"], sort=False):
        line = [grid, f"{reward:g}"]
        for method in ("passing", "passing, reassigned"):
            runs = of(part, method)
            line += [mean(runs, "gap", 2), percent(runs["gap"].max(), 2)]
            line.append(percent((runs["gap"] > REAL_LOSS).mean(), 0))
        lines.append(line)
    header = ["Grid", "Reward", "As it stands: mean", "worst", "loses in"]
    return table([*header, "Reassigned: mean", "worst", "loses in"], lines)


def terms(rows: pd.DataFrame) -> str:
    lines = []
    bands = pd.cut(rows["target_load"], [0, 0.25, 0.5, 0.9, 2], labels=LOAD_BANDS)
    for (reward, form, band), part in rows.groupby(
        ["service_reward", "peers", bands], observed=True
    ):
        line = [f"{reward:g}", form, band, len(of(part, "exact"))]
        for method in ("no friendship", "no timing"):
            runs = of(part, method)
            line += [(runs["sites_changed"] > 0).sum(), (runs["gap"] > REAL_LOSS).sum()]
            line.append(percent(runs["gap"].max(), 2))
        lines.append(line)
    header = ["Reward", "Peers", "Load, %", "Cases"]
    for term in ("friendship", "timing"):
        header += [f"No {term}: other sites", "worse sites", "worst gap"]
    return table(header, lines)


def worst_cases() -> str:
    lines = []
    for method in HEURISTICS:
        if (path := ROOT / "instances" / f"worst-{method}.json").exists():
            case = json.loads(path.read_text())
            pattern = r"gap (\S+)%.*scores (\S+) where the optimum is (\S+)\."
            figures = re.search(pattern, case["description"]).groups()
            sizes = len(case["sites"]), len(case["trips"]), case["query"]["k"]
            link = f"[{path.name}](../instances/{path.name})"
            lines.append([link, figures[0], *sizes, case["sites"][0]["capacity"], *figures[1:]])
    header = ["File", "Gap before shrinking, %", "Sites", "Customers", "k", "Capacity"]
    return table([*header, "The method's objective", "Optimum"], lines)


def write_images(rows: pd.DataFrame) -> None:
    IMAGES.mkdir(exist_ok=True)
    shown = rows[rows["method"].isin(["exact", *HEURISTICS]) | (rows["switches"] != "")]
    with tempfile.TemporaryDirectory() as folder:
        for path in write_plots(shown, Path(folder)):
            with Image.open(path) as image:  # a palette makes the file a third of the size
                small = image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
            small.save(IMAGES / path.name, optimize=True)


def main(folder: Path) -> None:
    rows = pd.read_csv(folder / "rows.csv", low_memory=False).fillna({"switches": ""})
    if "replicate" not in rows:
        sys.exit(f"{folder} is from an earlier version. Run the study again, which repeats no run.")
    proved = rows[rows["proved"] & rows["objective"].notna()]
    rewarded = proved[proved["service_reward"] == 1]
    sections = {"coverage": coverage(rows), "gaps": gaps(proved), "peers": peers(proved)}
    sections |= {make.__name__: make(rewarded) for make in (loads, factors, steps)}
    sections |= {"claimed": claimed(proved), "terms": terms(proved), "worst": worst_cases()}
    page = PAGE.read_text()
    for name, text in sections.items():
        start, end = f"<!-- {name}:start -->", f"<!-- {name}:end -->"
        page = f"{page[: page.index(start)]}{start}\n{folded(text)}\n{page[page.index(end) :]}"
    PAGE.write_text(page)
    write_images(rows[rows["service_reward"] == 1])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
