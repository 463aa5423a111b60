"""Q-learning and SARSA on a table (section 4.2). Moves into a wall are never taken."""

import numpy as np

from recsweep.algos.gridworld.settings import GridworldConfig
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array
from recsweep.envs.gridworld import GridworldEnv, GridworldVectorEnv


def make_epsilon_greedy(q: Array, allowed: Array, epsilon: float) -> Array:
    """The probability of each action in each cell (equation 5)."""
    policy: Array = allowed * epsilon / allowed.sum(axis=1, keepdims=True)
    policy[np.arange(len(q)), np.where(allowed, q, -np.inf).argmax(axis=1)] += 1 - epsilon
    return policy


def play_episodes(
    env: GridworldEnv, policy: Array, first_moves: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Play an episode from each of `first_moves`, where a move is `cell * actions + action`.

    Returns each episode's moves, of which the last is chosen but not made, and its rewards.
    """
    n_actions, agents = policy.shape[1], GridworldVectorEnv(env, len(first_moves))
    bounds = policy.cumsum(axis=1).T
    bounds = bounds[:-1] / bounds[-1]
    agents.reset(options={"start": first_moves // n_actions})
    actions, moves, step_rewards = first_moves % n_actions, [first_moves], []
    for _ in range(env.episode_length):
        cells, rewards, *_ = agents.step(actions)
        actions = (rng.random(len(cells)) >= bounds.take(cells, axis=1)).sum(axis=0)
        moves.append(cells * n_actions + actions)
        step_rewards.append(rewards)
    return np.stack(moves, axis=1), np.stack(step_rewards, axis=1)


def update_q(
    q: Array, allowed: Array, moves: Array, reward: Array, config: GridworldConfig
) -> None:
    """One temporal-difference update of `q` for each step of `play_episodes`, in order."""
    _update_q(
        q, allowed, moves, reward, config.rule == "sarsa", config.learning_rate, config.discount
    )


@compile_kernel
def _update_q(
    q: Array, allowed: Array, moves: Array, rewards: Array, sarsa: bool, rate: float, gamma: float
) -> None:
    n_actions = q.shape[1]
    for episode in range(len(moves)):
        cell, action = divmod(moves[episode, 0], n_actions)
        for step in range(rewards.shape[1]):
            target, next_action = divmod(moves[episode, step + 1], n_actions)
            next_q = q[target, next_action]
            for other in range(0 if sarsa else n_actions):
                next_q = max(next_q, q[target, other] if allowed[target, other] else next_q)
            q[cell, action] += rate * (rewards[episode, step] + gamma * next_q - q[cell, action])
            cell, action = target, next_action
