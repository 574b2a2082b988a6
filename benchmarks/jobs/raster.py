"""A raster of people, gathered in squares."""

import time
from pathlib import Path

import numpy as np
import rasterio

from mitlp_opt.core.control import Control
from mitlp_opt.instance.schema import Reading, Tables

# Cells of about 100 m, as WorldPop and the Global Human Settlement Layer lay them out.
GRIDS = {
    "degrees": ("EPSG:4326", rasterio.Affine(1 / 1200, 0, 29, 0, -1 / 1200, 4)),
    "Mollweide": ("ESRI:54009", rasterio.Affine(100, 0, 12_000_000, 0, -100, 4_200_000)),
}
_TILE, _NO_DATA = 256, -99999


def write(log, path, grid, side):
    """A tenth of the cells are peopled, evenly, which leaves hardly a square empty."""
    rng, draft, total = np.random.default_rng(0), Path(path).with_suffix(".draft"), 0.0
    draft.parent.mkdir(parents=True, exist_ok=True)
    layout = {"tiled": True, "compress": "lzw", "nodata": _NO_DATA}
    with rasterio.open(draft, "w", "GTiff", side, side, 1, *GRIDS[grid], "float32", **layout) as it:
        for top in range(0, side, _TILE):
            values = np.full((min(_TILE, side - top), side), _NO_DATA, np.float32)
            peopled = rng.random(values.shape, np.float32) < 0.1
            values[peopled] = rng.lognormal(1, 1, peopled.sum())
            total += values[peopled].sum(dtype=np.float64)
            it.write(values, 1, window=((top, top + len(values)), (0, side)))
        it.update_tags(people=repr(float(total)))
    draft.replace(path)


def gather(log, path, cell):
    """The points as any instance or import reads them."""
    given = {"nodes": (), "roads": (), "points": path}
    table = Tables(given, Control(threads=log.threads), Reading(cell=cell)).read("points")
    with rasterio.open(path) as file:
        kept = np.sum(table.column("count").to_numpy()) / float(file.tags()["people"])
    log.note(squares=table.rows, lost=abs(1 - kept), cpu_seconds=time.process_time())
