"""A cluster that grows and shrinks: workers that don't join, and workers that are left idle."""

import math
import time

import pytest
import ray

from recsweep.cluster import workers
from recsweep.sweep.execution import searcher
from recsweep.sweep.execution.engine import run_schedule
from recsweep.sweep.execution.resources import list_live_nodes
from recsweep.sweep.search.schedule import Progress, Schedule
from recsweep.sweep.storage.directory import open_sweep
from recsweep.sweep.storage.lock import lock_directory
from recsweep.tuning import plan_sweep

LAUNCH = "12:00\tINFO node_provider.py:4 -- Failed to launch {} nodes of type gpu-worker: {}\n"
SETUP = "12:00\tERROR autoscaler.py:5 -- Terminating the node with id 10.0.0.3. (launch failed)\n"


def test_missing_workers_are_reported_once_with_each_new_error(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.setattr(workers, "POLL_INTERVAL", 0)
    (log := tmp_path / "ray/session_latest/logs/monitor.log").parent.mkdir(parents=True)
    log.write_text(LAUNCH.format(8, "from an earlier sweep"))
    nodes, shown = [{}], []
    watch = workers.WorkerMonitor(2, lambda: nodes, workers.wrap_with_notes(shown.append))

    def get_report(logged=""):
        log.write_text(log.read_text() + logged)
        watch(Progress(0, 1, 0, None))
        return capsys.readouterr().err

    assert "No worker has joined, so the trials are waiting. A new one takes" in get_report()
    assert "last error: Over quota." in get_report(LAUNCH.format(8, "Over quota."))
    assert get_report(LAUNCH.format(3, "Over quota.") + "12:00\tERROR updater.py:1 -- !!!\n") == ""
    nodes.append({"CPU": 8})
    assert get_report() == ""
    assert "Only 1 of 2 workers joined" in get_report(SETUP) and "(launch failed)" in shown[-1].note
    nodes.append({"CPU": 8})
    assert get_report(SETUP) == shown[-1].note == "" and len(shown) == 6


@pytest.mark.slow
def test_a_sweeps_tail_holds_only_what_is_running(ray_running, tmp_path, monkeypatch):
    """The search then goes on to its test runs, in new processes."""
    monkeypatch.setattr(searcher, "IDLE_TIMEOUT", 0.5)
    freed = tmp_path / "freed"
    entry = {"settings": {"until": str(freed)}, "search": {"choice": [0, 1]}, "trials": 2}
    plan = plan_sweep({"seeds": 1, "models": {"waiting_model:Waiting": entry}}, "demo", cpus=2)

    def watch(progress):
        groups = ray.util.placement_group_table().values()
        if progress.done == 1 and sum(group["state"] != "REMOVED" for group in groups) == 1:
            freed.touch()

    with lock_directory(tmp_path / "out", plan) as database:
        run_schedule(Schedule(plan, database), tmp_path / "out", watch, full_size=list_live_nodes())
    assert freed.exists()
    assert [trial.status for trial in open_sweep(tmp_path / "out").trials] == ["ok"] * 3


@pytest.mark.slow
def test_a_sweep_ends_though_most_of_its_nodes_never_come(ray_running, tmp_path, monkeypatch):
    """Trials that were waiting for those nodes take over the processes that are free."""
    monkeypatch.setattr(searcher, "IDLE_TIMEOUT", math.inf)
    [node] = list_live_nodes()
    # Each trial needs most of a node's memory, so only one runs at a time.
    entry = {"settings": {"gigabytes": 0.6 * node["memory"] / 2**30}}
    plan = plan_sweep({"seeds": 6, "models": {"toy_models:Toy": entry}}, "demo")
    deadline = time.monotonic() + 120

    def watch(progress):
        assert time.monotonic() < deadline, f"stuck at {progress}"

    with lock_directory(tmp_path, plan) as database:
        run_schedule(Schedule(plan, database), tmp_path, watch, full_size=[node] * 3)
    assert [trial.status for trial in open_sweep(tmp_path).trials] == ["ok"] * 6
