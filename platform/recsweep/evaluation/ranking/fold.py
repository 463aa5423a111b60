"""One evaluation's data: what a model trains on, its input histories and its targets."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from recsweep.core.compiled import compile_kernel
from recsweep.core.errors import InputError, NoValidationError
from recsweep.core.histories import UNSEEN_USER, Array, Histories
from recsweep.core.items import ItemFeatures
from recsweep.core.recommender import Recommender
from recsweep.core.seeding import make_rng
from recsweep.data.catalogue.model import Catalogue
from recsweep.data.interactions import Interactions
from recsweep.evaluation.protocol import Part
from recsweep.evaluation.ranking.notes import (
    describe_new_users,
    describe_rating_filter,
    describe_time_split,
    describe_unseen_items,
    format_period,
)
from recsweep.evaluation.ranking.protocol import NEGATIVES, RankingProtocol
from recsweep.evaluation.ranking.splits import MIN_RECORDS, SplitMasks, get_keep_mask, split_log
from recsweep.evaluation.task import Fold


@dataclass(frozen=True, eq=False, kw_only=True)
class RankingFold(Fold):
    """Items are renumbered: the training items, then the catalogue's others, then the rest."""

    inputs: Histories
    targets: Histories
    negatives: Array | None
    """For sampled ranking, 99 items for each user; -1 pads where there are fewer."""
    items: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """Each item's index in the whole log and its catalogue."""
    validation: "Callable[[], RankingFold] | None" = None
    """For a test fold, makes the fold on which a model may stop early."""

    @property
    def listable_train(self) -> Histories:
        """`train` as a log over all the items that some model could list."""
        if self.features is None:
            return self.train
        return replace(self.train, n_items=len(self.features))

    def get_train_for(self, model: Recommender[Any]) -> Histories:
        """`train` as a log over the items that `model` scores."""
        return self.listable_train if model.ranks_new_items else self.train

    @property
    def negative_counts(self) -> list[int]:
        if self.negatives is None:
            return []
        counts = (self.negatives >= 0).sum(1)
        return [int(counts.min()), int(counts.max())]


def split_data(data: Interactions, protocol: RankingProtocol, part: Part, seed: int) -> RankingFold:
    if protocol.cutoff and not data.dated:
        raise InputError("cutoff is a date, and this data's times are plain numbers. Leave it out.")
    if protocol.split == "fixed" and data.parts is None:
        raise InputError(
            "the fixed split needs data that is already split: a directory with files named train, "
            "validation and test, or a column that --read part=COLUMN names."
        )
    keep = get_keep_mask(data.histories, protocol)
    if not keep.any():
        raise _make_empty_split_error(data, protocol, part)
    log = data.histories if keep.all() else data.histories.where(keep)
    parts = data.parts[keep] if protocol.split == "fixed" and data.parts is not None else None
    test = split_log(log, protocol, "test", seed, parts)
    # Checked for the validation part too, so that an empty test part fails before a search runs.
    if not _is_usable(log, test):
        raise _make_empty_split_error(data, protocol, "test")

    def split_validation() -> tuple[Histories, SplitMasks]:
        rest, rest_parts = log.where(test.train), None if parts is None else parts[test.train]
        if not _is_usable(rest, masks := split_log(rest, protocol, "validation", seed, rest_parts)):
            raise NoValidationError(str(_make_empty_split_error(data, protocol, "validation")))
        return rest, masks

    def make_validation() -> RankingFold:
        return _build_fold(
            *split_validation(), protocol, "validation", seed, data.dated, data.catalogue
        )

    if part == "validation":
        return make_validation()
    train = test.train.copy()
    if not protocol.refit:
        train[test.train] = split_validation()[1].train
    fold = _build_fold(
        log, test._replace(train=train), protocol, part, seed, data.dated, data.catalogue
    )
    return replace(fold, validation=make_validation)


def make_validation_fold(
    train: Histories, protocol: RankingProtocol, seed: int, features: ItemFeatures | None = None
) -> RankingFold:
    """Split all of `train`, for early stopping before a model is saved.

    `seed` changes only the cold-start split. `features` covers the items of `train`, then new ones.
    """
    catalogue = None
    if features is not None:
        shuffled = make_rng(0, "new items").permutation(len(features))
        catalogue = Catalogue.from_features(features, shuffled)
    seed = seed if protocol.varies_with_seed else 0
    masks = split_log(train, protocol, "validation", seed)
    if not _is_usable(train, masks):
        raise NoValidationError("this log is too small to have validation data.")
    return _build_fold(train, masks, protocol, "validation", seed, False, catalogue)


def _build_fold(
    log: Histories,
    masks: SplitMasks,
    protocol: RankingProtocol,
    part: Part,
    seed: int,
    dated: bool,
    catalogue: Catalogue | None,
) -> RankingFold:
    log, order, n_trained, features = _renumber_items(log, masks.train, catalogue)
    train, inputs, targets = (log.where(mask) for mask in masks)
    train_users, users = np.flatnonzero(train.lengths), _find_scored_users(log, masks)
    if part == "validation" and protocol.validation_users:
        sample = make_rng(seed, "validation users").permutation(users)
        users = np.sort(sample[: protocol.validation_users])

    user_index = np.full(len(log), UNSEEN_USER)
    user_index[train_users] = np.arange(len(train_users))
    negatives = None
    if protocol.ranking == "sampled":
        if targets.lengths[users].max() > 1:
            raise InputError("sampled ranking needs one target for each user, and some have more.")
        seen = _take_rows(log, users)
        negatives = _sample_negatives(seen.indptr, seen.items, log.n_items, make_rng(seed, part))
    notes = describe_rating_filter(log, protocol)
    if not protocol.varies_with_seed:
        notes += describe_unseen_items(_take_rows(targets, users), n_trained, features is not None)
    if protocol.split == "time":
        notes += describe_time_split(inputs, targets, users, part, dated)
    if protocol.split in ("time", "fixed"):
        notes += describe_new_users(inputs, targets, part)
    return RankingFold(
        train=replace(_take_rows(train, train_users), n_items=n_trained).numbered(),
        inputs=_take_rows(replace(inputs, users=user_index), users),
        targets=_take_rows(targets, users),
        users=users,
        negatives=negatives,
        notes=tuple(notes),
        part=part,
        items=order,
        features=features,
    )


def _is_usable(log: Histories, masks: SplitMasks) -> bool:
    return bool(masks.train.any() and len(_find_scored_users(log, masks)))


def _find_scored_users(log: Histories, masks: SplitMasks) -> Array:
    present = np.flatnonzero(log.lengths)
    inputs, targets = (np.logical_or.reduceat(mask, log.indptr[present]) for mask in masks[1:])
    return present[inputs & targets]


def _take_rows(log: Histories, rows: Array) -> Histories:
    """`rows` is sorted and unique, so if it is as long as `log`, no copy is needed."""
    return log if len(rows) == len(log) else log.take(rows)


def _make_empty_split_error(
    data: Interactions, protocol: RankingProtocol, part: Part
) -> InputError:
    log = data.histories
    requirement = {
        "leave-one-out": f"users with {MIN_RECORDS} or more items",
        "cold-start": "a fifth of the users to hold out, some with 2 or more items",
        "time": "users with items on both sides of its cut-off",
        "fixed": f"users with items both in the {part} part and before it",
    }[protocol.split]
    if protocol.k_core:
        requirement += f", in the log's {protocol.k_core}-core (k_core)"
    if protocol.lowest_rating is not None and log.ratings is not None:
        requirement += f", counting only ratings of {protocol.lowest_rating:g} and up (min_rating)"
    if protocol.split == "time" and log.times is not None:
        requirement += f". The log runs {format_period(log.times, data.dated)}"
    return InputError(
        f"the {protocol.split} split leaves no {part} user to evaluate. It needs {requirement}."
    )


def _renumber_items(
    log: Histories, train: Array, catalogue: Catalogue | None
) -> tuple[Histories, Array, int, ItemFeatures | None]:
    n_items = log.n_items if catalogue is None else len(catalogue)
    trained, held_out = np.zeros((2, n_items), bool)
    trained[log.items[train]] = held_out[log.items[~train]] = True
    order, features = np.flatnonzero(trained), None
    if catalogue is not None:
        order = np.concatenate([order, catalogue.find_new_items(order)])
        features = catalogue.features.take(order)
    held_out[order] = False
    order = np.concatenate([order, np.flatnonzero(held_out)])
    item_index = np.empty(n_items, np.int32)
    item_index[order] = np.arange(len(order))
    log = replace(log, items=item_index[log.items], n_items=len(order))
    return log, order, int(trained.sum()), features


@compile_kernel
def _sample_negatives(indptr: Array, items: Array, n_items: int, rng: np.random.Generator) -> Array:
    negatives = np.full((len(indptr) - 1, NEGATIVES), -1, np.int32)
    last_row = np.full(n_items, -1)
    for row in range(len(negatives)):
        seen = items[indptr[row] : indptr[row + 1]]
        last_row[seen] = row
        for column in range(min(NEGATIVES, n_items - len(seen))):
            item = int(rng.random() * n_items)
            while last_row[item] == row:
                item = int(rng.random() * n_items)
            last_row[item] = row
            negatives[row, column] = item
    return negatives
