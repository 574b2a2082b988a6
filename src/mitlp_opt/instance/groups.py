"""The groups into which one of the user's own columns sorts the customers or the sites."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Indices, Texts
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few, suggest
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.settings import name_key
from mitlp_opt.tables.ids import read_labels
from mitlp_opt.tables.table import Table, header_key


class Groups(NamedTuple):
    """The names are in order. Rows that are blank make a last group, whose name is None."""

    of: Indices  # by row
    names: Texts


def groups_in(cells: pa.ChunkedArray) -> Groups:
    """Names that differ only in case or spacing are one, under the commonest spelling."""
    place, labels = read_labels(Table("", len(cells), {"group": cells}), "group")
    keys, spelling = [*map(name_key, labels)], dict[str, str]()
    rarity = (-np.bincount(place, minlength=len(labels))).tolist()
    for _, label, key in sorted(zip(rarity, labels, keys, strict=True)):
        spelling.setdefault(key, label)
    order = sorted(spelling, key=lambda key: (not key, key.isdecimal() * len(key), key))
    number = {key: at for at, key in enumerate(order)}
    names = np.array([spelling[key] if key else None for key in order], object)
    return Groups(np.array([*map(number.get, keys)], np.int32)[place], names)


def own_column(others: Mapping[str, pa.ChunkedArray], header: str) -> pa.ChunkedArray | None:
    alike = (cells for it, cells in others.items() if header_key(it) == header_key(header))
    return others[header] if header in others else next(alike, None)


def no_such_column(key: str, header: str, whose: str, headers: Iterable[str]) -> str:
    headers = list(dict.fromkeys(headers))
    known = f" They have {first_few([*map(repr, headers)], most=12)}." if headers else ""
    hint = suggest(header, headers) or known
    return f"`{key}`: the {whose} have no column {header!r} of their own, or it is blank.{hint}"


def _id_headers(data: InstanceData) -> list[str]:
    """A table with one row for each ward has its ids from that column."""
    read_as = (it for it in data.warnings if it.code == "column_read_as")
    notes = [it.private for it in read_as if it.public["column"] == "id"]
    own = [it["header"] for it in notes if it["label"].startswith(("points", "customers"))]
    return ["id", *map(header_key, own)]


def customer_groups(data: InstanceData, by: str) -> Groups:
    customers = data.customers
    if (cells := own_column(customers.others, by)) is None and header_key(by) in _id_headers(data):
        cells = pa.chunked_array([customers.ids.tolist()], pa.large_string())
    if cells is None:
        is_gathered = any(it.code == "gathered" for it in data.warnings)
        raise InputError(
            no_such_column("by", by, "customers", customers.others)
            + " Points that `cell` gathers in squares keep none." * is_gathered
        )
    return groups_in(cells)
