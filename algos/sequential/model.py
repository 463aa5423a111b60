"""SASRec and GRU4Rec as recommenders."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch

from recsweep.algos.common.factors import FactorModel
from recsweep.algos.common.memory import require_memory
from recsweep.algos.sequential.batches import count_targets, group_by_length
from recsweep.algos.sequential.config import (
    Gru4RecConfig,
    ResolvedSettings,
    SasRecConfig,
    SequentialConfig,
)
from recsweep.algos.sequential.encoders import Encoder, Gru, Transformer
from recsweep.algos.sequential.trainer import SequentialTrainer
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason
from recsweep.core.trainer import Trainer

INPUTS_PER_PASS = 4096


class SequentialModel[C: SequentialConfig](FactorModel[C]):
    """A score is the encoded history times the item's embedding, plus the item's bias.

    Its arrays are `target_embeddings`, `item_bias`, the encoder's weights, and the resolved
    settings, so that a saved model does not depend on the rules that chose them.
    """

    device = "cpu"

    @abstractmethod
    def build_encoder(self, resolved: ResolvedSettings) -> Encoder:
        """Return an encoder with new weights."""

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        resolved, self.device = self.config.resolve(train), context.device
        encoder = self.build_encoder(resolved)
        return SequentialTrainer(encoder, self.config, resolved, train, context, self.set_arrays)

    def set_arrays(self, arrays: State) -> None:
        super().set_arrays(arrays)
        self.resolved = ResolvedSettings(
            *(arrays[name].item() for name in ResolvedSettings._fields)
        )
        with torch.random.fork_rng(devices=[]):  # Loading a model must not advance torch's RNG.
            encoder = self.build_encoder(self.resolved)
        encoder.load_state_dict({name: torch.tensor(arrays[name]) for name in encoder.state_dict()})
        self.encoder = encoder.requires_grad_(False).to(self.device).eval()

    def load_state(self, state: State) -> None:
        self.set_arrays(dict(state))

    @torch.inference_mode()
    def embed_users(self, histories: Histories) -> Array:
        embeddings = self.arrays["target_embeddings"]
        vectors = np.zeros((len(histories), embeddings.shape[1]), np.float32)
        groups = group_by_length(histories, self.resolved.max_length, INPUTS_PER_PASS)
        for rows, inputs, positions in groups:
            embedded = torch.as_tensor(embeddings[inputs], device=self.device)
            vectors[rows] = self.encoder(embedded, positions, last_only=True)[:, 0].cpu().numpy()
        return vectors

    def explain(self, history: Histories, items: Array) -> list[Reason] | None:
        return None  # A score is not a sum over the history's items.

    def diagnostics(self) -> dict[str, Any]:
        return self.resolved._asdict()

    def gpu_speedup(self, train: Histories) -> float:
        resolved, size = self.config.resolve(train), self.config.embedding_size
        products = size * (resolved.negatives / resolved.layers + 12 * size)
        targets = min(resolved.batch_size, count_targets(train))
        return targets * products / 3.5e7  # fitted to an H100

    def memory(self, train: Histories) -> int:
        resolved, size = self.config.resolve(train), self.config.embedding_size
        targets = min(max(resolved.batch_size, resolved.max_length), count_targets(train))
        per_target = 16 * resolved.negatives + 128 * size * resolved.layers
        return 64 * train.n_items * size + targets * per_target + 80 * len(train.items)

    def check(self, train: Histories) -> None:
        advice = "Lower embedding_size or batch_size, or sample fewer negatives."
        require_memory(type(self).__name__.lower(), self.memory(train), "training", advice)


class SasRec(SequentialModel[SasRecConfig]):
    Config = SasRecConfig

    def build_encoder(self, resolved: ResolvedSettings) -> Encoder:
        config = self.config
        return Transformer(
            size=config.embedding_size,
            layers=resolved.layers,
            heads=config.heads,
            ratio=config.feedforward_ratio,
            max_length=resolved.max_length,
            dropout=resolved.dropout,
        )


class Gru4Rec(SequentialModel[Gru4RecConfig]):
    Config = Gru4RecConfig

    def build_encoder(self, resolved: ResolvedSettings) -> Encoder:
        return Gru(self.config.embedding_size, resolved.layers, resolved.dropout)
