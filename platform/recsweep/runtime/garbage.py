"""The garbage collector, in recsweep's own processes: commands, and a sweep's workers."""

import atexit
import gc
import sys
from functools import cache

FULL_COLLECTION_THRESHOLD = 1000


@cache
def reduce_full_collections() -> None:
    """Full collections take a quarter of the time of importing torch and Ray, and find nothing.

    Young objects are collected as often as before, so short-lived cycles hold no more memory.
    """
    gc.set_threshold(*gc.get_threshold()[:2], FULL_COLLECTION_THRESHOLD)
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    # torch's optimizers import Triton, which prints a page on every object that outlives it.
    if "triton" not in sys.modules:
        gc.freeze()
