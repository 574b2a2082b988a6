"""Compiled kernels on disk follow their source, and a cache that fails costs only time."""

import importlib
import sys

import numba
import pytest

from mitlp_opt.core import kernel_cache

PARTS = """
from enum import IntEnum
from typing import NamedTuple
import numpy as np
from mitlp_opt.core.jit import inner

IMPORTED, ATTRIBUTE, DEEP = 1, 2, 3
TABLE = np.array([4, 5])

class Kind(IntEnum):
    ONE = 6

class Pair(NamedTuple):
    first: int
    second: int

@inner
def callee(x, step=8):
    return x + DEEP + step + 9
"""
CALLER = """
import cached_parts
from cached_parts import IMPORTED, TABLE, Kind, Pair, callee
from mitlp_opt.core.jit import kernel

@kernel
def total(x):
    constants = IMPORTED + cached_parts.ATTRIBUTE + TABLE[1] + Kind.ONE.value
    return callee(x) + constants + Pair(x, 7).second

@kernel
def first(pair):
    return pair.first
"""
TOTAL = 41


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports the two modules afresh, as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "home" / "cache")

    def load(parts=PARTS):
        for name, code in ("cached_parts", parts), ("cached_caller", CALLER):
            (tmp_path / f"{name}.py").write_text(code)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("cached_caller")

    return load


def run(module):
    """The answer, and whether it came from the disk."""
    return module.total(0), bool(module.total.stats.cache_hits)


def test_a_kernel_is_reused_until_another_file_changes_what_it_computes(load):
    assert run(load()) == (TOTAL, False)
    assert run(load("# Lines move.\n" + PARTS + "UNUSED = 1\n")) == (TOTAL, True)
    for old, new in [
        ("= 1, 2, 3", "= 2, 2, 3"),
        ("= 1, 2, 3", "= 1, 3, 3"),
        ("= 1, 2, 3", "= 1, 2, 4"),
        ("[4, 5]", "[4, 6]"),
        ("ONE = 6", "ONE = 7"),
        ("step=8", "step=9"),
        ("+ 9", "+ 10"),
    ]:
        assert run(load(PARTS.replace(old, new))) == (TOTAL + 1, False), new


def test_a_kernel_follows_the_order_of_its_arguments_fields(load):
    module = load()
    assert module.first(module.Pair(1, 2)) == 1
    module = load(PARTS.replace("first: int\n    second: int", "second: int\n    first: int"))
    assert module.first(module.Pair(1, 2)) == 2


def test_a_damaged_entry_is_compiled_again_and_mended(load, tmp_path):
    run(load())
    (entry,) = tmp_path.rglob("*.kernel")
    whole = entry.read_bytes()
    for content in b"", whole[:-9] + bytes(9):
        entry.write_bytes(content)
        assert run(load()) == (TOTAL, False)
    assert run(load()) == (TOTAL, True)


def test_a_read_only_install_uses_the_home_and_without_one_still_runs(load, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file in the way stops root too, as no permission does
    (tmp_path / "home").touch()
    assert run(load()) == (TOTAL, False)
    (tmp_path / "home").unlink()
    assert [run(load()), run(load())] == [(TOTAL, False), (TOTAL, True)]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: kernel_cache.Path("~/.cache"))
    assert run(load()) == (TOTAL, False)
    assert not (tmp_path / "~").exists()


def test_kernels_with_and_without_bounds_checks_are_kept_apart(load, monkeypatch):
    run(load())
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    assert run(load()) == (TOTAL, False)
