"""The user's own columns of sites and facilities, on their way into a result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Indices
from mitlp_opt.instance.data import Customers, Sites
from mitlp_opt.instance.names import GIVEN
from mitlp_opt.instance.site_names import ADDRESS
from mitlp_opt.tables.table import cell_text, header_key

# What results put beside a site, in any table or file and under any goal.
RESULT_COLUMNS = frozenset(
    {
        *("id", "value", "popularity", "served", "capacity", "cost", "lon", "lat", "x", "y"),
        *("bays", "added_bays", "peak", "first_come", "turned_away", "mean_travel", "on_route"),
        *("from_own", "from_rivals", "from_nowhere"),
        *("served_before", "first_come_before", "loss", "min_load"),
        *("rank", "existing", "chosen", "data", "k", "plan", "total_bays", "gap"),
    }
)
# And beside a customer, in `assignments` or `unserved`.
CUSTOMER_COLUMNS = frozenset(
    {
        *("customer", "site", "count", "utility", "travel", "arrival", "stay", "data"),
        *("site_before", "travel_before", "reason", "day", "detour"),
        *("capacity", "bays", "added_bays"),  # which every table takes for limits
    }
)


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
