"""The files of a saved model: one array or one JSON text each, named by its checksum."""

import math
import mmap
import re
from pathlib import Path

import numpy as np
import xxhash
from safetensors import safe_open
from safetensors.numpy import save_file

from recsweep.core.histories import Array

Part = Array | bytes
FILE_NAME = re.compile(r"[0-9a-f]{32}\.(safetensors|json)")
_KEY = "array"


def make_file_name(part: Part) -> str:
    """Return the name of the file for `part`, which is its checksum."""
    if isinstance(part, bytes):
        return f"{xxhash.xxh3_128_hexdigest(part)}.json"
    checksum = xxhash.xxh3_128(f"{part.dtype.str}{part.shape}".encode())
    checksum.update(part.ravel().view(np.uint8).data)
    return f"{checksum.hexdigest()}.safetensors"


def write_part(part: Part, path: Path) -> None:
    """Write `part` to the file `path`."""
    if isinstance(part, bytes):
        path.write_bytes(part)
    else:
        save_file({_KEY: np.asarray(part, order="C")}, path)


def read_part(path: Path) -> Part:
    """Return the part in `path`. An array is memory-mapped, so processes share its memory."""
    if path.suffix == ".json":
        return path.read_bytes()
    with path.open("rb") as file, safe_open(path, "numpy") as tensors:
        header = tensors.get_slice(_KEY)
        kind, shape = header.get_dtype(), header.get_shape()
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    dtype = np.dtype(bool if kind == "BOOL" else f"<{kind[0].lower()}{int(kind[1:]) // 8}")
    return np.ndarray(shape, dtype, memory, len(memory) - math.prod(shape) * dtype.itemsize)
