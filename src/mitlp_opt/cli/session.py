"""What the commands share: loading, options, and the way answers leave."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mitlp_opt as mo
from mitlp_opt.cli.console import Console, Interrupts
from mitlp_opt.cli.plan_text import result_text
from mitlp_opt.core.checks import one_of
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.areas import AREA_KEYS, named_files
from mitlp_opt.instance.query import KEYS
from mitlp_opt.problem.switches import CHOICES
from mitlp_opt.tables.write import checked_extension, json_text

if TYPE_CHECKING:
    from mitlp_opt.results.tabulated import Answer

_RUN = ("time_limit", "gap", "seed", "threads", "solver")
_MATRIX = ("sites_in", "travel_columns", "travel_unit", "no_route", "crs")
_POINTS = ("circuity", "speed", "cell")
_MATRIX_TABLES = ("counts", "candidates", "facilities")
_OTHER_TABLES = ("sites_file", "facilities_file")
_PLAN_TABLES = (
    "sites",
    "assignments",
    "existing",
    "closed",
    "unserved",
    "turned_away",
    "groups",
    "won",
)


@dataclass(frozen=True)
class Session:
    arguments: Namespace
    console: Console
    interrupts: Interrupts

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        values = {name: getattr(self.arguments, name, None) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    def options(self) -> dict[str, Any]:
        """The keywords of the library call that the command has flags for."""
        return {**self.given((*KEYS, *_RUN, *CHOICES)), "progress": self.console.on_progress}

    def headers(self) -> dict[str, Any]:
        """The keywords `columns` and `layers`. A word that names no input goes on with the last."""
        given = self.given(("columns", "layer"))
        columns: dict[str, dict[str, str]] = {}
        name, example = "", 'sites:capacity="Max beds"'
        for word in given.get("columns", ()):
            target, header = _pair(word, "--columns", example)
            named, column = target.split(":", 1) if ":" in target else ("", target)
            if not (name := named or name):
                raise InputError(f"--columns must first name an input, as in {example}.")
            if columns.setdefault(name, {}).setdefault(column, header) != header:
                raise InputError(f"--columns gives two headers for {name}:{column}.")
        layers = dict(_pair(it, "--layer", "sites=parcels") for it in given.get("layer", ()))
        return {"columns": columns, "layers": layers}

    def load(self, path: Path) -> mo.Instance:
        """It also refuses the files that this instance cannot fill, before any solving."""
        from mitlp_opt.instance.parameters import read_settings_file
        from mitlp_opt.problem.run import checked_run
        from mitlp_opt.results.formats import crs_of, places_customers, require_format

        checked_run(**self.given(_RUN))  # a typing slip should not cost a long load
        options = self.given(("capacity", "threads", *_MATRIX, *_MATRIX_TABLES, *_OTHER_TABLES))
        options |= self.given((*_POINTS, "min_load"))
        if settings := getattr(self.arguments, "settings", None):
            read_settings_file(settings)
            written = getattr(self.arguments, "out", [])
            check_targets(written if isinstance(written, list) else [written], [settings])
        instance = mo.load(path, **options, **self.headers(), progress=self.console.on_progress)
        if settings:
            instance = instance.with_settings(settings)
        crs, placed = crs_of(instance.data), places_customers(instance.data)
        if getattr(self.arguments, "writes_plan", False):
            for target, table in self._files():
                require_format(str(target), target.suffix.lower(), crs, placed, table or "sites")
        return instance

    def load_for(self, extensions: Sequence[str], also_read: Sequence[Path] = ()) -> mo.Instance:
        """The instance, once it is clear that every output can be written."""
        self.check_output(extensions, [self.arguments.instance, *also_read])
        return self.load(self.arguments.instance)

    def check_output(self, extensions: Sequence[str], inputs: Sequence[Path]) -> None:
        for path, table in self._files():
            checked_extension(path, [".csv", ".geojson"] if table else extensions)
        targets = [path for path, _ in self._files()]
        inputs = [*inputs, *named_files(self.given(AREA_KEYS))]
        check_targets(targets, [*inputs, *self.given((*_MATRIX_TABLES, *_OTHER_TABLES)).values()])

    def warn(self, warnings: Iterable[str]) -> None:
        self.console.end_progress()
        for warning in warnings:
            self.console.say(f"warning: {warning}")

    def answer(self, document: Callable[[], Mapping[str, Any]], text: Callable[[], str]) -> None:
        """Print one form of the answer. Only that one is made."""
        output = json_text(document()) if getattr(self.arguments, "json", False) else text() + "\n"
        self.console.end_progress()
        try:
            sys.stdout.write(output)
            sys.stdout.flush()
        except OSError as error:
            # Python flushes once more on its way out, and would print that failure.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                raise
            raise InputError(f"Cannot write the output: {error.strerror}.") from error

    def deliver(self, answer: Answer, text: Callable[[], str]) -> None:
        """Write an answer to every file that was asked for, and print it."""
        # Why there is no plan is part of the text already.
        reason = answer.reason if isinstance(answer, mo.Result) else None
        self.warn(warning for warning in answer.warnings if warning != reason)
        try:
            for path, table in self._files():
                answer.write(path, table, **self.given(["personal"]))
        finally:  # a full disk should not lose the answer
            self.answer(answer.to_dict, text)

    def deliver_plan(self, result: mo.Result) -> int:
        """Deliver a result, and return the exit status."""
        self.deliver(result, lambda: result_text(result))
        return 0 if result.has_plan else 1

    def _files(self) -> list[tuple[Path, str | None]]:
        """What the command is to write, each with its table unless that is the main one."""
        files: list[tuple[Path, str | None]] = [(path, None) for path in self.arguments.out]
        if path := getattr(self.arguments, "assignments", None):
            files.append((path, "assignments"))
        for table, name in getattr(self.arguments, "other_tables", ()):
            files.append((Path(name), one_of("--table", table, _PLAN_TABLES)))
        return files


def _pair(text: str, flag: str, example: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise InputError(f"{flag} takes words like {example}, not {text!r}.")
    return name.strip(), value.strip()


def check_targets(targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse a target that cannot be written, or would replace an input or one of its tables."""
    seen = set()
    for target in targets:
        try:
            _check_target(target, inputs)
        except OSError as error:
            raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error
        if target.resolve() in seen:
            raise InputError(f"Cannot write {target} twice.")
        seen.add(target.resolve())


def _check_target(target: Path, inputs: Sequence[Path]) -> None:
    if target.exists():
        if not target.is_file():
            raise InputError(f"Cannot write {target}: it is not a plain file.")
        if not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {target}: it is read-only.")
        for source in inputs:
            if any(_is_same(target, path) for path in _files_of(source)):
                raise InputError(f"Cannot write {target}: it is part of the input {source}.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {target.parent}.")
    tempfile.TemporaryFile(dir=target.parent).close()


def _files_of(source: Path) -> Iterator[Path]:
    """The file, and every file that it may name as a table."""
    yield source
    try:
        # A pipe can be read only once.
        content = source.read_bytes() if source.is_file() else b""
        document = json.loads(content.decode(json.detect_encoding(content), "replace"))
    except (OSError, ValueError, RecursionError):
        return
    if isinstance(document, dict):
        yield from (source.parent / name for name in document.values() if isinstance(name, str))
        yield from named_files(document.get("query"), source.parent)


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second.expanduser())
    except (OSError, ValueError, RuntimeError):
        return False
