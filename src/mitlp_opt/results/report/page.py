"""The report as one HTML file: its sections in order, its styles and its script."""

import base64
import hashlib
import json
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.layers import make_layers
from mitlp_opt.results.markup import html_text, tag
from mitlp_opt.results.report import charts, opening, sections
from mitlp_opt.results.report.payload import make_payload
from mitlp_opt.results.report.profiles import make_profiles
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.words import subtitle, title

_STYLES = ("page.css", "map.css", "media.css")
# They are joined into one module, in which each may use those before it.
_SCRIPTS = (
    *("data.js", "dom.js", "view.js", "lines.js", "marks.js", "labels.js", "people.js"),
    *("legend.js", "gestures.js", "map.js", "chart.js", "table.js", "named.js", "selection.js"),
    "main.js",
)


def write_page(path: Path, summary: Summary, scene: Scene) -> None:
    text = f"<!doctype html>\n{html_text(_page(summary, scene))}\n"
    with atomic_path(path) as draft:
        draft.write_bytes(text.encode(errors="replace"))


def _page(summary: Summary, scene: Scene) -> Element:
    has_map = scene.data.sites.xy is not None
    layers = make_layers(summary, scene) if has_map else None
    profiles = make_profiles(summary, scene)
    payload = json.dumps(make_payload(summary, scene, profiles, layers), separators=(",", ":"))
    style, script = _joined(_STYLES), _joined(_SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title(summary)}: {subtitle(summary)}"),
        tag("link", rel="icon", href="data:,"),  # or a browser asks the server for one
        tag("style", style),
    )
    plan = tag(
        "div",
        sections.map_figure(summary, scene, layers) if layers else None,
        sections.site_table(summary, scene, profiles) if profiles else None,
        class_="plan",
    )
    tables = charts.spread(summary, scene), charts.market_shares(summary), charts.groups(summary)
    beside = tag("div", *tables, charts.shortages(summary, profiles), class_="beside")
    content = tag(
        "main",
        plan if len(plan) else None,
        beside if len(beside) else None,
        sections.named_customers(summary, scene),
        sections.occupancy(summary, scene) if profiles and profiles[0].day else None,
        sections.customers(),
        sections.score(summary, scene) if profiles and summary.unit is None else None,
        sections.terms(summary, scene),
        sections.warnings(summary),
        sections.settings(summary, scene),
    )
    body = tag(
        "body",
        opening.header(summary, scene),
        content,
        sections.footer(summary),
        # Without a "<", no id can close the element or open a comment in it.
        tag("script", payload.replace("<", r"\u003c"), type="application/json", id="data"),
        tag("script", script, type="module"),
    )
    return tag("html", head, body, lang="en")


def _joined(names: tuple[str, ...]) -> str:
    assets = files("mitlp_opt.results.report") / "assets"
    return "\n".join((assets / name).read_text("utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
