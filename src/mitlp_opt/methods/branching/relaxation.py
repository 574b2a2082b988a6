"""What the tree asks of a relaxation. Each call is for a whole node, and never for a pair."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

from mitlp_opt.core.arrays import Floats, Indices

NUMBER = -1  # in place of a site: the decision is on how many sites open


class Bounded(Protocol):
    """A node: the plans that agree with some decisions, and the multipliers that bound them."""

    @property
    def bound(self) -> float:
        """No plan of the node is worth more. It is no higher than its parent's."""

    @property
    def value(self) -> float:
        """The bound that its own multipliers give, by which a decision's effect is measured."""

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""


Node = TypeVar("Node", bound=Bounded)


class Relaxation(ABC, Generic[Node]):
    """The first three methods are enough for a proof. The others only bring it sooner.

    Any of them may find plans, which it gives to the pruner's incumbent.
    """

    @abstractmethod
    def undecided(self, node: Node) -> tuple[Indices, Floats]:
        """The sites to branch on, and how far each is open, from 0 to 1. A leaf has none."""

    @abstractmethod
    def child(self, parent: Node, site: int, is_open: bool) -> Node | None:
        """A new node with the site decided, and bounded. None if it holds no plan."""

    @abstractmethod
    def settle(self, leaf: Node) -> float:
        """Assign the customers. Returns a bound on what that leaves unproved, or -inf."""

    def narrow(self, node: Node) -> Node | None:
        """The node without the choices that its bound rules out, whose bound it must `prune`."""
        return node

    def round(self, node: Node) -> None:
        """Try for a plan at so little cost that every node can afford it."""

    def dive(self, root: Node, node: Node) -> None:
        """Search for a plan, from the root or the latest node. It is paced by `effort`."""

    @property
    def effort(self) -> int:
        """The work so far. It is a count and not a time, so that a run can be repeated."""
        return 0

    def close_residual(self, root: Node, branches: int) -> Iterator[None]:
        """Try other means, such as a MIP, on what is left of the root, and `note` their bound.

        They should cost about as much as the `branches` so far. A long one pauses by yielding.
        """
        return iter(())
