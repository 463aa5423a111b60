"""Training examples from a log: a part of a history as the input, and another as the targets."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from recsweep.algos.common.cross_fitting import Subset
from recsweep.core.cold_start import draw_entry_order
from recsweep.core.histories import Array, Histories

TARGET_EPISODES = 4096
MAX_AUTO_PREFIXES = 16
VALIDATION_FRACTION = 0.25
MAX_VALIDATION_USERS = 4096

Prefixes = int | Literal["auto"]


class Batch(NamedTuple):
    """Row `r` of each field is one example."""

    whole: Histories
    """The inputs and the targets, which can't be negatives."""
    inputs: Histories
    targets: Histories


@dataclass(frozen=True)
class Examples:
    """An example's inputs are its user's items up to its cut, and its targets up to its end."""

    log: Histories
    users: Array
    cuts: Array
    ends: Array
    shuffled: bool = False
    """Whether the items are counted in a random order, which is drawn for each batch."""

    @classmethod
    def from_targets(cls, log: Histories, targets: Array) -> Self:
        """Return a next-item example for each of `targets`, which are indices of `log.items`."""
        users = log.rows[targets]
        cuts = targets - log.indptr[users]
        return cls(log, users, cuts, cuts + 1)

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: Array | slice) -> Self:
        return replace(self, users=self.users[rows], cuts=self.cuts[rows], ends=self.ends[rows])

    def make_batch(self, rng: np.random.Generator) -> Batch:
        histories = self.log.take(self.users)
        rows = histories.rows
        positions = np.arange(len(rows)) - histories.indptr[rows]
        if self.shuffled:
            positions = positions[draw_entry_order(histories, rng)]
        is_used, is_input = positions < self.ends[rows], positions < self.cuts[rows]
        return Batch(*map(histories.where, (is_used, is_input, is_used & ~is_input)))


class EpisodePlan(NamedTuple):
    """The episodes are in the indices of `subset`, and each one's last item is its target."""

    subset: Subset
    """What the base model learns from."""
    training: Histories
    validation: Histories
    """Other users' episodes, on which the trained model is validated."""


def plan_episodes(
    train: Histories,
    rng: np.random.Generator,
    *,
    prefixes: Prefixes,
    cross_fit: bool,
    hold_out: bool,
) -> EpisodePlan:
    """Make an episode of each of a log's last items.

    Args:
        train: The log.
        rng: Chooses the validation users, and the order of the episodes.
        prefixes: How many of each user's last items are targets.
        cross_fit: Whether the base model's data leaves the targets out.
        hold_out: Whether to reserve some users' episodes for validation.
    """
    is_target = mask_last_items(train, resolve_prefixes(prefixes, len(train)))
    name = f"without {prefixes} last items"
    subset = Subset(train, ~(is_target & cross_fit), name)
    # The base model can't rank a target that is absent from its training data.
    targets = np.flatnonzero(is_target & subset.has_item[train.items])
    if not len(targets):
        # The base model must then be fitted on the whole log, which rules out validation.
        subset, hold_out = Subset(train, np.ones_like(is_target), name), False
        targets = np.flatnonzero(is_target)
    parts = split_by_user(train.rows[targets], hold_out, rng)
    episodes = (Examples.from_targets(train, targets[part]).make_batch(rng).whole for part in parts)
    return EpisodePlan(subset, *map(subset.renumber, episodes))


def mask_last_items(train: Histories, count: int) -> Array:
    """A mask of each user's last `count` items, or fewer of a short history."""
    # At most a third of a history, so that a base without them is much like the final one.
    counts = np.clip(train.lengths // 3, 1, count) * (train.lengths > 1)
    return np.asarray(train.ages < counts[train.rows])


def resolve_prefixes(prefixes: Prefixes, users: int, total: int = TARGET_EPISODES) -> int:
    """Return the episode count for each of `users` users. `auto` aims at `total` in all."""
    automatic = min(-(-total // max(users, 1)), MAX_AUTO_PREFIXES)
    return automatic if prefixes == "auto" else prefixes


def split_by_user(owners: Array, hold_out: bool, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the training rows and the validation rows. No user is in both."""
    users, user_of_row = np.unique(owners, return_inverse=True)
    count = min(MAX_VALIDATION_USERS, int(VALIDATION_FRACTION * len(users))) if hold_out else 0
    ranks = np.argsort(rng.permutation(len(users)))[user_of_row]
    validation, training = np.split(np.argsort(ranks, kind="stable"), [(ranks < count).sum()])
    return training, validation
