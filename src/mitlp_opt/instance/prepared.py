"""What loading works out, stored beside the instance file and used only while it is still true."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import xxhash

from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.city_form import CityParts, read_city, with_facilities, with_sites
from mitlp_opt.instance.roads import Units
from mitlp_opt.instance.schema import Tables
from mitlp_opt.instance.settings import USED_IN_LOADING, Settings
from mitlp_opt.tables.layers import with_companions
from mitlp_opt.tables.mapped import MappedFile, write_mapped
from mitlp_opt.tables.read import paths_of
from mitlp_opt.tables.sealed import PREPARED_SUFFIX, prepared_path

_MAIN_TABLES = ("nodes", "roads", "trips", "points", "customers", "friends", "checkins", "basemap")
# The code and the libraries that decide what is stored.
_PACKAGES = ("core", "tables", "city", "instance", "problem", "demand")
_LIBRARIES = (
    *("numpy", "numba", "scipy", "pyarrow", "pyproj"),
    *("charset-normalizer", "python-calamine", "xlrd", "rasterio"),
)


class Prepared:
    """The prepared file of one instance file. It need not exist."""

    def __init__(self, instance: Path, *, will_write: bool = False) -> None:
        self.path = prepared_path(instance)
        self._instance, self._will_write = instance, will_write
        self._keys: dict[str, str] | None = None

    def read_city(
        self, tables: Tables, units: Units, settings: Settings, control: Control
    ) -> CityParts:
        """Other sites or facilities than the stored ones are read alone."""
        self._inputs = tables, units, settings
        parts, stored = None, {}
        with suppress(OSError, ValueError):
            if self._will_write or self.path.exists():
                self._keys = _keys(*self._inputs, control)
                file = MappedFile(self.path)
                if (
                    isinstance(stored := file.label, dict)
                    and stored.get("city") == self._keys["city"]
                ):
                    parts = file.read(control)
        if not isinstance(parts, CityParts) or self._keys is None:
            return read_city(tables, units, settings, control)
        if stored["sites"] != self._keys["sites"]:
            return with_sites(parts, tables, settings, control)
        if stored["facilities"] != self._keys["facilities"]:
            return with_facilities(parts, tables, settings)
        return parts

    def write(self, parts: CityParts, control: Control) -> None:
        """The file holds people's trips, so nobody may read it who cannot read all its tables."""
        if _keys(*self._inputs, control) != self._keys:
            raise InputError(f"The tables of {self._instance} changed while they were read.")
        tables, mode = self._inputs[0], self._instance.stat().st_mode
        for name in (*_MAIN_TABLES, "sites", "facilities"):
            for _, file in _files(paths_of(tables.source(name)) if name in tables else []):
                mode &= file.stat().st_mode
        write_mapped(self.path, self._keys, parts, mode, control)


def _keys(tables: Tables, units: Units, settings: Settings, control: Control) -> dict[str, str]:
    """The query and most settings play no part, so they can be edited freely."""

    def content(name: str) -> object:
        source = tables.source(name) if name in tables else None
        return _of_files(paths) if (paths := paths_of(source)) else source

    names = (*_MAIN_TABLES, "sites", "facilities")
    *main, sites, facilities = control.map(content, names)
    loading = [getattr(settings, name) for name in USED_IN_LOADING]
    facts = {
        "city": (_code(), units, loading, main, tables.headers, tables.layers, tables.cell),
        "sites": sites,
        "facilities": (facilities, settings.competition_radius, settings.brand_weights),
    }
    return {name: xxhash.xxh3_128_hexdigest(ascii(it).encode()) for name, it in facts.items()}


def _files(paths: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    """Each with its name, which gives its format and, in a partitioned table, holds values."""
    for path in paths:
        for file in filter(Path.is_file, (*with_companions(path), *sorted(path.rglob("*")))):
            if file.suffix != PREPARED_SUFFIX:
                yield file.relative_to(path.parent).as_posix(), file


def _of_files(paths: list[Path]) -> list[tuple[str, str]]:
    def checksum(file: Path) -> str:
        with file.open("rb") as content:
            return hashlib.file_digest(content, xxhash.xxh3_128).hexdigest()

    # A path counts by itself too, so that one which names no file is not overlooked.
    return [(it.name, "") for it in paths] + [(name, checksum(it)) for name, it in _files(paths)]


@cache
def _code() -> str:
    root, whole = Path(__file__).parents[1], xxhash.xxh3_128(sys.byteorder.encode())
    for file in sorted(file for it in _PACKAGES for file in (root / it).rglob("*.py")):
        whole.update(file.read_bytes())
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            version = getattr(sys.modules.get(library), "__version__", None)
            whole.update(f"{library} {version or metadata.version(library)}".encode())
    return whole.hexdigest()
