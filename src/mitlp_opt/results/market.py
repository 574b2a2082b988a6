"""What a plan does to a market: what every store wins or loses, and where new customers come from.

Those who switch to a new site leave the other choices in proportion to their pulls, as the logit
and Huff's model both imply.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Floats, Indices, Texts, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.figures import Figure, a_day, quantity, share
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import first_few
from mitlp_opt.problem.market import NO_PULL, Takings, flows, market_of, part, pulls_of
from mitlp_opt.problem.problem import ROUNDING, Plan, Problem
from mitlp_opt.problem.scorer import Score
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.scene import Journeys
from mitlp_opt.results.today import Change
from mitlp_opt.tables.table import header_key

_Table = dict[str, NDArray[Any]]
_MOST_CELLS, _FEWEST_BRANDS = 30_000_000, 8  # of brands by customers; smaller ones go together
_OTHER_BRANDS, _NO_BRAND = "(other brands)", "(no brand)"


class MarketFigures(NamedTuple):
    """They are in people a day. Under other goals there are none."""

    facts: dict[str, Any]
    won: _Table
    columns: _Table  # by the problem's sites, for any table of sites
    new_columns: _Table
    old_columns: _Table
    change: Change | None = None
    warnings: tuple[Finding, ...] = ()

    def add_to(self, tables: dict[str, _Table], sites: dict[str, Indices]) -> None:
        """`sites` gives the rows of each table of sites."""
        for name, rows in sites.items():
            columns = self.columns | (self.new_columns if name == "sites" else self.old_columns)
            read = columns.keys() & {"own", "brand"}
            # The user's `Own` and `BRAND` give way to what was made of them.
            kept = {
                it: cells
                for it, cells in tables[name].items()
                if it in columns or header_key(it) not in read
            }
            tables[name] = kept | {column: cells[rows] for column, cells in columns.items()}
        tables["won"] = self.won


def market_figures(
    problem: Problem | None, plan: Plan, score: Score, threads: int | None
) -> MarketFigures:
    if problem is None or (after := score.takings) is None:
        won = {name: np.empty(0, object) for name in ("site", "source", "brand")}
        return MarketFigures({}, won | {"count": np.empty(0)}, {}, {}, {})
    market, divisor, old = market_of(problem), problem.headcount.divisor, where(problem.existing)
    new = problem.new_sites(plan.sites[np.lexsort((plan.sites, -score.site_value))])
    with Control(threads=threads) as control:
        before = Takings.of(problem, old, control)
        served, served_before = after.won.copy(), before.won.copy()
        brands, by_brand = _rivals(problem, (after, served), (before, served_before), control)
        drawn = _sources(problem, plan, new, before, after, by_brand, control) / divisor
    place, source = np.nonzero(drawn[new])
    won = {
        "site": problem.site_ids[new][place],
        "source": np.array(["own", *["rival"] * len(brands), "nowhere"], object)[source],
        "brand": np.array([None, *(it or None for it in brands), None], object)[source],
        "count": drawn[new][place, source],
    }
    everyone, lost = int(problem.counts.sum()) or 1, float((before.won - after.won)[old].sum())
    facts = {
        "served_before": float(before.won.sum()) / divisor if len(old) else None,
        "market_share": float(after.won.sum()) / everyone,
        "market_share_before": float(before.won.sum()) / everyone,
        "cannibalised": lost / divisor if abs(lost) > ROUNDING * before.won.sum() else 0.0,
        "worst_travel": None,  # someone always comes from as far as a site reaches
    }
    travel = np.where(after.won > 0, after.site_travel, np.nan) / after.won.clip(1e-300)
    rivals = drawn[:, 1:-1].sum(axis=1)
    owners: _Table = {"own": ~market.is_rival}
    if any(market.brand):
        owners["brand"] = np.array([it or None for it in market.brand], object)
    return MarketFigures(
        facts,
        won,
        {"served": served / divisor, "mean_travel": travel},
        {"from_own": drawn[:, 0], "from_rivals": rivals, "from_nowhere": drawn[:, -1]},
        {"served_before": served_before / divisor, **owners},
        _change(problem, plan, before, after),
        _missed_target(problem, float(after.won.sum())),
    )


def _rivals(
    problem: Problem,
    after: tuple[Takings, Floats],
    before: tuple[Takings, Floats],
    control: Control,
) -> tuple[Texts, Floats]:
    """Fills in what each rival serves. Returns their brands, the commonest first, and each one's
    part in every customer's rivalry."""
    market, counts = market_of(problem), problem.counts
    rivals = where(market.is_rival)
    brands, number, stores = np.unique(
        market.brand[rivals], return_inverse=True, return_counts=True
    )
    order, most = (
        np.argsort(-stores, kind="stable"),
        max(_FEWEST_BRANDS, _MOST_CELLS // len(counts)),
    )
    brands, number = brands[order], np.minimum(np.argsort(order)[number], most - 1)
    brands = brands if len(brands) <= most else np.append(brands[: most - 1], _OTHER_BRANDS)
    by_brand = np.zeros((len(brands), len(counts)))
    theirs = [counts * part(market.rivalry, it.total) for it, _ in (after, before)]
    each = flows(problem, rivals, market.rivalry, control)
    for brand, (site, who, parts, _) in zip(number, each, strict=True):
        np.add.at(by_brand[brand], who, parts)
        for people, (_, served) in zip(theirs, (after, before), strict=True):
            served[site] = people.take(who) @ parts
    return brands, by_brand


def _sources(
    problem: Problem,
    plan: Plan,
    new: Indices,
    before: Takings,
    after: Takings,
    by_brand: Floats,
    control: Control,
) -> Floats:
    """By site: how many come from our own, from each brand, and from nowhere."""
    market, drawn = market_of(problem), np.zeros((len(problem.bonus), len(by_brand) + 2))
    # Whoever would not have switched if nothing had closed comes from one of ours that closes.
    staying = np.ones(len(after.total))
    if len(plan.sites) - len(new) < problem.existing_count:
        staying = part(
            after.total, np.logaddexp(before.total, pulls_of(problem, new, control).total)
        )
    theirs = staying * part(market.rivalry, before.total)
    nowhere = np.where(before.total > NO_PULL, theirs * part(market.outside, market.rivalry), 1.0)
    ours = np.where(before.share > 0, staying * before.share + (1 - staying), 0.0)
    people = np.zeros(len(problem.counts))
    for site, who, chance, _ in flows(problem, new, after.total, control):
        people[who] = chance * problem.counts[who]
        drawn[site] = people @ ours, *(by_brand @ (people * theirs)), people @ nowhere
        people[who] = 0.0
    return drawn


def _change(problem: Problem, plan: Plan, before: Takings, after: Takings) -> Change:
    """Nobody is assigned, so nobody is said to be worse off."""
    if not problem.existing_count:
        return Change({}, {})
    loss, who = after.loss[plan.sites], plan.assignment.customer
    if problem.goal.counts_sites:
        is_short = after.won.sum() - loss < problem.needed
        loss = np.where(is_short, np.nan, 0.0 - 1.0 * ~problem.existing[plan.sites])
    else:
        loss = loss / problem.headcount.divisor
    site = before.site[who]
    by_row = {
        "site_before": np.append(problem.site_ids, np.array(None))[site],
        "travel_before": np.where(site >= 0, before.travel[who], np.nan),
    }
    loss[market_of(problem).is_rival[plan.sites]] = np.nan
    who, numbers = where(before.site >= 0), problem.customer_rows
    people = (problem.counts * before.share)[who] / problem.headcount.divisor
    customer = who if numbers is None else numbers[who]
    today = Journeys(before.site[who], customer, people, before.travel[who])
    return Change({"loss": loss}, by_row, today=today)


def _missed_target(problem: Problem, won: float) -> tuple[Finding, ...]:
    target, everyone = problem.goal.target, int(problem.counts.sum())
    if won >= target * everyone * (1 - ROUNDING):
        return ()
    return (
        Finding(
            "below_target",
            "With so many sites the market share is {reached}, below the target of {target}.",
            reached=share(won, everyone),
            target=share(target, 1),
        ),
    )


def figures(summary: Summary) -> Iterator[Figure]:
    """Where the new sites' customers come from."""
    rivals: dict[str, float] = {}
    for row in (it for it in summary.won if it["source"] == "rival"):
        rivals[row["brand"] or _NO_BRAND] = rivals.get(row["brand"] or _NO_BRAND, 0) + row["count"]
    people = f"people{a_day(summary.days)}"
    if rivals:
        named = [
            f"{it} {quantity(rivals[it])}" for it in sorted(rivals, key=lambda it: -rivals[it])
        ]
        whose = f": {first_few(named)}" * (list(rivals) != [_NO_BRAND])
        yield Figure("from rivals", "Won from rivals", sum(rivals.values()), people + whose)
    if nowhere := sum(it["count"] for it in summary.won if it["source"] == "nowhere"):
        yield Figure("from nowhere", "New to the market", nowhere, f"{people} who went nowhere")
    if summary.cannibalised and summary.sites:
        label = "Lost by our existing sites"
        yield Figure("cannibalised", label, summary.cannibalised, f"{people} from our own sites")
