"""Kept columns share one budget, and never change an answer."""

import numpy as np
import pytest

from mitlp_opt.problem import cache
from mitlp_opt.problem.cache import CachedSource, ColumnCache, MemoryBudget
from tests.support.problems import random_problem


@pytest.fixture
def made(monkeypatch):
    """The sites whose columns were made, under a budget that holds 40 columns in all caches."""
    monkeypatch.setattr(cache, "BUDGET", MemoryBudget())
    monkeypatch.setattr(cache, "MOST_BYTES", 50 * 8400)
    return []


def fetch(kept, sites, made):
    def make(missing):
        made.extend(missing.tolist())
        return [(np.full(1000, float(site)),) for site in missing]

    made.clear()
    assert [column[0] for (column,) in kept.fetch(list(sites), make)] == list(sites)
    return list(made)


def test_a_full_cache_keeps_its_first_columns(made):
    kept = ColumnCache()
    assert len(fetch(kept, range(60), made)) == 60
    assert fetch(kept, range(60), made) == list(range(40, 60))


def test_a_cache_of_recent_columns_drops_the_least_recently_used(made):
    kept = ColumnCache(keep_recent=True)
    for sites in range(40), [0], [40]:
        fetch(kept, sites, made)
    assert fetch(kept, [0, 1, 2, 40], made) == [1]


def test_caches_share_the_budget_until_one_is_gone(made):
    first, second = ColumnCache(), ColumnCache()
    fetch(first, range(30), made), fetch(second, range(30), made)
    assert fetch(second, range(30), made) == list(range(10, 30))
    del first
    fetch(second, range(30), made)
    assert fetch(second, range(30), made) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_cached_source_gives_fresh_copies_of_the_same_columns(seed):
    plain = random_problem(seed).source
    cached, sites = CachedSource(plain), np.zeros(1, np.int32)
    for _ in range(2):
        found = cached.values(sites)
        np.testing.assert_equal(tuple(found), tuple(plain.values(sites)))
        np.testing.assert_equal(cached.details(sites).utility, found.value)
        found.value[:] = np.nan
