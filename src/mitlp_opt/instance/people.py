"""The `customers`, `friends` and `checkins` tables."""

from dataclasses import dataclass

import numpy as np

from mitlp_opt.arrays import UNLIMITED, Counts, Floats, Indices, Mask
from mitlp_opt.city.city import DAY, Friends
from mitlp_opt.city.indexes import index_friends
from mitlp_opt.errors import InputError
from mitlp_opt.instance.tables import Tables
from mitlp_opt.io.cells import cell_text
from mitlp_opt.io.ids import MISSING, IdIndex, id_cells
from mitlp_opt.io.names import counted, first_few
from mitlp_opt.io.numbers import read_numbers, read_whole_numbers
from mitlp_opt.io.table import Table


@dataclass(frozen=True)
class People:
    """The customers, in the order of their ids."""

    ids: IdIndex
    counts: Counts
    stay: Floats
    travels: Mask  # has a row in `trips`, even if that trip is left out

    def find_travellers(self, table: Table, column: str) -> Indices:
        """MISSING for anyone without a trip."""
        found = self.ids.find(id_cells(table, column))
        if not self.travels.all():
            found[~self.travels[found]] = MISSING
        return found


def read_customers(table: Table, users: Table) -> tuple[IdIndex, Counts]:
    """The listed customers or, if there are none, those that `users` names; and their counts."""
    if not table.rows:
        ids = IdIndex.named(users, "customer", "customer")
        return ids, np.ones(len(ids), np.int64)
    ids = IdIndex.listed(table, "customer")
    counts = read_whole_numbers(table, "count", 1, least=1)
    check_total_count(counts, table.label)
    return ids, counts[ids.rows]


def check_total_count(counts: Counts, label: str) -> None:
    if counts.sum(dtype=np.float64) >= UNLIMITED:
        raise InputError(f"{label}: the counts must sum to less than {UNLIMITED:,}.")


def read_people(tables: Tables, trips: Table) -> tuple[People, Indices]:
    """The customers, and the one who makes each trip."""
    table = tables.read("customers")
    ids, counts = read_customers(table, trips)
    stay = read_numbers(table, "stay", np.nan)
    table.refuse((stay <= 0) | (stay > DAY), "stay", f"is not above 0 and at most {DAY:g} minutes.")
    customer = ids.look_up(trips, "customer")
    travels = np.bincount(customer, minlength=len(ids)) > 0
    if len(idle := np.flatnonzero(~travels)):
        names = first_few([ids.name(index) for index in idle[:5]], len(idle))
        tables.warnings.append(
            f"{table.label}: {counted(len(idle), 'customer')} without a trip cannot be served: "
            f"{names}."
        )
    stay = stay[ids.rows] if table.rows else np.full(len(ids), np.nan)
    return People(ids, counts, stay, travels), customer


def read_friends(table: Table, people: People, warnings: list[str]) -> Friends:
    a, b = people.find_travellers(table, "a"), people.find_travellers(table, "b")
    strangers = (a == MISSING) | (b == MISSING)
    warn_of_strangers(table, {"a": a, "b": b}, strangers, "friendship", warnings)
    selves = (a == b) & ~strangers
    if selves.any():
        rows = counted(int(selves.sum()), "row")
        warnings.append(f"{table.label}: ignored {rows} with the same customer twice.")
    kept = ~(strangers | selves)
    if (groups := people.counts > 1).any():
        for column, found in (("a", a), ("b", b)):
            problem = "has a count above 1, and such a customer can have no friends."
            table.refuse(kept & groups[found], column, problem)
    if not kept.all():
        a, b = a[kept], b[kept]
    return index_friends(a, b, len(people.ids))


def warn_of_strangers(
    table: Table, found: dict[str, Indices], strangers: Mask, noun: str, warnings: list[str]
) -> None:
    if not strangers.any():
        return
    names = dict.fromkeys(
        str(cell_text(table.column(column)[row].as_py()))
        for row in np.flatnonzero(strangers)[:20].tolist()
        for column in found
        if found[column][row] == MISSING
    )
    warnings.append(
        f"{table.label}: ignored {counted(int(strangers.sum()), noun)} of people with no trip, "
        f"such as {', '.join(list(names)[:5])}."
    )
