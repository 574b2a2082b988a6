"""A plan's figures beside the user's own frame of sites, facilities or customers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few, plain_text
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.names import GIVEN
from mitlp_opt.results.own_columns import RESULT_COLUMNS
from mitlp_opt.tables.table import cell_text, header_key

if TYPE_CHECKING:
    import pandas as pd

_PLACE = ("id", "lon", "lat", "x", "y")


def joined(
    frame: "pd.DataFrame",
    table: "pd.DataFrame",
    kind: str,
    on: str | None,
    data: InstanceData | None,
) -> "pd.DataFrame":
    """A copy of `frame` with the figures of `table`, whose name is `kind`."""
    has = set(map(header_key, frame.columns))
    if is_people := kind == "assignments":
        table = _by_customer(table)
    if on is None:
        on = next((name for name in frame.columns if header_key(name) == "id"), None)
    texts = [cell_text(cell) for cell in _ids(frame, on).tolist()]
    ids = [text and plain_text(text) for text in texts]
    row_of = {plain_text(name): row for row, name in enumerate(table["id"])}
    rows = np.array([row_of.get(name or "", -1) for name in ids], np.int64)
    if len(table) and (rows < 0).all():
        raise InputError(
            f"Cannot join: the frame has none of the ids {first_few(table['id'].tolist())}. "
            "Name its column of ids with `on`."
        )
    if on is None and data is not None:
        _refuse_row_numbers(ids, kind, data)
    mark = "closed" if kind == "closed" else "chosen"
    added: dict[str, Any] = {} if is_people else {mark: rows >= 0}
    for name in (it for it in map(str, table) if it not in _PLACE):
        if is_people or name in RESULT_COLUMNS or header_key(name.removeprefix(GIVEN)) not in has:
            cells = table[name].astype("Int64") if table[name].dtype == np.int64 else table[name]
            nobody = 0 if is_people and name == "served" else None
            added[name] = cells.array.take(rows, allow_fill=True, fill_value=nobody)
    return frame.assign(**{f"plan_{it}" if it in frame else it: added[it] for it in added})


def _by_customer(rows: "pd.DataFrame") -> "pd.DataFrame":
    """One row for each: the site that serves most of them, and their means."""
    customer, count = rows["customer"], rows["count"]
    columns = {"served": count.groupby(customer).sum()}
    for name in ("site", "site_before"):
        if name in rows:
            at_each = count.groupby([customer, rows[name]]).sum().sort_values(kind="stable")
            columns[name] = at_each.reset_index().groupby("customer")[name].last()
    for name in ("travel", "utility", "travel_before"):
        if name in rows:
            people = count.where(rows[name].notna()).groupby(customer).sum()
            columns[name] = (rows[name] * count).groupby(customer).sum() / people
    table = columns.pop("served").to_frame("served").assign(**columns)
    return table.rename_axis("id").reset_index()


def _ids(frame: "pd.DataFrame", on: str | None) -> "pd.Series[Any] | pd.Index[Any]":
    if on in frame.columns:
        return frame[on]
    if on is None or on in frame.index.names:
        return frame.index if on is None else frame.index.get_level_values(on)
    raise InputError(f"Cannot join: the frame has no column {on!r}.")


def _refuse_row_numbers(ids: list[str | None], kind: str, data: InstanceData) -> None:
    """An index from 0 would match ids from 1, each to the wrong row."""
    sites = data.existing.sites if data.existing and kind != "sites" else data.sites
    if "0" in ids and "0" not in (data.customers if kind == "assignments" else sites).ids:
        raise InputError(
            "Cannot join: the frame has no column `id`, and its index is not the ids. Name its "
            "column of ids with `on`. Rows that were loaded with no id are numbered from 1."
        )
