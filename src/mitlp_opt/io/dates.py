"""Calendar dates in whatever order a column writes them."""

import datetime as dt
import re
from collections.abc import Sequence

_ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_EPOCH = dt.date(1970, 1, 1)


def days_by_order(texts: Sequence[str], order: str | None) -> dict[str, list[int | None]]:
    """For each order that may be meant, the days since 1970, or None where a text is no date.

    The texts are in lower case. A month's name or a leading four-digit year settles its own order.
    """
    numeric = [text for text in texts if re.fullmatch(r"\d\d?([-/.])\d\d?\1\d+", text)]
    if order:
        orders = [order]
    elif all("." in text for text in numeric):  # nobody puts the month first with dots
        orders = ["dmy"]
    else:
        orders = list(_ORDERS)
    return {order: [_days(text, order) for text in texts] for order in orders}


def spelled(days: int) -> str:
    """`3 April 2011`."""
    date = _EPOCH + dt.timedelta(days)
    return f"{date.day} {date:%B %Y}"


def _days(text: str, order: str) -> int | None:
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _WEEKDAY.sub("", text))
    words = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text))
    if len(words) != 3:
        return None
    named = [place for place, word in enumerate(words) if word[:3] in _MONTHS]
    if named:
        order = "mdy" if named[0] == 0 else "dmy"
        words[named[0]] = str(_MONTHS.index(words[named[0]][:3]) + 1)
    if len(words[0]) == 4:
        order = "ymd"
    year, month, day = (words[order.index(part)] for part in "ymd")
    try:
        date = dt.datetime.strptime(
            f"{year} {month} {day}", "%Y %m %d" if len(year) == 4 else "%y %m %d"
        )
    except ValueError:
        return None
    return (date.date() - _EPOCH).days
