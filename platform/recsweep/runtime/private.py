"""All that recsweep needs of Ray's internals. Check each of these after upgrading Ray.

Ray is imported late, because it reads the environment on import.
"""

import json
import os
import re
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from recsweep.runtime.environment import RAY_SETTINGS

AUTOSCALER_ERROR = re.compile(
    r"(?:Failed to launch \d+ nodes of type \S+: |-- (?=Ray installation failed)"
    r"|\tERROR \S+ -- (?=\S*\w))(.+)"
)


def reload_authentication() -> None:
    """Ray keeps the first token and mode that it reads, though the next Ray may have others."""
    import ray
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    ray._config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def make_node_variables() -> dict[str, str]:
    """The environment in which `ray start` joins a cluster by way of `start_worker_node`."""
    return RAY_SETTINGS | {"RAY_START_HOOK": f"{__name__}.{start_worker_node.__name__}"}


def start_worker_node(parameters: Any, head: bool) -> None:
    """Finish `ray start --address`, which has parsed its options into `parameters`.

    With the address probe switched off, the command refuses to join a cluster. With it on, the
    command opens a socket to a public DNS server even if it has been given the node's address.
    """
    if head:
        return
    from click import get_current_context
    from ray._private.node import Node

    address, block = (get_current_context().params[name] for name in ("address", "block"))
    if not address:
        sys.exit("ray start needs --head or --address.")
    parameters.update(gcs_address=address)
    Node(parameters, shutdown_at_exit=block, spawn_reaper=block)
    _get_address_file().parent.mkdir(exist_ok=True)
    _get_address_file().write_text(address)
    if block:
        signal.pause()
    sys.exit()


def query_cloud_heads(config: dict[str, Any]) -> list[str]:
    """Ask the cloud for the addresses of a cluster's heads.

    The SDK's `get_head_node_ip` can't tell a head that is being set up from one that is gone.
    """
    from ray.autoscaler._private.providers import _get_node_provider

    provider = _get_node_provider(config["provider"], config["cluster_name"])
    heads = provider.non_terminated_nodes({"ray-node-type": "head"})
    internal = config["provider"].get("use_internal_ips")
    return list(map(provider.internal_ip if internal else provider.external_ip, heads))


def read_ray_address() -> str | None:
    """The address of the Ray that `ray start` has started on this machine."""
    return _get_address_file().read_text().strip() if _get_address_file().exists() else None


def read_autoscaler_errors(start: int | None) -> tuple[list[str], int]:
    """On a head, the errors logged after the byte `start` (unset, the end), and the log's length.

    Only the log has the cloud's reason for a failed launch: `ray status` leaves it out.
    """
    log = _get_temp_directory() / "session_latest" / "logs" / "monitor.log"
    with suppress(OSError), log.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        if start is not None:
            file.seek(start if start <= end else 0)  # a shorter one has been rotated
        return AUTOSCALER_ERROR.findall(file.read().decode(errors="replace")), file.tell()
    return [], 0


def find_launcher_configs() -> Iterator[Path]:
    """JSON files, each with a config that `ray up` has been given here under `config`."""
    return Path(tempfile.gettempdir()).glob("ray-config-*")


def get_launcher_state_path(cluster: str) -> Path:
    """A JSON file, with the state of each machine of a `local` cluster under its address."""
    return _get_temp_directory() / f"cluster-{cluster}.state"


def get_job_runtime_env() -> dict[str, Any]:
    """The runtime environment that `ray job submit` has given this process."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    return dict(job.get("runtime_env", {}))


def _get_address_file() -> Path:
    return _get_temp_directory() / "ray_current_cluster"


def _get_temp_directory() -> Path:
    system = os.environ.get("TMPDIR", "/tmp") if sys.platform == "linux" else "/tmp"
    return Path(os.environ.get("RAY_TMPDIR", system), "ray")
