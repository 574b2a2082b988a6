"""The unit of roads' lengths, and whether they fit the positions of their nodes."""

import numpy as np

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.checks import check_text
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import suggest

METRES_IN = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}

# These are lengths as multiples of the straight line. Some roads wind, but in a real network at
# least a tenth are nearly straight, and those show the unit.
_STRAIGHTEST = 0.1
_FEET_FROM = 0.96 / METRES_IN["ft"]
_FEET_TO = 1.2 / METRES_IN["ft"]
_WINDING_FEET_TO = 2 / METRES_IN["ft"]
_LARGE_UNIT_BELOW = 0.01
_MILES_BELOW = 0.0008
_DEGREES_BELOW = 0.0001
_TOO_SHORT = 0.5
_TOO_SHORT_FOR_A_GRID = 0.9
_FAR_FROM_ORIGIN = 1e5  # beyond it, x and y are those of a map's grid and not of a drawing
_SKETCH = 10  # a map of fewer roads is often not drawn to scale


def check_length_unit(unit: object) -> str | None:
    if unit is None:
        return None
    if (name := check_text(unit, "length_unit")) not in METRES_IN:
        raise InputError(f"length_unit cannot be {name!r}.{suggest(name, METRES_IN)}")
    return name


def length_ratios(length: Floats, straight: Floats) -> Floats:
    """Each length as a multiple of its straight line. Connectors of no length say nothing."""
    telling = (straight > 0) & (length > 0)
    return length[telling] / straight[telling]


def refuse_other_unit(label: str, ratios: Floats, setting: str, suspects_feet: bool) -> None:
    """Refuse lengths with no stated unit that look like another unit than metres.

    `setting` is how a unit is stated, with {} in its place. With `suspects_feet`, roads that all
    wind are taken for feet too.
    """
    least, typical = _least_and_typical(ratios)
    if typical < _DEGREES_BELOW:
        raise InputError(
            f"{label}: {_typical(typical)}, so the lengths seem to be in degrees. Leave them out, "
            f"and they are measured. If they are right, add {setting.format('m')}."
        )
    if typical < _LARGE_UNIT_BELOW:
        unit, name = ("mi", "miles") if least < _MILES_BELOW else ("km", "kilometres")
    elif _FEET_FROM <= least <= (_WINDING_FEET_TO if suspects_feet else _FEET_TO):
        unit, name = "ft", "feet"
    else:
        return
    raise InputError(
        f"{label}: {_typical(typical)}, so the lengths seem to be in {name}. State their unit "
        f"(m, km, ft or mi), as in {setting.format(unit)}."
    )


def lies_on_a_grid(xy: Floats) -> bool:
    """Whether x and y seem to be those of a coordinate system, which need not be true metres."""
    return bool(np.median(np.abs(xy).max(axis=1)) > _FAR_FROM_ORIGIN)


def refuse_shortness(
    label: str, ratios: Floats, setting: str, on_unnamed_grid: bool = False
) -> None:
    shortest = _TOO_SHORT_FOR_A_GRID if on_unnamed_grid else _TOO_SHORT
    if (typical := _least_and_typical(ratios)[1]) < shortest and len(ratios) >= _SKETCH:
        raise InputError(
            f"{label}: {_typical(typical)}, and no road is that short. If x and y are in feet or "
            "in Web Mercator, name their coordinate system. If the lengths are right, add "
            f"{setting.format('m')}."
        )


def refuse_winding(label: str, ratios: Floats, setting: str) -> None:
    """For a real map. On a drawing, lengths may be any multiple of the straight line."""
    least, typical = _least_and_typical(ratios)
    if least > _WINDING_FEET_TO and len(ratios) >= _SKETCH:
        raise InputError(
            f"{label}: {_typical(typical)}, and no network winds that much. Give the lengths, and "
            f"any x and y, in metres. If the lengths are right, add {setting.format('m')}."
        )


def shortness_warnings(label: str, ratios: Floats) -> list[Finding]:
    """For lengths that are taken at the user's word."""
    if (typical := _least_and_typical(ratios)[1]) >= _TOO_SHORT:
        return []
    return [
        Finding(
            "lengths_too_short",
            "{label}: {typical}. Check the unit of the lengths and of the positions.",
            "Road lengths do not fit the map, so distances may be wrong.",
            typical=_typical(typical),
            private={"label": label},
        )
    ]


def _least_and_typical(ratios: Floats) -> tuple[float, float]:
    if not len(ratios):
        return 1.0, 1.0
    least, typical = np.quantile(ratios, [_STRAIGHTEST, 0.5], method="lower")
    return float(least), float(typical)


def _typical(ratio: float) -> str:
    return f"a typical length is {ratio:.3g} times the straight line between its nodes"
