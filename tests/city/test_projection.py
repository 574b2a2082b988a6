import numpy as np
import pyproj
import pytest

from mitlp_opt.city.projection import LON_LAT, Plane, check_crs, convert
from mitlp_opt.core.errors import InputError

MANHATTAN = np.array([[-74.01, 40.70], [-73.93, 40.85], [-73.80, 40.65]])


def assert_true_to_earth(xy, degrees, tolerance):
    on_earth = pyproj.Geod(ellps="WGS84").line_lengths(*degrees.T)
    assert np.hypot(*np.diff(xy, axis=0).T) == pytest.approx(on_earth, rel=tolerance)


@pytest.mark.parametrize(
    "degrees",
    [
        MANHATTAN,
        np.array([[179.95, -16.8], [-179.9, -16.7], [-179.8, -16.9], [179.9, -16.9]]),
        np.array([[-0.1, 51.5], [0.1, 51.4]]),
        np.array([[15.6, 78.2], [15.9, 78.3]]),
    ],
)
def test_degrees_become_true_metres_anywhere(degrees):
    assert_true_to_earth(Plane(degrees, LON_LAT).metres(degrees, LON_LAT), degrees, 1e-5)


@pytest.mark.parametrize(("crs", "unit"), [("EPSG:32618", 1), ("EPSG:2263", 1200 / 3937)])
def test_a_fitting_system_is_used_as_it_is_times_its_unit(crs, unit):
    points = convert(MANHATTAN, LON_LAT, crs)
    assert Plane(points, crs).metres(points, crs) == pytest.approx(points * unit, abs=1e-6)


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:32615", "EPSG:4269"])
def test_a_distorting_system_is_replaced(crs):
    points = convert(MANHATTAN, LON_LAT, crs)
    assert_true_to_earth(Plane(points, crs).metres(points, crs), MANHATTAN, 1e-5)


def test_names_of_systems():
    assert check_crs(" Planar") == "planar"
    assert check_crs(32616) == "EPSG:32616"


@pytest.mark.parametrize("crs", ["plane", "EPSG:0", "EPSG:4978", [1], True])
def test_an_unusable_system_is_refused(crs):
    with pytest.raises(InputError, match="crs"):
        check_crs(crs)
