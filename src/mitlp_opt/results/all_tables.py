"""Every table of a result, with its units, for the formats that hold several."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import pyarrow as pa

from mitlp_opt.core.figures import a_day
from mitlp_opt.problem.goal import Goal
from mitlp_opt.results.own_columns import CUSTOMER_COLUMNS, RESULT_COLUMNS
from mitlp_opt.results.shapes import Table

_PEOPLE = (
    *("count", "people", "served", "customers", "capacity", "min_load", "arriving", "turned_away"),
    *("first_come", "first_choice_full", "first_come_customers", "worse_off", "no_longer_served"),
    *("past_nearest", "cannibalised", "from_own", "from_rivals", "from_nowhere"),
)
_TRAVEL = ("travel", "mean_travel", "worst_travel", "extra_travel", "within")
_OBJECTIVE = ("objective", "bound", "before", "before_bound", "gain", "loss")
_FIXED = {
    **dict.fromkeys(("gap", "share", "target", "floor", "market_share"), "fraction"),
    "arrival": "minutes from midnight",
    "stay": "minutes",
    "min_spacing": "metres",
}
# These tables have the user's own columns too, which may be called `stay` or `people`.
_BESIDE_OWN: Mapping[str, Collection[str]] = {
    **dict.fromkeys(("sites", "existing", "closed"), RESULT_COLUMNS),
    **dict.fromkeys(("assignments", "unserved"), CUSTOMER_COLUMNS),
}


# A spreadsheet invites sums by site, and those of a market's assignments are not `served`.
_IN_A_MARKET = {"site": "ours that pulls most", "count": "{}, at any site of ours"}


def units_of(goal: Goal, days: int, table: str = "summary") -> dict[str, str]:
    """By the name of a column or a figure, where it is known."""
    people, objective = f"people{a_day(days)}", goal.unit_over(days)
    travelled = goal.measure and f"person-{goal.measure}{a_day(days)}"
    units = {
        **dict.fromkeys(_PEOPLE, people),
        **dict.fromkeys(_TRAVEL, goal.measure),
        **dict.fromkeys(_OBJECTIVE, objective),
        **_FIXED,
        "value": objective if goal.is_a_sum else travelled if goal.counts_travel else people,
    }
    if goal.has_rivals and table == "assignments":
        units |= {name: text.format(people) for name, text in _IN_A_MARKET.items()}
    return {name + end: unit for name, unit in units.items() if unit for end in ("", "_before")}


def arrow_table(
    kind: str, table: Table, units: Mapping[str, str], label: Mapping[str, str]
) -> pa.Table:
    """Masked cells and NaN are blank. `label` holds the columns that are the same in every row."""
    ours = _BESIDE_OWN.get(kind, table)
    if "arrival" in table and "arrival" in ours:  # a row is one visit, and not an average
        units = {**units, "count": "people"}
    columns = {name: pa.array(cells, from_pandas=True) for name, cells in table.items()}
    rows = len(next(iter(columns.values())))
    columns |= {name: pa.repeat(text, rows) for name, text in label.items()}
    fields = [
        pa.field(
            name,
            pa.string() if pa.types.is_null(cells.type) else cells.type,
            metadata={"unit": units[name]} if name in units and name in ours else None,
        )
        for name, cells in columns.items()
    ]
    return pa.table(list(columns.values()), pa.schema(fields))


def summary_table(facts: Mapping[str, Any], units: Mapping[str, str]) -> pa.Table:
    """A row for each fact that is given, and for each warning."""
    listed = [(name, it) for name, it in facts.items() if name != "warnings"]
    rows = []
    for name, fact in listed + [("warning", it) for it in facts["warnings"]]:
        if isinstance(fact, int | float) and not isinstance(fact, bool):
            rows.append({"name": name, "number": float(fact), "unit": units.get(name)})
        elif fact or fact is False:
            text = fact if isinstance(fact, str) else json.dumps(fact, ensure_ascii=False)
            rows.append({"name": name, "text": text.encode(errors="replace").decode()})
    kinds = {"name": "string", "number": "double", "unit": "string", "text": "string"}
    return pa.Table.from_pylist(rows, pa.schema(kinds))
