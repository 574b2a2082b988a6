"""What GPS and check-in logs share: who was where, and when."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.errors import InputError
from mitlp_opt.importing.columns import need, need_position
from mitlp_opt.importing.context import Context
from mitlp_opt.instance.positions import Points
from mitlp_opt.io.clock import DAY_SECONDS
from mitlp_opt.io.dates import spelled
from mitlp_opt.io.ids import IdIndex, as_text
from mitlp_opt.io.table import Table, as_mask
from mitlp_opt.io.timestamps import Stamps, read_timestamps

_USUALLY_FAR = 0.5  # people do leave town


class Log(NamedTuple):
    """The arrays are by customer and then by time. `row` leads back to `table` and `points`."""

    table: Table
    points: Points
    names: pa.Array  # of the customers
    row: Counts
    who: Indices
    xy: Floats
    near: Mask  # the roads
    seconds: Floats
    shift: Floats  # to the local clock


def read_log(context: Context, table: Table, name: str, noun: str) -> Log:
    """Rows with no position are left out. Those far from the roads are marked, and reported."""
    need(table, name, "customer", *([] if "date" in table else ["time"]))
    need_position(table, name)
    placed = (table.filled("lon") & table.filled("lat")) | (table.filled("x") & table.filled("y"))
    if not placed.any():
        raise InputError(f"{table.label}: no row has a position.")
    context.ledger.leave_out_rows(table, ~placed, noun, "with no position")
    table = table.select(placed)
    points, xy = context.streets.place(table)
    near = context.streets.is_near(xy, context.options.max_snap)
    far = points._replace(values=points.values[~near])
    context.leave_out_far(table, ~near, far, noun, _USUALLY_FAR)
    people = IdIndex.named(table, "customer", "customer")
    who = people.look_up(table, "customer")
    seconds, shift, _ = _read_stamps(context, table)
    row = np.lexsort((seconds, who))
    names = pa.array(people.names(), pa.large_string())
    return Log(table, points, names, row, who[row], xy[row], near[row], seconds[row], shift[row])


def _read_stamps(context: Context, table: Table) -> Stamps:
    column = "time" if "time" in table else "date"
    if "date" in table and "time" in table and _lacks_dates(table.required("time")):
        # A spreadsheet holds a bare date as its midnight.
        date = pc.replace_substring_regex(as_text(table.required("date")), r"[ T]00:00(:00)?$", "")
        space = pa.scalar(" ", pa.large_string())
        both = pc.binary_join_element_wise(date, as_text(table.column("time")), space)
        table = replace(table, columns={**table.columns, "time": both})
    options = context.options
    stamps = read_timestamps(table, column, options.zone, options.date_order)
    if stamps.assumed_utc and stamps.shift.any():
        context.ledger.warnings.append(
            f"{table.label}: the times name no zone, so they were taken as UTC and converted to "
            f"{options.timezone}. If they are local already, leave out --timezone."
        )
    days = (stamps.seconds + stamps.shift) // DAY_SECONDS
    clock = f"in {options.timezone}" if options.timezone else "as written, taken to be local"
    context.ledger.notes.append(
        f"{table.label}: runs from {spelled(int(days.min()))} to {spelled(int(days.max()))}, "
        f"with times {clock}."
    )
    return stamps


def _lacks_dates(times: pa.ChunkedArray) -> bool:
    return bool(as_mask(pc.match_substring_regex(as_text(times[:1]), r"^\d\d?[:h]")).all())
