"""The peopled cells of a GeoTIFF, window by window."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.core.memory import require_memory
from mitlp_opt.core.names import first_few
from mitlp_opt.tables.table import header_key

EXTENSIONS = (".tif", ".tiff", ".geotiff")
MOST_CELLS = 10**10
WINDOW_CELLS = 1 << 21
_CACHE_BYTES = 64 << 20  # each block is read once, and GDAL would keep a twentieth of the memory
_TOO_MANY = 2**31 - 1  # for one cell, so that this and more can only mark a lack of data
_MOST_MARKS = 3  # a census may mark the sea, other countries and withheld counts apart
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Cells(NamedTuple):
    number: Counts  # along the rows of the whole raster
    xy: Floats  # their centres, in the raster's own system
    people: Floats


def raster_files(paths: Sequence[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in EXTENSIONS]


def sidecars(path: Path) -> list[Path]:
    """The files beside a raster that may hold its place, system, mask and so on."""
    if not raster_files([path]) or not path.is_file():
        return []
    names = {path.name + it for it in (".aux.xml", ".aux", ".msk", ".ovr", "w")}
    names = {it.lower() for it in names | {path.stem + it for it in (".tfw", ".wld", ".tab")}}
    return sorted(it for it in path.parent.iterdir() if it.name.lower() in names and it.is_file())


@contextmanager
def open_raster(path: Path, name: str, band: str | None) -> Iterator["Raster"]:
    """`band` is a number from 1, or a band's description."""
    label = f"{name} ({path.name})"
    if not path.is_file():
        raise InputError(f"{name}: there is no file {path}.")
    rasterio = require("rasterio", "raster", f"Reading {path.name}")
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
            with warnings.catch_warnings(action="ignore"):  # a lack of place is named later
                file = rasterio.open(path.absolute(), driver="GTiff")
            with file:
                _refuse_links(file, path, label)
                yield Raster(file, label, band, f"--layer {name}=NUMBER")
    except (rasterio.errors.RasterioError, rasterio.errors.CRSError, OSError) as error:
        cause = error.__cause__ or error
        raise InputError(f"{label} cannot be read as a GeoTIFF: {cause}") from error


def _refuse_links(file: Any, path: Path, label: str) -> None:
    """GDAL opens masks and overviews in any format, and some formats fetch from the network."""
    if "OVERVIEW_FILE" in map(str.upper, file.tags(ns="OVERVIEWS")):
        raise InputError(f"{label} links to overviews elsewhere. Save it without them.")
    for other in sidecars(path):
        with other.open("rb") as content:
            if other.suffix.lower() in (".msk", ".ovr") and content.read(4) not in _TIFF:
                raise InputError(f"{label}: {other.name}, beside it, is not a TIFF. Remove it.")


class Raster:
    def __init__(self, file: Any, label: str, band: str | None, how_to_choose: str) -> None:
        self._file, self.label = file, label
        if file.width * file.height > MOST_CELLS:
            raise InputError(
                f"{label} has {file.width * file.height:,} cells; the limit is {MOST_CELLS:,}. "
                "Cut it to your region, as with gdal_translate -projwin."
            )
        if file.transform.is_identity or file.transform.is_degenerate:
            raise InputError(
                f"{label} does not say where its cells are. Save it as a GeoTIFF on a regular "
                "grid, as with gdalwarp."
            )
        kinds = dict(zip(file.indexes, (it.name for it in file.colorinterp), strict=True))
        self._alpha = [number for number, kind in kinds.items() if kind == "alpha"]
        bands = {it: file.descriptions[it - 1] for it in kinds if it not in self._alpha}
        if band is None and {"red", "green", "blue"} <= {*kinds.values()}:
            raise InputError(
                f"{label} is a picture in red, green and blue. Export the raw data, or choose a "
                f"band that holds people with {how_to_choose}."
            )
        self._band = _choose_band(bands, band, label, how_to_choose)
        if "complex" in file.dtypes[self._band - 1]:
            raise InputError(f"{label} holds complex numbers, not people.")
        is_on_earth = file.crs and (file.crs.is_geographic or file.crs.is_projected)
        self.system: str | None = file.crs.to_wkt() if is_on_earth else None
        self.corners = self._places(*np.mgrid[:2, :2].reshape(2, 4) * np.c_[[*file.shape]])
        self.marks: set[float] = set()  # that stand for no data, though the file does not say so
        self.marked_cells = 0

    def windows(self) -> list[Any]:
        """Of whole blocks, so that none is unpacked twice."""
        from rasterio.windows import Window

        (rows, columns), (high, wide) = self._file.shape, self._file.block_shapes[self._band - 1]
        advice = "Save it in tiles, as with gdal_translate -co TILED=YES."
        require_memory(high * wide * (16 + 8 * self._file.count), f"Reading {self.label}", advice)
        wide = min(columns, wide * max(1, WINDOW_CELLS // (high * wide)))
        high *= max(1, WINDOW_CELLS // (high * wide))
        return [
            Window(left, top, min(wide, columns - left), min(high, rows - top))
            for top in range(0, rows, high)
            for left in range(0, columns, wide)
        ]

    def read(self, window: Any) -> Cells:
        file, band = self._file, self._band
        stored, nodata = file.read(band, window=window), file.nodatavals[band - 1]
        scale, offset = file.scales[band - 1], file.offsets[band - 1]
        kept = stored == stored if offset else (stored > 0) | (stored < 0)  # neither keeps NaN
        if nodata is not None:
            with np.errstate(over="ignore"):
                kept &= stored != nodata
        # GDAL's mask is only one of these three, though a file may have them all.
        if [it.name for it in file.mask_flag_enums[band - 1]] in ([], ["per_dataset"]):
            kept &= file.read_masks(band, window=window) > 0
        for alpha in self._alpha:
            kept &= file.read(alpha, window=window) > 0
        place = np.flatnonzero(kept)
        values = stored.ravel()[place]
        is_short = values.dtype.kind in "iu" and values.itemsize <= 2
        if is_short and nodata is None and (top := np.iinfo(values.dtype).max) in values:
            raise InputError(
                f"{self.label} has cells of {top}, the most that they can hold, which may be "
                "people or mean no data. Declare its value for no data, as with gdal_translate "
                f"-a_nodata {top}, or -a_nodata 0 if they are people."
            )
        people = values.astype(np.float64) * scale + offset
        people[np.abs(people) < 1e-9 * abs(offset)] = 0  # what rounding leaves of nobody
        is_mark = (people < 0) | (people >= _TOO_MANY) | (values >= np.float64(_TOO_MANY))
        self._note_marks(values[is_mark])
        peopled = (people > 0) & ~is_mark
        row, column = np.divmod(place[peopled], window.width)
        row, column = row + window.row_off, column + window.col_off
        centres = self._places(row + 0.5, column + 0.5)
        return Cells(row * file.width + column, centres, people[peopled])

    def _note_marks(self, values: Any) -> None:
        self.marked_cells += len(values)
        self.marks.update(np.unique(values)[: _MOST_MARKS + 1].tolist())
        if len(self.marks) > _MOST_MARKS:
            shown = ", ".join(f"{it:g}" for it in sorted(self.marks)[: _MOST_MARKS + 1])
            raise InputError(
                f"{self.label} has cells of {shown}, which are no numbers of people, and too "
                "varied to mean no data. If they are nobody, set them to 0."
            )

    def _places(self, row: Any, column: Any) -> Floats:
        it = self._file.transform
        x, y = it.a * column + it.b * row + it.c, it.d * column + it.e * row + it.f
        return np.column_stack([x, y])


def _choose_band(bands: dict[int, str | None], asked: str | None, label: str, how: str) -> int:
    if asked is None and len(bands) == 1:
        return next(iter(bands))
    found = [it for it in bands if str(it) == asked]
    found = found or [
        it for it, text in bands.items() if asked and header_key(text or "") == header_key(asked)
    ]
    if len(found) == 1:
        return found[0]
    listed = [f"{it} ({text!r})" if text else str(it) for it, text in bands.items()]
    lack = "" if asked is None or found else f"no band {asked!r}, but "
    raise InputError(
        f"{label} has {lack}the bands {first_few(listed, most=12)}. Choose one with {how}."
    )
