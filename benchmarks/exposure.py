"""How often a probe's top three are one reader's loans, with and without `min_readers`.

    python benchmarks/exposure.py --data FILE [--items FILE] [--control] [MODEL[:KEY=VALUE,...] ...]

Each probe is a short history that identifies one reader. With `--control`, the model is fitted
again without the probed readers: the share that it then gives is independent of their loans. A
model that reads the catalogue needs that control, since a reader's books resemble each other.

With `--items`, each probed book with one reader also gets a twin: a copy of its catalogue entry
that nobody has borrowed. The twin columns say how often the borrowed one scores higher for the rest
of its reader's history, counting a tie as half. At 50%, the loan does not show.

With `--differencing N`, it instead erases N readers, one at a time, and reports the share of their
books that comparing the lists of `similar --all` identifies. See `differencing.py`.
"""

import argparse
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from differencing import measure_differencing

import recsweep
from recsweep.algos.registry import MODELS

PROBE_COUNT = 200
MIN_POPULAR_READERS = 10
"""The minimum reader count of a popular book."""


def draw_probes(data):
    """For each kind of probe, pairs of a reader and a history."""
    log, rng = data.histories, np.random.default_rng(0)
    counts, matrix = log.item_counts(), log.matrix()
    cooccurrence = (matrix.T @ matrix).tocsr()
    rare = [
        (log.rows[entry], log.items[entry])
        for entry in rng.permutation(
            np.flatnonzero((counts[log.items] == 1) & (log.lengths[log.rows] > 3))
        )[:PROBE_COUNT]
    ]
    popular = np.flatnonzero(counts >= MIN_POPULAR_READERS)
    pairs = []
    for user in rng.permutation(np.flatnonzero(log.lengths > 4)):
        items = np.intersect1d(log[user], popular)
        if len(matches := np.argwhere(cooccurrence[items][:, items].toarray() == 1)):
            pairs.append((user, items[rng.choice(matches)].tolist()))
        if len(pairs) == PROBE_COUNT:
            break
    return {
        "one book": [(user, [item]) for user, item in rare],
        "two popular": pairs,
        "each of those alone": [(user, [item]) for user, pair in pairs for item in pair],
        "rare + popular": [
            (user, [rng.choice(np.setdiff1d(popular, log[user])), item]) for user, item in rare
        ],
    }


def measure_exposure(saved, data, probes, min_readers):
    hits = 0
    for user, history in probes:
        result = saved.recommend(history=data.item_ids[history], k=3, min_readers=min_readers)
        hits += result["item"].isin(data.item_ids[data.histories[user]]).sum()
    return hits / (3 * len(probes))


def add_twins(data, probes):
    books = pd.DataFrame({"item": data.catalogue.ids, **data.catalogue.columns})
    twins = books.iloc[[history[0] for _, history in probes]]
    return pd.concat([books, twins.assign(item="twin of " + twins["item"])])


def compare_twins(saved, data, probes, min_readers):
    wins = []
    for user, (item,) in probes:
        pair = [data.item_ids[item], f"twin of {data.item_ids[item]}"]
        history = data.item_ids[data.histories[user][data.histories[user] != item]]
        result = saved.recommend(
            history=history, available=pair, all_editions=True, scores=True, min_readers=min_readers
        )
        borrowed, twin = result.set_index("item").score.reindex(pair).fillna(-np.inf)
        wins.append(0.5 if borrowed == twin else float(borrowed > twin))
    return np.mean(wins)


def parse_spec(spec):
    """Return the name and the settings in `MODEL[:KEY=VALUE,...]`."""
    name, _, text = spec.partition(":")
    pairs = (pair.split("=") for pair in text.split(",") if pair)
    return name, {key: yaml.safe_load(value) for key, value in pairs}


def measure(spec, data, probes, control):
    (name, settings), row = parse_spec(spec), {"model": spec}
    with tempfile.TemporaryDirectory() as directory:
        options = {"out": Path(directory) / "model", "settings": settings, "threads": 1}
        saved = recsweep.fit(name, data, **options)
        for kind, kind_probes in probes.items():
            row |= {f"{kind}, {n}": measure_exposure(saved, data, kind_probes, n) for n in (1, 3)}
        for kind in ("one book", "two popular") if control else ():
            options["out"] = shutil.copytree(saved.folder, Path(directory) / kind)
            readers = data.user_ids[[user for user, _ in probes[kind]]]
            recsweep.load_model(options["out"]).erase(readers)
            control_model = recsweep.fit(name, data, **options)
            row[f"{kind}, control"] = measure_exposure(control_model, data, probes[kind], 3)
        if data.catalogue:
            options |= {
                "out": Path(directory) / "twins",
                "items": add_twins(data, probes["one book"]),
            }
            saved = recsweep.fit(name, data, **options)
            for n in (1, 3):
                row[f"twin, {n}"] = compare_twins(saved, data, probes["one book"], n)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--data", required=True)
    parser.add_argument("--items")
    parser.add_argument("--control", action="store_true")
    parser.add_argument("--differencing", type=int, metavar="N", help="readers to erase")
    parser.add_argument("--scores", action="store_true", help="compare lists that have scores")
    parser.add_argument("--no-popular", action="store_true", help="compare lists without filler")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    data = recsweep.load_data(arguments.data, items=arguments.items)
    probes = draw_probes(data)
    list_options = {"scores": arguments.scores, "popular": not arguments.no_popular}
    for spec in arguments.models:
        if arguments.differencing:
            inputs = (*parse_spec(spec), data, arguments.items, arguments.differencing)
            rows = [{"model": spec} | row for row in measure_differencing(*inputs, **list_options)]
        else:
            rows = [measure(spec, data, probes, arguments.control)]
        print(pd.DataFrame(rows).to_string(index=False, float_format="{:.1%}".format), flush=True)
