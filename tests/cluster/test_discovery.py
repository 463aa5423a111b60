"""Which cluster is up, from the files that Ray's launcher leaves. Nothing here is contacted."""

import json
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from recsweep import InputError
from recsweep.cluster.discovery import find_cluster

ROOT = Path(__file__).parents[2]
UP = {"state": "running", "tags": {"ray-node-status": "up-to-date"}}


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Leaves what `ray up` would for one of our files, and returns its record of the config."""
    for name in ("HOME", "XDG_STATE_HOME", "TMPDIR", "RAY_TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("RAY_ADDRESS", "RECSWEEP_CLUSTER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    (tmp_path / "ray").mkdir()

    def write_record(file="cluster.yaml", head=UP, **changes):
        config = yaml.safe_load((ROOT / file).read_text()) | changes
        name = config["cluster_name"]
        state = {config["provider"].get("head_ip", ""): head}
        (tmp_path / "ray" / f"cluster-{name}.state").write_text(json.dumps(state))
        (record := tmp_path / f"ray-config-{name}").write_text(json.dumps({"config": config}))
        return record

    return write_record


def test_only_our_own_cluster_that_came_up_counts(launch, monkeypatch):
    assert find_cluster() is None
    launch(head={"state": "running", "tags": {"ray-node-status": "update-failed"}})
    assert find_cluster() is None
    launch(file_mounts={})
    assert find_cluster() is None
    launch()
    with monkeypatch.context() as as_another_user:
        as_another_user.setattr(os, "getuid", lambda: -1)
        assert find_cluster() is None
    assert find_cluster().name == "the cluster recsweep (HEAD_ADDRESS)"
    monkeypatch.setenv("RAY_ADDRESS", "local")
    assert find_cluster() is None


def test_a_cluster_outlasts_a_restart_of_the_laptop_but_not_ray_down(launch, tmp_path):
    record = launch()
    assert find_cluster()
    for path in (record, *(tmp_path / "ray").iterdir()):
        path.unlink()
    assert find_cluster()
    launch(head={"state": "terminated", "tags": {}, "teardown_complete": True}).unlink()
    assert find_cluster() is None
    (tmp_path / "ray" / "cluster-recsweep.state").unlink()
    assert find_cluster() is None


def test_of_two_clusters_the_user_names_one(launch, monkeypatch):
    launch(), launch(cluster_name="other")
    with pytest.raises(InputError, match="RECSWEEP_CLUSTER"):
        find_cluster()
    monkeypatch.setenv("RECSWEEP_CLUSTER", "other")
    assert "other" in find_cluster().name
    monkeypatch.setenv("RECSWEEP_CLUSTER", "another")
    with pytest.raises(InputError, match="no cluster of that name"):
        find_cluster()


def test_a_cloud_is_asked_only_from_ray_up_until_its_head_is_gone(launch, monkeypatch):
    heads, asked = ["i-1"], []
    cloud = SimpleNamespace(
        non_terminated_nodes=lambda tags: asked.append(tags) or heads,
        external_ip={"i-1": "the-head"}.get,
    )
    monkeypatch.setattr("ray.autoscaler._private.providers._get_node_provider", lambda *_: cloud)
    assert find_cluster() is None and not asked
    launch("cluster-aws.yaml")
    assert find_cluster().name == "the cluster recsweep-aws (the-head)"
    heads.clear()
    assert find_cluster() is None and find_cluster() is None and len(asked) == 2


def test_a_client_address_is_refused_with_the_way_out(launch, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://head:10001")
    with pytest.raises(InputError, match="ray job submit"):
        find_cluster()


@pytest.mark.parametrize("file", ["cluster.yaml", "cluster-aws.yaml"])
def test_the_files_keep_the_cluster_private(file):
    config = yaml.safe_load((ROOT / file).read_text())
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    for role in ("head", "worker"):
        assert "--disable-usage-stats" in config[f"{role}_start_ray_commands"][-1]
    assert all((ROOT / path).exists() and path != "." for path in config["file_mounts"].values())
