"""Which cluster a sweep runs on, determined from local files only."""

import os
import sys
from pathlib import Path

from recsweep.cluster.attached import AttachedCluster
from recsweep.cluster.base import Cluster
from recsweep.cluster.head import Head
from recsweep.cluster.launched import list_running_clusters, read_head_config, save_config
from recsweep.cluster.paths import JOB_FILE
from recsweep.core.errors import InputError


def find_cluster() -> Cluster | None:
    """`None` is this machine, or the Ray that the caller has already joined."""
    address = os.environ.get("RAY_ADDRESS")
    if address == "local" or ("ray" in sys.modules and sys.modules["ray"].is_initialized()):
        return None
    if address:
        return AttachedCluster(address)
    if config := read_head_config():
        return Head(config, ["sh", "-c"], "this machine")
    running = list_running_clusters()
    if len(running) > 1:
        names = " and ".join(config["cluster_name"] for config, _ in running)
        raise InputError(f"The clusters {names} are up. Name one in RECSWEEP_CLUSTER.")
    if not running:
        if requested := os.environ.get("RECSWEEP_CLUSTER"):
            raise InputError(f"RECSWEEP_CLUSTER is {requested}, and no cluster of that name is up.")
        return None
    config, host = running[0]
    save_config(config)
    return Head.from_ssh(config, host)


def cancel_sweep(directory: Path) -> None:
    if not (directory / JOB_FILE).exists():
        others = [str(path.parent) for path in Path("sweeps").glob(f"*/{JOB_FILE}")]
        hint = f" These may be, for --out: {', '.join(others)}." if others else ""
        raise InputError(f"No sweep in {directory} is running on a cluster.{hint}")
    if not isinstance(head := find_cluster(), Head):
        raise InputError("No cluster of `ray up` is up, so there is nothing to cancel.")
    head.cancel(directory)
