"""The batch Algorithm and the stock trainer, on a two-armed problem with a known answer."""

import copy
import pickle
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import ray
import torch
from matching import MatchingEnv, make_matching_trainer

from recsweep import InputError
from recsweep.algos.rllib.mlp import export_mlp, run_mlp
from recsweep.algos.rllib.stock import StockTrainer, make_stock_config

pytestmark = pytest.mark.usefixtures("ray_running")
STOCK = {
    "ppo": {"train_batch_size_per_learner": 128, "num_epochs": 2, "lr": 0.03, "kl_target": 1e-4},
    "dqn": {
        "min_sample_timesteps_per_iteration": 64,
        "num_steps_sampled_before_learning_starts": 32,
        "target_network_update_freq": 40,
        "lr": 0.03,
    },
    "sac": {
        "min_sample_timesteps_per_iteration": 64,
        "num_steps_sampled_before_learning_starts": 32,
        "train_batch_size_per_learner": 32,
        "replay_buffer_config": {"capacity": 1000},
        "target_entropy": 0.5,
        "head_fcnet_hiddens": [],  # a head of 8 ReLU units stays constant here
        "actor_lr": 0.03,
        "critic_lr": 0.03,
        "alpha_lr": 0.01,
    },
}


def make_stock_trainer(name, **settings):
    small = {"fcnet_hiddens": [8], "head_fcnet_hiddens": [8], "num_envs_per_env_runner": 8}
    return StockTrainer(
        make_stock_config(name, small | STOCK[name] | settings), MatchingEnv, 4, seed=0
    )


def train(trainer, epochs):
    curves = [trainer.train_epoch(epoch) for epoch in epochs]
    return curves, copy.deepcopy(trainer.module.state_dict())


def test_an_agent_learns_through_its_distribution_and_registered_optimizer():
    with closing(make_matching_trainer()) as trainer:
        curves, _ = train(trainer, range(4))
        assert trainer.learner.get_optimizer().state
        logits = trainer.algorithm.get_module().forward_inference({"obs": torch.eye(2)})
        assert not Path(trainer.algorithm.logdir).exists()
    assert curves[0]["reward"] < 0.8 < 0.9 < curves[-1]["reward"]
    assert logits["action_dist_inputs"].argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["batch", *STOCK])
def test_a_state_resumes_exactly_in_a_new_trainer_and_rewinds_an_old_one(kind):
    make = make_matching_trainer if kind == "batch" else lambda: make_stock_trainer(kind)
    with closing(make()) as first, closing(make()) as second:
        _, early = train(first, range(2))
        saved = pickle.dumps(first.state())
        curves, weights = train(first, range(2, 4))
        second.load_state(pickle.loads(saved))
        resumed_curves, resumed = train(second, range(2, 4))
        first.load_state(pickle.loads(saved))
        torch.testing.assert_close(first.module.state_dict(), early, rtol=0, atol=0)
    assert any(not weights[name].equal(early[name]) for name in weights)
    torch.testing.assert_close(resumed, weights, rtol=0, atol=0)
    assert resumed_curves == curves and all(curves)


@pytest.mark.parametrize("env_runners", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_episodes_continue_across_epochs_and_checkpoints(env_runners):
    class CountingEnv(MatchingEnv):
        """An episode lasts 10 steps, and each earns its own number."""

        def reset(self, **arguments):
            self.step_count = 0
            return super().reset(**arguments)

        def step(self, action):
            self.step_count += 1
            observation = self.np_random.random(2, np.float32)
            return observation, self.step_count, self.step_count == 10, False, {}

    def create_trainer():
        settings = {"train_batch_size_per_learner": 16, "minibatch_size": 16, "num_epochs": 1}
        config = make_stock_config("ppo", settings | {"num_envs_per_env_runner": 4})
        return StockTrainer(config, CountingEnv, 3, seed=0, env_runners=env_runners)

    with closing(create_trainer()) as trainer:
        assert train(trainer, range(2))[0] == [{}, {}]  # four steps of each episode in each epoch
        saved = pickle.dumps(trainer.state())
        curves, weights = train(trainer, [2])
    with closing(create_trainer()) as trainer:
        trainer.load_state(pickle.loads(saved))
        resumed_curves, resumed_weights = train(trainer, [2])
    assert curves == resumed_curves == [{"return": 55}]
    torch.testing.assert_close(resumed_weights, weights, rtol=0, atol=0)


def test_rllibs_own_save_and_restore_work(tmp_path):
    with closing(make_matching_trainer()) as first, closing(make_matching_trainer()) as second:
        train(first, range(2))
        first.algorithm.save(str(tmp_path))
        second.algorithm.restore(str(tmp_path))
        torch.testing.assert_close(train(second, [2]), train(first, [2]), rtol=0, atol=0)


@pytest.mark.slow
def test_a_killed_runner_changes_no_number():
    with closing(make_matching_trainer(env_runners=2)) as trainer:
        start, group = copy.deepcopy(trainer.state()), trainer.algorithm.env_runner_group
        expected = train(trainer, range(3))
        trainer.load_state(start)
        served = group.foreach_env_runner(
            lambda runner: runner.env and ray.get_runtime_context().current_actor,
            local_env_runner=False,
        )
        ray.kill(served[1])
        torch.testing.assert_close(train(trainer, range(3)), expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", STOCK)
def test_a_stock_algorithm_learns_and_its_network_runs_alone(name):
    with closing(make_stock_trainer(name)) as trainer:
        train(trainer, range(3))
        assert run_mlp(export_mlp(trainer.module), torch.eye(2)).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize("settings", [{"use_lstm": True}, {"fcnet_use_layernorm": True}])
def test_a_network_that_is_no_plain_stack_is_refused(settings):
    with closing(make_stock_trainer("ppo", **settings)) as trainer, pytest.raises(InputError):
        export_mlp(trainer.module)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_divergence_is_an_error():
    with (
        closing(make_matching_trainer(reward=np.nan)) as trainer,
        pytest.raises(FloatingPointError),
    ):
        trainer.train_epoch(0)
    config = make_stock_config("ppo", STOCK["ppo"])
    broken = StockTrainer(
        config, lambda: gym.wrappers.TransformReward(MatchingEnv(), lambda _: 1e38), 1, seed=0
    )
    with closing(broken), pytest.raises(FloatingPointError):
        broken.train_epoch(0)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("trpo", {}, "not 'trpo'"),
        ("ppo", {"gama": 1}, "Did you mean 'gamma'"),
        ("ppo", {"minibatch_size": 9000}, "minibatch_size"),
    ],
)
def test_bad_stock_settings_are_named(name, settings, message):
    with pytest.raises(InputError, match=message):
        make_stock_config(name, settings)
