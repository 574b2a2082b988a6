import numpy as np
import pytest

from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.parameters import read_categories, read_settings
from mitlp_opt.instance.query import Query, merge_query
from mitlp_opt.instance.settings import Category, Settings


def test_overrides_replace_only_what_they_give():
    base = Query("VCS", max_k=3, serve_all=True, exclude=("x",))
    assert merge_query(base, k=None, serve_all=None, budget=None) == base
    assert merge_query(base, k=np.int64(2), serve_all=False) == Query("VCS", 2, exclude=("x",))
    assert merge_query(Query(k=2), max_k=4) == Query(max_k=4)


@pytest.mark.parametrize(
    ("given", "ids"),
    [("l12", ("l12",)), (0, ("0",)), ([7.0, "007", 7], ("7", "007")), (np.arange(2), ("0", "1"))],
)
def test_site_ids_become_text(given, ids):
    assert merge_query(Query(), require=given).require == ids


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        *(({"k": k}, "k must be a whole number") for k in (True, 2.5, "2", np.nan, np.inf)),
        ({"max_k": -1}, "max_k must be at least 0"),
        ({"k": 1, "max_k": 2}, "not both"),
        ({"serve_all": "no"}, "true or false"),
        ({"category": 3}, "must be text"),
        ({"require": [None]}, "must list site ids"),
        ({"require": "a", "exclude": ["a"]}, "both required and excluded: a"),
        ({"budget": -1}, "budget must be at least 0"),
        ({"min_spacing": "400 m"}, "min_spacing must be a finite number"),
        ({"serveall": True}, "Did you mean 'serve_all'"),
        ({"base": 1}, "unknown key 'base'"),
    ],
)
def test_bad_queries(overrides, message):
    with pytest.raises(InputError, match=message):
        merge_query(Query(), **overrides)


def test_settings():
    given = {"popularity_weights": [1, 0], "brand_weights": {" Big  Volt": 2}, "stay_seed": 2**70}
    expected = Settings(popularity_weights=(1, 0), brand_weights={"big volt": 2}, stay_seed=2**70)
    assert read_settings(given) == read_settings(expected) == expected


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"reech": 1}, "Did you mean 'reach'"),
        ({"reach": 5}, "below twice reach"),
        ({"reach": np.nan}, "finite number"),
        ({"speed": 0}, "above 0"),
        ({"service_reward": -1}, "at least 0"),
        ({"utility_weights": [0.5, 0.5]}, "list of 3 numbers"),
        ({"utility_weights": [0.5, 0.5, 0.5]}, "sum to 1"),
        ({"utility_weights": [1.5, -0.5, 0]}, "at least 0"),
        ({"smoothing": [1, 1, 0.5]}, "at least 1"),
        ({"peers": "serve"}, "served"),
        ({"detour_scale": "observd"}, "Did you mean 'observed'"),
        ({"brand_weights": {"A": 1, "a": 2}}, "the same name"),
        ([], "must be an object"),
    ],
)
def test_bad_settings(model, message):
    with pytest.raises(InputError, match=message):
        read_settings(model)


def test_a_built_in_category_can_be_changed_in_part_and_a_new_one_may_lack_stays():
    assert read_categories({"VCS": {"capacity": 7}})["vcs"] == Category("VCS", 7, 117, 23)
    with pytest.raises(InputError, match="'Bar' needs stay_mean"):
        read_categories({"Bar": {"capacity": 7}})["bar"].stays()


@pytest.mark.parametrize(
    ("name", "entry", "capacity"),
    [
        ("VCS", {"bays": 4, "hours": 12}, 24),  # 24.6 stays of the built-in 117 minutes
        ("VCS", {"bays": 4, "hours": 12, "stay_mean": 30}, 96),
        ("Bar", {"bays": 1, "hours": 4.1, "stay_mean": 41, "stay_sd": 0}, 6),
        ("Bar", {"bays": 2.0, "hours": 168, "stay_mean": 60, "stay_sd": 5}, 336),
    ],
)
def test_bays_and_hours_make_a_capacity(name, entry, capacity):
    assert read_categories({name: entry})[name.lower()].capacity == capacity


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"bays": 4, "hours": 12, "capacity": 9}, "not both"),
        ({"hours": 12, "capacity": 9}, "not both"),
        ({"min_bays": 4, "max_bays": 3}, "needs max_bays of as many"),
        ({"open": "7-22"}, "not a span of hours"),
        ({"bays": 1, "hours": 1.9}, "capacity would be 0"),
        ({"bays": 0, "hours": 8}, "bays must be from 1"),
        ({"bays": 1.5, "hours": 8}, "bays must be a whole number"),
        ({"bays": 2, "hours": "8-18"}, "hours must be a finite number"),
        ({"bay": 2, "hours": 8}, "Did you mean 'bays'"),
    ],
)
def test_bad_bays_and_hours(entry, message):
    with pytest.raises(InputError, match=message):
        read_categories({"VCS": entry})
