"""Small seeded loan logs, and a comparison of saved models."""

import numpy as np
import pandas as pd

from recsweep.serving.storage.store import Store


def make_year(seed=0, user_count=40, item_count=50, row_count=900):
    """Return a year of loans with zero-padded ids, repeated loans and equal dates."""
    rng = np.random.default_rng(seed)
    days = np.sort(rng.integers(0, 72, row_count)) * 5
    # New users and items arrive all year.
    users, items = (
        1 + rng.integers(0, (count * (0.5 + days / 720)).astype(int))
        for count in (user_count, item_count)
    )
    return pd.DataFrame(
        {
            "user": [f"{user:05}" for user in users],
            "item": [f"{item:04}" for item in items],
            "date": pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D"),
        }
    )


def make_catalogue(item_count=55):
    numbers = range(1, item_count + 1)
    return pd.DataFrame(
        {
            "item": [f"{number:04}" for number in numbers],
            "title": [
                f"Book {chr(97 + number % 26)}{chr(97 + number // 26)}" for number in numbers
            ],
            "author": [f"Author {chr(65 + number % 7)}" for number in numbers],
        }
    )


def split_months(year):
    return [month for _, month in year.groupby(year.date.dt.month)]


def drop_zeros(log, columns=("user", "item")):
    return log.assign(**{column: log[column].str.lstrip("0") for column in columns})


def assert_same_model(actual, expected):
    """Compare every stored array and id by its checksum, and then the lists."""
    actual_files, expected_files = (
        {name: file for name, file in files.items() if name not in ("erased", "feedback")}
        for files in (Store(model.folder).read_manifest().files for model in (actual, expected))
    )
    differing = {name for name, _ in actual_files.items() ^ expected_files.items()}
    assert not differing, differing
    pd.testing.assert_frame_equal(actual.recommend_all(k=3), expected.recommend_all(k=3))
