"""A travel table with ids along its first row and down one column."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import UNSAID, Finding
from mitlp_opt.core.names import first_few
from mitlp_opt.instance.names import POSITION, bare_key, fits
from mitlp_opt.instance.travel_cells import NO_WAY, unit_of
from mitlp_opt.instance.travel_headers import (
    CODES,
    IDS,
    REMARKS,
    ROLES,
    ROW_NUMBERS,
    SITE_WORDS,
    STATISTICS,
    described_column,
    names_time,
    names_travel,
    role_of,
)
from mitlp_opt.instance.travel_pairs import (
    NAME_THEM,
    Asked,
    Pairs,
    grid_sides,
    holds_words,
    repeats,
    travel_in,
)
from mitlp_opt.tables.ids import as_text, id_cells
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table, as_mask, column_of, is_text, tidy
from mitlp_opt.tables.totals import says_total, totals_left_out

_NEEDS_IDS = (
    "a matrix needs ids along its first row and down its first column. A table with a row for each "
    f"pair needs site, customer and travel, or {NAME_THEM}."
)
_AT_THE_EDGE = 50  # how far from the first or last id anything but travel is looked for
NAMES_A_SITE = (
    rf"(.*_)?({SITE_WORDS})(_.*)?|[a-z]|[a-z]{{0,2}}\d+|(north|south)?(east|west)?|cent(re|er|ral)"
)
FEWEST_ON_A_MAP = 6  # rows; fewer fit any numbers
_COMPARED_ROWS = 200
OUT_OF_SCALE = 6.0  # on one map it is at most 2
# A letter among its neighbours names a place, and no axis or count.
_NEIGHBOURS = {"x": "wz", "y": "wz", "z": "wxy", "n": "mos"}


@dataclass
class _Cells(Table):
    """A matrix's columns end to end, so that one decimal mark is settled for them all."""

    matrix: Table | None = None

    def error(self, row: int, column: str, problem: str) -> InputError:
        assert self.matrix is not None
        place, row = divmod(row, self.matrix.rows)
        return self.matrix.error(row, self.headers[place], problem)


class _Axis:
    """The headers, or the first cells of the rows. Most are ids, but not always all."""

    def __init__(self, names: Sequence[str], opposite: Sequence[str], asked: Asked) -> None:
        self.names, self._opposite, self._asked = names, set(opposite), asked
        self._stems = Counter(map(_stem, names))

    def is_place(self, name: str) -> bool:
        """Whether something shows it to be an id, whatever else it may mean."""
        letters = _NEIGHBOURS.get(name.lower(), "")
        is_lettered = any(it in self._stems for it in letters + letters.upper())
        # `Household 12` is one of many, but `POP2000` may stand beside `POP2010`.
        least = 20 if re.search(r"(19|20)\d\d$", name) else 1
        is_numbered = self._stems[_stem(name)] > max(least, len(self.names) / 2)
        return is_lettered or is_numbered or name in self._opposite or self._asked.lists(name)

    def described(self, cells: Callable[[str], pa.ChunkedArray]) -> dict[str, str]:
        """Those that hold a count, a position or a limit, each with that column."""
        found = {it: described_column(it, self._asked.mapping) for it in at_the_edges(self.names)}
        columns = set(found.values())
        halves = {it for pair in ({"x", "y"}, {"lon", "lat"}) if not pair <= columns for it in pair}
        return {
            name: column
            for name, column in found.items()
            if column and (column not in halves or bare_key(name) in ("lon", "lat"))
            if not self.is_place(name) and (column != "existing" or _are_states(name, cells(name)))
        }


def _stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _are_states(name: str, cells: pa.ChunkedArray) -> bool:
    """A site may well be called Existing, but then it has travel, and no words or flags."""
    flags = "[0-3]" if fits(name, "facilityty(pe)?") else "[01]"
    fit = pc.match_substring_regex(as_text(cells).drop_null(), rf"^({flags}(\.0)?$|[^\d])")
    return bool(as_mask(fit).all())


def at_the_edges(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys((*names[:_AT_THE_EDGE], *names[-_AT_THE_EDGE:])))


def wide_pairs(table: Table, asked: Asked) -> Pairs:
    written = [it for it in table.columns if it.strip() or table.filled(it).any()]
    corner = _id_column(table, written, asked)
    # A first column with no header, beside the ids, has the row numbers of R or pandas.
    headers = [it for at, it in enumerate(written) if it != corner and (at or it.strip())]

    def is_total(name: str) -> bool:
        if found := says_total(name) and not asked.lists(name):
            asked.warnings.append(totals_left_out(table.label, repr(name)))
        return found

    if len(headers) > 1 and is_total(headers[-1]):
        del headers[-1]
    if table.rows > 1 and is_total(str(table.column(corner)[-1].as_py())):
        table = table.select(np.arange(table.rows) < table.rows - 1)
    row_names: list[str] = as_text(id_cells(table, corner)).to_pylist()
    if repeats(table, corner):
        raise InputError(
            f"{table.label}: its first column has an id twice, so it is no matrix. If it has a row "
            f"for each pair, name its columns with {NAME_THEM}, by number if it has no header."
        )
    across, down = _Axis(headers, row_names, asked), _Axis(row_names, headers, asked)
    of_rows, before = across.described(table.column), written[: written.index(corner)]
    unread = [
        it
        for it in at_the_edges(headers)
        if holds_words(table, it)
        or fits(it, f"{IDS if it in before else CODES}|{REMARKS}|{STATISTICS}")
        if it not in of_rows and not across.is_place(it)
    ]
    places = [it for it in headers if it not in of_rows and it not in unread]
    if asked.layout.is_saved and not places and not of_rows:
        places, unread = [it for it in unread if not holds_words(table, it)], []
    _refuse_other_tables(table, corner, places, of_rows, unread, asked)
    if not _is_confirmed(places, asked):
        doubted = [it for it in unread if it not in before]
        more = _places_despite_names(table, headers, places, doubted, of_rows, asked)
        places = [it for it in headers if it in more or it in places] if more else places
        unread = [it for it in unread if it not in more]
        of_rows = {it: column for it, column in of_rows.items() if it not in more}
    if written[1:2] == [corner] and written[0] == places[0] and not across.is_place(places[0]):
        _refuse_codes(table, places[0], corner, asked)

    def row(name: str) -> pa.ChunkedArray:
        at = row_names.index(name)
        return column_of([table.column(it)[at].as_py() for it in places])

    of_columns = down.described(row)
    said = {name: row(name) for name in of_columns} | {"id": tidy(pa.array(places))}
    top = Table(table.label, len(places), said, separator=table.separator)
    body = table.select(np.array([it not in of_columns for it in row_names]))
    beside = {it: body.column(it) for it in of_rows} | {"id": body.column(corner)}
    sides = grid_sides(replace(body, columns=beside, written={"id": corner}), top)
    travel = _travel(body, places, asked)
    if not _is_confirmed(places, asked):
        cells = travel.reshape(len(places), body.rows)
        if asked.layout.no_route != ():
            _refuse_odd_column(table.label, places, cells, across)
        if asked.layout.sites_in is None and _are_statistics(places, cells, body, of_rows):
            raise _no_matrix(table.label, places)
    role = next((it for it in ROLES if asked.mapping.get(it)), None)
    role = role or role_of(re.split(r"[\\/|]", corner)[0])
    return Pairs(
        table.label,
        sides[::-1] if role == "to" else sides,
        travel,
        unit_of(corner) if names_travel(corner) else None,
        site_side={"site": 0, "customer": 1}.get(role or ""),
        is_directed=role in ("from", "to"),
        is_turned=role == "to",
        described=of_rows | of_columns,
        unread=unread,
        needs_unit=names_time(corner),
    )


def _places_despite_names(
    table: Table,
    headers: Sequence[str],
    places: Sequence[str],
    unread: Sequence[str],
    described: Mapping[str, str],
    asked: Asked,
) -> list[str]:
    """The columns that hold travel, though a site such as `Area` or `Max` has another meaning."""
    amid = headers[headers.index(places[0]) : headers.index(places[-1])]
    taken = {*map(bare_key, asked.mapping.values()), "count", "population", "pop", "capacity"}
    others = [it for it in described if it in amid and bare_key(it) not in taken]
    kept = {*POSITION, *(() if asked.layout.is_saved else ("count",))}
    names = [*unread, *(it for it in others if described[it] not in kept)]
    # A header such as `area_km2` among `North` and `South` is not written as a place is.
    styles = {*map(_style, places), _style("Area")}
    names = [it for it in names if _style(it) in styles or (it in amid and it in unread)]
    if not names:
        return []
    travel = np.array([_plain_numbers(table, it) for it in places])
    found = [it for it in names if _is_like(it, _plain_numbers(table, it), travel)]
    for name in found:
        if name not in amid and not asked.layout.is_saved:
            raise InputError(
                f"{table.label}: the numbers under {name!r} look like travel, but the header may "
                "be that of a statistic. List the places that are meant, with or without it, in "
                "--candidates or --counts."
            )
        asked.warnings.append(
            Finding(
                "column_read_as_place",
                "{label}: read column {header!r} as travel to a place of that name. If it is "
                "none, list the places that are meant.",
                UNSAID,
                private={"label": table.label, "header": name},
            )
        )
    return found


def _style(name: str) -> tuple[bool, bool]:
    return "_" in name, "_" not in name and name.islower()


def _plain_numbers(table: Table, header: str) -> Floats:
    """Of the first rows, and NaN for any other cell."""
    cells = pc.replace_substring(as_text(table.column(header)[:_COMPARED_ROWS]), ",", ".")
    cells = pc.if_else(pc.match_substring_regex(cells, r"^[0-9]+(\.[0-9]+)?$"), cells, None)
    return np.asarray(cells.cast(pa.float64()).to_numpy(), np.float64)


def _is_like(name: str, own: Floats, travel: Floats) -> bool:
    """Whether a column is in scale with the travel, and is no constant, numbering or summary."""
    if not (own > 0).any() or not (travel > 0).any() or (len(own) > 2 and (own == own[0]).all()):
        return False
    if fits(name, CODES) and (own % 1 == 0).all() and (np.diff(own) > 0).all():
        return False
    known = np.ma.masked_invalid(travel)
    summaries = {"max.*": known.max(0), "min.*|nearest|closest": known.min(0)}
    for words, summary in (summaries | {"average|mean": known.mean(0)}).items():
        if fits(name, words) and np.ma.allclose(own, summary, rtol=0.02, atol=0.05):
            return False
    ratio = np.median(own[own > 0]) / np.median(travel[travel > 0])
    return bool(1 / OUT_OF_SCALE <= ratio <= OUT_OF_SCALE)


def _travel(table: Table, headers: Sequence[str], asked: Asked) -> Floats:
    columns = [table.column(it) for it in headers]
    is_typed = all(not is_text(it) or it.null_count == len(it) for it in columns)
    columns = [it.cast(pa.float64(), safe=False) if is_typed else as_text(it) for it in columns]
    cells = {"travel": pa.chunked_array([pa.concat_arrays([p for c in columns for p in c.chunks])])}
    flat = _Cells(table.label, len(headers) * table.rows, cells, headers, matrix=table)
    return travel_in(replace(flat, separator=table.separator), "travel", asked)


def _id_column(table: Table, headers: Sequence[str], asked: Asked) -> str:
    """The first, unless another has the better claim, by its header or by its cells."""
    given = [bare_key(it) for role, it in asked.mapping.items() if role in (*ROLES, "id") and it]

    def claim(header: str) -> tuple[bool, int, bool, bool, bool]:
        is_first, has_words = header == headers[0], holds_words(table, header)
        is_headed = bool(role_of(header)) or fits(header, IDS)
        if (
            not is_first and not has_words
        ):  # a place may be called Depot or Town, and a count Demand
            is_headed = fits(header, CODES) or (
                bool(role_of(header)) and not fits(header, f"{SITE_WORDS}|demand")
            )
        # Under a blank corner are ids, or else row numbers beside ids that are headed as such.
        is_text = has_words and not fits(header, REMARKS) and (is_first or headers[0].strip() != "")
        cells = table.column(header)
        can_be = (is_headed or is_text) and not cells.null_count and not repeats(table, header)
        is_named = can_be and (is_headed or is_first) and not fits(header, ROW_NUMBERS)
        # Travel in the first column may match a few ids by chance.
        halves_known = 2 * asked.known(cells) // table.rows if can_be or is_first else 0
        is_own = bare_key(header) in (given or ("site", "customer"))
        return is_own, halves_known, is_named, can_be, is_first

    return max(at_the_edges(headers), key=claim)


def _refuse_codes(table: Table, first: str, corner: str, asked: Asked) -> None:
    """Whole numbers just before the names are more often their codes than a place's travel."""
    cells = as_text(table.column(first))
    are_whole = as_mask(pc.match_substring_regex(cells, r"^\d+$")).all()
    is_settled = bare_key(corner) in ("site", "customer", *map(bare_key, asked.mapping.values()))
    if are_whole and not is_settled and not repeats(table, first):
        raise InputError(
            f"{table.label}: {first!r} and {corner!r} could both be the column id. Give --columns "
            f'travel:id="{first}"; or, if {first!r} holds travel, travel:id="{corner}".'
        )


def _refuse_other_tables(
    table: Table,
    corner: str,
    places: Sequence[str],
    described: Mapping[str, str],
    unread: Sequence[str],
    asked: Asked,
) -> None:
    """A table of points, and a matrix without its ids, would each give some plan."""
    if described and not places:
        raise InputError(
            f"{table.label} has {first_few([*map(repr, described)])} and no travel, so it is a "
            "table of places and no matrix. Give it as --counts or --candidates beside a matrix, "
            "or to `mitlp-opt import` with roads. For straight lines, it needs lon and lat."
        )
    is_labelled = not corner.strip() or role_of(corner) or fits(corner, IDS) or names_travel(corner)
    fractions = pc.match_substring_regex(as_text(table.column(corner)), r"^\d+[.,]\d*[1-9]$")
    has_no_ids = bare_key(corner).isdigit() or (as_mask(fractions).any() and not is_labelled)
    if not places or not all(map(str.strip, places)) or has_no_ids:
        raise InputError(f"{table.label}: {_NEEDS_IDS}")
    is_confirmed = _is_confirmed(places, asked)
    if not (is_labelled or is_confirmed or re.search(r"[\\/|]", corner)) and _is_a_row(places):
        raise InputError(f"{table.label}: its first row holds travel, but {_NEEDS_IDS}")
    # People give a site a name or a number, and a statistic a word in small letters.
    has_words = any(re.fullmatch(rf"(?!{SITE_WORDS})[a-z_ ]{{2,}}", it) for it in places)
    is_mixed = any(fits(it, STATISTICS) for it in unread)
    is_list = {"lon", "x"} & set(described.values()) or (described and not role_of(corner))
    is_in_doubt = is_list and (len(places) == 1 or has_words or is_mixed)
    if is_in_doubt and not is_confirmed and asked.layout.sites_in is None:
        raise _no_matrix(table.label, places)


def _is_confirmed(places: Sequence[str], asked: Asked) -> bool:
    return asked.known(pa.chunked_array([places])) * 2 > len(places)


def _no_matrix(label: str, places: Sequence[str]) -> InputError:
    return InputError(
        f"{label} seems to be a table of places and no matrix. If there is travel under "
        f"{first_few([*map(repr, places)])}, give --sites-in columns or --sites-in rows."
    )


def _are_statistics(
    places: Sequence[str], cells: Floats, rows: Table, described: Mapping[str, str]
) -> bool:
    """Whether the columns beside a count or a position count things, or ignore the map."""
    if not described or any(fits(it, NAMES_A_SITE) for it in places):
        return False
    if all(re.fullmatch(r".*[^su]s", it) for it in places) and not (cells % 1 > 0).any():
        return True
    axes = [it for it, column in described.items() if column in POSITION]
    if len(axes) != 2 or rows.rows < FEWEST_ON_A_MAP or np.isnan(cells).any():
        return False
    xy = np.column_stack([read_numbers(rows, it, np.nan) for it in axes])
    # Travel grows with the distance from the row that has the least of it.
    with np.errstate(all="ignore"):
        fit = [np.corrcoef(it, np.hypot(*(xy - xy[it.argmin()]).T))[0, 1] for it in cells[:20]]
    return bool(np.mean(fit) < 0.5)


def _refuse_odd_column(label: str, places: Sequence[str], cells: Floats, across: _Axis) -> None:
    """Two rows' travels to one place differ by no more than their way through any other place.

    A column that is far out of that scale, either way, holds something else.
    """
    whole = np.flatnonzero(~np.isnan(cells).any(axis=1))
    if len(whole) < 3 or cells.shape[1] < 3:
        return
    top = cells.max(axis=1)  # one long journey does not make a column odd
    spread = np.partition(cells, -2, axis=1)[:, -2] - cells.min(axis=1)
    usual_top, usual_spread = np.median(top[whole]), np.median(spread[whole])
    is_odd = (spread > OUT_OF_SCALE * usual_top) | (usual_spread > OUT_OF_SCALE * top)
    for name in (places[it] for it in np.flatnonzero(is_odd & (usual_top > 0)).tolist()):
        if not across.is_place(name) and not fits(name, NAMES_A_SITE):
            raise InputError(
                f"{label}: the numbers under {name!r} are out of scale with the travel in the "
                f'others. If they count people, add --columns travel:count="{name}". Otherwise '
                "list the places that are meant in --candidates or --counts."
            )


def _is_a_row(headers: Sequence[str]) -> bool:
    """Numbers that stand for ids are whole, and in order as travel seldom is."""
    if not all(re.fullmatch(r"[\d.,]+", it) or it.lower() in NO_WAY for it in headers):
        return False
    if not all(map(str.isdecimal, headers)):
        return True
    steps = np.diff([float(it) for it in headers])
    return not ((steps > 0).all() and (len(headers) > 4 or (steps == 1).all()))
