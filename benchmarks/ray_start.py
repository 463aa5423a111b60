"""What a local Ray costs: starting it, its first worker's answer, and ending it.

Run it with the Python of each version that is to be compared. CPU time covers all of Ray's
processes. Usage: python benchmarks/ray_start.py
"""

import os
import time
from contextlib import suppress

import psutil

from recsweep.runtime.local import local_ray


def get_cpu_seconds() -> float:
    total = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def main() -> None:
    start, cpu = time.perf_counter(), get_cpu_seconds()

    def report(stage: str) -> None:
        print(
            f"{stage:13} {time.perf_counter() - start:5.2f} s {get_cpu_seconds() - cpu:5.2f} CPU s"
        )

    with local_ray():
        import ray

        report("started")
        # Like a trial's actor, it has a runtime environment of its own.
        ray.get(ray.remote(runtime_env={"env_vars": {"A": "1"}})(lambda: os.getpid()).remote())
        report("first answer")
        stop_time = time.perf_counter()
    print(f"ending takes  {time.perf_counter() - stop_time:5.2f} s")


if __name__ == "__main__":
    main()
