"""The limits that a container or a Slurm job sets, which psutil does not report."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def read_memory_limit() -> float:
    """Return the memory limit of this process's cgroups in bytes, or infinity."""
    limits = [*_read_values("", "memory.max"), *_read_values("memory", "memory.limit_in_bytes")]
    return min((int(limit) for [limit] in limits if limit.isdecimal()), default=math.inf)


def read_cpu_limit() -> float:
    """Return the CPU quota of this process's cgroups in cores, possibly fractional."""
    limits = [
        *_read_values("", "cpu.max"),
        *_read_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    shares = (int(quota) / int(period) for quota, period in limits if quota.isdecimal())
    return min(shares, default=math.inf)


def _read_values(controller: str, *files: str) -> Iterator[list[str]]:
    """Yield the fields of `files` for this cgroup and its ancestors. v2 has no `controller`."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                for directory in (MOUNT / controller / node for node in (group, *group.parents)):
                    with suppress(OSError):
                        yield " ".join((directory / file).read_text() for file in files).split()
