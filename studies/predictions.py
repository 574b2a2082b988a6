"""Runs the New York experiment, and rewrites the tables and plots of docs/predictions.md.

    python studies/predictions.py FOLDER

FOLDER keeps the finished jobs, so a second call resumes. The data is found through MITLP_DATA.
The prose around the tables is not rewritten: check it against them.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from findings import IMAGES, ROOT, table
from PIL import Image

import mitlp_opt as mo
from mitlp_opt.research.evaluation.defaults import CONTROLS, LEARNERS, METHODS
from mitlp_opt.research.evaluation.plots import write_curves
from mitlp_opt.research.evaluation.sheets import mean_interval
from mitlp_opt.research.learning.learned import WEIGHT_NAMES

PAGE = ROOT / "docs" / "predictions.md"
SEARCH = {"trials": 31, "folds": 1, "effort": 50, "share_weights": True}
CATEGORIES = {
    "foursquare.json": ["Coffee Shop", "Bar", "Gym", "American Restaurant"],
    "taxi.json": ["VCS"],
}
REPEATS = {"held-out": 5, "by-date": 1, "paper": 2}


def evaluations(folder: Path) -> Iterator[mo.Evaluation]:
    for file, categories in CATEGORIES.items():
        city = mo.load(Path(os.environ["MITLP_DATA"]) / "new-york" / file)
        for protocol, repeats in REPEATS.items():
            if protocol != "by-date" or file == "taxi.json":
                print(file, protocol, file=sys.stderr)
                cases = {"category": categories, "protocols": protocol, "repeats": repeats}
                yield mo.evaluate(city, **cases, **SEARCH, resume=folder)


def spread(values: pd.Series, sign: str = "", digits: int = 0) -> str:
    """In percent, with half the width of the 95% interval if there are three values."""
    mean, half = mean_interval((100 * values).tolist())
    text = f"{round(mean, digits) + 0.0:{sign}.{digits}f}"
    return text if len(values) < 3 else f"{text} ± {half:.{digits}f}"


def named(method: str) -> str:
    return f"`{method}`" + (" (control)" if method in CONTROLS else "")


def overall(runs: pd.DataFrame) -> str:
    """Each repeat's mean over the categories and k."""
    runs = runs.assign(
        data=runs["category"].eq("Chargers").map({True: "chargers", False: "venues"})
    )
    means = runs.groupby(["protocol", "data", "method", "repeat"])["precision"].mean()
    columns = [
        (it, data) for it in REPEATS for data in ("venues", "chargers") if (it, data) in means
    ]

    def cell(column: tuple[str, str], method: str) -> str:
        if (*column, method) not in means:
            return "-"
        text, best = (
            spread(means[(*column, method)], digits=1),
            means[column].groupby("method").mean(),
        )
        return f"**{text}**" if best[method] == best.max() else text

    lines = [[named(method), *(cell(column, method) for column in columns)] for method in METHODS]
    return table(["Precision, %", *(f"`{it}`, {data}" for it, data in columns)], lines)


def by_case(runs: pd.DataFrame, measure: str) -> str:
    methods, lines = [method for method in METHODS if method in set(runs["method"])], []
    for (category, k), case in runs.groupby(["category", "k"], sort=False):
        means = case.groupby("method")[measure].mean().round(9)
        best, cells = means.max() if measure == "precision" else means.min(), []
        for method in methods:
            values = case.loc[case["method"] == method, measure]
            text = "-"
            if len(values):
                text = spread(values) if measure == "precision" else f"{means[method] / 1000:.2f}"
            cells.append(f"**{text}**" if means.get(method) == best else text)
        lines.append([category, k, *cells])
    return table(["Category", "k", *(f"`{method}`" for method in methods)], lines)


def margins(runs: pd.DataFrame) -> str:
    """The model against each other method, paired by split."""
    wide = runs.pivot(index=["category", "k", "repeat"], columns="method", values="precision")
    lines = []
    for other in (method for method in METHODS if method not in LEARNERS):
        cells = []
        for learner in LEARNERS:
            margin = (wide[learner] - wide[other]).dropna()
            cases = margin.groupby(["category", "k"]).mean().round(9)
            mean = spread(margin.groupby("repeat").mean(), "+", 1)
            cells.append(f"{mean} ({(cases > 0).sum()} of {len(cases)})")
        lines.append([named(other), *cells])
    return table(["Against", *(f"`{learner}`" for learner in LEARNERS)], lines)


def ablations(runs: pd.DataFrame) -> str:
    runs = runs[(runs["method"] == "exact") & (runs["k"] == 20)].fillna({"without": "nothing"})
    columns = list(runs.groupby(["protocol", "category"], sort=False))
    columns.sort(key=lambda column: list(REPEATS).index(column[0][0]))
    features = list(dict.fromkeys(runs["without"]))
    lines = []
    for (protocol, category), case in columns:
        means = case.groupby("without")["precision"].mean()
        cells = [f"{100 * means[name]:.0f}" if name in means else "-" for name in features]
        lines.append([f"`{protocol}`", category, *cells])
    held = runs[runs["protocol"] == "held-out"]
    wide = held.pivot(index=["category", "repeat"], columns="without", values="precision")
    change = wide.sub(wide["nothing"], axis=0).groupby("repeat").mean()
    lines.append(
        ["`held-out`", "Mean change", "", *(spread(change[it], "+") for it in features[1:])]
    )
    return table(["Protocol", "Category", *features], lines)


def weights(tuned: pd.DataFrame) -> str:
    """The least and greatest over the repeats."""
    lines, names = [], [name for group in WEIGHT_NAMES.values() for name in group]
    chosen = tuned[(tuned["method"] == "exact") & (tuned["protocol"] == "held-out")]
    for category, case in chosen.groupby("category", sort=False):
        each = pd.DataFrame(
            [[weight for group in WEIGHT_NAMES for weight in it[group]] for it in case["settings"]]
        )
        brands = [list(it["brand_weights"].values()) or [-1] for it in case["settings"]]
        each["brands"] = [sum(it) / len(it) for it in brands]
        lines.append([category, *(f"{it.min():.2f} to {it.max():.2f}" for _, it in each.items())])
    return table(["Category", *names, "mean of brands"], lines)


def cases(splits: pd.DataFrame, runs: pd.DataFrame) -> str:
    lines, gaps = [], runs[runs["method"] == "exact"].groupby(["protocol", "category"])["gap"].max()
    for protocol in REPEATS:
        for category, case in splits[splits["protocol"] == protocol].groupby(
            "category", sort=False
        ):
            first = case.iloc[0]
            sizes = len(case), first["visible"], len(first["targets"])
            shares = (
                f"{100 * case['near_visible'].mean():.0f}",
                f"{100 * gaps[protocol, category]:.1f}",
            )
            lines.append([f"`{protocol}`", category, *sizes, *shares])
    header = ["Protocol", "Category", "Repeats", "Visible", "To predict"]
    return table([*header, "Within 200 m of a visible one, %", "Worst gap of `exact`, %"], lines)


def write_images(summary: pd.DataFrame) -> None:
    shown = summary[summary["protocol"] != "by-date"].astype(object)
    rows = shown.where(shown.notna(), None).to_dict("records")
    city = mo.generate("small", nodes=2500, roads=3300, customers=1500, rivals=(3, 4, 5, 80))
    city = city.instance()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_curves(rows, "New York", folder / "precision-by-k.png", ["precision"])
        example = mo.evaluate(
            city, 20, protocols="held-out", methods="exact", repeats=1, ablations=False, **SEARCH
        )
        example.write_map(folder / "prediction-map.png")
        mo.learn(city, 20, trials=61, effort=50).write(folder / "learned-weights.png")
        for path in folder.iterdir():
            with Image.open(path) as image:  # a palette makes the file a third of the size
                small = image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
            small.save(IMAGES / path.name, optimize=True)


def main(folder: Path) -> None:
    done = list(evaluations(folder))
    summary, every_run, splits, tuned = (
        pd.concat([getattr(it, name) for it in done]).replace({"category": {"VCS": "Chargers"}})
        for name in ("summary", "runs", "splits", "tuned")
    )
    runs = every_run[every_run["without"].isna()]
    sections = {"overall": overall(runs), "cases": cases(splits, runs), "weights": weights(tuned)}
    sections["ablations"] = ablations(every_run)
    sections["margins"] = margins(runs[runs["protocol"] == "held-out"])
    for protocol, part in runs.groupby("protocol"):
        sections |= {f"{protocol}-{name}": by_case(part, name) for name in ("precision", "rmse")}
    page = PAGE.read_text()
    for name, text in sections.items():
        head, rest = page.split(f"<!-- {name}:start -->")
        page = f"{head}<!-- {name}:start -->\n{text}\n{rest[rest.index(f'<!-- {name}:end -->') :]}"
    PAGE.write_text(page)
    write_images(summary)


if __name__ == "__main__":
    if len(sys.argv) != 2 or "MITLP_DATA" not in os.environ:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
