"""NAIS as a recommender."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator

from recsweep.algos.baselines.fism.config import FismConfig
from recsweep.algos.baselines.fism.model import Fism
from recsweep.algos.baselines.nais.learning import Learner
from recsweep.algos.baselines.nais.network import Network, make_initial_state
from recsweep.algos.common.blocks import Targets, iter_blocks
from recsweep.algos.common.tensor_trainer import TensorTrainer
from recsweep.algos.sparse.votes import explain_votes
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender
from recsweep.core.trainer import Trainer, TrainerSettings


class NaisConfig(TrainerSettings):
    learning_rate: float = Field(0.02, gt=0, le=1000)
    """Adagrad's."""
    embedding_size: int = Field(16, ge=1, le=1024)
    attention_size: int = Field(16, ge=1, le=1024)
    beta: float = Field(0.5, ge=0, le=1)
    """The power of the attention's denominator: 1 is a softmax, 0 a plain sum."""
    negatives: int = Field(4, ge=1, le=1000)
    """Sampled items for each target."""
    targets: Targets = "all"
    """Learn to predict every interaction, or only each user's last."""
    batch_size: int = Field(256, ge=1)
    """Targets in each update, in whole users."""
    from_fism: bool = False
    """Start from the embeddings of a FISM with its default settings."""

    @model_validator(mode="after")
    def _check_fism_targets(self) -> Self:
        if self.from_fism and self.targets == "last":
            raise ValueError("from_fism needs targets=all: FISM learns from every interaction")
        return self


class NaisTrainer(TensorTrainer):
    def __init__(
        self, network: Network, config: NaisConfig, train: Histories, rng: np.random.Generator
    ) -> None:
        self.config, self.train, self.rng, self.epochs = config, train, rng, config.epochs
        self.learner, self.device = Learner(network, config.learning_rate), str(network.bias.device)
        self.tensors = self.learner.tensors

    def train_epoch(self, epoch: int) -> dict[str, float]:
        config = self.config
        blocks = iter_blocks(
            self.train, config.targets, config.negatives, config.batch_size, self.rng, self.device
        )
        return {"NAIS loss": self.learner.train_epoch((block, None) for block in blocks)}


class Nais(Recommender[NaisConfig]):
    Config = NaisConfig
    baseline = True
    uses_torch = True
    scores_per_batch = 2**27  # the more users in a batch, the more of them share a pair table

    def fit(self, train: Histories, context: FitContext) -> None:
        def train_network() -> State:
            context.train(self, self.trainer(train, context))
            return self.state()

        settings = self.config.model_dump()
        state = (
            train_network()
            if context.loop.uses_validation(self)
            else context.shared("nais", settings, train_network)
        )
        self.network = Network.from_state(state, self.config.beta, context.device)

    def gpu_speedup(self, train: Histories) -> float:
        config = self.config
        targets = train.lengths if config.targets == "all" else np.ones(len(train))
        length = float(np.average(train.lengths, weights=targets))
        pairs = min(config.batch_size, float(targets.sum()) / 10) * (1 + config.negatives) * length
        return pairs * config.embedding_size * config.attention_size / 7.5e6  # fitted to an H100

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        config, rng = self.config, context.rng("nais")
        state = make_initial_state(train.n_items, config.embedding_size, config.attention_size, rng)
        if config.from_fism:
            fism = Fism(FismConfig(embedding_size=config.embedding_size))
            fism.fit(train, replace(context, curves={}))
            state["history"] = fism.arrays["history_embeddings"]
            state["target"] = fism.arrays["target_embeddings"]
            state["bias"] = fism.arrays["item_bias"]
        self.network = Network.from_state(state, config.beta, context.device)
        return NaisTrainer(self.network, config, train, rng)

    def score(self, histories: Histories) -> Array:
        return self.network.score_catalogue(self._move_histories(histories)).cpu().numpy()

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        scores = self.network.score_candidates(
            self._move_histories(histories), self._make_tensor(candidates)
        )
        return scores.cpu().numpy()

    def explain(self, history: Histories, items: Array) -> list[Reason]:
        terms = self.network.compute_pair_terms(
            self._move_histories(history), self._make_tensor(items[None])
        )
        return explain_votes(history.items, terms[..., 0].cpu().numpy())

    def state(self) -> State:
        return self.network.dump_state()

    def load_state(self, state: State) -> None:
        self.network = Network.from_state(state, self.config.beta)

    def memory(self, train: Histories) -> int:
        scores = min(self.scores_per_batch, len(train) * train.n_items)
        return 32 * train.n_items * self.config.embedding_size + 4 * scores

    def _move_histories(self, histories: Histories) -> Histories[torch.Tensor]:
        return histories.to(self.network.bias.device)

    def _make_tensor(self, items: Array) -> torch.Tensor:
        return torch.tensor(items, dtype=torch.int64, device=self.network.bias.device)
