"""A result's tables as map layers, each site in the colour that the report gives it."""

from collections.abc import Iterator, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.city.projection import LON_LAT, PLANAR
from mitlp_opt.core.extras import require
from mitlp_opt.results import shapes, words
from mitlp_opt.results.catchments import demand_polygons, site_colours
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.formats import crs_of, places_customers
from mitlp_opt.results.layers import COLOURS
from mitlp_opt.results.scene import Scene
from mitlp_opt.tables.write_geopackage import Geometry, write_geopackage


def write_layers(path: Path, given: Mapping[str, pa.Table], summary: Summary, scene: Scene) -> None:
    shapely = require("shapely", "geo", f"Writing {path.name}")
    tables, crs = dict(given), crs_of(scene.data)
    places = "sites", "existing", "closed"
    sites = [site for name in places for site in given[name].to_pylist()]
    label = {site["id"]: words.site_name(site) for site in sites}
    colour = dict(zip(label, site_colours(summary, scene), strict=True))
    colour |= {it["id"]: COLOURS["rival"] for it in compress(summary.existing, summary.rivals)}

    def styled(table: pa.Table, site: str, **columns: Mapping[str, str]) -> pa.Table:
        ids = table[site].to_pylist()
        for name, by_site in columns.items():  # before the user's own, so as to keep their names
            table = table.add_column(1, name, pa.array(map(by_site.get, ids), pa.string()))
        return table

    def points(found: shapes.Shapes) -> Geometry:
        each = (shapely.Point(it[0]) if len(it) else None for it in found.positions)
        return Geometry("Point", each)

    geometries = {}
    for name in places:
        tables[name] = styled(given[name], "id", colour=colour, label=label)
        if crs:
            columns = {it: given[name][it].to_numpy() for it in scene.data.sites.position}
            geometries[name] = points(shapes.site_shapes(columns, crs, is_ranked=False))
    tables["assignments"] = styled(given["assignments"], "site", colour=colour)
    if crs and places_customers(scene.data):
        geometries["unserved"] = points(shapes.unserved_shapes(scene))
        # A line of no length is invalid, and would stop a GIS's own tools.
        paths = shapes.assignment_shapes(scene, is_detour=False).positions
        lines = (shapely.LineString(it) if len(it) > 1 else None for it in paths)
        geometries["assignments"] = Geometry("LineString", lines)
    if crs and (polygons := demand_polygons(scene)) is not None:
        rows = _rows_with_most(scene, polygons)
        ids, group = np.unique(given["assignments"]["site"].to_numpy()[rows], return_inverse=True)
        table = pa.table({"site": pa.array(ids, pa.string())})
        tables["catchments"] = styled(table, "site", colour=colour, label=label)
        joined = _joined(scene, polygons[scene.customer[rows]], group)
        geometries["catchments"] = Geometry("MultiPolygon", joined)
    write_geopackage(path, tables, geometries, None if crs == PLANAR else LON_LAT)


def _rows_with_most(scene: Scene, polygons: Any) -> Any:
    """For each customer with a polygon, a row of the site that serves most of them."""
    pair = scene.customer.astype(np.int64) * (scene.site.max(initial=0) + 1) + scene.site
    _, rows, of_row = np.unique(pair, return_index=True, return_inverse=True)
    rows = rows[np.argsort(-np.bincount(of_row, scene.count), kind="stable")]
    rows = rows[np.unique(scene.customer[rows], return_index=True)[1]]
    return rows[polygons[scene.customer[rows]].astype(bool)]


def _joined(scene: Scene, polygons: Any, group: Any) -> Iterator[Any]:
    import shapely

    by_group = shapely.make_valid(polygons)[np.argsort(group)]
    for some in np.split(by_group, np.bincount(group).cumsum())[:-1]:
        parts = shapely.get_parts(shapely.union_all(some))
        area = shapely.MultiPolygon([it for it in parts if it.geom_type == "Polygon"])
        yield shapely.transform(area, lambda xy: shapes.written_positions(scene, xy))
