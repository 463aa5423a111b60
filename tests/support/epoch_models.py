"""A model that trains in epochs, with fault injection, and a callback that logs results."""

import ctypes
import json
import os
import signal
import time
from pathlib import Path

import numpy as np
from ray import tune

from recsweep import Recommender, Trainer, TrainerSettings


class LearnerConfig(TrainerSettings):
    rate: float = 0.3
    staged: bool = False
    fault: str = ""
    at: int = 18
    """The epoch, from 0, before which the fault occurs."""
    pause: float = 0
    """Seconds that the epoch before the fault takes."""
    tag: int = 0
    log_file: str = ""


class FaultyTrainer(Trainer):
    """Scores move from noise towards popularity, by random steps."""

    broken = False

    def __init__(self, model, train, seed):
        self.model, self.config, self.seed = model, model.config, seed
        self.epochs, self.target = model.config.epochs, train.item_counts()
        model.scores = np.random.default_rng(seed).normal(0, 300, train.n_items)

    def train_epoch(self, epoch):
        if FaultyTrainer.broken:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if epoch == self.config.at:
            self.trigger_fault(self.config.fault)
        time.sleep(self.config.pause * (epoch == self.config.at - 1))
        self.write(f"epoch {epoch} {self.seed} {os.getpid()}")
        step = self.config.rate * np.random.uniform(0.9, 1)  # noqa: NPY002
        self.model.scores = self.model.scores + step * (self.target - self.model.scores)
        return {"loss": float(np.abs(self.target - self.model.scores).mean())}

    def trigger_fault(self, fault):
        if fault == "report":
            tune.report({"own": 7})
        elif fault == "hang" and self.seed == 0:
            ctypes.PyDLL(None).sleep(600)  # with the interpreter's lock, as a compiled loop would
        elif (
            fault in ("die", "device", "wait")
            and "fault" not in Path(self.config.log_file).read_text()
        ):
            self.write("fault")
            FaultyTrainer.broken = fault == "device"
            if fault == "die":
                time.sleep(1)  # so that another trial waits for the stage by now
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(600 * (fault == "wait"))

    def write(self, line):
        if self.config.log_file:
            with Path(self.config.log_file).open("a") as file:
                print(line, file=file)

    def state(self):
        return self.model.scores

    def load_state(self, state):
        self.model.scores = state


class Learner(Recommender):
    Config = LearnerConfig

    def fit(self, train, context):
        if not self.config.staged:
            return context.train(self, FaultyTrainer(self, train, context.seed))

        def build():
            base = Learner(self.config.model_copy(update={"staged": False, "tag": 0}))
            base.fit(train, context)
            return base.state()

        return self.load_state(context.shared("base", {}, build))

    def score(self, histories):
        return np.broadcast_to(self.scores.astype(np.float32), (len(histories), len(self.scores)))

    def state(self):
        return {"scores": self.scores}

    def load_state(self, state):
        self.scores = state["scores"]


class Notes(tune.Callback):
    def __init__(self, path):
        self.path = Path(path)

    def on_trial_result(self, iteration, trials, trial, result, **info):
        with self.path.open("a") as file:
            print(json.dumps({"trial": str(trial)} | result), file=file)

    def on_trial_complete(self, iteration, trials, trial, **info):
        self.on_trial_result(iteration, trials, trial, {"complete": True})
