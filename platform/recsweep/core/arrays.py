"""The few operations in which NumPy arrays and torch tensors differ. Only tensors import torch."""

from math import prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Array = NDArray[Any]


def to_device(array: "Array | torch.Tensor", device: "torch.device | str") -> "torch.Tensor":
    """Return `array` as a tensor on `device`, without waiting for queued GPU work."""
    import torch

    tensor = torch.as_tensor(array)
    return tensor.to(device, non_blocking=tensor.is_cpu)  # a copy to the CPU must be complete


def compute_offsets[T: Any](lengths: T) -> T:
    """Return the start offset of each segment with these `lengths`, and the end of the last."""
    if isinstance(lengths, np.ndarray):
        return cast(T, np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64))
    from torch.nn.functional import pad

    return cast(T, pad(lengths.cumsum(0), (1, 0)))


def arange[T: Any](count: int, like: T) -> T:
    """Return the integers below `count`, with the array type and device of `like`."""
    if isinstance(like, np.ndarray):
        return cast(T, np.arange(count))
    import torch

    return cast(T, torch.arange(count, device=like.device))


def repeat[T: Any](values: T, counts: Any) -> T:
    """Repeat each row of `values` as many times as `counts` says."""
    if isinstance(values, np.ndarray):
        return cast(T, np.repeat(values, counts, axis=0))
    return gather(values, make_segment_ids(counts))


def make_segment_ids[T: Any](lengths: T, total: int | None = None) -> T:
    """Return each entry's segment index. Passing `total` avoids a GPU synchronization."""
    if isinstance(lengths, np.ndarray):
        return cast(T, np.repeat(np.arange(len(lengths)), lengths))
    import torch

    return cast(T, torch.repeat_interleave(lengths, output_size=total))


def gather[T: Any](values: T, rows: Any) -> T:
    """Return `values[rows]`, for an array of row indices."""
    return cast(T, values[rows] if isinstance(values, np.ndarray) else values.index_select(0, rows))


def sum_rows(table: "torch.Tensor", rows: Any, indptr: Any, weights: Any = None) -> "torch.Tensor":
    """Return the sum of `table[rows]` over each segment, optionally with a weight for each row."""
    from torch.nn.functional import embedding_bag

    return embedding_bag(
        rows, table, indptr, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def sum_segments[T: Any](values: T, indptr: Any) -> T:
    """Return the sum of the rows of `values` in each segment; 0 for an empty one."""
    flat = values.reshape(len(values), prod(values.shape[1:]))
    if isinstance(values, np.ndarray):
        from scipy import sparse

        ones = np.ones(len(flat), np.int8), np.arange(len(flat)), indptr
        sums = sparse.csr_array(ones, (len(indptr) - 1, len(flat))) @ (flat + np.float32(0))
    else:
        sums = sum_rows(flat, arange(len(flat), indptr), indptr)
    return cast(T, sums.reshape(len(sums), *values.shape[1:]))
