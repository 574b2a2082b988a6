import numpy as np
import pytest

from mitlp_opt.core.counting import tally, translate


def test_tally_adds_to_the_counts():
    items, counts = np.random.default_rng(0).integers(0, 9, 200, np.int32), np.ones(10, np.int64)
    tally(items, counts)
    assert counts.tolist() == [1 + items.tolist().count(it) for it in range(10)]


@pytest.mark.parametrize("kind", [np.int32, np.int64])
@pytest.mark.parametrize("least", [-3, 0, 5])
def test_items_outside_the_table_are_translated_to_its_last_entry(kind, least):
    items = np.array([np.iinfo(kind).min, *range(-9, 12), np.iinfo(kind).max], kind)
    table, out = np.array([7, 4, 9, -1], np.int32), np.empty(len(items), np.int32)
    translate(items, table, least, out)
    known = {least: 7, least + 1: 4, least + 2: 9}
    assert out.tolist() == [known.get(it, -1) for it in items.tolist()]
