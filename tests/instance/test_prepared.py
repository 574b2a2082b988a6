"""Prepared data is the same as a fresh load, and is used only while it is true."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.demand.paper import source
from mitlp_opt.demand.travel import roads
from mitlp_opt.instance import prepared
from mitlp_opt.tables import sealed
from mitlp_opt.tables.sealed import reading_ahead
from tests.support.changing_towns import Town, assert_same


def write(town, folder):
    folder.mkdir(exist_ok=True)
    for name, table in town.tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    files = {name: f"{name}.csv" for name in town.tables}
    (folder / "city.json").write_text(json.dumps({"format": 1, **town.keys, **files}))
    return folder / "city.json"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def loads(monkeypatch):
    """One item for each load that read the tables."""
    calls, read = [], prepared.read_city
    monkeypatch.setattr(prepared, "read_city", lambda *it: calls.append(1) or read(*it))
    return calls


def assert_as_fresh(path):
    ours, stored = mo.load(path), path.with_name("city.json.mitlp-prepared")
    aside = stored.rename(stored.with_name("aside"))
    assert_same(ours.data, mo.load(path).data)
    aside.rename(stored)


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_a_prepared_city_is_the_same_wherever_it_is_moved(seed, tmp_path, loads, monkeypatch):
    town = Town(seed)
    path = write(town, tmp_path / "here")
    before, fresh = contents(path.parent), mo.load(path)
    answer = mo.solve(fresh)
    assert contents(path.parent) == before
    stored = mo.prepare(path)
    assert contents(path.parent).keys() - before.keys() == {stored.name}

    moved = shutil.copytree(path.parent, tmp_path / "there") / path.name
    moved.parent.chmod(0o555)
    loads.clear()
    monkeypatch.delattr(roads, "build_hierarchy")
    if not answer.has_bays:
        monkeypatch.delattr(source, "fill_on_route")
    instance = mo.load(moved)
    assert not loads
    assert_same(instance.data, fresh.data)
    assert mo.solve(instance).assignments.equals(answer.assignments)
    assert contents(moved.parent) == contents(path.parent)
    if "trips" in town.tables:
        more = town.trips(3)
        assert_same(instance.with_trips(more).data, fresh.with_trips(more).data)


@pytest.mark.parametrize("table", ["nodes", "roads", "trips", "friends", "sites", "facilities"])
def test_an_edit_that_keeps_the_size_and_the_time_of_a_table_is_seen(table, tmp_path, loads):
    path = write(Town(0), tmp_path)
    mo.prepare(path)
    file = tmp_path / f"{table}.csv"
    status, (header, rows) = file.stat(), file.read_text().split("\n", 1)
    edits = {"trips": ("08:", "09:"), "friends": ("c2", "c4"), "roads": (",50", ",60")}
    old, new = edits.get(table, ("1", "2") if table == "facilities" else (".1", ".9"))
    assert old in rows
    file.write_text(f"{header}\n{rows.replace(old, new)}")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    loads.clear()
    mo.load(path)
    assert len(loads) == (table not in ("sites", "facilities"))
    assert_as_fresh(path)


@pytest.mark.parametrize(
    ("edit", "is_stale"),
    [
        ({"query": {"k": 3}, "name": "other"}, False),
        ({"model": {"reach": 10, "brand_weights": {"Elm": 1}}}, False),
        ({"model": {"measure": "minutes"}}, True),
        ({"model": {"speed": 5}}, True),
        ({"friends": None}, True),
        ({"friends": [{"a": "c2", "b": "c4"}]}, True),
    ],
)
def test_only_keys_that_loading_uses_make_it_stale(edit, is_stale, tmp_path, loads):
    path = write(Town(0), tmp_path)
    mo.prepare(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    loads.clear()
    mo.load(path)
    assert len(loads) == is_stale
    assert_as_fresh(path)


def test_a_damaged_or_foreign_file_costs_only_time(tmp_path, loads, monkeypatch):
    path = write(Town(0), tmp_path / "ours")
    fresh, stored = mo.load(path).data, mo.prepare(path)
    whole = stored.read_bytes()
    versions = [b"", whole[:20], whole[: len(whole) // 2], whole[:-1], bytes(len(whole))]
    versions.append(mo.prepare(write(Town(1), tmp_path / "theirs")).read_bytes())
    # The gaps between arrays are zeros, and mean nothing.
    used = np.flatnonzero(np.frombuffer(whole, np.uint8)).tolist()
    for at in (0, 16, 23, 24, *used[40 :: len(used) // 8]):
        versions.append(whole[:at] + bytes([whole[at] ^ 64]) + whole[at + 1 :])
    loads.clear()
    for content in versions:
        stored.unlink()
        stored.write_bytes(content)
        assert_same(mo.load(path).data, fresh)
    assert len(loads) == len(versions)

    assert mo.prepare(path).read_bytes() == whole
    loads.clear()
    monkeypatch.setattr(prepared, "_code", lambda: "another release")
    mo.load(path)
    assert loads


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(sealed, "_MOST_COPIED", 0)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("is_cut", [False, True])
def test_writing_into_the_file_does_not_reach_a_loaded_city(is_cut, tmp_path, loads):
    path = write(Town(0), tmp_path)
    fresh, stored = mo.load(path), mo.prepare(path)
    loads.clear()
    instance = mo.load(path)
    with stored.open("r+b") as file:
        file.write(bytes(stored.stat().st_size))
        file.truncate(0 if is_cut else None)
    assert not loads
    assert_same(instance.data, fresh.data)
    assert mo.solve(instance).assignments.equals(mo.solve(fresh).assignments)


@pytest.mark.usefixtures("either_size")
def test_writing_into_the_file_while_it_is_read_gives_the_same_city(tmp_path):
    path = write(Town(0), tmp_path / "ours")
    fresh, stored = mo.load(path).data, mo.prepare(path)
    other = mo.prepare(write(Town(1), tmp_path / "theirs"))

    def copy_over(progress):
        if progress.stage == "reading prepared data" and progress.fraction > 0.3:
            shutil.copyfile(other, stored)

    assert_same(mo.load(path, progress=copy_over, threads=1).data, fresh)
    assert stored.read_bytes() == other.read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has leases")
def test_a_forked_process_keeps_its_mapping_from_a_writer_too(tmp_path):
    script = """if True:
        import os, pathlib, sys
        from mitlp_opt.tables.leased import LeasedMapping
        path = pathlib.Path(sys.argv[1])
        path.write_bytes(b"old" * 9999)
        try:
            mapping = LeasedMapping(path)
        except OSError:
            sys.exit(77)
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            path.write_bytes(b"new")
        assert mapping[:] == b"old" * 9999
    """
    status = subprocess.run([sys.executable, "-c", script, tmp_path / "file"], check=False)
    if status.returncode == 77:
        pytest.skip("this file system has no leases")
    assert status.returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's mappings")
def test_a_file_is_neither_mapped_nor_open_as_it_is_replaced(tmp_path, monkeypatch):
    """Windows would refuse to replace it. It has no leases, so it treats every size alike."""
    path, replace, held = write(Town(0), tmp_path), Path.replace, []

    def watched(draft, target):
        process = psutil.Process()
        names = [it.path for it in (*process.memory_maps(), *process.open_files())]
        held.append([name for name in names if name.startswith(str(target))])
        return replace(draft, target)

    mo.prepare(path)
    monkeypatch.setattr(Path, "replace", watched)
    in_use = mo.load(path)
    mo.prepare(path)
    assert main(["prepare", str(path), "-q"]) == 0
    assert held == [[], []] and mo.solve(in_use).objective


def test_tables_that_change_while_they_are_read_are_not_stored(tmp_path):
    path = write(Town(0), tmp_path)

    def edit(progress):
        if progress.stage == "indexing trips":
            (tmp_path / "friends.csv").write_text("a,b\nc2,c4\n")

    with pytest.raises(mo.InputError, match="changed while they were read"):
        mo.prepare(path, progress=edit, threads=1)
    assert not list(tmp_path.glob("*prepared"))


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such permissions")
def test_it_is_as_private_as_the_most_private_table(tmp_path):
    path = write(Town(0), tmp_path)
    (tmp_path / "trips.csv").chmod(0o600)
    assert mo.prepare(path).stat().st_mode & 0o777 == 0o600


def test_the_commands_take_other_sites_and_facilities(tmp_path, capsys, loads):
    town = Town(1)
    path = write(town, tmp_path / "city")
    assert main(["prepare", str(path)]) == 0
    assert "city.json.mitlp-prepared" in capsys.readouterr().out
    town.tables |= {"sites": town.sites(), "facilities": town.facilities()}
    other = write(town, tmp_path / "other")
    sites = str(other.with_name("sites.csv"))
    files = ["--sites-file", sites, "--facilities-file", str(other.with_name("facilities.csv"))]
    loads.clear()
    assert main(["solve", str(path), *files, "--json"]) == 0
    assert not loads
    assert json.loads(capsys.readouterr().out)["sites"] == mo.solve(other).to_dict()["sites"]
    assert main(["solve", str(path), *files, "--out", sites]) == 2
    assert "part of the input" in capsys.readouterr().err


def test_generate_prepares_each_city_that_it_writes(tmp_path, loads):
    for seed in "01":
        sizes = ["--nodes", "60", "--roads", "80", "--customers", "20", "--friendships", "10"]
        assert main(["generate", "--out", str(tmp_path), "--seed", seed, *sizes, "-q"]) == 0
        loads.clear()
        mo.load(tmp_path / "instance.json")
        assert not loads
    mo.generate(nodes=60, roads=80, customers=20, friendships=10).write(tmp_path)
    assert not list(tmp_path.glob("*prepared"))  # it held the trips of the city that was replaced


def test_an_instance_without_roads_has_nothing_to_prepare(tmp_path):
    path = tmp_path / "values.json"
    path.write_text(json.dumps({"format": 1, "values": [{"site": 1, "customer": 1, "value": 1}]}))
    assert mo.prepare(path) is None
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_check_that_is_begun_ahead_misses_no_damage(is_damaged, tmp_path, loads):
    path = write(Town(0), tmp_path)
    fresh, stored = mo.load(path).data, mo.prepare(path)
    whole = stored.read_bytes()
    stored.write_bytes(whole[:-1] + bytes([whole[-1] ^ is_damaged]))
    loads.clear()
    others = set(threading.enumerate())
    with reading_ahead(stored):
        for thread in set(threading.enumerate()) - others:
            thread.join()
        assert_same(mo.load(path).data, fresh)
    assert len(loads) == is_damaged


def test_the_pairs_of_the_other_categories_in_the_tables_are_stored_too(tmp_path, monkeypatch):
    town = Town(0)
    stay = {"stay_mean": 20, "stay_sd": 5}
    town.keys["categories"] = {"Shop": stay | {"capacity": 4}, "Zoo": stay | {"capacity": 1}}
    town.tables["trips"] = town.trips(300)  # so that the capacity decides how many pairs are kept
    path = write(town, tmp_path)
    fresh = [mo.solve(path, category=name).assignments for name in ("Zoo", "Shop")]
    size = mo.prepare(path).stat().st_size
    assert mo.prepare(path).stat().st_size == size
    monkeypatch.delattr(source, "fill_on_route")
    instance = mo.load(path)
    for name, rows in zip(("Zoo", "Shop"), fresh, strict=True):
        assert mo.solve(instance, category=name).assignments.equals(rows)
