"""The saved forest: a NumPy `.npz` archive of plain arrays and a JSON header, with no pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.fingerprint import differences
from mitlp_opt.methods.forest.forest import NO_CHILD, ForestStructure, method_name
from mitlp_opt.methods.registry import METHODS
from mitlp_opt.problem.switches import BUILDING, CHOICES, Switches

_KIND = "mitlp-opt forest"
_VERSION = 1
_ARRAYS = {
    "label": "<i4",
    "left": "<i4",
    "right": "<i4",
    "depth": "<i4",
    "served": "<i8",
    "capacity": "<i8",
    "value": "<f8",
    "popularity": "<f8",
}
# What reading a cut, altered or foreign archive can raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
)


def save_forest(
    forest: ForestStructure, path: str | os.PathLike[str], fingerprint: Mapping[str, str]
) -> None:
    header = {
        "kind": _KIND,
        "version": _VERSION,
        "exact": forest.exact,
        **forest.switches.given(),
        "fingerprint": dict(fingerprint),
        "site_ids": forest.site_ids.tolist(),
    }
    arrays = {name: getattr(forest, name).astype(dtype) for name, dtype in _ARRAYS.items()}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    # Given a name and not a file, NumPy would add `.npz` to it.
    with atomic_path(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=text, **arrays)


def load_forest(
    path: str | os.PathLike[str], fingerprint: Mapping[str, str] | None = None
) -> ForestStructure:
    """With a `fingerprint`, a forest that was built from anything else is refused."""
    path = Path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            header = _read_header(archive, path)
            forest = _read_forest(archive, header)
        changes = [] if fingerprint is None else differences(header["fingerprint"], fingerprint)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a saved forest, or is damaged. Make one with `forest build`."
        ) from error
    if changes:
        raise InputError(
            f"{path} was built from another instance or query: {'; '.join(changes)}. "
            "Build the forest again."
        )
    return forest


def _read_array(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(f"{name}.npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _read_header(archive: zipfile.ZipFile, path: Path) -> Any:
    header = json.loads(_read_array(archive, "header").tobytes())
    if header["kind"] != _KIND:
        raise ValueError("another kind of file")
    if header["version"] > _VERSION:
        raise InputError(
            f"{path} has forest format {header['version']}, and this release reads up to "
            f"{_VERSION}. Upgrade mitlp-opt, or build the forest again."
        )
    return header


def _read_forest(archive: zipfile.ZipFile, header: Any) -> ForestStructure:
    arrays = {
        name: _read_array(archive, name).astype(dtype[1:], casting="equiv")
        for name, dtype in _ARRAYS.items()
    }
    site_ids = np.array(header["site_ids"], object)
    exact = bool(header["exact"])
    # Early files name only `rank_by`, and took the other steps as their method does.
    named = Switches(**{name: header.get(name) for name in BUILDING})
    switches = METHODS[method_name(exact)].switched(named).only(BUILDING)
    forest = ForestStructure(site_ids, exact, switches, **arrays)
    if any(array.shape != (len(forest.label),) for array in arrays.values()):
        raise ValueError("arrays of different lengths")
    parents = ~forest.is_leaf
    children = np.append(forest.left[parents], forest.right[parents])
    sound = (
        all(choice in CHOICES[name] for name, choice in switches.given().items())
        and ((forest.label >= 0) & (forest.label < len(site_ids))).all()
        and (forest.right[~parents] == NO_CHILD).all()
        and np.array_equal(np.sort(children), np.flatnonzero(forest.depth))
        and np.array_equal(forest.depth[children], np.tile(forest.depth[parents] + 1, 2))
    )
    if not sound:
        raise ValueError("the nodes do not form trees")
    return forest
