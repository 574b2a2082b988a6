"""A value instance from its tables, and instances from matrices in memory."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from mitlp_opt.city.network import pair_keys
from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Floats, Texts
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.memory import require_memory
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.data import Customers, Distances, Sites, Values
from mitlp_opt.instance.limits import read_min_loads
from mitlp_opt.instance.people import as_amounts, read_counts, read_customers
from mitlp_opt.instance.positions import Frame, has_position
from mitlp_opt.instance.schema import Tables
from mitlp_opt.instance.sites import other_columns, read_costs
from mitlp_opt.tables.ids import IdIndex
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.table import Table, tidy

# Beside anything larger, double precision no longer tells everyday values apart.
_LARGEST_VALUE = 1e12


def read_values(tables: Tables, crs: str | None) -> tuple[Sites, Customers, Columns]:
    table, values = tables.read("sites"), tables.read("values", needs_rows=True)
    customers = tables.read("customers")
    customer_ids, counts = read_customers(customers, values)
    if not customers.rows:
        tables.warnings += customer_ids.case_warnings(values.label)
    if table.rows:
        ids = IdIndex.listed(table, "site")
        sites = _sites(table, ids.names(), ids.rows, crs)
    else:
        ids = IdIndex.named(values, "site", "site")
        tables.warnings += ids.case_warnings(values.label)
        sites = _sites(Table("sites", len(ids), {}), ids.names(), ids.rows, crs)
    site, customer = ids.look_up(values, "site"), customer_ids.look_up(values, "customer")
    value = read_numbers(values, "value")
    problem = f"is beyond ±{_LARGEST_VALUE:g}. To forbid a pair, leave its row out."
    values.refuse(np.abs(value) > _LARGEST_VALUE, "value", problem)
    keys = pair_keys(site, customer)
    order = np.argsort(keys, kind="stable")
    if len(repeats := np.flatnonzero(np.diff(keys[order]) == 0)):
        earlier, row = order[repeats[0]], order[repeats[0] + 1]
        raise values.error(
            row,
            "customer",
            f"site {ids.name(site[row])!r} and customer {customer_ids.name(customer[row])!r} "
            f"already have a value, in {values.row_name(earlier)}.",
        )
    for index, used, noun in ((ids, site, "site"), (customer_ids, customer, "customer")):
        if len(unused := np.flatnonzero(np.bincount(used, minlength=len(index)) == 0)):
            names = first_few([index.name(place) for place in unused[:5]], len(unused))
            tables.warnings.append(without_values(values.label, len(unused), noun, names))
    columns = Columns.packed(np.bincount(site, minlength=len(ids)), customer[order], value[order])
    others = other_columns(customers, customer_ids.rows) if customers.rows else {}
    return sites, Customers(customer_ids.names(), counts, others=others), columns


def require_something_to_gain(sites: Sites, values: Values) -> None:
    """Costs or distances given as negative values would make serving nobody the best plan."""
    are_costs = isinstance(values, Distances) or (
        values.value.min(initial=0) < 0 and values.value.max() <= 0
    )
    if are_costs and sites.bonus.max() <= 0:
        raise InputError(
            "Nothing is worth serving: no value or bonus is above 0, so the best plan would serve "
            "nobody. To minimise a distance or a cost, keep the values negative and set "
            "`serve_all` (--serve-all). To let some go unserved, add to every value what serving "
            "one customer is worth."
        )


def read_matrix(
    values: ArrayLike,
    capacity: ArrayLike | None,
    bonus: ArrayLike | None,
    counts: ArrayLike | None,
    xy: ArrayLike | None,
    cost: ArrayLike | None,
    crs: str | None,
    min_load: ArrayLike | None = None,
) -> tuple[Sites, Customers, Columns]:
    matrix, site_labels, customer_labels = _labelled(values, "values")
    height, width = matrix.shape
    by_site = {"capacity": capacity, "min_load": min_load, "bonus": bonus, "cost": cost}
    site_columns = _site_columns(height, site_labels, xy, **by_site)
    counts = _aligned(counts, customer_labels)
    site_ids, site_rows = _ids(site_labels, height, "site")
    sites = _sites(Table("sites", height, site_columns), site_ids, site_rows, crs)
    customer_ids, customer_rows = _ids(customer_labels, width, "customer")
    customers = Table("customers", width, _columns(width, count=counts))
    amounts = as_amounts(read_counts(customers)[customer_rows], "customers")
    return sites, Customers(customer_ids, amounts), _pack(matrix, site_rows, customer_rows)


def read_distances(xy: Floats, capacity: int | None) -> tuple[Sites, Customers, Distances]:
    """Every point is a site and a customer."""
    ids, rows = _ids(None, len(xy), "site")
    table = Table("sites", len(xy), _site_columns(len(xy), None, xy, capacity=capacity))
    people = Customers(ids, np.ones(len(xy), np.int64))
    return _sites(table, ids, rows, None), people, Distances(xy[rows])


def travel_tables(
    travel: ArrayLike, counts: ArrayLike | None, xy: ArrayLike | None, **by_site: ArrayLike | None
) -> dict[str, pa.Table]:
    """The tables of an instance, from a matrix of travel from sites to customers."""
    matrix, site_labels, customer_labels = _labelled(travel, "travel")
    height, width = matrix.shape
    if (bad := (matrix < 0) | (np.isfinite(matrix) & (matrix > _LARGEST_VALUE))).any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"travel, row {row + 1}, column {column + 1}: {matrix[row, column]} is no travel. Mark "
            "a pair that cannot be served with NaN."
        )
    sites = _site_columns(height, site_labels, xy, **by_site)
    if "capacity" in sites:
        sites["capacity"] = _capped(sites["capacity"])
    sites["id"], people = _labels(site_labels, height), _labels(customer_labels, width)
    customers = _columns(width, count=_aligned(counts, customer_labels)) | {"id": people}
    row, column = np.indices(matrix.shape, np.int32).reshape(2, -1)
    pairs = {"site": sites["id"].take(row), "customer": people.take(column)}
    tables = {"sites": sites, "customers": customers, "travel": pairs | {"travel": matrix.ravel()}}
    return {name: pa.table(columns) for name, columns in tables.items()}


def _labelled(given: ArrayLike, name: str) -> tuple[Floats, Any, Any]:
    """A matrix, and the labels of its rows and columns if it has any."""
    matrix = _array(given, name)
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(
            f"{name} must be a matrix of sites by customers, not of shape {matrix.shape}."
        )
    rows, columns = getattr(given, "axes", (None, None))
    return matrix, rows, columns


def _site_columns(
    height: int, labels: Any, xy: ArrayLike | None, **given: ArrayLike | None
) -> dict[str, Any]:
    columns = _columns(height, **{name: _aligned(it, labels) for name, it in given.items()})
    if xy is not None:
        points = _array(_aligned(xy, labels), "xy")
        if points.shape != (height, 2):
            raise InputError(f"xy must have shape ({height}, 2), not {points.shape}.")
        columns |= _columns(height, x=points[:, 0], y=points[:, 1])
    return columns


def _capped(capacity: pa.ChunkedArray) -> pa.ChunkedArray:
    """Infinity is no limit."""
    return tidy(pa.array(np.minimum(np.asarray(capacity), UNLIMITED)))


def _sites(table: Table, ids: Texts, rows: Counts, crs: str | None) -> Sites:
    if "capacity" in table and pa.types.is_floating(table.column("capacity").type):
        table.columns["capacity"] = _capped(table.column("capacity"))
    capacity = read_whole_numbers(table, "capacity", UNLIMITED, least=0)[rows]
    bonus = read_numbers(table, "bonus", 0.0)
    problem = f"is beyond ±{_LARGEST_VALUE:g}. To force a choice, use `require` or `exclude`."
    table.refuse(np.abs(bonus) > _LARGEST_VALUE, "bonus", problem)
    bonus, cost = bonus[rows], read_costs(table, rows)
    rest = cost, None, read_min_loads(table, rows), other_columns(table, rows)
    if not has_position(table):
        return Sites(ids, capacity, bonus, None, {}, None, *rest)
    frame = Frame(table, crs)
    position = frame.position(frame.own.values[rows])
    return Sites(ids, capacity, bonus, frame.xy[rows], position, frame.plane, *rest)


def _array(given: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(np.ma.asarray(given, np.float64).filled(np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def _columns(size: int, **given: ArrayLike | None) -> dict[str, Any]:
    """Table columns from arrays or single numbers, so that the tables' checks apply."""
    columns = {}
    for name, cells in given.items():
        if cells is not None:
            array = _array(cells, name)
            if array.shape not in ((), (size,)):
                raise InputError(
                    f"{name} must be one number or {size}, not of shape {array.shape}."
                )
            columns[name] = tidy(pa.array(np.full(size, array)))
    return columns


def _aligned(given: Any, labels: Any) -> Any:
    """A pandas Series or DataFrame in the order of the matrix's labels, if it has any."""
    if labels is None or not hasattr(given, "reindex") or given.index.equals(labels):
        return given
    if not given.index.is_unique or not labels.isin(given.index).all():
        raise InputError(
            "A Series beside a DataFrame of values must have each of its labels once. "
            "To match by position instead, pass `.to_numpy()`."
        )
    return given.reindex(labels)


def _labels(labels: Any, size: int) -> pa.Array:
    if labels is None:
        return pa.array(np.arange(1, size + 1, dtype=np.int32))
    return pa.array(map(str, labels), pa.large_string())


def _ids(labels: Any, size: int, noun: str) -> tuple[Texts, Counts]:
    """The labels, or else 1 to `size`, in their order as text, and the row of each."""
    names = _labels(labels, size)
    ids = IdIndex.listed(Table(f"the {noun} labels of values", size, {"id": tidy(names)}), noun)
    return ids.names(), ids.rows


def _pack(matrix: Floats, site_rows: Counts, customer_rows: Counts) -> Columns:
    lengths = np.array([len(row) - np.count_nonzero(np.isnan(row)) for row in matrix])[site_rows]
    pairs = int(lengths.sum())
    require_memory(12 * pairs, f"Holding {pairs:,} values", "Set pairs that cannot matter to NaN.")
    columns = Columns.packed(lengths, np.empty(pairs, np.int32), np.empty(pairs))
    everyone = np.arange(len(customer_rows), dtype=np.int32)
    for site, row in enumerate(site_rows):
        if (bad := np.abs(matrix[row]) > _LARGEST_VALUE).any():
            raise InputError(
                f"values, row {row + 1}, column {bad.argmax() + 1}: {matrix[row, bad.argmax()]} is "
                f"beyond ±{_LARGEST_VALUE:g}. Mark a pair that cannot be served with NaN."
            )
        cells = matrix[row].take(customer_rows)
        known = slice(None) if lengths[site] == len(cells) else ~np.isnan(cells)
        customer, value = columns.column(site)
        customer[:], value[:] = everyone[known], cells[known]
    return columns


def without_values(label: str, number: int, noun: str, names: str) -> Finding:
    return Finding(
        "no_values",
        "{label} has no row for {ids}: {names}.",
        "The data gives no values for {ids}.",
        ids=counted(number, noun),
        private={"label": label, "names": names},
    )
