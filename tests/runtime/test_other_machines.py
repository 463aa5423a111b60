"""The local Ray on other machines: a container with a read-only home, a Slurm job, and a Mac."""

import os
import shutil
import subprocess
import sys

import pytest

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
READ_ONLY_HOME = 'mount --bind -o ro "$HOME" "$HOME" && exec "$@"'
DRIVER = """
from pathlib import Path
from recsweep.core import cgroups
cgroups.MOUNT, cgroups.MEMBERSHIP = Path("groups"), Path("groups/membership")
import ray
from recsweep.algos.registry import build_model
from recsweep.runtime.local import local_ray

def writes_and_reads():
    from ray.tune import Trainable  # the base of RLlib's algorithms, which makes their directory
    return Path(Trainable().logdir).is_dir(), (Path.home() / "loans.csv").read_text()

build_model("ppo").check(None)  # which imports RLlib before Ray starts
with local_ray(cpus=1):
    print(*ray.get(ray.remote(writes_and_reads).remote()), *writes_and_reads())
    held = ray.cluster_resources()
    print(held["memory"] + held["object_store_memory"] <= 2 * 10**9)
"""
# In the process that starts Ray, has Ray find the GPU of an Apple Silicon Mac.
MAC = """
import sys
from pathlib import Path
if any(word.endswith("host.py") for word in sys.orig_argv):
    from ray._private import accelerators
    vars(accelerators.get_accelerator_manager_for_resource).clear()  # what the import had found
    Apple = accelerators.AppleGPUAcceleratorManager
    Apple._is_apple_silicon = lambda: True
    Apple._is_metal_gpu_available = lambda: not Path(__file__).with_name("asked").touch()
"""
COUNT_GPUS = """
import ray
from recsweep.runtime import gpus
from recsweep.runtime.local import local_ray
gpus._has_driver = lambda: False
with local_ray(cpus=1):
    print(ray.cluster_resources().get("GPU", 0))
"""


def can_mount():
    return shutil.which("unshare") and not subprocess.run([*OWN_MOUNTS, "true"]).returncode


@pytest.mark.skipif(not can_mount(), reason="needs a mount namespace")
@pytest.mark.slow
def test_agents_need_no_writable_home_and_ray_keeps_to_a_nested_memory_limit(tmp_path):
    files = {"home/loans.csv": "loans", "groups/membership": "0::/job/step"}
    for name, text in (files | {"groups/job/memory.max": "2000000000"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (temp := tmp_path / "temp").mkdir()
    done = subprocess.run(
        [*OWN_MOUNTS, "sh", "-c", READ_ONLY_HOME, "sh", sys.executable, "-c", DRIVER],
        env=os.environ | {"HOME": str(tmp_path / "home"), "TMPDIR": str(temp)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "True loans True loans\nTrue\n", done.stderr
    assert not list(temp.iterdir()) and (tmp_path / "home/loans.csv").exists()


def test_a_macs_gpu_is_given_to_no_trial(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(MAC)
    variables = {name: value for name, value in os.environ.items() if "VISIBLE" not in name}
    done = subprocess.run(
        [sys.executable, "-c", COUNT_GPUS],
        env=variables | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "0\n" and (tmp_path / "asked").exists(), done.stderr
