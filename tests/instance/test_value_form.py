import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.instance import Instance
from tests.instance.towns import flatten


def values(*rows):
    return [dict(zip(("site", "customer", "value"), row, strict=True)) for row in rows]


def test_tables_become_packed_columns_in_the_order_of_the_ids():
    data = Instance(
        sites=[{"id": "t", "capacity": 2, "bonus": -3.5}, {"id": "s"}, {"id": "unused"}],
        customers=[{"id": 9, "count": 98}, {"id": 10}],
        values=values(("t", 9, 0.4), ("s", 9, 1e9 + 0.1), ("t", 10, -0.1)),
    ).data
    assert flatten(data.content) == [
        "[0, 1, 3]",
        "[1, 3, 3]",
        "[1, 0, 1]",
        "[1000000000.1, -0.1, 0.4]",
    ]
    assert data.sites.capacity.tolist() == [UNLIMITED, 2, UNLIMITED]
    assert (data.sites.bonus.tolist(), data.sites.xy) == ([0, -3.5, 0], None)
    assert data.customers.counts.tolist() == [1, 98]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("s", "u", 1), ("s", "v", None)], "values, row 2, column 'value': the cell is blank"),
        ([("s", "u", "lots")], "values, row 1, column 'value': 'lots' is not a finite"),
        ([("s", "u", -np.inf)], "values, row 1, column 'value': -inf is not a finite"),
        ([("s", "u", 1), ("s", "u", 2)], "row 2.*already have a value, in row 1"),
        ([("x", "u", 1)], "row 1, column 'site': there is no site 'x'"),
        ([], "values has no rows"),
    ],
)
def test_faults_are_named(rows, message):
    with pytest.raises(InputError, match=message):
        Instance(sites=[{"id": "s"}], values=values(*rows))


def test_a_matrix_is_the_same_as_its_tables():
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((12, 11)) < 0.1, np.nan, rng.normal(size=(12, 11)))
    bonus, counts, xy = rng.normal(size=12), rng.integers(1, 5, 11), rng.random((12, 2))
    tables = Instance(
        sites=[
            {"id": i + 1, "capacity": 3, "bonus": bonus[i], "x": x, "y": y}
            for i, (x, y) in enumerate(xy)
        ],
        customers=[{"id": j + 1, "count": count} for j, count in enumerate(counts)],
        values=values(*((i + 1, j + 1, v) for (i, j), v in np.ndenumerate(matrix) if v == v)),
        query={"k": 2},
    )
    dense = Instance.from_matrix(
        matrix, capacity=3, bonus=bonus, counts=counts, xy=xy, query={"k": 2}
    )
    assert dense.data.sites.ids[:5].tolist() == ["1", "10", "11", "12", "2"]
    assert flatten(dense.data) == flatten(tables.data)


def test_an_infinite_capacity_is_no_limit():
    instance = Instance.from_matrix([[1], [2]], capacity=[np.inf, 4])
    assert instance.data.sites.capacity.tolist() == [UNLIMITED, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": [1, 2]}, "matrix of sites by customers"),
        ({"values": [[1, 2], [3]]}, "array of numbers"),
        ({"values": [[1, np.inf]]}, "row 1, column 2: inf"),
        ({"capacity": [1, 2]}, "capacity must be one number or 1"),
        ({"capacity": 2.5}, "not a whole number"),
        ({"counts": [1, 0]}, "row 2, column 'count'"),
        ({"xy": [0, 0]}, "xy must have shape"),
    ],
)
def test_a_bad_matrix_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Instance.from_matrix(**{"values": [[1, 2]]} | arguments)


def test_a_row_of_totals_does_not_pass_in_silence():
    customers = [{"id": "u", "count": 3}, {"id": "Total", "count": 3}]
    instance = Instance(customers=customers, values=values(("s", "u", 1)))
    assert instance.warnings == ("values has no row for 1 customer: Total.",)


@pytest.mark.parametrize("bonus", [0, -3])
@pytest.mark.parametrize("nearest", [-5, 0])
def test_distances_given_as_values_are_refused_unless_everyone_is_served(bonus, nearest):
    rows = values(("Near", "a", nearest), ("Near", "b", -7), ("Far", "a", -40), ("Far", "b", -35))
    instance = Instance(values=rows, sites=[{"id": it, "bonus": bonus} for it in ("Near", "Far")])
    for call in (
        lambda: mo.solve(instance, k=1),
        lambda: mo.gap(instance, k=1),
        lambda: mo.score(instance, ["Far"]),
    ):
        with pytest.raises(InputError, match=r"Nothing is worth serving.*minimise.*`serve_all`"):
            call()
    assert mo.solve(instance, k=1, serve_all=True).objective == nearest - 7 + bonus


def test_a_site_is_found_by_a_name_that_looks_like_its_id():
    instance = Instance(values=values(("North\u00a0Mall", "a", 1), ("South", "a", 2)))
    assert mo.solve(instance, k=1, require=["North Mall"]).objective == 1
    assert mo.score(instance, ["North Mall"]).objective == 1
