"""Decides which runs to make, and keeps each finished run so that it need not be repeated."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.process import FAILED, ROOT, run_job

US = "mitlp-opt"
NOT_RUN = {"ended": "not run"}


@dataclass
class Bench:
    results: Path
    cities: Path
    data: Path
    threads: int = 2
    quick: bool = False
    fresh: bool = False  # repeat the selected runs, even if they are saved
    offline: bool = False  # run nothing
    cases: tuple[str, ...] = ()  # glob patterns; none selects all
    solvers: tuple[str, ...] = ()
    used: list[dict] = field(default_factory=list)  # the runs behind the table being made
    alarms: list[str] = field(default_factory=list)
    _made: set[Path] = field(default_factory=set)
    _prepared: dict[str, dict] = field(default_factory=dict)

    def run(
        self,
        case: str,
        solver: str,
        job: str,
        cap: float,
        beside=None,
        borrow=False,
        checkout=None,
        **arguments,
    ) -> dict:
        """The record of a run, made now if it is selected and not saved.

        An argument that is costly to prepare is given as a function. `beside` is a function too:
        it gives figures that are saved with the run. `borrow` marks another suite's run, which
        `fresh` does not repeat. `checkout` is as in `run_job`.
        """
        path = self.results / (re.sub(r"[^\w.=-]+", "_", f"{case}--{solver}") + ".json")
        record = json.loads(path.read_text()) if path.exists() else NOT_RUN
        is_due = record is NOT_RUN or record["ended"] == FAILED or (self.fresh and not borrow)
        if is_due and path not in self._made and self._selects(case, solver):
            if solver == US:
                self.prepare("ours.warm_up")
            arguments = {key: it() if callable(it) else it for key, it in arguments.items()}
            record = {"case": case, "solver": solver, **(beside() if beside else {})}
            print(f"{case}, {solver} ... ", end="", file=sys.stderr, flush=True)
            measured = run_job(job, arguments, cap, self.threads, checkout)
            if measured.get("compiled"):  # a kernel that the warm-up did not reach
                measured = run_job(job, arguments, cap, self.threads, checkout)
            record |= measured | {"provenance": self._provenance()}
            print(f"{record['ended']}, {record['seconds']:.1f} s", file=sys.stderr)
            self._save(path, record)
        if record["ended"] == FAILED:
            self.alarm(f"FAILED: {case}, {solver}: {record['error'].strip()}")
        if record is not NOT_RUN:
            self.used.append(record)
        return record

    def prepare(self, job: str, **arguments) -> dict:
        """Run a job that is not itself a benchmark, once for each use of the command."""
        key = json.dumps([job, arguments])
        if key not in self._prepared:
            record = run_job(job, arguments, 1800, self.threads)
            if record["ended"] != "finished":
                raise PreparationFailed(f"{job} {arguments}: {record.get('error', 'cut off')}")
            self._prepared[key] = record
        return self._prepared[key]

    def alarm(self, message: str) -> None:
        if message not in self.alarms:
            self.alarms.append(message)
            print(f"\n!!! {message}\n", file=sys.stderr)

    def _selects(self, case: str, solver: str) -> bool:
        return not self.offline and all(
            not patterns or any(fnmatchcase(name.lower(), it.lower()) for it in patterns)
            for name, patterns in ((case, self.cases), (solver, self.solvers))
        )

    def _save(self, path: Path, record: dict) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(record, indent=1))
        draft.replace(path)
        self._made.add(path)

    def _provenance(self) -> dict:
        try:
            command = ["git", "rev-parse", "--short", "HEAD"]
            commit = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
        except OSError:
            commit = ""
        return {
            "commit": commit.strip() or "unknown",
            "date": time.strftime("%Y-%m-%d"),
            "machine": f"{_hardware()}, {self.threads} threads",
        }


class PreparationFailed(Exception):
    """A suite's input could not be made."""


def _hardware() -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
