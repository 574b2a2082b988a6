"""Why a choice of sites breaks a constraint, and quick proofs that every choice does."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Indices, Mask, Texts, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.jit import kernel
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.problem.problem import Assignment, Problem
from mitlp_opt.problem.rows import Row
from mitlp_opt.problem.store import stream_columns

_PLAIN_NAMES = {
    "serve_all": "serving everyone",
    "target": "the target",
    "min_spacing": "the least spacing",
    "min_load": "the least load",
    "whole": "keeping customers whole",
}
_MOST_FLOW_PAIRS = 5_000_000


def amount(number: float) -> str:
    return f"{number:,.12g}"


def cannot_hold(*blamed: str | Row) -> Finding:
    """How a reason begins: with the constraints that are to blame."""
    plain = dict(
        (it, _PLAIN_NAMES[it]) if isinstance(it, str) else (it.name, it.wording.plain)
        for it in blamed
    )
    return Finding(
        "cannot_hold",
        "{names} cannot hold{together}",
        "{plain} cannot be achieved{together}",
        names=" and ".join(plain),
        plain=" and ".join(plain.values()),
        together=" together" if len(plain) > 1 else "",
    )


def broken_rule(
    problem: Problem, sites: Indices, kind: str, *, may_grow: bool = False
) -> Finding | None:
    """What `sites` break by themselves. `kind` is what a message calls them.

    If they `may_grow`, others can still make up a row's low.
    """
    if (rules := problem.rules) is None:
        return None
    if (spacing := rules.spacing).count_clashes(sites):
        nearest = spacing.in_the_way(sites, sites, most=2)
        pair = np.sort(sites[nearest[np.argmax(nearest[:, 1] >= 0)]])
        first, second = problem.site_ids[pair]
        metres = spacing.apart(pair[:1], pair[1])[0]
        apart = math.floor(10 * metres) / 10  # down, so that it reads as less
        return Finding(
            "sites_too_close",
            "{fails}: the {kind} {first!r} and {second!r} are {apart} m apart, and it is {least} m",
            fails=cannot_hold("min_spacing"),
            kind=kind,
            first=first,
            second=second,
            apart=amount(apart),
            least=amount(spacing.least),
        )
    if not (broken := rules.broken(sites, may_grow=may_grow)):
        return None
    row, used = broken
    return Finding(
        "broken_row",
        "{fails}: the {kind} {verb} {used}, and it is {limit}",
        fails=cannot_hold(row),
        kind=kind,
        verb=row.wording.verb + " at least" * bool(row.wording.unit),
        used=_use_in_words(row, used),
        limit=amount(row.high) if used > row.high else f"at least {amount(row.low)}",
    )


def _use_in_words(row: Row, used: float) -> str:
    if row.wording.unit:
        return counted(round(used), row.wording.unit)
    return amount(used) + " with their fewest bays" * (row.per_bay is not None and any(row.per_bay))


def why_rules_cannot_hold(problem: Problem) -> Finding | None:
    """Subtler cases are left to the solvers."""
    if (rules := problem.rules) is None:
        return None
    required, others = where(problem.required), where(problem.allowed & ~problem.required)
    if reason := broken_rule(problem, required, "required sites", may_grow=True):
        return reason
    needed, kept = problem.still_needed(len(required)), len(problem.new_sites(required))
    clear = others[rules.spacing.in_the_way(required, others)[:, 0] < 0]
    beside = " with the required ones" if kept else ""
    if (room := rules.spacing.most_that_fit(clear)) < needed:
        return Finding(
            "no_room_for_spacing",
            "{fails}: k is {k:,}, and there is room for at most {sites} {least} m apart{beside}",
            "{fails}: the number of sites is {k:,}, and there is room for at most {sites} "
            "{least} m apart{beside}",
            fails=cannot_hold("min_spacing"),
            k=problem.new_k,
            sites=counted(room + kept, "site"),
            least=amount(rules.spacing.least),
            beside=beside,
        )
    used = rules.used(required)
    for number, more, _ in rules.least_uses(clear, needed):
        if (least := used[number] + more) > rules.high[number]:
            row = rules.rows[number]
            return Finding(
                "least_choice_too_much",
                "{fails}: the {least} choice of {sites}{beside} {verb}s at least {used}, and it is "
                "{high}. With max_k, fewer may open",
                "{fails}: the {least} choice of {sites}{beside} {verb}s at least {used}, and it is "
                "{high}",
                fails=cannot_hold(row),
                least=row.wording.least,
                sites=counted(problem.new_k, "site"),
                beside=beside,
                verb=row.wording.verb,
                used=_use_in_words(row, least),
                high=amount(row.high),
            )
    most = rules.used(np.append(required, clear))
    for number in where(most < rules.low)[:1].tolist():
        return Finding(
            "too_few_for_a_row",
            "{fails}: the sites that may open {verb} {used}, and it is at least {low}",
            fails=cannot_hold(row := rules.rows[number]),
            verb=row.wording.verb,
            used=amount(most[number]),
            low=amount(row.low),
        )
    for family, fewest in rules.needs(clear, rules.low - used):
        if len(required) + fewest > problem.k and (problem.closing or problem.moves):
            return Finding(
                "rows_need_more_open",
                "{fails}: it takes at least {sites}, and only {k:,} would be open",
                fails=cannot_hold(*(rules.rows[it] for it in where(family))),
                sites=counted(len(required) + fewest, "open site"),
                k=problem.k,
            )
        if len(required) + fewest > problem.k:
            return Finding(
                "rows_need_more_sites",
                "{fails}: it takes at least {sites}, and k is {k:,}",
                "{fails}: it takes at least {sites}, and only {k:,} may be added",
                fails=cannot_hold(*(rules.rows[it] for it in where(family))),
                sites=counted(len(required) + fewest - problem.standing, "site"),
                k=problem.new_k,
            )
    is_short = rules.lacks(required) and rules.joinable(required, clear, needed) is None
    return no_choice(problem) if is_short else None


def why_infeasible(problem: Problem, control: Control) -> Finding | None:
    reason = why_rules_cannot_hold(problem) or _why_not_everyone(problem, control)
    return reason or problem.allocation.why_infeasible(problem, control)


def _why_not_everyone(problem: Problem, control: Control) -> Finding | None:
    if not problem.serve_all:
        return None
    if reason := _why_some_go_unserved(problem, control) or _shortfall(problem):
        return reason
    if problem.day is None:
        return None
    is_busiest = problem.day == np.bincount(problem.day, problem.counts).argmax()
    one_day = replace(problem, day=None, headcount=replace(problem.headcount, days=1))
    one_day = replace(one_day, counts=problem.counts * is_busiest, capacity=problem.daily_capacity)
    reason = _why_some_go_unserved(one_day, control) or _shortfall(one_day)
    return reason and Finding("on_busiest_day", "{reason} on the busiest day", reason=reason)


def no_choice(problem: Problem) -> Finding:
    """The reason to give when a search has proved that there is no plan."""
    names, demands = _demands(problem)
    fails = not_everyone(problem) if problem.goal.needs_everyone else cannot_hold(*names)
    return Finding("no_choice", "{fails}: no choice of {demands}", fails=fails, demands=demands)


def none_found(problem: Problem) -> Finding:
    """The warning of a heuristic that ends without a plan."""
    return Finding(
        "none_found",
        "the search could not tell whether any choice of {demands}; `exact` can",
        "the search could not tell whether any choice of {demands}",
        demands=_demands(problem)[1],
    )


def _demands(problem: Problem) -> tuple[list[str | Row], str]:
    """The constraints that can leave no plan, and what they ask."""
    demands = {}
    within = "" if problem.goal.within is None else f" within {amount(problem.goal.within)}"
    within += f" {problem.goal.measure}" if within and problem.goal.measure else ""
    if problem.serve_all:
        demands["serve_all"] = f"serves everyone{within}"
    elif problem.least_served:
        demands["target"] = f"serves {amount(100 * problem.goal.target)}% of people{within}"
    rows = {row.name: row for row in (problem.rules.rows if problem.rules else ())}
    for name, row in rows.items():
        demands[name] = row.wording.demand.format(name=name, high=amount(row.high))
    if problem.min_spacing is not None:
        demands["min_spacing"] = f"keeps them {amount(problem.min_spacing)} m apart"
    demands |= problem.allocation.demands()
    size = f"{'' if problem.exactly_k else 'at most '}{_sites_in_words(problem)}"
    if len(problem.new_sites(where(problem.required))):
        size += " with the required ones"
    return [rows.get(name, name) for name in demands], f"{size} {' and '.join(demands.values())}"


def _sites_in_words(problem: Problem) -> str:
    sizes = {"new site" if problem.existing_count else "site": problem.new_k}
    sizes |= {"closure": problem.closing, "move": problem.moves}
    return " and ".join([counted(sizes[it], it) for it in sizes if sizes[it]] or ["0 new sites"])


def not_everyone(problem: Problem) -> Finding:
    """The reason blames `serve_all` only if that is what the user asked for."""
    if problem.goal.needs_everyone:
        return Finding("not_everyone", "not everyone can be served")
    return cannot_hold("serve_all")


def in_people(problem: Problem, units: int) -> str:
    people = problem.headcount.people(units)
    return f"{people:,}" if isinstance(people, int) else f"{people:,.8g}"


def too_few_served(problem: Problem, rows: Assignment) -> Finding | None:
    """Why an assignment that serves as many as its sites can is not enough."""
    served = np.bincount(rows.customer, rows.amount, len(problem.counts))
    if served.sum() >= problem.least_served:
        return problem.allocation.unmet(rows)
    if not problem.serve_all:
        return Finding(
            "target_missed",
            "{fails}: these sites serve {served} people, and it takes {needed}",
            fails=cannot_hold("target"),
            served=in_people(problem, int(served.sum())),
            needed=in_people(problem, problem.least_served),
        )
    return Finding(
        "sites_leave_out",
        "{fails}: these sites {cause} {names}",
        "{fails}: these sites {cause} some of the customers",
        fails=not_everyone(problem),
        cause="cannot serve" if problem.goal.is_by_travel else "have no room for",
        private={"names": _listed(problem.customer_ids[served < problem.counts])},
    )


def most_places(capacity: Counts, k: int, required: Mask, allowed: Mask) -> int:
    """The greatest capacity of k sites together; UNLIMITED if one of them has no limit."""
    largest = np.sort(capacity[allowed & ~required])[::-1][: k - int(required.sum())]
    return int(min(UNLIMITED, largest.sum(dtype=float) + capacity[required].sum(dtype=float)))


def _shortfall(problem: Problem) -> Finding | None:
    people = int(problem.counts.sum())
    room = most_places(problem.capacity, problem.k, problem.required, problem.allowed)
    if room >= people:
        return None
    return Finding(
        "too_few_places",
        "{fails}: {people} customers need places, and the capacity with k = {k} is at most {room}, "
        "which is {short} short",
        "{fails}: {people} customers need places, and the capacity with {k} open is at most "
        "{room}, which is {short} short",
        fails=not_everyone(problem),
        people=in_people(problem, people),
        k=problem.new_k,
        room=in_people(problem, room),
        short=in_people(problem, people - room),
    )


def _why_some_go_unserved(problem: Problem, control: Control) -> Finding | None:
    """Whether everyone could be served if every allowed site were open."""
    usable = problem.allowed & (problem.capacity > 0)
    unreached, waiting, room = problem.counts > 0, problem.counts.copy(), problem.capacity * usable

    def place(sites: Indices, columns: Columns) -> bool:
        _place_first_come(sites, columns, room, waiting, unreached)
        return not waiting.any()

    sites, unseen = where(usable), usable
    # With no limit on travel an outline is vast, and the first few columns usually settle it.
    is_unlimited = problem.goal.is_by_travel or problem.source.positions() is not None
    if problem.goal.within is not None or not is_unlimited:
        known, rest = problem.source.outline(control)
        for span in spans(len(sites), 1024):
            control.check()
            if place(sites[span], known.view(sites[span])):
                return None
        unseen = usable & (rest > -np.inf)
    near = problem.source.sites_near(where(waiting > 0))
    for chunk, columns in stream_columns(problem, near[unseen[near]], control):
        if place(chunk, columns):
            return None
    if unreached.any():
        return Finding(
            "out_of_reach",
            "{fails}: no site can serve customer {names}",
            "{fails}: no site can serve some of the customers",
            fails=not_everyone(problem),
            private={"names": _listed(problem.customer_ids[unreached])},
        )
    return _bottleneck(problem, sites, control)


@kernel
def _place_first_come(
    sites: Indices, columns: Columns, room: Counts, waiting: Counts, unreached: Mask
) -> None:
    for i, site in enumerate(sites):
        for customer in columns.customer[columns.start[i] : columns.end[i]]:
            placed = min(room[site], waiting[customer])
            room[site] -= placed
            waiting[customer] -= placed
            unreached[customer] = False


def _bottleneck(problem: Problem, sites: Indices, control: Control) -> Finding | None:
    """Customers who need more places than all of their sites have, as in Hall's theorem.

    They are the source's side of a minimum cut. Past `_MOST_FLOW_PAIRS` the solvers must tell.
    """
    from ortools.graph.python.max_flow import SimpleMaxFlow

    customers, people = len(problem.counts), int(problem.counts.sum())
    source = customers + len(problem.site_ids)
    sink, flow, pairs = source + 1, SimpleMaxFlow(), 0

    def add(tail: ArrayLike, head: ArrayLike, limit: ArrayLike) -> None:
        tail, head, limit = np.broadcast_arrays(tail, head, limit)
        flow.add_arcs_with_capacity(tail.astype(np.int32), head.astype(np.int32), limit.copy())

    for chunk, columns in stream_columns(problem, sites, control):
        if (pairs := pairs + len(columns.customer)) > _MOST_FLOW_PAIRS:
            return None
        site = customers + np.repeat(chunk, columns.lengths)
        add(columns.customer, site, problem.counts[columns.customer] + 1)  # never in the cut
    add(source, np.arange(customers), problem.counts)
    add(customers + sites, sink, np.minimum(problem.capacity[sites], people))
    if flow.solve(source, sink) != flow.OPTIMAL or flow.optimal_flow() == people:
        return None
    cut = np.sort(flow.get_source_side_min_cut())
    who, full = cut[cut < customers], cut[(cut >= customers) & (cut < source)] - customers
    if len(who) == customers > 5 and (shortfall := _shortfall(problem)):
        return shortfall  # it says more than a list of everyone
    needed, room = int(problem.counts[who].sum()), int(problem.capacity[full].sum())
    they, need = ("customer", "needs") if len(who) == 1 else ("customers", "need")
    only, have = ("site", "has") if len(full) == 1 else ("sites", "have")
    places = f"{in_people(problem, needed)} place{'s' * (needed != problem.headcount.divisor)}"
    return Finding(
        "bottleneck",
        "{fails}: {who} {places}, and the only {sites} room for {room}, which is {short} short",
        "{fails}: the sites have no room for some of the customers",
        fails=not_everyone(problem),
        places=places,
        room=in_people(problem, room),
        short=in_people(problem, needed - room),
        private={
            "who": f"{they} {_listed(problem.customer_ids[who])} {need}",
            "sites": f"{only} that can serve them, {_listed(problem.site_ids[full])}, {have}",
        },
    )


def _listed(ids: Texts) -> str:
    """A customer who travels on several dates is named once."""
    names = ids[np.append(True, ids[1:] != ids[:-1])]
    return first_few([repr(name) for name in names[:5]], len(names))
