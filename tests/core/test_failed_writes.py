"""Writes that fail midway or are killed."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.core.atomic import atomic_path, staging_folder
from mitlp_opt.core.journal import open_journal

KILLED = """
import os, pathlib, sys
from mitlp_opt.core.atomic import staging_folder
with staging_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "trips.parquet").write_text("half")
    os._exit(9)
"""


@contextmanager
def disk_full_after(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with patch.object(sys, "dont_write_bytecode", True):  # Python would keep a cut-off .pyc
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("command", "name"),
    [("solve", "a.json"), ("solve", "a.csv"), ("solve", "a.html"), ("export", "a.mps")],
)
def test_a_failed_write_names_its_file_and_keeps_the_old(
    fig1_path, tmp_path, capsys, command, name
):
    words = [command, str(fig1_path), "--out", str(tmp_path / name)]
    assert main(words) == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with disk_full_after(20):
        assert main(words) == 2
    assert f"Cannot write {tmp_path / name}: File too large." in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_failed_table_of_a_city_is_named(tmp_path, capsys):
    with disk_full_after(500):
        assert main(["generate", "tiny", "--out", str(tmp_path / "town")]) == 2
    assert re.search(r"Cannot write .*town.\w+\.parquet: File too large", capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


def test_a_failed_journal_is_named_and_keeps_its_whole_lines(tmp_path):
    refused = pytest.raises(mo.InputError, match=r"runs\.jsonl: File too large")
    with disk_full_after(100), refused, open_journal(tmp_path, ()) as journal:
        journal.add([{"key": "short"}])
        journal.add([{"key": "long" * 50}])
    with open_journal(tmp_path, ()) as journal:
        assert list(journal.records) == ["short"]


def test_a_rerun_removes_a_killed_writers_folder_and_no_other(tmp_path):
    (own := tmp_path / ".writing-chapters").mkdir()
    (own / "one.txt").write_text("mine")
    with staging_folder(tmp_path) as live:
        subprocess.run([sys.executable, "-c", KILLED, tmp_path])
        (tmp_path / ".writing-empty").mkdir()
        assert len(list(tmp_path.iterdir())) == 4
        assert main(["generate", "tiny", "--out", str(tmp_path)]) == 0
        assert set(tmp_path.glob(".writing-*")) == {own, live}
    assert list(tmp_path.glob(".writing-*")) == [own]


def test_writers_in_one_folder_never_disturb_each_other(tmp_path):
    def write(number):
        with atomic_path(tmp_path / str(number)) as draft:
            draft.write_text(str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(400)))
    assert sorted(int(path.read_text()) for path in tmp_path.iterdir()) == list(range(400))
