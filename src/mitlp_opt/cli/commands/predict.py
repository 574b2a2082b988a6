"""`predict`: where the next facilities are likeliest to open."""

from __future__ import annotations

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import labelled, paragraph, printable, table
from mitlp_opt.core.defaults import TIME_LIMIT
from mitlp_opt.research.learning.defaults import COVERAGE_GAP, HIT_RADIUS, K


def add_command(commands: Commands) -> None:
    purpose = "say where the next facilities are likeliest to open"
    parser = flags.add_command(commands, "predict", run, purpose)
    flags.add_instance(parser, "a city with facilities")
    add = parser.add_argument
    add("-k", "--k", type=int, metavar="N", help=f"sites (default: the query's, or {K})")
    add("--category", metavar="NAME", help="the kind of facility (default: the query's)")
    near = f"a facility this near counts as predicted (default: {HIT_RADIUS:g})"
    add("--radius", type=float, metavar="METRES", help=near)
    limit = f"seconds for choosing the sites (default: {TIME_LIMIT:g}; inf for none)"
    add("--time-limit", type=float, metavar="S", help=limit)
    gap = f"the proved gap to stop at (default: {COVERAGE_GAP:g})"
    add("--gap", type=float, metavar="G", help=gap)
    add("--seed", type=int, metavar="N", help="(default: 0)")
    flags.add_output(
        parser, "also write a map (.png), the sites (.csv, .geojson) or everything (.json)"
    )
    add("--personal", action="store_true", help="let the map show where single customers go")
    parser.set_defaults(writes_plan=True)


def run(session: Session) -> int:
    instance = session.load_for(mo.Forecast.EXTENSIONS)
    options = session.options() | session.given(["radius"])
    answer = mo.predict(instance, stop=session.interrupts.keep_plan(), **options)
    session.deliver(answer, lambda: _text(answer))
    return 0


def _text(answer: mo.Forecast) -> str:
    from mitlp_opt.research.intensity.predict import EFFECTS_MEANING

    sites = answer.rows("sites")
    places = {"lon": 6, "lat": 6} if "lon" in sites[0] else {"x": 1, "y": 1}
    labels = [name for name in ("id", "name", "street") if name in sites[0]]
    rows = [
        [
            str(rank),
            *(str(site[name] or "") for name in labels),
            *(f"{site[axis]:.{digits}f}" for axis, digits in places.items()),
            "-" if site["chance"] is None else f"{site['chance']:.2%}",
        ]
        for rank, site in enumerate(sites, 1)
    ]
    parts = [
        f"{labelled(answer.instance, answer.synthetic)}: {printable(answer.category)}",
        paragraph(answer.headline),
        table(["#", *labels, *places, "chance"], rows, labels),
        paragraph(EFFECTS_MEANING),
        "\n".join(paragraph(effect["words"], "-", 2) for effect in answer.rows("effects")),
    ]
    return "\n\n".join(parts)
