"""The record of a batch of whole episodes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Every turn of B episodes of at most T turns, with slates of K items.

    Every value after an episode's end is 0 or false.
    """

    users: "Tensor"
    """(B,): each episode's user, as the policy saw it."""
    observations: "Tensor"
    """(B, T, features): what the user model showed before each turn."""
    slates: "Tensor"
    """(B, T, K): the items offered."""
    responses: "Tensor"
    """(B, T, K): the response to each of them."""
    rewards: "Tensor"
    """(B, T): each turn's reward."""
    log_probs: "Tensor"
    """(B, T): each slate's log-probability under the acting policy, or NaN if that is unknown."""
    terminated: "Tensor"
    """(B, T): whether the user left after this turn."""
    truncated: "Tensor"
    """(B, T): whether the turns ran out with the user still present."""
    extras: dict[str, "Tensor"]
    """(B, T, ...): what the acting policy recorded for its learner."""

    @property
    def mask(self) -> "Tensor":
        """(B, T): the turns that were played."""
        ended = (self.terminated | self.truncated).long()
        return ended.cumsum(1) == ended
