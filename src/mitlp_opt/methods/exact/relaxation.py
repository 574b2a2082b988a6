"""The Lagrangian bound on a node of the search.

Give each customer a price and drop the rule that they are served once. The sum of the prices plus
the worths of the best sites then bounds every plan. Prices are improved on a small core of sites
and pairs, but a bound is only ever taken from pricing all sites of the node.
"""

import math

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.exact.core import Core, Cores
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.pricing import Pricer, greatest
from mitlp_opt.methods.exact.rule_multipliers import RuleMultipliers
from mitlp_opt.methods.exact.volume import NO_RULE_ROWS, Descent, Quota, RuleRows, Scratch, descend
from mitlp_opt.problem.problem import Problem

_PAIR_STEPS_BETWEEN_CHECKS = 50_000_000
NEGLIGIBLE_SHARE = 0.002
_SPARE_BASE = 30
_NARROWEST = 1.5
# A core is too narrow once its limits hold back more than this share of the prices.
_MOST_HELD = 0.03

Aim = tuple[float, float]  # the bound that the steps aim for, and one that is low enough to stop at


class Relaxation:
    def __init__(self, problem: Problem, pricer: Pricer, pruner: Pruner, control: Control) -> None:
        self._problem = problem
        self._pricer = pricer
        self._pruner = pruner
        self._cores = Cores(pricer, control)
        self._multipliers = (
            RuleMultipliers(problem, problem.rules, control) if problem.rules else None
        )
        self._control = control

    def quota(self, node: Node) -> Quota:
        slots = min(node.most, len(node.sites)) - node.forced
        return Quota(node.forced, slots, min(slots, max(0, node.fewest - node.forced)))

    def is_decided(self, node: Node) -> bool:
        """Whether the node holds one choice of sites, which is then `rounded(node)`."""
        forced, slots, least = self.quota(node)
        return slots == 0 or forced + least == len(node.sites)

    def rounded(self, node: Node) -> Indices:
        """The sites that the relaxation chose most often."""
        forced, slots, least = self.quota(node)
        share = node.descent.share[forced:]
        slots = max(least, min(slots, math.ceil(share.sum() - 0.2)))
        return np.append(node.sites[:forced], node.sites[forced + greatest(share, slots)])

    def price(self, node: Node, exact: int | None = None) -> Floats:
        """Bound the node at its descent's prices, and return its sites' worths.

        They are exact for the `exact` best undecided sites: by default, a few more than may open.
        """
        forced, slots, least = self.quota(node)
        price = node.descent.price
        exact = min(len(node.sites) - forced, slots + _SPARE_BASE if exact is None else exact)
        charges, limits = None, 0.0
        if self._multipliers:
            charges = self._multipliers.charges(node.multiplier)
            limits = float(
                (node.multiplier * self._multipliers.limit[: len(node.multiplier)]).sum()
            )
        node.worth = self._pricer.worths(
            node.sites, price, exact, forced, charges, tight=self._core_sites(node)
        )
        chosen = node.worth[forced + greatest(node.worth[forced:], slots)]
        if least < slots:
            chosen = chosen[greatest(chosen, max(least, int(np.count_nonzero(chosen > 0))))]
        node.value = float(
            (price * self._problem.counts).sum() + limits + node.worth[:forced].sum() + chosen.sum()
        )
        node.bound = min(node.bound, node.value)
        return node.worth

    def improve(self, node: Node, steps: int, target: float, enough: float) -> bool:
        """Improve the prices on a new core, aiming the bound at `target` and stopping at `enough`.

        Returns False if sites outside the core made the bound worse; the prices are then restored.
        """
        worth = self.price(node) if node.worth is None else node.worth
        if self._multipliers:
            self._multipliers.update(node)
        quota, before = self.quota(node), node.value
        start, first_multiplier = node.descent.price.copy(), node.multiplier
        in_core = node.descent.share > NEGLIGIBLE_SHARE
        in_core[: node.forced] = True
        in_core[node.forced + greatest(worth[node.forced :], self._core_sites(node))] = True
        sites = node.sites[in_core]
        core = self._cores.make(sites, start, node.breadth)

        # The core and the pricing after it each take a pass over the whole columns, so the
        # descent may take about as long as they do.
        whole = int(self._pricer.store.columns.view(node.sites).lengths.sum())
        size = len(core.subproblem.columns.value) + len(start)
        steps = max(steps, min(4 * steps, 3 * whole // size))
        descent = node.descent._replace(share=node.descent.share[in_core])
        if self._multipliers:
            core_bound = self._descend_with_rules(
                node, sites, core, descent, steps, (target, enough)
            )
        else:
            core_bound = self._descend(core, quota, NO_RULE_ROWS, descent, steps, (target, enough))
        node.descent.share[:] = 0.0
        node.descent.share[in_core] = descent.share
        self._pricer.threshold[sites] = core.subproblem.threshold + core.shift

        if _share_held(core, descent) > _MOST_HELD:
            node.breadth = min(node.breadth * 1.5, len(start))
        else:
            node.breadth = max(_NARROWEST, node.breadth * 0.85)
        new_worth = self.price(node)
        node.spare = min(node.spare, len(node.sites) / (quota.slots + _SPARE_BASE))
        if node.value - core_bound > 0.3 * (before - core_bound) + 1e-12 * abs(core_bound):
            node.spare *= 2
            leaders = node.forced + greatest(new_worth[node.forced :], quota.slots)
            node.descent.share[leaders] = node.descent.share[leaders].clip(5 * NEGLIGIBLE_SHARE)
        else:
            node.spare = max(1.0, node.spare * 0.7)
        if node.value <= before:
            return True
        spoiled = node.value - before > 1e-10 * abs(before)
        node.descent.price[:], node.multiplier, node.worth, node.value = (
            start,
            first_multiplier,
            worth,
            before,
        )
        return not spoiled

    def _descend_with_rules(
        self, node: Node, sites: Indices, core: Core, descent: Descent, steps: int, aim: Aim
    ) -> float:
        """The rows' multipliers are updated with the customers', and follow them in its arrays."""
        assert self._multipliers is not None
        subproblem, people = core.subproblem, len(descent.price)
        rows, rule_rows = self._multipliers.rows_for(sites, node.multiplier, subproblem.bonus)
        weight = self._multipliers.weight[rows]
        subproblem = subproblem._replace(
            bonus=subproblem.bonus.copy(), counts=np.append(subproblem.counts, weight)
        )
        longer = descent._replace(
            price=np.append(descent.price, node.multiplier[rows] / weight),
            shortfall=np.append(descent.shortfall, node.slack[rows]),
        )
        core = Core(subproblem, core.shift, np.append(core.lowest_price, np.zeros(len(rows))))
        core_bound = self._descend(core, self.quota(node), rule_rows, longer, steps, aim)
        descent.price[:], descent.shortfall[:] = longer.price[:people], longer.shortfall[:people]
        node.multiplier, node.slack = node.multiplier.copy(), node.slack.copy()
        node.multiplier[rows], node.slack[rows] = (
            longer.price[people:] * weight,
            longer.shortfall[people:],
        )
        return core_bound

    def _descend(
        self, core: Core, quota: Quota, rule_rows: RuleRows, descent: Descent, steps: int, aim: Aim
    ) -> float:
        subproblem, (target, enough) = core.subproblem, aim
        lowest = core.lowest_price if self._problem.serve_all else core.lowest_price.clip(0)
        scratch = Scratch.empty(len(subproblem.bonus), len(subproblem.counts))
        step_cost = len(subproblem.columns.value) + 4 * (
            len(subproblem.counts) + len(rule_rows.row)
        )
        core_bound = math.inf
        while steps > 0 and core_bound > enough:
            self._control.check()
            now = min(steps, 5 + _PAIR_STEPS_BETWEEN_CHECKS // step_cost)
            core_bound = descend(
                subproblem, quota, rule_rows, lowest, target, enough, now, descent, scratch
            )
            self._pricer.effort += now * step_cost
            steps -= now
        return core_bound

    def penalties(self, node: Node) -> tuple[Floats, Floats]:
        """By site, how far the bound at the descent's prices falls if it is opened, or closed."""
        assert node.worth is not None
        forced, slots, least = self.quota(node)
        worth = node.worth
        leaders = np.sort(worth[forced + greatest(worth[forced:], slots + 1)])[::-1]
        taken = max(least, int(np.count_nonzero(leaders[:slots] > 0)))
        last_in = leaders[taken - 1] if taken else np.inf
        first_out = leaders[taken] if taken < len(leaders) else -np.inf
        # Where the number of sites is free to rise or fall, a site need not trade places.
        last_in = min(last_in, 0.0) if taken < slots else last_in
        first_out = max(first_out, 0.0) if taken > least else first_out
        opening, closing = (last_in - worth).clip(0), (worth - first_out).clip(0)
        opening[:forced], closing[:forced] = 0.0, np.inf
        return opening, closing

    def fix(self, node: Node) -> Node:
        """The node without the choices that its bound rules out."""
        if node.value <= self._pruner.cutoff:
            return node
        opening, closing = self.penalties(node)
        margin = node.value - self._pruner.cutoff
        closed, opened = opening >= margin, closing >= margin
        if not closed.any() and not opened[node.forced :].any():
            return node
        least = min(opening[closed].min(initial=np.inf), closing[opened].min(initial=np.inf))
        self._pruner.prune(node.value - least)
        return node.narrowed(self._problem, opened, closed)

    def _core_sites(self, node: Node) -> int:
        slots = self.quota(node).slots
        return min(len(node.sites) - node.forced, slots + int(node.spare * (slots + _SPARE_BASE)))


def _share_held(core: Core, descent: Descent) -> float:
    """The share of the prices, or a third of that of the chosen sites, at the core's limits."""
    customers = np.count_nonzero(descent.price <= core.lowest_price) / len(descent.price)
    sites = descent.share[(core.subproblem.threshold == 0) & (core.shift > 0)].sum()
    return float(max(customers, sites / max(1.0, descent.share.sum()) / 3))
