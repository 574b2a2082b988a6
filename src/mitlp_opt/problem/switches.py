"""The choices that take the paper's methods apart, step by step."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, TypedDict, get_args

Effort = Literal["greedy", "exact"]
Pairing = Literal["falling", "matching"]
RankBy = Literal["value", "popularity"]
Pick = Literal["level", "best"]


def _about(choices: object, meaning: str) -> dict[str, Any]:
    return {"choices": get_args(choices), "help": meaning}


@dataclass(frozen=True)
class Switches:
    """None leaves a step as the method has it."""

    leaves: Effort | None = field(
        default=None, metadata=_about(Effort, "the assignment that makes the leaves")
    )
    merges: Effort | None = field(
        default=None,
        metadata=_about(
            Effort, "a parent's choice of customers; the two differ only with served peers"
        ),
    )
    pairing: Pairing | None = field(
        default=None,
        metadata=_about(
            Pairing, "a round's pairs: by falling score (default), or a maximum-weight matching"
        ),
    )
    rank_by: RankBy | None = field(
        default=None,
        metadata=_about(RankBy, "what the forest and k-medoids rank sites by (default: value)"),
    )
    pick: Pick | None = field(
        default=None,
        metadata=_about(
            Pick, "the sites: a level of the forest (default), or the best of all its labels"
        ),
    )
    assign: Effort | None = field(default=None, metadata=_about(Effort, "the final assignment"))

    def given(self) -> dict[str, str]:
        return {name: choice for name, choice in asdict(self).items() if choice is not None}

    def only(self, names: tuple[str, ...]) -> "Switches":
        return Switches(**{name: getattr(self, name) for name in names})

    def over(self, defaults: "Switches") -> "Switches":
        """`defaults`, with the switches that are set here in their place."""
        return replace(defaults, **{name: getattr(self, name) for name in self.given()})


class BuildingKeywords(TypedDict, total=False):
    """The switches that decide how a forest is built."""

    leaves: Effort | None
    merges: Effort | None
    pairing: Pairing | None
    rank_by: RankBy | None


class QueryingKeywords(TypedDict, total=False):
    """The switches that decide how a forest answers."""

    pick: Pick | None
    assign: Effort | None


UNSET = Switches()
CHOICES: dict[str, tuple[str, ...]] = {it.name: it.metadata["choices"] for it in fields(Switches)}
MEANINGS: dict[str, str] = {it.name: it.metadata["help"] for it in fields(Switches)}
BUILDING = tuple(BuildingKeywords.__annotations__)
QUERYING = tuple(QueryingKeywords.__annotations__)
