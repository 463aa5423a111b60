"""Every environment rejects invalid actions, indices, options and call orders."""

import numpy as np
import pytest
import torch
from checkerboard import make_checkerboard
from gymnasium.error import ResetNeeded
from mock_gpu import DEVICE, simulate_gpu

import recsweep
from recsweep import InputError
from recsweep.envs.gridworld import GridworldEnv
from recsweep.envs.interactive import InteractiveEnv, MatrixUsers, Plugin

RESPONSES = np.array([[0, 0.5, 0], [1, 1, 1]], np.float32)
RESET_OPTIONS = {
    "candidates": "user",
    "catalogue": "user",
    "history-revision": "episode",
    "gridworld": "start",
}


def create_env(name):
    if name == "gridworld":
        return GridworldEnv(np.ones((9, 4)), episode_length=3)
    if name == "history-revision":
        return recsweep.make_env(name, make_checkerboard(), base="popularity", categories=None)
    candidate_count = 5 if name == "candidates" else None
    return recsweep.make_env(
        "interactive", make_checkerboard(), turns=3, candidates=candidate_count
    )


def start_episodes(device="cpu", **settings):
    env = InteractiveEnv(MatrixUsers(RESPONSES), 2, **settings).to(device)
    return env.reset(np.array([0, 1]), np.random.default_rng(0))


@pytest.mark.parametrize(("name", "option"), RESET_OPTIONS.items())
def test_gymnasium_env_rejects_invalid_input(name, option):
    env = create_env(name)
    with pytest.raises(ResetNeeded):
        env.step(0)
    for value in (-1, 10**6, 1.5, "1", True, [0, 1]):
        with pytest.raises(InputError, match=f"{option} must"):
            env.reset(options={option: value})
    for options in ({"usr": 1}, {option: 0, "usr": 1}, [option]):
        with pytest.raises(InputError, match=f"'{option}'"):
            env.reset(options=options)
    env.reset(options={option: np.int32(1)})
    for action in (-1, env.action_space.n, 0.5, np.nan, "1", None, [0], np.array([0, 1])):
        with pytest.raises(InputError, match="action must be an integer from 0 to"):
            env.step(action)
    while not any(env.step(np.array(1))[2:4]):
        pass
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset()
    assert env.step(torch.tensor(1))[0] in env.observation_space


@pytest.mark.parametrize(
    "items", [[3, 0], [0, -1], [0], [[0, 1], [1, 0]], [0.0, 1.0], [True, False]]
)
def test_batch_rejects_invalid_items_and_keeps_its_state(items):
    episodes = start_episodes()
    with pytest.raises(InputError, match="items must"):
        episodes.step(torch.tensor(items))
    assert episodes.step(torch.tensor([1, 1], dtype=torch.int32)).rewards.tolist() == [0.5, 1]
    assert episodes.record.items.tolist() == [[1], [1]]


@pytest.mark.parametrize("indices", [[2], [-1], [0.5], [[0]], [True]])
def test_batch_rejects_invalid_users_and_rows(indices):
    with pytest.raises(InputError, match="users must"):
        InteractiveEnv(MatrixUsers(RESPONSES), 2).reset(np.array(indices), np.random.default_rng(0))
    for method in (start_episodes().keep, start_episodes().restart):
        with pytest.raises(InputError, match="rows must"):
            method(torch.tensor(indices))


def test_batch_masks_an_ended_episode():
    episodes, items = start_episodes(), torch.tensor([0, 0])
    episodes.step(items)
    episodes.step(items)
    episodes.restart(torch.tensor([True, False]))
    step = episodes.step(torch.tensor([1, -1]))
    assert step.rewards[0] > 0 == step.rewards[1]
    assert (step.left.tolist(), step.done.tolist()) == ([False, False], [False, True])
    assert episodes.record.items.tolist() == [[-1, 1], [0, 0]]


def test_gpu_batch_validates_without_synchronizing():
    with simulate_gpu() as counts:
        episodes = start_episodes(DEVICE)
        valid, *invalid = torch.tensor([[0, 0], [3, 0], [0, -1]], device=DEVICE)
        counts.clear()
        for items in invalid:
            with pytest.raises(IndexError):
                episodes.step(items)
        episodes.step(valid)
        episodes.step(valid)
        assert counts["waits"] == 0


def test_history_revision_batch_rejects_invalid_input():
    env, rng = create_env("history-revision").batched, np.random.default_rng(0)
    revise = torch.ones((2, 1), dtype=torch.bool)
    with pytest.raises(ResetNeeded, match="Call reset"):
        env.step_high(revise)
    for row in (-1, len(env.histories)):
        with pytest.raises(InputError, match="rows must"):
            env.reset(np.array([row]), rng)
    env.reset(np.array([0, 1]), rng)
    with pytest.raises(ResetNeeded, match="Call step_high"):
        env.step_low(revise[:, 0])
    for invalid in (revise[:1], revise[:, 0], revise.float()):
        with pytest.raises(InputError, match="revise must"):
            env.step_high(invalid)
    delete = torch.zeros(len(env.step_high(revise).features), dtype=torch.bool)
    for invalid in (delete[:1], delete.long()):
        with pytest.raises(InputError, match="delete must"):
            env.step_low(invalid)
    assert env.step_low(delete)[0].tolist() == [[0], [0]]
    with pytest.raises(ResetNeeded, match="Call reset"):
        env.step_low(delete)


def test_reward_may_be_negative_but_must_be_finite(tmp_path, monkeypatch):
    (tmp_path / "signed_rewards.py").write_text(
        "def subtract_one(turn): return turn.responses[:, -1] - 1\n"
        "def take_log(turn): return turn.responses[:, -1].log()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    items = torch.tensor([0, 0])
    step = start_episodes(reward=Plugin("signed_rewards:subtract_one")).step(items)
    assert step.rewards.tolist() == [-1, 0]
    with pytest.raises(InputError, match=r"must return finite values\.$"):
        start_episodes(reward=Plugin("signed_rewards:take_log")).step(items)
