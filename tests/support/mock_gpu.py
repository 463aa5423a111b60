"""A second device for machines without one.

Its tensors report the device `meta`, so code takes its GPU paths, and wrap CPU tensors that hold
the values. As on a GPU, mixing them with CPU tensors and passing them to NumPy are errors.
"""

import sys
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "meta"
adam = sys.modules["torch.optim.adam"]
# On CUDA these wait for the GPU, because a value, or the shape of the result, must reach the host.
READ_BACK = {"_local_scalar_dense", "item", "is_nonzero", "equal", "_linalg_check_errors"}
READ_BACK |= {
    "nonzero",
    "masked_select",
    "bincount",
    "_unique2",
    "unique_consecutive",
    "unique_dim",
}


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, real.shape, real.stride(), real.storage_offset(), dtype=real.dtype, device=DEVICE
        )
        tensor.values_ = real
        return tensor

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return memo.setdefault(id(self), copy)

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise RuntimeError("used outside simulate_gpu()")


def _needs_sync(func, args, kwargs, copies):
    name = func.overloadpacket.__name__
    if name in ("index", "index_put", "index_put_"):
        masks = [index for index in args[1] if index is not None and index.dtype == torch.bool]
        return bool(masks) and (name == "index" or args[2].ndim > 0)  # a scalar is a masked fill
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None
    return name in READ_BACK or (copies and not kwargs.get("non_blocking"))


class _Operations(TorchDispatchMode):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        reads = any(isinstance(tensor, DeviceTensor) for tensor in tensors)
        device = kwargs.get("device")
        writes = reads if device is None else torch.device(device).type == DEVICE
        if not (reads or writes):
            return func(*args, **kwargs)
        if reads and any(
            tensor.ndim and not isinstance(tensor, DeviceTensor) for tensor in tensors
        ):
            raise RuntimeError(f"{func} was given tensors on two devices")
        on_cpu = kwargs if device is None else kwargs | {"device": torch.device("cpu")}
        real_args, real_kwargs = tree_map_only(
            DeviceTensor, lambda tensor: tensor.values_, (args, on_cpu)
        )
        result = func(*real_args, **real_kwargs)
        self.counts["operations"] += not func.is_view
        self.counts["waits"] += _needs_sync(func, args, kwargs, bool(tensors) and reads != writes)
        if not writes:
            self.counts["downloaded"] += result.numel()
            return result
        result = tree_map_only(torch.Tensor, DeviceTensor, result)
        return return_and_correct_aliasing(func, args, kwargs, result) if reads else result


class _Uploads(TorchFunctionMode):
    """Keeps the values that `torch.tensor` and `torch.as_tensor` would drop on `meta`."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == DEVICE:
            return func(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        return func(*args, **kwargs)


@contextmanager
def simulate_gpu():
    """Yields counts of `operations`, of `waits` for the device, and of values `downloaded`."""
    counts = Counter()
    # Inference mode only saves time, and does not work with views of a tensor subclass.
    with (
        patch.object(torch.inference_mode, "__enter__"),
        patch.object(torch.inference_mode, "__exit__", return_value=None),
        patch.object(adam, "_device_dtype_check_for_fused"),  # CUDA has a fused step
        _Uploads(),
        _Operations(counts),
    ):
        yield counts
