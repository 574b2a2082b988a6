"""The program that runs a solver apart from its caller, who can then kill it.

It is given a folder: it reads the job there, and appends findings as lines of JSON.
"""

import json
import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from mitlp_opt.methods.mip.backends import Finding, Job, run_solver
from mitlp_opt.methods.mip.formulation import Formulation
from mitlp_opt.methods.mip.groups import GroupFormulation

FORMULATION, JOB, FINDINGS, STOP = "formulation.npz", "job.json", "findings.jsonl", "stop"


def end_process_tree(pid: int) -> None:
    """Kill a worker, which leads a process group of its own, and the solver it has started."""
    with suppress(ProcessLookupError, PermissionError, psutil.Error):
        if sys.platform == "win32":
            worker = psutil.Process(pid)
            for process in [*worker.children(recursive=True), worker]:
                process.kill()
        else:
            os.killpg(pid, signal.SIGKILL)


def _end_with_parent(folder: Path) -> None:
    """Standard input closes when the parent dies, however it dies."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    end_process_tree(os.getpid())


def _work(folder: Path) -> None:
    job = Job(*json.loads((folder / JOB).read_text()))
    threading.Thread(target=_end_with_parent, args=[folder], daemon=True).start()
    with np.load(folder / FORMULATION, allow_pickle=False) as stored:
        fields: dict[str, Any] = {
            name: array if array.ndim else array.item() for name, array in stored.items()
        }
    with (folder / FINDINGS).open("a") as findings:

        def tell(finding: Finding) -> None:
            print(json.dumps(finding), file=findings, flush=True)

        kind = GroupFormulation if "owner" in fields else Formulation
        run_solver(kind(**fields), job, tell, (folder / STOP).exists)
    os._exit(0)  # freeing a large model object by object takes seconds


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
