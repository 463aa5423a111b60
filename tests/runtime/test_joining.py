"""Other programs and the local Ray: its token, and a Ray that does not start."""

import os
import subprocess
import sys

import ray

LOOK = """
import sys
from recsweep.cluster.attached import AttachedCluster
print(len(AttachedCluster(sys.argv[1]).query_resources().nodes), "node")
"""
START = "from recsweep.runtime.local import local_ray\nwith local_ray(): pass"


def run(script, *arguments, **variables):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_only_a_program_with_the_token_can_join(ray_running):
    address = f"localhost:{ray.get_runtime_context().gcs_address.rpartition(':')[2]}"
    token = ray.get(ray.remote(lambda: os.environ["RAY_AUTH_TOKEN"]).remote())
    assert run(LOOK, address, RAY_AUTH_TOKEN=token).stdout == "1 node\n"
    assert "refused this machine's token" in run(LOOK, address, RAY_AUTH_MODE="disabled").stderr


def test_a_ray_that_does_not_start_gives_its_reason():
    done = run(START, RAY_OVERRIDE_RESOURCES='{"CPU": -1}')
    assert "InputError: Ray did not start: ValueError" in done.stderr
