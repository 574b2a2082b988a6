import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import mitlp_opt as mo
from mitlp_opt.instance.digest import instance_digest
from mitlp_opt.instance.fingerprint import fingerprint
from mitlp_opt.instance.published import is_published, read_published

DATA = Path(os.environ.get("MITLP_DATA", Path(__file__).parents[3] / "shared" / "data"))

# A path 1-2-3-4 of lengths 1, 5 and 2, once the second listing of 2-3 has replaced the first.
PMED = " 4 4 1\n 1 2 1\n 2 3 3\n 3 4 2\n 3 2 5\n"
# A unit costs 1 at site 1, which holds only 5 of the 7; 2 or 3 at site 2; and 0 at dear site 3.
CAP = " 3 2\n 5 10.\n 9 4.\n 9 99.\n 4\n 4. 8.\n 0.\n 3\n 3. 9. 0.\n"
TSP = """NAME : three
COMMENT : made up: a test
DIMENSION: 3
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 2.0e+00 2
3 5 6
EOF
"""


@pytest.fixture
def file_of(tmp_path):
    def write(text, name="case.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_pmed_takes_shortest_paths_and_the_last_of_a_repeated_edge(file_of):
    instance = read_published(file_of(PMED))
    assert mo.solve(instance).objective == -13
    assert mo.solve(instance, k=2).objective == -3


def test_pmed_keeps_free_edges_and_bars_unconnected_pairs(file_of):
    instance = read_published(file_of("4 2 2\n1 2 0\n3 4 7\n"))
    assert mo.solve(instance).objective == -7
    assert mo.solve(instance, k=1).status == "infeasible"


def test_cap_splits_demand_and_opens_only_the_sites_that_pay(file_of):
    result = mo.solve(read_published(file_of(CAP.replace("10.", "1."))))
    assert (result.objective, result.served) == (-(1 + 4 + 5 * 1 + 2 * 2), 7)
    assert list(result.sites.sort_values("id")["served"]) == [5, 2]
    assert mo.solve(read_published(file_of(CAP))).objective == -(4 + 8 + 9)


def test_capacity_fills_in_or_replaces_the_files_own(file_of):
    unstated = file_of(CAP.replace(" 5 10.", " capacity 10."), "unstated.txt")
    with pytest.raises(mo.InputError, match=r"line 2: .*Give `capacity`"):
        read_published(unstated)
    for path in (unstated, file_of(CAP)):
        assert mo.solve(read_published(path, capacity=7)).objective == -(10 + 7)
    with pytest.raises(mo.InputError, match="capacity must be"):
        read_published(unstated, capacity=0)


def test_tsplib_distances_are_rounded_down(file_of):
    assert mo.solve(read_published(file_of(TSP)), k=1).objective == -(2 + 5)  # 2.83 and 5


def tsplib_text(xy):
    rows = "".join(f"{number} {x} {y}\n" for number, (x, y) in enumerate(xy.tolist(), 1))
    return f"NAME : s\nDIMENSION: {len(xy)}\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n{rows}"


@pytest.mark.seeds(range(6))
def test_tsplib_answers_as_its_whole_table_does(file_of, seed):
    xy = np.random.default_rng(seed).integers(0, 60, (14 + seed % 5 * 6, 2)) / 2
    capacity, k = (len(xy) // 2 if seed % 2 else None), 3
    ours = read_published(file_of(tsplib_text(xy)), capacity=capacity)
    values, asked = 0 - np.floor(cdist(xy, xy)), {"serve_all": True}
    table = mo.Instance.from_matrix(values, xy=xy, capacity=capacity, query=asked, name="case")
    assert repr(ours) == repr(table)
    assert instance_digest(ours.data) == instance_digest(table.data)
    found, expected = (mo.solve(it, k=k) for it in (ours, table))
    assert (found.objective, found.popularity) == (expected.objective, expected.popularity)
    assert list(found.sites) == list(expected.sites)
    assert list(found.assignments) == list(expected.assignments)
    for ask in (
        lambda it: mo.score(it, ["1", "5", "9"]).objective,
        lambda it: mo.solve(it, k=k, method="local-search").objective,
        lambda it: mo.solve(it, k=k, method="forest").objective,
        lambda it: mo.check(it, k=k).sizes,
    ):
        assert ask(ours) == ask(table)
    with pytest.raises(mo.InputError, match="Nothing is worth serving"):
        mo.solve(ours, k=k, serve_all=False)


def test_what_a_release_stored_of_a_tsplib_file_still_names_it(file_of):
    number = np.arange(1, 13)
    xy = np.column_stack([number * number % 17 * 3.5, number * 7 % 11 * 4])
    data = read_published(file_of(tsplib_text(xy))).data
    assert instance_digest(data).startswith("8f2b58fc60f82989e45dc3bd2d799c24")
    assert fingerprint(data, data.query, None)["values"] == "d47b31dc66f884cd"


def test_a_tsplib_file_too_large_for_a_table_is_scored(file_of):
    """A row of points 1.5 apart, of which every other one is open."""
    xy = np.column_stack([1.5 * np.arange(100_000), np.zeros(100_000)])
    result = mo.score(file_of(tsplib_text(xy), "row.tsp"), list(map(str, range(1, 100_001, 2))))
    assert result.objective == -50_000


def test_gzip_and_windows_line_ends_are_read(tmp_path):
    path = tmp_path / "three.tsp.gz"
    path.write_bytes(gzip.compress(TSP.replace("\n", "\r\n").encode()))
    assert mo.solve(read_published(path), k=1).objective == -7
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(mo.InputError, match="Cannot read"):
        read_published(path)


def test_files_are_known_by_their_content(file_of, tmp_path):
    assert all(is_published(file_of(text)) for text in (PMED, CAP, TSP))
    assert not any(is_published(file_of(text)) for text in ("", '{"format": 1}', "a,b\n1,2", "7"))
    assert not is_published(tmp_path)
    assert not is_published(tmp_path / "absent.txt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hello", "line 1: expected"),
        (PMED[:-7], "line 4: the file ends before a node of edge 4"),
        (PMED + "1 4 1\n", "line 6: unexpected '1' after edge 4"),
        (PMED.replace("3 4 2", "3 5 2"), "line 4: a node of edge 3 must be at most 4"),
        (PMED.replace("3 4 2", "3 4 -2"), "line 4: the cost of edge 3 must be at least 0"),
        (PMED.replace("3 4 2", "3 4 nan"), "line 4: the cost of edge 3 must be a number"),
        (PMED.replace("4 4 1", "4 4 5"), "line 1: the number of medians must be at most 4"),
        (CAP[:-4], "line 9: the file ends before a cost of customer 2"),
        (CAP.replace("\n 3\n", "\n 0\n"), "line 8: the demand of customer 2 must be at least 1"),
        (CAP.replace("\n 3\n", "\n 2.5\n"), "line 8: the demand of customer 2 must be a whole"),
        (TSP.replace("EUC_2D", "GEO"), "line 4: EDGE_WEIGHT_TYPE is GEO"),
        (TSP.replace("DIMENSION: 3\n", ""), "line 4: the header has no DIMENSION"),
        (TSP.replace("3 5 6\n", ""), "line 8: the file ends after 2 of its 3 points"),
        (TSP.replace("3 5 6", "2 5 6"), "line 8: point 2 is listed twice"),
        (TSP.replace("3 5 6", "3 5 6 7"), "line 8: unexpected '7' after point 3"),
        ("9000000 1 1\n1 2 3\n", "9,000,000 sites by 9,000,000 customers needs about"),
        ("9000000 9000000\n", "GB of memory"),
        (TSP.replace(": 3", ": 9000000000000"), "GB of memory"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(file_of, text, message):
    with pytest.raises(mo.InputError, match=rf"case\.txt.*{message}"):
        read_published(file_of(text))


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("orlib/pmed/pmed1.txt", 5819),
        ("orlib/pmed/pmed4.txt", 3034),
        ("orlib/cap/cap41.txt", 1040444.375),
        ("orlib/cap/cap71.txt", 932615.750),
    ],
)
def test_published_optima_are_proved(name, cost):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not under MITLP_DATA ({DATA})")
    result = mo.solve(read_published(DATA / name))
    assert (result.status, result.objective) == ("optimal", pytest.approx(-cost, abs=0.01))
