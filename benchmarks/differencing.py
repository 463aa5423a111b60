"""How many of an erased reader's books two published sets of `similar --all` lists identify.

`exposure.py --differencing` runs this. Each attack scores every book by how the lists changed, and
guesses as many books as the reader had. The same guesses are checked against a control, a reader
with a history of the same length who was not erased.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import recsweep

HISTORY_LENGTHS = range(10, 31)
PAIR = ["similar_to", "item"]


def draw_readers(log, reader_count):
    """Return pairs of a reader to erase and their control."""
    rng = np.random.default_rng(0)
    candidates = rng.permutation(np.flatnonzero(np.isin(log.lengths, HISTORY_LENGTHS)))
    erased, others = candidates[:reader_count], candidates[reader_count:]
    return [(user, rng.choice(others[log.lengths[others] == log.lengths[user]])) for user in erased]


def run_attacks(before, after):
    """Return a table of each book's evidence of change, with a column for each attack."""
    rows = before.merge(after, on=PAIR, how="outer", suffixes=("", "_after"))
    # Popular filler is the same in every list, so it counts as absent from both.
    weights = [
        (rows[f"rank{suffix}"] ** -0.5).where(rows[f"source{suffix}"] == "model", 0)
        for suffix in ("", "_after")
    ]
    rows["fall"] = weights[0] - weights[1]
    rows["left"] = (weights[0] > 0) & (weights[1] == 0)
    rows["score_change"] = (rows.score - rows.score_after).abs()
    reverse = rows.rename(columns=dict(zip(PAIR, PAIR[::-1], strict=True)))
    mutual = rows.merge(reverse, on=PAIR, suffixes=("", "_reverse"))
    mutual["fall"] = mutual.fall.clip(lower=0) * mutual.fall_reverse.clip(lower=0)
    mutual["left"] &= mutual.left_reverse
    fall = rows.groupby("item").fall.sum() / rows.groupby("item").size() ** 0.5
    return pd.DataFrame(
        {
            "its list changed": rows.fall.abs().groupby(rows.similar_to).sum(),
            "it fell": fall,
            "it moved": fall.abs(),
            "a pair fell": mutual.groupby("item").fall.sum(),
            "a pair left": mutual.groupby("item").left.sum(),
            "its scores changed": rows.groupby("item").score_change.mean(),
        }
    )


def count_hits(evidence, books):
    """Return how many of `books` each attack guesses. Ties get their expected share."""
    hits = {}
    for attack, values in evidence.items():
        values = values[values > 1e-9]
        first, last = (values.rank(method=method, ascending=False) for method in ("min", "max"))
        probability = ((len(books) - first + 1) / (last - first + 1)).clip(0, 1)
        hits[attack] = probability[probability.index.isin(books)].sum()
    return pd.Series(hits)


def drop_last_month(data):
    """Return the loans of `data` without those of its last 30 days."""
    loans = data.to_frame()[["user", "item", "time"]]
    return loans[loans.time < loans.time.max() - pd.Timedelta(days=30)]


def measure_differencing(name, settings, data, catalogue_path, reader_count, **list_options):
    """Yield a row for each scenario, with the best attack on the erased and on their controls."""
    log, hits = data.histories, {}

    def fit_model(loans, directory):
        options = {"settings": settings, "items": catalogue_path, "threads": 1}
        return recsweep.fit(name, loans, out=directory, **options)

    def make_lists(saved):
        return saved.similar_all(columns=[], **list_options)

    readers = draw_readers(log, reader_count)
    with tempfile.TemporaryDirectory() as root:
        month_before = make_lists(fit_model(drop_last_month(data), Path(root) / "earlier"))
        before = make_lists(fit_model(data, Path(root) / "whole"))
        for pair in readers:
            directory = shutil.copytree(Path(root) / "whole", Path(root) / "erased")
            saved = recsweep.load_model(directory)
            saved.erase(data.user_ids[pair[0]])
            erased = make_lists(saved)
            refitted = make_lists(fit_model(data, directory))
            shutil.rmtree(directory)
            scenarios = {
                "erasure": (before, erased),
                "erasure and refit": (before, refitted),
                "erasure and a month's loans": (month_before, refitted),
            }
            for scenario, versions in scenarios.items():
                evidence = run_attacks(*versions)
                counts = [count_hits(evidence, data.item_ids[log[user]]) for user in pair]
                hits[scenario] = hits.get(scenario, 0) + pd.concat(counts, axis=1)
    book_count = sum(log.lengths[user] for user, _ in readers)
    for scenario, totals in hits.items():
        erased_share, control_share = totals.max() / book_count
        row = {"scenario": scenario, "books": book_count, "best attack": totals[0].idxmax()}
        yield row | {"erased": erased_share, "control": control_share}
