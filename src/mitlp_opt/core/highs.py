"""The one way in which HiGHS runs inside this process.

HiGHS keeps a pool of threads for each thread that has called it, and fixes its size at the first
call. A forked child inherits the pool without its threads and waits for them for ever, and the
caller's own highspy could not ask for another size. So each run gets a thread that ends with it.
"""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from mitlp_opt.core.control import POLL_SECONDS, Control


def new_highs(**options: object) -> Any:
    """A silent solver on one thread, unless `options` say otherwise."""
    import highspy  # most runs end without it

    highs = highspy.Highs()
    for name, value in {"output_flag": False, "threads": 1, **options}.items():
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            raise ValueError(f"HiGHS does not take {name} = {value!r}")
    return highs


def run_highs(highs: Any, control: Control | None = None, stage: str | None = None) -> None:
    """Solve the model. `stage` is reported meanwhile, from the calling thread.

    A MIP ends early when `control` stops, and on Ctrl-C. An LP obeys only its `time_limit`.
    """
    stop = threading.Event()

    def obey(event: Any) -> None:
        if stop.is_set():
            event.interrupt()

    def poll() -> None:
        if control and stage:
            control.report(stage)
        if control and control.remaining <= 0:
            stop.set()

    poll()
    highs.cbMipInterrupt.subscribe(obey)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                running = thread.submit(_run, highs)
                while wait([running], POLL_SECONDS).not_done:
                    poll()
            finally:
                stop.set()
        running.result()
    finally:
        highs.cbMipInterrupt.unsubscribe(obey)


def _run(highs: Any) -> None:
    try:
        highs.run()
    finally:
        highs.resetGlobalScheduler(False)  # despite its name, only this thread's
