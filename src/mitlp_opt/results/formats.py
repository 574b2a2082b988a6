"""Which instances can be shown in which way. It is known before solving."""

from mitlp_opt.city.projection import PLANAR
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import InstanceData


def crs_of(data: InstanceData) -> str | None:
    """The system of the sites' positions, if they have any."""
    return data.sites.plane.given_crs if data.sites.plane else None


def require_positions(action: str, crs: str | None, is_city: bool, table: str = "sites") -> None:
    if table == "assignments" and not is_city:
        raise InputError(
            f"Cannot {action}: a value instance has no trips, so its assignments have no place on "
            "a map. Write them as .csv."
        )
    if crs is None:
        raise InputError(
            f"Cannot {action}: the sites have no positions. Give them `lon` and `lat`, or `x` and "
            "`y`, or write .html, .csv or .json."
        )


def require_format(name: str, extension: str, crs: str | None, is_city: bool, table: str) -> None:
    """Refuse the file `name` if such an instance cannot fill it."""
    if extension == ".png":
        require_positions(f"write {name}", crs, is_city)
    elif extension == ".geojson":
        require_positions(f"write {name}", crs, is_city, table)
        if crs == PLANAR:
            raise InputError(
                f"Cannot write {name}: GeoJSON holds longitudes and latitudes, and this instance "
                "is planar, with no place on Earth. Set its `crs` to the system of x and y, such "
                "as 'EPSG:32616', or write .html, .png or .csv."
            )
