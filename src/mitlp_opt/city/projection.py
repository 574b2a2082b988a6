"""Coordinates of any kind as metres on one plane."""

import numpy as np

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.sphere import EARTH_RADIUS

PLANAR = "planar"
LON_LAT = "EPSG:4326"
_MOST_SCALE_ERROR = 0.005
_BEYOND_AREA = 3  # degrees; a country often keeps to one zone


def check_crs(crs: object) -> str:
    """PLANAR, or a name of a coordinate system on Earth."""
    if isinstance(crs, str) and crs.strip().casefold() == PLANAR:
        return PLANAR
    import pyproj

    try:
        system = pyproj.CRS.from_user_input(crs)
    except (pyproj.exceptions.CRSError, TypeError, UnicodeError) as error:
        raise InputError(
            f"crs: {crs!r} is not a known coordinate system. Write 'planar' or, for example, "
            "'EPSG:32616'."
        ) from error
    if not (system.is_projected or system.is_geographic):
        raise InputError(f"crs: {crs!r} ({system.name}) does not give positions on a map.")
    return str(system.srs)


def is_in_degrees(crs: str) -> bool:
    if crs in (PLANAR, LON_LAT):
        return crs == LON_LAT
    import pyproj

    return bool(pyproj.CRS(crs).is_geographic)


def convert(points: Floats, source: str, target: str) -> Floats:
    """Eastings or longitudes come first. A point that has no place in `target` is infinite."""
    if source == target or not len(points):
        return points
    import pyproj

    transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    return np.column_stack(transformer.transform(points[:, 0], points[:, 1]))


def scale_error(points: Floats, crs: str, unit: float) -> float:
    """The worst error of a short step, east or north, at the corners of the box round the points.

    `unit` is that of the projected `crs`, in metres.
    """
    import pyproj

    (west, south), (east, north) = points.min(0), points.max(0)
    origins = np.tile([[west, south], [west, north], [east, south], [east, north]], (2, 1))
    ends = origins + np.repeat(np.eye(2), 4, axis=0) * 100 / unit
    origins, ends = convert(origins, crs, LON_LAT), convert(ends, crs, LON_LAT)
    return float(np.abs(pyproj.Geod(ellps="WGS84").inv(*origins.T, *ends.T)[2] / 100 - 1).max())


def share_in_area_of_use(points: Floats, crs: str) -> float:
    """Of a sample of `points`. It is 1 if the system does not say where it is used."""
    import pyproj

    if (area := pyproj.CRS(crs).area_of_use) is None:
        return 1.0
    lon, lat = np.nan_to_num(convert(points[:: 1 + len(points) // 1000], crs, LON_LAT)).T
    width = (area.east - area.west) % 360 or 360
    is_inside = (lon - area.west + _BEYOND_AREA) % 360 <= width + 2 * _BEYOND_AREA
    is_inside &= (lat >= area.south - _BEYOND_AREA) & (lat <= area.north + _BEYOND_AREA)
    return float(is_inside.mean())


class Plane:
    """The plane on which a city is measured, chosen to fit its points."""

    radius = 0.0  # of the sphere on which distances are measured, if they are not on the plane

    def __init__(self, points: Floats, crs: str, any_size: bool = False) -> None:
        """With `any_size`, a plane that is not the given system's own is only for maps."""
        self.given_crs = crs
        self._crs, self._unit = crs, 1.0
        if crs == PLANAR:
            return
        import pyproj

        system = pyproj.CRS(crs)
        if system.is_projected:
            self._unit = system.axis_info[0].unit_conversion_factor
            if scale_error(points, crs, self._unit) < _MOST_SCALE_ERROR:
                return
        lon, lat = convert(points, crs, LON_LAT).T
        placed = np.isfinite(lon) & np.isfinite(lat)
        lon, lat = (lon[placed], lat[placed]) if placed.any() else np.zeros((2, 1))
        if np.ptp(lon % 360) < np.ptp(lon) - 1:  # the city lies across the date line
            lon = lon % 360
        # Medians, so that a stray node at (0, 0) cannot pull the plane away from the city.
        centre = f"+lon_0={np.median(lon):.6f} +lat_0={np.median(lat):.6f}"
        kind = "aeqd" if any_size else "sterea"  # the first has room for the whole Earth
        self._crs, self._unit = f"+proj={kind} {centre} +datum=WGS84 +units=m", 1.0
        if any_size:
            self.radius = EARTH_RADIUS

    @property
    def on_earth(self) -> bool:
        return self._crs != PLANAR

    @property
    def is_given_in_feet(self) -> bool:
        if self.given_crs in (PLANAR, LON_LAT):
            return False
        import pyproj

        return "foot" in pyproj.CRS(self.given_crs).axis_info[0].unit_name

    def metres(self, points: Floats, crs: str) -> Floats:
        return convert(points, crs, self._crs) * self._unit

    def lon_lat(self, xy: Floats) -> Floats:
        """The way back, for a plane that is on Earth."""
        return convert(xy / self._unit, self._crs, LON_LAT)

    def in_space(self, xy: Floats) -> Floats:
        """With a third coordinate. The nearer two points are on the surface, the nearer in this."""
        if not self.radius:
            return np.column_stack([xy, np.zeros(len(xy))])
        lon, lat = np.radians(self.lon_lat(xy)).T
        axes = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
        return np.asarray(self.radius * np.column_stack(axes))

    def as_given(self, xy: Floats) -> Floats:
        """The way back to the kind of coordinates that the plane was made from."""
        return convert(xy / self._unit, self._crs, self.given_crs)

    def describe(self) -> tuple[str, str]:
        """The given system and the way that distances are measured, in words."""
        if not self.on_earth:
            return "planar, with no place on Earth", "in x and y as given, taken as metres"
        import pyproj

        system = pyproj.CRS(self.given_crs)
        if self._crs == self.given_crs:
            unit = system.axis_info[0].unit_name
            way = "in that system" + ("" if self._unit == 1 else f", converted from {unit}")
        else:
            way = "on a stereographic projection centred on the city"
            way = "on a sphere" if self.radius else way
            if system.is_projected:
                way += f", as the given system is over {_MOST_SCALE_ERROR:.1%} out of scale there"
        return f"{self.given_crs} ({system.name})", way
