"""The tutorial's commands, run from its page."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.sources.importing.maps import write_osm
from tests.support.bay_towns import check_by_counting
from tests.support.public_data import public_data

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCKS = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).replace("\\\n", "")
COMMANDS = [shlex.split(line) for line in re.findall(r"^mitlp-opt (.*)", BLOCKS, re.MULTILINE)]


@pytest.fixture(autouse=True)
def trips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.search(r"^\| Group .*?\n\n", PAGE, re.DOTALL | re.M)[0].strip().split("\n")
    header, _, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    pd.DataFrame(body, columns=header).to_excel("trips.xlsx", index=False)


def test_it_goes_from_an_extract_to_a_report_on_named_car_parks():
    nodes = {100 * x + y + 1: (100 * x, 100 * y) for x in range(11) for y in range(17)}
    lines = [[100 * x + y + 1 for y in range(17)] for x in range(11)]
    streets = [*lines, *zip(*lines, strict=True)]
    nodes[5000] = 410, 520, {"amenity": "charging_station"}
    nodes[5001] = 510, 520, {"amenity": "parking"}
    for at in range(5):
        nodes[6000 + at] = (
            110 + 200 * at,
            110 + 300 * at,
            {"amenity": "parking", "name": f"Lot {at}"},
        )
    write_osm("helsinki.osm.pbf", nodes, [(list(it), {"highway": "residential"}) for it in streets])

    names = ["import", "check", "solve", "solve", "compare", "stability"]
    assert [command[0] for command in COMMANDS] == names
    # One resample in this process is enough to try the last command.
    for command in (*COMMANDS[:-1], [*COMMANDS[-1], "--samples", "1", "--workers", "1"]):
        assert main(command) == 0
    plan, report = (
        json.loads(Path("three.json").read_text()),
        Path("report.html").read_text("utf-8"),
    )
    assert (plan["status"], plan["customers"], len(plan["existing"])) == ("optimal", 150, 1)
    assert all(site["name"] in report and site["bays"] == 2 for site in plan["sites"])
    assert "OpenStreetMap contributors" in report and Path("changes.png").exists()


def test_its_figures_are_those_of_the_real_extract():
    shutil.copy(public_data("osm/helsinki.osm.pbf"), "helsinki.osm.pbf")
    assert main(COMMANDS[0]) == 0
    city = mo.load("city/instance.json")
    result, text = mo.solve(city, 3, min_spacing=200), " ".join(PAGE.replace("\n>", "").split())
    check_by_counting(result, 1440)
    assert f"{len(city.data.sites.ids)} car parks and {len(result.existing)} chargers" in text
    assert result.headline in text and f"could then serve {result.before:g}." in text
    assert all(name in text for name in result.sites["name"]) and result.sites["underground"].all()
