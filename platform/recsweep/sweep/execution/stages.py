"""The store of shared stages: an actor on the driver's node, so workers need no shared disk."""

import asyncio
import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from recsweep.files import make_private_directory, replace_atomically
from recsweep.sweep.execution.checkpoints import save_checkpoint

Stage = dict[str, Any]
MAX_DISK_BYTES = 8 * 2**30
FREE_DISK_FRACTION = 0.25
MAX_MEMORY_BYTES = 2**29
KEEP_SUFFIX = ".kept"


class StageStore:
    """The first trial to ask for a stage builds it, and the others wait for it.

    Both the disk and the object store evict the least recently used stage.
    """

    def __init__(self, directory: Path, max_disk_bytes: int = MAX_DISK_BYTES) -> None:
        self._directory = directory
        files = sorted(directory.glob("[!.]*.npz"), key=lambda path: path.stat().st_mtime)
        self._on_disk = {path.stem: path.stat().st_size for path in files}
        available = shutil.disk_usage(directory).free + sum(self._on_disk.values())
        self._max_disk_bytes = min(max_disk_bytes, FREE_DISK_FRACTION * available)
        self._in_memory: dict[str, tuple[Any, int]] = {}
        self._building: dict[str, tuple[str, asyncio.Event]] = {}
        self._crashed: set[str] = set()

    async def acquire(self, key: str, trial: str, keep: bool) -> list[Any] | None:
        """Return `[reference]`, which Ray won't resolve, or `None`: build the stage and `put` it.

        With `keep`, a stage that gets a cache hit persists after the sweep.
        """
        while key in self._building and self._building[key][0] != trial:
            await self._building[key][1].wait()
        if key in self._on_disk:
            self._on_disk[key] = self._on_disk.pop(key)
            if key not in self._in_memory:
                with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
                    self._cache_in_memory(key, dict(np.load(self._get_path(key))))
        if key in self._in_memory:
            self._in_memory[key] = self._in_memory.pop(key)
            if keep and key in self._on_disk:
                with suppress(OSError):
                    self._get_path(key).with_suffix(KEEP_SUFFIX).touch()
            return [self._in_memory[key][0]]
        if trial not in self._crashed:
            self._building.setdefault(key, (trial, asyncio.Event()))
        return None

    async def put(self, key: str, stage: Stage | None) -> None:
        """`stage=None` means that the build failed."""
        try:
            if stage is not None and self._reserve_disk(key, self._cache_in_memory(key, stage)):
                with suppress(OSError):  # on a full disk, it is built again when it is needed
                    await asyncio.to_thread(self._write, key, stage)
                    save_checkpoint(self._directory, key, None)
        finally:
            if key in self._building:
                self._building.pop(key)[1].set()

    async def release(self, trial: str) -> None:
        """Let other trials build the stages that a crashed trial was building."""
        self._crashed.add(trial)
        for key in [key for key, (builder, _) in self._building.items() if builder == trial]:
            await self.put(key, None)

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call `function` on the directory for a worker on another node."""
        return function(self._directory, *arguments)

    def _get_path(self, key: str) -> Path:
        return self._directory / f"{key}.npz"

    def _write(self, key: str, stage: Stage) -> None:
        with replace_atomically(self._get_path(key), private=True) as partial:
            np.savez(partial, allow_pickle=False, **stage)

    def _cache_in_memory(self, key: str, stage: Stage) -> int:
        size: int = sum(array.nbytes for array in stage.values())
        while self._in_memory and sum(n for _, n in self._in_memory.values()) > MAX_MEMORY_BYTES:
            del self._in_memory[next(iter(self._in_memory))]
        self._in_memory[key] = (ray.put(stage), size)
        return size

    def _reserve_disk(self, key: str, size: int) -> bool:
        if size > self._max_disk_bytes:
            return False
        while sum(self._on_disk.values()) + size > self._max_disk_bytes:
            oldest = next(iter(self._on_disk))
            del self._on_disk[oldest]
            for suffix in (".npz", KEEP_SUFFIX):
                self._get_path(oldest).with_suffix(suffix).unlink(missing_ok=True)
        self._on_disk[key] = size
        return True


def start_store(directory: Path) -> Any:
    make_private_directory(directory)
    strategy = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor = ray.remote(StageStore).options(
        num_cpus=0,
        max_concurrency=100_000,
        max_restarts=-1,
        max_task_retries=-1,
        scheduling_strategy=strategy,
    )
    return actor.remote(directory.absolute())


def delete_unshared_stages(directory: Path) -> None:
    """After a sweep, keep only the stages that searches shared: a larger budget reuses them."""
    for path in list(directory.glob("*")):
        if path.is_dir():  # Tune's
            shutil.rmtree(path)
        elif not path.with_suffix(KEEP_SUFFIX).exists():
            path.unlink()
    with suppress(OSError):
        directory.rmdir()
