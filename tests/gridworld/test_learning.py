import pickle
from contextlib import closing

import numpy as np
import pytest

from recsweep.algos.gridworld import tabular
from recsweep.algos.gridworld.algorithm import PpoTrainer, TableTrainer
from recsweep.algos.gridworld.settings import GridworldConfig
from recsweep.core.context import FitContext
from recsweep.envs.gridworld import GridworldEnv
from recsweep.envs.gridworld.rules import make_transitions, mask_legal_moves


def run_value_iteration(rewards, next_cells, discount, epsilon=0.0):
    """The best action values for an agent that moves at random `epsilon` of the time."""
    allowed, q = mask_legal_moves(next_cells), np.zeros_like(rewards)
    for _ in range(400):
        best = np.max(q, axis=1, where=allowed, initial=-np.inf)
        value = (1 - epsilon) * best + epsilon * np.mean(q, axis=1, where=allowed)
        q = np.where(allowed, rewards + discount * value[next_cells], 0)
    return q


def learn_policy(rewards, config, context):
    env, q = GridworldEnv(rewards, config.episode_length), np.zeros_like(rewards)
    kind = PpoTrainer if config.rule == "ppo" else TableTrainer
    context.train(None, kind(env, config, context.seed, q))
    return q


def make_random_rewards(moves):
    return np.random.default_rng(moves).uniform(-1, 1, (25, moves))


@pytest.mark.parametrize(("moves", "env_runners"), [(4, 0), (8, 0), (4, 2)])
def test_q_learning_reaches_the_optimal_values(ray_running, moves, env_runners):
    config = GridworldConfig(epochs=60, discount=0.8, learning_rate=0.8, env_runners=env_runners)
    q = learn_policy(make_random_rewards(moves), config, FitContext())
    assert q == pytest.approx(
        run_value_iteration(make_random_rewards(moves), make_transitions(5, moves), 0.8), abs=1e-4
    )


def test_sarsa_reaches_the_values_of_its_own_exploring_policy(ray_running):
    config = GridworldConfig(
        rule="sarsa", epochs=300, discount=0.7, learning_rate=0.02, epsilon=0.5
    )
    rewards, next_cells = make_random_rewards(4), make_transitions(5)
    q = learn_policy(rewards, config, FitContext())
    assert np.abs(q - run_value_iteration(rewards, next_cells, 0.7, epsilon=0.5)).mean() < 0.05
    assert np.abs(q - run_value_iteration(rewards, next_cells, 0.7)).mean() > 0.3


def test_the_curve_rises_and_the_seed_fixes_the_result(ray_running):
    config, contexts = GridworldConfig(epochs=8), [FitContext(seed) for seed in (0, 0, 1)]
    first, again, other = (learn_policy(make_random_rewards(4), config, c) for c in contexts)
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    epochs, returns = zip(*contexts[0].curves["return"], strict=True)
    assert epochs == tuple(range(1, 9))
    assert returns[-1] > returns[0] + 5


def test_episodes_explore_as_often_as_asked_and_never_hit_a_wall():
    next_cells, q = make_transitions(5), make_random_rewards(4)
    allowed = mask_legal_moves(next_cells)
    policy, rng = tabular.make_epsilon_greedy(q, allowed, 0.3), np.random.default_rng(7)
    moves, earned = tabular.play_episodes(
        GridworldEnv(q, 500), policy, np.flatnonzero(allowed), rng
    )
    cells, actions = np.divmod(moves, 4)
    assert allowed[cells, actions].all()
    assert np.array_equal(next_cells[cells, actions][:, :-1], cells[:, 1:])
    assert np.array_equal(earned, q[cells, actions][:, :-1])
    greedy = np.where(allowed, q, -np.inf).argmax(axis=1)[cells]
    expected = 0.3 * (1 - 1 / allowed.sum(axis=1)[cells]).mean()
    assert (actions != greedy).mean() == pytest.approx(expected, abs=0.01)


def test_stock_ppo_finds_the_best_moves(ray_running):
    rewards = np.eye(4)[[1, 2, 3, 0]]  # one move of each cell pays
    ppo = {"train_batch_size_per_learner": 256, "minibatch_size": 64}
    config = GridworldConfig(rule="ppo", epochs=4, episode_length=4, ppo_settings=ppo)
    assert learn_policy(rewards, config, FitContext()).argmax(axis=1).tolist() == [1, 2, 3, 0]


def test_a_table_resumes_exactly(ray_running):
    env, config, tables = (
        GridworldEnv(make_random_rewards(4)),
        GridworldConfig(),
        np.zeros((2, 25, 4)),
    )
    with closing(TableTrainer(env, config, 0, tables[0])) as first:
        first.train_epoch(0)
        state = pickle.dumps(first.state())
        first.train_epoch(1)
        first.update_model()
    with closing(TableTrainer(env, config, 0, tables[1])) as second:
        second.load_state(pickle.loads(state))
        second.train_epoch(1)
        second.update_model()
    assert tables.any() and np.array_equal(*tables)


@pytest.mark.slow
def test_ppo_with_a_rollout_actor_repeats_exactly(ray_running):
    ppo = {"train_batch_size_per_learner": 128, "minibatch_size": 64}
    config = GridworldConfig(rule="ppo", epochs=3, env_runners=1, ppo_settings=ppo)
    first, again = (learn_policy(make_random_rewards(4), config, FitContext()) for _ in range(2))
    assert np.array_equal(first, again) and np.ptp(first[12]) > 0
