"""A Gymnasium wrapper whose episode persists across RLlib's resets and can be checkpointed."""

import random
from collections.abc import Mapping
from typing import Any, NamedTuple, SupportsFloat

import gymnasium as gym


class EpisodeTrace(NamedTuple):
    """The inputs that reproduce a running episode."""

    seed: int
    actions: tuple[Any, ...]


class ContinuingEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Starts a new episode on `reset` only if the current one has ended.

    The wrapped environment must be deterministic given the seed of `reset` and the actions. A
    checkpoint then holds only a trace, and none of the environment's data.

    Args:
        config: RLlib's `env_config`, whose `make` returns the environment to wrap.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__(config["make"]())
        self._trace: EpisodeTrace | None = None
        self._observation: Any = None
        self._episode_return = 0.0
        self._finished_returns: list[float] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._trace is None:
            # The global generator is seeded for each epoch, so it needs no checkpoint.
            self._start_episode(random.getrandbits(64))
        return self._observation, {}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        assert self._trace is not None
        self._observation, reward, terminated, truncated, info = self.env.step(action)
        self._trace = EpisodeTrace(self._trace.seed, (*self._trace.actions, action))
        self._episode_return += float(reward)
        if terminated or truncated:
            self._finished_returns.append(self._episode_return)
            self._trace = None
        return self._observation, reward, terminated, truncated, info

    @property
    def trace(self) -> EpisodeTrace | None:
        """The running episode, or `None` between episodes. Setting it replays the episode."""
        return self._trace

    @trace.setter
    def trace(self, trace: EpisodeTrace | None) -> None:
        self._trace = None
        if trace is not None:
            self._start_episode(trace.seed)
            for action in trace.actions:
                # A user's rule that draws from another generator may end the episode earlier.
                if self._trace is not None:
                    self.step(action)
        self._finished_returns = []

    def pop_returns(self) -> list[float]:
        """Return the returns of the episodes that have ended since the previous call."""
        returns, self._finished_returns = self._finished_returns, []
        return returns

    def _start_episode(self, seed: int) -> None:
        self._observation, _ = self.env.reset(seed=seed)
        self._trace, self._episode_return = EpisodeTrace(seed, ()), 0.0
