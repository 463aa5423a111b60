"""How many threads the numeric libraries use."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

from recsweep.runtime.environment import override_environment


def count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def make_thread_variables(threads: int) -> dict[str, str]:
    """Return the variables from which the libraries read their thread count on load."""
    return {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")}


@contextmanager
def limit_threads(threads: int) -> Iterator[None]:
    """Limit the numeric libraries to `threads`, on which their summation order depends."""
    with ExitStack() as limits:
        limits.enter_context(override_environment(make_thread_variables(threads)))
        if torch := sys.modules.get("torch"):
            limits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        limits.enter_context(threadpool_limits(threads))
        yield
