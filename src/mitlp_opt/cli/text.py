"""Plain text for a terminal: tables, figures, and users' words made harmless."""

import textwrap
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from mitlp_opt.core.figures import MISSING
from mitlp_opt.core.names import counted, marked

_WIDTH = 100


def printable(text: str) -> str:
    """Escapes control characters, through which an id could drive the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: Collection[str]) -> str:
    """Aligned columns: those named in `left` to the left, and the others to the right."""
    lines = [list(header), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

    def padded(name: str, cell: str, width: int) -> str:
        spaces = " " * (width - _width(cell))
        return cell + spaces if name in left else spaces + cell

    return "\n".join("  ".join(map(padded, header, line, widths)).rstrip() for line in lines)


def and_more(rest: int, noun: str = "") -> str:
    """The line under a table that is cut short."""
    what = counted(rest, f"more {noun}") if noun else f"{rest:,} more"
    return f"\nand {what}; --json gives them all" if rest > 0 else ""


def column_table(columns: Mapping[str, Sequence[str]], left: Collection[str]) -> str:
    return table(list(columns), list(zip(*columns.values(), strict=True)), left)


def paragraph(text: str, label: str = "", indent: int = 0) -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=label.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def fixed(value: float | None, places: int = 6) -> str:
    return MISSING if value is None else f"{round(value, places) + 0.0:,.{places}f}"


def labelled(name: str, synthetic: bool) -> str:
    return marked(printable(name), synthetic)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in spacing)
