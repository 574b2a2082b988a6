"""Workers that answer, fail, die, or lose their parent."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cloudpickle
import psutil
import pytest

from mitlp_opt import InputError
from mitlp_opt.core.workers import Worker, WorkerDied, tell_parent
from tests.support.processes import has_ended, wait_until


@pytest.fixture(autouse=True)
def sent_by_value():
    """As the functions of a user's script are, since no worker could import them."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    yield
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])


def throw(error):
    raise error


def test_news_answers_and_errors_come_back_whatever_the_work_prints_or_reads(capfd):
    def work():
        os.write(1, b"noise")
        tell_parent(sys.stdin.read())  # the calls come by another pipe, so this never waits
        return 7

    heard = []
    with Worker() as worker:
        assert (worker.call(work, heard.append), heard) == (7, [""])
        with pytest.raises(InputError, match=r"^bad k$"):
            worker.call(partial(throw, InputError("bad k")))
        with pytest.raises(RuntimeError, match=r"^KeyError: 3$"):
            worker.call(partial(throw, KeyError(3)))
        with pytest.raises(RuntimeError, match="cannot pickle"):
            worker.call(lambda: (number for number in ()))
        with pytest.raises(WorkerDied, match="status 3, and last wrote: no room"):
            worker.call(lambda: (os.write(2, b"first\nno room\n"), os._exit(3)))
    assert capfd.readouterr() == ("", "")


def test_a_kill_ends_the_call_and_the_programs_that_it_started():
    def work():
        program = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        tell_parent(program.pid)
        program.wait()

    programs = []
    with Worker() as worker, ThreadPoolExecutor(1) as thread:
        running = thread.submit(worker.call, work, lambda pid: programs.append(psutil.Process(pid)))
        wait_until(lambda: programs or running.done())
        worker.kill()
        assert isinstance(running.exception(), WorkerDied)
    wait_until(lambda: has_ended(programs[0]))


PARENT = """
import os, pathlib, sys, time
from mitlp_opt.core.workers import Worker
worker = Worker(pathlib.Path(sys.argv[1]))
pid = worker.call(os.getpid)
if os.fork():
    print(pid, flush=True)
    worker.call(lambda: time.sleep(600))
sys.stdin.read()  # the fork holds the worker's pipes open
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_worker_ends_with_a_killed_parent_even_one_that_has_forked(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path], **pipes) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        wait_until(lambda: has_ended(worker))
    assert not tmp_path.exists()
