"""NAIS's weights and scores.

For a history item j and a candidate i, with embeddings p and q:

    attention(j, i) = exp(h . relu(W (p_j * q_i) + b))
    score(i) = sum_j attention * (p_j . q_i) / (sum_j attention) ** beta + bias_i
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import embedding, embedding_bag

from recsweep.algos.baselines.nais import hidden
from recsweep.algos.baselines.nais.folding import Folding
from recsweep.algos.common.products import matmul
from recsweep.core.context import State
from recsweep.core.histories import Histories

LOGIT_LIMIT = 30.0
"""Attention logits are clipped to this, so that their exponentials add up safely in float32."""
LOG2_E = math.log2(math.e)
ATTENTION_EPSILON = 1e-30
"""Added to each sum of attention, so that an empty history scores the bias alone."""
MIN_COLUMNS = 128
"""The minimum width of an item-pair table. Narrower rows sum slowly; wider ones miss the cache."""
PAIRS_PER_PASS = {"cpu": 2**16, "cuda": 2**22}
"""How many (history item, candidate) pairs are processed at once.

On a CPU, they fit in the cache; on a GPU, under 1 GB, because trials share it.
"""


@dataclass(frozen=True, eq=False)
class Network:
    history: Tensor  # p: (items, size)
    target: Tensor  # q: (items, size)
    bias: Tensor  # (items,)
    hidden: Tensor  # W with b as its last column: (units, size + 1)
    output: Tensor  # h: (units,)
    beta: float

    @classmethod
    def from_state(cls, state: State, beta: float, device: str = "cpu") -> Self:
        return cls(beta=beta, **{name: torch.tensor(state[name], device=device) for name in ARRAYS})

    def dump_state(self) -> State:
        return {name: getattr(self, name).cpu().numpy() for name in ARRAYS}

    @property
    def pairs_per_pass(self) -> int:
        return PAIRS_PER_PASS["cpu" if self.history.is_cpu else "cuda"]

    def build_layer(self) -> Tensor:
        """W, and one more unit that only adds up p * q: (units + 1, size)."""
        weights = self.hidden[:, :-1]
        return torch.cat([weights, weights.new_ones(1, weights.shape[1])])

    def attend(self, inputs: Tensor, out: Tensor | None = None) -> Tensor:
        """Return the attention for `inputs`, the layer's outputs: (users, units + 1, pairs)."""
        # Powers of two, which take a quarter of the time of `exp`.
        powers = hidden.forward(inputs, self.hidden[:, -1], self.output * LOG2_E)
        powers.clamp_(-LOGIT_LIMIT * LOG2_E, LOGIT_LIMIT * LOG2_E)
        return torch.exp2(powers, out=powers if out is None else out)

    def compute_pair_terms(self, histories: Histories[Tensor], candidates: Tensor) -> Tensor:
        """Each history item's vote and attention for its row's candidates: (entries, c, 2)."""
        targets = embedding(candidates, self.target).index_select(0, histories.rows)
        products = targets.mul_(embedding(histories.items, self.history)[:, None])
        return self.compute_terms(products.flatten(0, 1))[0].view(*products.shape[:2], 2)

    def compute_terms(self, products: Tensor) -> tuple[Tensor, Tensor]:
        """From rows of p * q, their votes and attention (pairs, 2), and their similarities."""
        inputs = matmul(self.build_layer(), products.T)
        attention, similarity = self.attend(inputs[None])[0], inputs[-1]
        return torch.stack([attention * similarity, attention], dim=1), similarity

    def score_candidates(self, histories: Histories[Tensor], candidates: Tensor) -> Tensor:
        scores = []
        for rows, part in histories.chunks(self.pairs_per_pass // candidates.shape[1]):
            sums = part.sum(self.compute_pair_terms(part, candidates[rows]))
            scores.append(self.pool(sums[..., 0], sums[..., 1], self.bias[candidates[rows]]))
        return torch.cat(scores)

    def pool(self, votes: Tensor, attention: Tensor, bias: Tensor) -> Tensor:
        """Scores from the two sums over a history."""
        return torch.addcmul(bias, votes, (attention + ATTENTION_EPSILON).pow_(-self.beta))

    def score_catalogue(self, histories: Histories[Tensor]) -> Tensor:
        """Every item's score for ragged histories.

        Attention depends on the pair of items alone, so it is tabulated once for all the
        histories, some columns at a time, and each history only adds up rows of the table.
        """
        n_items, items, indptr = len(self.target), histories.items, histories.indptr
        if not len(items):
            return self.bias.repeat(len(histories), 1)
        scores = self.bias.new_empty(len(histories), n_items)
        distinct, rows = items.unique(return_inverse=True)
        columns = min(n_items, max(MIN_COLUMNS, self.pairs_per_pass // len(distinct)))
        history = self.history[distinct]
        stable = self._find_stable_units(history)
        order = stable.sum(1).argsort(stable=True)  # so that similar items share a chunk
        rows, parts = order.argsort()[rows], []
        for part in order.split(max(1, self.pairs_per_pass // columns)):
            network = self._merge_units(stable[part].all(0))
            folded = Folding(network.build_layer(), history[part][None]).forward()[0]
            parts.append((network, folded, len(part)))
        tables = self.bias.new_empty(2, len(distinct) * columns)
        for start in range(0, n_items, columns):
            chunk = slice(start, start + columns)
            targets = self.target[chunk].T
            width, offset = targets.shape[1], 0
            for network, folded, count in parts:
                inputs = matmul(folded, targets).view(1, -1, count * width)
                votes, attention = tables[:, offset : offset + count * width]
                network.attend(inputs, out=attention[None])
                torch.mul(attention, inputs[0, -1], out=votes)
                offset += count * width
            sums = (
                embedding_bag(rows, table, indptr, mode="sum", include_last_offset=True)
                for table in tables[:, :offset].view(2, -1, width)
            )
            scores[:, chunk] = self.pool(next(sums), next(sums), self.bias[chunk])
        return scores

    def _find_stable_units(self, history: Tensor) -> Tensor:
        """(rows, units): whether a unit has one sign for all candidates (Cauchy-Schwarz)."""
        squares = history.square() @ self.hidden[:, :-1].square().T
        bound = squares.sqrt_().mul_(vector_norm(self.target, dim=1).max())
        return bound < self.hidden[:, -1].abs()

    def _merge_units(self, stable: Tensor) -> Self:
        """The same attention from fewer units. On sparse logs nearly all are `stable`.

        Inactive units are dropped. Active ones are linear, and merge into one for each sign of h.
        """
        signs = torch.tensor([1.0, -1.0], device=stable.device)
        weights = (signs[:, None] * self.output).relu_() * (stable & (self.hidden[:, -1] > 0))
        used = weights.any(1)
        return replace(
            self,
            hidden=torch.cat([self.hidden[~stable], weights[used] @ self.hidden]),
            output=torch.cat([self.output[~stable], signs[used]]),
        )


ARRAYS = ("history", "target", "bias", "hidden", "output")


def make_initial_state(n_items: int, size: int, units: int, rng: np.random.Generator) -> State:
    state = {
        "history": rng.normal(0, 0.01, (n_items, size)),
        "target": rng.normal(0, 0.01, (n_items, size)),
        "bias": np.zeros(n_items),
        "hidden": rng.normal(0, np.sqrt(2 / (size + units)), (units, size + 1)),
        "output": np.ones(units),
    }
    return {name: values.astype(np.float32) for name, values in state.items()}
