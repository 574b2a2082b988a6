"""docs/market.md, run from its own text."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mitlp_opt.cli.main import main
from tests.sources.importing.maps import grid

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "market.md").read_text(encoding="utf-8")


def test_the_recipe_runs_and_says_what_the_page_promises(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "instances", "instances")
    for file, rows in re.findall(r"`(\w+\.csv)`:\n\n```csv\n(.*?)```", PAGE, re.DOTALL):
        Path(file).write_text(rows)
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).replace("\\\n", "")
    printed = []
    for command in commands.splitlines():
        assert main([*shlex.split(command)[1:], "-q"]) == 0
        out, warnings = capsys.readouterr()
        assert "floor_area" not in warnings and "brand" not in warnings
        printed.append(" ".join(out.split()))
    plan, _, changes, score = printed
    for figure in ("7,907 people", "from 25.1% to 58.9%", "1,608"):
        assert figure in plan and figure in PAGE
    assert "proved optimal" in plan and "4 kept" in changes
    assert f"lose {re.search(r'gap ([0-9.]+%)', score)[1]} of the gain" in PAGE
    assert re.search(r"market share +58\.9% +\d+(\.\d)?% ", changes)


@pytest.mark.parametrize("limit", [{"capacity": 300}, {"bays": 2, "stay_mean": 30}])
def test_the_refusal_of_a_capacity_names_a_way_out(limit, tmp_path, capsys):
    tables = {name: grid(3, 3)[name].to_dict("list") for name in ("nodes", "roads")}
    nodes = tables["nodes"]["id"]
    tables |= {
        "trips": {
            "customer": [*"abcd"],
            "from": nodes[:4],
            "to": nodes[5:],
            "depart": ["08:00"] * 4,
        },
        "facilities": {"node": nodes[:2], "brand": ["Ours", "Bix"], "ports": [1, 2]},
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(tmp_path / f"{name}.csv", index=False)
    question = {"categories": {"charger": limit}, "query": {"category": "charger", "k": 2}}
    file, won = tmp_path / "city.json", tmp_path / "won.csv"
    file.write_text(json.dumps({"format": 1} | {it: f"{it}.csv" for it in tables} | question))
    command = ["solve", str(file), "--goal", "market", "--own", "Ours", "-q"]
    assert main(command) == 2
    way_out = re.search(r"aside with (.*?),", capsys.readouterr().err)[1].split()
    assert main([*command, *way_out, "--table", "won", str(won)]) == 0
    assert "proved optimal" in capsys.readouterr().out and "Bix" in won.read_text()
