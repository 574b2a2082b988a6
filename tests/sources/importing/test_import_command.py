import errno
import json
import shlex
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.sources.importing.maps import grid

IMPORT = "import roads.csv --nodes nodes.csv --trips trips.csv --crs planar --out city"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("roads", "nodes"):
        grid()[name].to_csv(f"{name}.csv", index=False)
    Path("trips.csv").write_text("from,to,depart,Wer: Name\n0_0,3_0,8:00,ann\n0_1,5_1,9:00,bob\n")

    def run(command):
        status = main(shlex.split(command))
        return status, *capsys.readouterr()

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_folder_is_the_problem_that_was_asked_for(run):
    plan = "--category 'Book shop' --capacity 1 --stay 20 -k 1"
    status, out, err = run(f"{IMPORT} {plan} --columns 'trips:customer=Wer: Name' --json")
    account = json.loads(out)
    assert (status, err, account["counts"]["trips"], account["counts"]["sites"]) == (0, "", 2, 24)
    document = json.loads(Path(account["path"]).read_text())
    assert document["categories"] == {"Book shop": {"capacity": 1, "stay_mean": 20}}
    result = mo.solve(account["path"])
    assert (result.k, result.served, result.status) == (1, 1, "optimal")
    assert set(result.assignments["customer"]) < {"ann", "bob"}


def test_bays_and_hours_give_the_capacity(run):
    assert run(f"{IMPORT} --category VCS --bays 2 --hours 10 --stay 45")[0] == 0
    assert mo.solve("city/instance.json", k=1).sites["capacity"].tolist() == [26]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--columns trips:depat=x", "Did you mean 'depart'?"),
        ("--columns trip:depart=x", "Did you mean 'trips'?"),
        ("--columns depart=x", "must first name an input"),
        ("--columns sites:id=x", "there is no such input"),
        ("--layer trips=x", "not a file of map layers"),
        ("--sites nowhere.gpkg", "there is no file nowhere.gpkg"),
        ("--timezone Europe/Helsinky", "Did you mean 'Europe/Helsinki'?"),
        ("--period 7-9", "period must be like"),
        ("--category Cafe --open 7-9", "not a span of hours"),
        ("--goal medain", "Did you mean 'median'?"),
        ("--outbound", "is for --points"),
        ("--stay 5", "needs a --category"),
        ("-k -1", "k must be at least 0"),
        ("--gps-error nan", "must be a finite number"),
        ("--facility-tag amenity=cafe", "need the roads to be an OpenStreetMap extract"),
        ("--traces trips.csv --columns traces:customer=from", "needs a column time"),
    ],
)
def test_bad_options_end_with_a_message_and_write_nothing(run, options, message):
    status, out, err = run(f"{IMPORT} {options}")
    assert (status, out, Path("city").exists()) == (2, "", False)
    assert message in err


def test_an_import_replaces_an_earlier_one_and_nothing_else(run):
    Path("sites.csv").write_text("id,x,y\na,10,10\n")
    assert run(f"{IMPORT} --sites sites.csv")[0] == 0
    Path("city/notes.txt").write_text("mine")
    assert run(IMPORT)[0] == 0
    before = contents("city")
    assert "notes.txt" in before and "sites.parquet" not in before
    assert "nodes.parquet is an input" in run(IMPORT.replace("nodes.csv", "city/nodes.parquet"))[2]
    Path("trips.csv").write_text("from,to,depart\n0_0,3_0,soon\n")
    assert run(IMPORT)[0] == 2
    assert contents("city") == before
    pd.DataFrame({"id": [1]}).to_parquet("city/sites.parquet")
    assert "sites.parquet is not part of an imported city" in run(IMPORT)[2]


def test_settings_added_by_hand_are_not_replaced(run):
    run(IMPORT)
    file = Path("city/instance.json")
    document = json.loads(file.read_text())
    file.write_text(json.dumps(document, sort_keys=True))
    assert run(IMPORT)[0] == 0
    file.write_text(json.dumps(document | {"model": {"reach": 300}}))
    status, _, err = run(IMPORT)
    assert status == 2 and "instance.json has been edited" in err and "reach" in file.read_text()


@pytest.mark.parametrize("failing", range(8))
def test_a_failure_in_the_midst_of_replacing_loses_nothing(run, monkeypatch, failing):
    run(IMPORT)
    before, replace, moves = contents("city"), Path.replace, iter(range(100))

    def fail_once(source, target):
        if next(moves) == failing:
            raise OSError(errno.EIO, "Input/output error")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", fail_once)
    assert "Input/output error" in run(f"{IMPORT} --name other --columns trips:depart=")[2]
    assert contents("city") == before


def test_an_input_may_be_several_files_zipped_or_without_a_header(run):
    Path("a.csv").write_text("0_0,3_0,8:00\n")
    with zipfile.ZipFile("b.zip", "w") as archive:
        archive.writestr("b.csv", "0_1,5_1,9:00\n")
    rest = "--nodes nodes.csv --crs planar --out city --json"
    for files in ("roads.csv --trips a.csv --trips b.zip", "--trips a.csv b.zip roads.csv"):
        status, out, err = run(f"import {files} {rest} --columns trips:from=1 to=2 depart=3")
        assert (status, err, json.loads(out)["counts"]["trips"]) == (0, "", 2)
    assert "give each column's position" in run(f"import roads.csv --trips a.csv {rest}")[2]
    assert "ROADS is missing" in run(f"import --trips a.csv {rest}")[2]
