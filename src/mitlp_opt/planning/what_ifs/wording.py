"""Why a site won or lost, in sentences that can be quoted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Any

from mitlp_opt.core.figures import quantity, with_unit
from mitlp_opt.core.names import counted, first_few, in_words
from mitlp_opt.problem.problem import ROUNDING
from mitlp_opt.results.result import Result

_VALUES = (
    "value",
    "change",
    "least_change",
    *(f"forcing_cost{it}" for it in ("", "_low", "_high")),
)
_DIGITS = 4
_AS_ONE = 1e-3  # a proved range this narrow for its size is given as one figure
_MOST_FEATURES = 3


@dataclass(kw_only=True)
class SiteRow:
    """A row of `Explanation.sites`, in the order of its columns."""

    id: str
    is_open: bool
    constraint: str | None
    metres_away: float | None
    basis: str
    value: float
    served: float
    capacity: int | None
    in_reach: float
    on_route: float | None
    served_elsewhere: float
    forcing_cost: float | None
    forcing_cost_low: float | None
    forcing_cost_high: float | None
    is_proved: bool
    impossible: str | None
    change: float | None = None
    opened: list[str] | None = None
    closed: list[str] | None = None
    moved: float | None = None
    newly_served: float | None = None
    no_longer_served: float | None = None
    least_change: float | None = None
    least_change_opened: list[str] | None = None
    least_change_closed: list[str] | None = None
    mean_travel: float | None = None
    bays: int | None = None
    first_come: float | None = None
    turned_away: float | None = None
    forced_first_come: float | None = None
    from_own: float | None = None
    from_rivals: float | None = None
    from_nowhere: float | None = None


def sentences(
    site: SiteRow,
    value: Mapping[str, float],
    change: Mapping[str, float],
    obstacles: Sequence[str],
    plan: Result,
) -> Iterator[str]:
    """`value` and `change` are by feature, in words."""
    noise = ROUNDING * max(
        abs(plan.objective or 0), 0 if plan.unit else sum(map(abs, value.values()))
    )
    site = replace(site, **_without_noise({key: getattr(site, key) for key in _VALUES}, noise))
    value, change = _without_noise(value, noise), _without_noise(change, noise)
    name = site.id
    if site.metres_away is not None:
        yield f"The nearest candidate is {name}, {site.metres_away:,.0f} m away."
    because = f", because it is {site.constraint}" if site.constraint else ""
    yield f"Site {name} is {'in' if site.is_open else 'not in'} the plan{because}."
    if site.impossible and not site.is_open:
        denial = "Nor could a plan open it otherwise" if because else "No plan can open it"
        yield f"{denial}: {site.impossible}."
    else:
        yield from obstacles
    yield _catchment(site, plan)
    yield _worth(site, value, plan)
    yield from _bays(site)
    yield from _sources(site)
    if site.impossible:
        if site.is_open:
            yield f"No plan can do without it: {site.impossible}."
        return
    yield _cost(site, plan)
    yield from _consequences(site, change, plan)


def _without_noise(figures: Mapping[str, Any], noise: float) -> dict[str, Any]:
    return {key: it and (0.0 if abs(it) <= noise else it) for key, it in figures.items()}


def _people(count: float, plan: Result) -> str:
    return with_unit(quantity(count), "people" if plan.unit else "customers", plan.days)


def _catchment(site: SiteRow, plan: Result) -> str:
    if not site.in_reach:
        return "No customer is within its reach."
    passing = "" if site.on_route is None else f" ({quantity(site.on_route)} on route)"
    return (
        f"It can reach {_people(site.in_reach, plan)}{passing}, and the plan serves "
        f"{quantity(site.served_elsewhere)} of them at other sites."
    )


def _bays(site: SiteRow) -> Iterator[str]:
    if site.first_come is None or site.turned_away is None:
        return
    bays = "no limit on its bays" if site.bays is None else counted(site.bays, "bay")
    yield (
        f"That is at best, with {bays}; first come, first served, it serves "
        f"{quantity(site.first_come)} and turns away {quantity(site.turned_away)}."
    )


def _sources(site: SiteRow) -> Iterator[str]:
    sources = {
        "from rivals": site.from_rivals,
        "from our own sites": site.from_own,
        "who went nowhere": site.from_nowhere,
    }
    if parts := [f"{quantity(people)} {source}" for source, people in sources.items() if people]:
        yield f"That is {in_words(parts)}."


def _worth(site: SiteRow, value: Mapping[str, float], plan: Result) -> str:
    opening = {
        "plan": "It serves",
        "forced": "Forced in, it would serve",
        "alone": f"With no other site{' of ours' * plan._goal.has_rivals} open, it would serve",
    }[site.basis]
    room = "" if site.capacity is None else f" of a possible {site.capacity:,}"
    if plan.unit and not site.served:
        return f"{opening} nobody."
    if plan.unit:
        mean = site.mean_travel
        travel = "" if mean is None else f", with a mean travel of {plan._goal.travel(mean)}"
        return f"{opening} {_people(site.served, plan)}{room}{travel}."
    parts = f", mainly from {main}" if (main := _main_features(value)) else ""
    served = quantity(site.served)
    return f"{opening} {served}{room}, for a value of {_number(site.value)}{parts}."


def _cost(site: SiteRow, plan: Result) -> str:
    goal, low, high = plan._goal, site.forcing_cost_low, site.forcing_cost_high
    deed = "Doing without it" if site.is_open else "Opening it"
    deed += " anyway" if site.constraint else ""
    if high is None or low is None:
        least = _number(low or 0, ROUND_FLOOR)
        least = f"; it costs at least {goal.amount(least, plan.days)}" if (low or 0) > 0 else ""
        return f"The search ended before it could tell the cost of {deed.lower()}{least}."
    if low == high == 0:
        return f"{deed} costs nothing: the best plans with and without it are proved to tie."
    verb = "costs"
    if high <= 0:
        verb = "saves" if goal.seeks_least else "gains"
        low, high = max(0.0, -high), -low
    rounding, share = ROUND_CEILING, "up to "
    if site.is_proved and high - low <= _AS_ONE * high:
        size, rounding, share = _number(abs(site.forcing_cost or 0)), ROUND_HALF_EVEN, ""
    elif low == 0:
        size = f"at most {_number(high, rounding)}"
    else:
        size = f"between {_number(low, ROUND_FLOOR)} and {_number(high, rounding)}"
    size = goal.amount(size, plan.days)
    whole, name = plan.objective, goal.noun
    if goal.gap_is_of_gain and plan.before:
        whole, name = plan.gain, "the gain"
    if whole and not goal.counts_sites:
        size += f" ({share}{_number(100 * high / abs(whole), rounding, 2)}% of {name})"
    if site.is_proved:
        return f"{deed} {verb} {size}, with both plans proved optimal."
    return f"{deed} {verb} {size}; the search ended before it could narrow that."


def _consequences(site: SiteRow, change: Mapping[str, float], plan: Result) -> Iterator[str]:
    if site.change is None:
        return
    counts = {
        "moved to another site": site.moved,
        "newly served": site.newly_served,
        "no longer served": site.no_longer_served,
    }
    people = [f"{_people(n, plan)} {fate}" for fate, n in counts.items() if n]
    side, swaps = "without" if site.is_open else "with", _swaps(site.opened, site.closed)
    affected = f", with {in_words(people) or 'no customer affected'}" * (not plan._goal.has_rivals)
    yield f"The best plan found {side} it {swaps}{affected}."
    if site.forced_first_come is not None and plan.first_come is not None:
        yield (
            f"First come, first served, that plan serves {quantity(site.forced_first_come)} "
            f"where this one serves {quantity(plan.first_come)}."
        )
    if not plan.unit and (main := _main_features(change)):
        yield f"That changes the objective by {_signed(site.change)}, mainly through {main}."
    opened, closed = site.least_change_opened, site.least_change_closed
    if site.least_change is not None and (opened, closed) != (site.opened, site.closed):
        step = _signed(site.least_change)
        what = plan._goal.noun if plan.unit else "it"
        yield (
            f"A smaller step, which only {_swaps(opened, closed)}, changes {what} by "
            f"{plan._goal.amount(step, plan.days)}."
        )


def _swaps(opened: Sequence[str] | None, closed: Sequence[str] | None) -> str:
    deeds = {"opens": opened, "closes": closed}
    return " and ".join(f"{verb} {first_few(ids)}" for verb, ids in deeds.items() if ids)


def _main_features(by_feature: Mapping[str, float]) -> str:
    ranked = sorted(by_feature.items(), key=lambda item: -abs(item[1]))[:_MOST_FEATURES]
    return in_words([f"{it} ({_signed(n)})" for it, n in ranked if n])


def _signed(value: float) -> str:
    return ("+" if value > 0 else "") + _number(value)


def _number(value: float, rounding: str = ROUND_HALF_EVEN, digits: int = _DIGITS) -> str:
    """The ends of a range are rounded outwards, so that it stays true."""
    if value == 0:
        return "0"
    context = Context(max(digits, len(str(int(abs(value))))), rounding)
    return f"{context.create_decimal(f'{value:.13g}').normalize(context):,f}"
