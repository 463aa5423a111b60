"""The clusters that `ray up` has launched from this machine, and where their heads are."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from recsweep.cluster.paths import BOOTSTRAP_CONFIG, CHECKOUT
from recsweep.core.errors import InputError
from recsweep.files import make_private_directory, write_atomically
from recsweep.runtime import private
from recsweep.runtime.environment import override_environment

Config = dict[str, Any]
"""A cluster's file, as `ray up` completed it."""
SSH_OPTIONS = {
    # Like `ray up`, check no host keys: a cloud gives the same address to different machines.
    "StrictHostKeyChecking": "no",
    "UserKnownHostsFile": os.devnull,
    "IdentitiesOnly": "yes",
    "ConnectTimeout": "15",
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "3",
    "LogLevel": "ERROR",
}


def list_running_clusters() -> list[tuple[Config, str]]:
    """Return the config and head address of each running cluster."""
    return [(config, host) for config in _list_launched() if (host := _get_head_address(config))]


def save_config(config: Config) -> None:
    """Ray's records are in temporary directories, which a restart of this machine may empty."""
    make_private_directory(_get_saved_path(config).parent)
    write_atomically(_get_saved_path(config), json.dumps(config), private=True)


def read_head_config() -> Config | None:
    config = _read_owned_json(BOOTSTRAP_CONFIG.expanduser())
    return config if _is_recsweep_cluster(config) and private.read_ray_address() else None


def make_ssh_command(config: Config, host: str) -> list[str]:
    """Return the argv prefix that runs a command line on `host`, logging in as `ray up` does."""
    auth = config["auth"]
    options = SSH_OPTIONS | {"ProxyCommand": auth.get("ssh_proxy_command")}
    flags = [f"-o{name}={value}" for name, value in options.items() if value]
    key = ["-i", auth["ssh_private_key"]] if auth.get("ssh_private_key") else []
    return ["ssh", "-C", "-T", *key, *flags, "-l", auth["ssh_user"], "--", host]


def _list_launched() -> list[Config]:
    """The latest config of each cluster that Ray's launcher has been given here."""
    latest = {
        config["cluster_name"]: config for _, config in sorted(_iter_records(), key=_rank_record)
    }
    requested = os.environ.get("RECSWEEP_CLUSTER")
    return [config for name, config in latest.items() if name == (requested or name)]


def _iter_records() -> Iterator[tuple[Path, Config]]:
    saved = (user_state_path("recsweep") / "clusters").glob("*.json")
    for path in [*saved, *private.find_launcher_configs()]:
        content = _read_owned_json(path)
        if _is_recsweep_cluster(config := content.get("config", content)):
            yield path, config


def _rank_record(record: tuple[Path, Config]) -> tuple[bool, bool, float]:
    """Sort key. Ray reuses an old record for a reverted file, so state comes before mtime."""
    path, config = record
    current = config["provider"].get("head_ip") in _read_state(config)
    return current, path != _get_saved_path(config), path.stat().st_mtime


def _read_state(config: Config) -> dict[str, Any]:
    return _read_owned_json(private.get_launcher_state_path(config["cluster_name"]))


def _get_head_address(config: Config) -> str | None:
    """Return `None` if the cluster never started. After teardown, also delete its record."""
    provider = config["provider"]
    if provider["type"] != "local":
        return _query_cloud_head(config)
    head = _read_state(config).get(provider["head_ip"], {})
    if head.get("teardown_complete"):
        _get_saved_path(config).unlink(missing_ok=True)
        return None
    is_up = head.get("state") == "running" and head["tags"].get("ray-node-status") == "up-to-date"
    was_up = (
        _read_owned_json(_get_saved_path(config)).get("provider", {}).get("head_ip")
        == provider["head_ip"]
    )
    return provider.get("external_head_ip", provider["head_ip"]) if is_up or was_up else None


def _query_cloud_head(config: Config) -> str | None:
    """Query the cloud provider, since neither the address nor `ray down` is recorded locally."""
    name = config["cluster_name"]
    try:
        # A laptop has no instance role, and boto3 would ask a metadata address for one.
        with override_environment({"AWS_EC2_METADATA_DISABLED": "true"} | dict(os.environ)):
            addresses = private.query_cloud_heads(config)
    except Exception as error:  # each cloud's library has errors of its own
        raise InputError(
            f"Can't find the head of the cluster {name}: {error}. --local runs the sweep on this "
            "machine."
        ) from error
    if addresses:
        return str(addresses[0])
    for path, record in list(_iter_records()):
        if record["cluster_name"] == name:
            path.unlink(missing_ok=True)
    print(f"Note: the cluster {name} has been taken down.", file=sys.stderr)
    return None


def _get_saved_path(config: Config) -> Path:
    return user_state_path("recsweep") / "clusters" / f"{config['cluster_name']}.json"


def _is_recsweep_cluster(config: Config) -> bool:
    return str(CHECKOUT / "pyproject.toml") in config.get("file_mounts", ())


def _read_owned_json(path: Path) -> Config:
    """Anyone can write to a temporary directory, and these files say where the data is sent."""
    with suppress(OSError, ValueError, TypeError):
        if path.lstat().st_uid == os.getuid():
            return dict(json.loads(path.read_bytes()))
    return {}
