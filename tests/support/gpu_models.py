"""A model that logs which GPU Ray assigned it. Importing it mocks the worker's GPU check."""

import os
import time
from pathlib import Path

import ray

from recsweep import Settings
from recsweep.algos.baselines.popularity import Popularity
from recsweep.sweep.execution import worker

worker.probe_device = lambda device: None


class GpuLogConfig(Settings):
    log_file: str


class OnGpu(Popularity):
    Config = GpuLogConfig
    seeded = uses_torch = True

    def fit(self, train, context):
        [bundle] = ray.util.get_current_placement_group().bundle_specs
        log_path = Path(self.config.log_file)
        with log_path.open("a") as file:
            print(os.getpid(), bundle["GPU"], *ray.get_gpu_ids(), context.device, file=file)
        deadline = time.monotonic() + 120
        while len(log_path.read_text().splitlines()) < 4 and time.monotonic() < deadline:
            time.sleep(0.1)  # until four are running at once
        super().fit(train, context)
