"""The report's first screen: what the plan gains, who is left out, and how sure that is."""

from xml.etree.ElementTree import Element

from mitlp_opt.core.figures import number, plain_number, quantity, share
from mitlp_opt.core.names import counted
from mitlp_opt.results import words
from mitlp_opt.results.headline import travel_in_unit
from mitlp_opt.results.markup import tag
from mitlp_opt.results.notices import unchecked_sites
from mitlp_opt.results.occupancy import WITHHELD, TurnedAway, turned_away
from mitlp_opt.results.scene import Scene, Summary
from mitlp_opt.results.verdict import change, lead, reasons, verdict

# The chart of those turned away, in its own units.
_HOUR_WIDTH, _BAR_HEIGHT, _TEXT_HEIGHT, _SIDE = 18, 40, 14, 16


def header(summary: Summary, scene: Scene) -> Element:
    warnings, gain = summary["warnings"], lead(summary)
    kind, standing, explanation = verdict(summary)
    title = tag(
        "h1",
        tag("bdi", summary["instance"]),
        tag("span", "synthetic data", class_="badge") if summary["synthetic"] else None,
        tag("a", counted(len(warnings), "warning"), class_="badge", href="#warnings")
        if warnings
        else None,
        tag("span", "holds personal data", class_="badge")
        if summary["personal"] and not summary["synthetic"]
        else None,
    )
    findings = tag(
        "div",
        title,
        tag("p", gain, id="lead") if gain else None,
        tag("p", words.subtitle(summary), class_="subtitle"),
        tag("dl", *_figures(summary, scene), class_="figures"),
        *(tag("p", text, class_="caution") for text in _cautions(summary, scene)),
    )
    proof = tag("div", tag("h2", standing), tag("p", explanation), id="verdict", class_=kind)
    return tag("header", findings, tag("div", proof, _turned_away(summary)))


def _figure(label: str, figure: str, detail: str | None = None, **attributes: str) -> Element:
    more = tag("small", detail) if detail else None
    return tag("div", tag("dt", label), tag("dd", figure, more), **attributes)


def _figures(summary: Summary, scene: Scene) -> list[Element]:
    left, has_plan = sum(summary["unserved"].values()), summary["objective"] is not None
    label = f"Not served{words.a_day(summary)}" + ", even at best" * summary["has_bays"]
    label = label if has_plan else "Left out by the closest plan found"
    figure = quantity(left) if left else "nobody"
    unserved = _figure(label, figure, reasons(summary), id="unserved")
    if not has_plan:
        return [unserved] if left else []
    return [*_achievements(summary), unserved, *_lesser_figures(summary, scene)]


def _achievements(summary: Summary) -> list[Element]:
    """The goal's own figure, and with bays the best case beside first come, first served."""
    label, before, after = change(summary)
    if before:
        both = f"{before} \N{RIGHTWARDS ARROW} {after}"
        figures = [_figure(label, both, "today, and with the plan", id="change")]
    else:
        unit = "points" if summary["goal"] == "paper" else None
        figures = [_figure(label, after, unit, id="change")]
    if summary["goal"] == "paper" and summary["bound"] is not None:
        figures.append(_figure("Upper bound", number(summary["bound"])))
    if summary["first_come"] is None:
        return figures
    cases = {
        "Served at best": (summary["served"], summary["customers"]),
        "First come, first served": (summary["first_come"], summary["first_come_customers"]),
    }
    if summary["goal"] == "coverage" and summary["decay"] == "none":
        del cases["Served at best"]  # that is the goal's own figure
    for label, (served, everyone) in cases.items():
        part = f"{share(served, everyone)} of {quantity(everyone)}"
        figures.append(_figure(label, quantity(served), part + words.a_day(summary)))
    return figures


def _lesser_figures(summary: Summary, scene: Scene) -> list[Element]:
    goal, figures = summary["goal"], []
    if summary["mean_travel"] is not None and not summary["has_bays"]:
        key, label = ("worst_travel", "Worst") if goal == "median" else ("mean_travel", "Mean")
        label += " detour" if scene.has_trips else " travel"
        figures.append(_figure(label, travel_in_unit(summary, summary[key])))
    capacities = [site["capacity"] for site in summary["sites"] + summary["existing"]]
    if None not in capacities and sum(capacities):
        figures.append(_figure("Capacity used", share(summary["served"], sum(capacities))))
    if summary["added_bays"]:
        figures.append(_figure("Bays to build", f"{summary['added_bays']:,}"))
    if summary["cost"] is not None:
        spent, budget = map(plain_number, (summary["cost"], summary["budget"]))
        figures.append(_figure("Budget spent", f"{spent} of {budget}"))
    return figures


def _cautions(summary: Summary, scene: Scene) -> list[str]:
    """What a reader must know before acting on the list of sites."""
    cautions = []
    if idle := [str(rank) for rank, it in enumerate(summary["sites"], 1) if not it["served"]]:
        which = (
            f"Site {idle[0]} serves"
            if len(idle) == 1
            else f"{len(idle):,} of the chosen sites serve"
        )
        cautions.append(f"{which} nobody.")
    if summary["sites"] and unchecked_sites(scene.data):
        cautions.append("The sites are road positions which nobody has checked.")
    return cautions


def _turned_away(summary: Summary) -> Element | None:
    if summary["first_come"] is None:
        return None
    total, least = sum(row["count"] for row in summary["turned_away"]), summary["least_people"]
    people = f"{quantity(total)}{words.a_day(summary)}" if total else "nobody"
    found, note = turned_away(summary), None
    if found is None and total:
        note = "They are too few to show by hour."
    elif found and (found.people == WITHHELD).any():
        note = f"Grey: fewer than {least} people, or none."
    return tag(
        "div",
        tag("h2", f"Turned away, first come, first served: {people}"),
        _bars(found) if found else None,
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
