"""Checks of available memory before a fit starts."""

import psutil

from recsweep.core.cgroups import read_memory_limit
from recsweep.core.errors import InputError


def get_free_memory() -> int:
    allowed = max(0, read_memory_limit() - psutil.Process().memory_info().rss)
    return int(min(psutil.virtual_memory().available, allowed))


def require_memory(model: str, required: int, purpose: str, advice: str) -> None:
    if required > (free := get_free_memory()):
        raise InputError(
            f"{model} needs {required / 1e9:.1f} GB of memory for {purpose}, and {free / 1e9:.1f} "
            f"GB is free. {advice}"
        )
