"""Sweeps on a real Ray."""

import asyncio
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import ray

import recsweep
from recsweep.sweep.execution.resources import Capacity, list_live_nodes
from recsweep.sweep.execution.stages import StageStore, delete_unshared_stages
from recsweep.sweep.jobs import ResourceRequest
from recsweep.sweep.storage.database import Database
from recsweep.sweep.storage.directory import open_sweep
from recsweep.sweep.storage.results import make_results_table
from recsweep.tuning import plan_sweep, run_trials

pytestmark = pytest.mark.usefixtures("ray_running")

TOY = "toy_models:Toy"
SEARCH = {"model": TOY, "search": {"noise": {"low": 0, "high": 30}}, "trials": 6}


def run(config, data, directory, cpus, **settings):
    run_trials(plan_sweep(config, data, cpus=cpus, settings=settings), directory, lambda _: None)
    return open_sweep(directory)


def test_a_search_on_tune(demo, tmp_path):
    """The same numbers from one worker or two; each stage built once; test data unseen."""
    log_file = tmp_path / "log_file"
    config = {"seeds": 2, "models": {"toy": SEARCH | {"settings": {"log_file": str(log_file)}}}}
    alone = run(config, demo, tmp_path / "alone", cpus=1)
    log_file.unlink()

    log = demo.histories
    swapped = log.items.copy()
    for row in np.flatnonzero(log.lengths >= 4):
        swapped[log.indptr[row + 1] - 1] = np.setdiff1d(np.arange(log.n_items), log[row])[0]
    other = replace(demo, name="other", histories=replace(log, items=swapped))
    both = run(config, [demo, other], tmp_path / "both", cpus=2)

    table = make_results_table(both)
    assert table[table.data == demo.name].equals(make_results_table(alone))
    assert [t.run.curves for t in alone.trials] == [
        t.run.curves for t in both.trials if t.data == demo.name
    ]
    assert all(len(trial.run.curves["loss"]) == 1 for trial in alone.trials)
    builds = Counter(line for line in log_file.read_text().splitlines() if line.startswith("build"))
    assert builds == {f"build {seed}": 2 for seed in (0, 1, 10**6, 10**6 + 1)}
    assert len(list((tmp_path / "alone/cache").glob("*.npz"))) == 2

    ours, theirs = (table[table.data == log.name] for log in (demo, other))
    assert list(ours.config) == list(theirs.config)
    assert set(ours.split[ours.value.to_numpy() != theirs.value.to_numpy()]) == {"test"}


@pytest.mark.slow
def test_crashes_are_retried_and_failures_recorded(demo, tmp_path):
    entry = {"model": TOY, "grid": {"fault": ["", "die once", "raise", "nan"]}}
    config = {"seeds": 2, "models": {"toy": entry, "ease": {}}}
    settings = {"log_file": str(tmp_path / "log_file")}
    results = recsweep.tune(config, demo, out=tmp_path / "out", cpus=2, settings=settings)
    assert pd.read_parquet(tmp_path / "out/results.parquet").equals(results)
    assert (tmp_path / "out/report.html").exists()

    table = results.query("metric == 'ndcg@10' and split == 'test'")
    calm, crashed, raised, diverged, ease = (table[at : at + 2] for at in range(0, 10, 2))
    assert (tmp_path / "log_file").read_text().count("died") == 4
    assert list(crashed.value) == list(calm.value)
    assert list(raised.value) == [calm.value.iloc[0], 0]
    assert list(raised.error) == ["", "RuntimeError: out of luck"]
    assert list(diverged.status) == ["failed"] * 2
    direct = recsweep.evaluate("ease", demo, threads=1).attrs["metrics"]["ndcg@10"]["mean"]
    assert list(ease.value) == [direct] * 2


@pytest.mark.slow
def test_a_model_that_is_slow_to_be_freed_holds_nothing_up(demo, tmp_path):
    config = {"seeds": 2, "models": {TOY: {"settings": {"fault": "linger"}}}}
    deadline = time.monotonic() + 120

    def watch(progress):
        assert time.monotonic() < deadline, "the sweep waits for a trial that Tune has dropped"

    run_trials(plan_sweep(config, demo, cpus=1), tmp_path, watch)
    assert [trial.status for trial in open_sweep(tmp_path).trials] == ["ok"] * 2


def test_large_trials_run_alone(demo, tmp_path):
    large = Capacity.from_nodes(list_live_nodes()).max_node_memory * 0.6 / 2**30
    entry = {"model": TOY, "grid": {"gigabytes": [large]}}
    config = {"seeds": 3, "models": {"large": entry, "small": {"model": TOY}}}
    log_file = tmp_path / "log_file"
    sweep = run(config, demo, tmp_path / "out", cpus=2, log_file=str(log_file), pause=0.3)
    events = [line.split()[0] for line in log_file.read_text().splitlines() if str(large) in line]
    assert events == ["start", "end"] * 3
    assert {trial.status for trial in sweep.trials} == {"ok"}


def test_a_full_disk_stops_the_sweep_and_loses_nothing(demo, tmp_path, monkeypatch):
    config = {"seeds": 12, "models": [TOY]}
    create = Database.create

    def create_size_limited(database):
        create(database)
        database._sql.execute("PRAGMA max_page_count = 9")

    with monkeypatch.context() as patch:
        patch.setattr(Database, "create", create_size_limited)
        with pytest.raises(recsweep.InputError, match=r"disk is full.* same command resumes"):
            recsweep.tune(config, demo, out=tmp_path, cpus=1)
    early = open_sweep(tmp_path)
    assert 0 < len(early.trials) < 12 and not early.finished
    whole = run(config, demo, tmp_path, cpus=1)
    assert [trial.seed for trial in whole.trials] == list(range(12))
    assert whole.trials[0].run.seconds == early.trials[0].run.seconds


def test_rollout_actors_get_cores_of_their_own():
    machine = Capacity(slots=4, slot_memory=2**31, max_node_memory=2**33)
    for runners, cores in ((0, 1), (3, 4), (4, 4)):
        placement = machine.allocate(ResourceRequest(0, runners, gpu_speedup=30), "cuda")
        assert len(placement.bundles) == 1 + runners
        assert sum(bundle.get("CPU", 0) for bundle in placement.bundles) == placement.slots == cores


def test_the_stage_store_is_bounded_and_survives_damage(tmp_path):
    async def scenario():
        store = StageStore(tmp_path, max_disk_bytes=2500)
        for key in "abc":
            assert await store.acquire(key, "one", keep=True) is None
            await store.put(key, {"x": np.full(1000, ord(key), np.uint8)})
            await store.acquire("a", "two", keep=True)
        assert sorted(path.stem for path in tmp_path.glob("*.npz")) == ["a", "c"]

        (tmp_path / "c.npz").write_bytes((tmp_path / "c.npz").read_bytes().replace(b"ccc", b"xxx"))
        restarted = StageStore(tmp_path)
        assert ray.get((await restarted.acquire("a", "one", keep=True))[0])["x"][0] == ord("a")
        assert await restarted.acquire("c", "one", keep=True) is None
        waiting = asyncio.create_task(restarted.acquire("c", "two", keep=True))
        await asyncio.sleep(0)
        assert not waiting.done()
        await restarted.release("one")
        assert await waiting is None

    asyncio.run(scenario())
    delete_unshared_stages(tmp_path)
    assert [path.stem for path in tmp_path.glob("*.npz")] == ["a"]
