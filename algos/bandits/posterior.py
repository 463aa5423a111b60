"""A Gaussian posterior over one user's responses to the best items, given their episode so far."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from recsweep.core.context import State
from recsweep.core.environment import Environment, Record
from recsweep.core.histories import UNSEEN_USER, Array
from recsweep.core.seeding import make_rng
from recsweep.core.settings import Settings

MAX_TURNS_USED = 100
JITTER = 1e-3
"""Observation noise, as a share of the mean variance. It keeps a repeated item's rows solvable."""


class PosteriorSettings(Settings):
    pool: int = Field(1024, ge=1, le=8192)
    """How many items are modelled: those with the best mean response. The others come last."""
    noise: float = Field(0.2, ge=0, le=100)
    """The observation noise of a response, as a multiple of the item's variance."""


class Belief(NamedTuple):
    """The posterior for a batch of episodes."""

    mean: Tensor
    """Episodes by slots: the expected responses."""
    slots: Tensor
    """Episodes by turns: the slots that were offered."""
    cholesky: Tensor
    """The Cholesky factor of those slots' covariance."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """A Gaussian process whose mean and covariance are those of the training users' responses.

    The pool's items are held in slots. One more slot, `size`, stands for padding and for every
    other item; it has no covariance with any slot.
    """

    items: Tensor
    """The item in each slot, best first."""
    item_means: Tensor
    """The mean response to every item, in the pool or not."""
    priors: Tensor
    """The prior mean of each slot: a row for each known user, and a last for unseen users."""
    covariance: Tensor

    @classmethod
    def fit(cls, env: Environment, settings: PosteriorSettings) -> Self:
        means = np.asarray(env.responses.astype(np.float64).mean(axis=0))
        shuffled = make_rng(0, "pool ties").permutation(env.n_items)
        items = shuffled[np.argsort(-means[shuffled], kind="stable")]
        items = items[: max(settings.pool, env.turns)]
        pooled = env.responses[:, items].astype(np.float64)
        products = pooled.T @ pooled
        covariance = products if isinstance(products, np.ndarray) else products.toarray()
        covariance = covariance / env.n_users - np.outer(means[items], means[items])
        covariance += np.diag(settings.noise * covariance.diagonal())
        if env.repeats:  # These responses are predictions, which lack each item's own error.
            covariance += covariance.diagonal().mean() * np.eye(len(items))
        priors = np.vstack([*([pooled] if env.repeats else []), means[items]])
        arrays = means, np.pad(priors, ((0, 0), (0, 1))), np.pad(covariance, (0, 1))
        tensors = (torch.tensor(np.ascontiguousarray(array, np.float32)) for array in arrays)
        return cls(torch.tensor(items), *tensors)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(*(torch.tensor(state[f"posterior.{part.name}"]) for part in fields(cls)))

    def state(self) -> State:
        return {f"posterior.{p.name}": getattr(self, p.name).cpu().numpy() for p in fields(self)}

    def to(self, device: str) -> Self:
        return type(self)(*(getattr(self, part.name).to(device) for part in fields(self)))

    @property
    def size(self) -> int:
        return len(self.items)

    @cached_property
    def slots(self) -> Tensor:
        """Each item's slot. It has one more entry, so that `NO_ITEM` indexes the padding slot."""
        slots = self.items.new_full((len(self.item_means) + 1,), self.size)
        slots[self.items] = torch.arange(self.size, device=slots.device)
        return slots

    @cached_property
    def _jitter(self) -> Tensor:
        return JITTER * self.covariance.diagonal().mean() + 1e-6

    def forget(self, user: int) -> None:
        """Treat a known `user` as an unseen user from now on."""
        if user < len(self.priors):
            self.priors[user] = self.priors[-1]

    def get_prior(self, users: Tensor) -> Tensor:
        """Return each slot's expected response, before any has been seen."""
        known = (users != UNSEEN_USER) & (users < len(self.priors) - 1)
        return self.priors.index_select(0, torch.where(known, users, len(self.priors) - 1))

    def condition_on(self, record: Record[Tensor]) -> Belief:
        """Return the posterior after the responses in `record`."""
        slots = self.slots[record.items[:, -MAX_TURNS_USED:]]
        prior = self.get_prior(record.users)
        cells = slots[:, :, None] * (self.size + 1) + slots[:, None]
        gram = self.covariance.flatten().index_select(0, cells.flatten()).view(cells.shape)
        gram.diagonal(dim1=1, dim2=2).add_(self._jitter)
        # The jitter makes it positive definite, and checking that would wait for a GPU.
        root = torch.linalg.cholesky_ex(gram, check_errors=gram.is_cpu).L
        belief = Belief(prior, slots, root)
        residuals = record.responses[:, -MAX_TURNS_USED:] - prior.gather(1, slots)
        return belief._replace(mean=prior + self._regress_on_offers(belief, residuals))

    def compute_std(self, belief: Belief) -> Tensor:
        """Return the standard deviation of each expected response."""
        rows = self.covariance[belief.slots]
        explained = (
            torch.linalg.solve_triangular(belief.cholesky, rows, upper=False).square().sum(1)
        )
        deviations: Tensor = (self.covariance.diagonal() - explained).clamp_min(0).sqrt()
        return deviations

    def sample_deviations(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        """Return a draw from the posterior, less its mean, by conditioning one from the prior."""
        normal = torch.tensor(rng.standard_normal(belief.mean.shape, np.float32))
        sample = normal @ self._prior_cholesky.T
        return sample - self._regress_on_offers(belief, sample.gather(1, belief.slots))

    def to_item_scores(self, slot_scores: Tensor) -> Array:
        """Return scores for every item. Those outside the pool come last, by mean response."""
        pooled = slot_scores[:, : self.size]
        scores = pooled.amin(1, keepdim=True) - 2 + self.item_means
        scores[:, self.items] = pooled
        return scores.numpy()

    def to_slot_mask(self, allowed: Array) -> Tensor:
        """Return a mask over items as one over slots."""
        return pad(torch.tensor(allowed)[:, self.items], (0, 1))

    @cached_property
    def _prior_cholesky(self) -> Tensor:
        root: Tensor = torch.linalg.cholesky(
            self.covariance.double() + self._jitter * torch.eye(self.size + 1)
        )
        return root.float()

    def _regress_on_offers(self, belief: Belief, values: Tensor) -> Tensor:
        """Return every slot's conditional mean, given `values` at the offered slots."""
        if not values.shape[1]:
            return torch.zeros_like(belief.mean)
        weights = torch.cholesky_solve(values[..., None], belief.cholesky)[..., 0]
        return embedding_bag(belief.slots, self.covariance, mode="sum", per_sample_weights=weights)


def to_tensors(record: Record[Array]) -> Record[Tensor]:
    users, items, responses = (torch.tensor(part) for part in record)
    return Record(users.long(), items.long(), responses.float())
