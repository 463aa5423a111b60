import doctest

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from recsweep.envs.gridworld import GridworldEnv, GridworldVectorEnv
from recsweep.envs.gridworld import environment as gridworld

USERS = [{cell, cell + 1, 50} for cell in range(9)]


@pytest.mark.parametrize("moves", [4, 8])
def test_it_passes_gymnasiums_checks(moves):
    check_env(GridworldEnv.from_users(USERS, moves), skip_render_check=True)


def test_its_example_runs():
    results = doctest.testmod(gridworld)
    assert results.attempted and not results.failed


def test_moves_walls_and_time_limit():
    env = GridworldEnv.from_users(USERS, moves=8, episode_length=2)

    def step_from(start, action):
        env.reset(options={"start": start})
        return env.step(action)

    assert [step_from(4, action)[0] for action in range(8)] == [1, 7, 3, 5, 0, 2, 6, 8]
    assert [step_from(2, action)[0] for action in range(8)] == [2, 5, 1, 2, 2, 2, 4, 2]
    assert step_from(2, 3) == (2, 0.0, False, False, {})
    assert env.step(2) == (1, 0.5, False, True, {})
    assert {env.reset(seed=seed)[0] for seed in range(100)} == set(range(9))


@given(st.lists(st.sets(st.integers(0, 12)), min_size=9, max_size=9))
def test_the_reward_is_the_jaccard_index(users):
    env = GridworldEnv.from_users(users, moves=8)
    for (cell, action), target in np.ndenumerate(env.next_cells):
        a, b = users[cell], users[target]
        expected = len(a & b) / max(1, len(a | b)) if target != cell else 0
        assert env.rewards[cell, action] == expected


def test_the_batch_steps_like_single_environments_and_resets_itself():
    singles = [GridworldEnv.from_users(USERS, episode_length=5) for _ in range(20)]
    batch = GridworldVectorEnv(singles[0], 20)
    for env, start in zip(singles, batch.reset(seed=0)[0], strict=True):
        env.reset(options={"start": start})
    for actions in np.random.default_rng(0).integers(4, size=(5, 20)):
        expected = [env.step(action)[:4] for env, action in zip(singles, actions, strict=True)]
        assert list(zip(*batch.step(actions)[:4], strict=True)) == expected
    cells, rewards, _, truncated, _ = batch.step(actions)
    assert cells in batch.observation_space
    assert not rewards.any() and not truncated.any()


def test_bad_grids_starts_and_actions_are_refused():
    with pytest.raises(ValueError, match="not 8 cells"):
        GridworldEnv.from_users(USERS[:8])
    env = GridworldEnv.from_users(USERS)
    batch = GridworldVectorEnv(env, 2)
    with pytest.raises(ResetNeeded):
        batch.step(np.array([0, 0]))
    batch.reset()
    with pytest.raises(ValueError, match="actions must be integers from 0 to 3, not -1"):
        batch.step(np.array([0, -1]))
    with pytest.raises(ValueError, match="an action each"):
        batch.step(np.array([[0], [1]]))
    with pytest.raises(ValueError, match="1 or 2 cells"):
        batch.reset(options={"start": [0, 1, 2]})
    with pytest.raises(ValueError, match="Unknown reset option 'cell'"):
        batch.reset(options={"cell": 0})
    with pytest.raises(ValueError, match="cells must be integers from 0 to 8, not -1"):
        env.move(np.array([-1]), np.array([0]))
    with pytest.raises(ValueError, match="num_envs"):
        GridworldVectorEnv(env, 0)
    with pytest.raises(ValueError, match="cells by actions"):
        GridworldEnv(np.zeros(4))
    with pytest.raises(ValueError, match="finite"):
        GridworldEnv(np.full((4, 4), np.nan))
    with pytest.raises(ValueError, match="1 or more steps"):
        GridworldEnv.from_users(USERS, episode_length=0)
