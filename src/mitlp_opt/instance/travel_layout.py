"""Which layout a travel table has, and the long one, with a row for each pair."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import first_few, suggest
from mitlp_opt.instance.names import BAY_COLUMNS, bare_key, fits
from mitlp_opt.instance.router_answers import Answer, read_answer
from mitlp_opt.instance.travel_cells import (
    UNITS,
    read_travel_cells,
    unit_of,
)
from mitlp_opt.instance.travel_headers import (
    IDS,
    ROLES,
    ROW_NUMBERS,
    SITE_WORDS,
    TRAVEL,
    described_column,
    names_time,
    names_travel,
    role_of,
)
from mitlp_opt.instance.travel_pairs import (
    NAME_THEM,
    Asked,
    Pairs,
    Side,
    grid_sides,
    holds_words,
    repeats,
    travel_in,
)
from mitlp_opt.instance.travel_wide import wide_pairs
from mitlp_opt.tables.ids import IdIndex, encoded
from mitlp_opt.tables.read import paths_of, read_table
from mitlp_opt.tables.table import EveryColumn, Table
from mitlp_opt.tables.totals import says_total, totals_left_out

_OF_LONG_TABLES = ("count", "capacity", "cost", "existing", "min_load", *BAY_COLUMNS[:4])


def read_pairs(source: object, asked: Asked) -> Pairs:
    """The travel is in minutes or metres, if its unit is known."""
    paths, mapping = paths_of(source), asked.mapping
    if len(paths) == 1 and paths[0].suffix.lower() == ".json":
        label = f"travel ({paths[0].name})"
        answer = read_answer(paths[0], label, mapping.get("travel"), asked.layout, asked.warnings)
        pairs = _router_pairs(answer, label)
    else:
        given = list(filter(None, mapping.values()))
        words = [*given, *(it for role in ROLES.values() for it in role), "travel"]
        by_position = bool(given) and all(map(str.isdecimal, given))
        table = read_table(_with_index(source), "travel", EveryColumn(words), by_position)
        if not table.rows:
            raise InputError(f"{table.label} has no rows.")
        for header in given:
            if bare_key(header) not in map(bare_key, table.columns):
                hint = suggest(header, list(table.columns))
                raise InputError(f"{table.label}: there is no column {header!r}.{hint}")
        pairs = _long_pairs(table, asked) or wide_pairs(table, asked)
        if asked.keeps_unit and not asked.layout.unit and pairs.unit and UNITS[pairs.unit][1] != 1:
            asked.warnings.append(
                Finding(
                    "unit_kept",
                    "{label}: travel and `within` are in {unit}. To have {measure}, add "
                    '"travel_unit": "{unit}".',
                    "Travel is in {unit}.",
                    unit=pairs.unit,
                    measure=UNITS[pairs.unit][0],
                    private={"label": pairs.label},
                )
            )
            return pairs._replace(unit=None, needs_unit=True)
    named = next((it.stem for it in paths[:1] if it.stem in ("minutes", "metres")), None)
    if (unit := asked.layout.unit or pairs.unit or named) is None:
        return pairs
    measure, factor = UNITS[unit]
    if factor != 1 and asked.layout.unit is None:
        asked.warnings.append(
            Finding(
                "unit_converted",
                "{label}: its {unit} are turned into {measure}.",
                "Travel was given in {unit}, and is shown in {measure}.",
                unit=unit,
                measure=measure,
                private={"label": pairs.label},
            )
        )
    return pairs._replace(travel=pairs.travel * factor, unit=unit)


def _with_index(source: Any) -> object:
    """A DataFrame with its index as its first column, unless that only numbers a long table."""
    if not hasattr(source, "reset_index"):
        return source
    is_labelled = source.index.dtype.kind not in "iu" or any(source.index.names)
    first = next(iter(source.columns), None)
    is_bare = first is not None and all(it.kind in "fiu" for it in source.dtypes)
    is_bare = is_bare and source.dtypes.iloc[0].kind == "f"
    if is_labelled or source.columns.dtype.kind in "iu" or (is_bare and not role_of(first)):
        return source.rename_axis(index=[it or "" for it in source.index.names]).reset_index()
    return source


def _long_pairs(table: Table, asked: Asked) -> Pairs | None:
    mapping, headers = asked.mapping, {bare_key(header): header for header in table.columns}
    free = headers.keys() - set(map(bare_key, mapping.values()))
    found = {role: [headers[it] for it in keys if it in free] for role, keys in ROLES.items()}
    found |= {it: [headers[bare_key(mapping[it])]] for it in ROLES if mapping.get(it)}
    found = {role: its for role, its in found.items() if its}
    if "demand" in free and not holds_words(table, count := headers["demand"]):
        rest = {role: [it for it in its if it != count] for role, its in found.items()}
        rest = _with_other_end(table, {role: its for role, its in rest.items() if its}, mapping)
        found = rest if len(rest) > 1 else found  # with two ends beside it, it is their count
    found = _with_other_end(table, found, mapping)
    roles = sorted(found, key=lambda role: role not in mapping)[:2]
    is_named = any(mapping.get(it) for it in (*ROLES, "travel"))
    if len(roles) < 2:
        if mapping.get("travel"):
            raise InputError(f"{table.label}: name both columns of ids, with {NAME_THEM}.")
        return None
    roles.sort(key=list(ROLES).index)
    ends = found[roles[0]], found[roles[1]]
    if not is_named and _is_matrix(table, ends):
        return None
    others = [it for it in table.columns if it.strip() and it not in (*ends[0], *ends[1])]
    described = {it: described_column(it, mapping) for it in others}
    column = headers[bare_key(mapping["travel"])] if mapping.get("travel") else ""
    column = column or _travel_column(table, described, asked.warnings)
    if any(says_total(cells[-1].as_py()) for cells in table.columns.values()):
        table = _without_total(table, [it[0] for it in ends], column, asked.warnings)
    travel = travel_in(table, column, asked)
    wanted = {
        header: it
        for header, it in described.items()
        if header != column and it and it in _OF_LONG_TABLES
        if not fits(header, "(entry|exit|network|travel|total)cost")  # the parts of QNEAT3's travel
    }
    first, second = (_long_side(table, it, list(wanted), asked) for it in ends)
    for side in (first, second):
        asked.warnings.extend(side.ids.case_warnings(table.label))
    is_r5 = bare_key(column) == "traveltime" and "fromid" in headers
    unit = "minutes" if is_r5 else unit_of(column)
    site_side = {"site": 0, "customer": 1}.get(roles[0])
    pairs = Pairs(table.label, (first, second), travel, unit, site_side, True, table)
    unread = [it for it in others if it != column and it not in wanted]
    return pairs._replace(described=wanted, unread=unread, needs_unit=names_time(column))


def _with_other_end(
    table: Table, found: dict[str, list[str]], mapping: Mapping[str, str]
) -> dict[str, list[str]]:
    """Beside one end and a travel, the other end is a column of names that completes the pairs."""
    if len(found) != 1 or not (mapping.get("travel") or any(map(names_travel, table.columns))):
        return found
    ((role, own),) = found.items()
    options = [
        it
        for it in table.columns
        if it.strip() and it not in own and not fits(it, ROW_NUMBERS)
        if fits(it, IDS) or holds_words(table, it)
        if repeats(table, own[0]) and repeats(table, it) and not repeats(table, own[0], it)
    ]
    other = {"site": "customer", "customer": "site", "from": "to", "to": "from"}[role]
    return found | ({other: options} if options else {})


def _is_matrix(table: Table, ends: Sequence[Sequence[str]]) -> bool:
    """Whether a header that seems to name ids is rather a place called Depot or Station."""
    corner, *others = table.columns
    first, second = sorted((it[0] for it in ends), key=list(table.columns).index)
    is_plain = {"site", "customer"} <= set(map(bare_key, table.columns))
    if is_plain or any(map(names_travel, others)) or repeats(table, first):
        return False
    return bool(role_of(corner)) or fits(second, f"{SITE_WORDS}|demand")


def _travel_column(
    table: Table, described: Mapping[str, str | None], warnings: list[Finding]
) -> str:
    others = list(described)
    kinds = [[it for it in others if re.fullmatch(pattern, bare_key(it))] for pattern in TRAVEL]
    # An edge list calls its travel `weight`.
    rest = [it for it in others if described[it] != "count" or others == ["weight"]]
    likely = next(filter(None, (*kinds, [it for it in rest if unit_of(it)], rest)), [])
    if len(likely) != 1:
        raise InputError(
            f"{table.label}: which column holds the travel? Name it with --travel-columns "
            f"travel=HEADER. The others are {first_few(others[:8], len(others)) or 'none'}."
        )
    if unused := [it for kind in kinds[2:] for it in kind if it != likely[0] and not kinds[0]]:
        warnings.append(
            Finding(
                "travel_column_chosen",
                "{label}: travel is column {taken!r}. For {other!r}, give "
                "--travel-columns travel={other}.",
                "The data gives more than one measure of travel, of which one was used.",
                private={"label": table.label, "taken": likely[0], "other": unused[0]},
            )
        )
    return likely[0]


def _without_total(
    table: Table, ends: Sequence[str], column: str, warnings: list[Finding]
) -> Table:
    body = table.select(np.arange(table.rows) < table.rows - 1)
    is_blank = not all(table.filled(it)[-1] for it in ends)
    if not is_blank:
        travel = np.nan_to_num(read_travel_cells(table, column))
        if table.rows < 3 or not np.isclose(travel[-1], travel[:-1].sum(), rtol=1e-4):
            return table
    warnings.append(totals_left_out(table.label, table.row_name(body.rows)))
    return body


def _long_side(table: Table, headers: Sequence[str], wanted: Sequence[str], asked: Asked) -> Side:
    """ArcGIS gives names beside numbers. Names may be blank, or the same for several places."""
    whole = [it for it in headers if table.filled(it).all()] or headers[:1]
    options = {it: IdIndex.named(table, it, "id") for it in whole}

    def merit(header: str) -> tuple[int, int]:
        return len(options[header]), asked.known(pa.chunked_array([options[header].cells()]))

    header = max(options, key=merit) if len(options) > 1 else whole[0]
    ids, of_pair = options[header], options[header].look_up(table, header)
    if not wanted:
        return Side(ids, of_pair)
    first = np.unique(of_pair, return_index=True)[1]
    codes = {it: encoded(table.column(it))[0] for it in wanted}
    constant = {
        it: table.column(it) for it, its in codes.items() if (its == its[first][of_pair]).all()
    }
    details = replace(
        table, columns=constant | {"id": table.column(header)}, written={"id": header}
    )
    is_first = np.zeros(table.rows, np.bool_)
    is_first[first] = True
    return Side(ids, of_pair, details.select(is_first))


def _router_pairs(answer: Answer, label: str) -> Pairs:
    """A router names a place by its street at best, so the ids are 1, 2, 3 in the order given."""
    ends, described = [], {}
    for size, where in zip(answer.travel.shape, answer.ends, strict=True):
        columns = {"id": pa.chunked_array([np.arange(1, size + 1)])}
        if where is not None:
            columns["lon"], columns["lat"] = (pa.chunked_array([it]) for it in where.T)
            described = {"lon": "lon", "lat": "lat"}
        ends.append(Table(label, size, columns))
    travel = answer.travel.ravel("F")
    return Pairs(
        label, grid_sides(*ends), travel, answer.unit, is_directed=True, described=described
    )
