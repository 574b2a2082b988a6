import errno
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mitlp_opt as mo
from mitlp_opt.sources.generator.city import generate_city


@pytest.fixture(scope="module")
def city():
    return generate_city("tiny", seed=7, capacity=4)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_folder_says_that_it_is_synthetic(city, tmp_path):
    path = city.write(tmp_path / "new" / "city")
    document = json.loads(path.read_text())
    assert (path.name, document["synthetic"], document["name"]) == ("instance.json", True, "tiny")
    assert document["description"].endswith("preset tiny, seed 7, capacity 4.")
    assert document["query"] == {"category": "VCS", "k": 2}
    trips = pq.read_table(path.parent / document["trips"])
    assert trips["path"].type.value_type == pa.int32()
    assert trips.to_pylist() == city.tables["trips"].to_pylist()


def test_the_folder_and_the_instance_are_the_same_problem(city, tmp_path):
    loaded, direct = mo.solve(mo.load(city.write(tmp_path))), mo.solve(city.instance())
    assert (loaded.status, loaded.served) == ("optimal", 8)
    assert loaded.objective == pytest.approx(direct.objective)


def test_a_city_replaces_an_earlier_one_and_nothing_else(city, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    city.write(tmp_path)
    path = generate_city("tiny", sites=None, capacity=None).write(tmp_path)
    assert "sites" not in json.loads(path.read_text())
    assert not (tmp_path / "sites.parquet").exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["instance.json", "roads.parquet"])
def test_a_users_file_is_never_replaced(city, tmp_path, name):
    if name == "instance.json":
        (tmp_path / name).write_text('{"format": 1, "synthetic": true}')
    else:
        pq.write_table(pa.table({"from": [1]}), tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(mo.InputError, match=f"{name} is not part of a generated city"):
        city.write(tmp_path)
    with pytest.raises(mo.InputError, match="is a file"):
        city.write(tmp_path / name)
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_things_as_they_were(city, tmp_path, monkeypatch):
    generate_city("tiny").write(tmp_path)
    before, write_table = contents(tmp_path), pq.write_table

    def fill_up(table, path, *rest):
        if path.name == "trips.parquet":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_table(table, path, *rest)

    monkeypatch.setattr(pq, "write_table", fill_up)
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(mo.InputError, match="No space left"):
            city.write(folder)
    assert contents(tmp_path) == before
