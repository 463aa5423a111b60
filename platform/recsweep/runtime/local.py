"""A private Ray on this machine: loopback only, no outside contact, and nothing left behind."""

import json
import os
import secrets
import site
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from recsweep.algos.common.home import get_writable_home, import_with_writable_home
from recsweep.algos.common.memory import get_free_memory
from recsweep.core.cgroups import read_memory_limit
from recsweep.core.errors import InputError
from recsweep.runtime import host
from recsweep.runtime.driver import WORKER_VARIABLES, connect_driver
from recsweep.runtime.environment import RAY_SETTINGS
from recsweep.runtime.gpus import find_usable_gpus, make_gpu_variables
from recsweep.runtime.machine import count_local_cores
from recsweep.runtime.messages import LogFile, redirect_ray_output
from recsweep.runtime.sandbox import Sandbox

SETTINGS = RAY_SETTINGS | {
    "RAY_AUTH_MODE": "token",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_process_group_cleanup_enabled": "0",  # it would take workers out of the sandbox
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # the host runs no tasks, so it needs no copy of the code
    "AWS_EC2_METADATA_DISABLED": "true",
}
TASK_MEMORY_FRACTION = 0.7
"""As by Ray's default, which leaves the rest to the object store."""
HOST_OUTPUT = "host.err"


@contextmanager
def local_ray(
    *,
    cpus: int | None = None,
    gpus: bool = True,
    log: Path | None = None,
    preload: Sequence[str] = (),
) -> Iterator[None]:
    """Have Ray running for the block. One that is already running is used, and left running.

    Args:
        cpus: How many cores Ray may allocate. The default is all that this process may use.
        gpus: Whether it may allocate the GPUs that work. Trying them takes some seconds.
        log: Ray's messages and all that its workers print are appended to this file.
        preload: Modules to import while Ray starts, which otherwise leaves this process idle.

    Raises:
        InputError: Ray did not start.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    with ExitStack() as stack:
        sandbox = stack.enter_context(closing(Sandbox()))
        log = log or sandbox.directory / "ray.log"
        stack.callback(_collect_output, sandbox.directory, log)
        variables = SETTINGS | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
        gpu_ids = find_usable_gpus() if gpus else []
        process = _start_host(sandbox, cpus or count_local_cores(), gpu_ids, variables)
        assert process.stdout
        with process.stdout as pipe, redirect_ray_output(log):
            import_with_writable_home(*preload)
            address = pipe.read().decode()
        if not address:
            process.wait()
            text = (sandbox.directory / HOST_OUTPUT).read_text(errors="replace").strip()
            raise InputError(f"Ray did not start: {text.splitlines()[-1] if text else 'it died'}")
        workers = WORKER_VARIABLES | {"HOME": get_writable_home()}
        stack.enter_context(
            connect_driver(address, log, {"env_vars": workers}, variables=variables)
        )
        yield


def _start_host(
    sandbox: Sandbox, cpus: int, gpus: list[str], variables: dict[str, str]
) -> "subprocess.Popen[bytes]":
    # Unless its home holds this file, Ray asks cloud metadata addresses who hosts it.
    (sandbox.directory / "ray_bootstrap_config.yaml").write_text("{}")
    overrides = {
        "HOME": str(sandbox.directory),
        "PYTHONUSERBASE": site.getuserbase(),  # what `pip install --user` put in the real home
        "RAY_TMPDIR": str(sandbox.directory),
    }
    if read_memory_limit() < psutil.virtual_memory().total:
        resources = {"memory": int(TASK_MEMORY_FRACTION * (free := get_free_memory()))}
        overrides["RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES"] = str(free - resources["memory"])
        resources |= json.loads(os.environ.get("RAY_OVERRIDE_RESOURCES") or "{}")
        overrides["RAY_OVERRIDE_RESOURCES"] = json.dumps(resources)
    with (sandbox.directory / HOST_OUTPUT).open("wb") as output:
        return sandbox.start(
            [sys.executable, "-P", host.__file__, str(cpus), str(len(gpus))],
            env=os.environ | variables | overrides | make_gpu_variables(gpus),
            stdout=subprocess.PIPE,
            stderr=output,
        )


def _collect_output(directory: Path, log: Path) -> None:
    logs = directory / "ray" / "session_latest" / "logs"
    for path in [directory / HOST_OUTPUT, *sorted({*logs.glob("worker-*"), *logs.glob("*.err")})]:
        with suppress(OSError):
            lines = path.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
            if printed := [line for line in lines if not line.startswith(":")]:
                LogFile(log).write("".join([f"--- {path.name}\n", *printed]))
