"""The commands of docs/problems.md, run from its own text."""

import json
import math
import re
import shlex
import shutil
from pathlib import Path

import pytest

from mitlp_opt.cli.main import main

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "problems.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"^\| (.*) \| `(\S+\.(?:csv|json) .*)` \|$", PAGE, re.MULTILINE)
MARKET = sum(
    count * (1 - east**-2 / (north**-2 + south**-2 + east**-2))
    for count, north, south, east in ((420, 4, 15, 11), (95, 12, 3, 9), (310, 9, 14, 5))
)
# The optimum of each problem by the start of its name. Those of the matrix can be checked by eye.
OPTIMA = {
    "p-median": 420 * 4 + 95 * 9 + 310 * 5,
    "Euclidean": 225_906_690,
    "p-center": 9,
    "Maximal covering": 420 + 310,
    "Gradual covering": 420 * 0.6 + 310 * 0.1,
    "The same with exponential": 420 * math.exp(-0.4) + 95 * math.exp(-1.2) + 310 * math.exp(-0.9),
    "Set covering": 3,
    "Partial set covering": 2,
    "Capacitated p-median": 415 * 4 + 5 * 11 + 95 * 9 + 310 * 5,
    "Single-source": 420 * 4 + 95 * 9 + 310 * 5,
    "Lower-bounded": 415 * 4 + 5 * 11 + 95 * 9 + 310 * 5,
    "Capacitated maximal": 600,
    "Budgeted covering": 420 + 95,
    "Fixed-charge": 900 + 200 + 420 * 4 + 95 * 3 + 80 * 9 + 230 * 14,
    "Maximum capture": 420 * 100 / 116 + 95 * 100 / 244 + 310 * 100 / 181,
    "Conditional": 420 * 4 + 95 * 3 + 310 * 5,
    "An assessment": 420 * 11 + 95 * 3 + 310 * 5,
    "Facility closure": 420 * 11 + 95 * 9 + 310 * 5,
    "Relocation": 420 * 4 + 95 * 9 + 310 * 5,
    "Covering with a": 420 * 0.6 + 95 * 0.1 + 310 * 0.5,
    "Flow capturing": 4,  # three pass l2, and one is on a parallel street
    "The information-based": 10.146021,
    "Minimize Weighted": 420 * 4 + 95 * 9 + 310 * 5,
    "Maximize Coverage": 420 + 310,
    "Maximize Capacitated": 420,
    "Maximize Coverage and": 2,
    "Maximize Attendance": 420 * 0.6 + 310 * 0.1,
    "Maximize Market": MARKET,
    "Target Market": 1,
}


@pytest.mark.parametrize(("name", "command"), COMMANDS, ids=list(OPTIMA))
def test_each_command_solves_its_problem(name, command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "instances", "instances")
    for file, rows in re.findall(r"`(\w+\.csv)`:\n\n```csv\n(.*?)```", PAGE, re.DOTALL):
        Path(file).write_text(rows)
    assert main(["solve", *shlex.split(command), "--json", "-q"]) == 0
    plan = json.loads(capsys.readouterr().out)
    optimum = OPTIMA[max(filter(name.startswith, OPTIMA), key=len)]
    assert (plan["status"], plan["objective"]) == ("optimal", pytest.approx(optimum))
