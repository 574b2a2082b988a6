"""Records as Markdown, and the checks on them."""

import math

from benchmarks.bench import Bench
from benchmarks.process import CUT_OFF, FINISHED

NOTHING = "-"
_MET, _MISSED, _NOT_RUN = "met", "**missed**", "not run"
_MOST_OPEN_ROWS = 12


def table(header: list[str], rows: list[list]) -> str:
    """A long table is folded, behind a sentence that counts its verdicts."""
    lines = [header, ["---"] * len(header), *rows]
    text = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    if len(rows) <= _MOST_OPEN_ROWS:
        return text
    cells = [cell for row in rows for cell in row]
    counts = [f"{cells.count(it)} {it}" for it in (_MET, _MISSED, _NOT_RUN) if it in cells]
    sentence = f"Targets in this table: {', '.join(counts)}.\n\n" if counts else ""
    return f"{sentence}<details>\n<summary>All {len(rows)} rows</summary>\n\n{text}\n\n</details>"


def figure(number: float | None, unit: str = "") -> str:
    """Three significant digits, or all those before the point."""
    if number is None:
        return NOTHING
    places = 2 - math.floor(math.log10(abs(number))) if number else 0
    return f"{number:,.{min(max(places, 0), 4)}f} {unit}".strip()


def exactly(objective: float | None) -> str:
    return NOTHING if objective is None else f"{objective:,.2f}"


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    return "0%" if abs(share) < 5e-7 else figure(100 * share) + "%"


def seconds(record: dict, key: str = "seconds") -> str:
    """A time, or why there is none."""
    if key in record and (key != "seconds" or finished(record)):
        return figure(record[key], "s")
    if record["ended"] == CUT_OFF:
        return f"more than {figure(record['cap'], 's')}"
    return "not reached" if finished(record) else record["ended"]


def memory(record: dict) -> str:
    return figure(record.get("gigabytes"), "GB")


def finished(record: dict) -> bool:
    return record["ended"] == FINISHED


def within(record: dict, **limits: float) -> bool:
    """Whether the run finished with each of the named figures at or under its limit."""
    return finished(record) and all(
        record.get(key) is not None and record[key] <= limit for key, limit in limits.items()
    )


def verdict(is_met: bool, *records: dict) -> str:
    if any(record["ended"] == "not run" for record in records):
        return _NOT_RUN
    return _MET if is_met else _MISSED


def contradicts(bench: Bench, what: str, record: dict, optimum: float) -> bool:
    """Raise the alarm if a plan beats the published `optimum`, or a bound rules it out."""
    slack = max(0.01, 1e-7 * abs(optimum))  # published costs are rounded
    bounds = [record[key] for key in ("bound", "least_bound") if record.get(key) is not None]
    objective = record.get("objective")
    if (objective is not None and objective > optimum + slack) or any(
        bound < optimum - slack for bound in bounds
    ):
        bench.alarm(
            f"CONTRADICTION: {what} gave objective {objective} and bound "
            f"{min(bounds, default=None)}, but the published optimum is {optimum}."
        )
        return True
    return False


def disagree(bench: Bench, case: str, records: list[dict]) -> bool:
    """Raise the alarm if one solver's plan beats another's bound on the same problem."""
    objectives = [it["objective"] for it in records if it.get("objective") is not None]
    bounds = [it["bound"] for it in records if it.get("bound") is not None]
    if objectives and bounds and max(objectives) > min(bounds) + 1e-5 * abs(min(bounds)):
        bench.alarm(
            f"CONTRADICTION: on {case}, a plan of {max(objectives)} beats a bound of {min(bounds)}."
        )
        return True
    return False
