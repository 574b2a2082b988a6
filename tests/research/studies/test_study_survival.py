"""Studies that are killed, changed, doubled or spread over a cluster."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.core.executors import LocalWorkers
from mitlp_opt.core.journal import open_journal
from tests.support.processes import has_ended, wait_until

TIMINGS = ["seconds", "memory"]
SPEC = {
    "instances": {"generate": {"preset": "tiny"}},
    "loads": 0.8,
    "k": 2,
    "seeds": 12,
    "methods": ["exact", "kmedoids", "forest"],
}


def run(spec, out=None, **options):
    with ThreadPoolExecutor(1) as pool:
        return mo.study(spec, out, executor=pool, **options)


def assert_same_rows(found, expected):
    pd.testing.assert_frame_equal(found.drop(columns=TIMINGS), expected.drop(columns=TIMINGS))


@pytest.fixture(autouse=True)
def without_plots(monkeypatch):
    monkeypatch.setattr("mitlp_opt.research.studies.plots.write_plots", lambda *_: [])


@pytest.fixture(scope="module")
def expected():
    return run(SPEC).rows


def test_a_killed_study_leaves_no_worker_and_resumes_with_nothing_lost_or_repeated(
    tmp_path, expected
):
    script, journal = tmp_path / "script.py", tmp_path / "out" / "runs.jsonl"
    # No guard on the main module, and so many seeds that the kill cannot come too late.
    call = f"mo.study({SPEC | {'seeds': 2000}}, {str(journal.parent)!r}, workers=1)"
    script.write_text(f"import mitlp_opt as mo\n{call}\n")
    with subprocess.Popen([sys.executable, script]) as process:
        try:
            wait_until(lambda: journal.exists() and journal.read_bytes().count(b"\n") > 6)
            (worker,) = psutil.Process(process.pid).children()
        finally:
            process.kill()
    wait_until(lambda: has_ended(worker))

    lines = journal.read_bytes().splitlines(keepends=True)
    whole = b"".join(lines[:6])
    journal.write_bytes(whole + lines[6][:40])  # as if the kill had torn this write
    resumed = run(SPEC, journal.parent)
    assert resumed.reused == 5
    assert_same_rows(resumed.rows, expected)
    assert journal.read_bytes().startswith(whole)
    keys = [json.loads(line)["key"] for line in journal.read_bytes().splitlines()[1:]]
    assert len(keys) == len(set(keys)) == 36


def test_a_changed_spec_or_table_reuses_only_identical_runs(tmp_path):
    (tmp_path / "values.csv").write_text("site,customer,value\na,u,1\nb,u,2\n")
    (tmp_path / "own.json").write_text('{"format": 1, "values": "values.csv"}')
    spec, out = {"instances": tmp_path / "own.json", "methods": "exact", "k": 1}, tmp_path / "out"
    assert run(spec, out).rows["objective"].tolist() == [2]
    wider = run(spec | {"k": [1, 2]}, out)
    assert (wider.reused, wider.warnings) == (1, ())
    assert run(spec | {"time_limit": 5}, out).reused == 0
    (tmp_path / "values.csv").write_text("site,customer,value\na,u,1\nb,u,3\n")
    changed = run(spec, out)
    assert changed.rows["objective"].tolist() == [3]
    assert changed.warnings == ("Left out 3 saved runs of another spec, instance or version.",)


def test_a_folder_in_use_damaged_or_foreign_is_refused(tmp_path):
    spec, journal = SPEC | {"seeds": 1}, tmp_path / "runs.jsonl"
    run(spec, tmp_path)
    content = journal.read_bytes()
    with open_journal(tmp_path, ()), pytest.raises(mo.InputError, match="Another study is using"):
        run(spec, tmp_path)
    assert journal.read_bytes() == content
    journal.write_bytes(content.replace(b'"k": 2', b'"k": 3', 1))
    with pytest.raises(mo.InputError, match="line 2 is damaged"):
        run(spec, tmp_path)
    journal.write_bytes(content.replace(b": 1}", b": 2}", 1))
    with pytest.raises(mo.InputError, match="this version can read"):
        run(spec, tmp_path)
    journal.unlink()
    with pytest.raises(mo.InputError, match="not part of a study"):
        run(spec, tmp_path)


class Deadly(LocalWorkers):
    """The worker dies whenever it is given k-medoids."""

    def submit(self, perform, task):
        if any(run.variant.method == "kmedoids" for run in task.runs):
            return super().submit(os._exit, 9)
        return super().submit(perform, task)


def test_a_dying_worker_fails_only_its_own_run_which_can_be_tried_again(tmp_path, expected):
    spec = SPEC | {"seeds": 1}
    with Deadly(1) as pool:
        rows = mo.study(spec, tmp_path, executor=pool).rows
    assert rows["status"].tolist() == ["optimal", "failed", "feasible"]
    assert rows["error"][1] == "WorkerDied: the worker ended with status 9"
    assert run(spec, tmp_path).reused == 3
    assert_same_rows(run(spec, tmp_path, retry_failed=True).rows, expected[:3])


def test_a_stop_or_a_closed_executor_records_no_failure(tmp_path):
    stop = threading.Event()
    stop.set()
    stopped = run(SPEC, tmp_path, stop=stop)
    assert stopped.rows.empty
    assert stopped.warnings == ("Stopped on request, with 36 runs left.",)
    pool = ThreadPoolExecutor(1)
    pool.shutdown()
    with pytest.raises(mo.InputError, match="executor stopped working"):
        mo.study(SPEC, tmp_path, executor=pool)
    assert (tmp_path / "runs.jsonl").read_bytes().count(b"\n") == 1


def test_the_command_reports_a_saved_study_and_names_the_missing_extra(
    tmp_path, capsys, monkeypatch
):
    spec = tmp_path / "one.json"
    spec.write_text(json.dumps(SPEC | {"seeds": 2}))
    run(spec, tmp_path / "one-study")
    monkeypatch.chdir(tmp_path)
    assert main(["study", "one.json"]) == 0
    assert "6 runs, of which 6 were already saved" in capsys.readouterr().out
    assert main(["study", "one.json", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["summary"][0]["gap_high"] < 1e-6
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["study", "one.json", "--out", "new", "--scheduler", "never-used"]) == 2
    assert 'pip install ".[dask]"' in capsys.readouterr().err


# The doomed worker holds its third task until it is killed.
WORKER = """
import asyncio, pathlib, sys, time
from distributed import Worker
from mitlp_opt.research.studies import task

def build_and_hang(*arguments, build=task.build_case, built=[]):
    built.append(1)
    if len(built) == 3:
        pathlib.Path("busy").touch()
        time.sleep(600)
    return build(*arguments)

async def serve():
    local = dict(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0")
    async with Worker(sys.argv[1], nthreads=1, local_directory=".", **local) as worker:
        await worker.finished()

if sys.argv[2] == "doomed":
    task.build_case = build_and_hang
asyncio.run(serve())
"""


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_rows(tmp_path, fig1_path):
    distributed = pytest.importorskip("distributed")
    town = tmp_path / "town.json"
    shutil.copy(fig1_path.with_name("crowded-town.json"), town)
    sample = {"file": town, "sample": {"customers": 30, "sites": 6}}
    spec = SPEC | {"instances": [SPEC["instances"], sample], "seeds": 8}
    local = run(spec).rows
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(n_workers=0, scheduler_kwargs=quiet, **loopback)
        )
        workers = {}
        for name in ("doomed", "steady"):
            (tmp_path / name).mkdir()
            command = [sys.executable, "-c", WORKER, cluster.scheduler_address, name]
            workers[name] = stack.enter_context(subprocess.Popen(command, cwd=tmp_path / name))
            stack.callback(workers[name].kill)
        wait_until(lambda: len(cluster.scheduler.workers) == 2)

        def kill_midway():
            wait_until((tmp_path / "doomed" / "busy").exists)
            workers["doomed"].kill()

        def remove_the_file(progress):  # so that no worker can have read it
            if progress.stage.endswith("runs"):
                town.unlink(missing_ok=True)

        killing = stack.enter_context(ThreadPoolExecutor(1)).submit(kill_midway)
        spread = mo.study(spec, scheduler=cluster.scheduler_address, progress=remove_the_file)
        killing.result()
    assert local["proved"].all()
    assert_same_rows(spread.rows, local)
