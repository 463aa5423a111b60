"""The input of quit rules, and the user's own functions of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recsweep.core.environment import BatchState
from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.core.settings import import_object


class Turn(NamedTuple):
    """The input of a quit rule, a response function or a reward, for a batch of episodes."""

    users: Tensor
    items: Tensor
    """Episodes by turns. The last column is this turn's offer; shorter rows start with -1."""
    responses: Tensor
    """The last column is this turn's. A response model finds the data's own response there."""
    user_ids: Array
    item_ids: Array
    """The ids in the log that the numbers in `users` and `items` stand for."""
    rng: np.random.Generator
    state: BatchState
    """The user model's state after this turn."""
    slate_size: int
    """How many of the last columns are this turn's."""


@dataclass(frozen=True)
class Plugin:
    """A user's function of a `Turn`, which gives one value for each episode."""

    name: str
    limits: tuple[float, float] = (-np.inf, np.inf)

    def __call__(self, turn: Turn) -> Tensor:
        function: Callable[[Turn], Tensor] = import_object(self.name)
        values = torch.as_tensor(function(turn), device=turn.items.device).float()
        if values.shape != turn.users.shape:
            raise InputError(
                f"{self.name} must return one value for each of the {len(turn.users)} episodes, "
                f"and it returned the shape {tuple(values.shape)}."
            )
        low, high = self.limits
        if not (values.isfinite() & (values >= low) & (values <= high)).all():
            bounds = f" from {low:g} to {high:g}" if high < np.inf else ""
            raise InputError(f"{self.name} must return finite values{bounds}.")
        return values
