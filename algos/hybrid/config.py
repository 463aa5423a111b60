"""The settings of `hybrid`."""

from pydantic import Field

from recsweep.algos.sequential.config import SasRecConfig
from recsweep.core.trainer import TrainerSettings


class SasRecPart(SasRecConfig):
    """SASRec as a part of `hybrid`, where it trains for a fixed number of epochs."""

    epochs: int = Field(20, ge=1)
    patience: None = None


class HybridConfig(TrainerSettings):
    epochs: int = Field(6, ge=0)
    """The reranker's number of epochs, or with `patience` the largest number."""
    candidates: int = Field(200, ge=1, le=10_000)
    """How many items are retrieved and reranked for each history."""
    neighbours: int = Field(500, ge=1)
    """How many items each item can vote for, in each of `blend`'s tables."""
    embedding_size: int = Field(64, ge=1, le=1024)
    max_length: int = Field(100, ge=1)
    """How many of a history's newest items are read."""
    examples: int = Field(60_000, ge=1)
    """The approximate maximum number of training examples taken from the log."""
    hidden_size: int = Field(32, ge=2, le=1024)
    """The width of the reranker's first hidden layer. The second is half as wide."""
    learning_rate: float = Field(0.01, gt=0, le=1000)
    """AdamW's. It falls to zero over the training."""
    regularization: float = Field(0.5, ge=0, le=10)
    """How much the weights decay in an epoch, at the full learning rate."""
    sasrec: SasRecPart | None = None
    """The settings of a SASRec whose score is one more feature. Unset, none is trained."""
