"""Rasters of people as a table of points."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from mitlp_opt.city.projection import LON_LAT, PLANAR
from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, left_out
from mitlp_opt.instance.squares import Squares, gather, gathered_note, in_system
from mitlp_opt.tables.rasters import Raster, open_raster

MOST_POINTS = 20_000_000
_MOST_UNPLACED = 0.01  # of the people. A map of the world has cells that straddle its edge.
# WorldPop's and GPW's names for people per hectare or km². The files themselves do not say so.
_OF_DENSITY = re.compile(r"[a-z]{3}_(pd|pph)_.*|gpw.v4.population.density.*", re.IGNORECASE)
_Part = tuple[Counts, Floats, Floats]


class RasterPoints:
    """The people of several files add up, whether those are tiles or age groups."""

    def __init__(self, label: str, crs: str | None, cell: float | None, control: Control) -> None:
        self._label, self._crs, self._cell, self._control = label, crs, cell, control
        self._parts: list[_Part] = []
        self._squares: Squares | None = None
        self._system = LON_LAT  # of the parts
        self._cells = self._held = self._merged = 0
        self.warnings: list[Finding] = []
        self.notes: list[Finding] = []

    def read(self, files: Sequence[Path], name: str, band: str | None) -> pa.Table:
        systems, corners = [], []
        for path in files:  # so that no file is refused after others have been read
            if _OF_DENSITY.fullmatch(path.name):
                raise InputError(
                    f"{self._label}: {path.name} is named as a density, and each cell must hold a "
                    "number of people. Use the publisher's population counts, or if these are "
                    "counts, rename the file."
                )
            with open_raster(path, name, band) as raster:
                systems.append(self._system_of(raster))
                corners.append(raster.corners)
        if PLANAR in systems and len({*systems}) > 1:
            raise InputError(f"{self._label}: only some files name their coordinate system.")
        shared = systems[0] if len({*systems}) == 1 else LON_LAT
        self._squares = Squares(self._cell, shared, np.vstack(corners)) if self._cell else None
        if self._squares or shared == PLANAR:
            self._system = self._squares.crs if self._squares else PLANAR
        for number, path in enumerate(files):
            with open_raster(path, name, band) as raster:
                self._add(raster, systems[number], number)
        if not self._cells:
            raise InputError(f"{self._label} has no cell with people in it.")
        self._merge()
        _, xy, people = self._parts.pop()
        if self._cell:
            note = gathered_note(self._label, self._cell, self._cells, "cell", len(people))
            self.notes.append(note)
        if self._system == PLANAR:
            return pa.table({"x": xy[:, 0], "y": xy[:, 1], "count": people})
        lon, lat = in_system(xy, self._system, LON_LAT).T
        return pa.table({"lon": lon, "lat": lat, "count": people})

    def _system_of(self, raster: Raster) -> str:
        if (system := raster.system or self._crs) is None:
            raise InputError(
                f"{raster.label} names no coordinate system. Name it with --crs, such as EPSG:4326 "
                "for degrees, or planar."
            )
        return system

    def _add(self, raster: Raster, system: str, file_number: int) -> None:
        windows, unplaced, lost, everyone = raster.windows(), 0, 0.0, 0.0
        for done, window in enumerate(windows):
            self._control.report("reading points", done / len(windows))
            number, xy, people = raster.read(window)
            xy, everyone = in_system(xy, system, self._system), everyone + people.sum()
            if not (placed := np.isfinite(xy[:, 0] + xy[:, 1])).all():
                unplaced, lost = unplaced + int((~placed).sum()), lost + people[~placed].sum()
                number, xy, people = number[placed], xy[placed], people[placed]
            self._cells += len(people)
            if self._squares:
                self._hold(gather(self._squares.keys(xy), xy, people))
            else:
                self._hold((number + (file_number << 40), xy, people))
        if lost > _MOST_UNPLACED * everyone:
            raise InputError(
                f"{raster.label}: {lost:,.0f} of {everyone:,.0f} people have no place on Earth. "
                "Its coordinate system seems to be wrong."
            )
        if unplaced:
            why = "with no place on Earth"
            self.warnings.append(left_out(raster.label, unplaced, "cell", why, f"{lost:g} people"))
        if raster.marks:
            why, marks = (
                "taken to have no data",
                ", ".join(f"{it:g}" for it in sorted(raster.marks)),
            )
            self.warnings.append(left_out(raster.label, raster.marked_cells, "cell", why, marks))

    def _hold(self, part: _Part) -> None:
        """Squares that several windows share are merged in time for memory to follow the answer."""
        self._parts.append(part)
        self._held += len(part[0])
        if self._squares and self._held > 2 * self._merged + (1 << 20):
            self._merge()
        elif not self._squares:
            self._check_size(self._held)

    def _merge(self) -> None:
        keys, xy, people = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        if self._squares:
            self._parts.append(gather(keys, xy, people))
        else:  # so that a cell's number does not depend on how the file is tiled
            order = np.argsort(keys, kind="stable")
            self._parts.append((keys[order], xy[order], people[order]))
        self._held = self._merged = len(self._parts[0][0])
        self._check_size(self._held)

    def _check_size(self, points: int) -> None:
        if points > MOST_POINTS:
            advice = "a larger --cell" if self._cell else "--cell, such as --cell 1000"
            raise InputError(
                f"{self._label} gives over {MOST_POINTS:,} points, which is the limit. Gather "
                f"them in squares with {advice}."
            )
