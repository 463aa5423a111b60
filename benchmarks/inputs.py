"""The logs that are timed. Each is made once, and cached as CSV files and pickled folds."""

import pickle
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from steps import record, time_median

from recsweep import Histories, load_data
from recsweep.core.histories import compute_offsets
from recsweep.data.datasets.generate import LibrarySize, generate_library
from recsweep.data.interactions import Interactions
from recsweep.evaluation.registry import make_fold, make_protocol

FACTOR_COUNT = 8


def make_library(*size):
    return generate_library("log", LibrarySize(*size))


def make_factor_log(users, items, mean_length, spread):
    """Histories of log-normal length that may hold most of the catalogue, as a library's can't."""
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(0, spread, users)
    lengths = np.clip(lengths * mean_length / lengths.mean(), 5, 0.85 * items).astype(int)
    biases, factors = rng.normal(0, 1.2, items), rng.normal(0, 0.5, (items, FACTOR_COUNT))
    rows = []
    for length in lengths:
        utility = biases + factors @ rng.normal(size=FACTOR_COUNT) + rng.gumbel(size=items)
        rows.append(rng.permutation(np.argpartition(-utility, length)[:length]))
    loans = np.concatenate(rows).astype(np.int32)
    log = Histories(compute_offsets(lengths), loans, items, np.arange(users))
    ids = (np.arange(1, n + 1).astype(str).astype(object) for n in (users, items))
    return Interactions("log", log, *ids, subjects=factors.argmax(axis=1))


def take_first_tenth(data):
    """The log of a tenth of the users, with only the items that they had."""
    log = data.to_frame()
    return load_data(log[log.user.isin(data.user_ids[: len(data.user_ids) // 10])])


SHAPES = {
    "small": partial(make_library, 700, 900, 15_000, 20),
    "1x": partial(make_library, 48_871, 9_986, 912_705, 60),
    "10x": partial(make_library, 488_710, 9_986, 9_127_050, 60),
    "long": partial(make_factor_log, 300, 6_000, 500, 1.2),
    "catalogue": partial(make_library, 15_000, 200_000, 450_000, 700),
    "dense": partial(make_factor_log, 3_000, 400, 120, 0.3),
    "school": partial(load_data, "school-like"),
    "school-tenth": partial(load_data, "school-like"),
}
SYNTHETIC_LOGS = {
    "goodbooks": SHAPES["1x"],
    "ml-100k": partial(make_factor_log, 943, 1_682, 106, 0.8),
    "ml-1m": partial(make_factor_log, 6_040, 3_706, 166, 0.9),
    "amazon-beauty": partial(make_library, 22_363, 12_101, 198_502, 60),
    "coat": partial(make_factor_log, 290, 300, 24, 0.1),
}
"""Generated logs of the public sets' sizes, for when there is no data directory."""


def write_csv(data, path):
    log = data.histories
    columns = {"user": log.rows + 1, "item": pa.array(data.item_ids).take(log.items)}
    if log.times is not None:
        columns["time"] = log.times.astype(np.int64)
    pa.csv.write_csv(
        pa.table(columns), path, pa.csv.WriteOptions(quoting_header="none", quoting_style="none")
    )


def write_synthetic(name, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_csv(SYNTHETIC_LOGS[name](), path)


def prepare(directory, public_file=None):
    """Write the input that `directory` is named after, and time `make_fold` on it."""
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    data = load_data(public_file) if public_file else SHAPES[directory.name]()
    if not public_file:
        catalogue = load_data(data, items="bundled").catalogue
        table = pd.DataFrame({"item": catalogue.ids, **catalogue.columns})
        table.to_csv(directory / "items.csv", index=False)
    if directory.name.endswith("-tenth"):
        data = take_first_tenth(data)
    write_csv(data, directory / "log.csv")
    (directory / "log.pickle").write_bytes(pickle.dumps(data))
    protocol = make_protocol(ranking="sampled")
    make_fold(load_data("demo"), protocol, "test")  # loads the compiled code
    cost, fold = time_median(lambda: make_fold(data, protocol, "test"))
    (directory / "fold.pickle").write_bytes(pickle.dumps(replace(fold, validation=None)))
    train = fold.train
    np.savez(directory / "fold", indptr=train.indptr, items=train.items, targets=fold.targets.items)
    log = data.histories
    items, loans, longest = np.count_nonzero(log.item_counts()), len(log.items), log.lengths.max()
    size = f"{len(log)} users; {items} items; {loans} loans; longest history {longest}"
    record("split", cost, note=size)


def read_log(directory):
    return pickle.loads(Path(directory, "log.pickle").read_bytes())


def read_fold(directory):
    return pickle.loads(Path(directory, "fold.pickle").read_bytes())
