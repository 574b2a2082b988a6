import json
from pathlib import Path

import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.sources.importing.maps import grid

RELEASED = Path(__file__).parents[1] / "released" / "files"
NEAR = {"goal": "coverage", "within": 250}


def street(counts=(4, 3, 2, 1), name="street", **tables):
    """Homes and sites along one street, on which the nodes are 200 m apart."""
    homes = zip(("ann", "bob", "cyd", "dee"), (0, 4, 8, 11), counts, strict=True)
    points = [{"id": who, "node": f"{x}_0", "count": n, "depart": "8:00"} for who, x, n in homes]
    sites = [{"id": f"s{x}", "node": f"{x}_0", "name": f"Lot {x}"} for x in range(12)]
    return mo.Instance(**grid(12, 1), points=points, sites=sites, name=name, **tables)


def by(frame, key, value):
    return dict(zip(frame[key], frame[value], strict=True))


def test_what_changes_is_counted_by_hand():
    town = street()
    a, b = (mo.score(town, it, **NEAR) for it in (["s1", "s4", "s8"], ["s0", "s4", "s11"]))
    changes = mo.compare(a, b)
    kinds = {"s11": "opened", "s8": "closed", "s0": "moved", "s4": "kept"}
    assert by(changes.sites, "id", "change") == kinds and changes.is_comparable
    (move,) = (row for row in changes.rows("sites") if row["change"] == "moved")
    assert (move["from_id"], move["from_name"], move["metres"]) == ("s1", "Lot 1", 200)
    figures = by(changes.figures, "figure", "change")
    assert figures["served"] == -1 and figures["mean_travel"] == pytest.approx(-800 / 9)
    assert changes.people["people"].tolist() == [1, 2, 4, 4, 0]
    assert mo.compare(b, a).people["people"].tolist() == [2, 1, 4, 0, 4]
    assert "plan serves 1 fewer" in changes.headline and not changes.warnings
    assert "moved" not in mo.compare(a, b, radius=199).headline
    assert mo.compare(a, a).headline == "3 sites kept. The second plan serves as many."


def test_as_many_moves_are_paired_as_can_be():
    """The nearest pair, s3 and s2, would leave the other two too far apart."""
    a, b = (mo.score(street(), it, **NEAR) for it in (["s0", "s3"], ["s2", "s5"]))
    assert by(mo.compare(a, b).sites, "from_id", "id") == {"s0": "s2", "s3": "s5"}


def test_more_bays_are_a_resizing_with_its_effect_first_come():
    town = street(categories={"Plug": {"min_bays": 1, "max_bays": 4, "stay_mean": 60}})
    a, b = (mo.score(town, ["s0"], category="Plug", total_bays=it, **NEAR) for it in (1, 3))
    changes = mo.compare(a, b)
    (row,) = changes.rows("sites")
    assert (row["change"], row["bays_a"], row["bays_b"]) == ("resized", 1, 3)
    assert "2 more first come, first served, and 2 more at best" in changes.headline
    assert changes.differences == ("total_bays is 1 in A and 3 in B",) and changes.is_comparable


@pytest.mark.parametrize(
    ("town", "query", "warning"),
    [
        ({}, {"within": 450}, "different questions: within is 250 in A and 450 in B"),
        ({}, {"goal": "median", "within": 9000}, "different questions: goal is coverage"),
        ({"name": "lane"}, {}, "different instances: the name"),
        ({"counts": (4, 3, 2, 9)}, {}, "different instances: the number of people"),
    ],
)
def test_plans_that_cannot_be_set_against_each_other_are_said_to_be(town, query, warning):
    changes = mo.compare(mo.solve(street(), 2, **NEAR), mo.solve(street(**town), 2, **NEAR | query))
    assert warning in changes.warnings[0] and not changes.is_comparable and changes.people.empty
    assert changes.figures.dropna()["figure"].tolist() == ["sites"]


def test_other_values_under_the_same_name_are_noticed():
    a, b = (mo.solve(mo.Instance.from_matrix([[value, 1.0]]), 1) for value in (1.0, 2.0))
    assert "another travel or utility" in mo.compare(a, b).warnings[0]


def test_results_of_the_first_release_are_read(tmp_path):
    old = RELEASED / "imported-result.json"
    new = mo.solve(RELEASED / "imported" / "instance.json", 3, exclude="s3")
    changes = mo.compare(old, new)
    assert changes.is_comparable and changes.differences == ("k is 2 in A and 3 in B",)
    assert by(changes.figures, "figure", "change")["served"] == new.served - 8
    planar = mo.compare(RELEASED / "generated-result.json", RELEASED / "forest-result.json")
    assert planar.is_comparable and "taken as metres" in planar.warnings[0]
    assert not mo.compare(old, RELEASED / "generated-result.json").is_comparable


def test_a_move_is_in_metres_whatever_the_coordinates():
    sites = [
        {"id": name, "x": 990_000 + feet, "y": 200_000} for name, feet in (("a", 0), ("b", 1000))
    ]
    values = [{"site": name, "customer": "ann", "value": 1} for name in "ab"]
    town = mo.Instance(sites=sites, values=values, crs="EPSG:2263")
    a, b = (mo.score(town, [it]).to_dict() for it in "ab")
    assert mo.compare(a, b).sites["metres"][0] == pytest.approx(304.8, abs=0.1)


def test_the_command_writes_every_form_and_names_nobody(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mo.score(street(), ["s1"], **NEAR).write("a.json")
    mo.score(street(), ["s0", "s8"], **NEAR).write("b.json")
    assert (
        main(["compare", "a.json", "b.json", "--out", "c.json", "--out", "c.csv", "--out", "c.png"])
        == 0
    )
    text = capsys.readouterr().out
    assert "200 m from Lot 1" in text and Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(Path("c.json").read_text())["sites"][0]["change"] == "opened"
    everything = text + Path("c.json").read_text() + Path("c.csv").read_text()
    assert not any(who in everything for who in ("ann", "bob", "cyd"))
    assert main(["compare", "a.json", "b.json", "--out", "b.json"]) == 2
    assert main(["compare", "a.json", "c.json"]) == 2
    assert "c.json is not a result" in capsys.readouterr().err
