"""The batched environment: a user model, a quit rule and a reward."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recsweep.core.arrays import to_device
from recsweep.core.environment import Environment, Episodes, Observation, Record, Step, UserModel
from recsweep.core.histories import NO_ITEM, UNSEEN_USER, Array
from recsweep.envs.interactive.quit_rules import QuitRule
from recsweep.envs.interactive.turn import Turn
from recsweep.envs.validation import (
    INDEX_DTYPES,
    check_tensor,
    parse_index_tensor,
    parse_index_vector,
)

type TurnFunction = Callable[[Turn], Tensor]


class InteractiveEnv(Environment):
    """Plays batches of episodes. A step keeps every shape, and reads nothing from the device.

    Args:
        user_model: How users respond.
        turns: The most turns in an episode.
        quit_rule: Whether each user leaves after a turn. By default they never do.
        slate_size: How many items are offered in a turn.
        reward_range: An item's rewards for responses of 0 and of 1. A slate earns their sum.
        categories: The catalogue's category vectors, which policies may read.
        ids: The users' and the items' ids, for the functions of a turn.
        response: Replaces the response to the turn's last item.
        reward: Replaces the turn's reward.
    """

    def __init__(
        self,
        user_model: UserModel,
        turns: int,
        quit_rule: TurnFunction | None = None,
        *,
        slate_size: int = 1,
        reward_range: tuple[float, float] = (0.0, 1.0),
        categories: Array | None = None,
        ids: tuple[Array, Array] | None = None,
        response: TurnFunction | None = None,
        reward: TurnFunction | None = None,
    ) -> None:
        self.responses, self.repeats = user_model.responses, user_model.repeats
        self.n_users, self.n_items = self.responses.shape
        self.turns = turns if self.repeats else min(turns, self.n_items // slate_size)
        self.slate_size, self.reward_range, self.categories = slate_size, reward_range, categories
        self.device = "cpu"
        self._user_model, self._quit_rule = user_model, quit_rule
        self._response, self._reward = response, reward
        self._ids = ids or (np.arange(self.n_users), np.arange(self.n_items))

    def reset(self, users: Array, rng: np.random.Generator) -> Episodes:
        indices = parse_index_vector("users", users, self.n_users).copy()
        return _Episodes(self, to_device(indices, self.device), rng)

    def to(self, device: str) -> Self:
        moved = copy.copy(self)
        moved.device, moved._user_model = device, self._user_model.to(device)
        if isinstance(self._quit_rule, QuitRule):
            moved._quit_rule = self._quit_rule.to(device)
        return moved

    def reveal_quit_rule(self) -> TurnFunction | None:
        """Return the quit rule. Only a policy that is labelled as `told` may call this."""
        return self._quit_rule


class _Episodes(Episodes):
    def __init__(self, env: InteractiveEnv, users: Tensor, rng: np.random.Generator) -> None:
        self._env, self._model, self._users, self._rng = env, env._user_model, users, rng
        self._state = self._model.reset(users, rng)
        self._done = torch.zeros_like(users, dtype=torch.bool)
        self._no_features = users.new_zeros((len(users), 0), dtype=torch.float32)
        self._set_record(self._no_features.long(), self._no_features)

    def observe(self) -> Observation:
        env, features = self._env, self._model.observe(self._state)
        features = self._no_features if features is None else features
        return Observation(self.record, features, env.slate_size, env.n_items, env.repeats)

    def step(self, items: Tensor) -> Step:
        env, old, size = self._env, self.record, self._env.slate_size
        is_vector = size == 1 and getattr(items, "ndim", 1) == 1
        shape = (len(self._users),) if is_vector else (len(self._users), size)
        check_tensor("items", items, INDEX_DTYPES, shape)
        finished = self._done[:, None]
        slates = items.reshape(-1, size).masked_fill(finished, 0)
        slates = parse_index_tensor("items", slates.flatten(), env.n_items).view(-1, size)
        state, slate_responses = self._model.step(self._state, slates, self._rng)

        width = min(old.items.shape[1] + size, env.turns * size)
        items = torch.cat([old.items, slates], 1)[:, -width:]
        responses = torch.cat([old.responses, slate_responses], 1)[:, -width:]
        user_ids, item_ids = env._ids
        turn = Turn(self._users, items, responses, user_ids, item_ids, self._rng, state, size)
        if env._response:
            responses[:, -1] = env._response(turn)
        if size > 1 or not env.repeats:
            earlier = slates if env.repeats else items
            is_repeat = (slates[:, :, None] == earlier[:, None]).tril(earlier.shape[1] - size - 1)
            responses[:, -size:] *= ~is_repeat.any(2)

        low, high = env.reward_range
        rewards = (low + (high - low) * responses[:, -size:]).sum(1)
        rewards = (env._reward(turn) if env._reward else rewards).masked_fill(self._done, 0)
        left = (env._quit_rule(turn) > 0 if env._quit_rule else self._done) & ~self._done
        self._state = state
        self._done = self._done | left | ((items != NO_ITEM).sum(1) == env.turns * size)
        padding = (width - old.items.shape[1], 0)
        self._set_record(
            torch.where(finished, pad(old.items, padding, value=NO_ITEM), items),
            torch.where(finished, pad(old.responses, padding), responses),
        )
        return Step(rewards, left, self._done.clone())

    def keep(self, rows: Tensor) -> None:
        rows = torch.as_tensor(rows, device=self._users.device)
        if rows.dtype == torch.bool:
            check_tensor("rows", rows, (torch.bool,), (len(self._users),))
            rows = rows.nonzero()[:, 0]
        else:
            rows = rows if rows.numel() else rows.long()  # an empty list converts to float32
            check_tensor("rows", rows, INDEX_DTYPES, (None,))
            rows = parse_index_tensor("rows", rows, len(self._users))
        self._users, self._done = self._users[rows], self._done[rows]
        self._state = {name: values[rows] for name, values in self._state.items()}
        self._no_features = self._no_features[rows]
        self._set_record(self.record.items[rows], self.record.responses[rows])

    def restart(self, rows: Tensor) -> None:
        check_tensor("rows", rows, (torch.bool,), (len(self._users),))
        drawn = to_device(self._rng.integers(self._env.n_users, size=len(rows)), rows.device)
        self._users, self._done = torch.where(rows, drawn, self._users), self._done & ~rows
        self._state = {
            name: torch.where(rows.view(-1, *[1] * (values.ndim - 1)), values, self._state[name])
            for name, values in self._model.reset(self._users, self._rng).items()
        }
        self._set_record(
            self.record.items.masked_fill(rows[:, None], NO_ITEM),
            self.record.responses.masked_fill(rows[:, None], 0),
        )

    def _set_record(self, items: Tensor, responses: Tensor) -> None:
        users = self._users if self._model.identified else torch.full_like(self._users, UNSEEN_USER)
        self.record = Record(users, items, responses)
