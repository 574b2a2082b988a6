"""The user's own columns of sites and facilities, on their way into a result and back."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few, plain_text
from mitlp_opt.instance.data import Customers, Sites
from mitlp_opt.instance.names import GIVEN
from mitlp_opt.results.words import ADDRESS
from mitlp_opt.tables.table import cell_text, header_key

if TYPE_CHECKING:
    import pandas as pd

# What results put beside a site, in any table or file and under any goal.
RESULT_COLUMNS = frozenset(
    {
        *("id", "value", "popularity", "served", "capacity", "cost", "lon", "lat", "x", "y"),
        *("bays", "added_bays", "peak", "first_come", "turned_away", "mean_travel", "on_route"),
        *("from_own", "from_rivals", "from_nowhere"),
        *("served_before", "first_come_before", "loss"),
        *("rank", "existing", "chosen", "data", "k", "plan", "total_bays", "gap"),
    }
)
ASSIGNMENT_COLUMNS = frozenset(
    {
        *("customer", "site", "count", "utility", "travel", "arrival", "stay", "data"),
        *("site_before", "travel_before"),
    }
)
_PLACE = ("id", "lon", "lat", "x", "y")


def own_columns(
    sites: Sites | Customers, rows: Indices, taken: frozenset[str] = RESULT_COLUMNS
) -> dict[str, NDArray[Any]]:
    """For those rows. A blank is None, or NaN among numbers with a fraction."""
    columns = {}
    for header, cells in sites.others.items():
        name = header_key(header) if header_key(header) in ADDRESS else header
        while name in taken or name in columns:
            name = GIVEN + name
        kind = np.dtype(cells.type.to_pandas_dtype())
        # The whole column decides, so that its type does not depend on which sites are chosen.
        is_plain = kind.kind == "f" or not cells.null_count
        columns[name] = np.array(cells.take(rows).to_pylist(), kind if is_plain else object)
    return columns


def own_cells(site: Mapping[str, Any]) -> dict[str, str]:
    """Those of a row of a result's `sites` that are not blank, as text."""
    own = {name: cell_text(cell) for name, cell in site.items() if name not in RESULT_COLUMNS}
    return {name: text for name, text in own.items() if text}


def joined(frame: "pd.DataFrame", sites: "pd.DataFrame", on: str | None) -> "pd.DataFrame":
    """A copy of `frame` with `chosen`, and with the columns of `sites` that it lacks."""
    texts = [cell_text(cell) for cell in _ids(frame, on).tolist()]
    ids = [text and plain_text(text) for text in texts]
    row_of = {plain_text(name): row for row, name in enumerate(sites["id"])}
    rows = np.array([row_of.get(name or "", -1) for name in ids], np.int64)
    if len(sites) and (rows < 0).all():
        raise InputError(
            f"Cannot join: the frame has none of the ids {first_few(sites['id'].tolist())}. "
            "Name its column of ids with `on`."
        )
    added: dict[str, Any] = {"chosen": rows >= 0}
    has = set(map(header_key, frame.columns))
    for name in map(str, sites):
        is_figure = name in RESULT_COLUMNS and name not in _PLACE
        if is_figure or (name not in _PLACE and header_key(name.removeprefix(GIVEN)) not in has):
            cells = sites[name].astype("Int64") if sites[name].dtype == np.int64 else sites[name]
            added[name] = cells.array.take(rows, allow_fill=True)
    return frame.assign(**{f"plan_{it}" if it in frame else it: added[it] for it in added})


def _ids(frame: "pd.DataFrame", on: str | None) -> "pd.Series[Any] | pd.Index[Any]":
    if on is None:
        on = next((name for name in frame.columns if header_key(name) == "id"), None)
    if on in frame.columns:
        return frame[on]
    if on is None or on in frame.index.names:
        return frame.index if on is None else frame.index.get_level_values(on)
    raise InputError(f"Cannot join: the frame has no column {on!r}.")
