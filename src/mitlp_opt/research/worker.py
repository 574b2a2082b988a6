"""A process of `LocalWorkers`. It answers calls over its pipes, and ends when its parent does."""

import os
import pickle
import queue
import threading


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a solver prints must stay out of the answers
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls,), daemon=True).start()
    while True:
        call = calls.get()
        try:
            answer = pickle.dumps((pickle.loads(call)(), None))
        except Exception as error:
            answer = pickle.dumps((None, f"{type(error).__name__}: {error}"))
        answers.write(answer)
        answers.flush()


def _listen(calls: "queue.SimpleQueue[bytes]") -> None:
    """The pipe closes however the parent ends, and this notices even during a call."""
    try:
        with os.fdopen(os.dup(0), "rb") as pipe:
            while True:
                calls.put(pickle.load(pipe))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
