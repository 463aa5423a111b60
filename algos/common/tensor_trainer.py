"""Bases for trainers whose whole state is a few tensors and a random generator."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from recsweep.core.trainer import Trainer


class TensorTrainer(Trainer):
    tensors: list[Tensor]
    """The weights and the optimizers' statistics, which training changes in place."""
    rng: np.random.Generator

    def state(self) -> Any:
        return [tensor.cpu() for tensor in self.tensors], self.rng.bit_generator.state

    @torch.inference_mode()
    def load_state(self, state: Any) -> None:
        tensors, self.rng.bit_generator.state = state
        for tensor, saved in zip(self.tensors, tensors, strict=True):
            tensor.copy_(saved)


class OptimizerTrainer(TensorTrainer):
    """For a trainer whose statistics are kept by one of torch's optimizers."""

    optimizer: torch.optim.Optimizer

    def state(self) -> Any:
        return super().state(), self.optimizer.state_dict()

    def load_state(self, state: Any) -> None:
        super().load_state(state[0])
        self.optimizer.load_state_dict(state[1])
