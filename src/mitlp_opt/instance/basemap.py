"""The table `basemap`: towns, villages and water, and which of the places a site is in."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.city.basemap import PLACE_KINDS, WATER_KINDS, Basemap, Outlines, PlaceLabels
from mitlp_opt.city.snapping import NodeFinder
from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.names import in_words
from mitlp_opt.instance.data import Sites
from mitlp_opt.instance.positions import Frame, read_points
from mitlp_opt.tables.ids import read_labels
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table, header_key

_NEAR = 5000.0  # metres; a site that is farther from every place has no locality


def read_basemap(table: Table, frame: Frame) -> Basemap | None:
    """A row is a place, or a point of water. Successive points with one `line` are joined."""
    if not table.rows:
        return None
    xy, kinds = frame.metres(table, read_points(table, frame.crs)), (*PLACE_KINDS, *WATER_KINDS)
    label, labels = read_labels(table, "kind")
    numbers = {name: number for number, name in enumerate(kinds)} | {"": kinds.index("village")}
    kind = np.array([numbers.get(it.casefold(), -1) for it in labels], np.int32)[label]
    table.refuse(kind < 0, "kind", f"is not {in_words(kinds, 'or')}.")

    name, names = read_labels(table, "name")
    named = np.flatnonzero((kind < len(PLACE_KINDS)) & table.filled("name"))
    named = named[np.argsort(kind[named], kind="stable")]
    is_town = (kind[named] <= kinds.index("town")).astype(np.int32)
    places = PlaceLabels(np.array(names, object)[name[named]], xy[named], is_town)

    wet = np.flatnonzero(kind >= len(PLACE_KINDS))
    line = np.column_stack([read_numbers(table, "line", 0), kind])[wet]
    first = np.flatnonzero(np.diff(line, axis=0, prepend=np.nan).any(1))
    owner = kind[wet[first]] - len(PLACE_KINDS)
    return Basemap(places, Outlines(xy[wet], np.append(first, len(wet)), owner))


def localities(places: PlaceLabels, xy: Floats) -> pa.Array:
    """The name of the place that is nearest to each point, if any is near."""
    if not len(places.xy):
        return pa.nulls(len(xy), pa.large_string())
    nearest, distance = NodeFinder(places.xy).nearest(np.nan_to_num(xy, nan=1e12))
    return pa.array(places.names, pa.large_string()).take(pa.array(nearest, mask=distance > _NEAR))


def with_localities(sites: Sites, places: PlaceLabels) -> Sites:
    """Unless the user's table has a column `locality` of its own."""
    if sites.xy is None or not len(places.xy) or "locality" in map(header_key, sites.others):
        return sites
    column = pa.chunked_array([localities(places, sites.xy)])
    return replace(sites, others={"locality": column, **sites.others})
