"""Seeded library logs, for demos and for benchmarks at a known size."""

from dataclasses import dataclass

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.histories import Array, Histories
from recsweep.core.seeding import make_rng
from recsweep.data.interactions import Interactions

MIN_LOANS = 4
INTEREST_COUNT = 3
NOISE_SHARE = 0.08
BROWSED_SHARE = 0.15
STAY_PROBABILITY = 0.4
"""The probability that a reader's next loan follows the same interest as the last one."""
START_TIME = np.datetime64("2022-09-01T00:00:00").astype(np.int64)
PERIOD_DAYS = 3 * 365


@dataclass(frozen=True)
class LibrarySize:
    readers: int
    books: int
    loans: int
    subjects: int


LIBRARIES = {
    "demo": LibrarySize(readers=600, books=800, loans=12_000, subjects=16),
    "school-like": LibrarySize(readers=22_572, books=124_468, loans=518_605, subjects=400),
}


def generate_log(name: str, seed: int = 0) -> Interactions:
    return generate_library(name, LIBRARIES[name], seed)


def generate_library(name: str, library: LibrarySize, seed: int = 0) -> Interactions:
    """Return a log of the size `library`, in which every book is lent and no loan repeats."""
    rng = make_rng(seed, "library log")
    activity = rng.lognormal(0, 0.9, library.readers)
    extra_loans = library.loans - MIN_LOANS * library.readers
    lengths = MIN_LOANS + rng.multinomial(extra_loans, activity / activity.sum())
    readers = np.repeat(np.arange(library.readers), lengths)
    subjects, noise = _choose_subjects(library, readers, rng)
    books, book_subjects = _choose_books(library, readers, subjects, rng)
    # A book's index must not reveal its subject or its popularity.
    permutation = rng.permutation(library.books).astype(np.int32)
    histories: Histories = Histories(
        compute_offsets(lengths),
        permutation[books],
        library.books,
        np.arange(library.readers),
        times=_choose_times(library, readers, rng),
    )
    return Interactions(
        f"{name} (generated)",
        histories,
        user_ids=np.arange(1, library.readers + 1).astype(str).astype(object),
        item_ids=np.arange(1, library.books + 1).astype(str).astype(object),
        notes=("This data is generated: its scores say nothing about real readers.",),
        noise=noise,
        subjects=book_subjects[np.argsort(permutation)],
    )


def _choose_subjects(
    library: LibrarySize, readers: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return each loan's subject, and whether it is noise: borrowed for another reader."""
    loans = len(readers)
    demand = 1 / np.sqrt(np.arange(library.subjects) + 1)
    demand /= demand.sum()
    interests = rng.choice(library.subjects, (library.readers, INTEREST_COUNT), p=demand)
    strengths = rng.dirichlet(np.ones(INTEREST_COUNT), library.readers).cumsum(axis=1)
    interest = (rng.random((loans, 1)) > strengths[readers, :-1]).sum(axis=1)
    stays = (rng.random(loans) < STAY_PROBABILITY) & (np.diff(readers, prepend=-1) == 0)
    interest = interest[np.maximum.accumulate(np.where(stays, 0, np.arange(loans)))]

    uniform = rng.random(loans)
    noise, browsed = uniform < NOISE_SHARE, uniform > 1 - BROWSED_SHARE
    other_reader = (readers + rng.integers(1, library.readers, loans)) % library.readers
    subjects = interests[np.where(noise, other_reader, readers), interest]
    subjects[browsed] = rng.choice(library.subjects, browsed.sum(), p=demand)
    return subjects, noise


def _choose_books(
    library: LibrarySize, readers: Array, subjects: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return each loan's book, and each book's subject.

    A subject has books in proportion to its loans, and their popularity is log-normal.
    """
    loans = len(readers)
    # One loan of each book is assigned first, so that the catalogue has its exact size.
    initial = rng.choice(loans, library.books, replace=False)
    initial = initial[np.argsort(subjects[initial], kind="stable")]
    bounds = compute_offsets(np.bincount(subjects[initial], minlength=library.subjects))
    weights = np.concatenate([[0], rng.lognormal(0, 1.5, library.books).cumsum()])
    low, high = weights[bounds[subjects]], weights[bounds[subjects + 1]]

    books = np.empty(loans, np.int64)
    books[initial] = np.arange(library.books)
    pending = np.setdiff1d(np.arange(loans), initial, assume_unique=True)
    taken = np.sort(readers[initial] * library.books + books[initial])
    attempts = 0
    while len(pending):
        if (attempts := attempts + 1) > 20:
            # These readers have had almost every book of the subject, so sample from all books.
            low[pending], high[pending] = 0, weights[-1]
        drawn = rng.uniform(low[pending], high[pending])
        books[pending] = np.searchsorted(weights[:-1], drawn, side="right") - 1
        pairs, first = np.unique(
            readers[pending] * library.books + books[pending], return_index=True
        )
        indices = np.searchsorted(taken, pairs)
        is_new = taken.take(indices, mode="clip") != pairs
        taken = np.insert(taken, indices[is_new], pairs[is_new])
        pending = np.delete(pending, first[is_new])
    return books, subjects[initial]


def _choose_times(library: LibrarySize, readers: Array, rng: np.random.Generator) -> Array:
    """Return each loan's time, within a membership of at least 180 days for each reader."""
    span = rng.uniform(180, PERIOD_DAYS, library.readers)
    joined = rng.uniform(0, PERIOD_DAYS - span)
    progress = np.sort(readers + rng.random(len(readers))) - readers
    times: Array = np.floor(START_TIME + 86_400 * (joined[readers] + progress * span[readers]))
    return times
