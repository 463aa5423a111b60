"""How often lists repeat a work, and what a large catalogue costs a saved model.

    python benchmarks/lists.py editions --data loans.csv --items items.csv [MODEL ...]
    python benchmarks/lists.py size --data loans.csv --items items.csv [MODEL ...]

Both need the library log, whose catalogue has the columns i, Title, Author and Subjects. `size`
pads that catalogue with invented titles. Times are CPU seconds.
"""

import argparse
import re
import tempfile
import time
import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import recsweep

REQUESTS = 200


def normalize_text(text):
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", text).lower()) or text


def count_repeats(name, data, books, directory, _):
    """A check that shares no code with the product: the title's letters, and the surname's."""
    titles = books.set_index("i").Title.map(normalize_text)
    surnames = books.set_index("i").Author.map(
        lambda author: normalize_text(re.split(r"[,\d]", author)[0])
    )
    keys = {"title and author": titles + "|" + surnames, "title": titles}
    loans = data.to_frame()
    saved = recsweep.fit(name, data, out=directory, items=books, threads=1)
    for minimum in (1, 3):
        for all_editions in (True, False):
            lists = saved.recommend_all(min_readers=minimum, all_editions=all_editions, columns=[])
            row = {"model": name, "min_readers": minimum, "all_editions": all_editions}
            for kind, key in keys.items():
                listed, seen = (t[["user"]].assign(key=t["item"].map(key)) for t in (lists, loans))
                matches = {"had": listed.merge(seen), "repeated": listed[listed.duplicated()]}
                for label, rows in matches.items():
                    row[f"{label} {kind}"] = f"{rows.user.nunique() / len(saved.users):.2%}"
            yield row


def time_call(call):
    start = time.process_time()
    return call(), time.process_time() - start


def measure_scaling(name, data, books, directory, n_items):
    rng = np.random.default_rng(0)
    padding = books.sample(max(0, n_items - len(books)), replace=True, random_state=0)
    words = np.array(" ".join(books.Title).split())
    padding["Title"] = [" ".join(row) for row in rng.choice(words, (len(padding), 6))]
    padding["i"] = [f"new-{number}" for number in range(len(padding))]
    books = pd.concat([books, padding])
    _, fit = time_call(lambda: recsweep.fit(name, data, out=directory, items=books, threads=1))
    saved, load = time_call(lambda: recsweep.load_model(directory))
    megabytes = sum(path.stat().st_size for path in directory.iterdir()) / 1e6
    row = {"model": name, "items": len(books), "fit s": fit, "MB": megabytes, "load s": load}
    users = rng.choice(saved.users, REQUESTS).tolist()
    filters = {"where": "Subjects!~dictionnaire", "exclude": saved.items[:100]}
    for kind, options in (("plain", {"all_editions": True}), ("filtered", filters)):
        seconds = [time_call(lambda: saved.recommend(user, **options))[1] for user in users]  # noqa: B023
        row |= {f"first {kind} s": seconds[0], f"{kind} ms": 1e3 * np.median(seconds)}
    yield row | {"similar --all s": time_call(lambda: saved.similar_all(columns=[]))[1]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["editions", "size"])
    parser.add_argument("models", nargs="*", default=["item-knn", "hybrid"])
    parser.add_argument("--data", required=True)
    parser.add_argument("--items", required=True)
    parser.add_argument("--size", type=int, default=200_000, help="items in the padded catalogue")
    arguments = parser.parse_intermixed_args()
    warnings.simplefilter("ignore", UserWarning)
    data = recsweep.load_data(arguments.data)
    books = pd.read_csv(arguments.items, dtype=str, keep_default_na=False)
    measure, rows = {"editions": count_repeats, "size": measure_scaling}[arguments.what], []
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as directory:
            rows += measure(name, data, books, Path(directory) / "model", arguments.size)
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.2f}".format))
