"""The cores and memory that this process may use. Ray's own count misses a Slurm job's limits."""

import psutil

from recsweep.core.cgroups import read_cpu_limit, read_memory_limit
from recsweep.runtime.threads import count_usable_cores


def count_local_cores() -> int:
    return max(1, int(min(count_usable_cores(), read_cpu_limit())))


def get_local_memory() -> int:
    return int(min(psutil.virtual_memory().total, read_memory_limit()))
