"""`floor`: the least share of each group of customers that a plan serves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Texts, where
from mitlp_opt.core.figures import share
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.problem.problem import SHARE_ROUNDING, SPLIT, Allocation, Assignment


@dataclass(frozen=True, eq=False)
class Floors(Allocation):
    """Split demand that serves `share` of each group. The group with no name has no floor."""

    share: float
    group: Indices  # by customer
    names: Texts
    people: Counts  # by group

    name, words = "floor", "`floor`"
    reductions = frozenset()  # each of them would lose sight of the groups

    @cached_property
    def needed(self) -> Counts:
        """By group."""
        least = np.ceil(self.share * self.people * (1 - SHARE_ROUNDING)).astype(np.int64)
        return np.where(self.names.astype(np.bool_), least, 0)

    def served(self, customer: Indices, amount: Counts) -> Counts:
        return np.bincount(self.group[customer], amount, len(self.names)).astype(np.int64)

    def lowest_share(self, served: Counts) -> float:
        has_floor = self.needed > 0
        return float((served[has_floor] / self.people[has_floor]).min(initial=1.0))

    def unmet(self, rows: Assignment) -> Finding | None:
        return self.short(self.served(rows.customer, rows.amount), "these sites serve")

    def short(self, served: Counts, who: str) -> Finding | None:
        """The groups in which `served` are too few, the worst first."""
        if not len(short := where(served < self.needed)):
            return None
        worst = short[np.argsort(served[short] / self.people[short], kind="stable")[:5]]
        listed = [f"{share(served[it], self.people[it])} of {self.names[it]!r}" for it in worst]
        return Finding(
            "floor_missed",
            "floor cannot hold: it is {floor:g}%, and {who} only {names}",
            "the floor of {floor:g}% cannot be achieved: {who} too few in {groups}",
            floor=100 * self.share,
            who=who,
            groups=counted(len(short), "group"),
            private={"names": first_few(listed, len(short))},
        )

    def without_demands(self) -> Allocation:
        return SPLIT

    def left_out(self, value: float) -> tuple[Columns, Counts]:
        """A site for each group, with room for just those whom its floor lets go unserved.

        With these sites a plan keeps the floors exactly if it serves everyone.
        """
        members = np.argsort(self.group, kind="stable").astype(np.int32)
        values: Floats = np.full(len(members), value)
        sizes = np.bincount(self.group, minlength=len(self.names))
        return Columns.packed(sizes, members, values), self.people - self.needed
