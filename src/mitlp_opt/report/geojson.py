"""A table as GeoJSON (RFC 7946)."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mitlp_opt.io.atomic import atomic_path
from mitlp_opt.report.geometry import Shapes

_DECIMALS = 7  # about a centimetre
_DATE_OR_TIME = re.compile(r"\d+[-/:]\d")
_encode = json.JSONEncoder(allow_nan=False).encode
Row = dict[str, Any]


def write_geojson(path: Path, figures: Row, rows: Sequence[Row], shapes: Shapes) -> None:
    """A feature a line, written as it is made: a city's trips can run to gigabytes."""
    facts = dict(figures)
    with atomic_path(path) as draft, draft.open("w", encoding="ascii", newline="\n") as file:
        file.write('{"type": "FeatureCollection",\n')
        file.write(f'"description": {_encode(facts.pop("description"))},\n')
        file.write(f'"result": {_encode(facts)},\n"features": [')
        for place, feature in enumerate(_features(rows, shapes)):
            file.write(f"{',' if place else ''}\n{_encode(feature)}")
        file.write("\n]}\n")


def _features(rows: Sequence[Row], shapes: Shapes) -> Iterator[Row]:
    # GDAL, and so QGIS, infers a field's type from its values. With only nulls it says text.
    left_out = {"capacity"} if all(row.get("capacity") is None for row in rows) else set()
    # It takes a property whose values all look like dates for one, but never the feature's `id`.
    if all(_DATE_OR_TIME.match(row.get("id", "")) for row in rows):
        left_out.add("id")
    more = zip(*(column.tolist() for column in shapes.columns.values()), strict=True)
    for row, cells, positions in zip(rows, more, shapes.positions, strict=True):
        line = positions.round(_DECIMALS).tolist()
        kind, coordinates = ("Point", line[0]) if len(line) == 1 else ("LineString", line)
        properties = {name: cell for name, cell in row.items() if name not in left_out}
        yield {
            "type": "Feature",
            **({"id": row["id"]} if "id" in row else {}),
            "properties": properties | dict(zip(shapes.columns, cells, strict=True)),
            "geometry": {"type": kind, "coordinates": coordinates},
        }
