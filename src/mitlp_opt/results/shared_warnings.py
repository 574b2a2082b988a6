"""Warnings and reasons as they appear in what is passed round.

A warning is written for whoever ran the program: it names files, rows, customers and options.
Saved instances hold warnings as plain text, so they are recognised here by their wording. One that
is not recognised, and might name somebody, is never shown.
"""

import re
from collections.abc import Iterable, Sequence

from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted

_COUNT = r"(\d[\d,]{,24} [a-z-]+(?: point)?s?)"
_WORDS = r"[\w ,.-]"  # the program's own: a list of names starts with a colon or a bracket
# Only counts and the program's own words may be captured. An empty wording drops a warning that
# tells a reader nothing.
_REWORDINGS = tuple(
    (re.compile(pattern), wording)
    for pattern, wording in (
        (rf"left out {_COUNT} ({_WORDS}+?)(?::|\.$| \()", r"The data leaves out \1 \2."),
        (rf"{_COUNT} without a trip cannot", r"\1 cannot be served, for lack of a trip."),
        (
            rf"ignored {_COUNT} of people with no trip",
            r"The data leaves out \1 of people with no trip.",
        ),
        (
            rf"ignored {_COUNT} with the same customer",
            r"The data leaves out \1 in which someone is their own friend.",
        ),
        (rf"{_COUNT} with no position within", r"\1 cannot be served, for lack of a road nearby."),
        (rf"has no travel for {_COUNT}:", r"The data gives no travel for \1."),
        (rf"has no row for {_COUNT}:", r"The data gives no values for \1."),
        (
            rf"spread {_COUNT} with no time of departure evenly over ([\d:-]+)",
            r"Times of day are assumed for \1, spread evenly over \2.",
        ),
        (rf"rounded {_COUNT} to whole people", r"\1 were rounded to whole people."),
        (
            rf"moved {_COUNT} to a street",
            r"\1 had to be moved to a street, off a motorway, a bridge or a tunnel.",
        ),
        (
            r"only (\d{1,3}%) of the moving points were matched",
            r"Only \1 of the GPS points fit the roads, so trips may be missing.",
        ),
        (
            r"the times name no zone|the times do not say that they are UTC",
            "The data does not name its time zone, so times of day may be shifted.",
        ),
        (r"the times are in UTC\. ", "Times of day are in UTC, which may not be the local time."),
        (r"has no date, so no dates", "Some rows have no date, so all count as one day's."),
        (r"x and y are taken as metres", "Positions are taken as metres on a flat plane."),
        (
            r"times the straight line between",
            "Road lengths do not fit the map, so distances may be wrong.",
        ),
        (
            r"no facility is near the roads|are no rivals|nothing is tagged|No facility or check",
            "No existing facility of this kind was found here, so rivals may be missing.",
        ),
        (r"has no rows, so every node", "No sites were listed, so every junction is a candidate."),
        (
            r" are two (customer|site)s, since case",
            r"Two \1s have nearly the same name. They are counted apart, but may be one.",
        ),
        (r"read column .{,200} as ", ""),
        (r"has no column category, so", "The check-ins name no kind of place, so show no tastes."),
        (rf"gave the category '\w+' to {_COUNT} with none", r"No kind of place is given for \1."),
        (r" has no rows\.$", "A table of the data is empty."),
        (r"no facility has the brand", "A brand that was given a weight has no facility here."),
        (r"column .{,200} is ignored", "A column of the data was not used."),
        (
            r"`cost` counts only against",
            "The costs of the sites play no part, as no budget was set.",
        ),
        (
            r"^Stopped on request: this",
            "The search was stopped early. This is the best plan that it had found.",
        ),
        (
            r"^The solver \S+ failed",
            "The search broke off early. This is the best that it had found.",
        ),
        (r"^The gap is left open", "This problem is too large to prove which plan is best."),
        (
            r"^The bound is not proved tight",
            "The plan may be closer to the best possible than was proved.",
        ),
        (r"^`[\w-]+` was stopped before", "The search was stopped before its end."),
        (
            r"^Many sites nearly tie",
            "Many candidates are nearly as good as those chosen, so other plans may come close.",
        ),
        (r"^(\d[\d,]{,24} sites? [a-z ]*can serve at most [^`]*? sites best\.)", r"\1"),
        (r"^(\d[\d,]{,24} new sites?) serves? nobody", r"\1 would serve nobody."),
        (r"^No `category` is named", "Sites are taken to have no limit but their own."),
        (
            r"^`before` is the best seating",
            "The existing facilities may be able to serve more, so the gain may be smaller.",
        ),
        (r"^`before` is not known", "What the existing facilities can serve alone is not known."),
        (r"^The facilities' bays", "The existing facilities are taken to have room at all times."),
        (
            r"(\d[\d,]{,24}) rows? over [\d.]+ m from any road cannot serve",
            r"Existing facilities that are left out, being far from any road: \1.",
        ),
        (r"^`days` and `demand_seed` change", ""),
        (r"have no effect on a value instance", ""),
    )
)
_NAMING = re.compile(r""":\s|["(]|(?<!\w)'|such as|\brows? \d|\bcustomer \S""")
_ENDED_EARLY = re.compile(r"(The time limit came|Stopped on request): th(is|e) [a-z ,]+\.")
_CODE = re.compile(r"`|--\w|\w_\w")
_CONSTRAINTS = {
    "serve_all": "serving everyone",
    "min_spacing": "the least spacing",
    "budget": "the budget",
    "target": "the target",
}


def lay_warnings(warnings: Iterable[str]) -> list[str]:
    """For someone who has never seen the program. They name nobody, and no option."""
    lines, unsaid = [], 0
    for warning in warnings:
        line = warning.shared if isinstance(warning, Finding) else _reworded(warning)
        if line is None and not (_NAMING.search(warning) or _CODE.search(warning)):
            line = warning
        if line is None:
            unsaid += 1
        elif line:
            lines.append(line)
    if unsaid:
        lines.append(
            f"Whoever made this plan was also given {counted(unsaid, 'technical warning')}. "
            "Ask them whether it matters here."
        )
    return list(dict.fromkeys(lines))


def impersonal_warning(warning: str) -> str | None:
    """For a programmer: as it is, unless it might name somebody. None if it cannot be shown."""
    if _ENDED_EARLY.fullmatch(warning):
        return warning
    return (_reworded(warning) or None) if _NAMING.search(warning) else warning


def impersonal_warnings(warnings: Sequence[str]) -> list[str]:
    """An instance's warnings, for files that hold no customers and so get passed round."""
    shown = [*filter(None, map(impersonal_warning, warnings))]
    if shown == list(warnings):
        return shown
    return [*shown, "`check` gives the instance's warnings in full, with the rows and names."]


def lay_reason(reason: str) -> str:
    """Why there is no plan. Only the need to serve everyone can give a reason that names people."""
    if isinstance(reason, Finding):
        return reason.shared
    if "serve_all" in reason and re.search("""['"]""", reason):
        if "no site can serve" in reason:
            return "serving everyone is not possible: no site can serve some of the customers"
        if "these sites cannot serve" in reason:
            return (
                "serving everyone is not possible: these sites cannot serve some of the customers"
            )
        return "serving everyone is not possible: the sites have no room for some of the customers"
    reason = re.sub(r"; `exact` can$|\. With max_k.*", "", reason).replace("`", "")
    names, found, details = reason.partition(" cannot hold")
    if not found:
        return reason
    asked = [_CONSTRAINTS.get(name, name.replace("_", " ")) for name in names.split(" and ")]
    details = re.sub(r"\bk = (\d+)", r"\1 open", details).replace(
        " k is ", " the number of sites is "
    )
    return f"{' and '.join(asked)} cannot be achieved{details}"


def _reworded(warning: str) -> str | None:
    # The earliest match counts, since a later one could lie among the names that end a warning.
    found = [(it, wording) for pattern, wording in _REWORDINGS if (it := pattern.search(warning))]
    if not found:
        return None
    match, wording = min(found, key=lambda pair: pair[0].start())
    return match.expand(wording)
