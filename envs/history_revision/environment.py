"""History revision, for a batch of episodes at once.

An episode is a history and a target. The high-level action says whether to revise; if so, one
low-level action for each item, oldest first, says whether to delete it. Rewards come at the end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from gymnasium.error import ResetNeeded
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from recsweep.core.arrays import to_device
from recsweep.core.compiled import compile_float_kernel
from recsweep.core.histories import Array, Histories
from recsweep.core.seeding import make_rng
from recsweep.envs.validation import check_tensor, parse_index_vector


@dataclass(frozen=True, eq=False)
class Episodes:
    histories: Histories[Tensor]
    candidates: Tensor
    """(episodes, 1 + negatives), the target first; -1 pads."""
    summary: Tensor
    """(episodes, size): the high-level state."""
    features: Tensor
    """(entries, size): the part of the low-level state that earlier actions don't change."""
    relevance: Tensor
    """(entries,): the internal reward is the gain in its mean."""

    def __len__(self) -> int:
        return len(self.histories)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        ragged = ((p.histories.items, p.histories.lengths) for p in parts)
        dense = ((p.candidates, p.summary, p.features, p.relevance) for p in parts)
        items, lengths = map(torch.cat, zip(*ragged, strict=True))
        rest = map(torch.cat, zip(*dense, strict=True))
        return cls(Histories.from_lengths(items, lengths, parts[0].histories.n_items), *rest)

    def take(self, rows: Tensor) -> Self:
        histories, entries = self.histories.take_with_entries(rows)
        by_row = (x.index_select(0, rows) for x in (self.candidates, self.summary))
        by_entry = (x.index_select(0, entries) for x in (self.features, self.relevance))
        return type(self)(histories, *by_row, *by_entry)

    def observe(self, keep: Tensor) -> Tensor:
        """Every low-level state: an item's features, then their mean over those kept before it."""
        if keep.is_cpu:
            arrays = (self.features, keep, self.histories.indptr)
            return torch.from_numpy(_observe(*(tensor.numpy() for tensor in arrays)))
        # Sums run over the whole batch, where float32 rounding would couple the episodes.
        size = self.features.shape[1]
        sums = self.features.new_zeros(size + 1, len(keep) + 1, dtype=torch.float64)
        sums[size, 1:] = keep
        torch.mul(self.features.T, sums[size, 1:], out=sums[:size, 1:])
        # Only differences matter, and a GPU scans one long row far faster than a few.
        sums.view(-1).cumsum_(0)
        sums = sums.T.contiguous()
        before = (sums[:-1] - self.histories.spread(sums[self.histories.indptr[:-1]])).float()
        return torch.cat([self.features, before[:, :size] / before[:, size:].clamp_min(1)], dim=1)

    def ensure_nonempty(self, keep: Tensor, draws: Tensor) -> Tensor:
        """Restore one item to each emptied history, selected by its `draws` value in [0, 1)."""
        histories = self.histories
        emptied = (histories.sum(keep.float()) == 0) & (histories.lengths > 0)
        index = torch.minimum((draws * histories.lengths).long(), histories.lengths - 1)
        # Other rows mark a padding entry, because boolean indexing would synchronize with a GPU.
        marked = torch.where(emptied, histories.indptr[:-1] + index, len(keep))
        return pad(keep, (0, 1)).index_fill_(0, marked, True)[:-1]


@compile_float_kernel
def _observe(features: Array, keep: Array, indptr: Array) -> Array:
    size = features.shape[1]
    states = np.empty((len(features), 2 * size), np.float32)
    total = np.empty(size, np.float32)
    for episode in range(len(indptr) - 1):
        total[:] = 0
        count = 0
        for entry in range(indptr[episode], indptr[episode + 1]):
            scale, kept = np.float32(1) / np.float32(max(count, 1)), np.float32(keep[entry])
            count += keep[entry]
            row, current, mean = features[entry], states[entry, :size], states[entry, size:]
            for column in range(size):
                current[column], mean[column] = row[column], total[column] * scale
                total[column] += row[column] * kept
    return states


class Revision(NamedTuple):
    """What a reward is given: a batch of histories, and what the recommender makes of them."""

    histories: Histories[Tensor]
    """The histories before revision, one for each episode."""
    keep: Tensor
    """For each entry of those histories, whether it stays."""
    target_scores: Tensor
    """The score of each episode's target, given the items that stay."""
    rival_scores: Tensor
    """Episodes by negatives: the scores of items that the user has not had, padded with -inf."""


Reward = Callable[[Revision], Tensor]
"""A value for each episode. The agent earns the revised history's, less the original's."""
Scorer = Callable[[Histories[Tensor], Tensor], Tensor]
"""From histories and their candidates to the candidates' scores. Given only the targets, it may
score the whole catalogue instead, and every item outside the history is then a negative."""


class Encoder(Protocol):
    """Makes observations, which hold nothing about which candidate is the target."""

    sizes: tuple[int, int]
    """The widths of an episode's summary and features."""

    def encode(self, histories: Histories[Tensor], candidates: Tensor) -> Episodes: ...


def likelihood(revision: Revision) -> Tensor:
    """Equation 3: the target's log-probability."""
    return logsigmoid(revision.target_scores)


def ranking(revision: Revision) -> Tensor:
    """Return 1 / log2(1 + rank) of each episode's target, at its expected rank among ties.

    Args:
        revision: A batch of revised histories, with their scores.
    """
    # The signs sum to (negatives above the target) - (negatives below it).
    margin = (revision.rival_scores - revision.target_scores[:, None]).sign_().nansum(1)
    return 1 / torch.log2(2 + (revision.rival_scores.shape[1] + margin) / 2)


@dataclass(eq=False)
class HistoryRevision:
    """The environment. An episode is `reset`, `step_high` and `step_low`, for a whole batch."""

    histories: Histories
    """Each is an episode, whose target is its last item."""
    encoder: Encoder
    scorer: Scorer
    reward: Reward = likelihood
    negatives: Callable[[Array, np.random.Generator], Array] | None = None
    """Samples the items that compete with the targets of some rows of `histories`."""
    device: str = "cpu"
    cached: bool = False
    """Whether to precompute every episode's observations, for a batch that has no negatives."""
    revising: tuple[Tensor, ...] = field(default=(), init=False)
    """After `step_high`, the episode and the trajectory of each observation that it returned."""
    _cache: dict[str, Any] = field(default_factory=dict, init=False)
    _next_method: str = field(default="reset", init=False)

    def get_epoch_rows(self, seed: int, epoch: int, count: int | None) -> Array:
        """Return the shuffled rows of an epoch: `count` of them, or each row once."""
        if self._cache.get("epoch") != (seed, epoch, count):
            rows = make_rng(seed, "episodes", epoch).permutation(len(self.histories))
            self._cache.update(epoch=(seed, epoch, count), rows=np.resize(rows, count or len(rows)))
        return np.asarray(self._cache["rows"])

    def reset(self, rows: Array, rng: np.random.Generator) -> Episodes:
        """Start the episodes `rows`, and return their observations. They draw from `rng`."""
        rows = parse_index_vector("rows", rows, len(self.histories))
        self._rng, self._next_method = rng, "step_high"
        self._episodes: Episodes
        if not self.cached:
            self._episodes = self.make_episodes(rows, rng)
            self._baseline = self.compute_value(self._episodes)
            return self._episodes
        if "all" not in self._cache:
            batches = np.array_split(np.arange(len(self.histories)), len(self.histories) // 256 + 1)
            parts = [self.make_episodes(batch, rng) for batch in batches]
            self._cache["all"] = (
                Episodes.concatenate(parts),
                torch.cat([self.compute_value(p) for p in parts]),
            )
        (episodes, values), indices = self._cache["all"], to_device(rows, self.device)
        selected: Episodes = episodes.take(indices)
        self._episodes, self._baseline = selected, values[indices]
        return selected

    def step_high(self, revise: Tensor) -> Episodes:
        """Take the high-level actions, and return the observations of those that revise.

        Args:
            revise: (episodes, trajectories), so an episode can be played several times.
        """
        self._check_call_order("step_high")
        check_tensor("revise", revise, (torch.bool,), (len(self._episodes), None))
        self._next_method = "step_low"
        self._shape, self.revising = revise.shape, revise.nonzero(as_tuple=True)
        self._revised = self._episodes.take(self.revising[0])
        return self._revised

    def step_low(self, delete: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Take a low-level action for each entry that `step_high` returned, and end the episodes.

        Returns:
            The delayed reward R and the internal reward G, both shaped as the high-level actions,
            and which entries stayed.
        """
        self._check_call_order("step_low")
        revised, histories = self._revised, self._revised.histories
        check_tensor("delete", delete, (torch.bool,), (len(histories.items),))
        self._next_method = "reset"
        keep = revised.ensure_nonempty(~delete, self.draw_uniform(len(revised)))
        delayed, internal = revised.summary.new_zeros(2, *self._shape)
        if len(revised):
            delayed[self.revising] = (
                self.compute_value(revised, keep) - self._baseline[self.revising[0]]
            )
            kept = keep.float()
            relevance = histories.sum(revised.relevance * kept) / histories.sum(kept).clamp_min(1)
            internal[self.revising] = relevance - histories.mean(revised.relevance)
        return delayed, internal, keep

    def draw_uniform(self, *shape: int) -> Tensor:
        """Return draws from the running episodes' generator, which are the same on any device."""
        return to_device(self._rng.random(shape, dtype=np.float32), self.device)

    def make_episodes(self, rows: Array, rng: np.random.Generator) -> Episodes:
        """Return the observations of the episodes `rows`, without starting them."""
        full = self.histories.take(rows)
        candidates = full.items[full.indptr[1:] - 1, None].astype(np.int64)
        if self.negatives:
            candidates = np.hstack([candidates, self.negatives(rows, rng)])
        histories = full.where(full.ages > 0).to(self.device)
        return self.encoder.encode(histories, to_device(candidates, self.device))

    def compute_value(self, episodes: Episodes, keep: Tensor | None = None) -> Tensor:
        """Return the reward function's value for each history, revised or as it is."""
        histories, candidates = episodes.histories, episodes.candidates
        if not len(episodes):
            return episodes.relevance.new_zeros(0)
        if keep is None:
            keep = torch.ones_like(histories.items, dtype=torch.bool)
        scores = self.scorer(histories.where(keep), candidates.clamp_min(0))
        if scores.max().isnan():
            raise FloatingPointError("The base model gave a NaN score, so no reward can be given.")
        if scores.shape == candidates.shape:
            targets, negatives = scores[:, 0], scores.masked_fill(candidates < 0, -torch.inf)[:, 1:]
        else:
            targets = scores.gather(1, candidates)[:, 0]
            scores[histories.rows, histories.items] = -torch.inf
            negatives = scores.scatter_(1, candidates, -torch.inf)
        return self.reward(Revision(histories, keep, targets, negatives))

    def _check_call_order(self, method: str) -> None:
        if method != self._next_method:
            raise ResetNeeded(
                f"Call {self._next_method}() next, not {method}(). "
                "The order is reset(), step_high(), step_low()."
            )
