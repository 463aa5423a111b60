"""Telling the user why a cluster's workers have not joined. Ray would wait without a message."""

import sys
import time
from collections.abc import Callable

from recsweep.cluster.base import OnProgress
from recsweep.runtime import private
from recsweep.sweep.execution.resources import Resources
from recsweep.sweep.search.schedule import Progress
from recsweep.words import sanitize_line

POLL_INTERVAL = 2
MAX_ERROR_LENGTH = 400
MONITOR_HINT = "`ray monitor` with the cluster's file shows what the autoscaler is doing."


class WorkerMonitor:
    """On the head: forwards progress to `show`, with a note while workers are missing."""

    def __init__(self, size: int, nodes: Callable[[], list[Resources]], show: OnProgress) -> None:
        self._expected, self._nodes, self._show = size, nodes, show
        _, self._offset = private.read_autoscaler_errors(None)  # earlier errors may have been fixed
        self._note, self._error, self._joined, self._polled_at = "", "", 0, -float("inf")

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() - self._polled_at >= POLL_INTERVAL:
            self._note, self._polled_at = self._poll_workers(), time.monotonic()
        self._show(progress._replace(note=self._note))

    def _poll_workers(self) -> str:
        nodes = self._nodes()
        if len(nodes) - 1 != self._joined:
            self._joined, self._error = len(nodes) - 1, ""
        errors, self._offset = private.read_autoscaler_errors(self._offset)
        if errors:
            self._error = sanitize_line(errors[-1])[:MAX_ERROR_LENGTH].rstrip(". ")
        stalled = not any(node.get("CPU", 0) >= 1 for node in nodes)
        if self._joined >= self._expected or not (stalled or self._error):
            return ""
        state = "No worker has joined" + (", so the trials are waiting" if stalled else "")
        if self._joined:
            state = f"Only {self._joined} of {self._expected} workers joined"
        if not self._error:
            return f"{state}. A new one takes some minutes to start. {MONITOR_HINT}"
        return (
            f"{state}. The autoscaler's last error: {self._error}. It keeps trying. {MONITOR_HINT}"
        )


def wrap_with_notes(show: OnProgress) -> OnProgress:
    """Wrap `show` so that each distinct progress note is also printed once."""
    printed = {""}

    def print_and_show(progress: Progress) -> None:
        if progress.note not in printed:
            printed.add(progress.note)
            print(f"Note: {progress.note}", file=sys.stderr, flush=True)
        show(progress)

    return print_and_show
