"""Validation of the indices, actions and reset options that callers pass to environments."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium.error import ResetNeeded
from torch import Tensor

from recsweep.core.errors import InputError
from recsweep.core.histories import Array

INDEX_DTYPES = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


def parse_index(name: str, value: Any, count: int) -> int:
    """Return `value` as an integer in `range(count)`. A boolean is valid only if `count` is 2."""
    if isinstance(value, bool | np.bool_):
        index = int(value) if count == 2 else -1
    else:
        try:
            index = operator.index(value)
        except TypeError:
            index = -1
    if not 0 <= index < count:
        raise InputError(f"{name} must be an integer from 0 to {count - 1}, not {value!r}.")
    return index


def parse_indices(name: str, values: Any, count: int) -> Array:
    """Return `values` as an int64 array of any shape, with every element in `range(count)`."""
    indices = np.asarray(values)
    if indices.size:
        if indices.dtype.kind not in "iu":
            raise InputError(f"{name} must be integers from 0 to {count - 1}, not {values!r}.")
        if (lowest := indices.min()) < 0 or indices.max() >= count:
            invalid = lowest if lowest < 0 else indices.max()
            raise InputError(f"{name} must be integers from 0 to {count - 1}, not {invalid}.")
    return indices.astype(np.int64, copy=False)


def parse_index_vector(name: str, values: Any, count: int) -> Array:
    """As `parse_indices`, for one dimension."""
    indices = parse_indices(name, values, count)
    if indices.ndim != 1:
        raise InputError(f"{name} must have one dimension, not the shape {indices.shape}.")
    return indices


def parse_index_tensor(name: str, values: Tensor, count: int) -> Tensor:
    """As `parse_indices`, for a vector on any device, without synchronizing with a GPU.

    On a GPU, an index outside `range(count)` triggers the device-side assertion of `index_select`.
    """
    if values.is_cpu:
        return torch.from_numpy(parse_indices(name, values.numpy(), count))
    return torch.arange(count, device=values.device).index_select(0, values.long())


def check_tensor(
    name: str, values: Any, dtypes: tuple[torch.dtype, ...], shape: tuple[int | None, ...]
) -> None:
    """Check a tensor's dtype and shape, in which `None` matches any size. It reads no element."""
    if not isinstance(values, Tensor):
        actual = f"a {type(values).__name__}"
    elif (
        values.dtype not in dtypes
        or values.ndim != len(shape)
        or any(size not in (None, other) for size, other in zip(shape, values.shape, strict=True))
    ):
        actual = f"{values.dtype} with shape {tuple(values.shape)}"
    else:
        return
    expected = str(shape).replace("None", "any")
    raise InputError(f"{name} must be a {dtypes[0]} tensor with shape {expected}, not {actual}.")


def get_reset_option(options: Mapping[str, Any] | None, key: str) -> Any:
    """Return the value of `key`, the only option that `reset` accepts, or `None` if it is unset."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a mapping with the key {key!r}, not {options!r}.")
    if unknown := [name for name in options if name != key]:
        raise InputError(f"Unknown reset option {unknown[0]!r}. The only option is {key!r}.")
    return options.get(key)


def check_running(is_running: bool) -> None:
    """Raise Gymnasium's `ResetNeeded` for a step before `reset` or after the episode's end."""
    if not is_running:
        raise ResetNeeded("The episode has ended or has not started. Call reset() before step().")
