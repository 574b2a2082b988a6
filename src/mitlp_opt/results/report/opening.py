"""The report's first screen: what the plan gains, who is left out, and how sure that is."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mitlp_opt.core.figures import a_day, quantity
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.results import words
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.figures import plan_figures
from mitlp_opt.results.markup import tag
from mitlp_opt.results.notices import unchecked_sites
from mitlp_opt.results.occupancy import WITHHELD, TurnedAway, turned_away
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.verdict import caution, lead, verdict

# The chart of those turned away, in its own units.
_HOUR_WIDTH, _BAR_HEIGHT, _TEXT_HEIGHT, _SIDE = 18, 40, 14, 16


def header(summary: Summary, scene: Scene) -> Element:
    warnings, gain = summary.warnings, lead(summary)
    kind, standing, explanation = verdict(summary)
    title = tag(
        "h1",
        tag("bdi", summary.instance),
        tag("span", "synthetic data", class_="badge") if summary.synthetic else None,
        tag("a", counted(len(warnings), "warning"), class_="badge", href="#warnings")
        if warnings
        else None,
        tag("span", "holds personal data", class_="badge")
        if summary.personal and not summary.synthetic
        else None,
    )
    findings = tag(
        "div",
        tag("p", alarm, id="cut-short") if (alarm := caution(summary)) else None,
        title,
        tag("p", gain, id="lead") if gain else None,
        tag("p", words.subtitle(summary), class_="subtitle"),
        tag("dl", *_figures(summary), class_="figures"),
        *(tag("p", text, class_="caution") for text in _cautions(summary, scene)),
    )
    proof = tag("div", tag("h2", standing), tag("p", explanation), id="verdict", class_=kind)
    return tag("header", findings, tag("div", proof, _turned_away(summary)))


def _figures(summary: Summary) -> Iterator[Element]:
    for place, figure in enumerate(it for it in plan_figures(summary) if it.label):
        text, detail = figure.text, figure.unit
        if figure.text_before:
            text = f"{figure.text_before} \N{RIGHTWARDS ARROW} {text}"
            detail = ", ".join(filter(None, ("today \N{RIGHTWARDS ARROW} plan", detail)))
        is_unserved = str(figure.label).startswith(summary.unserved_label)
        name = "unserved" if is_unserved else "change" * (not place)
        yield tag(
            "div",
            tag("dt", f"{figure.label}{figure.case}"),
            tag("dd", text, tag("small", detail) if detail else None),
            **({"id": name} if name else {}),
        )


def _cautions(summary: Summary, scene: Scene) -> list[str]:
    """What a reader must know before acting on the list of sites."""
    cautions = []
    idle = [
        f"{rank} ({words.site_name(it, 40)})"
        for rank, it in enumerate(summary.sites, 1)
        if not it["served"]
    ]
    if idle:
        many = len(idle) > 1
        cautions.append(f"Site{'s' * many} {first_few(idle)} serve{'s' * (not many)} nobody.")
    if summary.sites and unchecked_sites(scene.data):
        cautions.append("The sites are road positions which nobody has checked.")
    return cautions


def _turned_away(summary: Summary) -> Element | None:
    if summary.first_come is None:
        return None
    total, least = sum(row["count"] for row in summary.turned_away), summary.least_people
    people = f"{quantity(total)}{a_day(summary.days)}" if total else "nobody"
    found, note = turned_away(summary), None
    if found is None and total:
        note = "They are too few to show by hour."
    elif found and (found.people == WITHHELD).any():
        note = f"Grey: fewer than {least} people, or none."
    return tag(
        "div",
        tag("h2", f"Turned away, first come, first served: {people}"),
        _bars(found) if found else None,
        tag("p", class_="note", id="hour-reading", aria_live="polite") if found else None,
        tag("p", note, class_="note") if note else None,
        id="turned-away",
    )


def _bars(found: TurnedAway) -> Element:
    width, floor = found.hours * _HOUR_WIDTH, _TEXT_HEIGHT + _BAR_HEIGHT
    busiest, parts, readings = int(found.people.argmax()), [], []
    for period, count in enumerate(found.people.tolist()):
        hour, left = period * found.hours, _SIDE + period * width
        span = f"{hour:02}:00\N{EN DASH}{hour + found.hours:02}:00"
        height = 3 if count == WITHHELD else round(_BAR_HEIGHT * count / found.people[busiest], 1)
        box = {"x": left + 1, "y": floor - height, "width": width - 2, "height": height}
        if count == WITHHELD:
            parts.append(tag("rect", class_="withheld", **box))
        elif count:
            readings.append(f"{span}: {quantity(count)}")
            parts.append(tag("rect", tag("title", readings[-1]), class_="away", **box))
            if period == busiest or found.hours > 1:
                parts.append(tag("text", quantity(count), x=left + width / 2, y=box["y"] - 3))
    for hour in range(0, 25, 6):
        parts.append(tag("text", f"{hour:02}:00", x=_SIDE + hour * _HOUR_WIDTH, y=floor + 13))
    parts.append(tag("path", d=f"M{_SIDE} {floor}h{24 * _HOUR_WIDTH}", class_="grid"))
    size = f"0 0 {24 * _HOUR_WIDTH + 2 * _SIDE} {floor + _TEXT_HEIGHT + 2}"
    return tag("svg", *parts, viewBox=size, role="img", aria_label="; ".join(readings))
