"""Numbers as people read them. Each kind is rounded in one way, wherever it is shown."""

from collections.abc import Callable
from decimal import ROUND_CEILING, Context, Decimal
from typing import NamedTuple

MISSING = "-"
_SINGULAR = {"people": "person", "points of score": "point of score"}
_SINGULAR |= {f"{noun}s": noun for noun in ("site", "minute", "metre", "customer")}
_TIMES = ("twice", "three times", "four times", "five times", "six times")


def number(value: float) -> str:
    """For a score."""
    if 0 < abs(value) < 0.1 or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value + 0.0:,.2f}"


def plain_number(value: float) -> str:
    """For a figure that the user gave."""
    return f"{value:,.12g}"


def quantity(value: float) -> str:
    """For people or travel: three digits or the whole number, and no trailing zeros."""
    return f"{value + 0.0:,.0f}" if abs(value) >= 99.95 else f"{value + 0.0:.3g}"


def six_digits(value: float) -> str:
    """For an objective beside its bound, so that a small gap shows."""
    return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value + 0.0:,.6g}"


def six_places(value: float | None) -> str:
    """The same for an objective that has no unit."""
    if value is None:
        return MISSING
    if 0 < abs(value) < 1e-4 or abs(value) >= 1e15:
        return f"{value:.6g}"
    return f"{value + 0.0:,.{6 if abs(value) < 1e4 else 3}f}"


def at_most(value: float, digits: int = 3) -> str:
    """Rounded up, so that a claim made with it stays true."""
    return f"{Context(digits, ROUND_CEILING).create_decimal(f'{value:.12g}').normalize():,f}"


def percent(gap: float | None) -> str:
    """A gap is a limit, so it is rounded up, and one that is not zero never reads as zero."""
    if gap is None:
        return MISSING
    if gap < 1e-6:
        return "<0.0001%" if gap > 1e-12 else "0%"
    if gap >= 1:
        return f"{at_most(100 * gap)}%"
    step = Decimal("0.01" if gap >= 1e-3 else "0.0001")
    return f"{Decimal(f'{100 * gap:.10g}').quantize(step, ROUND_CEILING).normalize():f}%"


def share(part: float, whole: float) -> str:
    """Rounded down, so that 100% means everyone."""
    tenths = 1000 if part >= whole > 0 else min(999, int(1000 * part / (whole or 1) + 1e-9))
    return "under 0.1%" if part and not tenths else f"{tenths / 10:g}%"


def as_much(ratio: float) -> str:
    """A limit of 1.05 is "5% more", and one of 4 is "four times as much"."""
    if ratio < 2:
        return f"{at_most(100 * (ratio - 1), 2)}% more"
    times = at_most(ratio, 2)
    words = {str(factor): word for factor, word in enumerate(_TIMES, 2)}
    return f"{words.get(times, f'{times} times')} as much"


def a_day(days: int) -> str:
    """To follow a figure that is an average over so many days."""
    return " a day" if days > 1 else ""


def with_unit(figure: str, unit: str | None, days: int = 1) -> str:
    """Such as "1 minute" or "from 40 to 44 people a day". The unit may be unknown."""
    if unit is None:
        return figure
    is_one = figure.split()[-1].lstrip("+-") == "1"
    return f"{figure} {_SINGULAR.get(unit, unit) if is_one else unit}{a_day(days)}"


def people_gained(change: float, days: int) -> str:
    """Such as "gains 7 people a day"."""
    people = with_unit(quantity(abs(change := round(change, 9))), "people", days)
    return f"{'loses' if change < 0 else 'gains'} {people}"


class Figure(NamedTuple):
    """A figure of a plan. It is made once, and the terminal and the report only lay it out."""

    key: str | None  # its name in the terminal; None if it is not listed there
    label: str | None  # its heading in the report; None if it is not shown there
    value: float | str
    unit: str = ""  # all that follows the value, such as "of 150 (81.3%) a day"
    rounding: Callable[[float], str] = quantity
    before: float | None = None  # the same figure today
    case: str = ""  # when it holds, such as ", at best"

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else self.rounding(self.value)

    @property
    def text_before(self) -> str | None:
        return None if self.before is None else self.rounding(self.before)


def out_of(people: float, everyone: float, days: int) -> str:
    """To follow a number of people."""
    return f"of {quantity(everyone)} ({share(people, everyone)}){a_day(days)}"
