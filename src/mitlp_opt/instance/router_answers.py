"""The JSON in which OSRM, openrouteservice and Valhalla answer a request for a matrix."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.checks import one_of
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted
from mitlp_opt.instance.travel_cells import UNITS, Layout, without_marks
from mitlp_opt.tables.document import read_document

# Their keys come in any order. Only `warnings` is also a key of an instance.
_START = re.compile(
    rb'[^{]*{\s*"(code|durations|distances|sources|destinations|targets|metadata|units|algorithm'
    rb'|id|data_version|fallback_speed_cells)"|.*"sources_to_targets"\s*:',
    re.DOTALL,
)
_IN_A_CELL = {"durations": "time", "distances": "distance"}  # of Valhalla's longer form
_LENGTHS = {"m": "metres", "km": "km", "kilometers": "km", "mi": "mi", "miles": "mi"}
_LEAST_DISTANCE = -1000.0  # metres


class Answer(NamedTuple):
    travel: Floats  # a row for each source, with NaN for no route
    unit: str
    ends: tuple[Floats | None, Floats | None]  # the sources' lon and lat, and the destinations'


def is_router_answer(file: Path) -> bool:
    """Told by its start, since an instance file may be large. A pipe can be read only once."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return _START.match(content.read(2000).replace(b"\0", b"")) is not None
    return False


def read_answer(
    file: Path, label: str, key: str | None, layout: Layout, warnings: list[Finding]
) -> Answer:
    """`key` chooses between the durations and the distances."""
    document = read_document(file)
    content = document.get("sources_to_targets", document)
    usual = "distances" if isinstance(content, dict) and "durations" not in content else "durations"
    key = one_of("router's matrix", key or usual, _IN_A_CELL)
    try:
        is_whole = isinstance(content, dict)
        rows = (
            content[key] if is_whole else [[it[_IN_A_CELL[key]] for it in row] for row in content]
        )
        travel = np.array(rows, np.float64)
        height, width = travel.shape
    except (KeyError, TypeError, ValueError):
        travel = np.empty(0)
    if not travel.size:
        raise InputError(f"{label} has no matrix of numbers {key!r}, as a router gives.")
    unit = layout.unit or ("seconds" if key == "durations" else _length_unit(document))
    sources = _positions(document.get("sources"), height)
    targets = _positions(document.get("destinations", document.get("targets")), width)

    def cell(place: int) -> str:
        return f"{label}, {key!r}, row {place // width + 1}, column {place % width + 1}"

    # OSRM's distance falls below 0 between some places that are close together.
    slips = (travel < 0) & (travel * UNITS[unit][1] > _LEAST_DISTANCE) & (key == "distances")
    if (slips := slips & ~np.isin(travel, (-1, *(layout.no_route or ())))).any():
        row, column = np.nonzero(slips)
        first, taken = travel[slips][0], "0"
        travel[slips] = 0
        if sources is not None and targets is not None:
            from pyproj import Geod

            metres = Geod(ellps="WGS84").inv(*sources[row].T, *targets[column].T)[2]
            travel[slips], taken = metres / UNITS[unit][1], "the straight line"
        warnings.append(
            Finding(
                "negative_distances",
                "{cell}: took {first:g} as {taken} ({distances} below 0 in all).",
                "The data gives {distances} below 0, which had to be replaced.",
                taken=taken,
                distances=counted(len(row), "distance"),
                private={"cell": cell(int(slips.argmax())), "first": first},
            )
        )
    flat = without_marks(
        travel.ravel(), layout, lambda at, problem: InputError(f"{cell(at)}: {problem}"), warnings
    )
    return Answer(flat.reshape(height, width), unit, (sources, targets))


def _length_unit(document: Mapping[str, Any]) -> str:
    """openrouteservice repeats the request. Valhalla counts kilometres, and the others metres."""
    stated = document.get("units", "km" if "sources_to_targets" in document else "m")
    with suppress(KeyError, TypeError):
        stated = document["metadata"]["query"]["units"]
    return _LENGTHS[one_of("unit", stated, _LENGTHS)]


def _positions(places: Any, size: int) -> Floats | None:
    with suppress(KeyError, IndexError, TypeError, ValueError):
        listed = places[0] if isinstance(places[0], list) else places  # as Valhalla once had them
        given = [it["location"] if "location" in it else (it["lon"], it["lat"]) for it in listed]
        return np.array(given, np.float64).reshape(size, 2)
    return None
