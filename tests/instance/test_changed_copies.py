"""A changed copy of a city is the one that a fresh load gives."""

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from tests.support.changing_towns import Town, assert_same


def changes(town):
    """Each alters the town's tables, and gives the same change for an instance."""
    tables, random = town.tables, town.random

    def move_sites(instance):
        tables["sites"] = town.sites(tables["sites"])
        return instance.with_sites(tables["sites"])

    def other_sites(instance):
        tables["sites"] = town.sites() if town.sometimes(0.7) else None
        return instance.with_sites(tables["sites"])

    def other_facilities(instance):
        tables["facilities"] = town.facilities() if town.sometimes(0.8) else None
        return instance.with_facilities(tables["facilities"])

    def other_trips(instance):
        add = town.trips(4) if town.sometimes(0.8) else None
        remove = random.random(len(tables["trips"])) < random.choice([0, 0.15])
        if "times" in tables["trips"] and town.sometimes(0.3):
            remove |= tables["trips"]["times"].notna().to_numpy()
        tables["trips"] = pd.concat([tables["trips"][~remove], add], ignore_index=True)
        return instance.with_trips(
            add, remove=remove if town.sometimes() else np.flatnonzero(remove)
        )

    kinds = [move_sites, other_sites, other_facilities]
    return random.permutation(kinds + [other_trips] * 2 * ("trips" in tables))


@pytest.mark.seeds(range(6))
def test_every_array_and_the_answer_equal_those_of_a_fresh_load(seed):
    town = Town(seed)
    first_tables = dict(town.tables)
    first = instance = mo.Instance(**town.tables, **town.keys)
    for step, change in enumerate(changes(town)):
        if step == 2:
            mo.solve(instance, method="local-search")  # which leaves its work with the city
        instance, fresh = change(instance), mo.Instance(**town.tables, **town.keys)
        # Messages about trips name the rows of the table that they came in.
        assert_same(instance.data, fresh.data, skip=("warnings", "row"))
        ours, theirs = (
            {it for it in each.warnings if "trips" not in it} for each in (instance, fresh)
        )
        assert ours == theirs
    one, other = mo.solve(instance), mo.solve(fresh)
    assert (one.status, one.objective) == (other.status, other.objective)
    pd.testing.assert_frame_equal(one.assignments, other.assignments)
    assert_same(first.data, mo.Instance(**first_tables, **town.keys).data)


def test_new_customers_of_a_city_that_lists_them_need_the_list():
    town = Town(0)
    tables = {name: town.tables[name] for name in ("nodes", "roads")}
    trips = [{"customer": name, "depart": "08:00", "from": 0, "to": 7} for name in "ab"]
    instance = mo.Instance(**tables, trips=trips[:1], customers=[{"id": "a"}])
    with pytest.raises(mo.InputError, match=r"row 1, column 'customer': there is no customer 'b'"):
        instance.with_trips(trips[1:])
    both = [{"id": "a"}, {"id": "b", "stay": 5}]
    fresh = mo.Instance(**tables, trips=trips, customers=both)
    assert_same(instance.with_trips(trips[1:], customers=both).data, fresh.data)


def test_a_table_that_the_caller_changes_later_changes_no_copy():
    town = Town(1)
    instance, before = mo.Instance(**town.tables, **town.keys), town.tables["facilities"].copy()
    town.tables["facilities"]["x"] += 50
    fresh = mo.Instance(**town.tables | {"facilities": before}, **town.keys)
    assert_same(instance.with_sites(town.tables["sites"]).data, fresh.data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda it: it.with_trips(remove=[30]), "from 0 to 29"),
        (lambda it: it.with_trips(remove=["c2"]), "remove must be row numbers"),
        (lambda it: it.with_trips(remove=[True, False]), "each of the 30 rows"),
        (lambda it: it.with_trips(remove=range(30)), "No trip would be left"),
        (lambda it: it.with_sites([{"id": "a", "node": "x"}]), "there is no node 'x'"),
        (lambda it: mo.Instance.from_matrix([[1]]).with_sites([]), "only a city with roads"),
        (lambda it: mo.Instance(**Town(4).tables).with_trips(remove=[0]), "points and no trips"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(mo.InputError, match=message):
        change(mo.Instance(**Town(0).tables))
