"""A model's saved arrays, in which those of each part have a prefix."""

import torch
from torch.nn import Module

from recsweep.core.context import State


def strip_prefix(prefix: str, state: State) -> State:
    """The arrays whose names start with `prefix`, without it."""
    return {key.removeprefix(prefix): x for key, x in state.items() if key.startswith(prefix)}


def add_prefix(prefix: str, state: State) -> State:
    return {prefix + key: array for key, array in state.items()}


def dump_weights(module: Module) -> State:
    return {name: weight.cpu().numpy() for name, weight in module.state_dict().items()}


def load_weights(module: Module, weights: State) -> None:
    module.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
