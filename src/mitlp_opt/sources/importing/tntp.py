"""The network, node and trip files of Transportation Networks for Research (TNTP)."""

import re
from pathlib import Path

import pyarrow as pa

from mitlp_opt.core.errors import InputError

EXTENSION = ".tntp"

# A link's fields go by their place, as the files differ in their headers.
_LINK_FIELDS = {"from": 0, "to": 1, "length": 3, "free_flow_time": 4}
_NODE_FIELDS = {"id": 0, "x_coord": 1, "y_coord": 2}
_METADATA = re.compile(r"<([^>]*)>(.*)")
_ORIGIN = re.compile(r"origin\s+(\d+)", re.IGNORECASE)
_FLOW = re.compile(r"(\d+)\s*:\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*;?\s*")
_LEAST_OF_TOTAL = 0.99  # published totals are rounded

_Lines = list[tuple[int, str]]


def is_tntp(source: object) -> bool:
    return isinstance(source, Path) and source.suffix.lower() == EXTENSION


def read_tntp(path: Path, name: str, label: str) -> pa.Table:
    """The file as a table for the input `name`."""
    stated, lines = _read(path, label)
    if name == "nodes":
        has_header = bool(lines) and not lines[0][1][0].isdigit()
        return _fields(lines[has_header:], _NODE_FIELDS, label, "node")
    if name == "flows":
        return _flows(lines, stated.get("TOTAL OD FLOW", 0), label)
    if name != "roads":
        raise InputError(f"{label}: a TNTP file is ROADS, --nodes or --flows.")
    links = _fields(lines, _LINK_FIELDS, label, "link")
    if len(links) < (expected := stated.get("NUMBER OF LINKS", 0)):
        raise InputError(f"{label} has {len(links):,} of its {expected:,.0f} links. Is it cut off?")
    return links.append_column("directed", pa.repeat(True, len(links)))


def first_through_node(path: Path, label: str) -> float:
    """The nodes with lower numbers are centroids, which no route may pass."""
    return _read(path, label)[0].get("FIRST THRU NODE", 1)


def _read(path: Path, label: str) -> tuple[dict[str, float], _Lines]:
    """The numbers in the metadata, and the lines of data, with their numbers."""
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error}") from error
    stated, lines = {}, []
    for number, whole in enumerate(text.splitlines(), 1):
        line = whole.partition("~")[0].strip()
        if not (entry := _METADATA.match(line)):
            lines += [(number, line)] if line else []
        elif re.fullmatch(r"\d+(\.\d*)?([eE][-+]?\d+)?", entry[2].strip()):
            stated[entry[1].strip().upper()] = float(entry[2])
    return stated, lines


def _fields(lines: _Lines, places: dict[str, int], label: str, noun: str) -> pa.Table:
    rows = [line.replace(";", " ").split() for _, line in lines]
    for (number, line), row in zip(lines, rows, strict=True):
        if len(row) <= max(places.values()) or not row[0].isdigit() or ":" in line:
            raise InputError(f"{label}, line {number}: {line[:60]!r} is not a TNTP {noun}.")
    return pa.table({name: [row[at] for row in rows] for name, at in places.items()})


def _flows(lines: _Lines, total: float, label: str) -> pa.Table:
    origin = None
    columns: dict[str, list[str]] = {"from": [], "to": [], "flow": []}
    for number, line in lines:
        if start := _ORIGIN.match(line):
            origin, line = start[1], line[start.end() :]
        if origin is None or _FLOW.sub("", line).strip(" \t;"):
            raise InputError(
                f"{label}, line {number}: {line[:60]!r} is not part of a TNTP trip table."
            )
        for destination, flow in _FLOW.findall(line):
            for column, cell in zip(columns.values(), (origin, destination, flow), strict=True):
                column.append(cell)
    try:
        flows = [float(flow) for flow in columns["flow"]]
    except ValueError as error:
        raise InputError(f"{label}: {error}.") from error
    if sum(flows) < _LEAST_OF_TOTAL * total:
        raise InputError(
            f"{label} has flows of {sum(flows):,.1f}, and its <TOTAL OD FLOW> is {total:,.1f}. "
            "Is it cut off?"
        )
    return pa.table({**columns, "flow": flows})
