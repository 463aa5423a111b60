"""Times an epoch of RecTools' SASRec, from a few batches. Runs in the peers' environment."""

import json
import sys
import time

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel

TIMESTAMPS = []  # RecTools copies its trainer, and the callback with it


class BatchTimer(Callback):
    def on_train_batch_end(self, *_):
        TIMESTAMPS.append((time.perf_counter(), time.process_time()))


def main(path, settings, batches):
    log = np.load(path)
    frame = pd.DataFrame({"user_id": log["users"], "item_id": log["items"], "weight": 1.0})
    frame["datetime"] = pd.to_datetime(frame.index, unit="s")

    def make_trainer():
        return Trainer(
            max_steps=1 + batches,  # the first warms up, and is left out
            accelerator="cpu",
            callbacks=[BatchTimer()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )

    model = SASRecModel(**settings, get_trainer_func=make_trainer).fit(Dataset.construct(frame))
    per_epoch = len(model.data_preparator.get_dataloader_train().dataset) / settings["batch_size"]
    wall, cpu = np.subtract(TIMESTAMPS[-1], TIMESTAMPS[0]) / batches * per_epoch
    print(json.dumps({"wall": wall, "cpu": cpu}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3]))
