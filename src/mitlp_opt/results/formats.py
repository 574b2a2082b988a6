"""Which instances can be shown in which way. It is known before solving."""

from pathlib import Path

from mitlp_opt.city.city import City
from mitlp_opt.city.projection import PLANAR
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.tables.write_geopackage import require_geopackage

CUSTOMER_TABLES = ("assignments", "unserved")


def crs_of(data: InstanceData) -> str | None:
    """The system of the sites' positions, if they have any."""
    return data.sites.plane.given_crs if data.sites.plane else None


def places_customers(data: InstanceData) -> bool:
    content = data.content
    return isinstance(content, City) or getattr(content, "xy", None) is not None


def require_positions(action: str, crs: str | None, are_placed: bool, table: str = "sites") -> None:
    """`are_placed` is what `places_customers` gives."""
    if what := {"turned_away": "hours", "groups": "totals", "won": "totals"}.get(table):
        raise InputError(f"Cannot {action}: `{table}` is a table of {what}. Write it as .csv.")
    if table in CUSTOMER_TABLES and not are_placed:
        raise InputError(
            f"Cannot {action}: this instance has no trips, and its customers no positions, so "
            f"`{table}` has no place on a map. Write it as .csv."
        )
    if crs is None:
        raise InputError(
            f"Cannot {action}: the sites have no positions. Give them `lon` and `lat`, or `x` and "
            "`y`, or write .html, .csv or .json."
        )


def require_format(
    name: str, extension: str, crs: str | None, are_placed: bool, table: str
) -> None:
    """Refuse the file `name` if such an instance cannot fill it."""
    if extension == ".png":
        require_positions(f"write {name}", crs, are_placed)
    elif extension == ".gpkg":
        require_geopackage(Path(name))
    elif extension == ".geojson":
        require_positions(f"write {name}", crs, are_placed, table)
        if crs == PLANAR:
            raise InputError(
                f"Cannot write {name}: GeoJSON holds longitudes and latitudes, and this instance "
                "is planar, with no place on Earth. Set its `crs` to the system of x and y, such "
                "as 'EPSG:32616', or write .html, .png or .csv."
            )
