"""The `ray` command of a cluster's nodes: Ray's own, with safer defaults.

It contacts no external address, and counts only the GPUs that torch can run on.
"""

import os
import socket
import sys
from importlib.metadata import distribution

import yaml

from recsweep.cluster.paths import BOOTSTRAP_CONFIG
from recsweep.runtime.gpus import find_usable_gpus, make_gpu_variables
from recsweep.runtime.private import make_node_variables


def main() -> None:
    os.environ.update(make_node_variables())
    if sys.argv[1:2] == ["start"]:
        os.environ.update(make_gpu_variables(gpus := find_usable_gpus()))
        # A later value, the user's, wins.
        sys.argv[2:2] = [f"--node-ip-address={get_node_address()}", f"--num-gpus={len(gpus)}"]
    distribution("ray").entry_points["ray"].load()()


def get_node_address() -> str:
    """Return this node's IP address. Ray would find it by connecting to a public DNS server."""
    if "RAY_HEAD_IP" not in os.environ and BOOTSTRAP_CONFIG.expanduser().exists():
        provider = yaml.safe_load(BOOTSTRAP_CONFIG.expanduser().read_bytes())["provider"]
        if "head_ip" in provider:
            return socket.gethostbyname(provider["head_ip"])
    connection = os.environ.get("SSH_CONNECTION", "").split()
    return connection[2] if connection else "127.0.0.1"


if __name__ == "__main__":
    main()
