"""docs/market.md, run from its own text."""

import re
import shlex
import shutil
from pathlib import Path

from mitlp_opt.cli.main import main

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
