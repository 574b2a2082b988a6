"""Who makes the trips of a table, how many they are, and when."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.arrays import UNLIMITED, Counts, Floats
from mitlp_opt.importing.context import Context
from mitlp_opt.importing.places import numbered
from mitlp_opt.io.clock import read_times
from mitlp_opt.io.ids import as_text, id_cells, read_labels
from mitlp_opt.io.names import counted
from mitlp_opt.io.numbers import read_numbers, read_whole_numbers
from mitlp_opt.io.table import Table
from mitlp_opt.io.timestamps import is_in_utc, read_timestamps

_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill an interval evenly, however many are taken
_HOUR = 3600


def read_counts(
    context: Context, table: Table, name: str, order: Counts
) -> tuple[pa.ChunkedArray, Counts]:
    """Each row's customer, and how many people that stands for. `order` lists the usable rows."""
    column = "flow" if name == "flows" else "count"
    amount = read_numbers(table, column, None if column in table else 1, least=0)
    table.refuse(amount >= UNLIMITED / table.rows, column, "is too large.")
    if "customer" in table:
        customer = as_text(id_cells(table, "customer"))
        who = read_labels(table, "customer")[0].astype(np.int64)
    else:
        customer, who = numbered(name[:-1], table.rows), np.arange(table.rows)
    each = amount[np.unique(who, return_index=True)[1]]
    problem = (
        "differs from an earlier row of the same customer. To count each row by itself, "
        "give the table as --flows."
    )
    table.refuse(amount != each[who], column, problem)

    people = who[order][np.sort(np.unique(who[order], return_index=True)[1])]
    count = np.zeros(len(each), np.int64)
    count[people] = round_keeping_total(each[people])
    if fractional := int((each[people] % 1 > 0).sum()):
        context.ledger.warnings.append(
            f"{table.label}: rounded {counted(fractional, column)} to whole people, carrying each "
            f"remainder on. The total of {each[people].sum():,.2f} became {count.sum():,}, and "
            f"{int(((count == 0) & (each > 0))[people].sum()):,} fell to 0."
        )
    if empty := int((amount[order] == 0).sum()):
        context.ledger.notes.append(f"{table.label}: passed over {counted(empty, 'row')} of 0.")
    return customer, count[who]


def round_keeping_total(amounts: Floats) -> Counts:
    """Each goes up or down, and every run of them keeps its sum to within 1."""
    whole = np.floor(amounts)
    carried = np.floor(np.cumsum(amounts - whole) + 0.5)
    return np.asarray(whole + np.diff(carried, prepend=0), np.int64)


def read_schedule(
    context: Context, table: Table, name: str, order: Counts
) -> tuple[Floats, Floats]:
    """Seconds on the clock at departure, and at arrival or NaN."""
    depart, arrive = (_read_clock(context, table, column) for column in ("depart", "arrive"))
    untimed = np.isnan(depart)
    _refuse_bare_dates(table, name)
    table.refuse(untimed & ~np.isnan(arrive), "arrive", "is an arrival with no departure.")
    hour = read_whole_numbers(table, "hour", -1, least=0) if untimed.any() else np.zeros(table.rows)
    table.refuse(hour > 24, "hour", "is not an hour of the day.")
    rows = order[untimed[order]]
    share = (0.5 + np.arange(len(rows)) * _GOLDEN) % 1
    start, length = context.options.period_seconds
    has_hour = hour[rows] >= 0
    depart[rows] = np.where(has_hour, (hour[rows] + share) * _HOUR, start + share * length)
    if guessed := int((~has_hour).sum()):
        context.ledger.caveats.append(
            f"Departures within {context.options.period} are assumed for "
            f"{counted(guessed, name[:-1])}."
        )
        context.ledger.warnings.append(
            f"{table.label}: spread {counted(guessed, 'row')} with no time of departure "
            f"evenly over {context.options.period}. Change that with --period, or name the column "
            f'with --columns {name}:depart="HEADER".'
        )
    return depart, arrive


def _refuse_bare_dates(table: Table, name: str) -> None:
    """A spreadsheet holds a bare date as its midnight."""
    if not (filled := table.filled("depart")).any():
        return
    texts = as_text(table.column("depart"))
    if pc.all(pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d[ T]00:00(:00(\.0+)?)?$")).as_py():
        problem = (
            "is a date with no time of day, as are all the others. Name a column of times with "
            f'--columns {name}:depart="HEADER", or do without one with --columns {name}:depart=.'
        )
        table.refuse(filled, "depart", problem)


def _read_clock(context: Context, table: Table, column: str) -> Floats:
    """The clock as written, unless it says that it is UTC."""
    filled = table.filled(column)
    if not filled.any() or not is_in_utc(table, column):
        if filled.any() and context.options.zone and column == "depart":
            context.ledger.warnings.append(
                f"{table.label}: the times do not say that they are UTC, so they are kept as "
                "written, whatever --timezone is."
            )
        return read_times(table, column) * 60
    options = context.options
    stamps = read_timestamps(table.select(filled), column, options.zone, options.date_order)
    seconds = np.full(table.rows, np.nan)
    seconds[filled] = stamps.seconds + stamps.shift
    return seconds
