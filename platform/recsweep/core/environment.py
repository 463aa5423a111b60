"""A policy's interface to an interactive environment. `envs/interactive/` has the dynamics."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from recsweep.core.histories import NO_ITEM, Array, Histories

if TYPE_CHECKING:
    from scipy import sparse
    from torch import Tensor

HIT = 0.75
"""The lowest response that counts as a hit: a 4 where ratings run from 1 to 5."""

type BatchState = dict[str, Tensor]
"""Tensors whose first dimension is the episode."""


class Record[A](NamedTuple):
    """All that a batch of episodes has shown so far, as NumPy arrays or as tensors."""

    users: A
    """Each episode's user, as a row of the training data, or -1 for an unseen user."""
    items: A
    """Episodes by turns: the items offered, newest last. Shorter rows start with -1."""
    responses: A
    """The response to each item, from 0 (a miss, or disliked) to 1 (a hit, or liked)."""


def make_record(offered: Histories, responses: Array | None = None) -> Record[Array]:
    """Return the record of episodes in which each row's items were offered in turn.

    Args:
        offered: The items of each episode, oldest first.
        responses: One for each entry of `offered.items`. By default, all are hits.
    """
    width = int(offered.lengths.max(initial=0))
    items = np.full((len(offered), width), NO_ITEM, np.int64)
    padded = np.zeros(items.shape, np.float32)
    cells = offered.rows, width - 1 - offered.ages
    items[cells], padded[cells] = offered.items, 1 if responses is None else responses
    return Record(offered.users.astype(np.int64), items, padded)


class Observation(NamedTuple):
    """What a policy is given at one turn of a batch of episodes."""

    record: Record["Tensor"]
    """The offers and responses so far."""
    features: "Tensor"
    """Episodes by features: what the user model shows. A replay shows none."""
    slate_size: int
    """How many items to offer."""
    n_items: int
    """How many items there are."""
    repeats: bool
    """Whether an item may be offered again."""


class Step(NamedTuple):
    """The outcome of one turn, for each episode."""

    rewards: "Tensor"
    """The turn's reward."""
    left: "Tensor"
    """Whether the user left after this turn."""
    done: "Tensor"
    """Whether the user has left or the turns have run out, now or earlier."""


class Episodes(ABC):
    """A batch of running episodes. A finished one is masked: it earns 0 and ignores its items."""

    record: Record["Tensor"]
    """What the episodes have shown so far. A slate takes one column for each of its items."""

    @abstractmethod
    def observe(self) -> Observation:
        """Return what a policy is given for the next turn."""

    @abstractmethod
    def step(self, items: "Tensor") -> Step:
        """Offer a slate in each episode, and add it and the responses to `record`.

        Args:
            items: Item numbers, episodes by positions. With one item a turn, a vector is accepted.

        Returns:
            The rewards, and which episodes have ended.
        """

    @abstractmethod
    def keep(self, rows: "Tensor") -> None:
        """Drop some of the episodes.

        Args:
            rows: The episodes that continue, as a mask or as their numbers.
        """

    @abstractmethod
    def restart(self, rows: "Tensor") -> None:
        """Replace some of the episodes by new ones, with random users.

        Args:
            rows: A mask of the episodes to replace.
        """


class UserModel(ABC):
    """How a batch of users responds to slates. An environment adds the rule by which they leave.

    All that changes during an episode is in the state, whose shapes are fixed. No method should
    read a tensor's values, because that waits for a GPU.
    """

    responses: "sparse.csr_array | Array"
    """Users by items, from 0 to 1: the training data that policies may read."""
    repeats: bool = False
    """Whether an item may be offered again. Where it may not, a repeat is a miss."""
    identified: bool = False
    """Whether a policy receives each episode's user, as a row of its training data."""

    @abstractmethod
    def reset(self, users: "Tensor", rng: np.random.Generator) -> BatchState:
        """Return the state in which episodes start.

        Args:
            users: The user of each episode, as a row of `responses`.
            rng: The only source of noise.
        """

    @abstractmethod
    def step(
        self, state: BatchState, slates: "Tensor", rng: np.random.Generator
    ) -> tuple[BatchState, "Tensor"]:
        """Return the next state, and the response to each item from 0 to 1.

        Args:
            state: The current state, which must not be modified.
            slates: Item numbers, episodes by positions.
            rng: The only source of noise.
        """

    def observe(self, state: BatchState) -> "Tensor | None":
        """Return the features of the state that policies see, episodes by features, if any.

        Args:
            state: The current state.
        """
        return None

    def to(self, device: str) -> Self:
        """Return the same users on another device.

        Args:
            device: The torch device of the model's tensors.
        """
        return self


class Environment(ABC):
    """A `UserModel` that responds to one slate a turn, and a hidden rule by which users leave."""

    n_users: int
    """How many users there are."""
    n_items: int
    """How many items there are."""
    turns: int
    """The maximum number of turns in an episode."""
    slate_size: int
    """How many items are offered in a turn."""
    repeats: bool
    """Whether an item may be offered again. Where it may not, a repeat is a miss."""
    reward_range: tuple[float, float]
    """The rewards for responses of 0 and of 1, unless the reward is the user's own function."""
    responses: "sparse.csr_array | Array"
    """Users by items. In a training environment this is training data, and policies may read it."""
    categories: Array | None
    """A unit vector over the catalogue's categories for each item, or zeros if it has none."""

    @abstractmethod
    def reset(self, users: Array, rng: np.random.Generator) -> Episodes:
        """Return a batch of new episodes.

        Args:
            users: The user of each episode, as a number below `n_users`.
            rng: The source of the episodes' randomness.

        Raises:
            InputError: A user is out of range.
        """

    @abstractmethod
    def to(self, device: str) -> Self:
        """Return the same environment on another device.

        Args:
            device: The torch device of its tensors.
        """
