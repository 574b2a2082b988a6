"""An audit's findings as sentences."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mitlp_opt.core.names import counted, first_few
from mitlp_opt.results.notices import Ties, tie_text

Facts = Mapping[str, Any]
_MOST_NAMED = 3


def summarise(audit: Facts, personal: bool) -> dict[str, list[str]]:
    """`audit` has the keys of `Audit.to_dict`. Customers are named only if `personal`."""
    sizes = audit["sizes"]
    topics = {"sizes": _sizes(sizes), "coordinates": _coordinates(audit["coordinates"])}
    if "roads" in sizes:
        topics |= {
            "snapping": _snaps(audit["trip_snaps"], audit["site_snaps"], personal),
            "islands": _islands(audit, personal),
            "left out": _left_out(audit["left_out"], sizes["trips"], personal),
            "category": _category(audit["category"]),
        }
    topics["unreachable"] = _unreachable(audit["unreachable"], sizes["customers"], personal)
    topics["load"] = _load(audit["load"])
    found = {"description": [audit["description"]]} if audit["description"] else {}
    found |= {topic: list(lines) for topic, lines in topics.items()}
    if audit["ties"]:
        ties = Ties(**audit["ties"])
        found["near ties"] = [f"Many: {tie_text(ties)}." if ties.are_many else "Few were found."]
    return found


def _sizes(sizes: Facts) -> Iterator[str]:
    people = counted(sizes["customers"], "customer")
    if sizes["customer_ids"] != sizes["customers"]:
        people += f" under {counted(sizes['customer_ids'], 'id')}"
    sites = counted(sizes["sites"], "candidate site")
    if "values" in sizes:
        yield f"{sites}, {people}, {counted(sizes['values'], 'value')}."
        return
    roads = f"{counted(sizes['roads'], 'road')} ({sizes['one_way_roads']:,} one-way)"
    yield f"{counted(sizes['nodes'], 'node')}, {roads}, {sites}."
    yield f"{people} with {counted(sizes['trips'], 'trip')}."
    social = counted(sizes["friendships"], "friendship"), counted(sizes["checkins"], "check-in")
    ending = "y" if sizes["facilities"] == 1 else "ies"
    yield f"{', '.join(social)}, {sizes['facilities']:,} existing facilit{ending}."


def _coordinates(facts: Facts | None) -> Iterator[str]:
    if facts is None:
        yield "The sites have no positions."
        return
    yield f"{' and '.join(facts['columns'])}: {facts['system']}."
    yield f"Straight lines are measured {facts['measured']}."
    yield f"The area is {facts['width'] / 1000:,.1f} km by {facts['height'] / 1000:,.1f} km."


def _snaps(trips: Facts | None, sites: Facts | None, personal: bool) -> Iterator[str]:
    if trips is None and sites is None:
        yield "No distances: in this instance every trip and site names its nodes."
    for facts, noun, goal in ((trips, "trip end", "a node"), (sites, "site", "a road")):
        if facts is None:
            continue
        yield (
            f"{counted(facts['count'], noun)} moved to {goal}: median {facts['median']:,.0f} m, "
            f"95% within {facts['p95']:,.0f} m, worst {facts['worst']:,.0f} m."
        )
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
    names = [f"{row['customer']} at {row['depart']}" for row in trips[:_MOST_NAMED]]
    listed = first_few(names, len(trips)) if personal or not trips else f"{len(trips):,}"
    yield f"Trips that start or end there: {listed or 'none'}."


def _left_out(rows: Sequence[Facts], kept: int, personal: bool) -> Iterator[str]:
    if not rows:
        yield "No trip."
        return
    yield f"{_share(len(rows), len(rows) + kept, 'trip')}."
    yield from _by_reason(rows, personal)


def _unreachable(rows: Sequence[Facts], customers: int, personal: bool) -> Iterator[str]:
    if not rows:
        yield "Nobody: some site can serve each customer."
        return
    yield f"No site can serve {_share(sum(row['count'] for row in rows), customers, 'customer')}."
    yield from _by_reason(rows, personal)


def _category(facts: Facts | None) -> Iterator[str]:
    if facts is None:
        yield "None is given."
        return
    yield (
        f"{facts['name']}: capacity {facts['capacity']:,}, mean stay {facts['stay_mean']:g} "
        f"minutes, {counted(facts['rivals'], 'rival')}, {counted(facts['checkins'], 'check-in')}."
    )


def _load(facts: Facts | None) -> Iterator[str]:
    if facts is None:
        yield "Not known without a category."
        return
    if facts["k"] is None:
        yield "Not known without k."
    elif facts["places"] is None:
        yield "Some sites have no limit on their capacity."
    else:
        yield (
            f"{100 * facts['load']:,.1f}%: with k = {facts['k']:,} there are at most "
            f"{counted(facts['places'], 'place')} for {counted(facts['customers'], 'customer')}."
        )
    if (needed := facts["sites_for_everyone"]) is None:
        yield "All the candidates together have too few places for everyone."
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
        yield f"{reason[0].upper()}{reason[1:]}: {names if personal else f'{people:,}'}."


def _who(row: Facts) -> str:
    if "row" in row:
        return f"row {row['row']} ({row['customer']})"
    return str(row["site"] if "site" in row else row["customer"])


def _share(part: int, whole: int, noun: str) -> str:
    return f"{part:,} of {counted(whole, noun)} ({100 * part / whole:.3g}%)"
