"""Parallel processing of row chunks in a thread pool."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def map_chunks[T](work: Callable[[int, int], T], rows: int, step: int, threads: int) -> list[T]:
    """`work(start, end)` for each chunk of `step` rows. No result depends on `threads`."""
    starts = range(0, max(rows, 1), step)
    ends = [min(start + step, rows) for start in starts]
    if threads == 1 or len(starts) == 1:
        return list(map(work, starts, ends))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, starts, ends))
