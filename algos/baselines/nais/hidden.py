"""The attention network's hidden layer, h . relu(inputs + b), and its gradients.

`inputs` is (users, units or more, pairs), by far the largest array of a step. Tensors pass over
it once for each operation, so on a CPU a kernel does each direction in one pass.
"""

import numpy as np
import torch
from torch import Tensor

from recsweep.core.compiled import compile_float_kernel
from recsweep.core.histories import Array


def forward(inputs: Tensor, bias: Tensor, output: Tensor) -> Tensor:
    """The logits, (users, pairs). Afterwards `inputs` is valid only as input to `backward`."""
    if inputs.is_cpu:
        return torch.from_numpy(_compute_logits(inputs.numpy(), bias.numpy(), output.numpy()))
    hidden = inputs[:, : len(output)].add_(bias[:, None]).relu_()
    return torch.bmm(output.expand(len(inputs), 1, -1), hidden)[:, 0]


def backward(inputs: Tensor, bias: Tensor, output: Tensor, d_logits: Tensor) -> Tensor:
    """Overwrite `inputs` with its gradient; return those of `bias` and `output`, stacked."""
    if inputs.is_cpu:
        arrays = (inputs.numpy(), bias.numpy(), output.numpy(), d_logits.numpy())
        return torch.from_numpy(_compute_gradients(*arrays))
    hidden = inputs[:, : len(output)]
    d_output = torch.bmm(hidden, d_logits[:, :, None]).sum((0, 2))
    hidden.sign_().mul_(d_logits[:, None]).mul_(output[:, None])
    return torch.stack([hidden.sum((0, 2)), d_output])


@compile_float_kernel
def _compute_logits(inputs: Array, bias: Array, output: Array) -> Array:
    logits = np.zeros((len(inputs), inputs.shape[2]), np.float32)
    for user in range(len(inputs)):
        for unit in range(len(output)):
            offset, weight = bias[unit], output[unit]
            for pair in range(inputs.shape[2]):
                value = inputs[user, unit, pair] + offset
                logits[user, pair] += weight * (np.float32(0) if value < 0 else value)
    return logits


@compile_float_kernel
def _compute_gradients(inputs: Array, bias: Array, output: Array, d_logits: Array) -> Array:
    sums = np.zeros((2, len(output)), np.float32)
    for user in range(len(inputs)):
        for unit in range(len(output)):
            offset, weight = bias[unit], output[unit]
            d_bias = d_output = np.float32(0)
            for pair in range(inputs.shape[2]):
                value, d_logit = inputs[user, unit, pair] + offset, d_logits[user, pair]
                d_value = d_logit if value > 0 else np.float32(0)
                inputs[user, unit, pair] = d_value * weight
                d_bias += d_value
                d_output += d_value * value
            sums[0, unit] += d_bias * weight
            sums[1, unit] += d_output
    return sums
