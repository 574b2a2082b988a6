import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.build import build_problem, category_of
from mitlp_opt.instance.fingerprint import differences, fingerprint
from mitlp_opt.instance.instance import Instance
from mitlp_opt.methods.forest import storage
from mitlp_opt.methods.forest.build import build_forest
from mitlp_opt.methods.forest.forest import forest_nodes, tree_text
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.methods.forest.storage import load_forest, save_forest

FIG1 = Path(__file__).parents[3] / "instances" / "fig1.json"
# Written by release 0.1.0. Never make these anew: they show that old files still open.
SAVED = Path(__file__).parent / "fixtures"
RIVALS = [{"x": 900, "y": 400, "category": "VCS"}, {"x": 100, "y": 700, "category": "VCS"}]


def city_tables():
    document = json.loads(FIG1.read_text())
    tables = {key: document[key] for key in document.keys() - {"format", "description"}}
    return tables | {"facilities": [dict(rival) for rival in RIVALS]}


def city(**changes):
    return Instance(**city_tables() | changes).data


def table_of_values(last=0.25):
    return Instance.from_matrix([[1, 0.5], [np.nan, last + 0.5]], query={"k": 1}).data


def print_of(data, **changes):
    query = replace(data.query, **changes)
    return fingerprint(data, query, category_of(data, query))


def forest_of(data):
    return build_forest(build_problem(data, data.query, Control()), Control(), exact=True)


def test_a_forest_comes_back_as_it_was(tmp_path):
    data = city()
    forest = forest_of(data)
    save_forest(forest, tmp_path / "saved", print_of(data))
    loaded = load_forest(tmp_path / "saved", print_of(data, k=3))
    assert forest_nodes(loaded).equals(forest_nodes(forest))
    assert (loaded.exact, loaded.switches.rank_by) == (True, "value")
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]


def test_files_of_the_first_format_still_open():
    forest = load_forest(SAVED / "city-v1.forest", print_of(city()))
    assert tree_text(forest) == ["l2(l2(l1, l2), l4(l3, l4))"]
    sites, claimed = pick_sites(forest, 2)
    assert forest.site_ids[sites].tolist() == ["l2", "l4"]
    assert claimed == pytest.approx(10.146021, abs=1e-6)
    forest = load_forest(SAVED / "values-v1.forest", print_of(table_of_values()))
    assert tree_text(forest) == ["1(1, 2)"]


def test_the_name_and_the_order_of_rows_do_not_matter():
    backwards = {key: rows[::-1] for key, rows in city_tables().items() if isinstance(rows, list)}
    other = city(**backwards, name="copy")
    assert differences(print_of(city()), print_of(other, category=" vcs")) == []


def test_the_numbering_of_nodes_and_the_last_bits_of_lengths_do_not_matter():
    data = city()
    old = data.content
    number = np.random.default_rng(0).permutation(len(old.visits.start) - 1).astype(np.int32)

    def renumbered(arcs):
        tail = number.repeat(np.diff(arcs.start))
        order = np.argsort(tail)
        start = np.searchsorted(tail[order], np.arange(len(arcs.start)))
        return type(arcs)(start, number[arcs.head][order], arcs.length[order] * (1 + 1e-13))

    new = replace(
        old,
        network=type(old.network)(*map(renumbered, old.network)),
        trips=old.trips._replace(node=number[old.trips.node]),
        site_node=number[old.site_node],
    )
    assert differences(print_of(data), print_of(replace(data, content=new))) == []


@pytest.mark.parametrize(
    ("table", "change", "phrase"),
    [
        ("roads", {"length": 500.01}, "the roads differ"),
        ("roads", {"oneway": True}, "the roads differ"),
        ("sites", {"capacity": 9}, "the sites differ"),
        ("sites", {"node": "a4"}, "the sites differ"),
        ("customers", {"stay": 111}, "the customers differ"),
        ("trips", {"depart": "07:00:01", "arrive": "07:04:01"}, "the trips differ"),
        ("trips", {"path": ["c4", "c3", "b3", "b2", "b1"]}, "the trips differ"),
        ("friends", {"a": "u4"}, "the friends differ"),
        ("checkins", {"count": 4}, "the check-ins differ"),
        ("facilities", {"x": 901}, "the facilities differ"),
        ("facilities", {"brand": "Volt"}, "the facilities differ"),
    ],
)
def test_a_change_to_one_row_is_named(table, change, phrase):
    rows = city_tables()[table]
    rows[0] |= change
    assert phrase in differences(print_of(city()), print_of(city(**{table: rows})))


def test_changed_values_are_named():
    assert differences(print_of(table_of_values()), print_of(table_of_values(0.25 + 1e-12))) == [
        "the values differ"
    ]


@pytest.mark.parametrize(
    ("model", "query", "message"),
    [
        ({"reach": 900}, {}, "`reach` was 4000 and is now 900"),
        ({"stay_seed": 1}, {}, "`stay_seed` was not set and is now 1"),
        ({}, {"category": "BSP"}, "the category was vcs .* and is now bsp"),
        ({}, {"exclude": ("l3",)}, r'`exclude` was not set and is now \["l3"\]'),
        ({}, {"serve_all": True}, "`serve_all` was not set and is now true"),
    ],
)
def test_another_query_or_setting_is_refused(model, query, message):
    data = city(model=city_tables()["model"] | model)
    with pytest.raises(InputError, match=message):
        load_forest(SAVED / "city-v1.forest", print_of(data, **query))


def test_damage_is_refused_or_harmless(tmp_path):
    whole, path = (SAVED / "city-v1.forest").read_bytes(), tmp_path / "damaged"
    nodes = forest_nodes(load_forest(SAVED / "city-v1.forest"))
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match="damaged"):
            load_forest(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert forest_nodes(load_forest(path)).equals(nodes)
        except InputError as error:
            assert "damaged" in str(error)


def test_foreign_files_are_refused(tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps({"kind": "forest"}))
    np.savez(tmp_path / "arrays.npz", label=np.arange(3))
    np.savez(tmp_path / "objects.npz", header=np.array([{}], object))
    for path in [FIG1, *tmp_path.iterdir()]:
        with pytest.raises(InputError, match="is not a saved forest"):
            load_forest(path)
    with pytest.raises(InputError, match="Cannot read"):
        load_forest(tmp_path / "absent")


def test_nodes_that_form_no_tree_are_refused(tmp_path):
    forest = load_forest(SAVED / "city-v1.forest")
    forest.left[0] = 0
    save_forest(forest, tmp_path / "loop", {})
    with pytest.raises(InputError, match="is damaged"):
        load_forest(tmp_path / "loop")


def test_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(storage, "_VERSION", 99)
        save_forest(load_forest(SAVED / "city-v1.forest"), tmp_path / "later", {})
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        load_forest(tmp_path / "later")
