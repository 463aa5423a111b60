"""The dynamics, against cases that are worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mock_gpu import DEVICE, simulate_gpu
from scipy import sparse

from recsweep import Histories, InputError
from recsweep.envs.interactive import InteractiveEnv, MatrixUsers, Plugin, quit_rules

LOG = sparse.csr_array(np.array([[1, 0, 1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0, 0, 1]], np.float32))


def run(env, user, offers):
    """The rewards until the episode ends, and whether the user left."""
    episodes, rewards = env.reset(np.array([user]), np.random.default_rng(0)), []
    for item in offers:
        step = episodes.step(torch.tensor([item], device=env.device))
        rewards += step.rewards.tolist()
        if step.done.tolist()[0]:
            break
    return rewards, step.left.tolist()[0]


def test_a_replay_pays_for_each_hit_once_and_ends_with_the_turns():
    env = InteractiveEnv(MatrixUsers(LOG), turns=4)
    assert run(env, 0, [0, 1, 0, 2, 3]) == ([1, 0, 0, 1], False)
    assert run(env, 1, [7, 0, 1]) == ([1, 0, 1], False)
    assert InteractiveEnv(MatrixUsers(LOG), turns=40).turns == 8


def test_a_matrix_pays_ratings_and_allows_repeats():
    env = InteractiveEnv(MatrixUsers(np.array([[0, 0.5, 1]], np.float32)), 30, reward_range=(1, 5))
    assert run(env, 0, [2, 2, 0, 1])[0] == [5, 5, 1, 3]


def test_patience_runs_out_after_five_misses_in_a_row():
    env = InteractiveEnv(MatrixUsers(LOG), 8, quit_rules.MissLimit())
    assert run(env, 0, [1, 3, 4, 5, 6, 0]) == ([0] * 5, True)
    assert run(env, 0, [1, 3, 4, 5, 0, 6, 7, 2]) == ([0, 0, 0, 0, 1, 0, 0, 1], False)


def test_boredom_looks_at_the_categories_of_the_last_three_items():
    genres = Histories.from_lists([[0], [1], [0, 1], [2], [2], [], [], [0, 2, 3, 4, 5]], 6)
    env = InteractiveEnv(
        MatrixUsers(LOG), 8, quit_rules.make_category_boredom(quit_rules.encode_categories(genres))
    )
    assert run(env, 0, [0, 5, 6, 2, 1]) == ([1, 0, 0, 1], True)
    assert run(env, 0, [0, 5, 6, 3, 2]) == ([1, 0, 0, 0, 1], False)
    assert run(env, 0, [2, 7])[1]  # They share one of two categories that count: a cosine of 0.5.


def test_coats_rule_is_a_distance_below_six_from_any_of_the_last_seven():
    rng = np.random.default_rng(0)
    ratings = (rng.random((72, 40)) < 0.5) + 2.0
    distances = np.linalg.norm(ratings.T[:, None] - ratings.T, axis=2)
    assert (distances == 6).any()
    items = rng.integers(40, size=(3000, 9))
    items[:, :8][np.arange(8) < rng.integers(9, size=(3000, 1))] = -1
    expected = [any(distances[row[-1], i] < 6 for i in row[-8:-1] if i >= 0) for row in items]
    turn = SimpleNamespace(items=torch.tensor(items), slate_size=1)
    assert quit_rules.make_distance_boredom(ratings)(turn).tolist() == expected


def test_a_restarted_episode_forgets_the_last_one():
    env = InteractiveEnv(MatrixUsers(LOG[[0]]), 3, quit_rules.MissLimit(2))
    episodes = env.reset(np.array([0, 0]), np.random.default_rng(0))
    episodes.step(torch.tensor([0, 0]))
    episodes.step(torch.tensor([1, 1]))
    episodes.restart(torch.tensor([True, False]))
    step = episodes.step(torch.tensor([3, 3]))
    assert (step.left.tolist(), step.done.tolist()) == ([False, True], [False, True])
    episodes.keep(~step.done)
    assert episodes.step(torch.tensor([0])).rewards.tolist() == [1]
    assert episodes.record.items.tolist() == [[-1, 3, 0]]


def test_a_second_device_gives_the_same_episode():
    env = InteractiveEnv(
        MatrixUsers(LOG),
        8,
        quit_rules.make_category_boredom(np.eye(4, dtype="f")[[0, 1, 2, 3] * 2]),
    )
    with simulate_gpu():
        assert run(env.to(DEVICE), 0, [0, 1, 2, 4, 3]) == ([1, 0, 1, 0], True)


def test_own_rules_plug_in_from_a_file(tmp_path, monkeypatch):
    (tmp_path / "own_episode_rules.py").write_text(
        "def contrary(turn): return 1 - turn.responses[:, -1]\n"
        "def sated(turn): return turn.responses.sum(1) >= 2\n"
        "def by_item(turn): return turn.responses[:, -1] * turn.items[:, -1]\n"
        "def scalar(turn): return 1\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    own = {name: Plugin(f"own_episode_rules:{name}") for name in ("contrary", "sated", "by_item")}
    env = InteractiveEnv(
        MatrixUsers(LOG), 8, own["sated"], response=own["contrary"], reward=own["by_item"]
    )
    assert run(env, 0, [0, 3, 2, 5, 6]) == ([0, 3, 0, 5], True)
    with pytest.raises(InputError, match="one value for each"):
        run(InteractiveEnv(MatrixUsers(LOG), 8, reward=Plugin("own_episode_rules:scalar")), 0, [0])
    with pytest.raises(InputError, match="from 0 to 1"):
        run(
            InteractiveEnv(
                MatrixUsers(LOG), 8, response=Plugin("own_episode_rules:by_item", (0, 1))
            ),
            0,
            [2],
        )
