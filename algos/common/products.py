"""Products of small matrices."""

import numpy as np
import torch
from torch import Tensor


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, without autograd. On one AMD core NumPy's BLAS is up to twice as fast."""
    if not left.is_cpu or torch.get_num_threads() > 1:  # two pools of threads would compete
        return left @ right
    with np.errstate(all="ignore"):
        return torch.from_numpy(left.numpy() @ right.numpy())
