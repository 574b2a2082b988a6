"""Kinds of coordinates, mixed and mistaken."""

import numpy as np
import pytest

from mitlp_opt.city.projection import LON_LAT, convert
from mitlp_opt.core.errors import InputError
from tests.instance.towns import path_of, steps_of, street

DEGREES = np.array([[-73.99 + 0.001 * i, 40.75] for i in range(5)])
UTM = convert(DEGREES, LON_LAT, "EPSG:32618")


def rows(points, axes):
    return [
        {"id": name, "category": "VCS", **dict(zip(axes, point, strict=True))}
        for name, point in zip("abcde", points.tolist(), strict=True)
    ]


def trips(points, axes):
    columns = [f"{end}_{axis}" for end in ("from", "to") for axis in axes]
    ends = dict(zip(columns, [*points[0], *points[-1]], strict=True))
    return [{"customer": "u", "depart": "07:00", **ends}]


KINDS = [(DEGREES, ("lon", "lat")), (UTM, ("x", "y"))]


@pytest.mark.parametrize("nodes", KINDS)
@pytest.mark.parametrize("others", KINDS)
def test_kinds_can_be_mixed_and_results_use_the_nodes_kind(nodes, others):
    tables = {"nodes": rows(*nodes), "trips": trips(*others), "sites": rows(*others)}
    instance = street(crs="EPSG:32618", **tables, facilities=rows(*others))
    sites = instance.data.sites
    assert path_of(instance) == [*"abcde"]
    assert steps_of(instance, "along")[-1] == pytest.approx(337.8, abs=0.2)
    assert tuple(sites.position) == nodes[1]
    assert np.column_stack([*sites.position.values()]) == pytest.approx(nodes[0], rel=1e-10)
    assert instance.data.content.facilities.xy == pytest.approx(sites.xy)


@pytest.mark.parametrize("table", ["nodes", "trips", "sites", "facilities"])
def test_swapped_lon_and_lat_are_called_that(table):
    makers = {"nodes": rows, "trips": trips, "sites": rows, "facilities": rows}
    tables = {
        name: make(DEGREES, ("lat", "lon") if name == table else ("lon", "lat"))
        for name, make in makers.items()
    }
    with pytest.raises(InputError, match="seem to be swapped"):
        street(crs=None, **tables)


def test_a_latitude_beyond_the_pole_suggests_a_swap():
    with pytest.raises(InputError, match=r"row 1, column 'lat'.* swapped"):
        street(nodes=rows(np.add(DEGREES, [190, 0]), ("lat", "lon")))


@pytest.mark.parametrize("table", ["nodes", "trips", "sites", "facilities"])
@pytest.mark.parametrize("town", [{}, {"crs": "EPSG:32618", "nodes": rows(UTM, "xy")}])
def test_degrees_in_x_and_y_are_called_that(table, town):
    given = (trips if table == "trips" else rows)(DEGREES, "xy")
    with pytest.raises(InputError, match=f"{table}: columns .* look like degrees"):
        street(**town | {table: given})


def test_small_planar_positions_are_not_taken_for_degrees():
    assert path_of(street(sites=[{"id": "s", "x": 50.5, "y": 20.25}])) == ["s"]
    assert path_of(street(nodes=rows(np.linspace([0.1, 0.2], [0.9, 0.7], 5), "xy"))) == [*"abcde"]


def test_degrees_need_a_network_with_a_place_on_earth():
    with pytest.raises(InputError, match="Set `crs`"):
        street(trips=trips(*KINDS[0]))


def test_another_city_or_system_is_suspected():
    town = {"crs": "EPSG:32616", "nodes": rows(UTM, "xy")}
    with pytest.raises(InputError, match=r"wrong `crs`.*another city"):
        street(**town, trips=trips(*KINDS[0]))
    assert "no facility is near" in street(**town, facilities=rows(*KINDS[0])).warnings[0]


@pytest.mark.parametrize("table", ["trips", "sites", "facilities"])
@pytest.mark.parametrize("crs", ["planar", None])
def test_positions_on_nodes_near_the_origin_are_not_degrees(table, crs):
    xy = np.array([[12.345, 6.789], [13.5, 7.25], [250, 7], [500, 7], [750, 7]])
    given = (trips if table == "trips" else rows)(xy[[0, 1, 0, 1, 1]], "xy")
    data = street(crs=crs, nodes=rows(xy, "xy"), **{table: given}).data
    found = {"trips": data.content.xy, "sites": data.sites.xy}
    assert xy[0].tolist() in found.get(table, data.content.facilities.xy).tolist()


@pytest.mark.parametrize("position", [(12.345, 6.789), (14.321, 9.876)])
def test_one_facility_near_the_origin_of_a_plane_is_read(position):
    xy = np.array([[12.345, 6.789], [100, 7], [250, 7], [500, 7], [750, 7]])
    town = street(nodes=rows(xy, "xy"), facilities=[dict(zip("xy", position, strict=True))])
    assert town.data.existing.sites.xy.tolist() == [list(position)]
