"""Slates, probabilities, recurrent policies and trajectories, against known answers."""

from collections import Counter

import numpy as np
import pytest
import torch
from custom_tasks import FatiguedUsers
from mock_gpu import DEVICE, simulate_gpu
from scipy import sparse

from recsweep import Policy
from recsweep.algos.registry import build_model
from recsweep.core.policy import Action
from recsweep.envs.interactive import InteractiveEnv, MatrixUsers, collect_trajectories

LOG = sparse.csr_array(np.array([[1, 0, 1, 0, 1, 0], [0, 1, 0, 0, 0, 0]], np.float32))


class FixedScores(Policy):
    state = load_state = None

    def action_scores(self, record, allowed, rng):
        return np.tile(self.config, (len(allowed), 1))


def start_episodes(env, users):
    return env.reset(np.array(users), np.random.default_rng(0))


def select_next_item(observation, state, rng):
    slates = state["item"][:, None]
    return Action(slates, -slates[:, 0].float(), {"item": state["item"] + 1}, {"seen": slates})


def test_a_slate_earns_each_hit_once():
    episodes = start_episodes(InteractiveEnv(MatrixUsers(LOG), 9, slate_size=3), [0, 1])
    assert episodes.step(torch.tensor([[0, 0, 2], [1, 0, 1]])).rewards.tolist() == [2, 1]
    step = episodes.step(torch.tensor([[2, 4, 5], [1, 2, 3]]))
    assert (step.rewards.tolist(), step.done.tolist()) == ([1, 0], [True, True])


def test_ties_have_the_probabilities_with_which_they_are_drawn():
    episodes = start_episodes(InteractiveEnv(MatrixUsers(LOG), 2, slate_size=3), [0] * 6000)
    policy, observation = FixedScores([1, 2, 1, 0, 1, 0]), episodes.observe()
    action = policy.act(observation, {}, np.random.default_rng(0))
    counts = Counter(map(tuple, action.slates.tolist()))
    assert {slate[0] for slate in counts} == {1}
    assert list(counts.values()) == pytest.approx([1000] * 6, rel=0.1)
    np.testing.assert_allclose(action.log_probs.exp(), 1 / 6, rtol=1e-6)
    logged = policy.compute_log_prob(observation, {}, action.slates)
    np.testing.assert_allclose(logged, action.log_probs, rtol=1e-6)
    assert policy.compute_log_prob(observation, {}, action.slates.flip(1)).exp().sum() == 0


def test_random_scores_have_no_probability_but_the_random_control_has():
    class Noisy(FixedScores):
        def action_scores(self, record, allowed, rng):
            return rng.random(allowed.shape)

    observation = start_episodes(InteractiveEnv(MatrixUsers(LOG), 2, slate_size=2), [0]).observe()
    for policy, expected in ((Noisy(None), np.nan), (build_model("random"), 1 / 30)):
        action = policy.act(observation, {}, np.random.default_rng(0))
        logged = policy.compute_log_prob(observation, {}, action.slates)
        np.testing.assert_allclose([action.log_probs.exp(), logged.exp()], expected, rtol=1e-6)


@pytest.mark.parametrize("device", ["cpu", DEVICE])
def test_trajectories_have_fixed_shapes_and_zeros_after_an_end(device):
    env = InteractiveEnv(FatiguedUsers(LOG), 4, lambda turn: turn.state["hits"] >= 2).to(device)
    with simulate_gpu() as counts:
        episodes, state = start_episodes(env, [0, 1]), {"item": torch.tensor([0, 1], device=device)}
        counts.clear()
        played = collect_trajectories(episodes, 4, select_next_item, None, state)
        assert counts["waits"] == 0
        assert played.slates[..., 0].tolist() == [[0, 1, 2, 0], [1, 2, 3, 4]]
        assert played.extras["seen"].tolist() == played.slates.tolist()
        assert played.log_probs.tolist() == [[0, -1, -2, 0], [-1, -2, -3, -4]]
        assert played.rewards.tolist() == [[1, 0, 0.5, 0], [1, 0, 0, 0]]
        assert played.responses[..., 0].tolist() == played.rewards.tolist()
        assert played.observations[..., 0].tolist() == [[0, 1, 1, 0], [0, 1, 1, 1]]
        assert played.terminated.int().tolist() == [[0, 0, 1, 0], [0, 0, 0, 0]]
        assert played.truncated.int().tolist() == [[0, 0, 0, 0], [0, 0, 0, 1]]
        assert played.mask.sum(1).tolist() == [3, 4]


def test_a_restart_resets_only_its_own_users_state():
    episodes = start_episodes(InteractiveEnv(FatiguedUsers(LOG[[0]]), 4), [0, 0, 0])
    episodes.step(torch.tensor([0, 0, 1]))
    episodes.restart(torch.tensor([True, False, False]))
    episodes.keep(torch.tensor([0, 1]))
    assert episodes.step(torch.tensor([2, 2])).rewards.tolist() == [1, 0.5]
