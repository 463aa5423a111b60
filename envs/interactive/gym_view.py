"""The interactive environment one episode at a time, for any Gymnasium agent."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from recsweep.core.environment import Environment, Record
from recsweep.core.histories import Array
from recsweep.envs.validation import check_running, get_reset_option, parse_index


class Encoder(ABC):
    """Turns what episodes have shown into observations, and says which item each action offers."""

    observation_size: int
    actions: int

    @abstractmethod
    def encode(self, record: Record[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the observations, from -1 to 1, and the item behind each action."""


class CatalogueEncoder(Encoder):
    """An action is an item. An observation has two numbers for each, then the turns' share used.

    The first number is the item's last response, from -1 to 1. The second is one over how many
    turns ago that was. Both are 0 for an item that has not been offered.
    """

    def __init__(self, env: Environment) -> None:
        self.turns, self.actions = env.turns, env.n_items
        self.observation_size = 2 * env.n_items + 1

    def encode(self, record: Record[Tensor]) -> tuple[Tensor, Tensor]:
        count, played = record.items.shape
        rows, table = torch.arange(count), torch.zeros((count, 2, self.actions))
        for turn, items in enumerate(record.items.T):
            table[rows, 0, items] = 2 * record.responses[:, turn] - 1
            table[rows, 1, items] = 1 / (played - turn)
        used = torch.full((count, 1), played / self.turns)
        return torch.cat([table.flatten(1), used], 1), torch.arange(self.actions).expand(count, -1)


class InteractiveGymEnv(gym.Env[Array, int]):
    """Plays a random user, or the one that the reset option `user` names by number.

    An episode is terminated when the user leaves or the turns run out, which the observation
    shows. A step's info has the `item` that was offered, and whether the user `left`.
    """

    def __init__(self, batched: Environment, encoder: Encoder) -> None:
        self.batched, self.encoder = batched, encoder
        self.observation_space = gym.spaces.Box(-1, 1, (encoder.observation_size,), np.float32)
        self.action_space = gym.spaces.Discrete(encoder.actions)
        self._is_running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        user, user_count = get_reset_option(options, "user"), self.batched.n_users
        if user is None:
            user = self.np_random.integers(user_count)
        users = np.array([parse_index("user", user, user_count)])
        self._episodes, self._is_running = self.batched.reset(users, self.np_random), True
        return self._observe(), {}

    @torch.inference_mode()
    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        check_running(self._is_running)
        item = self._items[:, parse_index("action", action, self.encoder.actions)]
        step = self._episodes.step(item)
        self._is_running = not step.done
        info = {"item": int(item), "left": bool(step.left)}
        return self._observe(), float(step.rewards), not self._is_running, False, info

    def _observe(self) -> Array:
        observations, self._items = self.encoder.encode(self._episodes.record)
        return observations[0].numpy()
