"""The network that one of RLlib's default RLModules acts with, in a form that needs no Ray."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from recsweep.core.context import State
from recsweep.core.errors import InputError

ACTIVATIONS = (nn.Identity, nn.Tanh, nn.ReLU, nn.SiLU, nn.ELU)
"""Saved models store indices into this tuple."""


def export_mlp(module: Any) -> State:
    """Return the layers that lead from a flat observation to the scores of discrete actions.

    Raises:
        InputError: They are not a plain stack of dense layers that picks the module's actions.
    """
    error = InputError("Only a network of dense layers, with no memory or norms, can be saved.")
    if module.is_stateful():
        raise error
    shape = (64, *module.observation_space.shape)
    probe = torch.tensor(np.random.default_rng(0).normal(size=shape), dtype=torch.float32)
    state: State = {}
    activations: list[int] = []
    last = probe

    def record_layer(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        nonlocal last
        if inputs[0] is not last:  # a side branch, such as a value head
            return
        last = output
        if isinstance(layer, nn.Linear):
            for name, values in layer.named_parameters():
                state[f"{name}.{len(activations)}"] = values.detach().cpu().numpy().copy()
            activations.append(0)
        else:
            activations[-1] = ACTIVATIONS.index(type(layer))

    layers = [layer for layer in module.modules() if type(layer) in (nn.Linear, *ACTIVATIONS[1:])]
    hooks = [layer.register_forward_hook(record_layer) for layer in layers]
    output = module.forward_inference({"obs": probe})
    for hook in hooks:
        hook.remove()
    state["activations"] = np.array(activations)
    actions = output["actions"] if "actions" in output else output["action_dist_inputs"].argmax(1)
    scores = run_mlp(state, probe)
    if scores.shape[1] != module.action_space.n or not torch.allclose(
        scores.gather(1, actions[:, None])[:, 0], scores.amax(1), atol=1e-4
    ):
        raise error
    return state


def run_mlp(state: State, observations: Tensor) -> Tensor:
    """Return a score for each action, of which the greedy policy takes the highest."""
    for number, activation in enumerate(state["activations"]):
        arrays = (state[key] for key in (f"weight.{number}", f"bias.{number}") if key in state)
        weights = (torch.tensor(array, device=observations.device) for array in arrays)
        observations = ACTIVATIONS[activation]()(linear(observations, *weights))
    return observations
