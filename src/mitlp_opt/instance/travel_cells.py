"""The numbers of a travel table: their unit, and those that stand for no route."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.checks import check_number, one_of
from mitlp_opt.core.defaults import Measure
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.lengths import METRES_IN
from mitlp_opt.instance.names import fits
from mitlp_opt.tables.numbers import LARGEST, read_numbers
from mitlp_opt.tables.table import Table, is_text

_LONGEST_TRAVEL, _LONGEST_BY_CHANCE = 1e12, 1e5
# For each unit, the measure that it becomes, and by what factor.
UNITS: dict[str, tuple[Measure, float]] = {
    "seconds": ("minutes", 1 / 60),
    "minutes": ("minutes", 1),
    "hours": ("minutes", 60),
    "metres": ("metres", 1),
    **{unit: ("metres", metres) for unit, metres in METRES_IN.items()},
}
SIDES = {"rows": 0, "origins": 0, "columns": 1, "destinations": 1}
NO_WAY = (
    *("na", "n/a", "nan", "null", "none", "inf", "infinity", "-", "<null>"),
    *("no route", "unreachable", "\N{EN DASH}", "\N{EM DASH}", "\N{INFINITY}"),
)

# How a header states each. r5py and r5r write minutes, and so do ArcGIS's networks for these costs.
_UNIT_WORDS = {
    "seconds": r"(?!.*milli).*sec(ond)?s?|.*_s|(.*_)?seconds_.*",
    "minutes": r".*min(ute)?s?|(.*_)?minutes_.*|traveltimep\d+|total(travel|walk|truck)time",
    "hours": r".*hours|.*_(h|hrs?|hour)|hrs",
    "km": r".*(kms?|kilomet(re|er)s?)|(.*_)?km_.*",
    "metres": r".*met(re|er)s?|(travel|dist|distance|length)m|(?!.*(time|duration)).*_m",
    "mi": r".*miles?|.*_mi|(.*_)?miles_.*",
    "ft": r".*feet|.*_ft",
}
# The first digits of the largest whole numbers of 16, 32 and 64 bits, and of sixtieths of those of
# 32. Routers write them for no route, divided by whatever makes their unit.
_MACHINE_LIMITS = r"32767|65535|(214748|429496|357913|715827|922337)\d*"


class Layout(NamedTuple):
    """What an instance says of its travel table, apart from its headers."""

    sites_in: str | None
    unit: str | None
    no_route: tuple[float, ...] | None  # with an empty one, every number is a travel
    is_saved: bool = False  # in an instance file, which must keep the meaning that it had

    @classmethod
    def checked(cls, sites_in: object, unit: object, no_route: object) -> "Layout":
        marks = no_route if isinstance(no_route, list | tuple) else [no_route]
        return cls(
            None if sites_in is None else one_of("sites_in", sites_in, SIDES),
            None if unit is None else one_of("travel_unit", unit, UNITS),
            None if no_route is None else tuple(_mark(it) for it in marks if it != "none"),
        )


def _mark(given: object) -> float:
    if isinstance(given, str) and re.fullmatch(r"-?\d+(\.\d*)?([eE][-+]?\d+)?", given):
        given = float(given)
    return given if isinstance(given, float) else check_number(given, "no_route")


def unit_of(header: str) -> str | None:
    return next((unit for unit, words in _UNIT_WORDS.items() if fits(header, words)), None)


def read_travel_cells(table: Table, column: str) -> Floats:
    """NaN where a cell is blank, or says in words that there is no way."""
    cells = table.column(column)
    if is_text(cells):
        lower = pc.utf8_lower(cells)
        # The largest number of floating point is how some programs write infinity.
        is_vast = pc.or_(pc.ends_with(lower, "e+308"), pc.ends_with(lower, "e308"))
        no_way = pc.or_(is_vast, pc.is_in(lower, pa.array(NO_WAY, cells.type)))
        cells = pc.if_else(no_way, None, cells)
    elif pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.greater(cells.cast(pa.float64()), LARGEST), None, cells)
    return read_numbers(replace(table, columns={column: cells}), column, np.nan)


def without_marks(
    travel: Floats, layout: Layout, error: Callable[[int, str], InputError], warnings: list[Finding]
) -> Floats:
    """With NaN for the numbers that stand for no route. One that only seems to is refused.

    `error` names the cell at a place in `travel`.
    """
    for mark in layout.no_route or ():
        travel[np.isclose(travel, mark, rtol=1e-7, atol=0)] = np.nan  # as 32 bits round it
    if (bad := (travel < 0) | (travel > _LONGEST_TRAVEL)).any():
        shown = f"{travel[bad.argmax()]:.15g}"
        problem = f"'{shown}' is no travel. If it stands for no route, give --no-route={shown}."
        raise error(int(bad.argmax()), problem)
    if layout.no_route != () and (likely := _likely_mark(travel)) is not None:
        shown, cells = f"{likely:.15g}", np.flatnonzero(travel == likely)
        doubt = error(
            int(cells[0]),
            f"{shown} seems to stand for no route. If it does, give --no-route {shown} "
            "(`no_route`); if it is a real travel, --no-route none.",
        )
        # One journey may well be that long, by chance.
        if not (layout.is_saved and len(cells) == 1 and likely <= _LONGEST_BY_CHANCE):
            raise doubt
        warnings.append(
            Finding(
                "travel_in_doubt",
                "{doubt}",
                "One travel in the data may stand for no route.",
                private={"doubt": str(doubt)},
            )
        )
    return travel


def _likely_mark(travel: Floats) -> float | None:
    """A number that people and routers choose for no route, and that stands apart from the rest."""
    top = float(np.fmax.reduce(travel, initial=0))
    below = float(travel.max(where=travel < top, initial=0))
    digits = f"{top:.10g}".partition("e")[0].replace(".", "").rstrip("0")
    if top < 999:
        return None
    is_chosen = re.fullmatch(rf"9{{4,}}|{_MACHINE_LIMITS}", digits) or (digits == "1" and top > 1e8)
    least_jump = 1.05 if is_chosen else {"999": 2, "1": 10}.get(digits, 1000)
    if top >= least_jump * below and (below or is_chosen) and (least_jump < 1000 or top >= 1e4):
        return top
    # In metres or seconds a real travel may be longer than 9999, but few are exactly that.
    for nines in (it for it in (9999.0, 99999.0) if it < top):
        same, near = (np.count_nonzero(np.abs(travel - nines) <= it) for it in (0, 50))
        if same > 2 and same > 0.5 * near:
            return nines
    return None
