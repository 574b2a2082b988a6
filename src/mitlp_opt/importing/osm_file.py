"""An OpenStreetMap file, read in as many passes as are needed."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mitlp_opt.errors import InputError
from mitlp_opt.runtime.extras import require

EXTENSIONS = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
CREDIT = "© OpenStreetMap contributors, ODbL"


class Extract:
    """Each kind of object has a pass of its own, so their order in the file does not matter.

    An object is valid only until the next is read.
    """

    def __init__(self, path: Path, label: str) -> None:
        self._osmium = osmium = require("osmium", "osm", f"Reading {path.name}")
        self.path, self.label = path, label
        self._store = osmium.index.create_map("flex_mem")
        self._locator = osmium.NodeLocationsForWays(self._store)
        self._locator.ignore_errors()  # a clipped extract lacks the nodes beyond its edge
        self._is_located = False

    def nodes(self, keys: Iterable[str]) -> Iterator[Any]:
        """The nodes with one of those keys. The first pass notes where every node is."""
        first = [] if self._is_located else [self._locator]
        yield from self._read("NODE", *first, self._osmium.filter.KeyFilter(*keys))
        self._is_located = True

    def ways(self, keys: Iterable[str]) -> Iterator[Any]:
        return self._read("WAY", self._osmium.filter.KeyFilter(*keys), self._locator)

    def ways_by_id(self, ids: Iterable[int]) -> Iterator[Any]:
        wanted = self._osmium.filter.IdFilter([way for way in ids if way > 0])
        return self._read("WAY", wanted, self._locator)

    def relations(self, keys: Iterable[str]) -> Iterator[Any]:
        return self._read("RELATION", self._osmium.filter.KeyFilter(*keys))

    def locations(self, nodes: Iterable[int]) -> Iterator[Any]:
        """Of those of the nodes that the file has."""
        for node in nodes:
            try:
                yield self._store.get(node)
            except (KeyError, TypeError):
                continue

    def _read(self, kind: str, *steps: Any) -> Iterator[Any]:
        osmium = self._osmium
        # By its full path, as osmium would fetch a name that starts like a web address.
        path = self.path.absolute()
        ending = next(it for it in EXTENSIONS if path.name.lower().endswith(it))
        try:
            file = osmium.io.File(str(path), ending[1:])
            objects = osmium.FileProcessor(file, getattr(osmium.osm, kind))
            for step in steps:
                objects.with_filter(step)
            yield from objects
        except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
            raise InputError(
                f"{self.label} cannot be read as OpenStreetMap data: {error}"
            ) from error
