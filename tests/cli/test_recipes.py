"""docs/recipes.md, run from its own text."""

import re
import shlex
from pathlib import Path

import pandas as pd

from mitlp_opt.cli.main import main
from tests.sources.importing.maps import degrees, grid, write_osm

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"
# What each recipe must print, by the start of its heading.
EXPECTED = {
    "Five clinics": [r"serves everyone with a mean travel of [\d.]+ minutes", "proved optimal"],
    "The most people": [r"gains [\d,]+ people within 10 minutes", r"before +[\d,]+ people"],
    "Three years": [r"proved\sto\sbe\sthe\sbest", r"budget .* loss", "3,000,000"],
    "The worst": [r"worst travel of [\d.]+ minutes", r"loss +bound"],
    "The fewest": ["are within reach of the 1 existing facility", r"with \d new sites"],
    "A matrix": [
        "covers 4,600 people within 20 minutes",
        "out of reach +800 +Cedar",
        "costs 1,200",
    ],
    "Chargers": [r"of 21 \(.*\), at best", "first come +[1-9]", r"hour +arriving +turned away"],
    "How many bays": [r"total bays +status", r"2 bays +4 bays", r"bays +6 added, of at most 6"],
    "Forty": [
        r"gains [\d.]+ people first come",
        r"raises\sthe\snearness\sscore",
        r"added, of at most 300",
        r"existing +score",
    ],
}


def write_region():
    """Streets a kilometre apart."""
    nodes = {100 * x + y + 1: (1000 * x, 1000 * y) for x in range(11) for y in range(11)}
    lines = [[100 * x + y + 1 for y in range(11)] for x in range(11)]
    ways = [(list(it), {"highway": "residential"}) for it in [*lines, *zip(*lines, strict=True)]]
    write_osm("region.osm.pbf", nodes, ways)


def write_new_york():
    """Tables with the real ones' columns, for 49 junctions and a few trips."""
    tables = grid(7, 7)
    nodes = tables["nodes"]
    nodes["lon"], nodes["lat"] = degrees(nodes.pop("x"), nodes.pop("y"))
    nodes.to_csv("nodes.csv.gz", index=False)
    tables["roads"].to_csv("roads.csv.gz", index=False)
    nodes.assign(node=nodes["id"])[["id", "node"]][2:].to_csv("candidates.csv", index=False)
    nodes[:2].assign(category="VCS", ports=1).to_csv("chargers.csv", index=False)
    ends = (nodes[rows][["lon", "lat"]].reset_index(drop=True) for rows in (slice(8), slice(8, 16)))
    trips = pd.concat([next(ends).add_prefix("from_"), next(ends).add_prefix("to_")], axis=1)
    trips.assign(customer=trips.index, depart="08:00").to_csv("taxi_trips.csv.gz", index=False)


def test_every_recipe_runs_and_says_what_the_page_promises(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_region()
    write_new_york()
    recipes = PAGE.read_text(encoding="utf-8").split("\n## ")[1:]
    for recipe, (heading, patterns) in zip(recipes, EXPECTED.items(), strict=True):
        assert recipe.startswith(heading)
        for words, kind, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", recipe, re.DOTALL):
            if kind != "sh":  # a file, which the words before it name
                Path(re.findall(rf"`([\w-]+\.{kind})`", words)[0]).write_text(block)
                continue
            for command in block.replace("\\\n", "").splitlines():
                assert main([*shlex.split(command)[1:], "-q"]) == 0, capsys.readouterr()
        printed = capsys.readouterr().out
        assert [it for it in patterns if not re.search(it, printed)] == [], printed
    assert all(Path(name).exists() for name in ("clinics.html", "curve.png", "bays.png"))
