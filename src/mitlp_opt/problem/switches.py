"""The choices that take the paper's methods apart, step by step."""

from dataclasses import asdict, dataclass, replace
from typing import Literal

Effort = Literal["greedy", "exact"]
RankBy = Literal["value", "popularity"]
Pick = Literal["level", "best"]

# What each switch may be set to. `forest` does the first of each.
CHOICES = {
    "leaves": ("greedy", "exact"),
    "merges": ("greedy", "exact"),
    "pairing": ("falling", "matching"),
    "rank_by": ("value", "popularity"),
    "pick": ("level", "best"),
    "assign": ("greedy", "exact"),
}
BUILDING = ("leaves", "merges", "pairing", "rank_by")
QUERYING = ("pick", "assign")


@dataclass(frozen=True)
class Switches:
    """None leaves a step as the method has it."""

    leaves: Effort | None = None
    merges: Effort | None = None
    pairing: Literal["falling", "matching"] | None = None
    rank_by: RankBy | None = None
    pick: Pick | None = None
    assign: Effort | None = None

    def given(self) -> dict[str, str]:
        return {name: choice for name, choice in asdict(self).items() if choice is not None}

    def only(self, names: tuple[str, ...]) -> "Switches":
        return Switches(**{name: getattr(self, name) for name in names})

    def over(self, defaults: "Switches") -> "Switches":
        """`defaults`, with the switches that are set here in their place."""
        return replace(defaults, **{name: getattr(self, name) for name in self.given()})

    def for_method(self, method: str) -> "Switches":
        """Every switch that the method has, set; the others are None."""
        defaults = _DEFAULTS.get(method, UNSET)
        return self.over(defaults).only(tuple(defaults.given()))


UNSET = Switches()
_DEFAULTS = {
    "kmedoids": Switches(rank_by="value"),
    "forest": Switches("greedy", "greedy", "falling", "value", "level", "greedy"),
    "forest-exact": Switches("exact", "exact", "falling", "value", "level", "exact"),
}
