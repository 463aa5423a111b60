"""The interface of a model that picks the next slate of an interactive episode."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.context import FitContext, State
from recsweep.core.environment import HIT, BatchState, Environment, Observation, Record, make_record
from recsweep.core.errors import InputError
from recsweep.core.histories import NO_ITEM, UNSEEN_USER, Array, Histories
from recsweep.core.recommender import Recommender
from recsweep.core.seeding import make_rng
from recsweep.core.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor


class Action(NamedTuple):
    """A policy's choice at one turn of a batch of episodes."""

    slates: "Tensor"
    """Item numbers, episodes by positions."""
    log_probs: "Tensor"
    """The log-probability of each slate, or NaN if that is unknown."""
    state: BatchState
    """The policy's recurrent state, which it is given back at the next turn."""
    extras: BatchState | None = None
    """Tensors to record for a learner, each with a row for each episode."""


class Policy[C: Settings](Recommender[C]):
    """A model that picks the next slate of an interactive episode.

    A subclass implements `state`, `load_state`, either `fit` or `trainer`, and either
    `action_scores` or `act`. It is fitted like any model, on the training users' hits, and can
    train in `context.environment`.
    """

    told: ClassVar[bool] = False
    """Whether it is a control that is told the quit rule. Reports rank no policy against those."""

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        """Score the items for the next turn of each episode. The best allowed ones are offered.

        Args:
            record: What the episodes have shown so far.
            allowed: A mask, episodes by items, of what may be offered.
            rng: The only source of randomness that the policy may use.

        Returns:
            Scores, episodes by items. Those of items that are not allowed are ignored.

        Raises:
            InputError: The policy implements only `act`, so it can't make a saved model's lists.
        """
        raise InputError(f"{type(self).__name__} must implement action_scores to make lists.")

    def act(self, observation: Observation, state: BatchState, rng: np.random.Generator) -> Action:
        """Choose a slate in each episode. By default, it is the top of `action_scores`.

        Args:
            observation: What the episodes show.
            state: The state of the previous turn's action. It is empty at the first turn.
            rng: The only source of randomness that the policy may use.

        Returns:
            The slates and their log-probabilities. Those of the default are NaN if
            `action_scores` draws from `rng`, because its distribution is then unknown.
        """
        import torch

        scores, allowed, is_random = self._score_observation(observation, rng)
        slates, log_probs = select_slates(scores, allowed, observation.slate_size, rng)
        log_probs = np.full_like(log_probs, np.nan) if is_random else log_probs
        return Action(torch.from_numpy(slates), torch.from_numpy(log_probs), state)

    def compute_log_prob(
        self, observation: Observation, state: BatchState, slates: "Tensor"
    ) -> "Tensor":
        """Return the log-probability that `act` chooses each slate, or NaN if that is unknown.

        Args:
            observation: What the episodes showed.
            state: The policy's state at that turn.
            slates: The logged item numbers, episodes by positions.
        """
        import torch

        scores, allowed, is_random = self._score_observation(observation, make_rng(0, "logged"))
        log_probs, rows = np.zeros(len(scores), np.float32), np.arange(len(scores))
        for items in slates.numpy().T:
            best = allowed & (scores == _mask_scores(scores, ~allowed).max(axis=1, keepdims=True))
            log_probs -= np.where(best[rows, items], np.log(best.sum(axis=1).clip(1)), np.inf)
            allowed[rows, items] = False
        return torch.from_numpy(log_probs * np.nan if is_random else log_probs)

    def _score_observation(
        self, observation: Observation, rng: np.random.Generator
    ) -> tuple[Array, Array, bool]:
        """Return the scores, the mask of allowed items, and whether scoring drew from `rng`."""
        record = Record(*(part.numpy().copy() for part in observation.record))
        allowed = ~mark_offered(record, observation.n_items) | observation.repeats
        rng_state = rng.bit_generator.state
        scores = self.action_scores(record, allowed, rng)
        return scores, allowed, rng.bit_generator.state != rng_state

    def score(self, histories: Histories) -> Array:
        """Return the scores of the next turn, for episodes in which every item so far was a hit.

        Args:
            histories: The items of each episode.
        """
        record = make_record(histories)
        allowed = ~mark_offered(record, histories.n_items)
        scores = self.action_scores(record, allowed, make_rng(0, "policy scores"))
        return np.asarray(scores, np.float32)


class Greedy(Policy[Settings]):
    """Wraps any model: it takes the hits so far as the history, and avoids repeating an item.

    Args:
        model: A fitted model.
        train: What it was fitted on. A known user's history starts with their row.
    """

    def __init__(self, model: Recommender[Any], train: Histories) -> None:
        super().__init__(model.config)
        self.model, self.train, self.scores_per_batch = model, train, model.scores_per_batch

    def state(self) -> State:
        return self.model.state()

    def load_state(self, state: State) -> None:
        self.model.load_state(state)

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        histories, n_items = self._build_histories(record), self.train.n_items
        return _mask_scores(self.model.score(histories), mark_offered(record, n_items))

    def _build_histories(self, record: Record[Array]) -> Histories:
        rows = []
        for user, items, responses in zip(*record, strict=True):
            known = self.train[user] if user != UNSEEN_USER else items[:0]
            rows.append(list(dict.fromkeys([*known.tolist(), *items[responses >= HIT].tolist()])))
        items = np.array([item for row in rows for item in row], np.int32)
        indptr = compute_offsets(np.array([len(row) for row in rows]))
        return Histories(indptr, items, self.train.n_items, record.users)


def ensure_policy(model: Recommender[Any], train: Histories) -> Policy[Any]:
    """Return `model` if it is a policy, and otherwise the greedy policy over its scores."""
    return model if isinstance(model, Policy) else Greedy(model, train)


def mark_offered(record: Record[Array], n_items: int) -> Array:
    """Return a mask, episodes by items, of the items that each episode has offered."""
    mask = np.zeros((len(record.items), n_items), bool)
    rows, turns = np.nonzero(record.items != NO_ITEM)
    mask[rows, record.items[rows, turns]] = True
    return mask


def select_slates(
    scores: Array, allowed: Array, slate_size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return each row's best allowed items, and their log-probability: ties break at random."""
    scores, allowed = _mask_scores(scores, ~allowed), allowed.copy()
    slates = np.empty((len(scores), slate_size), np.int64)
    log_probs = np.zeros(len(scores), np.float32)
    for chosen in slates.T:
        best = scores.max(axis=1, keepdims=True)
        if np.isnan(best).any():
            raise FloatingPointError("The policy gave an item the score NaN.")
        cells = np.flatnonzero(scores == best)  # many times faster than `nonzero` in two dimensions
        rows, items = np.divmod(cells[allowed.ravel()[cells]], scores.shape[1])
        tie_counts = np.bincount(rows, minlength=len(scores))
        chosen[:] = items[compute_offsets(tie_counts)[:-1] + rng.integers(tie_counts)]
        log_probs -= np.log(tie_counts)
        taken = np.arange(len(scores)), chosen
        scores[taken], allowed[taken] = -np.inf, False
    return slates, log_probs


def _mask_scores(scores: Array, excluded: Array) -> Array:
    """`np.where(excluded, -np.inf, scores)`, but quicker where few are excluded."""
    scores = np.asarray(scores)
    masked = np.empty(excluded.shape, np.result_type(scores, -np.inf))
    masked[:] = scores
    np.copyto(masked, -np.inf, where=excluded)
    return masked


def get_training_environment(context: FitContext) -> Environment:
    """Return the environment in which a policy may train, on the context's device."""
    if context.environment is None:
        raise InputError("This model is an interactive policy. Use it with --split interactive.")
    return context.environment.to(context.device)
