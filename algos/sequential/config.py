"""The settings of SASRec and GRU4Rec, and the rules for those that follow the log's shape."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from recsweep.algos.sequential.batches import count_targets
from recsweep.core.histories import Histories
from recsweep.core.trainer import TrainerSettings

SPARSE, DENSE = 15, 250
"""Targets for each item: about those of Amazon's 5-core logs, and of MovieLens 1M."""
LENGTHS = (50, 100)
NEGATIVES, ITEMS_PER_NEGATIVE = (1024, 2048), 8
BATCH_SIZES, STEPS_PER_EPOCH = (32, 2048), 64


class ResolvedSettings(NamedTuple):
    """The settings whose values may depend on the log."""

    layers: int
    max_length: int
    dropout: float
    item_dropout: float
    batch_size: int
    negatives: int


class SequentialConfig(TrainerSettings):
    epochs: int = Field(100, ge=1)
    """The number of epochs, or with `patience` the largest number."""
    patience: int | None = Field(5, ge=1)
    """Stop after this many epochs without a better validation score, and keep the best epoch."""
    embedding_size: int = Field(64, ge=1, le=1024)
    layers: int | None = Field(None, ge=1, le=16)
    """Transformer blocks. Unset, it is 1 on a sparse log and 2 on a dense one."""
    max_length: int | None = Field(None, ge=1, le=4096)
    """How many of the newest items are read. Unset, it follows the histories' lengths."""
    dropout: float | None = Field(None, ge=0, le=0.99)
    """Unset, it falls from 0.5 on a sparse log to 0.1 on a dense one."""
    item_dropout: float | None = Field(None, ge=0, le=0.9)
    """The share of the interactions that each epoch skips. Unset, it falls from 0.25 to 0."""
    loss: Literal["sampled-softmax", "softmax"] = "sampled-softmax"
    """Cross-entropy over sampled negatives, or over the whole catalogue."""
    negatives: int | None = Field(None, ge=1)
    """With `sampled-softmax`, how many items a batch draws. Unset, it is 1,024 to 2,048."""
    popularity_prior: float = Field(0.5, ge=0, le=1)
    """This multiple of the log of an item's count is added to its score, in training too."""
    learning_rate: float = Field(0.004, gt=0, le=1000)
    """AdamW's."""
    weight_decay: float = Field(0.05, ge=0, le=1000)
    """AdamW's, on embeddings and weight matrices."""
    batch_size: int | None = Field(None, ge=1)
    """Targets in each update. Unset, it is 2,048, or fewer on a small log."""
    averaging_epochs: float = Field(3, ge=0)
    """The model is a moving average of the weights over about so many epochs; 0 turns it off."""

    def resolve(self, train: Histories) -> ResolvedSettings:
        """Return the values to train with on `train`: those that are set, or else defaults."""
        targets = max(1, count_targets(train))
        density = float(np.interp(np.log(targets / train.n_items), np.log([SPARSE, DENSE]), [0, 1]))
        auto = ResolvedSettings(
            layers=1 if density < 0.5 else 2,
            max_length=int(np.clip(train.lengths.mean(), *LENGTHS)),
            dropout=round(0.5 - 0.4 * density, 2),
            item_dropout=round(0.25 * (1 - density), 2),
            batch_size=int(np.clip(targets // STEPS_PER_EPOCH, *BATCH_SIZES)),
            negatives=int(np.clip(train.n_items // ITEMS_PER_NEGATIVE, *NEGATIVES)),
        )
        merged = auto._replace(
            **self.model_dump(include=set(ResolvedSettings._fields), exclude_none=True)
        )
        use_all = self.loss == "softmax" or merged.negatives > train.n_items
        return merged._replace(negatives=train.n_items) if use_all else merged


class Gru4RecConfig(SequentialConfig):
    layers: int = Field(1, ge=1, le=16)
    """Stacked GRU layers."""


class SasRecConfig(SequentialConfig):
    heads: int = Field(2, ge=1)
    """Attention heads, among which `embedding_size` is divided."""
    feedforward_ratio: int = Field(2, ge=1, le=16)
    """The width of a block's feed-forward layer, as a multiple of `embedding_size`."""

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.embedding_size % self.heads:
            raise ValueError(
                f"embedding_size ({self.embedding_size}) must be a multiple of heads ({self.heads})"
            )
        return self
