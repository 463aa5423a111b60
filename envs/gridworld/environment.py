"""The bicluster gridworld as Gymnasium environments, single and batched."""

import copy
import math
from collections.abc import Collection, Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.envs.gridworld.rules import (
    compute_jaccard_rewards,
    make_transitions,
    mask_legal_moves,
)
from recsweep.envs.validation import (
    check_running,
    get_reset_option,
    parse_index,
    parse_indices,
)

Info = dict[str, Any]


class GridworldEnv(gym.Env[Any, Any]):
    """A deterministic square grid, whose observation is the cell's number.

    An episode starts in any cell, and ends only when its steps are used up. A move into a wall
    is a no-op with reward 0.

    >>> env = GridworldEnv.from_users([{1, 2}, {2, 3}, {4}, {2}])
    >>> _ = env.reset(options={"start": 1})
    >>> env.step(1)[:2]
    (3, 0.5)

    Args:
        rewards: The reward of each move, as cells by 4 or 8 actions.
        episode_length: How many steps an episode has.

    Raises:
        ValueError: The table is not that of a square grid, a reward is not finite, or the episode
            has no steps.
    """

    def __init__(self, rewards: Array, episode_length: int = 20) -> None:
        if np.ndim(rewards) != 2:
            raise ValueError(f"rewards must be cells by actions, not shape {np.shape(rewards)}.")
        cells, moves = np.shape(rewards)
        self.next_cells = _build_square_grid(cells, moves)
        self.allowed = mask_legal_moves(self.next_cells)
        self.rewards = np.where(self.allowed, rewards, 0.0)
        if not np.isfinite(self.rewards).all():
            raise ValueError("Every move's reward must be finite.")
        if episode_length < 1:
            raise ValueError(f"An episode has 1 or more steps, not {episode_length}.")
        self.episode_length, self._cell, self._steps = episode_length, 0, episode_length
        self.observation_space = gym.spaces.Discrete(cells)
        self.action_space = gym.spaces.Discrete(moves)

    @classmethod
    def from_users(
        cls, users: Sequence[Collection[int]], moves: int = 4, episode_length: int = 20
    ) -> Self:
        """Return the paper's environment, in which a move earns the Jaccard index of two cells.

        Args:
            users: The set of users of each cell, row by row.
            moves: 4, or 8 with the diagonals.
            episode_length: How many steps an episode has.
        """
        next_cells = _build_square_grid(len(users), moves)
        indices = {user: index for index, user in enumerate(set().union(*users))}
        rows = [[indices[user] for user in set(cell)] for cell in users]
        sources = np.repeat(np.arange(len(users)), moves)
        members = Histories.from_lists(rows, len(indices))
        rewards = compute_jaccard_rewards(members, sources, next_cells.ravel())
        return cls(rewards.reshape(-1, moves), episode_length)

    def clone(self) -> Self:
        """Return a shallow copy, which shares the tables and runs independent episodes."""
        return copy.copy(self)

    def move(self, cells: Any, actions: Any) -> tuple[Array, Array]:
        """Return the next cells and the rewards of a batch of moves, without taking a step.

        Args:
            cells: Where the moves start.
            actions: An action for each cell.

        Raises:
            InputError: A cell or an action is out of range.
        """
        cell_count, action_count = self.rewards.shape
        moves = parse_indices("cells", cells, cell_count) * action_count
        moves = moves + parse_indices("actions", actions, action_count)
        return self.next_cells.take(moves), self.rewards.take(moves)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[int, Info]:
        super().reset(seed=seed)
        self._cell, self._steps = int(self.choose_starts(self.np_random, 1, options)[0]), 0
        return self._cell, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        check_running(self._steps < self.episode_length)
        move = self._cell, parse_index("action", action, self.rewards.shape[1])
        self._cell, self._steps = int(self.next_cells[move]), self._steps + 1
        return self._cell, float(self.rewards[move]), False, self._steps >= self.episode_length, {}

    def choose_starts(self, rng: np.random.Generator, count: int, options: Info | None) -> Array:
        """Return the cells in which episodes start.

        Args:
            rng: Draws the cells.
            count: How many episodes start.
            options: Those of `reset`. If they have a `start`, every episode starts in that cell.

        Raises:
            InputError: `start` is not a cell, or another option is given.
        """
        if (start := get_reset_option(options, "start")) is None:
            return rng.integers(len(self.rewards), size=count)
        cells = parse_indices("start", start, len(self.rewards))
        if cells.shape not in ((), (1,), (count,)):
            raise InputError(f"start must have 1 or {count} cells, not shape {cells.shape}.")
        return np.full(count, cells)


class GridworldVectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """A Gymnasium vector environment of many agents in one gridworld.

    Args:
        env: The gridworld.
        num_envs: How many agents move in each step, which is a single array operation.
    """

    def __init__(self, env: GridworldEnv, num_envs: int) -> None:
        if num_envs < 1:
            raise InputError(f"num_envs must be 1 or more, not {num_envs}.")
        self.env, self.num_envs, self._is_running = env, num_envs, False
        self._cells, self._steps = np.zeros(num_envs, np.int64), 0
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}
        self.single_observation_space = env.observation_space
        self.single_action_space = env.action_space
        self.observation_space = batch_space(env.observation_space, num_envs)
        self.action_space = batch_space(env.action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self._cells, self._steps = self.env.choose_starts(self.np_random, self.num_envs, options), 0
        self._is_running = True
        return self._cells.copy(), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        check_running(self._is_running)
        if np.shape(actions) != (self.num_envs,):
            raise ValueError(f"{self.num_envs} agents need an action each: {np.shape(actions)}.")
        self._cells, rewards = self.env.move(self._cells, np.asarray(actions))
        self._steps += 1
        if self._steps > self.env.episode_length:
            self.reset()
            rewards = np.zeros(self.num_envs)
        truncated = np.full(self.num_envs, self._steps == self.env.episode_length)
        return self._cells.copy(), rewards, np.zeros(self.num_envs, bool), truncated, {}


def _build_square_grid(cells: int, moves: int) -> Array:
    size = math.isqrt(cells)
    if size < 2 or size * size != cells or moves not in (4, 8):
        raise ValueError(
            f"A gridworld is a square of 4 or more cells with 4 or 8 moves, "
            f"not {cells} cells with {moves}."
        )
    return make_transitions(size, moves)
