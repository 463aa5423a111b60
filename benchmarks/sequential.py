"""An epoch of SASRec beside RecTools', and a whole run with its defaults."""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
from measure import HERE, Cost, run_peer, run_recsweep
from steps import measure_cost, record

from recsweep import FitContext, load_data
from recsweep.algos.registry import build_model
from recsweep.algos.sequential.batches import count_targets
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.runtime.threads import limit_threads

PEER_BATCHES = 4
SIZE, LAYERS, HEADS, DROPOUT, NEGATIVES, USERS_PER_BATCH = 64, 2, 2, 0.2, 256, 128


def time_our_epoch(train, max_length, loss):
    """With as many updates in an epoch as RecTools makes."""
    settings = {
        "embedding_size": SIZE,
        "layers": LAYERS,
        "heads": HEADS,
        "feedforward_ratio": 1,  # as in RecTools' SASRec
        "dropout": DROPOUT,
        "item_dropout": 0,
        "max_length": max_length,
        "loss": loss,
        "negatives": NEGATIVES,
        "batch_size": count_targets(train) // math.ceil(len(train) / USERS_PER_BATCH),
        "epochs": 1,
    }
    model = build_model("sasrec", settings)
    with limit_threads(1):
        model.fit(train.take(slice(USERS_PER_BATCH)), FitContext())  # warms up
        with measure_cost() as cost:
            model.fit(train, FitContext())
    return cost


def time_rectools_epoch(train, max_length, loss):
    settings = {
        "n_factors": SIZE,
        "n_blocks": LAYERS,
        "n_heads": HEADS,
        "dropout_rate": DROPOUT,
        "session_max_len": max_length,
        "loss": loss.replace("-", "_"),
        "n_negatives": NEGATIVES,
        "batch_size": USERS_PER_BATCH,
    }
    with tempfile.TemporaryDirectory() as temp_dir:
        log = Path(temp_dir) / "log.npz"
        np.savez(log, users=train.rows, items=train.items)
        script = HERE / "peers" / "rectools_sasrec.py"
        cost = run_peer(script, log, json.dumps(settings), PEER_BATCHES)
    return Cost(**json.loads(cost.output.splitlines()[-1]), peak_mb=cost.peak_mb)


def time_epoch(path, max_length, loss):
    """RecTools learns from the newest items only, so both are given just those."""
    train = make_fold(load_data(path), make_protocol(), "validation").train
    train = train.where(train.ages <= max_length)
    record("an epoch", time_our_epoch(train, max_length, loss))
    cost = time_rectools_epoch(train, max_length, loss)
    record("an epoch", cost, who="RecTools", sample="batches")


def time_whole_run(path):
    """It is scored on validation data, which costs what scoring on test data does."""
    arguments = ("--data", path, "--part", "validation", "--threads", 1)
    record("evaluate", run_recsweep("evaluate", "sasrec", *arguments, threads=1))
