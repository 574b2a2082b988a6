"""The optimal assignment to a few sites, with its prices, from a warm start.

A search solves thousands of nearly equal assignments and steers by their dual prices, so it needs
what a general flow solver does not give: a start, the prices, and a way to stop.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint32

from mitlp_opt.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.assignment.transport_paths import Choices, Moves, Search, balance
from mitlp_opt.model.problem import Assignment
from mitlp_opt.runtime.control import Control
from mitlp_opt.runtime.jit import kernel
from mitlp_opt.runtime.memory import require_memory

_FIRST_WIDTH = 5
_BYTES_A_CHOICE = 70
_PATHS_BETWEEN_CHECKS = 5000
# Relative differences below this come from rounding in the prices.
_TIE = 1e-13


class Preferences(NamedTuple):
    """By customer, the two greatest values less price. Being unserved is one of the options."""

    best: Floats
    second: Floats
    site: Indices  # the column that gives `best` and serves them; past the last, for none


class Transport(NamedTuple):
    earned: float  # with the unserved at their value
    unserved: int
    site_price: Floats
    preferences: Preferences
    choices: Choices

    def assignment(self, sites: Indices) -> Assignment:
        width, node, value, amount = self.choices
        places = np.flatnonzero((amount > 0) & (node < len(sites)))
        customer = (places // width).astype(np.int32)
        return Assignment(sites[node[places]], customer, amount[places], value[places])


def solve_transport(
    columns: Columns,
    capacity: Counts,
    counts: Counts,
    unserved_value: float,
    site_price: Floats,
    control: Control,
    seat: Indices | None = None,
    must_beat: float = -np.inf,
    on_draft: Callable[[Transport], object] | None = None,
) -> Transport:
    """Any `site_price` of at least 0 will do as a start; the nearer the answer, the quicker.

    `seat` is where each customer starts if it ties for their best, as in `Preferences.site`.
    Trips that share a street tie by the thousand, so prices alone make a poor start.

    Each customer is offered only their few best sites. If the final prices show that someone
    would rather go elsewhere, it starts again from them with more. But a result that does not
    earn more than `must_beat` is returned as it is: feasible, and perhaps not optimal. So are
    the drafts before each new start, which `on_draft` may keep in case the run is stopped.
    """
    sites = len(capacity)
    # A site with no places would keep a price that nobody pays.
    columns = columns._replace(end=np.where(capacity > 0, columns.end, columns.start))
    can_fill = capacity < counts.sum()
    price = np.append(site_price * can_fill, 0.0)
    width = _FIRST_WIDTH if can_fill.any() else 3
    leeway = price.max() / 4
    seat = np.full(len(counts), -1, np.int32) if seat is None else seat
    while True:
        choices, preferences, load = _choose(
            columns, counts, unserved_value, price, seat, width, leeway
        )
        moved = _settle(choices, load, capacity, price, control)
        used = np.flatnonzero(choices.amount)
        earned = float((choices.amount[used] * choices.value[used]).sum())
        unserved = int(choices.amount[width - 1 :: width].sum())
        if moved and earned > must_beat:
            places = np.empty(len(counts), np.int64)
            places[used // width] = used
            seat = choices.node[places]
            offered = choices.value[places] - price[seat]
            preferences = _choose(columns, counts, unserved_value, price, seat, 3, 0.0)[1]
            rounding = 4 * _TIE * (price.max() + np.abs(offered))
            everything = width > sites and leeway == np.inf
            if not everything and (preferences.best > offered + rounding).any():
                if on_draft:
                    on_draft(Transport(earned, unserved, price[:-1].copy(), preferences, choices))
                width = _wider(width, sites, len(counts))
                leeway = np.inf if width > min(sites, 2 * _FIRST_WIDTH) else leeway
                continue
        return Transport(earned, unserved, price[:-1], preferences, choices)


def _wider(width: int, sites: int, customers: int) -> int:
    width = min(2 * width - 1, max(3, sites + 1))
    if (needed := _BYTES_A_CHOICE * customers * width) > 1e8:  # asking takes a moment too
        require_memory(needed, f"Assigning {customers:,} customers", "Lower `reach` or k.")
    return width


def _choose(
    columns: Columns,
    counts: Counts,
    unserved_value: float,
    price: Floats,
    seat: Indices,
    width: int,
    leeway: float,
) -> tuple[Choices, Preferences, Counts]:
    """Put everyone where they like best at `price`. Also returns each node's load.

    A site is no choice unless it would beat staying away once its price fell by `leeway`.
    """
    size = len(counts) * width
    choices = Choices(width, np.empty(size, np.int32), np.empty(size), np.empty(size, np.int64))
    best, second = np.empty((2, len(counts)))
    preferences = Preferences(best, second, seat.copy())
    load = np.zeros(len(price), np.int64)
    _rank_choices(
        columns, counts, unserved_value, unserved_value - leeway, price, choices, preferences, load
    )
    return choices, preferences, load


@kernel
def _rank_choices(
    columns: Columns,
    counts: Counts,
    unserved_value: float,
    hopeless: float,
    price: Floats,
    choices: Choices,
    preferences: Preferences,
    load: Counts,
) -> None:
    """`preferences.site` comes in as the seats to keep on a tie."""
    width, node, value, amount = choices
    best, second, seat = preferences
    unserved, dearest = len(columns.start), 0.0
    seated, to_beat = best, second  # until the last loop: the seat's value; the worst net kept
    for place in range(len(node)):
        node[place], value[place], amount[place] = -1, -np.inf, 0
    for j in range(len(counts)):
        to_beat[j] = hopeless
        seated[j] = unserved_value if seat[j] == unserved else -np.inf
    for site in range(unserved):
        customers = columns.customer[columns.start[site] : columns.end[site]]
        values = columns.value[columns.start[site] : columns.end[site]]
        dearest = max(dearest, price[site])
        for pair in range(len(values)):
            customer, net = uint32(customers[pair]), values[pair] - price[site]
            if seat[customer] == site:
                seated[customer] = values[pair]
            if net > to_beat[customer] and values[pair] > unserved_value:
                first = customers[pair] * width
                place = last = first + width - 2
                while place > first and value[place - 1] - price[node[place - 1]] < net:
                    node[place], value[place] = node[place - 1], value[place - 1]
                    place -= 1
                node[place], value[place] = site, values[pair]
                to_beat[customer] = max(hopeless, value[last] - price[node[last]])
    for j in range(len(counts)):
        first, last = j * width, (j + 1) * width - 1
        node[last], value[last] = unserved, unserved_value
        net = value[first] - price[node[first]]
        runner_up = value[first + 1] - price[node[first + 1]]
        place, top = (first, net) if net > unserved_value else (last, unserved_value)
        if seated[j] - price[seat[j]] >= top - _TIE * (dearest + abs(top)):
            place = last if seat[j] == unserved else first
            while node[place] != seat[j] and place < last - 1:
                place += 1
            node[place], value[place] = seat[j], seated[j]
        amount[place] = counts[j]
        load[node[place]] += counts[j]
        # Where the seat is not the first choice, the two tie.
        seat[j], best[j] = node[place], top
        second[j] = max(runner_up, unserved_value) if place == first else max(net, unserved_value)
        if place == last:
            second[j] = top


def _settle(
    choices: Choices, load: Counts, capacity: Counts, price: Floats, control: Control
) -> bool:
    """Move customers and prices until they are optimal. Returns whether anything had to change."""
    filled = np.where(price[:-1] > 0, capacity, np.minimum(load[:-1], capacity))
    surplus = load - np.append(filled, load.sum() - filled.sum())
    if not surplus.any():
        return False
    while surplus.any():
        held = int(np.count_nonzero(choices.amount))
        moves = Moves.empty(choices.width * (2 * held + 2 * len(price)), len(price))
        search, used = Search.empty(moves), 0
        while surplus.any() and used + choices.width * len(price) <= len(moves.loss):
            control.check()
            state = capacity, filled, surplus, price
            used = balance(choices, moves, search, *state, used, _PATHS_BETWEEN_CHECKS)
    np.maximum(price - price[-1], 0.0, out=price)
    return True
