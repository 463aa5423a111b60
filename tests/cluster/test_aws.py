"""cluster-aws.yaml with Ray's real AWS provider and autoscaler, against a stand-in for EC2."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from mock_ec2 import HEAD, QUOTA_ERROR, simulate_ec2
from namespace_hosts import CHECKOUT, PID_NAMESPACE, create_isolated_host, wait_until

ACCESS = yaml.safe_load((CHECKOUT / "cluster-aws-access.yaml").read_text())
[POLICY] = ACCESS["Resources"]["HeadRole"]["Properties"]["Policies"]
STATEMENTS = POLICY["PolicyDocument"]["Statement"]
ALLOWED = {action for statement in STATEMENTS for action in statement["Action"]}
CONFIG = yaml.safe_load((CHECKOUT / "cluster-aws.yaml").read_text())
# What `ray up` does before it starts the head.
COMPLETE = """
import json, sys
from ray.autoscaler.sdk import bootstrap_config
print(json.dumps(bootstrap_config(json.load(sys.stdin), no_config_cache=True)))
"""
in_namespaces = pytest.mark.skipif(
    "RECSWEEP_TEST_SITE" not in os.environ, reason="`make test-cluster` runs it"
)


def test_the_template_lets_in_only_the_users_ssh_and_the_nodes_own_traffic():
    resources, ssh_from = ACCESS["Resources"], ACCESS["Parameters"]["SshFrom"]
    [rule] = resources["Group"]["Properties"]["SecurityGroupIngress"]
    assert (rule["FromPort"], rule["ToPort"], rule["CidrIp"]) == (22, 22, {"Ref": "SshFrom"})
    between = resources["BetweenNodes"]["Properties"]
    assert between["SourceSecurityGroupId"] == between["GroupId"]
    ranges = ["203.0.113.7/32", "198.51.0.0/16", "0.0.0.0/0", "0.0.0.0/1", "203.0.113.7"]
    assert [text for text in ranges if re.fullmatch(ssh_from["AllowedPattern"], text)] == ranges[:2]


def test_the_head_may_change_only_its_own_clusters_instances():
    name, kinds = ACCESS["Parameters"]["ClusterName"]["Default"], CONFIG["available_node_types"]
    assert CONFIG["cluster_name"] == name
    assert kinds["head"]["node_config"]["IamInstanceProfile"] == {"Name": f"{name}-head"}
    assert all(kind["node_config"]["SecurityGroupIds"] for kind in kinds.values())
    changes = {"ec2:RunInstances", "ec2:CreateTags", "ec2:TerminateInstances"}
    assert ALLOWED - changes == {"ec2:DescribeInstances", "iam:CreateServiceLinkedRole"}
    for statement in STATEMENTS:
        resource = str(statement["Resource"])
        if statement["Action"] != ["ec2:DescribeInstances"] and re.search(
            r"instance/|^\*", resource
        ):
            assert "Condition" in statement


@pytest.fixture(scope="module")
def account():
    """The requests, the environment of a machine with its own home, and the completed config."""
    with create_isolated_host() as own, simulate_ec2() as (requests, variables):
        done = subprocess.run(
            [sys.executable, "-c", COMPLETE],
            input=json.dumps(CONFIG),
            env=own | variables,
            cwd=CHECKOUT,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        yield requests, own | variables, json.loads(done.stdout.splitlines()[-1])


@in_namespaces
def test_ray_makes_no_security_group_and_no_role(account):
    requests, _, config = account
    made = {r["Action"] for r in requests if not r["Action"].startswith("Describe")}
    assert made == {"CreateKeyPair"}
    assert "IamInstanceProfile" not in config["available_node_types"]["gpu-worker"]["node_config"]


@in_namespaces
def test_a_sweep_says_that_the_quota_keeps_workers_from_joining(account):
    requests, variables, config = account
    home = Path(variables["HOME"])
    (python := home / ".recsweep/venv/bin/python").parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o700)
    (home / ".recsweep/checkout").symlink_to(CHECKOUT)
    mounts = {"file_mounts": {path: path for path in config["file_mounts"]}}
    (home / "ray_bootstrap_config.yaml").write_text(json.dumps(config | mounts))
    # `ray up` gives the head these.
    head = {"RAY_enable_autoscaler_v2": "1", "RAY_OVERRIDE_RESOURCES": '{"CPU": 0}'}
    head |= {"RAY_CLOUD_INSTANCE_ID": HEAD, "RAY_NODE_TYPE_NAME": "head"}
    start = config["head_start_ray_commands"][-1].replace(
        "~/.recsweep/bin/ray", f"{python} -m recsweep.cluster.ray_command"
    )
    tune = f"{python} -m platform.tune --set models=popularity --out out"
    requests.clear()
    with (said := home / "said").open("w") as output:
        machine = subprocess.Popen(
            [*PID_NAMESPACE, "bash", "-c", f"{start} && {tune}; :"],
            env=variables | head,
            cwd=home,
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: "last error" in said.read_text() or machine.poll() is not None, 120)
    finally:
        machine.kill()
        machine.wait()
        logs = home.glob("ray/session_latest/logs/monitor.*")
        print(*(path.read_text()[-3000:] for path in [said, *logs]))
    notes = [line for line in said.read_text().splitlines() if line.startswith("Note: No worker")]
    assert len(notes) == 2 and QUOTA_ERROR in notes[1], said.read_text()

    assert {f"ec2:{request['Action']}" for request in requests} <= ALLOWED
    launch = next(request for request in requests if request["Action"] == "RunInstances")
    tag = [launch[f"TagSpecification.1.Tag.1.{part}"] for part in ("Key", "Value")]
    assert tag == ["ray-cluster-name", CONFIG["cluster_name"]]
    assert launch["SecurityGroupId.1"] == "SECURITY_GROUP_ID"
    assert not [name for name in launch if name.startswith("IamInstanceProfile")]
