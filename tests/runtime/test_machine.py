"""The cores, memory and GPUs that count, on made-up machines."""

import os
import sys
from types import SimpleNamespace

import pytest

from recsweep import Histories, InputError
from recsweep.algos.common.memory import require_memory
from recsweep.algos.registry import build_model
from recsweep.cluster import ray_command
from recsweep.core import cgroups
from recsweep.runtime import gpus
from recsweep.runtime.environment import override_environment
from recsweep.runtime.machine import count_local_cores, get_local_memory
from recsweep.training.device import choose_device

# A torch that sees three GPUs, and has no kernels for the second.
TORCH = """
from types import SimpleNamespace as Thing

cuda = Thing(device_count=lambda: 3)

def ones(size, device):
    if device == "cuda:1":
        raise RuntimeError("CUDA error: no kernel image is available\\nand more")
    return Thing(sum=lambda: Thing(item=lambda: size))
"""


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")

    def make(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return make


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 10**6}),
        ("0::/job/step/task", {"job/memory.max": 10**6, "job/step/task/memory.max": "max"}),
        ("0::/job/step", {"job/memory.max": 10**9, "job/step/memory.max": 10**6}),
        ("4:memory:/job/step\n0::/", {"memory/job/memory.limit_in_bytes": 10**6}),
        ("4:memory:/docker/not-mounted", {"memory/memory.limit_in_bytes": 10**6}),
    ],
)
def test_the_tightest_limit_above_this_process_bounds_memory(control_groups, membership, files):
    control_groups(membership, {"another-job/memory.max": 1})
    assert get_local_memory() > 10**9
    require_memory("ease", 10**7, "its weights", "")
    control_groups(membership, files)
    assert get_local_memory() == 10**6
    with pytest.raises(InputError, match=r"0\.0 GB is free"):
        require_memory("ease", 10**7, "its weights", "")


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "50000 100000"}, 1),
        ({"job/cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000}, 3),
        ({"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 8),
    ],
)
def test_a_quota_gives_whole_cores_and_at_least_one(control_groups, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    control_groups("2:cpu,cpuacct:/\n0::/job", files)
    assert count_local_cores() == cores


def test_only_gpus_that_run_a_kernel_are_given_to_ray(tmp_path, monkeypatch, capsys):
    (tmp_path / "torch.py").write_text(TORCH)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(gpus, "_has_driver", lambda: False)
    assert gpus.find_usable_gpus() == []
    monkeypatch.setattr(gpus, "_has_driver", lambda: True)
    assert gpus.find_usable_gpus() == ["0", "2"]
    assert "cuda:1 is not used" in capsys.readouterr().err
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7,5,3")
    assert gpus.find_usable_gpus() == ["7", "3"]
    assert "whl/cu126" in capsys.readouterr().err
    assert gpus.make_gpu_variables(["7", "3"]) == {"CUDA_VISIBLE_DEVICES": "7,3"}
    monkeypatch.setattr(gpus, "version", lambda name: "2.13.0+rocm7")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "4,2,1")
    assert gpus.make_gpu_variables(gpus.find_usable_gpus()) == {"HIP_VISIBLE_DEVICES": "4,1"}


def test_a_node_of_a_cluster_offers_only_gpus_that_work(monkeypatch):
    """Left to itself, Ray counts Apple's, Intel's and AMD's too."""
    ray = SimpleNamespace(entry_points={"ray": SimpleNamespace(load=lambda: list)})
    monkeypatch.setattr(ray_command, "distribution", lambda name: ray)
    monkeypatch.setattr(ray_command, "find_usable_gpus", lambda: ["1"])
    monkeypatch.setenv("RAY_HEAD_IP", "127.0.0.1")
    monkeypatch.setattr(sys, "argv", ["ray", "start", "--address=127.0.0.1:6379"])
    with override_environment({}):
        ray_command.main()
        assert "--num-gpus=1" in sys.argv and os.environ["CUDA_VISIBLE_DEVICES"] == "1"


def test_a_gpu_goes_only_to_torch_models_that_gain_and_only_if_it_works(monkeypatch, capsys):
    log = Histories.from_lists([[0, 1], [1, 2]], 3)
    small, large, ease = build_model("fism"), build_model("fism"), build_model("ease")
    large.gpu_speedup = lambda train: 10
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    assert choose_device(large, log) == "cpu"
    assert "cuda is not used" in capsys.readouterr().err
    with pytest.raises(InputError, match="can't run on cuda"):
        choose_device(large, log, "cuda")
    monkeypatch.setattr("recsweep.training.device.probe_device", lambda device: None)
    assert [choose_device(model, log) for model in (large, small, ease)] == ["cuda", "cpu", "cpu"]
    assert [choose_device(large, log, "cpu"), choose_device(small, log, "cuda")] == ["cpu", "cuda"]
