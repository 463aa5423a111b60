"""A model whose first trial in a search lasts until a file appears."""

import time
from pathlib import Path

from recsweep import Settings
from recsweep.algos.baselines.popularity import Popularity


class WaitingConfig(Settings):
    until: str
    choice: int = 0


class Waiting(Popularity):
    Config = WaitingConfig
    seeded = True

    def fit(self, train, context):
        deadline, last = time.monotonic() + 60, (context.seed, self.config.choice) == (10**6, 0)
        while last and not Path(self.config.until).exists():
            assert time.monotonic() < deadline, f"timed out waiting for {self.config.until}"
            time.sleep(0.05)
        super().fit(train, context)
