"""Writing JSON, CSV and pictures."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EXTENSIONS = (".json", ".csv")
PLAN_EXTENSIONS = (*EXTENSIONS, ".xlsx", ".gpkg", ".geojson", ".png", ".html")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def checked_extension(path: Path, known: Sequence[str] = EXTENSIONS) -> str:
    if (extension := path.suffix.lower()) not in known:
        choices = " or ".join(filter(None, [", ".join(known[:-1]), known[-1]]))
        raise InputError(f"Cannot write {path}: the extension must be {choices}.")
    return extension


def json_text(document: Mapping[str, Any]) -> str:
    """Strict JSON, with each row of a table on one line."""
    encode = json.JSONEncoder(allow_nan=False).encode
    entries = []
    for key, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            text = "[\n    " + ",\n    ".join(map(encode, value)) + "\n  ]"
        else:
            text = encode(value)
        entries.append(f"  {encode(key)}: {text}")
    return "{\n" + ",\n".join(entries) + "\n}\n"


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    with atomic_path(path) as draft:
        draft.write_text(json_text(document))


def write_png(path: Path, figure: "Figure", dpi: int = 100) -> None:
    with atomic_path(path) as draft:
        figure.savefig(draft, format="png", dpi=dpi, facecolor="white")


def write_csv(path: Path, names: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(csv_bytes(names, rows))


def csv_bytes(names: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Text is quoted, and gets an apostrophe where a spreadsheet would run it as a formula."""
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(_inert, names))
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(row[name]) for name in names] for row in rows)
    text = buffer.getvalue()
    # Without the mark, Excel reads other letters in a legacy code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "replace")


def _inert(cell: object) -> object:
    if isinstance(cell, list):  # ids, which are written as the command's options take them
        line = io.StringIO()
        csv.writer(line).writerow(cell)
        cell = line.getvalue().removesuffix("\r\n")
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
