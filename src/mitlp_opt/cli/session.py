"""What the commands share: loading, options, and the way answers leave."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mitlp_opt.city.city import City
from mitlp_opt.cli.console import Console, Interrupts
from mitlp_opt.cli.targets import check_targets
from mitlp_opt.cli.views import result_text
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.parameters import read_settings_file
from mitlp_opt.planning.load import load
from mitlp_opt.problem.run import checked_run
from mitlp_opt.problem.switches import CHOICES
from mitlp_opt.results.formats import crs_of, require_format
from mitlp_opt.results.result import Result
from mitlp_opt.tables.write import EXTENSIONS, PLAN_EXTENSIONS, checked_extension, json_text

_QUERY = ("k", "max_k", "category", "serve_all", "require", "exclude", "budget", "min_spacing")
_RUN = ("time_limit", "gap", "seed", "threads", "solver")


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
        return {**self.given((*_QUERY, *_RUN, *CHOICES)), "progress": self.console.on_progress}

    def load(self, path: Path) -> Instance:
        """It also refuses the files that this instance cannot fill, before any solving."""
        checked_run(**self.given(_RUN))  # a typing slip should not cost a long load
        options = self.given(("capacity", "threads"))
        if settings := getattr(self.arguments, "settings", None):
            read_settings_file(settings)
            written = getattr(self.arguments, "out", [])
            check_targets(written if isinstance(written, list) else [written], [settings])
        instance = load(path, **options, progress=self.console.on_progress)
        if settings:
            instance = instance.with_settings(settings)
        crs, is_city = crs_of(instance.data), isinstance(instance.data.content, City)
        for target, table in self._plan_files():
            require_format(str(target), target.suffix.lower(), crs, is_city, table)
        return instance

    def check_output(self, inputs: Sequence[Path]) -> None:
        targets = list(self.arguments.out)
        for path in targets:
            checked_extension(path, PLAN_EXTENSIONS if self._plan_files() else EXTENSIONS)
        if path := getattr(self.arguments, "assignments", None):
            checked_extension(path, [".csv", ".geojson"])
            targets.append(path)
        check_targets(targets, inputs)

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

    def deliver(self, result: Result) -> int:
        """Write and print a result, and return the exit status."""
        self.warn(warning for warning in result.warnings if warning != result.reason)
        try:
            for path, table in self._plan_files():
                result.write(path, table)
        finally:  # a full disk should not lose the answer
            self.answer(result.to_dict, lambda: result_text(result))
        return 0 if result.has_plan else 1

    def _plan_files(self) -> list[tuple[Path, str]]:
        """What a command with `add_plan_output` is to write, and the table for each file."""
        if not getattr(self.arguments, "writes_plan", False):
            return []
        files = [(path, "sites") for path in self.arguments.out]
        path = self.arguments.assignments
        return [*files, (path, "assignments")] if path else files
