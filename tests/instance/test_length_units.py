import itertools

import pytest

import mitlp_opt as mo
from tests.instance.towns import steps_of, street

METRES_IN = {"m": 1, "km": 1000, "ft": 0.3048, "mi": 1609.344}


def roads(*lengths):
    ends = itertools.pairwise("abcde")
    return [{"from": a, "to": b, "length": it} for (a, b), it in zip(ends, lengths, strict=True)]


@pytest.mark.parametrize(("unit", "name"), [("km", "kilometres"), ("ft", "feet"), ("mi", "miles")])
def test_another_unit_is_named_unless_it_is_stated(unit, name):
    given = roads(*(metres / METRES_IN[unit] for metres in (104, 110, 150, 300)))
    with pytest.raises(mo.InputError, match=f'seem to be in {name}.*"length_unit": "{unit}"'):
        street(roads=given)
    instance = street(roads=given, length_unit=unit)
    assert steps_of(instance, "along") == pytest.approx([0, 104, 214, 364, 664])
    assert not instance.warnings


def test_feet_between_positions_in_feet_are_named():
    nodes = [{"id": it, "x": 1e6 + 1500 * i, "y": 2e5} for i, it in enumerate("abcde")]
    for length in (1500, 2200):
        with pytest.raises(mo.InputError, match="seem to be in feet"):
            street(nodes=nodes, roads=roads(*[length] * 4), crs="EPSG:2263")
    instance = street(nodes=nodes, roads=roads(*[1500] * 4), crs="EPSG:2263", length_unit="ft")
    assert steps_of(instance, "along")[1] == pytest.approx(457.2)


@pytest.mark.parametrize("lengths", [(328, 328, 328, 110), (250,) * 4, (400,) * 4, (0, 0, 0, 100)])
def test_winding_roads_and_connectors_are_metres(lengths):
    assert steps_of(street(roads=roads(*lengths)), "along")[-1] == sum(lengths)


def test_roads_shorter_than_the_straight_line_need_a_stated_unit():
    short = roads(*[30.48] * 4) * 3
    with pytest.raises(mo.InputError, match="If x and y are in feet"):
        street(roads=short)
    with pytest.raises(mo.InputError, match="seem to be in degrees"):
        street(roads=roads(*[0.0009] * 4))
    for accepted in ({"length_unit": "m"}, {"description": "Imported by mitlp-opt from a.csv."}):
        assert "0.305 times the straight line" in street(roads=short, **accepted).warnings[0]
    with pytest.raises(mo.InputError, match="length_unit cannot be 'yd'"):
        street(length_unit="yd")


@pytest.mark.parametrize(("length", "cause"), [(2, "that short"), (10_000, "winds that much")])
def test_lengths_that_fit_no_network_need_a_stated_unit(length, cause):
    nodes = [{"id": it, "x": 5e5 + 100 * i, "y": 4.5e6} for i, it in enumerate("abcde")]
    given = {"nodes": nodes, "roads": roads(*[length] * 4) * 3, "crs": "EPSG:32618"}
    with pytest.raises(mo.InputError, match=cause):
        street(**given)
    assert steps_of(street(**given, length_unit="m"), "along")[1] == length


def test_a_drawing_may_be_to_a_small_scale():
    assert steps_of(street(roads=roads(*[10_000] * 4) * 3), "along")[1] == 10_000


def test_web_mercator_is_not_taken_for_metres():
    nodes = [{"id": it, "x": -8.24e6 + 132 * i, "y": 4.97e6} for i, it in enumerate("abcde")]
    with pytest.raises(mo.InputError, match="Web Mercator"):
        street(nodes=nodes, roads=roads(*[100] * 4) * 3, crs=None)
    ends = [{"from": it["from"], "to": it["to"]} for it in roads(*[0] * 4)]
    given = {"nodes": nodes, "trips": [{"from": "a", "to": "e", "depart": "08:00"}]}
    with pytest.raises(mo.InputError, match="--crs EPSG:3857"):
        mo.import_city(ends, **given)
    for crs, metres in (("EPSG:3857", 400), ("planar", 528)):
        city = mo.import_city(ends, crs=crs, **given).instance()
        assert steps_of(city, "along")[-1] == pytest.approx(metres, rel=0.01)
