"""Choosing the device and thread count of a fit."""

from typing import Any

from recsweep.core.errors import InputError
from recsweep.core.histories import Histories
from recsweep.core.recommender import Recommender
from recsweep.runtime.gpus import INSTALL_HINT, MIN_GPU_SPEEDUP, probe_device, warn_unused_device
from recsweep.runtime.threads import count_usable_cores


def get_default_threads(model: Recommender[Any]) -> int:
    """Return 1 if `model` is seeded, as its training amplifies thread-dependent rounding."""
    return 1 if model.seeded else count_usable_cores()


def choose_device(model: Recommender[Any], train: Histories, requested: str = "auto") -> str:
    """Resolve `requested`. `auto` is a GPU if `model` uses torch and would run faster on it."""
    kind, colon, number = requested.partition(":")
    if requested not in ("auto", "cpu") and (kind != "cuda" or (colon and not number.isdecimal())):
        raise InputError(f"device is auto, cpu, cuda or cuda:N, not {requested!r}.")
    if requested == "cpu" or not model.uses_torch:
        return "cpu"
    if requested == "auto" and model.gpu_speedup(train) < MIN_GPU_SPEEDUP:
        return "cpu"
    import torch

    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if requested == "auto":
        if error := gpus and probe_device("cuda"):
            warn_unused_device("cuda", error)
        return "cuda" if gpus and not error else "cpu"
    if int(number or 0) >= gpus:
        raise InputError(
            f"There is no device {requested}: torch sees {gpus} GPUs. Use cpu or auto."
        )
    if error := probe_device(requested):
        raise InputError(f"torch can't run on {requested}: {error}. {INSTALL_HINT}")
    return requested
