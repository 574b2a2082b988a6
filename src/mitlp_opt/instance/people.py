"""The `customers`, `friends` and `checkins` tables."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import DAY, Checkins, Friends
from mitlp_opt.city.network import index_friends, key_pairs, pair_keys, starts_a_run
from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.data import Amounts, Customers, Departures
from mitlp_opt.instance.schema import Tables
from mitlp_opt.instance.sites import other_columns
from mitlp_opt.tables.ids import MISSING, IdIndex, id_cells
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.table import Table, cell_text


@dataclass(frozen=True)
class People:
    """The customers, in the order of their ids."""

    ids: IdIndex
    counts: Amounts
    stay: Floats
    travels: Mask  # has a row in `trips`, even if that trip is left out
    others: Mapping[str, pa.ChunkedArray]  # the user's own columns
    areas: pa.ChunkedArray | None = None  # as in `Customers`

    def as_customers(self, departures: Departures | None = None) -> Customers:
        return Customers(self.ids.names(), self.counts, departures, self.others, self.areas)

    def find_travellers(self, table: Table, column: str) -> Indices:
        """MISSING for anyone without a trip."""
        found = self.ids.find(id_cells(table, column))
        if not self.travels.all():
            found[~self.travels[found]] = MISSING
        return found


def read_customers(table: Table, users: Table) -> tuple[IdIndex, Amounts]:
    """The listed customers or, if there are none, those that `users` names; and their counts."""
    if not table.rows:
        ids = IdIndex.named(users, "customer", "customer")
        return ids, np.ones(len(ids), np.int64)
    ids = IdIndex.listed(table, "customer")
    return ids, as_amounts(read_counts(table)[ids.rows], table.label)


def read_counts(table: Table) -> Floats:
    counts = read_numbers(table, "count", 1)
    table.refuse(counts <= 0, "count", "is not above 0.")
    return counts


def as_amounts(counts: Floats, label: str) -> Amounts:
    if counts.sum() >= UNLIMITED:
        raise InputError(f"{label}: the counts must sum to less than {UNLIMITED:,}.")
    return counts.astype(np.int64) if (counts == np.floor(counts)).all() else counts


def read_stays(table: Table) -> Floats:
    stay = read_numbers(table, "stay", np.nan)
    table.refuse((stay <= 0) | (stay > DAY), "stay", f"is not above 0 and at most {DAY:g} minutes.")
    return stay


def read_people(tables: Tables, trips: Table) -> tuple[People, Indices]:
    """The customers, and the one who makes each trip."""
    table = tables.read("customers")
    ids, counts = read_customers(table, trips)
    if not table.rows:
        tables.warnings += ids.case_warnings(trips.label)
    stay = read_stays(table)
    customer = ids.look_up(trips, "customer")
    if trips.filled("count").any():
        counts = _counts_of_trips(trips, customer, counts, "count" in table)
    travels = np.bincount(customer, minlength=len(ids)) > 0
    if len(idle := np.flatnonzero(~travels)):
        names = first_few([ids.name(index) for index in idle[:5]], len(idle))
        tables.warnings.append(
            Finding(
                "without_a_trip",
                "{label}: {people} without a trip cannot be served: {names}.",
                "{people} cannot be served, for lack of a trip.",
                people=counted(len(idle), "customer"),
                private={"label": table.label, "names": names},
            )
        )
    stay = stay[ids.rows] if table.rows else np.full(len(ids), np.nan)
    others = other_columns(table, ids.rows) if table.rows else {}
    return People(ids, counts, stay, travels, others), customer


def _counts_of_trips(trips: Table, customer: Indices, listed: Amounts, are_given: bool) -> Amounts:
    """The customers' counts, where the trips give them."""
    filled, given = trips.filled("count"), read_counts(trips)
    counts = listed.astype(np.float64)
    if not are_given:
        counts[customer[filled][::-1]] = given[filled][::-1]
    problem = (
        "differs from the customer's count elsewhere. A count is the number of people that a "
        "customer stands for, so give each such row a customer of its own."
    )
    trips.refuse(filled & (given != counts[customer]), "count", problem)
    return as_amounts(counts, trips.label)


def read_friends(table: Table, people: People, warnings: list[Finding]) -> Friends:
    a, b = people.find_travellers(table, "a"), people.find_travellers(table, "b")
    strangers = (a == MISSING) | (b == MISSING)
    warn_of_strangers(table, {"a": a, "b": b}, strangers, "friendship", warnings)
    selves = (a == b) & ~strangers
    if selves.any():
        warnings.append(
            Finding(
                "own_friend",
                "{label}: ignored {rows} with the same customer twice.",
                "The data leaves out {rows} in which someone is their own friend.",
                rows=counted(int(selves.sum()), "row"),
                private={"label": table.label},
            )
        )
    kept = ~(strangers | selves)
    if (groups := people.counts != 1).any():
        for column, found in (("a", a), ("b", b)):
            problem = "has a count other than 1, and such a customer can have no friends."
            table.refuse(kept & groups[found], column, problem)
    if not kept.all():
        a, b = a[kept], b[kept]
    table.columns.clear()
    pa.default_memory_pool().release_unused()  # so that the index can have their memory
    return index_friends(a, b, len(people.ids))


def warn_of_strangers(
    table: Table, found: dict[str, Indices], strangers: Mask, noun: str, warnings: list[Finding]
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
        Finding(
            "strangers",
            "{label}: ignored {rows} of people with no trip, such as {names}.",
            "The data leaves out {rows} of people with no trip.",
            rows=counted(int(strangers.sum()), noun),
            private={"label": table.label, "names": ", ".join(list(names)[:5])},
        )
    )


def read_checkins(
    table: Table, category: Indices, people: People, warnings: list[Finding]
) -> Checkins:
    """One row for each customer and category."""
    customer = people.find_travellers(table, "customer")
    known = customer != MISSING
    warn_of_strangers(table, {"customer": customer}, ~known, "check-in", warnings)
    rows = slice(None) if known.all() else known
    counts = read_whole_numbers(table, "count", 1, least=0)[rows] if "count" in table else None
    return total_checkins(customer[rows], category[rows], counts)


def total_checkins(customer: Indices, category: Indices, counts: Counts | None) -> Checkins:
    keys = pair_keys(customer, category)
    if counts is None:
        keys.sort()
    else:
        order = np.argsort(keys)
        keys, counts = keys[order], counts[order]
    firsts = np.flatnonzero(starts_a_run(keys))
    if counts is None:
        total = np.diff(firsts, append=len(keys)).astype(np.float64)
    else:
        total = np.add.reduceat(counts, firsts, dtype=np.float64)
    return Checkins(*key_pairs(keys[firsts]), total)
