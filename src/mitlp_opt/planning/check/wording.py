"""An audit's findings as sentences."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.figures import quantity, share, with_unit
from mitlp_opt.core.names import counted, first_few, plural
from mitlp_opt.problem.goals import GOALS, TRAVEL_GOALS
from mitlp_opt.results.notices import Ties, tie_text

Facts = Mapping[str, Any]
_MOST_NAMED = 3


def summarise(audit: Facts, personal: bool) -> dict[str, list[str]]:
    """`audit` has the keys of `Audit.to_dict`. Customers are named only if `personal`."""
    sizes = audit["sizes"]
    topics = {"sizes": _sizes(sizes), "coordinates": _coordinates(audit["coordinates"])}
    goal, load = audit["goal"], audit["load"]
    if "roads" in sizes:
        topics |= {"snapping": _snaps(audit, personal), "islands": _islands(audit, personal)}
    if "roads" in sizes and "points" not in sizes:
        topics["left out"] = _left_out(audit["left_out"], sizes["trips"], personal)
    if audit["category"] or ("roads" in sizes and not goal):
        topics["category"] = _category(audit["category"], is_timed=bool(audit["bays"]))
    if goal:
        topics["goal"] = _goal(goal)
    everyone = load["customers"] if load else sizes["customers"]
    topics["unreachable"] = _unreachable(audit["unreachable"], everyone, personal)
    if audit["bays"]:
        topics["bays"] = _bays(audit["bays"])
    if load or not goal:
        topics["load"] = _load(load)
    found = {"description": [audit["description"]]} if audit["description"] else {}
    found |= {topic: list(lines) for topic, lines in topics.items()}
    if audit["ties"]:
        ties = Ties(**audit["ties"])
        found["near ties"] = [f"Many: {tie_text(ties)}." if ties.are_many else "Few were found."]
    return found


def _sizes(sizes: Facts) -> Iterator[str]:
    people = _amount(sizes["customers"], "customer")
    if sizes["customer_ids"] != sizes["customers"]:
        people += f" under {counted(sizes['customer_ids'], 'id')}"
    sites = counted(sizes["sites"], "candidate site")
    if "values" in sizes:
        yield f"{sites}, {people}, {counted(sizes['values'], 'value')}."
        return
    facilities = counted(sizes["facilities"], "existing facility")
    if "pairs" in sizes:
        yield f"{sites}, {facilities}, {people}; travel for {counted(sizes['pairs'], 'pair')}."
        return
    if "roads" not in sizes:
        yield f"{sites}, {facilities}, {people}; travel is in straight lines."
        return
    roads = f"{counted(sizes['roads'], 'road')} ({sizes['one_way_roads']:,} one-way)"
    yield f"{counted(sizes['nodes'], 'node')}, {roads}, {sites}."
    if "points" in sizes:
        places = counted(sizes["points"], "point")
        yield f"{_amount(sizes['customers'], 'customer')} at {places}, {facilities}."
        return
    yield f"{people} with {counted(sizes['trips'], 'trip')}."
    social = counted(sizes["friendships"], "friendship"), counted(sizes["checkins"], "check-in")
    yield f"{', '.join(social)}, {facilities}."


def _coordinates(facts: Facts | None) -> Iterator[str]:
    if facts is None:
        yield "The sites have no positions."
        return
    yield f"{' and '.join(facts['columns'])}: {facts['system']}."
    yield f"Straight lines are measured {facts['measured']}."
    yield f"The area is {facts['width'] / 1000:,.1f} km by {facts['height'] / 1000:,.1f} km."


def _snaps(audit: Facts, personal: bool) -> Iterator[str]:
    trips, points, sites = (audit[f"{kind}_snaps"] for kind in ("trip", "point", "site"))
    if not (trips or points or sites):
        demand = "point" if "points" in audit["sizes"] else "trip"
        yield f"No distances: in this instance every {demand} and site names its nodes."
    kinds = (trips, "trip end", "a node"), (points, "point", "the roads"), (sites, "site", "a road")
    for facts, noun, goal in kinds:
        if facts is None:
            continue
        yield (
            f"{counted(facts['count'], noun)} moved to {goal}: median {facts['median']:,.0f} m, "
            f"95% within {facts['p95']:,.0f} m, worst {facts['worst']:,.0f} m."
        )
        if stretches := facts.get("stretches"):
            speed = f", at {it:g} km/h" if (it := facts["off_road_speed"]) else ""
            whose = "each" if stretches == facts["count"] else f"{stretches:,} of them"
            yield f"Under the goals, that stretch counts as travel for {whose}{speed}."
        named = (f"{_who(row)} {row['metres']:,.0f} m" for row in facts["farthest"][:_MOST_NAMED])
        if personal or facts is sites:
            yield f"Farthest: {', '.join(named)}."


def _islands(audit: Facts, personal: bool) -> Iterator[str]:
    islands, sites, trips = audit["islands"], audit["island_sites"], audit["island_trips"]
    if not islands:
        yield "None: roads lead from every node to every other."
        return
    nodes, largest = sum(island["nodes"] for island in islands), islands[0]
    place = ", ".join(
        f"{axis} {largest[axis]:.{1 if axis in ('x', 'y') else 5}f}"
        for axis in audit["coordinates"]["columns"]
    )
    yield (
        f"{counted(len(islands), 'piece')} with {counted(nodes, 'node')} cannot be both entered "
        "from the main network and left for it."
    )
    yield f"The largest has {counted(largest['nodes'], 'node')}, one at {place}."
    names = [row["site"] for row in sites[:_MOST_NAMED]]
    yield f"Sites there: {first_few(names, len(sites)) or 'none'}."
    if "points" in audit["sizes"]:
        return
    names = [f"{row['customer']} at {row['depart']}" for row in trips[:_MOST_NAMED]]
    listed = first_few(names, len(trips)) if personal or not trips else f"{len(trips):,}"
    yield f"Trips that start or end there: {listed or 'none'}."


def _left_out(rows: Sequence[Facts], kept: int, personal: bool) -> Iterator[str]:
    if not rows:
        yield "No trip."
        return
    yield f"{_share(len(rows), len(rows) + kept, 'trip')}."
    yield from _by_reason(rows, personal)


def _unreachable(rows: Sequence[Facts], customers: float, personal: bool) -> Iterator[str]:
    if not rows:
        yield "Nobody: some site can serve each customer."
        return
    yield f"No site can serve {_share(sum(row['count'] for row in rows), customers, 'customer')}."
    yield from _by_reason(rows, personal)


def _category(facts: Facts | None, is_timed: bool) -> Iterator[str]:
    if facts is None:
        yield "None is given."
        return
    is_limited = facts["capacity"] < UNLIMITED and not (is_timed and facts["has_built_in_capacity"])
    parts = [f"capacity {facts['capacity']:,}" if is_limited else "no limit on the total served"]
    if facts["stay_mean"] is not None:
        parts.append(f"mean stay {facts['stay_mean']:g} minutes")
    if facts["rivals"] is not None:
        parts += [counted(facts["rivals"], "rival"), counted(facts["checkins"], "check-in")]
    yield f"{facts['name']}: {', '.join(parts)}."


def _goal(facts: Facts) -> Iterator[str]:
    if facts["name"] is None:
        yield f"None is given, and this instance needs one (--goal): {', '.join(TRAVEL_GOALS)}."
        return
    goal = GOALS[facts["name"]](facts["measure"], facts["within"])
    days = f" a day, over {facts['days']:,} dates" if facts["days"] > 1 else ""
    yield f"{goal.name}{goal.reach}, for {quantity(facts['people'])} people{days}."
    everyone, near, reached = facts["people"], facts["near_existing"], facts["in_reach"]
    if not facts["existing"]:
        yield "No existing facility serves them."
        return
    yield (
        f"{quantity(near)} ({share(near, everyone)}) are within reach of the "
        f"{counted(facts['existing'], 'existing facility')}. Candidates bring "
        f"{quantity(reached - near)} more within reach."
    )
    if facts["before"] is not None and not goal.counts_sites:
        before = with_unit(quantity(facts["before"]), facts["unit"], facts["days"] * goal.is_a_sum)
        yield f"Today the objective is {before}."


def _bays(facts: Facts) -> Iterator[str]:
    days = counted(facts["days"], "day") + (" drawn from the counts" if facts["drawn"] else "")
    yield f"{quantity(facts['people'])} people a day, over {days}."
    if (least := facts["min_bays"]) is not None:
        span = "" if least == facts["max_bays"] else f"{least:,} to "
        total = "" if facts["total_bays"] is None else f", and {facts['total_bays']:,} in all"
        yield f"A new site has {span}{counted(facts['max_bays'], 'bay')}{total}."
    if facts["existing_bays"] or facts["may_grow"]:
        growth = f", and {facts['may_grow']:,} of them may grow" if facts["may_grow"] else ""
        yield f"The existing facilities have {counted(facts['existing_bays'], 'bay')}{growth}."
    if facts["unlimited_sites"]:
        yield f"There is no limit on the bays of {counted(facts['unlimited_sites'], 'site')}."
    if facts["visits"] is None:
        yield "Every site is always open."
    elif facts["visits"]:
        lost = _share(facts["visits_lost"], facts["visits"], "possible visit")
        yield f"Opening hours rule out {lost}, counted at {counted(facts['sites_timed'], 'site')}."
        yield f"They leave {quantity(facts['shut_out'])} people a day with no site at all."


def _load(facts: Facts | None) -> Iterator[str]:
    if facts is None:
        yield "Not known without a category."
        return
    if not facts["is_limited"]:
        yield "No site has a limit on its capacity."
        return
    if facts["k"] is None:
        yield "Not known without k."
    elif facts["places"] is None:
        yield "Some sites have no limit on their capacity."
    else:
        yield (
            f"{100 * facts['load']:,.1f}%: with k = {facts['k']:,} there are at most "
            f"{_amount(facts['places'], 'place')} for {_amount(facts['customers'], 'customer')}."
        )
    if (needed := facts["sites_for_everyone"]) is None:
        yield "All the candidates together have too few places for everyone."
    elif not needed:
        yield "The existing facilities have places for everyone."
    else:
        yield f"Places for everyone take at least {counted(needed, 'site')}."
    yield facts["meaning"]


def _by_reason(rows: Sequence[Facts], personal: bool) -> Iterator[str]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["reason"]].append(row)
    for reason, group in groups.items():
        names = first_few([_who(row) for row in group[:_MOST_NAMED]], len(group))
        people = sum(row.get("count", 1) for row in group)
        yield f"{reason[0].upper()}{reason[1:]}: {names if personal else quantity(people)}."


def _who(row: Facts) -> str:
    if "row" in row:
        return f"row {row['row']} ({row['customer']})"
    return str(row["site"] if "site" in row else row["customer"])


def _share(part: float, whole: float, noun: str) -> str:
    return f"{quantity(part)} of {_amount(whole, noun)} ({100 * part / whole:.3g}%)"


def _amount(number: float, noun: str) -> str:
    """As `counted`, for a number that may be fractional."""
    return f"{quantity(number)} {noun if number == 1 else plural(noun)}"
