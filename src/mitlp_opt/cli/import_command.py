"""The `import` command."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from mitlp_opt.cli.import_arguments import INPUTS
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import printable, table
from mitlp_opt.core.errors import InputError
from mitlp_opt.sources.importing import importer
from mitlp_opt.sources.importing.importer import FOLDER, ImportedCity
from mitlp_opt.sources.importing.options import OPTION_NAMES


def import_city(session: Session) -> int:
    arguments = session.arguments
    files = session.given(("roads", *INPUTS))
    FOLDER.check(arguments.out, list(files.values()))
    city = importer.import_city(
        **files,
        **session.given((*OPTION_NAMES, "facility_tags", "crs", "threads")),
        columns=_column_mapping(arguments.columns or []),
        layers=dict(_pair(text, "--layer", "sites=parcels") for text in arguments.layer or []),
        progress=session.console.on_progress,
    )
    path = city.write(arguments.out)
    session.warn(city.warnings)
    session.answer(lambda: {"path": str(path), **city.to_dict()}, lambda: _text(city, path))
    return 0


def _pair(text: str, flag: str, example: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise InputError(f"{flag} takes words like {example}, not {text!r}.")
    return name.strip(), value.strip()


def _column_mapping(words: Sequence[str]) -> dict[str, dict[str, str]]:
    """A word that names no input goes on with the one before."""
    mapping: dict[str, dict[str, str]] = {}
    name, example = "", 'trips:from_lon="Start X"'
    for word in words:
        target, header = _pair(word, "--columns", example)
        named, _, column = target.rpartition(":")
        if not (name := named or name):
            raise InputError(f"--columns must first name an input, as in {example}.")
        if mapping.setdefault(name, {}).setdefault(column, header) != header:
            raise InputError(f"--columns gives two headers for {name}:{column}.")
    return mapping


def _text(city: ImportedCity, path: Path) -> str:
    rows = [
        [name.replace("_", " ").replace("gps", "GPS"), f"{count:,}"]
        for name, count in city.counts.items()
    ]
    if city.share_matched is not None:
        rows.append(["share of moving points matched", f"{city.share_matched:.1%}"])
    title = printable(city.header["name"])
    wrote = f"Wrote {path}. Next: mitlp-opt check {shlex.quote(str(path))}"
    parts = [table([title, ""], rows, {title}), "\n".join(map(printable, city.notes))]
    return "\n\n".join(filter(None, [*parts, printable(wrote)]))
