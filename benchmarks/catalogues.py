"""A model with its default settings and a catalogue: `items`, `where` and `similar`."""

import tempfile
from itertools import count
from pathlib import Path

import numpy as np
from inputs import read_log
from measure import run_recsweep
from models import time_fit, time_saved_model
from settings import FILTER
from steps import record, time_command, time_median

import recsweep

USERS_PER_BATCH = 256


def time_in_python(name, directory):
    data, items = read_log(directory), Path(directory, "items.csv")
    with tempfile.TemporaryDirectory() as temp_dir:
        warm_up = recsweep.fit(name, "demo", out=Path(temp_dir, "tiny"), threads=1, device="cpu")
        warm_up.similar("1", where=FILTER, explain=True)  # imports, and loads the compiled code
        recsweep.load_data(data, items=items)
        record("read items", time_median(lambda: recsweep.load_data(data, items=items))[0])
        _, out, fit, save = time_fit(name, {}, data, Path(temp_dir, "model"), items)
        record("fit", fit)
        record("save", save)
        time_saved_model(out, USERS_PER_BATCH)

        saved, rng = recsweep.load_model(out), np.random.default_rng(1)
        users, seeds = (_sample_ids(ids, rng) for ids in (saved.users, saved.items))
        saved.recommend(next(users), where=FILTER)
        record("filtered list", time_median(lambda: saved.recommend(next(users), where=FILTER))[0])
        record("similar items", time_median(lambda: saved.similar(next(seeds)))[0])


def _sample_ids(ids, rng):
    return (ids[rng.integers(len(ids))] for _ in count())


def time_commands(name, directory):
    files = ("--data", Path(directory, "log.csv"), "--items", Path(directory, "items.csv"))
    fit_options = (name, *files, "--threads", 1, "--device", "cpu")
    record("evaluate --items", run_recsweep("evaluate", *fit_options))
    with tempfile.TemporaryDirectory() as temp_dir:
        model, lists = Path(temp_dir, "model"), Path(temp_dir, "lists.csv")
        record("fit --items", run_recsweep("fit", *fit_options, "--out", model))
        commands = {
            "recommend --where": ("recommend", model, "--user", 1, "--where", FILTER),
            "similar --item": ("similar", model, "--item", 1),
        }
        for step, command in commands.items():
            record(step, time_command(lambda command=command: run_recsweep(*command)))
        record("similar --all", run_recsweep("similar", model, "--all", "--out", lists))
