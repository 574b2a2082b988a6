"""What changes from one plan to another."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from mitlp_opt.city.projection import LON_LAT, PLANAR, Plane
from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import a_day, plain_number, quantity, share, with_unit
from mitlp_opt.core.findings import IN_STRAIGHT_LINES, STRAIGHT_LINES, Finding, shared_warnings
from mitlp_opt.core.names import counted, first_few, marked
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import KEYS
from mitlp_opt.planning.stored import StoredPlan
from mitlp_opt.problem.goals import GOALS
from mitlp_opt.results.bays import days_in_assignments, difference_in_bays
from mitlp_opt.results.notices import UNCHECKED_SITES
from mitlp_opt.results.tabulated import A_HOME, Row, Sheet, Tabulated
from mitlp_opt.results.verdict import ending
from mitlp_opt.results.words import site_name
from mitlp_opt.tables.write import EXTENSIONS, write_png

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

CHANGES = ("opened", "closed", "moved", "resized", "kept")
# With another value for one of these keys, an objective measures something else.
_GOAL_KEYS = [it.name for goal in GOALS.values() for it in fields(goal) if it.name in KEYS]
_MEASURING_KEYS = tuple(dict.fromkeys(("goal", "category", *_GOAL_KEYS, "share", "existing")))
_SITE_FIGURES = ("bays", "capacity", "served", "first_come")
_BUILT = ("sites", "facilities_closed", "added_bays", "cost")  # comparable whatever was asked
_SAME_PLACE = 1.0  # metres
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False, kw_only=True)
class Changes(Tabulated):
    """What changes from plan A to plan B. It names no customer, and its map shows none.

    Attributes:
        headline: The main change, in words.
        a: The label of plan A.
        b: That of plan B.
        is_comparable: False if the plans are for different instances, or are judged in different
            ways. The figures then stand side by side, with no `change`.
        differences: How the two questions differ.
        radius: The metres within which a site counts as moved.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = (*EXTENSIONS, ".png")

    a: str
    b: str
    headline: str
    is_comparable: bool
    differences: tuple[str, ...]
    radius: float
    _credit: str = field(repr=False)
    _xy: Floats | None = field(repr=False)  # (rows of `sites`, 2, 2): in A and in B, or NaN
    _data: InstanceData | None = field(repr=False)

    @cached_property
    def sites(self) -> "pd.DataFrame":
        """The new sites of either plan, and the existing facilities that differ."""
        return self._frame("sites")

    @cached_property
    def figures(self) -> "pd.DataFrame":
        """Each figure in A and in B, and its change."""
        return self._frame("figures")

    @cached_property
    def people(self) -> "pd.DataFrame":
        """How many gain or lose service, change site, or travel less or more."""
        return self._frame("people")

    def to_figure(self) -> "Figure":
        """The map of a `.png`, as a matplotlib figure that pyplot does not know of."""
        from mitlp_opt.results.site_map import Mark, draw_sites

        if self._xy is None:
            raise InputError(
                "Cannot draw a map: the sites of the two plans have no positions of one kind."
            )
        marks = [
            Mark(row["change"], row["name"], _note(row), a if np.isnan(b).any() else b, a)
            for row, (a, b) in zip(self.rows("sites"), self._xy, strict=True)
        ]
        title = f"{marked(self.instance, self.synthetic)}: from {self.a} to {self.b}"
        lines = [self.headline, *shared_warnings(self.warnings)]
        return draw_sites(title, lines, marks, self._data, self._credit)

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        write_png(path, self.to_figure(), 150)

    def _shown(self) -> Iterator[str | Sheet]:
        yield self.headline
        yield from (self._sheet(table) for table in ("figures", "sites"))


class _Site(NamedTuple):
    row: Row
    xy: Floats
    exists: bool


class _Pair(NamedTuple):
    change: str
    a: _Site | None
    b: _Site | None


def changes_between(
    first: StoredPlan, second: StoredPlan, radius: float, data: InstanceData | None, began: float
) -> Changes:
    """`data` gives the map its roads. `began` is the time at which the call did."""
    warnings: list[Finding] = []
    old, new, data = _placed(first, second, data, warnings)
    measuring, constraints = _differences_of_question(first, second)
    if other_data := _differences_of_instance(first, second, old, new, bool(measuring)):
        warnings.append(
            Finding(
                "other_data",
                "The plans are for different instances: {how}.",
                "The plans were made from different data: {how}.",
                how="; ".join(other_data),
            )
        )
    if measuring:
        warnings.append(
            Finding(
                "other_question",
                "The plans answer different questions: {how}.",
                "The plans answer different questions, so their figures cannot be compared.",
                how="; ".join(measuring),
            )
        )
    if any(UNCHECKED_SITES in it.warnings for it in (first, second)):
        warnings.append(UNCHECKED_SITES)
    warnings += _straight_lines(first, second)
    for plan in (first, second):
        if cause := plan.cut_short:
            warnings.append(
                Finding(
                    "compared_cut_short",
                    "{ending} for {plan}, so part of a change may be its gap.",
                    "{ending} for {plan}, so a longer search might alter part of the change.",
                    ending=ending(cause),
                    plan=plan.label,
                )
            )
    is_comparable = not (measuring or other_data)
    pairs = _paired(old, new, radius, {row["id"] for row in (*first.closed, *second.closed)})
    figures = _figures(first, second, is_comparable)
    homes, nowhere = first.homes | second.homes, np.full(2, np.nan)
    xy = np.array([[it.xy if it else nowhere for it in pair[1:]] for pair in pairs])
    return Changes(
        instance=" and ".join(dict.fromkeys(it.instance for it in (first, second))),
        synthetic=first.synthetic or second.synthetic,
        a=first.label,
        b=second.label,
        headline=_headline(pairs, figures, second),
        is_comparable=is_comparable,
        differences=(*other_data, *measuring, *constraints),
        radius=radius,
        warnings=tuple(warnings),
        _sheets={
            "sites": _site_sheet(pairs, homes),
            "figures": figures,
            "people": _people(first, second, is_comparable),
        },
        _credit=" ".join(dict.fromkeys(it.description for it in (first, second))),
        _homes=homes,
        _xy=xy if np.isfinite(xy).any() else None,
        _data=data,
        seconds=time.perf_counter() - began,
    )


def _axes(row: Row) -> tuple[str, ...]:
    return tuple(axis for axis in ("lon", "lat", "x", "y") if axis in row)[:2]


def _straight_lines(a: StoredPlan, b: StoredPlan) -> list[Finding]:
    """A stored plan tells how its travel was measured only in the text of a warning."""
    named = [
        name
        for name, plan in (("A", a), ("B", b))
        if any(it.startswith(IN_STRAIGHT_LINES) for it in plan.warnings)
    ]
    found = Finding(
        STRAIGHT_LINES,
        "Travel is measured in straight lines in {plans}, and not along roads.",
        plans=" and ".join(named),
    )
    return [found] if named else []


def _placed(
    first: StoredPlan, second: StoredPlan, data: InstanceData | None, warnings: list[Finding]
) -> tuple[dict[str, _Site], dict[str, _Site], InstanceData | None]:
    """Each plan's sites by id, in metres on one plane, and `data` if that plane is its own."""
    plans = first, second
    rows = [[*plan.sites, *plan.existing] for plan in plans]
    given, systems = [], []
    plane = data.sites.plane if data else None
    for plan, own in zip(plans, rows, strict=True):
        axes = _axes(own[0]) if own else ()
        cells = [[row.get(axis) for axis in axes or ("x", "y")] for row in own]
        given.append(np.array(cells, np.float64).reshape(-1, 2))
        systems.append(LON_LAT if "lon" in axes else plan.sites_crs or "")
    known = [system for system in systems if system] or [plane.given_crs if plane else PLANAR]
    has_positions = [bool(np.isfinite(points).any()) for points in given]
    if any(has_positions) and not plane and not any(systems):
        warnings.append(
            Finding(
                "unit_unknown",
                "These results do not say what x and y are in, so they are taken as metres.",
            )
        )
    systems = [system or known[0] for system in systems]
    if len({system == PLANAR for system in systems}) > 1:
        given = [np.full_like(points, np.nan) for points in given]
    elif any(has_positions):
        if plane is None or plane.on_earth == (systems[0] == PLANAR):
            side = has_positions.index(True)
            points = given[side][np.isfinite(given[side]).all(1)]
            plane, data = Plane(points, systems[side]), None
        given = [plane.metres(*it) for it in zip(given, systems, strict=True)]
    old, new = (
        {row["id"]: _Site(row, xy[at], exists=at >= len(plan.sites)) for at, row in enumerate(own)}
        for plan, own, xy in zip(plans, rows, given, strict=True)
    )
    return old, new, data


def _distance(a: _Site, b: _Site) -> float:
    return float(np.hypot(*(a.xy - b.xy)))


def _differences_of_question(a: StoredPlan, b: StoredPlan) -> tuple[list[str], list[str]]:
    """Those that change what the figures mean, and those that only constrain the plans."""
    asked = [vars(plan.query) | {"category": plan.category} for plan in (a, b)]
    found = {key: _contrast(key, asked[0][key], asked[1][key]) for key in asked[0]}
    measuring = [found.pop(key) for key in _MEASURING_KEYS]
    if a.drawn and b.drawn:
        measuring += [found.pop("days"), found.pop("demand_seed")]
    measuring.append(difference_in_bays(a, b))
    if a.model and b.model:
        measuring += [_contrast(key, it, b.model.get(key, it)) for key, it in a.model.items()]
    return list(filter(None, measuring)), list(filter(None, found.values()))


def _contrast(key: str, a: object, b: object) -> str:
    def shown(value: object) -> str:
        if isinstance(value, tuple):
            return first_few([str(each) for each in value]) or "not set"
        if isinstance(value, float):
            return plain_number(value)
        return "not set" if value is None else str(value)

    if set(a) == set(b) if isinstance(a, tuple) and isinstance(b, tuple) else a == b:
        return ""
    if shown(a) == shown(b):
        return f"{key} differs"
    return f"{key} is {shown(a)} in A and {shown(b)} in B"


def _differences_of_instance(
    a: StoredPlan,
    b: StoredPlan,
    old: Mapping[str, _Site],
    new: Mapping[str, _Site],
    is_measured_otherwise: bool,
) -> list[str]:
    """A result has no digest of its instance, so this goes by all that the two have in common."""
    found = [_contrast("the name", a.instance, b.instance)]
    if any(_distance(old[name], new[name]) > _SAME_PLACE for name in old.keys() & new.keys()):
        found.append("the same id is at two places")
    if not is_measured_otherwise:
        if not np.isclose(a.customers, b.customers, _ROUNDING):
            found.append(_contrast("the number of people", a.customers, b.customers))
        today = [{row["id"] for row in (*it.existing, *it.closed)} for it in (a, b)]
        if today[0] != today[1]:
            found.append("the existing facilities differ")
        was, now = _worths(a), _worths(b)
        if any(abs(was[pair] - now[pair]) > _ROUNDING for pair in was.keys() & now.keys()):
            found.append("the same customer has another travel or utility at the same site")
    return list(filter(None, found))


def _worths(plan: StoredPlan) -> dict[tuple[str, str], float]:
    """Those that no choice of sites can change."""
    if plan.days > 1 or plan.model.get("peers") == "served" or plan.market_share is not None:
        return {}
    rows = plan.assignments
    return {(it["customer"], it["site"]): it.get("travel", it.get("utility")) or 0 for it in rows}


def _paired(
    old: Mapping[str, _Site], new: Mapping[str, _Site], radius: float, shut: set[str]
) -> list[_Pair]:
    """`shut` are the facilities that either plan closes."""
    pairs, staying = [], set()
    for name, site in new.items():
        if name in old and not _distance(old[name], site) > _SAME_PLACE:
            staying.add(name)
            was = old[name].row
            size = "bays" if "bays" in was and "bays" in site.row else "capacity"
            if any(was.get(it) != site.row.get(it) for it in (size, "capacity")):
                pairs.append(_Pair("resized", old[name], site))
            elif not site.exists:
                pairs.append(_Pair("kept", old[name], site))
    closed, opened = (
        [
            it
            for name, it in sites.items()
            if name not in staying and (name in shut or not it.exists)
        ]
        for sites in (old, new)
    )
    moves = _moves(closed, opened, radius)
    arrived = set(moves.values())
    pairs += [_Pair("moved", closed[i], opened[j]) for i, j in moves.items()]
    pairs += [_Pair("closed", site, None) for i, site in enumerate(closed) if i not in moves]
    pairs += [_Pair("opened", None, site) for j, site in enumerate(opened) if j not in arrived]
    return sorted(pairs, key=lambda pair: CHANGES.index(pair.change))


def _moves(closed: Sequence[_Site], opened: Sequence[_Site], radius: float) -> dict[int, int]:
    """As many pairs within `radius` as there can be, and among such pairings the shortest."""
    from scipy.optimize import linear_sum_assignment  # slow to import
    from scipy.spatial.distance import cdist

    if not closed or not opened:
        return {}
    apart = cdist([it.xy for it in closed], [it.xy for it in opened])
    is_near = apart <= radius
    unpaired = 1 + apart[is_near].sum()
    rows, columns = linear_sum_assignment(np.where(is_near, apart, unpaired))
    return {int(i): int(j) for i, j in zip(rows, columns, strict=True) if is_near[i, j]}


def _site_sheet(pairs: Sequence[_Pair], homes: frozenset[str]) -> Sheet:
    def name(site: _Site) -> str:
        return A_HOME if site.row["id"] in homes else site_name(site.row)

    rows = []
    for change, a, b in pairs:
        site = b or a
        assert site is not None
        row: Row = {"change": change, "id": site.row["id"], "name": name(site)}
        row |= dict.fromkeys(("from_id", "from_name", "metres"))
        if a and b and change == "moved":
            row |= {"from_id": a.row["id"], "from_name": name(a)}
            row["metres"] = _distance(a, b)
        row["existing"] = site.exists
        for figure in _SITE_FIGURES:
            row |= {f"{figure}_a": a and a.row.get(figure), f"{figure}_b": b and b.row.get(figure)}
        rows.append(row | {axis: site.row[axis] for axis in _axes(site.row)})
    columns = list(dict.fromkeys(key for row in rows for key in row)) or ["change", "id", "name"]
    return Sheet(columns, [{key: row.get(key) for key in columns} for row in rows])


def stored_figures(plan: StoredPlan, has_closures: bool) -> dict[str, float | None]:
    ours = [it for it in plan.existing if plan.market_share is None or it["own"]]
    at_existing = sum(it["served"] for it in ours) if ours else None
    return {
        "sites": len(plan.sites),
        "facilities_closed": len(plan.closed) if has_closures else None,
        "added_bays": plan.added_bays,
        "cost": plan.cost,
        "objective": plan.objective,
        "served": plan.served,
        "served_at_existing": at_existing,
        "unserved": plan.customers - plan.served,
        "market_share": plan.market_share,
        "cannibalised": plan.cannibalised,
        "first_come": plan.first_come,
        "mean_travel": plan.mean_travel,
        "worst_travel": plan.worst_travel,
    }


def _figures(a: StoredPlan, b: StoredPlan, is_comparable: bool) -> Sheet:
    rows, (old, new) = [], (stored_figures(it, bool(a.closed or b.closed)) for it in (a, b))
    for (name, was), now in zip(old.items(), new.values(), strict=True):
        change = None
        if was is not None and now is not None and (is_comparable or name in _BUILT):
            change = round(now - was, 9) + 0
        if was is not None or now is not None:
            rows.append({"figure": name, "a": was, "b": now, "change": change})
    return Sheet(("figure", "a", "b", "change"), rows)


class _Service(NamedTuple):
    """Of one customer, by site: the people a day, and their total travel."""

    people: dict[str, float]
    travel: dict[str, float]


def _services(plan: StoredPlan) -> dict[str, _Service]:
    days = days_in_assignments(plan)
    found: dict[str, _Service] = defaultdict(lambda: _Service(defaultdict(int), defaultdict(int)))
    for row in plan.assignments:
        people, travel = found[row["customer"]]
        count = row["count"] / days if days > 1 else row["count"]
        people[row["site"]] += count
        travel[row["site"]] += count * (row.get("travel") or 0)
    return found


def _people(a: StoredPlan, b: StoredPlan, is_comparable: bool) -> Sheet:
    """A customer's people are alike, so as few as possible are taken to be affected."""
    if not is_comparable or a.query.kind.has_rivals:  # in a market nobody is assigned
        return Sheet(("change", "people"), [])
    totals: dict[str, float] = dict.fromkeys(("newly served", "no longer served", "change site"), 0)
    has_travel = a.mean_travel is not None and b.mean_travel is not None
    totals |= dict.fromkeys(("travel less", "travel more") if has_travel else (), 0)
    old, new = _services(a), _services(b)
    for customer in sorted(old.keys() | new.keys()):
        was, now = old[customer], new[customer]
        before, after = sum(was.people.values()), sum(now.people.values())
        totals["newly served" if after > before else "no longer served"] += abs(after - before)
        staying = sum(min(count, now.people.get(site, 0)) for site, count in was.people.items())
        totals["change site"] += (moving := min(before, after) - staying)
        if has_travel and moving > 0:
            further = _mean_travel_of_movers(now, was) - _mean_travel_of_movers(was, now)
            if abs(further) > _ROUNDING:
                totals["travel more" if further > 0 else "travel less"] += moving
    return Sheet.of(change=list(totals), people=[round(it, 9) for it in totals.values()])


def _mean_travel_of_movers(own: _Service, other: _Service) -> float:
    """Among those whom `own` serves at a site, and `other` does not."""
    movers = {site: max(0, it - other.people.get(site, 0)) for site, it in own.people.items()}
    total = sum(own.travel[site] / own.people[site] * it for site, it in movers.items() if it)
    return total / (sum(movers.values()) or 1)


def _headline(pairs: Sequence[_Pair], figures: Sheet, plan: StoredPlan) -> str:
    times = Counter(pair.change for pair in pairs)
    counts = [(times[change], change) for change in CHANGES if times[change]]
    parts = [
        f"{n:,} {it}" if at else f"{counted(n, 'site')} {it}" for at, (n, it) in enumerate(counts)
    ]
    sentences = [f"{', '.join(parts) or 'Neither plan has a new site'}."]
    change = {row["figure"]: row["change"] for row in figures.rows}

    def more(people: float) -> str:
        return (
            f"{quantity(abs(people))} {'more' if people > 0 else 'fewer'}" if people else "as many"
        )

    if change["served"] is not None:
        daily, best = a_day(plan.days), more(change["served"])
        text = f"{best}{daily}"
        if change.get("first_come") is not None:
            text = (
                f"{more(change['first_come'])}{daily} first come, first served, and {best} at best"
            )
        sentences.append(f"The second plan serves {text}.")
    if change.get("market_share"):
        row = next(it for it in figures.rows if it["figure"] == "market_share")
        sentences.append(
            f"The market share goes from {share(row['a'], 1)} to {share(row['b'], 1)}."
        )
    if further := change.get("mean_travel"):
        amount = with_unit(quantity(abs(further)), plan.measure)
        way = "longer" if further > 0 else "shorter"
        sentences.append(f"The mean travel of those served is {amount} {way}.")
    return " ".join(sentences)


def _note(row: Row) -> str:
    """What the map's list says of a site."""
    notes = [] if row["metres"] is None else [f"moved {row['metres']:,.0f} m"]
    for size, noun in (("bays", "bays"), ("capacity", "places")):
        was, now = row[f"{size}_a"], row[f"{size}_b"]
        if None not in (was, now) and was != now:
            notes.append(f"{was:,} to {now:,} {noun}")
    return ", ".join(notes)
