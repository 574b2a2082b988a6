"""`generate`: write a synthetic city."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.commands.prepare import prepare_written
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import (
    printable,
    table,
)

if TYPE_CHECKING:
    from mitlp_opt.sources.generator.presets import Preset


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "generate", run, "write a synthetic city")
    parser.add_argument("preset", nargs="?", default="small", help="(default: small)")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--out", type=Path, metavar="FOLDER", help="where to write the city")
    goal.add_argument("--list", action="store_true", help="list the presets")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    flags.add_json(parser)
    sizes = parser.add_argument_group("changes to the preset")
    sizes.add_argument("-k", type=int, metavar="N", help="the query's default k")
    sizes.add_argument("--category", metavar="C", help="the query's default category")
    for name in ("nodes", "roads", "customers", "friendships", "checkins", "sites", "capacity"):
        sizes.add_argument(f"--{name}", type=int, metavar="N")
    sizes.add_argument("--rivals", type=int, metavar="N", help="in each category")
    sizes.add_argument("--trip-length", type=float, metavar="METRES", help="the median")
    sizes.add_argument("--spacing", type=float, metavar="METRES", help="between nodes")
    sizes.add_argument("--one-way", type=float, metavar="SHARE", help="of side streets")
    sizes.add_argument("--layout", metavar="NAME", help="districts or round")


def run(session: Session) -> int:
    from mitlp_opt.sources.generator.city import check_folder
    from mitlp_opt.sources.generator.presets import PRESETS, Preset

    arguments = session.arguments
    if arguments.list:
        presets = [{"name": name, **asdict(preset)} for name, preset in PRESETS.items()]
        session.answer(lambda: {"presets": presets}, lambda: _sizes_text(PRESETS))
        return 0
    check_folder(arguments.out)
    changes = session.given(field.name for field in fields(Preset))
    progress = session.console.on_progress
    city = mo.generate(arguments.preset, seed=arguments.seed, progress=progress, **changes)
    path, preset = city.write(arguments.out), city.preset
    del city  # its tables are large, and are now read back
    prepare_written(session, path)
    facts = {"path": str(path), "synthetic": True, "preset": arguments.preset}
    session.answer(
        lambda: {**facts, "seed": arguments.seed, **asdict(preset)},
        lambda: f"{_sizes_text({arguments.preset: preset})}\n\nWrote {printable(str(path))}",
    )
    return 0


def _sizes_text(presets: Mapping[str, Preset]) -> str:
    counts = ["nodes", "roads", "customers", "friendships", "checkins"]
    rows = [
        [
            name,
            *(f"{getattr(preset, count):,}" for count in counts),
            f"{preset.sites or preset.nodes:,}",
            f"{preset.capacity:,}" if preset.capacity else f"as {preset.category}",
            f"{preset.k:,}",
        ]
        for name, preset in presets.items()
    ]
    return table(["synthetic city", *counts, "sites", "capacity", "k"], rows, {"synthetic city"})
