"""The customers whom two plans serve differently."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mitlp_opt.model.problem import Plan


class Move(NamedTuple):
    """A site of None means unserved."""

    customer: int
    before: int | None
    after: int | None
    people: int


def moves_between(before: Plan, after: Plan) -> Iterator[Move]:
    """In the order of the customers. Of a customer with a count, as few people as possible move."""
    old, new = _served(before), _served(after)
    left: dict[int, list[tuple[int | None, int]]] = defaultdict(list)
    came: dict[int, list[tuple[int | None, int]]] = defaultdict(list)
    for side, pairs in ((left, old - new), (came, new - old)):
        for (customer, site), people in sorted(pairs.items()):
            side[customer].append((site, people))
    for customer in sorted(left.keys() | came.keys()):
        sources, targets = left[customer], came[customer]
        while sources or targets:
            source, leaving = sources.pop() if sources else (None, 0)
            target, coming = targets.pop() if targets else (None, 0)
            people = min(leaving or coming, coming or leaving)
            yield Move(customer, source, target, people)
            if leaving > people:
                sources.append((source, leaving - people))
            if coming > people:
                targets.append((target, coming - people))


def _served(plan: Plan) -> Counter[tuple[int, int]]:
    site, customer, amount, _ = (column.tolist() for column in plan.assignment)
    served: Counter[tuple[int, int]] = Counter()
    for *pair, people in zip(customer, site, amount, strict=True):
        served[pair[0], pair[1]] += people
    return served
