"""History revision one step at a time, for any Gymnasium agent."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray

from recsweep.envs.history_revision.environment import HistoryRevision
from recsweep.envs.validation import check_running, get_reset_option, parse_index

Observation = NDArray[np.float32]


class HistoryRevisionEnv(gym.Env[Observation, int]):
    """Plays a random episode of `batched`, or the one that the reset option `episode` names.

    An observation is the level (0 high, 1 low), the high-level state and the low-level one.
    Action 1 revises at the high level and deletes at the low level. The reward is R, and the last
    step's info has G as `internal_reward`.
    """

    def __init__(self, batched: HistoryRevision) -> None:
        self.batched = copy.copy(batched)
        size = 1 + batched.encoder.sizes[0] + 2 * batched.encoder.sizes[1]
        limit = np.finfo(np.float32).max
        self.observation_space = gym.spaces.Box(-limit, limit, (size,), np.float32)
        self.action_space = gym.spaces.Discrete(2)
        self._is_running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        row, row_count = get_reset_option(options, "episode"), len(self.batched.histories)
        if row is None:
            row = self.np_random.integers(row_count)
        rows = np.array([parse_index("episode", row, row_count)])
        self._episode, self._is_running = self.batched.reset(rows, self.np_random), True
        self._delete = torch.zeros_like(self._episode.histories.items, dtype=torch.bool)
        self._index = -1
        return self._observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        check_running(self._is_running)
        action = parse_index("action", action, 2)
        if self._index >= 0:
            self._delete[self._index] = bool(action)
        else:
            revise = torch.tensor([[bool(action)]], device=self._delete.device)
            self._delete = self._delete[: len(self.batched.step_high(revise).features)]
        self._index += 1
        if self._index < len(self._delete):
            return self._observe(), 0.0, False, False, {}
        self._is_running = False
        delayed, internal, _ = self.batched.step_low(self._delete)
        return self._observe(), float(delayed), True, False, {"internal_reward": float(internal)}

    def _observe(self) -> Observation:
        episode, low = self._episode, 0 <= self._index < len(self._delete)
        state = episode.features.new_zeros(2 * episode.features.shape[1])
        if low:
            state = episode.observe(~self._delete)[self._index]
        return torch.cat([state.new_full((1,), low), episode.summary[0], state]).cpu().numpy()
