"""The query: what is asked of an instance.

A field of `Query` is the whole declaration of a key. From it come the key of an instance file's
`query`, the keyword of every call, the flag of every command, the key of a study, and the entry in
results and reports. Every method refuses the key until a goal, or the method's record in
`methods/registry.py`, lists it. The docstring of `Query` describes it for every call. The command's
help imports this module, so it imports nothing heavy.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, NamedTuple, TypedDict, TypeVar, get_args

from mitlp_opt.core.checks import (
    check_flag,
    check_keys,
    check_number,
    check_seed,
    check_text,
    check_whole_number,
    one_of,
)
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import POSITION_MARK, first_few
from mitlp_opt.instance.areas import AREA_KEYS, Area, check_areas
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.goals import DEFAULT_GOAL, GOALS, TRAVEL_GOALS, GoalName, goals_taking
from mitlp_opt.problem.goals.coverage import Decay

Value = TypeVar("Value")

SIZE_KEYS = ("k", "max_k")
CHANGE_KEYS = ("close", "move")
DRAWN_DAYS = 7
_MOST_DAYS = 366


@dataclass(frozen=True)
class Key:
    """How one key of the query is checked, typed as a flag, and shown."""

    check: Callable[[Any, str], Any]  # given a value and the key's name, returns the value to keep
    kind: type  # of the flag's value: int, float, str, bool, Area, or list for names with commas
    help: str
    metavar: str | None = None
    label: str | None = None  # in a report's table of constraints
    unit: str = ""
    phrase: str | None = None  # in a one-line summary, with {} for the value or a list's length

    def field(self, default: Value) -> Value:
        return field(default=default, metadata={"key": self})


def check_site_ids(value: object, where: str) -> tuple[str, ...]:
    """One id or several, as text and without repeats. A pair of numbers is a position."""
    from mitlp_opt.tables.table import cell_text

    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    ids = []
    for item in value if several else [value]:  # type: ignore[attr-defined]
        if isinstance(item, Iterable) and not isinstance(item, str | bytes | Mapping):
            pair = [it for it in item if isinstance(it, Real) and math.isfinite(it)]
            if len(pair) == len([*item]) == 2:
                ids.append(POSITION_MARK + " ".join(repr(float(it)) for it in pair))
                continue
        is_id = isinstance(item, str | Real) and not isinstance(item, bool)
        text = (cell_text(item) or "").strip() if is_id else ""
        if not text:
            raise InputError(f"{where} must list site ids, and {item!r} is not one.")
        ids.append(text)
    return tuple(dict.fromkeys(ids))


class Quota(NamedTuple):
    """For each value of a column of the sites, the fewest and the most that are open."""

    column: str
    low: int
    high: int | None

    def __str__(self) -> str:
        if self.low and self.high is not None:
            limits = f"{self.low} to {self.high}" if self.low < self.high else f"{self.low}"
        else:
            limits = f"at least {self.low}" if self.high is None else f"at most {self.high}"
        return f"{limits} open in each {self.column}"


def _check_quota(value: object, where: str) -> tuple[Quota, ...]:
    """A mapping to pairs of limits, or texts as the flag takes them."""
    items = [*value.items()] if isinstance(value, Mapping) else value
    quotas = {}
    column: Any
    low: Any
    high: Any
    for item in items if isinstance(items, list | tuple) else [items]:
        match item:
            case str() if parts := re.fullmatch(r"(.+)=\s*(\d{0,9})\s*:\s*(\d{0,9})\s*", item):
                column, low, high = (
                    parts[1],
                    *(int(it) if it else None for it in parts.groups()[1:]),
                )
            case Quota(column, low, high) | (column, (low, high)):
                pass
            case _:
                raise InputError(
                    f'{where} gives a column the fewest and the most sites, as in "parish=1:" or '
                    f'{{"parish": [1, null]}}, not {item!r}.'
                )
        column = check_text(column, f"{where}: a column").strip()
        low = 0 if low is None else check_whole_number(low, f"{where}: the fewest in {column}", 0)
        is_lifted = high is None or high == math.inf
        high = (
            None if is_lifted else check_whole_number(high, f"{where}: the most in {column}", low)
        )
        if column in quotas:
            raise InputError(
                f"{where} names {column!r} twice. Give both limits at once, as in 1:3."
            )
        quotas[column] = Quota(column, low, high)
    return tuple(it for it in quotas.values() if it.low or it.high is not None)


def _check_floor(value: object, where: str) -> float | None:
    """Zero lifts the floor."""
    return None if check_number(value, where) == 0 else _check_share(value, where)


def _check_size(value: object, where: str) -> int:
    return check_whole_number(value, where, 0)


def _check_total_bays(value: object, where: str) -> int | None:
    """Infinity lifts the limit."""
    is_lifted = isinstance(value, Real) and value == math.inf
    return None if is_lifted else check_whole_number(value, where, 0)


def _check_days(value: object, where: str) -> int:
    return check_whole_number(value, where, 1, _MOST_DAYS)


def _check_upper_limit(value: object, where: str) -> float | None:
    """Infinity lifts the limit."""
    is_lifted = isinstance(value, Real) and value == math.inf
    return None if is_lifted else check_number(value, where, least=0)


def _check_lower_limit(value: object, where: str) -> float | None:
    """Zero lifts the limit."""
    return check_number(value, where, least=0) or None


def _check_price(value: object, where: str) -> float:
    return check_number(value, where, least=0)


def _check_rate(value: object, where: str) -> float:
    return check_number(value, where, above=0)


def _check_goal(value: object, where: str) -> str:
    spelt = (
        name for name, it in GOALS.items() if isinstance(value, str) and value == it.other_spelling
    )
    return one_of(where, next(spelt, value), GOALS)


def _check_decay(value: object, where: str) -> str:
    return one_of(where, value, get_args(Decay))


def _check_share(value: object, where: str) -> float:
    if not 0 < (share := check_number(value, where)) <= 1:
        raise InputError(
            f"{where} must be above 0 and at most 1, such as 0.9 for 90%, not {value!r}."
        )
    return share


@dataclass(frozen=True)
class Query:
    """What is asked of an instance: the goal, the number of sites and the constraints.

    Every call that takes these keys as keywords also takes a whole `Query` as `query`.

    Args:
        k: The number of new sites to open, which is the p of p-median. With 0, the answer
            assesses the existing facilities.
        goal: What to optimise. `solve` describes each goal.
        within: The longest travel at which a site can serve, in the instance's metres or minutes:
            the service radius, or impedance cutoff.
        max_k: The most new sites to open, in place of an exact `k`.
        category: The kind of facility, which selects the existing facilities and gives the sites'
            capacity and stays.
        close: How many existing facilities close. With this or `move`, `k` defaults to 0.
        move: Up to so many more facilities close, and one more new site opens for each.
        require: Sites that must open, and facilities that must stay. Each is an id, a `name`, or a
            position such as `(lon, lat)`, which stands for the nearest candidate.
        exclude: Sites that must stay closed, and facilities that must close, given likewise.
        budget: A limit on the new sites' total `cost`, with `bay_cost` for each bay added.
        min_spacing: The least straight distance between new sites, in metres.
        quota: The fewest and the most open sites, existing ones included, for each value of a
            column of the sites. `{"parish": [1, None]}` is at least one in every parish.
        only_in: Polygons outside which no new site may open: a map layer, or a list of them.
        avoid: Polygons inside which no site may open, given likewise.
        existing: Whether the existing facilities serve, as they do by default. False plans from
            nothing.
        decay: Distance decay under `coverage`. With `linear`, a customer counts 1 - travel /
            within, and with `exponential`, exp(-beta x travel). Under `market`, a site's pull
            falls as travel to the `power` of -beta, which is the default, or is `exponential`.
        beta: The rate of exponential decay, for each metre or minute of travel. Under `power` it is
            the exponent, which is 2 by default.
        min_travel: Under `market` with `power`, what any shorter travel counts as. The default is
            100 metres or 1 minute.
        outside: Under `market`, the travel at which a site of attraction 1 pulls as much as going
            nowhere. By default, everyone with a site in reach goes.
        own: Under `market`, the brand of the facilities that are ours.
        target: The share of people whom `fewest` must serve, by default `floor` or else 1. Under
            `market` with no `k`, the share to reach with the fewest new sites.
        travel_cost: Under `cost`, what one person's travel costs for each metre or minute. The
            default is 1.
        by: A column of the points or customers, such as `parish`. The result's `groups` then tells
            how each of its values fares.
        floor: Under `coverage` and `fewest`, the share of each of those groups that must be served.
        share: A factor on every count, such as 0.03 if 3 in 100 trips need a charge.
        serve_all: Whether everyone must be served, even at a loss.
        whole: Whether all of a customer's count goes to one site, or else is not served: single
            sourcing. By default a customer may be split.
        total_bays: The most bays to add, at new sites and at facilities that may grow. A bay serves
            one customer at a time.
        days: With bays, how many days of demand to draw where counts are fractional. The default is
            7.
        demand_seed: The seed of those days.

    Raises:
        InputError: A value is invalid, or two contradict each other.
    """

    category: str | None = Key(check_text, str, "the kind of facility", "C").field(None)
    k: int | None = Key(
        _check_size, int, "open exactly N new sites; 0 assesses what exists", "N"
    ).field(None)
    max_k: int | None = Key(_check_size, int, "open at most N new sites", "N").field(None)
    close: int | None = Key(
        _check_size,
        int,
        "close exactly N existing facilities",
        "N",
        label="Facilities to close",
        phrase="closing {}",
    ).field(None)
    move: int | None = Key(
        _check_size,
        int,
        "move up to N facilities: for each that closes, one more new site opens",
        "N",
        label="Facilities to move, at most",
        phrase="moving up to {}",
    ).field(None)
    serve_all: bool = Key(
        check_flag,
        bool,
        "serve everyone, even at a loss",
        label="Serve everyone",
        phrase="serving everyone",
    ).field(False)
    whole: bool = Key(
        check_flag,
        bool,
        "send all of each customer to one site",
        label="Each customer at one site",
        phrase="whole customers",
    ).field(False)
    require: tuple[str, ...] = Key(
        check_site_ids,
        list,
        "sites that must open, or facilities that must stay",
        "ID,ID",
        label="Required sites",
        phrase="{} required",
    ).field(())
    exclude: tuple[str, ...] = Key(
        check_site_ids,
        list,
        "sites that must stay closed, or facilities that must close",
        "ID,ID",
        label="Excluded sites",
        phrase="{} excluded",
    ).field(())
    only_in: tuple[Area, ...] = Key(
        check_areas,
        Area,
        "open sites only inside the polygons of this map layer; may be repeated",
        "LAYER",
        label="Only inside",
        phrase="only in {}",
    ).field(())
    avoid: tuple[Area, ...] = Key(
        check_areas,
        Area,
        "open no site inside the polygons of this map layer; may be repeated",
        "LAYER",
        label="Not inside",
        phrase="avoiding {}",
    ).field(())
    budget: float | None = Key(
        _check_upper_limit,
        float,
        "a limit on the new sites' total `cost`, with `bay_cost` for each bay added",
        "SUM",
        label="Budget",
        phrase="budget {}",
    ).field(None)
    min_spacing: float | None = Key(
        _check_lower_limit,
        float,
        "between new sites, in a straight line",
        "METRES",
        label="Least spacing",
        unit="m",
        phrase="sites {} m apart",
    ).field(None)
    quota: tuple[Quota, ...] = Key(
        _check_quota,
        list,
        "the fewest and most open sites for each value of a column, as in parish=1: or plot=:1",
        "COLUMN=LEAST:MOST",
        label="Quota",
        phrase="{}",
    ).field(())
    goal: GoalName = Key(  # noqa: RUF009
        _check_goal, str, f"{', '.join(TRAVEL_GOALS)} or {DEFAULT_GOAL} (the default)", "GOAL"
    ).field(DEFAULT_GOAL)
    within: float | None = Key(
        _check_upper_limit,
        float,
        "the longest travel at which a site can serve, in the instance's metres or minutes",
        "TRAVEL",
    ).field(None)
    decay: Decay = Key(  # noqa: RUF009
        _check_decay,
        str,
        "under coverage, a customer counts 1 - travel / within (linear), "
        "or exp(-beta x travel) (exponential); default: none. "
        "Under market: power (the default) or exponential",
        "KIND",
    ).field("none")
    beta: float | None = Key(
        _check_rate,
        float,
        "the rate of exponential decay, for each metre or minute; or the exponent of power "
        "decay, which is 2 by default",
        "RATE",
    ).field(None)
    min_travel: float | None = Key(
        _check_rate,
        float,
        "under market, what a shorter travel counts as (default: 100 m or 1 minute)",
        "TRAVEL",
    ).field(None)
    outside: float | None = Key(
        _check_price,
        float,
        "under market, going nowhere pulls as a site of attraction 1 at this travel",
        "TRAVEL",
    ).field(None)
    own: str | None = Key(
        check_text, str, "under market, the brand of our own facilities", "BRAND"
    ).field(None)
    target: float | None = Key(
        _check_share,
        float,
        "the share of people that fewest must serve (default: the floor, or else 1), "
        "or the market share to reach",
        "SHARE",
    ).field(None)
    travel_cost: float | None = Key(
        _check_price,
        float,
        "under cost, what one person's travel costs for each metre or minute (default: 1)",
        "PRICE",
    ).field(None)
    by: str | None = Key(
        check_text, str, "a column of the customers, for results by group", "COLUMN"
    ).field(None)
    floor: float | None = Key(
        _check_floor,
        float,
        "under coverage and fewest, the share of each group that must be served",
        "SHARE",
        label="Least share of each group",
        phrase="a floor of {} for each group",
    ).field(None)
    share: float | None = Key(
        _check_share,
        float,
        "multiply every count, such as by 0.03 if 3 in 100 trips need a charge",
        "SHARE",
        phrase="a share of {}",
    ).field(None)
    existing: bool = Key(
        check_flag,
        bool,
        "let the existing facilities serve (the default), or plan from nothing",
        phrase="without the existing facilities",
    ).field(True)
    total_bays: int | None = Key(
        _check_total_bays,
        int,
        "add at most N bays in all, at new sites and at facilities that may grow",
        "N",
        label="Bays to add, at most",
        phrase="at most {} bays",
    ).field(None)
    days: int | None = Key(
        _check_days,
        int,
        f"with bays, the days to draw where counts are fractional (default: {DRAWN_DAYS})",
        "N",
    ).field(None)
    demand_seed: int = Key(check_seed, int, "the seed of those days (default: 0)", "N").field(0)

    def __post_init__(self) -> None:
        if self.k is not None and self.max_k is not None:
            raise InputError("Give either k (exactly) or max_k (at most), not both.")
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not each.default:
                checked = each.default if value is None else KEYS[each.name].check(value, each.name)
                object.__setattr__(self, each.name, checked)
        if self.decay == Query.decay:
            object.__setattr__(self, "decay", GOALS[self.goal].decays[0])
        if GOALS[self.goal].counts_sites and self.k == 0:  # it takes no k, but only a limit
            object.__setattr__(self, "k", None)
            object.__setattr__(self, "max_k", 0)
        is_sized = self.k is not None or self.max_k is not None or self.kind.finds_k
        if not is_sized and (self.close is not None or self.move is not None):
            object.__setattr__(self, "k", 0)
        if both := sorted(set(self.require) & set(self.exclude)):
            raise InputError(f"A site cannot be both required and excluded: {first_few(both)}.")

    @property
    def kind(self) -> type[Goal]:
        """The goal's class, whose traits may depend on what else is asked."""
        kind = GOALS[self.goal]
        return kind.with_target() if self.target is not None and self.k is None else kind

    def given(self) -> dict[str, Any]:
        """The keys that are not at their defaults."""
        defaults = {each.name: each.default for each in fields(self)}
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        plain = {name: list(it) if isinstance(it, tuple) else it for name, it in vars(self).items()}
        plain["quota"] = {column: [low, high] for column, low, high in self.quota}
        return plain | {key: [area.summary() for area in plain[key]] for key in AREA_KEYS}


class GoalKeywords(TypedDict, total=False):
    """The goal and its own keys, which an import takes too."""

    goal: GoalName | None
    within: float | None
    decay: Decay | None
    beta: float | None
    min_travel: float | None
    outside: float | None
    own: str | None
    target: float | None
    travel_cost: float | None
    by: str | None
    floor: float | None


class ConstraintKeywords(GoalKeywords, total=False):
    """The keys of `Query` but k and max_k, for type checkers, which cannot derive them."""

    query: Query | None
    category: str | None
    close: int | None
    move: int | None
    serve_all: bool | None
    whole: bool | None
    require: Sequence[str | Sequence[float]] | None
    exclude: Sequence[str | Sequence[float]] | None
    only_in: object
    avoid: object
    budget: float | None
    min_spacing: float | None
    quota: Mapping[str, Sequence[int | None]] | str | None
    share: float | None
    existing: bool | None
    total_bays: int | None
    days: int | None
    demand_seed: int | None


class QueryKeywords(ConstraintKeywords, total=False):
    """Each call declares its own k, which may be given by position."""

    max_k: int | None


KEYS: dict[str, Key] = {each.name: each.metadata["key"] for each in fields(Query)}


def merge_query(base: Query, /, **overrides: object) -> Query:
    """`base` with the overrides that are not None.

    Either of k and max_k replaces both. Another goal drops the keys that do not apply to it,
    and another decay drops `beta`.
    """
    given = check_keys(overrides, "query", KEYS)
    changes = {name: value for name, value in given.items() if value is not None}
    if changes.keys() & SIZE_KEYS:
        changes = dict.fromkeys(SIZE_KEYS) | changes
    if (goal := _check_goal(changes.get("goal", base.goal), "goal")) != base.goal:
        changes = {name: None for name in KEYS if goal not in goals_taking(name)} | changes
        changes = {"target": None} | changes  # each goal means another thing by it
        changes = changes if base.decay in GOALS[goal].decays else {"decay": None} | changes
    if changes.get("decay", base.decay) != base.decay:
        changes = {"beta": None, "min_travel": None} | changes
    return replace(base, **changes)


def query_from(usual: Query, keywords: Mapping[str, Any], k: object = None) -> Query:
    """The query of a call. Its keywords change its `query`, or else the `usual` one.

    A `query` that leaves out the category, or any limit on the number of sites, takes the usual.
    """
    base = usual if (whole := keywords.get("query")) is None else whole
    if not isinstance(base, Query):
        raise InputError(f"query must be a mitlp_opt.Query, not a {type(base).__name__}.")
    base = merge_query(base, category=base.category or usual.category)
    for key in AREA_KEYS:  # a stored result names its polygons, and the instance may have them
        if getattr(base, key) == getattr(usual, key):
            base = replace(base, **{key: getattr(usual, key)})
    if not has_size(base):
        base = merge_query(base, k=usual.k, max_k=usual.max_k)
    if whole is None and not usual.given().keys() & CHANGE_KEYS:
        asked = {key: keywords[key] for key in CHANGE_KEYS if keywords.get(key) is not None}
        base = replace(base, k=None, max_k=None) if asked else base  # that k was for adding sites
    return merge_query(base, **{name: keywords.get(name) for name in KEYS} | {"k": k})


def has_size(query: Query) -> bool:
    """Whether anything limits the number of sites, or the goal finds it."""
    limits = query.k, query.max_k, query.budget, query.total_bays
    return query.kind.finds_k or any(limit is not None for limit in limits)


def recorded_query(result: Mapping[str, Any]) -> Query:
    """The query of a stored result. A key that is newer than the result has its default."""
    keys = {name: result[name] for name in KEYS if name in result and name not in SIZE_KEYS}
    keys["existing"] = result.get("with_existing")  # `existing` is the table of facilities
    keys["days"] = result["days"] if result.get("drawn") else None  # otherwise it counts dates
    return Query(**keys | {"k" if result["exactly_k"] else "max_k": result["k"]})
