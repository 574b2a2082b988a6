"""Names as they are compared, and words for messages about them."""

import difflib
import heapq
import re
import unicodedata
from collections.abc import Iterable, Sequence

_MOST_LISTED = 8
_MOST_COMPARED = 2000
# Zero-width spaces and joiners, marks of writing direction, the soft hyphen, and NUL padding.
INVISIBLE = re.compile("[\0\u00ad\u180e\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
POSITION_MARK = "@"  # among the sites of a query, "@1.52 42.51" is the one at that position
# What mappers write until they know the name.
_PLACEHOLDER = re.compile(
    r"\W*+(fixme\b.*|fix me|todo|tbd|unknown|unnamed|no ?name|n/a|)\W*", re.IGNORECASE
)


def plain_text(text: str, invisible: str = "") -> str:
    """The one spelling of all texts that look alike: plain single spaces, composed accents."""
    words = INVISIBLE.sub(invisible, text).translate(_FULL_WIDTH).split()
    return unicodedata.normalize("NFC", " ".join(words))


def real_name(name: str | None) -> str | None:
    """None for a placeholder, such as FIXME."""
    return None if name is None or _PLACEHOLDER.fullmatch(name) else name


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names what `word` may have been meant to be."""
    names = sorted(set(known))
    if not names:
        return ""
    if len(names) > _MOST_COMPARED:  # comparing is slow, and a city has many ids
        letters = set(word.casefold())
        names = heapq.nsmallest(
            _MOST_COMPARED,
            names,
            key=lambda name: len(letters ^ set(name.casefold())) + abs(len(name) - len(word)),
        )
    likeness = {
        name: difflib.SequenceMatcher(None, word.casefold(), name.casefold()).ratio()
        for name in names
    }
    nearest = sorted(names, key=lambda name: -likeness[name])
    best = likeness[nearest[0]]
    if best >= 0.6 and (len(nearest) == 1 or likeness[nearest[1]] < best):
        return f" Did you mean {nearest[0]!r}?"
    if len(names) <= _MOST_LISTED:
        return f" Known: {', '.join(map(repr, names))}."
    return f" The nearest known: {', '.join(map(repr, nearest[:5]))}."


def first_few(names: Sequence[str], total: int | None = None, most: int = 5) -> str:
    """`a, b, c and 7 more`. `total` counts them all, where `names` holds only the first."""
    shown = names[:most]
    rest = (len(names) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def in_words(items: Sequence[str], conjunction: str = "and") -> str:
    """`a, b and c`."""
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(number: int, noun: str) -> str:
    """`1 trip`, `2,000 trips`."""
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def marked(name: str, synthetic: bool) -> str:
    """An instance's name, which says if its data is made up."""
    return f"{name} (synthetic)" if synthetic else name


def plural(noun: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"
