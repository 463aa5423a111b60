"""Quick models for sweeps, with fault injection."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
from pydantic import Field

from recsweep import InputError, Recommender, Settings


class ToyConfig(Settings):
    noise: float = Field(0.0, ge=0)
    categories: int = Field(1, ge=1)
    gigabytes: float = 0
    pause: float = 0
    fault: str = ""
    log_file: str = ""
    """A file in which each fit writes what it does."""


class SlowToFree:
    def __del__(self):
        time.sleep(3)  # Tune gives a trial's thread two seconds to end


_thread_local = threading.local()


class Toy(Recommender):
    """Popularity plus Gaussian noise."""

    Config = ToyConfig

    def check(self, train):
        if self.config.categories > train.n_items:
            raise InputError(f"categories is more than the {train.n_items} items.")

    def memory(self, train):
        return int(self.config.gigabytes * 2**30)

    def fit(self, train, context):
        def build():
            self.write(f"build {context.seed}")
            if self.config.fault == "die once" and self.write_and_check_new(f"died {context.seed}"):
                os.kill(os.getpid(), signal.SIGKILL)
            context.record("loss", 1, np.random.random())  # noqa: NPY002
            return {"counts": train.item_counts() + context.rng("base").random(train.n_items)}

        counts = context.shared("base", {"fault": self.config.fault}, build)["counts"]
        self.write(f"start {self.config.gigabytes}")
        time.sleep(self.config.pause)
        self.write(f"end {self.config.gigabytes}")
        if self.config.fault == "linger":
            _thread_local.slow = SlowToFree()
        if self.config.fault == "raise" and context.seed == 1:
            raise RuntimeError("out of luck")
        counts += self.config.noise * np.random.normal(size=len(counts))  # noqa: NPY002
        self.scores = counts.astype(np.float32) * (np.nan if self.config.fault == "nan" else 1)
        train.items[:] = 0

    def write(self, line):
        if self.config.log_file:
            with Path(self.config.log_file).open("a") as file:
                print(line, file=file)

    def write_and_check_new(self, line):
        first = line not in Path(self.config.log_file).read_text().splitlines()
        self.write(line)
        return first

    def score(self, histories):
        return np.broadcast_to(self.scores, (len(histories), len(self.scores)))

    def state(self):
        return {"scores": self.scores}

    def load_state(self, state):
        self.scores = state["scores"]
