"""Joining a running Ray as its driver, and restoring this process's state afterwards."""

import faulthandler
import re
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from recsweep.runtime.environment import override_environment
from recsweep.runtime.messages import FORMAT, LogFile, redirect_ray_output
from recsweep.runtime.private import reload_authentication
from recsweep.runtime.threads import make_thread_variables

WORKER_VARIABLES = {
    "PYTHONHASHSEED": "0",
    "NUMBA_NUM_THREADS": "1",  # which, unlike the others, a running process may not change
    **make_thread_variables(1),
}
"""With these, a trial gives the same numbers in any worker."""
# Given loopback by one of its usual names, Ray probes a public DNS server for a better address.
LOOPBACK = re.compile(r"^(localhost|127\.0\.0\.1):")
LOOPBACK_ALIAS = "[::ffff:127.0.0.1]:"


@contextmanager
def connect_driver(
    address: str,
    log: Path,
    runtime_env: dict[str, Any],
    *,
    stream: bool = False,
    variables: Mapping[str, str] | None = None,
) -> Iterator[None]:
    """Be a driver of the Ray at `address` for the block.

    Args:
        address: HOST:PORT of the head. This machine must be one of its nodes.
        log: Receives Ray's messages.
        runtime_env: Ray's runtime environment, for all of this driver's workers.
        stream: Whether the workers' output is also sent here, and written to `log`.
        variables: Set while connecting, such as the token.
    """
    import ray

    with ExitStack() as stack:
        stack.enter_context(redirect_ray_output(log))
        # Ray installs these handlers, and leaves them there.
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        if not faulthandler.is_enabled():
            stack.callback(faulthandler.disable)
        stack.callback(_disconnect, log)
        with override_environment(variables or {}):
            reload_authentication()
            address = LOOPBACK.sub(LOOPBACK_ALIAS, address)
            ray.init(address, runtime_env=runtime_env, log_to_driver=stream, logging_format=FORMAT)
        yield


def _disconnect(log: Path) -> None:
    import ray

    # Ray buffers repeated lines, and prints the last of them now.
    with redirect_stdout(LogFile(log)), redirect_stderr(LogFile(log)):
        ray.shutdown()
    reload_authentication()
