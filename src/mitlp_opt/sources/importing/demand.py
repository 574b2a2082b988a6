"""Every source of trips, and the tables of an instance that are made from them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import offsets
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.people import as_amounts
from mitlp_opt.sources.importing.columns import need
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.dirty_rows import UsableRows
from mitlp_opt.sources.importing.journeys import Journeys, fill_gaps, joined
from mitlp_opt.sources.importing.logs import LEAST_TRIP
from mitlp_opt.sources.importing.points import read_points
from mitlp_opt.sources.importing.traces import read_traces
from mitlp_opt.sources.importing.trip_tables import read_trip_table, read_zones
from mitlp_opt.tables.ids import as_text, id_cells
from mitlp_opt.tables.table import Table
from mitlp_opt.tables.times import clock_cells

_OF_CUSTOMERS = ("count", "stay")


def read_demand(context: Context, from_checkins: Journeys | None) -> dict[str, pa.Table]:
    """The table `points`, or `trips` and, where they are needed, `customers` and `friends`."""
    sources = context.sources
    if "points" in sources:
        return {"points": read_points(context)}
    friends = sources.read_if_any("friends")
    tables = {} if friends is None else {"friends": _friend_table(context, friends)}
    zones = read_zones(context) if "zones" in sources else None
    parts = [read_trip_table(context, it, zones) for it in ("trips", "flows") if it in sources]
    parts += [read_traces(context)] if "traces" in sources else []
    parts += [] if from_checkins is None else [from_checkins]
    if not any(len(part.facts) for part in parts):
        rule = (
            f" A trip joins two check-ins of a person at least {LEAST_TRIP:g} m and at most "
            f"{context.options.checkin_hours:g} hours apart."
        )
        cause = rule if "checkins" in sources else " Every row is 0, or was left out."
        raise InputError(f"The input gives no trips.{cause}")
    journeys = fill_gaps(context, joined(parts))
    tables["trips"] = _trip_table(context, journeys)
    own = [name for name in _OF_CUSTOMERS if name in journeys.facts.column_names]
    people = journeys.facts.group_by("customer", use_threads=False)
    people = people.aggregate([(name, "max") for name in own])
    columns = {name: people[f"{name}_max"] for name in own}
    if "stay" in own or pc.any(pc.not_equal(columns["count"], 1)).as_py():
        columns["count"] = as_amounts(columns["count"].to_numpy(), "trips")
        tables["customers"] = pa.table({"id": people["customer"], **columns})
    return tables


def _friend_table(context: Context, table: Table) -> pa.Table:
    need(table, "friends", "a", "b")
    rows = UsableRows(context.ledger, table, "friendship")
    table = rows.leave_out_blank("with a blank name", "a", "b")
    return pa.table({end: as_text(id_cells(table, end)) for end in ("a", "b")})


def _trip_table(context: Context, journeys: Journeys) -> pa.Table:
    facts, start = journeys.facts, journeys.start
    columns = {
        "customer": facts["customer"],
        **{it: clock_cells(facts[it].to_numpy()).cast(pa.string()) for it in ("depart", "arrive")},
        "path": pa.LargeListArray.from_arrays(start, context.streets.ids.take(journeys.node)),
    }
    timed = ~np.isnan(journeys.seconds)
    if timed.any():
        time_start = offsets(np.diff(start) * timed[start[:-1]])
        times = clock_cells(journeys.seconds[timed])
        columns["times"] = pa.LargeListArray.from_arrays(time_start, times)
    if "date" in facts.column_names and facts["date"].null_count:
        context.ledger.warnings.append(
            Finding(
                "undated_trips",
                "No dates are kept, as {trips:,} of the trips have none. All count as one day's.",
                trips=facts["date"].null_count,
            )
        )
        facts = facts.drop_columns("date")
    passed_on = [name for name in facts.column_names if name not in (*columns, *_OF_CUSTOMERS)]
    return pa.table(columns | {name: facts[name] for name in passed_on})
