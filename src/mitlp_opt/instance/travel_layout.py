"""A travel table in the layouts that routers write, brought to one row for each pair."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.city.city import Measure
from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.core.checks import check_keys, check_text, one_of
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few, suggest
from mitlp_opt.instance.lengths import METRES_IN
from mitlp_opt.tables.document import read_document
from mitlp_opt.tables.ids import MISSING, IdIndex, as_text, id_cells
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.read import paths_of, read_table
from mitlp_opt.tables.table import EveryColumn, Table, as_mask, header_key, is_text, tidy
from mitlp_opt.tables.totals import says_total

LONGEST_TRAVEL = 1e12
# For each unit, the measure that it becomes, and by what factor.
UNITS: dict[str, tuple[Measure, float]] = {
    "seconds": ("minutes", 1 / 60),
    "minutes": ("minutes", 1),
    "hours": ("minutes", 60),
    "metres": ("metres", 1),
    **{unit: ("metres", metres) for unit, metres in METRES_IN.items()},
}
SIDES = {"rows": 0, "origins": 0, "columns": 1, "destinations": 1}

_SITES = ("site", "facility", "candidate", "depot", "clinic", "store", "station", "warehouse")
_CUSTOMERS = ("customer", "demand", "demandpoint", "point", "client", "incident", "village")
_ORIGINS = ("from", "origin", "source", "src", "input", "start")
_DESTINATIONS = ("to", "destination", "dest", "dst", "target", "end")
_ENDINGS = ("", "name", "oid", "id", "index", "s")  # in order of preference
_ROLES = {
    role: tuple(word + ending for word in words for ending in _ENDINGS)
    for role, words in (
        ("site", _SITES),
        ("customer", _CUSTOMERS),
        ("from", _ORIGINS),
        ("to", _DESTINATIONS),
    )
}
_TIME = r"(total)?((travel|drive|driving|walk|truck)?time|duration|min(ute)?s?|sec(ond)?s|hours)"
_DISTANCE = r"(total)?((travel)?dist(ance)?|length|(kilo)?met(re|er)s|km|miles|cost)"
_WITH_UNIT = r"(in)?(min(ute)?s?|s|sec(ond)?s?|h|hours|m|km|mi|miles|met(re|er)s|p\d+)?"
# The headers of a column of travel, in order of preference.
_TRAVEL = ("travel" + _WITH_UNIT, "traveltimep50", _TIME + _WITH_UNIT, _DISTANCE + _WITH_UNIT)
# r5py and r5r write whole minutes, and ArcGIS's networks give these costs in minutes.
_IN_MINUTES = r".*min(ute)?s?|traveltimep\d+|total(travel|walk|truck)time"
_IN_METRES = r"(?!.*kilo).*met(re|er)s|(travel|dist|distance|length)m"
_NO_WAY = ("na", "n/a", "nan", "null", "none", "inf", "infinity", "-", "<null>")
_OSRM_START = re.compile(rb'[^{]*{\s*"(code|durations|distances|sources|destinations)"')
_NAME_THEM = "--travel-columns site=HEADER,customer=HEADER,travel=HEADER"


class Layout(NamedTuple):
    """What an instance says of its travel table."""

    columns: Mapping[str, str]
    sites_in: str | None
    unit: str | None

    @classmethod
    def checked(cls, columns: object, sites_in: object, unit: object) -> "Layout":
        named = check_keys(columns or {}, "travel_columns", (*_ROLES, "travel"))
        return cls(
            {role: check_text(it, f"travel_columns: {role}") for role, it in named.items()},
            None if sites_in is None else one_of("sites_in", sites_in, SIDES),
            None if unit is None else one_of("travel_unit", unit, UNITS),
        )


class Side(NamedTuple):
    ids: IdIndex
    of_pair: Indices
    lon_lat: Floats | None = None  # in the order of the ids


class Pairs(NamedTuple):
    """The two sides are origins and destinations, or rows and columns."""

    label: str
    sides: tuple[Side, Side]
    travel: Floats  # NaN for no way
    measure: Measure | None
    site_side: int | None = None  # if the headers say
    is_directed: bool = False  # the headers say that travel runs from the first side
    rows: Table | None = None  # of a long table, to name a pair's row
    is_turned: bool = False  # the first side is the matrix's columns


def is_osrm_table(file: Path) -> bool:
    """Told by its start, since an instance file may be large. A pipe can be read only once."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return _OSRM_START.match(content.read(100).replace(b"\0", b"")) is not None
    return False


def read_pairs(
    source: object, layout: Layout, listed: Sequence[IdIndex], warnings: list[str]
) -> Pairs:
    """`listed` holds the ids of the other tables, which choose between columns of ids."""
    paths = paths_of(source)
    if len(paths) == 1 and paths[0].suffix.lower() == ".json":
        return _osrm_pairs(read_document(paths[0]), f"travel ({paths[0].name})", layout, warnings)
    words = [*layout.columns.values(), *(it for role in _ROLES.values() for it in role), "travel"]
    table = read_table(_with_index(source), "travel", EveryColumn(words))
    if not table.rows:
        raise InputError(f"{table.label} has no rows.")
    pairs = _long_pairs(table, layout, listed, warnings) or _wide_pairs(table, listed, warnings)
    if layout.unit is not None:
        measure, factor = UNITS[layout.unit]
        return pairs._replace(travel=pairs.travel * factor, measure=measure)
    if pairs.measure is None and len(paths) == 1 and paths[0].stem in ("minutes", "metres"):
        return pairs._replace(measure=UNITS[paths[0].stem][0])
    return pairs


def headers_of(source: object, name: str, usual: Sequence[str]) -> list[str]:
    """Of a table that goes with a travel table."""
    return list(read_table(source, name, EveryColumn(usual)).headers)


def _with_index(source: Any) -> object:
    """A DataFrame with its index as its first column, unless that only numbers a long table."""
    if not hasattr(source, "reset_index"):
        return source
    is_labelled = source.index.dtype.kind not in "iu" or any(source.index.names)
    first = next(iter(source.columns), None)
    is_bare = first is not None and source.dtypes.iloc[0].kind == "f"
    if is_labelled or source.columns.dtype.kind in "iu" or (is_bare and not _role_of(first)):
        return source.rename_axis(index=[it or "" for it in source.index.names]).reset_index()
    return source


def _key(header: object) -> str:
    return re.sub(r"\W", "", header_key(header))


def _role_of(header: object) -> str | None:
    return next((role for role, keys in _ROLES.items() if _key(header) in keys), None)


def _long_pairs(
    table: Table, layout: Layout, listed: Sequence[IdIndex], warnings: list[str]
) -> Pairs | None:
    headers = {_key(header): header for header in table.columns}
    found = {role: [headers[it] for it in keys if it in headers] for role, keys in _ROLES.items()}
    for role, header in layout.columns.items():
        if _key(header) not in headers:
            hint = suggest(header, list(table.columns))
            raise InputError(f"{table.label}: there is no column {header!r}.{hint}")
        found = {key: [it for it in its if _key(it) != _key(header)] for key, its in found.items()}
        found[role] = [headers[_key(header)]]
    roles = [role for role in _ROLES if found[role]]
    roles = sorted(roles, key=lambda role: role not in layout.columns)[:2]
    if len(roles) < 2:
        if layout.columns:
            raise InputError(f"{table.label}: name both columns of ids, with {_NAME_THEM}.")
        return None
    roles.sort(key=list(_ROLES).index)
    ends = found[roles[0]], found[roles[1]]
    if not layout.columns and _is_matrix(table):
        return None
    column = found.get("travel", [""])[0] or _travel_column(table, ends, warnings)
    if any(says_total(cells[-1].as_py()) for cells in table.columns.values()):
        table = _without_total(table, [it[0] for it in ends], column, warnings)
    travel = _numbers(table, column)
    first, second = (_long_side(table, it, listed) for it in ends)
    warnings += [*first.ids.case_warnings(table.label), *second.ids.case_warnings(table.label)]
    is_r5 = _key(column) == "traveltime" and "fromid" in headers
    measure: Measure | None = "metres" if re.fullmatch(_IN_METRES, _key(column)) else None
    measure = "minutes" if is_r5 or re.fullmatch(_IN_MINUTES, _key(column)) else measure
    site_side = {"site": 0, "customer": 1}.get(roles[0])
    return Pairs(table.label, (first, second), travel, measure, site_side, True, table)


def _is_matrix(table: Table) -> bool:
    """Whether a header that seems to name ids is rather a place called Depot or Station."""
    corner, *others = table.columns
    names_travel = any(re.fullmatch(it, _key(header)) for it in _TRAVEL for header in others)
    has_repeats = len(table.column(corner).unique()) < table.rows
    is_plain = {"site", "customer"} <= set(map(_key, table.columns))
    return bool(_role_of(corner)) and not (names_travel or has_repeats or is_plain)


def _travel_column(table: Table, ends: Sequence[Sequence[str]], warnings: list[str]) -> str:
    others = [it for it in table.columns if it.strip() and it not in (*ends[0], *ends[1])]
    kinds = [[it for it in others if re.fullmatch(pattern, _key(it))] for pattern in _TRAVEL]
    likely = next(filter(None, (*kinds, others)), [])
    if len(likely) != 1:
        raise InputError(
            f"{table.label}: which column holds the travel? Name it with --travel-columns "
            f"travel=HEADER. The others are {first_few(others[:8], len(others)) or 'none'}."
        )
    if unused := [it for kind in kinds[2:] for it in kind if it != likely[0] and not kinds[0]]:
        warnings.append(
            f"{table.label}: travel is column {likely[0]!r}. For {unused[0]!r}, give "
            f"--travel-columns travel={unused[0]}."
        )
    return likely[0]


def _without_total(table: Table, ends: Sequence[str], column: str, warnings: list[str]) -> Table:
    body = table.select(np.arange(table.rows) < table.rows - 1)
    is_blank = not all(table.filled(it)[-1] for it in ends)
    if not is_blank:
        travel = np.nan_to_num(_numbers(table, column))
        if table.rows < 3 or not np.isclose(travel[-1], travel[:-1].sum(), rtol=1e-4):
            return table
    warnings.append(f"{table.label}: left out {table.row_name(body.rows)}, which holds totals.")
    return body


def _long_side(table: Table, headers: Sequence[str], listed: Sequence[IdIndex]) -> Side:
    """ArcGIS gives names beside numbers. Names may be blank, or the same for several places."""
    whole = [it for it in headers if table.filled(it).all()] or headers[:1]
    options = {it: IdIndex.named(table, it, "id") for it in whole}

    def merit(header: str) -> tuple[int, int]:
        names = pa.chunked_array([options[header].names().tolist()], pa.large_string())
        return len(names), sum(int((it.find(names) != MISSING).sum()) for it in listed)

    header = max(options, key=merit) if len(options) > 1 else whole[0]
    return Side(options[header], options[header].look_up(table, header))


def _numbers(table: Table, column: str) -> Floats:
    cells = table.column(column)
    if is_text(cells):
        no_way = pc.is_in(pc.utf8_lower(cells), pa.array(_NO_WAY, cells.type))
        cells = pc.if_else(no_way, None, cells)
    elif pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.equal(cells, np.inf), None, cells)
    table = replace(table, columns={column: cells})
    travel = read_numbers(table, column, np.nan)
    problem = "is no travel. Leave blank a pair that cannot be served."
    table.refuse((travel < 0) | (travel > LONGEST_TRAVEL), column, problem)
    return travel


@dataclass
class _Cells(Table):
    """A matrix's columns end to end, so that one decimal mark is settled for them all."""

    matrix: Table | None = None

    def error(self, row: int, column: str, problem: str) -> InputError:
        assert self.matrix is not None
        place, row = divmod(row, self.matrix.rows)
        return self.matrix.error(row, self.headers[place], problem)


def _wide_pairs(table: Table, listed: Sequence[IdIndex], warnings: list[str]) -> Pairs:
    headers = [it for it in table.columns if it.strip() or table.filled(it).any()]
    if len(headers) > 2 and not headers[0].strip() and _role_of(headers[1]):
        del headers[0]  # the row numbers of R or pandas
    if own := [it for it in ("site", "customer") if it in map(_key, headers)]:
        headers.sort(key=lambda header: _key(header) != own[0])  # the ids need not come first
    corner, *headers = headers
    _refuse_unlabelled(table, corner, headers)

    def is_total(name: str) -> bool:
        cell = pa.chunked_array([[name]])
        if found := says_total(name) and all(it.find(cell)[0] == MISSING for it in listed):
            warnings.append(f"{table.label}: left out {name!r}, which holds totals.")
        return found

    if len(headers) > 1 and is_total(headers[-1]):
        del headers[-1]
    if table.rows > 1 and is_total(str(table.column(corner)[-1].as_py())):
        table = table.select(np.arange(table.rows) < table.rows - 1)
    named = replace(table, columns={"id": id_cells(table, corner)}, written={"id": corner})
    if len(named.column("id").unique()) < table.rows:
        raise InputError(
            f"{table.label}: its first column has an id twice, so it is no matrix. If it has a row "
            f"for each pair, name its columns with {_NAME_THEM}."
        )
    down = IdIndex.listed(named, "id")
    across = IdIndex.listed(Table(table.label, len(headers), {"id": tidy(pa.array(headers))}), "id")
    columns = [table.column(it) for it in headers]
    is_typed = all(not is_text(it) or it.null_count == len(it) for it in columns)
    columns = [it.cast(pa.float64(), safe=False) if is_typed else as_text(it) for it in columns]
    cells = {"travel": pa.chunked_array([pa.concat_arrays([p for c in columns for p in c.chunks])])}
    flat = _Cells(table.label, len(headers) * table.rows, cells, headers, matrix=table)
    travel = _numbers(replace(flat, separator=table.separator), "travel")
    sides = (
        Side(down, np.tile(_places(down), len(across))),
        Side(across, np.repeat(_places(across), len(down))),
    )
    role = _role_of(re.split(r"[\\/|]", corner)[0])
    if role == "to":
        sides = sides[::-1]
    site_side = {"site": 0, "customer": 1}.get(role or "")
    return Pairs(
        table.label, sides, travel, None, site_side, role in ("from", "to"), None, role == "to"
    )


def _refuse_unlabelled(table: Table, corner: str, headers: Sequence[str]) -> None:
    fractions = pc.match_substring_regex(as_text(table.column(corner)), r"^\d+[.,]\d*[1-9]$")
    has_no_ids = as_mask(fractions).any() and corner.strip() and not _role_of(corner)
    if not headers or not all(map(str.strip, headers)) or has_no_ids or _key(corner).isdigit():
        raise InputError(
            f"{table.label}: a matrix needs ids along its first row and down its first column. A "
            f"table with a row for each pair needs site, customer and travel, or {_NAME_THEM}."
        )


def _places(ids: IdIndex) -> Indices:
    """The index of each id, in the order in which they were given."""
    return np.argsort(ids.rows).astype(np.int32)


def _osrm_pairs(
    document: Mapping[str, Any], label: str, layout: Layout, warnings: list[str]
) -> Pairs:
    """The answer of OSRM's `table` service: a row for each source, in seconds or in metres."""
    usual = "durations" if "durations" in document else "distances"
    key = one_of("OSRM matrix", layout.columns.get("travel", usual), ("durations", "distances"))
    try:
        matrix = np.array(document[key], np.float64)
        height, width = matrix.shape
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{label} has no matrix of numbers {key!r}, as OSRM gives.") from None
    bad: Mask = (matrix < 0) | (matrix > LONGEST_TRAVEL)
    if bad.any() or not matrix.size:
        raise InputError(f"{label}: {key!r} is empty, or has a number that is no travel.")
    if layout.unit is None and key == "durations":
        warnings.append(f"{label}: OSRM's seconds are turned into minutes.")
    measure, factor = UNITS[layout.unit or ("seconds" if key == "durations" else "metres")]
    first, second = _osrm_sides(document, height, width)
    return Pairs(label, (first, second), matrix.ravel() * factor, measure, None, True)


def _osrm_sides(document: Mapping[str, Any], height: int, width: int) -> Iterator[Side]:
    """OSRM names a place by its street at best, so the ids are 1, 2, 3 in the order given."""
    for axis, (key, size) in enumerate((("sources", height), ("destinations", width))):
        ids = IdIndex(pa.chunked_array([np.arange(1, size + 1)]), "id")
        index = np.tile(_places(ids), height) if axis else np.repeat(_places(ids), width)
        try:
            where = np.array([it["location"] for it in document[key]], np.float64)
            yield Side(ids, index, where.reshape(size, 2)[ids.rows])
        except (KeyError, TypeError, ValueError):
            yield Side(ids, index)
