"""The priced rows, as the nodes and the descent of `exact` hold them."""

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.volume import RuleRows
from mitlp_opt.methods.priced_rows import PricedRows
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import Rules


class RuleMultipliers(PricedRows):
    def __init__(self, problem: Problem, rules: Rules, control: Control) -> None:
        super().__init__(rules, problem.allowed, problem.k)
        self._customers, self._control = len(problem.counts), control
        people, capacity = int(problem.counts.sum()), problem.capacity[problem.allowed]
        room = np.minimum(capacity, people).sum() // max(1, len(capacity))
        self._load = max(1, min(int(room), people // max(1, problem.k)))

    @property
    def weight(self) -> Counts:
        """The descent treats a row as this many customers, which scales its steps."""
        return self._load * self.span

    def update(self, node: Node) -> None:
        """Add the cliques that the node's relaxation overuses, and tell it of all new rows."""
        assert node.worth is not None
        self.separate(node.sites, node.descent.share, node.worth, self._control)
        if (known := len(node.multiplier)) < len(self.limit):
            slack = self.slack(node.sites, node.descent.share)[known:]
            node.multiplier = np.append(node.multiplier, np.zeros(len(slack)))
            node.slack = np.append(node.slack, slack)

    def rows_for(
        self, sites: Indices, multiplier: Floats, bonus: Floats
    ) -> tuple[Indices, RuleRows]:
        """The rows that matter to a descent on `sites`, numbered on from the customers."""
        place = self.places(sites)
        among = place >= 0
        most = np.bincount(self.row[among], self.use[among], len(multiplier))
        is_live = (multiplier > 0) | (most > 1) | (self.limit < 0)
        kept = among & is_live[self.row]
        number = (self._customers + np.cumsum(is_live) - 1).astype(np.int32)
        return where(is_live), RuleRows(
            place[kept], number[self.row[kept]], self.use[kept], self.limit[is_live], bonus
        )
