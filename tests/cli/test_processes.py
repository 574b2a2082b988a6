"""The command as a real process: signals, pipes and start-up."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import Mock

import numpy as np
import pandas as pd
import psutil
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.console import Console
from mitlp_opt.cli.main import main
from tests.support.processes import has_ended, wait_until

COMMAND = [sys.executable, "-m", "mitlp_opt"]
needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def hard_path(tmp_path_factory):
    """Unrelated values leave every bound weak, so that no proof comes for hours."""
    folder = tmp_path_factory.mktemp("hard")
    site, customer = np.divmod(np.arange(120 * 400), 400)
    value = np.random.default_rng(0).random(len(site))
    pd.DataFrame({"site": site, "customer": customer, "value": value}).to_csv(folder / "v.csv")
    sites = [{"id": site, "capacity": 32} for site in range(120)]
    document = {"format": 1, "sites": sites, "values": "v.csv", "query": {"k": 12}}
    (folder / "hard.json").write_text(json.dumps(document))
    return folder / "hard.json"


@contextmanager
def started(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, words)], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_help_imports_nothing_heavy():
    words = [sys.executable, "-X", "importtime", *COMMAND[1:], "solve", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "--time-limit" in done.stdout and "numpy" not in done.stderr


def test_the_version_is_the_librarys():
    assert subprocess.check_output([*COMMAND, "--version"], text=True).split()[1] == mo.__version__


@needs_signals
@pytest.mark.parametrize(("method", "sent"), [("exact", "SIGTERM"), ("mip", "SIGINT")])
def test_ctrl_c_or_sigterm_delivers_the_best_plan_so_far(hard_path, tmp_path, method, sent):
    options = ["--method", method, "--json", "--time-limit", 300, "--out", tmp_path / "plan.json"]
    with started("solve", hard_path, *options) as process:
        assert any("gap" in line for line in process.stderr)
        helpers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.Signals[sent])
        out, err = process.communicate(timeout=120)
    result = json.loads(out)
    assert json.loads((tmp_path / "plan.json").read_text()) == result
    assert (process.returncode, result["status"], len(result["sites"])) == (0, "feasible", 12)
    assert result["bound"] > result["objective"] and "Stopped on request" in result["warnings"][-1]
    assert "Traceback" not in err and all(map(has_ended, helpers))


def test_a_stop_file_delivers_the_best_plan_so_far(hard_path, tmp_path, monkeypatch, capsys):
    def stop_at_first_plan(_, progress):
        if progress.objective is not None:
            (tmp_path / "stop").touch()

    monkeypatch.setattr(Console, "on_progress", stop_at_first_plan)
    options = ["--json", "--time-limit=300", f"--stop-file={tmp_path / 'stop'}"]
    assert main(["solve", str(hard_path), *options]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["cut_short"], len(result["sites"])) == ("stop", 12)


def test_a_stop_file_aborts_where_there_is_no_plan_to_keep(hard_path, tmp_path):
    (tmp_path / "stop").touch()
    with started("solve", hard_path, "--stop-file", tmp_path / "stop") as process:
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (130, "")
    assert err.endswith("Aborted.\n") and "Traceback" not in err


@needs_signals
def test_ctrl_c_while_loading_aborts(tmp_path):
    os.mkfifo(tmp_path / "slow.json")
    with started("solve", tmp_path / "slow.json") as process, (tmp_path / "slow.json").open("w"):
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (130, "")
    assert err.endswith("Aborted.\n") and "Traceback" not in err


@needs_signals
def test_a_second_ctrl_c_aborts_but_a_second_sigterm_does_not():
    program = (
        "import signal\n"
        "from mitlp_opt.cli.console import Console, Interrupts\n"
        "interrupts = Interrupts(Console(quiet=True))\n"
        "with interrupts.handled():\n"
        "    stop = interrupts.keep_plan()\n"
        "    for sent in signal.SIGTERM, signal.SIGTERM, signal.SIGINT:\n"
        "        signal.raise_signal(sent)\n"
        "        print(stop.is_set(), flush=True)\n"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (130, "True\nTrue\n")
    assert done.stderr.endswith("Aborted.\n")


@needs_signals
def test_a_killed_command_leaves_no_solver_and_no_files(hard_path, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    options = ["--method", "mip", "--solver", "cbc", "--exclude", ",".join(map(str, range(90)))]
    with started("solve", hard_path, *options, env=environment) as run:
        parent = psutil.Process(run.pid)
        wait_until(lambda: len(parent.children(recursive=True)) == 2)
        helpers = parent.children(recursive=True)
    wait_until(lambda: all(map(has_ended, helpers)))
    assert list(tmp_path.iterdir()) == []


@needs_signals
def test_a_closed_pipe_is_no_traceback(fig1_path):
    with started("solve", fig1_path, "--quiet") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_too_little_address_space_is_named(fig1_path):
    words = ["sh", "-c", 'ulimit -v 300000 && exec "$@"', "sh", *COMMAND, "solve", fig1_path]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 2 and "address space is limited to 0.29 GiB" in done.stderr


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't start new thread")])
def test_address_space_that_runs_out_later_is_named(fig1_path, monkeypatch, capsys, error):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr("mitlp_opt.cli.main.address_space_limit", lambda: 2**31)
    monkeypatch.setattr("mitlp_opt.cli.main.Session", Mock(side_effect=error))
    assert main(["solve", str(fig1_path)]) == 2
    assert "address space is limited to 2.00 GiB" in capsys.readouterr().err
