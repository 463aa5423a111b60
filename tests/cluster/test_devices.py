"""The GPU paths, without a GPU: where tensors are, and that the numbers are the CPU's."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import torch
from mock_gpu import DEVICE, simulate_gpu
from revision_tasks import KEEP_OR_DELETE, make_policy, make_random_log, open_trainer
from threadpoolctl import threadpool_info
from torch._subclasses.fake_tensor import FakeTensorMode

from recsweep import FitContext
from recsweep.algos.baselines.nais.learning import Learner
from recsweep.algos.baselines.nais.network import ARRAYS, Network, make_initial_state
from recsweep.algos.chrl.environment import FittedBase, make_episode_plan
from recsweep.algos.common.blocks import Block, iter_blocks
from recsweep.algos.online.hierarchical.rollout import RolloutSpec
from recsweep.algos.registry import build_model
from recsweep.core.arrays import to_device
from recsweep.core.histories import Histories
from recsweep.envs.history_revision import Episodes
from recsweep.envs.interactive import InteractiveEnv, MatrixUsers
from recsweep.envs.interactive.quit_rules import MissLimit
from recsweep.runtime.threads import limit_threads

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
TINY = {
    "nais": {"epochs": 2},
    "fism": {"epochs": 2},
    "lightgcn": {"epochs": 2},
    "chrl": {"epochs": 1, "agent_epochs": 2, "joint_epochs": 1},
    "hrl": KEEP_OR_DELETE | {"agent_epochs": 2, "episodes_per_epoch": 64, "fallback": False},
}


def test_the_mock_gpu_refuses_what_a_real_one_does():
    with simulate_gpu() as counts:
        away = torch.tensor([1.0, 2.0], device=DEVICE) * 2
        assert away.cpu().tolist() == [2, 4] and counts["downloaded"] == 2
        with pytest.raises(RuntimeError, match="two devices"):
            away + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError)):
            away.numpy()


def test_the_mock_gpu_counts_each_kind_of_wait():
    with simulate_gpu() as counts:
        away = to_device(np.arange(3), DEVICE) * 2
        assert (counts["waits"], counts["operations"]) == (0, 2)
        bool(away[0]), away[away > 0], away.bincount(), away.cpu(), torch.ones(1).to(DEVICE)
        assert counts["waits"] == 5


@pytest.mark.parametrize("name", ["nais", "fism", "lightgcn", "sasrec", "gru4rec"])
def test_an_epoch_of_many_steps_waits_for_the_device_only_at_its_ends(name):
    log = make_random_log(40)
    with simulate_gpu() as counts:
        settings = {"batch_size": len(log.items) // 8} | (
            {"max_length": 8} if "rec" in name else {}
        )
        trainer = build_model(name, settings).trainer(log, FitContext(device=DEVICE))
        counts.clear()
        trainer.train_epoch(0)
    assert counts["operations"] > 200 and counts["waits"] <= 2


def test_an_interactive_rollout_waits_for_the_device_once():
    env = InteractiveEnv(MatrixUsers(make_random_log(40).matrix()), 6, MissLimit(3))
    model = build_model("hierarchical", {"episodes": 32})
    with simulate_gpu() as counts, torch.no_grad():
        network = model.build_network(env, 0).to(DEVICE)
        practice = RolloutSpec(env, model.posterior).to(DEVICE)
        counts.clear()
        batch, _ = practice.rollout(network, slice(None), np.random.default_rng(0))
        assert counts["waits"] == 1
        assert batch["left"].any()


def test_a_nais_step_stays_on_a_fake_device():
    state = make_initial_state(20, 4, 3, np.random.default_rng(0))
    block = next(iter_blocks(make_random_log(30), "all", 4, 64, np.random.default_rng(0)))
    with FakeTensorMode():
        weights = {name: torch.empty(state[name].shape, device=DEVICE) for name in ARRAYS}
        fake = Block(
            *(torch.empty(t.shape, dtype=t.dtype, device=DEVICE) for t in block[:-1]), True
        )
        assert Learner(Network(beta=0.5, **weights), 0.1).step(fake).device.type == DEVICE


@pytest.mark.parametrize("name", TINY)
def test_a_model_fitted_on_the_device_scores_as_on_the_cpu(name, ray_running):
    log, models = make_random_log(60), [build_model(name, TINY[name]) for _ in range(3)]
    models[0].fit(log, FitContext())
    with simulate_gpu() as counts:
        models[1].fit(log, FitContext(device=DEVICE))
        scores = models[1].score(log)
        models[2].load_state(models[1].state())
    assert counts["downloaded"]
    for found in (scores, models[2].score(log)):
        np.testing.assert_allclose(found, models[0].score(log), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("chrl", {"epochs": 1}),
        ("hrl", {"epochs": 1, "reward": "ranking"}),
        ("chrl", KEEP_OR_DELETE | {"base_settings": {"recency_decay": 0.7}}),
    ],
)
def test_nothing_of_a_rollout_leaves_the_device(name, settings, ray_running):
    log, config = make_random_log(60), build_model(name, settings).config

    def run_rollout(device, counts):
        context = FitContext(device=device)
        episodes = make_episode_plan(config, log, context)
        env = FittedBase.fit(config, episodes.subset, context).make_env(episodes.training)
        with open_trainer(env, make_policy(env)) as trainer:
            counts.clear()
            return trainer.algorithm.env_runner.sample().batch

    expected = run_rollout("cpu", {})
    with simulate_gpu() as counts:
        batch = run_rollout(DEVICE, counts)
        # Ragged shapes, the checks of rewards, and each round of settling the low level's actions.
        assert not counts["downloaded"] and counts["waits"] <= 16
        assert {column.device.type for column in batch.values()} == {DEVICE}
        found = {name: column.cpu() for name, column in batch.items()}
    assert expected["low advantages"].any()
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


def test_states_are_exact_at_the_end_of_a_batch_that_fills_a_gpu():
    with simulate_gpu():
        items = torch.zeros(2**19, dtype=torch.int64, device=DEVICE)
        histories = Histories.from_lengths(
            items, torch.full([len(items) // 2], 2, device=DEVICE), 0
        )
        features = torch.full((len(items), 1), 0.7, device=DEVICE)
        states = Episodes(histories, None, None, features, None).observe(items == 0).cpu()
    torch.testing.assert_close(states[-2:], torch.tensor([[0.7, 0], [0.7, 0.7]]))


def test_the_benchmark_finds_agreement_and_would_find_a_difference(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    devices = importlib.import_module("devices")
    with simulate_gpu():
        rows = devices.compare(devices.make_log(100, 40), DEVICE)
    assert [row["agree"] for row in rows] == [True] * 5
    assert devices.measure_mismatch(torch.tensor([1.0, 1.01]), torch.ones(2)) == 0.5


def test_the_benchmarks_one_core_is_one_thread_of_every_library(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)

    def count_threads():
        pools = threadpool_info()
        assert "blas" in {pool["user_api"] for pool in pools}
        return torch.tensor([torch.get_num_threads(), *(pool["num_threads"] for pool in pools)])

    with limit_threads(2):
        counts, _ = importlib.import_module("devices").run(lambda *_: count_threads, None, "cpu", 1)
        assert count_threads().max() == 2
    assert counts.max() == 1
