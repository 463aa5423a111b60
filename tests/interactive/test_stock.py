"""RLlib's algorithms as policies: their update ratio, target entropy and checkpoints."""

import copy
import math
import pickle
from contextlib import closing

import pytest
import torch
from checkerboard import make_checkerboard
from quick_policies import NONDETERMINISTIC, QUICK

from recsweep import FitContext, InputError
from recsweep.algos.registry import build_model
from recsweep.evaluation.online.fold import make_online_fold
from recsweep.evaluation.online.protocol import OnlineProtocol

pytestmark = pytest.mark.usefixtures("ray_running")
# An episode is longer than an environment's share of an epoch.
FOLD = make_online_fold(make_checkerboard(), OnlineProtocol(turns=25, min_rating=3), "validation")


def create_trainer(name, **settings):
    context = FitContext(0, split="interactive", environment=FOLD.environment)
    return closing(build_model(name, QUICK[name] | settings).trainer(FOLD.train, context))


def train_epochs(trainer, epochs):
    curves = [trainer.train_epoch(epoch) for epoch in epochs]
    return curves, copy.deepcopy(trainer.module.state_dict())


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_training_resumes_exactly_in_the_middle_of_episodes(name):
    with create_trainer(name) as first, create_trainer(name) as second:
        train_epochs(first, [0])
        second.load_state(pickle.loads(pickle.dumps(first.state())))
        curves, weights = train_epochs(first, [1, 2])
        resumed_curves, resumed_weights = train_epochs(second, [1, 2])
    assert curves == resumed_curves and any(curves)
    torch.testing.assert_close(resumed_weights, weights, rtol=0, atol=0)


@pytest.mark.parametrize("name", sorted(NONDETERMINISTIC))
def test_asynchronous_training_resumes_from_the_saved_weights_and_episodes(name):
    with create_trainer(name) as first, create_trainer(name) as second:
        train_epochs(first, [0])
        saved = pickle.dumps(first.state())
        second.load_state(pickle.loads(saved))
        expected, restored = pickle.loads(saved)[0], second.state()[0]
        assert restored["episode_traces"] == expected["episode_traces"]
        torch.testing.assert_close(
            *(state["learner_group"]["learner"]["rl_module"] for state in (restored, expected))
        )
        assert any(train_epochs(second, [1, 2])[0])


@pytest.mark.parametrize("name", ["dqn", "sac"])
def test_each_step_is_replayed_training_intensity_times(name):
    rllib = {
        "min_sample_timesteps_per_iteration": 40,
        "num_steps_sampled_before_learning_starts": 1,
    }
    with create_trainer(name, rllib=rllib) as trainer:
        train_epochs(trainer, [0])
        buffer = trainer.algorithm.local_replay_buffer
        before = buffer.get_sampled_timesteps(), buffer.get_added_timesteps()
        train_epochs(trainer, [1])
        replayed_count = buffer.get_sampled_timesteps() - before[0]
        ratio = replayed_count / (buffer.get_added_timesteps() - before[1])
    assert ratio == pytest.approx(build_model(name, {}).config.training_intensity, rel=0.2)


def test_sac_targets_a_reachable_entropy():
    for settings, expected in (
        ({"target_entropy_ratio": 0.5}, 0.5 * math.log(6)),
        ({"rllib": {"target_entropy": 0.25}}, 0.25),
    ):
        with create_trainer("sac", **settings) as trainer:
            assert float(trainer.learner.target_entropy["default_policy"]) == pytest.approx(
                expected
            )
    for target in (-1, 2):
        with pytest.raises(InputError, match=r"target_entropy must be from 0 to 1\.79"):
            create_trainer("sac", rllib={"target_entropy": target})


def test_n_step_may_exceed_the_default_fragment_length():
    for name, settings in (("dqn", {"n_step": 7}), ("sac", {"rllib": {"n_step": 7}})):
        assert build_model(name, settings).build_rllib_config().get_rollout_fragment_length() == 7
