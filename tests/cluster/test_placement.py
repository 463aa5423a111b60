"""Who gets which cores and GPUs, with Ray's logical GPUs."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsweep import Histories
from recsweep.algos.registry import build_model
from recsweep.sweep.execution import resources
from recsweep.sweep.execution.dispatch import Dispatcher
from recsweep.sweep.execution.resources import Capacity
from recsweep.sweep.jobs import Outcome, ResourceRequest
from recsweep.sweep.search.schedule import Schedule
from recsweep.sweep.storage.lock import lock_directory
from recsweep.tuning import plan_sweep

GB = 2**30
CPU_NODE = {"CPU": 16, "memory": 64 * GB}
GPU_NODE = {"CPU": 8, "GPU": 2, "memory": 32 * GB}
WORKSTATION = {"CPU": 32, "GPU": 1, "memory": 128 * GB}
LARGE_STEPS = {"sasrec": {"settings": {"batch_size": 4096, "embedding_size": 256}}}


def test_a_trials_share_of_a_gpu_follows_its_memory_and_the_cap():
    capacity = Capacity.from_nodes([CPU_NODE, GPU_NODE])
    shares = [
        capacity.allocate(ResourceRequest(size * GB, 0, 30), "cuda").gpus for size in (0, 3, 30)
    ]
    assert shares == [0.25, 0.5, 1]
    assert [b["GPU"] for b in capacity.allocate(ResourceRequest(0, 2, 30), "cuda").bundles] == [
        0.25
    ] * 3
    assert capacity.allocate(ResourceRequest(0, 0, 0), "cuda").device == "cpu"
    assert (
        Capacity.from_nodes([CPU_NODE, GPU_NODE], gpus=0).choose_device(ResourceRequest(0, 0, 30))
        == "cpu"
    )
    assert [Capacity.from_nodes([GPU_NODE], gpus=cap).gpus for cap in (None, 1, 5)] == [2, 1, 2]


@pytest.mark.parametrize(("node", "least"), [(GPU_NODE, 2), (WORKSTATION, 8)])
def test_gpus_go_to_trials_that_they_get_through_faster_than_all_the_cores(node, least):
    devices = [
        Capacity.from_nodes([node]).choose_device(ResourceRequest(0, 0, x))
        for x in (least - 0.1, least)
    ]
    assert devices == ["cpu", "cuda"]


def test_the_estimates_tell_small_steps_from_large_ones():
    short, long = (
        Histories.from_lengths(np.arange(users * length) % 3000, np.full(users, length), 3000)
        for users, length in ((40_000, 9), (6000, 160))
    )
    for name in ("nais", "fism", "chrl", "hierarchical"):
        assert build_model(name).gpu_speedup(short) < 2
    for name in ("nais", "lightgcn", "sasrec", "gru4rec"):
        assert build_model(name).gpu_speedup(long) > 3
    assert build_model("chrl", {"agent_batch_size": 8192}).gpu_speedup(short) > 8


@given(
    st.lists(st.sampled_from([CPU_NODE, GPU_NODE]), min_size=1, max_size=3),
    st.builds(
        ResourceRequest, st.integers(0, 100 * GB), st.integers(0, 60), st.sampled_from([0, 3, 30])
    ),
    st.sampled_from([None, 0, 1]),
    st.sampled_from([None, "cuda"]),
)
def test_every_trial_fits_whatever_nodes_are_left(nodes, needs, cap, earlier_device):
    capacity = Capacity.from_nodes(nodes, gpus=cap)
    placement = capacity.allocate(needs, earlier_device or capacity.choose_device(needs))
    free = [dict(node) for node in nodes]
    for bundle in placement.bundles:
        node = next(n for n in free if all(n.get(kind, 0) >= bundle[kind] for kind in bundle))
        node.update({kind: node[kind] - bundle[kind] for kind in bundle})
    assert placement.gpus <= capacity.gpus and placement.slots <= capacity.slots


@contextmanager
def open_schedule(models, directory):
    plan = plan_sweep({"seeds": 40, "models": models}, "demo")
    with lock_directory(directory, plan) as database:
        yield Schedule(plan, database)


def fill(dispatcher, nodes, running):
    """Start jobs until none has room, and return each one's model and device."""
    before = len(running)
    while chosen := dispatcher.pop_next_job(
        Capacity.from_nodes(nodes), [place for _, place in running]
    ):
        running.append(chosen)
    return [(job.key.model, place.device) for job, place in running[before:]]


@pytest.mark.parametrize("order", [1, -1])
def test_cores_and_a_gpu_work_together_whichever_trials_come_first(order, tmp_path):
    models = dict([("nais", None), *LARGE_STEPS.items()][::order])
    with open_schedule(models, tmp_path) as schedule:
        dispatcher, running = Dispatcher(schedule), []
        on_gpu, on_core = ("sasrec", "cuda"), ("nais", "cpu")
        assert fill(dispatcher, [WORKSTATION], running) == [on_gpu] * 4 + [on_core] * 28
        del running[-1]
        assert fill(dispatcher, [WORKSTATION], running) == [on_core]
        schedule.requeue(running.pop(0)[0])
        assert fill(dispatcher, [WORKSTATION], running) == [on_gpu]


def test_the_seeds_of_a_configuration_share_a_device_when_a_gpu_appears(tmp_path):
    with open_schedule(LARGE_STEPS, tmp_path) as schedule:
        dispatcher, running = Dispatcher(schedule), []
        assert set(fill(dispatcher, [CPU_NODE], running)) == {("sasrec", "cpu")}
        assert set(fill(dispatcher, [CPU_NODE, GPU_NODE], running)) == {("sasrec", "cpu")}
        run = {"metrics": {"ndcg@10": 0}, "curves": {}, "diagnostics": {}, "device": "cpu"}
        schedule.finish(running[0][0], Outcome(json.dumps(run)), 1)
    with open_schedule(LARGE_STEPS, tmp_path) as resumed:
        assert set(fill(Dispatcher(resumed), [GPU_NODE], [])) == {("sasrec", "cpu")}


@pytest.mark.parametrize(("usable", "device"), [([], "cpu"), (["0"], "cuda")])
def test_a_programs_own_ray_on_a_mac_gives_trials_no_gpu(usable, device, tmp_path, monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: True)
    monkeypatch.setattr(resources, "list_live_nodes", lambda: [GPU_NODE])
    monkeypatch.setattr(resources, "find_usable_gpus", lambda: usable)
    with open_schedule(LARGE_STEPS, tmp_path) as schedule:
        assert set(fill(Dispatcher(schedule), [GPU_NODE], [])) == {("sasrec", device)}


def tune(directory, *arguments):
    logical = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 2}', "CUDA_VISIBLE_DEVICES": "98,99"}
    return subprocess.run(
        [sys.executable, "-m", "platform.tune", "--local", "--out", directory, *arguments],
        cwd=Path(__file__).parents[1] / "support",
        env=os.environ | logical,
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
def test_four_trials_share_the_one_gpu_that_the_cap_allows(tmp_path):
    log_file, config = tmp_path / "log_file", tmp_path / "sweep.yaml"
    config.write_text(f"models: {{'gpu_models:OnGpu': {{settings: {{log_file: {log_file}}}}}}}")
    done = tune(tmp_path / "out", config, "--cpus", "6", "--gpus", "1", "--seeds", "6")
    assert done.returncode == 0, done.stderr
    lines = [line.split() for line in log_file.read_text().splitlines()]
    assert len(lines) == 6 and len({pid for pid, *_ in lines}) == 4
    assert {tuple(rest) for _, *rest in lines} == {("0.25", "98", "cuda")}
    assert set(pd.read_parquet(tmp_path / "out" / "results.parquet")["device"]) == {"cuda"}


@pytest.mark.slow
def test_a_gpu_that_torch_cannot_run_on_is_an_error_and_fails_no_trial(tmp_path):
    done = tune(tmp_path, "--set", "models=sasrec", "--set", "embedding_size=1024", "--seeds", "1")
    assert done.returncode == 2 and "torch can't run on it" in done.stderr
    assert "--gpus 0" in done.stderr and not (tmp_path / "results.parquet").exists()
