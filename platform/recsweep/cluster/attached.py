"""A running Ray that this machine is a node of, with the sweep's driver in this process."""

import os
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from recsweep.cluster.base import Cluster, OnProgress
from recsweep.cluster.launched import Config, read_head_config
from recsweep.cluster.shipping import read_package_files, read_user_files, write_files
from recsweep.cluster.workers import WorkerMonitor, wrap_with_notes
from recsweep.core.errors import InputError
from recsweep.runtime import private
from recsweep.runtime.driver import WORKER_VARIABLES, connect_driver
from recsweep.sweep.execution.resources import ClusterInfo, Resources, list_live_nodes
from recsweep.sweep.plan import Plan
from recsweep.sweep.search.schedule import Schedule
from recsweep.sweep.storage.directory import LOG
from recsweep.sweep.storage.lock import get_library_versions

CONNECT_TIMEOUT = 10
OUTPUT_FLUSH_DELAY = 0.5
LOCAL_HINT = "--local runs the sweep on this machine."


class AttachedCluster(Cluster):
    def __init__(self, address: str) -> None:
        if "://" in address:
            raise InputError(
                f"RAY_ADDRESS is {address}, and a sweep needs HOST:PORT of the head. Run it on a "
                f"node of the cluster, as `ray job submit` does. {LOCAL_HINT}"
            )
        self.address, self.name = address, f"the Ray cluster at {address}"

    def query_resources(self) -> ClusterInfo:
        with self._connect(Path(os.devnull), {}):
            return ClusterInfo(list_live_nodes(), self._get_max_nodes(), get_library_versions())

    def run(self, plan: Plan, schedule: Schedule, directory: Path, show: OnProgress) -> None:
        if schedule.finished:
            return
        from recsweep.sweep.execution.engine import run_schedule

        with tempfile.TemporaryDirectory(prefix="recsweep-") as scratch:
            environment = _make_runtime_env(plan, Path(scratch))
            with self._connect(directory / LOG, environment):
                if config := self._get_config():
                    show = WorkerMonitor(
                        config["max_workers"], list_live_nodes, wrap_with_notes(show)
                    )
                run_schedule(schedule, directory, show, self._get_max_nodes())
                time.sleep(OUTPUT_FLUSH_DELAY)

    def _get_config(self) -> Config | None:
        return read_head_config() if self.address == "auto" else None

    def _get_max_nodes(self) -> list[Resources]:
        return list_autoscaled_nodes(config) if (config := self._get_config()) else []

    @contextmanager
    def _connect(self, log: Path, environment: dict[str, Any]) -> Iterator[None]:
        import ray

        with ExitStack() as stack:
            try:
                address = self._probe_address()
                stack.enter_context(
                    connect_driver(address, log, environment, stream=log.name == LOG)
                )
            except ray.exceptions.AuthenticationError:
                raise InputError(
                    f"Can't use {self.name}: it refused this machine's token. Put the cluster's "
                    "in ~/.ray/auth_token or RAY_AUTH_TOKEN."
                ) from None
            except (OSError, RuntimeError, ValueError) as error:
                raise InputError(f"Can't use {self.name}: {error}. {LOCAL_HINT}") from error
            yield

    def _probe_address(self) -> str:
        """Return the address if it accepts a connection. Ray itself would retry for minutes."""
        address = private.read_ray_address() if self.address == "auto" else self.address
        if not address:
            raise ConnectionError("Ray is not running on this machine")
        parts = urlsplit(f"//{address}")
        if not parts.port:
            raise ValueError("the address has no port")
        socket.create_connection((parts.hostname, parts.port), CONNECT_TIMEOUT).close()
        if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
            raise ConnectionError("this machine is not one of its nodes")
        return address


def list_autoscaled_nodes(config: Config) -> list[Resources]:
    """The nodes of a cloud cluster at its largest. On-premises nodes declare no resources."""
    types = config["available_node_types"]
    counts = {name: spec.get("max_workers", 0) for name, spec in types.items()}
    workers = [types[name]["resources"] for name, count in counts.items() for _ in range(count)]
    nodes = [types[config["head_node_type"]]["resources"], *workers[: config["max_workers"]]]
    return nodes if any("CPU" in node and "memory" in node for node in nodes) else []


def _make_runtime_env(plan: Plan, scratch: Path) -> dict[str, Any]:
    """Ray copies these directories to each node once, and puts them first on its workers' path."""
    write_files(read_package_files(), scratch)
    environment: dict[str, Any] = {"py_modules": [str(scratch / "recsweep")]}
    if files := read_user_files(plan.code):
        write_files(files, scratch / "own")
        environment["working_dir"] = str(scratch / "own")
    # Keep a submitted job's own values: Ray refuses a second value.
    job = private.get_job_runtime_env()
    variables = {k: v for k, v in WORKER_VARIABLES.items() if k not in job.get("env_vars", ())}
    return {k: v for k, v in environment.items() if k not in job} | {"env_vars": variables}
