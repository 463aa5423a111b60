"""The CPU time of all the processes that a block starts."""

import threading
from contextlib import contextmanager, suppress

import psutil

SECONDS_BETWEEN_SAMPLES = 0.25


@contextmanager
def track_child_cpu():
    """CPU seconds by process. Ray's are killed, so no parent ever collects their times."""
    seconds, stop = {}, threading.Event()

    def sample():
        while not stop.wait(SECONDS_BETWEEN_SAMPLES):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    seconds[child.pid] = sum(child.cpu_times()[:2])

    (thread := threading.Thread(target=sample)).start()
    try:
        yield seconds
    finally:
        stop.set()
        thread.join()
